//! What people, outside services and the clock decide about a transfer.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AccountId, Answer, Conflict, Money, Note, Part, Time};

/// Who sends or decides.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub name: Note,
    /// The name is that of a key. Otherwise it is only what somebody claimed.
    #[serde(rename = "verified", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_verified: bool,
}

impl Actor {
    pub fn claimed(name: impl Into<Note>) -> Self {
        Self { name: name.into(), is_verified: false }
    }

    pub fn verified(name: impl Into<Note>) -> Self {
        Self { name: name.into(), is_verified: true }
    }

    /// Whether approving what `sender` sent would be approving its own. Between two claimed names
    /// that proves nothing, since either could have been any other.
    pub fn is_barred_by(&self, sender: &Self) -> bool {
        self.name == sender.name && (self.is_verified || sender.is_verified)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Cancel,
    Capture,
    Approve,
    /// Try a stuck step now, or ask the fraud service again if it did not answer.
    Retry,
    /// Read the row, and act on whatever time has run out. Every other action does this first.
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
    /// Undo all or part of a completed transfer. The token is the id of the reversal's own row.
    Reverse {
        token: String,
    },
    /// A break of an ended transfer has been made good outside its books.
    Acknowledge,
    /// The bank has sent a completed payout back.
    Return {
        reference: Note,
    },
    /// A signal did nothing, for the reason that the decision gives.
    Ignore {
        signal: Note,
    },
}

impl Action {
    /// Whether it must come from somebody other than the transfer's sender.
    pub fn needs_another(&self) -> bool {
        matches!(self, Self::Approve | Self::Resolve { .. })
    }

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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    /// A word such as `"capture"`, or an object of one key such as `{"reverse": {"token": "r1"}}`.
    #[schema(value_type = Value)]
    pub action: Action,
    pub by: Note,
    #[serde(rename = "verified", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_verified: bool,
    #[serde(default, skip_serializing_if = "Note::is_empty")]
    pub why: Note,
    /// How much a capture or a reversal is for. `None` is all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// The review that an approval or a cancel is meant for. It is never stored, and a cancel
    /// signal has none, since that must always count.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub seen: Option<Seen>,
}

/// What a run knew when a signal reached it. A reset delivers old signals again, so the order in
/// which the ledger hears of them says nothing of what their sender can have seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    Nothing,
    /// The review that opened at this time.
    Review(Time),
}

impl Decision {
    pub fn new(action: Action, by: impl Into<Note>, why: impl Into<Note>) -> Self {
        Self::by(&Actor::claimed(by), action, why)
    }

    pub fn by(actor: &Actor, action: Action, why: impl Into<Note>) -> Self {
        let Actor { name: by, is_verified } = actor.clone();
        Self { action, by, is_verified, why: why.into(), part: None, seen: None }
    }

    pub fn actor(&self) -> Actor {
        Actor { name: self.by.clone(), is_verified: self.is_verified }
    }

    /// A decision that Remit takes by itself.
    pub fn automatic(action: Action, why: impl Into<Note>) -> Self {
        Self::new(action, "remit", why)
    }

    /// What the state shows of a signal that did nothing.
    pub fn ignored(&self, why: impl Into<Note>) -> Self {
        match &self.action {
            Action::Ignore { .. } => self.clone(),
            action => Self::new(Action::Ignore { signal: action.to_string().into() }, self.by.clone(), why),
        }
    }
}

/// A decision that took effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Decided {
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    #[serde(flatten)]
    pub decision: Decision,
}

/// Why a decision did not take effect.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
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
    #[error("somebody other than its sender must decide that")]
    OwnTransfer,
    #[error("only a completed payout can be returned")]
    NotPaidOut,
    #[error("it is a reversal itself")]
    IsReversal,
    #[error("it has had the most reversals, so it can only be reversed whole")]
    TooManyReversals,
    #[error("all of it has been reversed, or is being reversed")]
    NothingLeft,
    #[error("that is more than the {most} that {payee} has from it")]
    TooMuch { payee: AccountId, most: Money },
    #[error("{0} has nothing from it")]
    NotAPayee(AccountId),
    /// The amounts make no sense, whatever the transfer's state.
    #[error("{0}")]
    BadAmounts(String),
    /// It was decided before with other amounts, or its id is another's.
    #[error(transparent)]
    Conflict(#[from] Box<Conflict>),
}

impl Refusal {
    /// Whether the fault is in who asked or for how much, and not in when.
    pub fn is_about_the_call(&self) -> bool {
        use Refusal::*;
        matches!(self, OwnTransfer | TooMuch { .. } | NotAPayee(_) | BadAmounts(_) | Conflict(_))
    }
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
            Self::Return { .. } => f.write_str("return"),
            Self::Ignore { signal } => write!(f, "ignore the {signal} signal"),
        }
    }
}
