//! Every way in which a transfer's row is made or changed. The ledger applies these under the
//! row's lock, by the database's clock.

mod debit;
mod decide;
mod payout;
mod review;

use std::time::Duration;

use crate::{Answer, BatchId, Progress, Reason, Request, Step, Stop, Time};

/// A transfer's row in its source ledger.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transfer {
    pub request: Request,
    pub batch: Option<BatchId>,
    pub progress: Progress,
}

impl Transfer {
    /// Notes what the slot of `attempt` holds, and ends the row if the target keeps the money.
    /// News of an earlier attempt is ignored.
    pub fn see_slot(&mut self, attempt: i32, answer: Answer, rejection: Option<Reason>, now: Time) {
        let progress = &mut self.progress;
        if progress.attempt != attempt || progress.slot.is_some() || progress.ended_at.is_some() {
            return;
        }
        progress.slot = Some(answer);
        progress.controls.review = None;
        if let Some(reason) = rejection {
            progress.stop.get_or_insert(Stop { reason, at: now });
        }
        if !progress.is_owed_a_refund() {
            self.end(now);
        } else if attempt > 0 {
            progress.stop = Some(Stop { reason: Reason::Reversed, at: now });
        }
    }

    /// Ends the row as compensated if it is owed a refund. The caller posts the money exactly when
    /// this returns true.
    #[must_use]
    pub fn refund(&mut self, now: Time) -> bool {
        let is_owed = self.progress.step() == Step::Refund;
        if is_owed {
            self.end(now);
        }
        is_owed
    }

    /// When a run should next have moved this row. Recovery runs it again if none has.
    pub fn due_at(&self, now: Time) -> Option<Time> {
        match self.progress.step() {
            Step::Done => None,
            Step::Review | Step::Hold | Step::Delay => {
                let tomorrow = now + Duration::from_secs(24 * 3600);
                Some(self.progress.expires_at(&self.request).unwrap_or(tomorrow))
            }
            _ => Some(now),
        }
    }

    fn end(&mut self, now: Time) {
        self.progress.ended_at = Some(now);
        self.progress.controls.review = None;
    }
}
