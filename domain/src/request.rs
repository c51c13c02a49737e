//! What a client asks for.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{AccountId, Invalid, LedgerName, Memo, Money, Note, TransferId};

const DEADLINE_SECONDS_DEFAULT: u32 = 15 * 60;
/// The longest delay, hold or deadline.
pub const WAIT_SECONDS_MAX: u32 = 366 * 24 * 3600;

/// The input of `MoneyTransfer`. An unknown field is refused, because a misspelt `hold_seconds`
/// would otherwise pay at once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a transfer request as a JSON object")]
pub struct Request {
    pub transaction_id: TransferId,
    pub source_account_id: AccountId,
    pub target_account_id: AccountId,
    pub amount: Money,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memo: Option<Memo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_seconds: Option<u32>,
    /// When given, this is the transfer's id and `transaction_id` is only a label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<TransferId>,
}

impl Request {
    pub fn new(id: TransferId, source: AccountId, target: AccountId, amount: Money) -> Self {
        Self {
            transaction_id: id,
            source_account_id: source,
            target_account_id: target,
            amount,
            memo: None,
            delay_seconds: None,
            hold_seconds: None,
            deadline_seconds: None,
            idempotency_key: None,
        }
    }

    /// Reads and checks a request from any client.
    pub fn from_json(json: &[u8]) -> Result<Self, Invalid> {
        let request: Self = serde_json::from_slice(json)?;
        request.check()?;
        Ok(request)
    }

    /// The rules that the fields' own types cannot hold.
    pub fn check(&self) -> Result<(), Invalid> {
        if self.source_account_id == self.target_account_id {
            let cause = "is both the source and the target; name two accounts";
            return Err(Invalid::new("account", &self.source_account_id, cause));
        }
        for (field, seconds, least) in [
            ("delay_seconds", self.delay_seconds, 0),
            ("hold_seconds", self.hold_seconds, 1),
            ("deadline_seconds", self.deadline_seconds, 1),
        ] {
            if let Some(seconds) = seconds.filter(|s| !(least..=WAIT_SECONDS_MAX).contains(s)) {
                let cause = format!("is out of range; give {least} to {WAIT_SECONDS_MAX} (366 days)");
                return Err(Invalid::new(field, &seconds.to_string(), cause));
            }
        }
        Ok(())
    }

    pub fn id(&self) -> &TransferId {
        self.idempotency_key.as_ref().unwrap_or(&self.transaction_id)
    }

    /// The ledger that holds this transfer's row.
    pub fn ledger(&self) -> LedgerName {
        self.source_account_id.ledger()
    }

    pub fn delay(&self) -> Option<Duration> {
        self.delay_seconds.filter(|delay| *delay > 0).map(seconds)
    }

    pub fn hold(&self) -> Option<Duration> {
        self.hold_seconds.map(seconds)
    }

    /// How long the debit, and then the credit, may each be tried.
    pub fn deadline(&self) -> Duration {
        seconds(self.deadline_seconds.unwrap_or(DEADLINE_SECONDS_DEFAULT))
    }

    /// How long a compensation may fail before a person is asked to look.
    pub fn patience(&self) -> Duration {
        self.deadline().min(seconds(60))
    }

    /// Whether this is the same transfer as `first`, which came earlier under its id.
    pub fn same_as(&self, first: &Self) -> Result<(), Conflict> {
        let id = self.id();
        let (amount, first_amount) = (self.amount, first.amount);
        let in_seconds = |wait: Option<Duration>| wait.unwrap_or_default().as_secs();
        let memo = |request: &Self| request.memo.as_deref().unwrap_or_default().to_owned();
        Conflict::check(id, "source_account_id", &first.source_account_id, &self.source_account_id)?;
        Conflict::check(id, "target_account_id", &first.target_account_id, &self.target_account_id)?;
        Conflict::check(id, "currency", first_amount.currency(), amount.currency())?;
        Conflict::check(id, "amount", first_amount, amount)?;
        Conflict::check(id, "memo", memo(first), memo(self))?;
        Conflict::check(id, "delay_seconds", in_seconds(first.delay()), in_seconds(self.delay()))?;
        Conflict::check(id, "hold_seconds", in_seconds(first.hold()), in_seconds(self.hold()))?;
        Conflict::check(id, "deadline_seconds", first.deadline().as_secs(), self.deadline().as_secs())
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} → {}", self.amount, self.source_account_id, self.target_account_id)
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

/// An id that was used before for something else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("id {id} is already used with {field} \"{first}\", not \"{given}\"; use a new id")]
pub struct Conflict {
    pub id: TransferId,
    pub field: String,
    pub first: Note,
    pub given: Note,
}

impl Conflict {
    pub fn check<T>(id: &TransferId, field: &str, first: T, given: T) -> Result<(), Self>
    where
        T: PartialEq + fmt::Display,
    {
        if first == given {
            return Ok(());
        }
        Err(Self {
            id: id.clone(),
            field: field.into(),
            first: first.to_string().into(),
            given: given.to_string().into(),
        })
    }
}
