//! How far a transfer has come, and what follows from that.
//!
//! The serde form of these types is stored in ledgers and in workflow histories: add fields with
//! a default, and never rename one.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};
use utoipa::ToSchema;

use crate::{Actor, Controls, Gate, Reason, Request, Sending, Shares, Time};

/// What the first writer put in a debit or a slot. It never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Answer {
    Applied,
    Rejected,
    Fenced,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    ToSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum Status {
    Pending,
    ManualReview,
    Completed,
    Failed,
    Compensated,
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::ManualReview)
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, Display, IntoStaticStr, ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    Debit,
    CheckFraud,
    Review,
    Hold,
    Delay,
    Credit,
    SendPayout,
    FencePayout,
    TakeBack,
    Fence,
    Refund,
    Done,
}

impl Step {
    /// Whether only the clock or a person moves it on.
    pub fn rests(self) -> bool {
        matches!(self, Self::Review | Self::Hold | Self::Delay)
    }

    /// Whether it waits for a time, a person or an outside service.
    pub fn waits(self) -> bool {
        matches!(
            self,
            Self::CheckFraud | Self::Review | Self::Hold | Self::Delay | Self::SendPayout | Self::FencePayout
        )
    }
}

/// Everything in a transfer's row but the request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub debit: Answer,
    pub created_at: Time,
    /// 0 in a transfer's row, and n in the row of its nth reversal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt: i32,
    /// What its slot was seen to hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<Answer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub controls: Controls,
    /// `None` in a row that release 0.1 wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<Actor>,
    /// The id of the last workflow that moved it, if any has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    /// It came by the API or in a stored batch, so at a gate it is only a row with a time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_direct: bool,
}

/// Why and when a transfer stopped going forward, or was undone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub reason: Reason,
    pub at: Time,
}

impl Progress {
    /// What any run of this transfer must do next.
    pub fn step(&self) -> Step {
        let gate = self.controls.gates.first();
        match (&self.controls.payout, gate) {
            _ if self.ended_at.is_some() => Step::Done,
            // A transfer whose credit was applied ends in the commit that learns of it.
            _ if self.slot.is_some() => Step::Refund,
            _ if self.sending().is_some() => Step::FencePayout,
            _ if self.stop.is_some() => Step::Fence,
            _ if self.attempt > 0 => Step::TakeBack,
            (_, Some(gate)) => gate.step(),
            (Some(_), None) => Step::SendPayout,
            (None, None) => Step::Credit,
        }
    }

    pub fn status(&self) -> Status {
        match self.ended_at {
            None if self.controls.review.is_some() => Status::ManualReview,
            None => Status::Pending,
            Some(_) if self.debit != Answer::Applied => Status::Failed,
            Some(_) if self.is_barred() || self.undoing().is_some() => Status::Compensated,
            Some(_) => Status::Completed,
        }
    }

    /// Why the target does not have the money, once that is certain.
    pub fn failure_reason(&self) -> Option<Reason> {
        let is_certain = self.debit != Answer::Applied || self.is_barred() || self.undoing().is_some();
        self.stop.filter(|_| is_certain).map(|stop| stop.reason)
    }

    /// Its slot has shown for good that nothing moved in the target. Nothing else lets the debit
    /// be given back.
    pub fn is_barred(&self) -> bool {
        self.slot.is_some_and(|slot| slot != Answer::Applied)
    }

    /// It has ended with every payee paid, whatever has been undone since.
    pub fn was_paid(&self) -> bool {
        self.ended_at.is_some() && self.slot == Some(Answer::Applied)
    }

    /// When a paid transfer was wholly reversed, or returned by the bank.
    pub fn undoing(&self) -> Option<Stop> {
        self.stop.filter(|stop| matches!(stop.reason, Reason::Reversed | Reason::PayoutReturned))
    }

    /// What its payees get: as it was asked, or as it was captured.
    pub fn shares(&self, request: &Request) -> Shares {
        self.controls.kept.as_ref().map_or_else(|| request.shares(), |kept| kept.shares.clone())
    }

    pub fn reversed_minor(&self) -> i64 {
        self.controls.reversals.as_ref().map_or(0, |reversals| reversals.reversed_minor)
    }

    pub fn sending(&self) -> Option<&Sending> {
        self.controls.payout.as_ref()?.sending.as_ref()
    }

    pub fn is_contradicted(&self) -> bool {
        self.controls.payout.as_ref().is_some_and(|payout| payout.contradicted)
    }

    /// When the credit or the take-back must have happened.
    pub fn deadline_at(&self, request: &Request) -> Time {
        self.controls.ready_at.unwrap_or(self.created_at) + request.deadline()
    }

    /// The next time at which the clock alone changes this transfer.
    pub fn expires_at(&self, request: &Request) -> Option<Time> {
        let review = self.controls.review.as_deref();
        let of_step = match self.step() {
            Step::CheckFraud | Step::Review | Step::Hold | Step::Delay => {
                self.controls.gates.iter().filter_map(Gate::until).min()
            }
            Step::Credit | Step::SendPayout | Step::TakeBack => Some(self.deadline_at(request)),
            Step::FencePayout if review.is_none() => self.sending().map(|sending| sending.until),
            Step::Debit | Step::FencePayout | Step::Fence | Step::Refund | Step::Done => None,
        };
        let of_review = review.filter(|review| !review.overdue).map(|review| review.deadline);
        of_step.into_iter().chain(of_review).min()
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
