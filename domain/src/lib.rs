//! What a transfer is and which rules it follows, with no I/O.
//!
//! A [`Request`] becomes a [`Transfer`], the row in its source ledger. The row's [`Progress`] says
//! which [`Step`] comes next, so that any run can pick it up. Users see it as a [`State`].
//! [`Books`] takes each step on a ledger's rows and accounts, in memory.

mod account;
mod books;
mod controls;
mod currency;
mod cursor;
mod decision;
mod event;
mod metadata;
mod money;
mod names;
mod outside;
mod policy;
mod progress;
mod reason;
mod request;
mod rules;
mod shares;
mod signal;
mod spelling;
mod state;
mod story;
mod timing;

pub use account::{Account, AccountStatus};
pub use books::{Books, Broken, Change, Debited, Entry, EntryKind, Funding, FundingKind, Slot, Written};
pub use controls::{Controls, Gate, Kept, LaterFields, Payout, Reversals, Review, Sending};
pub use currency::Currency;
pub use cursor::Cursor;
pub use decision::{Action, Actor, Decided, Decision, Refusal, Seen, Verdict};
pub use event::EventKind;
pub use metadata::Metadata;
pub use money::{AMOUNT_MINOR_MAX, BALANCE_MINOR_MAX, Money};
pub use names::{AccountId, BatchId, LedgerName, Memo, Note, TransferId};
pub use outside::{CLAIM_RENEWAL, CLAIM_TIME, FENCE_ATTEMPTS, LATE_VERDICT_TIME, PayoutOrder, Service};
pub use policy::{FraudPolicy, Limits, Policy, RailPolicy, ReviewPolicy};
pub use progress::{Answer, Progress, Status, Step, Stop};
pub use reason::{Reason, ReviewReason};
pub use request::{Conflict, Request, WAIT_SECONDS_MAX};
pub use rules::{AWAITS_CLOCK, Origin, Transfer};
pub use shares::{Part, SPLITS_MAX, Shares, Split};
pub use signal::{Signal, SignalKind};
pub use spelling::{is_plain, plain};
pub use state::{RequestError, State};

/// An instant, by a ledger's clock unless said otherwise.
pub type Time = chrono::DateTime<chrono::Utc>;

/// As people are shown it: RFC 3339, to the second.
pub fn time_text(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

/// Input that cannot be accepted. The message gives the value, the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    /// Quotes `value` escaped and cut short, so that it is safe to print.
    pub fn new(what: &str, value: &str, cause: impl std::fmt::Display) -> Self {
        let shown: String = value.chars().take(60).collect();
        let cut = if shown.len() < value.len() { "…" } else { "" };
        Self(format!("{what} {shown:?}{cut} {cause}"))
    }
}

impl From<serde_json::Error> for Invalid {
    /// The parser quotes its input, which may be long or unprintable.
    fn from(error: serde_json::Error) -> Self {
        Self(Note::from(error.to_string()).to_string())
    }
}
