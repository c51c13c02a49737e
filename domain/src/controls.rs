//! The gates, review, payout, reversals and decisions of a transfer that is not plain.
//!
//! Like [`Progress`](crate::Progress), these are stored: add fields with a default, and never rename one.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AccountId, Decided, Note, Reason, ReviewReason, Shares, Step, Time};

/// Fields that a later release has stored. They are written back as they were read.
pub type LaterFields = serde_json::Map<String, serde_json::Value>;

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
    /// The fraud check that got no answer, which a retry asks for again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unanswered_check: Option<Box<Gate>>,
    /// What a capture kept, if that is less than was held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<Box<Kept>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reversals: Option<Box<Reversals>>,
    /// The account that the stop's reason is about, unless it is the source or the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<AccountId>,
    #[serde(flatten)]
    pub later: LaterFields,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    pub at: Time,
    pub shares: Shares,
}

/// What a completed transfer knows of its reversals, each of which has a row of its own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reversals {
    pub count: i32,
    /// What has been reversed or is being reversed. No payee's part exceeds what it got.
    pub claimed: Shares,
    /// What the payer has had back.
    pub reversed_minor: i64,
    pub failed: i32,
    /// Why the last one to end moved nothing, and the account that refused.
    pub failure: Option<(Reason, AccountId)>,
    #[serde(flatten)]
    pub later: LaterFields,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "gate", rename_all = "snake_case")]
pub enum Gate {
    /// Leads to review at `until`, even if no run ever asked the service.
    Fraud {
        /// With none, the service is behind the URL in the worker's settings.
        #[serde(skip_serializing_if = "Option::is_none")]
        task_queue: Option<String>,
        timeout_seconds: u64,
        #[schema(value_type = String, format = DateTime)]
        until: Time,
    },
    Review {
        reason: ReviewReason,
        detail: Note,
    },
    /// Stops the transfer at `until`.
    Hold {
        #[schema(value_type = String, format = DateTime)]
        until: Time,
    },
    /// Passes at `until`.
    Delay {
        #[schema(value_type = String, format = DateTime)]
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Review {
    pub reason: ReviewReason,
    pub detail: Note,
    pub owner: Note,
    #[schema(value_type = String, format = DateTime)]
    pub since: Time,
    #[schema(value_type = String, format = DateTime)]
    pub deadline: Time,
    pub overdue: bool,
    #[serde(flatten)]
    #[schema(ignore)]
    pub later: LaterFields,
}

/// A credit that an outside bank makes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payout {
    /// What the bank knows it by: its ledger and its id as that is stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// With none, the bank is behind the URL in the worker's settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_queue: Option<String>,
    /// For one call. Release 0.1 stored none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    pub key_lifetime_seconds: u64,
    pub sending: Option<Sending>,
    pub reference: Option<Note>,
    /// The bank's word turned out to differ from the stored outcome.
    pub contradicted: bool,
    #[serde(flatten)]
    pub later: LaterFields,
}

/// Stored before the first send. Only the run that holds `token` sends, and only before `until`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sending {
    pub token: String,
    pub since: Time,
    pub until: Time,
    /// Renewed while that run is sending. Until then no other asks the bank to stop it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_until: Option<Time>,
    /// When to ask a bank again that could not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask_at: Option<Time>,
}
