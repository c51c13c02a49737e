//! An account, and what it accepts.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use crate::{AccountId, BALANCE_MINOR_MAX, Currency, Invalid, Money, Reason, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AccountStatus {
    Open,
    Frozen,
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub id: AccountId,
    pub currency: Currency,
    pub status: AccountStatus,
    pub balance_minor: i64,
    /// The number and the time of its last journal entry.
    pub entries: i64,
    pub posted_at: Time,
    /// Debited and not refunded on the UTC day of `posted_at`.
    pub sent_minor: i64,
}

impl Account {
    pub fn may_pay(&self, amount: Money) -> Result<(), Reason> {
        self.may_move(amount)?;
        if self.balance_minor < amount.minor() {
            return Err(Reason::InsufficientFunds);
        }
        Ok(())
    }

    pub fn may_receive(&self, amount: Money) -> Result<(), Reason> {
        self.may_move(amount)?;
        if self.balance_minor > BALANCE_MINOR_MAX - amount.minor() {
            return Err(Reason::BalanceLimit);
        }
        Ok(())
    }

    /// Opening it again changes nothing, so it must already be what is asked for.
    pub fn may_open_as(&self, currency: Currency) -> Result<(), Invalid> {
        let cause = match self.status {
            AccountStatus::Closed => "is closed for good; open another".into(),
            _ if self.currency != currency => {
                format!("holds {}, not {currency}; open another", self.currency)
            }
            _ => return Ok(()),
        };
        Err(Invalid::new("account", &self.id, cause))
    }

    /// What counts against the daily total on the day of `now`.
    pub fn sent_minor_on(&self, now: Time) -> i64 {
        if self.posted_at.date_naive() == now.date_naive() { self.sent_minor } else { 0 }
    }

    fn may_move(&self, amount: Money) -> Result<(), Reason> {
        match self.status {
            AccountStatus::Closed => Err(Reason::AccountClosed),
            AccountStatus::Frozen => Err(Reason::AccountFrozen),
            AccountStatus::Open if self.currency != amount.currency() => Err(Reason::CurrencyMismatch),
            AccountStatus::Open => Ok(()),
        }
    }
}
