//! What a batch has come to, counted from its rows.

use std::collections::BTreeMap;

use remit_domain::Status;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Batch, BatchOrder, BatchStatus};
use crate::{Effect, Service, Totals};

pub(super) const NOT_SENT: &str = "NOT_SENT";
pub(super) const REFUSED: &str = "REFUSED";
const UNKNOWN: &str = "UNKNOWN";

#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = BatchSummary)]
pub struct Summary {
    #[serde(flatten)]
    pub batch: Batch,
    /// How many rows have each status. Beside a transfer's there are `NOT_SENT`, `REFUSED` and `UNKNOWN`.
    #[schema(value_type = BTreeMap<String, i64>)]
    pub statuses: BTreeMap<&'static str, i64>,
    /// What the payees have from it.
    pub paid_minor: Totals,
    /// Rows whose own id had been sent outside this batch.
    pub sent_elsewhere: i64,
}

impl Summary {
    pub(super) fn new(batch: Batch) -> Self {
        Self { batch, statuses: BTreeMap::new(), paid_minor: Totals::default(), sent_elsewhere: 0 }
    }

    pub(super) fn count(&mut self, status: &'static str, rows: i64) {
        if rows > 0 {
            *self.statuses.entry(status).or_default() += rows;
        }
    }

    /// The effect of sending, resuming or approving it.
    pub fn effect(&self) -> Effect {
        let has = |status: &str| self.statuses.contains_key(status);
        let may_send_more = has(NOT_SENT) && !self.batch.is_stopped();
        if self.statuses.get(Status::Completed.into()) == Some(&self.batch.rows) {
            Effect::Done
        } else if may_send_more
            || has(UNKNOWN)
            || has(Status::Pending.into())
            || has(Status::ManualReview.into())
        {
            Effect::Pending
        } else {
            Effect::NotPaid
        }
    }

    pub fn effect_of(&self, order: BatchOrder) -> Effect {
        match (order, self.batch.status) {
            (BatchOrder::Approve | BatchOrder::Resume { .. }, _) => self.effect(),
            (BatchOrder::Pause, _) if self.statuses.contains_key(NOT_SENT) => Effect::Done,
            (BatchOrder::Pause, BatchStatus::Unknown) => Effect::Pending,
            (BatchOrder::Pause, _) | (_, BatchStatus::Finished) => Effect::TooLate,
            _ if self.batch.may_have_queued_rows() && self.statuses.contains_key(NOT_SENT) => Effect::Pending,
            (_, BatchStatus::Stopped) if self.effect() == Effect::Done => Effect::TooLate,
            (_, BatchStatus::Stopped) => Effect::Done,
            _ => Effect::Pending,
        }
    }
}

impl Service {
    /// Counts every row, which takes about a second for a million. Those of a ledger that is down are unknown.
    pub async fn summarize_batch(&self, batch: Batch) -> Summary {
        let (mut summary, mut known) = (Summary::new(batch.clone()), 0);
        for lane in &batch.lanes {
            let tallies = match async { self.known_ledgers.get(&lane.ledger)?.tally(lane).await }.await {
                Ok(tallies) => tallies,
                Err(outage) => {
                    (summary.batch.status, summary.batch.outage) = (BatchStatus::Unknown, Some(outage));
                    continue;
                }
            };
            for tally in &tallies {
                summary.count(tally.status.map_or(REFUSED, Into::into), tally.rows);
                summary.sent_elsewhere += if tally.is_from_elsewhere { tally.rows } else { 0 };
                if tally.paid_minor > 0 {
                    *summary.paid_minor.0.entry(tally.currency).or_default() += tally.paid_minor;
                }
            }
            summary.count(NOT_SENT, lane.rows - tallies.iter().map(|tally| tally.rows).sum::<i64>());
            known += lane.rows;
        }
        summary.count(
            if summary.batch.status == BatchStatus::Unknown { UNKNOWN } else { NOT_SENT },
            batch.rows - known,
        );
        summary
    }
}
