//! What a batch came to, in a few lines.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use remit_domain::{BatchId, Status};
use serde::Serialize;

use crate::totals::Totals;

pub const NOT_SENT: &str = "NOT_SENT";
pub const UNKNOWN: &str = "UNKNOWN";

#[derive(Serialize)]
pub struct Summary {
    pub batch: BatchId,
    pub rows: usize,
    /// How many rows have each status.
    pub statuses: BTreeMap<&'static str, usize>,
    pub paid_minor: Totals,
    /// Rows whose own id had been sent outside this batch.
    pub sent_elsewhere: usize,
    pub report: PathBuf,
    pub retry: Option<PathBuf>,
}

impl Summary {
    pub fn is_all_paid(&self) -> bool {
        self.statuses.get(Status::Completed.into()) == Some(&self.rows)
    }

    pub fn has_more_to_send(&self) -> bool {
        [NOT_SENT, UNKNOWN, Status::Pending.into()].iter().any(|status| self.statuses.contains_key(status))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts: Vec<String> =
            self.statuses.iter().map(|(status, count)| format!("{count} {status}")).collect();
        write!(f, "Batch {}: {}. Paid: {}.", self.batch, counts.join(", "), self.paid_minor)?;
        if self.statuses.contains_key(UNKNOWN) {
            f.write_str(
                "\nThe UNKNOWN rows were not reached this time, and an earlier run may have paid them.",
            )?;
        }
        if self.sent_elsewhere > 0 {
            write!(
                f,
                "\n{} rows had been sent before under their own ids, and were not sent again.",
                self.sent_elsewhere
            )?;
        }
        write!(f, "\nReport: {}", self.report.display())?;
        self.retry.iter().try_for_each(|retry| {
            write!(f, "\nRows to correct and send under a new --id: {}", retry.display())
        })
    }
}
