//! The gates, review, payout and decisions of a transfer that is not plain.
//!
//! Like [`Progress`](crate::Progress), these are stored: add fields with a default, and never rename one.

use serde::{Deserialize, Serialize};

use crate::{Decided, Note, ReviewReason, Step, Time};

/// What only some transfers have. Empty on the plain path.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Controls {
    /// The gates that have not been passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<Gate>,
    /// When the deadline started, if later than the debit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Box<Review>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payout: Option<Box<Payout>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decided>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "gate", rename_all = "snake_case")]
pub enum Gate {
    /// Leads to review at `until`, even if no run ever asked the service.
    Fraud {
        task_queue: String,
        timeout_seconds: u64,
        until: Time,
    },
    Review {
        reason: ReviewReason,
        detail: Note,
    },
    /// Stops the transfer at `until`.
    Hold {
        until: Time,
    },
    /// Passes at `until`.
    Delay {
        until: Time,
    },
}

impl Gate {
    pub fn step(&self) -> Step {
        match self {
            Self::Fraud { .. } => Step::CheckFraud,
            Self::Review { .. } => Step::Review,
            Self::Hold { .. } => Step::Hold,
            Self::Delay { .. } => Step::Delay,
        }
    }

    pub fn until(&self) -> Option<Time> {
        match self {
            Self::Fraud { until, .. } | Self::Hold { until } | Self::Delay { until } => Some(*until),
            Self::Review { .. } => None,
        }
    }
}

/// A call for a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    pub reason: ReviewReason,
    pub detail: Note,
    pub owner: Note,
    pub since: Time,
    pub deadline: Time,
    pub overdue: bool,
}

/// A credit that an outside bank makes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payout {
    pub task_queue: String,
    pub key_lifetime_seconds: u64,
    pub sending: Option<Sending>,
    pub reference: Option<Note>,
    /// The bank's word turned out to differ from the stored outcome.
    pub contradicted: bool,
}

/// Stored before the first send. Only the run that holds `token` sends, and only before `until`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sending {
    pub token: String,
    pub since: Time,
    pub until: Time,
}
