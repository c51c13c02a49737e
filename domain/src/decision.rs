//! What people, outside services and the clock decide about a transfer.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Answer, Note, Time};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Cancel,
    Capture,
    Approve,
    /// Try a stuck step now.
    Retry,
    /// Act on whatever time has run out. Every other action does this first.
    Expire,
    /// A fence or a refund has just failed, or a bank has not answered.
    Stuck,
    Fraud(Verdict),
    /// Claim the right to send a payout.
    Send {
        token: String,
    },
    /// What the bank said of a payout.
    Payout {
        answer: Answer,
        reference: Note,
    },
    /// What an operator found out about a payout.
    Resolve {
        paid: bool,
        reference: Note,
    },
    /// Reopen a completed transfer. The token keeps a repeated call from opening it again.
    Reverse {
        token: String,
    },
    /// A break of an ended transfer has been made good outside its books.
    Acknowledge,
}

impl Action {
    /// Whether it has taken effect, by anybody's decision.
    pub fn is_among(&self, decisions: &[Decided]) -> bool {
        decisions.iter().any(|decided| decided.decision.action == *self)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Allow,
    Review,
    Deny,
    /// No usable answer came. Remit concludes this; a service cannot say it.
    Unavailable,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub action: Action,
    pub by: Note,
    #[serde(default, skip_serializing_if = "Note::is_empty")]
    pub why: Note,
}

impl Decision {
    pub fn new(action: Action, by: impl Into<Note>, why: impl Into<Note>) -> Self {
        Self { action, by: by.into(), why: why.into() }
    }

    /// A decision that Remit takes by itself.
    pub fn automatic(action: Action, why: impl Into<Note>) -> Self {
        Self::new(action, "remit", why)
    }
}

/// A decision that took effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decided {
    pub at: Time,
    #[serde(flatten)]
    pub decision: Decision,
}

/// Why a decision did not take effect.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it is too late for that")]
    TooLate,
    #[error("it has no hold to capture")]
    NoHold,
    #[error("it is not waiting for an approval")]
    NoReview,
    #[error("it is not at that step")]
    NotThatStep,
    #[error("only a completed transfer can be reversed")]
    NotCompleted,
    #[error("a payout cannot be taken back; ask the bank to return it")]
    IsPayout,
    #[error("its source account is closed, so the money has nowhere to return to")]
    SourceClosed,
    #[error("it is not a payout that has been sent")]
    NotSent,
    #[error("a send may reach the bank until {0}; check with the bank and resolve it after that")]
    StillSending(Time),
    #[error("the bank no longer remembers its key, so it cannot know that it did not pay")]
    KeyForgotten,
    #[error("only a missing credit or a contradicted payout of an ended transfer can be acknowledged")]
    NoBreak,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancel => f.write_str("cancel"),
            Self::Capture => f.write_str("capture"),
            Self::Approve => f.write_str("approve"),
            Self::Retry => f.write_str("retry"),
            Self::Expire => f.write_str("expire"),
            Self::Stuck => f.write_str("call for review"),
            Self::Fraud(verdict) => write!(f, "fraud check: {verdict}"),
            Self::Send { .. } => f.write_str("send payout"),
            Self::Payout { answer, .. } => write!(f, "payout {answer}"),
            Self::Resolve { paid: true, .. } => f.write_str("resolve as paid"),
            Self::Resolve { paid: false, .. } => f.write_str("resolve as not paid"),
            Self::Reverse { .. } => f.write_str("reverse"),
            Self::Acknowledge => f.write_str("acknowledge"),
        }
    }
}
