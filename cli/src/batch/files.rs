//! Where a batch's report and its retry file are kept.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use remit_domain::{BatchId, Invalid};
use remit_service::{
    Service,
    batch::{Batch, Reported, Summary},
};
use serde::Serialize;
use tempfile::NamedTempFile;

pub struct Files {
    report_path: PathBuf,
    report: NamedTempFile,
    retry: NamedTempFile,
}

#[derive(Serialize)]
pub struct Written {
    pub report: PathBuf,
    pub retry: Option<PathBuf>,
}

impl Files {
    pub fn prepare(
        report_path: Option<PathBuf>,
        id: &BatchId,
        input: Option<&Path>,
    ) -> Result<Self, Invalid> {
        let stem = id.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
        let report_path = report_path.unwrap_or_else(|| format!("{stem}.report.csv").into());
        let invalid = |cause: String| Invalid::new("report", &report_path.to_string_lossy(), cause);
        if report_path.is_dir()
            || input.is_some_and(|input| report_path.canonicalize().ok() == input.canonicalize().ok())
        {
            return Err(invalid("is a folder or the file being paid; give another path".into()));
        }
        let folder =
            report_path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let create = || tempfile::Builder::new().prefix(".remit-").tempfile_in(folder);
        let files = create().and_then(|report| Ok((report, create()?)));
        let (report, retry) = files
            .map_err(|error| invalid(format!("cannot be written ({}); give another path", error.kind())))?;
        Ok(Self { report_path, report, retry })
    }

    pub async fn write(self, service: &Service, batch: Batch) -> anyhow::Result<(Summary, Written)> {
        let Reported { summary, retry_rows } =
            service.report_batch(batch, self.report.as_file(), self.retry.as_file()).await?;
        self.report.persist(&self.report_path).map_err(|failed| failed.error)?;
        let retry = (retry_rows > 0).then(|| keep_retry(self.retry, &self.report_path)).transpose()?;
        Ok((summary, Written { report: self.report_path, retry }))
    }
}

fn are_equal(one: &Path, other: &Path) -> io::Result<bool> {
    let (mut one, mut other) = (BufReader::new(File::open(one)?), BufReader::new(File::open(other)?));
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let count = left.len().min(right.len());
        if count == 0 || left[..count] != right[..count] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(count);
        other.consume(count);
    }
}

/// Never overwrites a retry file that differs, since somebody may have corrected it.
fn keep_retry(mut file: NamedTempFile, report: &Path) -> io::Result<PathBuf> {
    let name = report.file_stem().unwrap_or_default().to_string_lossy();
    let stem = name.strip_suffix(".report").unwrap_or(&name);
    let mut number = 1;
    loop {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        let path = report.with_file_name(format!("{stem}.retry{suffix}.csv"));
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() != io::ErrorKind::AlreadyExists => return Err(taken.error),
            Err(taken) if are_equal(taken.file.path(), &path)? => return Ok(path),
            Err(taken) => (file, number) = (taken.file, number + 1),
        }
    }
}
