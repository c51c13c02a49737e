//! Every way in which a transfer's row is made or changed. [`Books`](crate::Books) applies these by the
//! ledger's clock, and posts the money that each change calls for.

mod capture;
mod debit;
mod decide;
mod fraud;
mod payout;
mod reversal;
mod review;

use std::time::Duration;

pub use debit::Origin;
pub(crate) use debit::Rejection;

use crate::{AccountId, Answer, BatchId, Progress, Reason, Request, Sending, Shares, Step, Stop, Time};

/// How long a row may rest at a step before it is run again. One that came through Temporal has a
/// workflow or a client that is retrying, so it is left for longer.
const REST_DIRECT: Duration = Duration::from_secs(10);
const REST_IN_TEMPORAL: Duration = Duration::from_secs(60);
/// A workflow that waits at the gate gets this long to act on its own timer.
const TIMER_LEAD: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_secs(24 * 3600);

/// What a row at a hold, a delay or a review awaits.
pub const AWAITS_CLOCK: &str = "clock";

/// A transfer's row in its source ledger. A reversal has a row of the same kind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transfer {
    pub request: Request,
    pub batch: Option<BatchId>,
    pub progress: Progress,
    /// How often it has changed. A change is stored only on the revision that it was made to.
    pub revision: i32,
}

impl Transfer {
    pub fn shares(&self) -> Shares {
        self.progress.shares(&self.request)
    }

    /// The part of its shares that goes through the slot.
    pub fn slot_shares(&self) -> Shares {
        let mut shares = self.shares();
        let target_minor = shares.target_minor();
        shares.splits.retain(|split| self.request.is_in_slot(&split.account_id));
        shares.amount_minor =
            target_minor + shares.splits.iter().map(|split| split.amount_minor).sum::<i64>();
        shares
    }

    /// What its source account has in flight because of it.
    pub fn in_flight_minor(&self) -> i64 {
        let is_taken = self.progress.attempt == 0 || self.progress.slot == Some(Answer::Applied);
        if self.progress.ended_at.is_none() && is_taken { self.shares().amount_minor } else { 0 }
    }

    /// Notes what its slot holds. A transfer whose payees have the money ends here.
    pub fn see_slot(&mut self, answer: Answer, rejection: Option<Reason>, now: Time) {
        let progress = &mut self.progress;
        if progress.slot.is_some() || progress.ended_at.is_some() {
            return;
        }
        progress.slot = Some(answer);
        progress.controls.review = None;
        if let Some(reason) = rejection {
            progress.stop.get_or_insert(Stop { reason, at: now });
        }
        if answer == Answer::Applied && progress.attempt == 0 {
            self.end(now);
        }
    }

    /// Ends a row whose slot has answered, which gives its money to whoever that answer leaves it to.
    pub fn refund(&mut self, now: Time) {
        if self.progress.step() == Step::Refund {
            self.end(now);
        }
    }

    /// When the workers run it again, if nothing has moved it by then. A row at a gate is due within a day,
    /// so that a later time is known to come from a clock that was ahead.
    pub fn due_at(&self, now: Time) -> Option<Time> {
        let (rest, lead) = if self.progress.is_direct {
            (REST_DIRECT, Duration::ZERO)
        } else {
            (REST_IN_TEMPORAL, TIMER_LEAD)
        };
        match self.progress.step() {
            Step::Done => None,
            Step::Review | Step::Hold | Step::Delay => {
                let expires_at = self.progress.expires_at(&self.request);
                Some(expires_at.map_or(now + DAY, |expires_at| (expires_at + lead).min(now + DAY)))
            }
            Step::FencePayout => {
                let Sending { claimed_until, ask_at, .. } = self.progress.sending()?;
                let expires_at = self.progress.expires_at(&self.request);
                let ask_at = ask_at.map(|ask_at| expires_at.map_or(ask_at, |at| at.min(ask_at)));
                Some(claimed_until.unwrap_or(now).max(ask_at.unwrap_or(now).max(now) + rest))
            }
            _ => Some(now + rest),
        }
    }

    /// What an open row waits for. Rows that await one thing are run again together, so a service that
    /// is slow holds up no other rows.
    pub fn awaits(&self) -> String {
        match self.progress.step() {
            Step::Review | Step::Hold | Step::Delay => AWAITS_CLOCK.into(),
            Step::CheckFraud => "fraud".into(),
            _ => format!("target:{}", self.request.target_account_id.ledger()),
        }
    }

    /// Since when it has had no gate to wait at.
    pub fn moving_since(&self) -> Option<Time> {
        let Progress { controls, stop, created_at, .. } = &self.progress;
        if controls.gates.is_empty() {
            Some(controls.ready_at.unwrap_or(*created_at))
        } else {
            stop.map(|stop| stop.at)
        }
    }

    /// Notes which account the stop is about, where that could be one of several.
    pub(crate) fn blame(&mut self, account: AccountId) {
        if !self.request.splits.is_empty() {
            self.progress.controls.refused_by = Some(account);
        }
    }

    fn end(&mut self, now: Time) {
        self.progress.ended_at = Some(now);
        self.progress.controls.review = None;
    }
}
