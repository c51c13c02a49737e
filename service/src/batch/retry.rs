//! Which failed rows go to the retry file, under which ids, and where that file is kept.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use remit_domain::{Reason, Request, TransferId};
use tempfile::NamedTempFile;

use crate::{CONTRADICTED, identity::digest_id};

/// Not what was stopped on purpose, or what a bank paid after all. Nor a hold or a delay: the
/// columns cannot say so, and the row would be paid at once.
pub fn may_be_retried(request: &Request, reason: &str) -> bool {
    let was_meant = matches!(reason.parse(), Ok(Reason::Cancelled | Reason::Reversed | Reason::FraudDenied));
    !was_meant && reason != CONTRADICTED && request.hold().or(request.delay()).is_none()
}

/// A refused id stays refused, so a retry needs a new one. It follows from the old, so that
/// sending a retry file twice, under any batch id, pays once.
pub fn retry_id(id: &TransferId) -> TransferId {
    format!("{id}-retry").try_into().unwrap_or_else(|_| digest_id("retry", id))
}

/// Never overwrites a retry file that differs, since somebody may have corrected it.
pub fn keep_retry(mut file: NamedTempFile, report: &Path) -> io::Result<PathBuf> {
    let name = report.file_stem().unwrap_or_default().to_string_lossy();
    let stem = name.strip_suffix(".report").unwrap_or(&name);
    let mut number = 1;
    loop {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        let path = report.with_file_name(format!("{stem}.retry{suffix}.csv"));
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() != io::ErrorKind::AlreadyExists => return Err(taken.error),
            Err(taken) if fs::read(taken.file.path())? == fs::read(&path)? => return Ok(path),
            Err(taken) => (file, number) = (taken.file, number + 1),
        }
    }
}
