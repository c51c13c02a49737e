//! What a client asks for.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    AccountId, Invalid, LedgerName, Memo, Metadata, Money, Note, Shares, Split, TransferId, plain,
    shares::{check_amounts, check_splits},
};

const DEADLINE_SECONDS_DEFAULT: u32 = 15 * 60;
/// The longest delay, hold or deadline.
pub const WAIT_SECONDS_MAX: u32 = 366 * 24 * 3600;

/// The input of `MoneyTransfer`. An unknown field is refused, because a misspelt `hold_seconds`
/// would otherwise pay at once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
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
    /// More payees. Their amounts are carved out of `amount`, and the target has the rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub splits: Vec<Split>,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
    /// Only in a reversal's row, which Remit makes: the transfer whose payees give these amounts back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverses: Option<TransferId>,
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
            splits: Vec::new(),
            metadata: Metadata::default(),
            reverses: None,
        }
    }

    /// Reads and checks a workflow's input. That may be a reversal's row, when it is run again.
    pub fn from_json(json: &[u8]) -> Result<Self, Invalid> {
        let request: Self = serde_json::from_slice(json)?;
        match request.reverses {
            None => request.check()?,
            Some(_) => drop(check_amounts(request.amount, &request.splits, 1)?),
        }
        Ok(request)
    }

    /// The rules for a new transfer that the fields' own types cannot hold.
    pub fn check(&self) -> Result<(), Invalid> {
        if let Some(original) = &self.reverses {
            return Err(Invalid::new("reverses", original, "cannot be sent; reverse that transfer instead"));
        }
        check_splits(self)?;
        if plain(&self.source_account_id) == plain(&self.target_account_id) {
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

    /// `ledger:id`, which no other transfer has.
    pub fn key(&self) -> String {
        format!("{}:{}", self.ledger(), self.id())
    }

    pub fn shares(&self) -> Shares {
        Shares { amount_minor: self.amount.minor(), splits: self.splits.clone() }
    }

    /// The source, the target and each split's.
    pub fn accounts(&self) -> impl Iterator<Item = &AccountId> {
        let splits = self.splits.iter().map(|split| &split.account_id);
        [&self.source_account_id, &self.target_account_id].into_iter().chain(splits)
    }

    /// Whether this payee is paid through the slot. The others are in the source's ledger.
    pub fn is_in_slot(&self, payee: &AccountId) -> bool {
        payee.shares_ledger_with(&self.target_account_id)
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

    pub(crate) fn kind(reverses: Option<&TransferId>) -> String {
        reverses.map_or("transfer".into(), |original| format!("reversal of {original}"))
    }

    /// Whether this is the same transfer as `first`, which came earlier under its id.
    pub fn same_as(&self, first: &Self) -> Result<(), Conflict> {
        if self == first {
            return Ok(());
        }
        let id = self.id();
        let (amount, first_amount) = (self.amount, first.amount);
        let in_seconds = |wait: Option<Duration>| wait.unwrap_or_default().as_secs();
        let memo = |request: &Self| plain(request.memo.as_deref().unwrap_or_default()).into_owned();
        let splits = |request: &Self| request.shares().describe_splits(amount.currency());
        Conflict::check(id, "kind", Self::kind(first.reverses.as_ref()), Self::kind(self.reverses.as_ref()))?;
        Conflict::check(
            id,
            "source_account_id",
            plain(&first.source_account_id),
            plain(&self.source_account_id),
        )?;
        Conflict::check(
            id,
            "target_account_id",
            plain(&first.target_account_id),
            plain(&self.target_account_id),
        )?;
        Conflict::check(id, "currency", first_amount.currency(), amount.currency())?;
        Conflict::check(id, "amount", first_amount, amount)?;
        Conflict::check(id, "splits", splits(first), splits(self))?;
        Conflict::check(id, "metadata", &first.metadata, &self.metadata)?;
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
