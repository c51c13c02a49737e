//! What a batch came to, in a few lines.

use std::{collections::BTreeMap, path::PathBuf};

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

    pub fn has_unknown_rows(&self) -> bool {
        self.statuses.contains_key(UNKNOWN)
    }
}
