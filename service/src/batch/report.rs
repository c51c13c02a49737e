//! The report on every row, and the retry file of those that failed. Both are safe to open in a
//! spreadsheet.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use remit_domain::{BatchId, Invalid, Request, Status, TransferId};
use remit_files::SheetWriter;
use tempfile::NamedTempFile;

use super::{
    plan::{Plan, Row},
    retry::{keep_retry, may_be_retried, retry_id},
    send::Outcome,
    summary::Summary,
};
use crate::totals::Totals;

const REQUEST_COLUMNS: [&str; 6] = ["id", "from", "to", "amount", "currency", "memo"];

pub struct Files {
    report_path: PathBuf,
    report: NamedTempFile,
    retry: NamedTempFile,
}

impl Files {
    pub fn prepare(report_path: Option<PathBuf>, id: &BatchId, input: &Path) -> Result<Self, Invalid> {
        let stem = id.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
        let report_path = report_path.unwrap_or_else(|| format!("{stem}.report.csv").into());
        let invalid = |cause: String| Invalid::new("report", &report_path.to_string_lossy(), cause);
        if report_path.is_dir() || report_path.canonicalize().ok() == input.canonicalize().ok() {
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

    /// `unreached` is the status of a row of which nothing was learnt.
    pub(super) fn write(
        self,
        plan: &Plan,
        outcomes: &[Outcome],
        unreached: &'static str,
    ) -> io::Result<Summary> {
        let mut report = SheetWriter::with_bom(
            self.report.as_file(),
            ["line"].iter().chain(&REQUEST_COLUMNS).chain(&["status", "reason"]),
        )?;
        let mut retry =
            SheetWriter::with_bom(self.retry.as_file(), REQUEST_COLUMNS.iter().chain(&["reason"]))?;
        let (mut statuses, mut paid_minor, mut sent_elsewhere, mut has_retries) =
            (BTreeMap::new(), Totals::default(), 0, false);
        for (row, outcome) in plan.spool.rows::<Row>().zip(outcomes) {
            let Row { line, request } = row?;
            let status = outcome
                .status
                .map_or(if outcome.reason.is_some() { "REFUSED" } else { unreached }, Into::into);
            let reason =
                outcome.reason.or(outcome.is_from_elsewhere.then_some("sent_elsewhere")).unwrap_or_default();
            *statuses.entry(status).or_default() += 1;
            sent_elsewhere += usize::from(outcome.is_from_elsewhere);
            write_row(&mut report, Some(line), request.id(), &request, &[status, reason])?;
            match outcome.status {
                Some(Status::Completed) if !outcome.is_from_elsewhere => {
                    paid_minor.add(request.amount.currency(), request.amount.minor())
                }
                Some(Status::Failed | Status::Compensated) if may_be_retried(&request, reason) => {
                    has_retries = true;
                    write_row(&mut retry, None, &retry_id(request.id()), &request, &[reason])?;
                }
                _ => {}
            }
        }
        report.finish().and(retry.finish())?;
        self.report.persist(&self.report_path).map_err(|failed| failed.error)?;
        let retry = has_retries.then(|| keep_retry(self.retry, &self.report_path)).transpose()?;
        Ok(Summary {
            batch: plan.id.clone(),
            rows: plan.rows(),
            statuses,
            paid_minor,
            sent_elsewhere,
            report: self.report_path,
            retry,
        })
    }
}

fn write_row(
    sheet: &mut SheetWriter<&fs::File>,
    line: Option<u64>,
    id: &TransferId,
    request: &Request,
    rest: &[&str],
) -> io::Result<()> {
    let (currency, memo) = (request.amount.currency(), request.memo.as_deref().unwrap_or_default());
    let (line, amount) = (line.map(|line| line.to_string()), currency.format_minor(request.amount.minor()));
    let cells = [id, &*request.source_account_id, &request.target_account_id, &amount, currency.code(), memo];
    sheet.row(line.as_deref().iter().chain(&cells).chain(rest))
}
