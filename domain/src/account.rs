//! An account, and what it accepts.

use chrono::NaiveDate;
use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};
use utoipa::ToSchema;

use crate::{AMOUNT_MINOR_MAX, AccountId, BALANCE_MINOR_MAX, Currency, Invalid, Money, Reason, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr, ToSchema)]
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
    /// Debited and not refunded on the UTC day `sent_on`.
    pub sent_minor: i64,
    pub sent_on: NaiveDate,
    /// How far below zero its balance may go.
    pub overdraft_minor: i64,
}

impl Account {
    pub fn may_pay(&self, amount: Money) -> Result<(), Reason> {
        self.may_spend(amount, self.overdraft_minor)
    }

    /// A reversal never uses an overdraft.
    pub fn may_give_back(&self, amount: Money) -> Result<(), Reason> {
        self.may_spend(amount, 0)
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

    /// The cause, if an operator may not give it this status and this overdraft limit.
    pub fn may_become(&self, status: AccountStatus, overdraft_minor: i64) -> Result<(), String> {
        let debt = || format!("{} {}", self.currency.format_minor(-self.balance_minor), self.currency);
        Err(match (self.status, status, self.balance_minor) {
            (AccountStatus::Closed, ..) => "is closed for good; open another".into(),
            (_, AccountStatus::Closed, 1..) => "still holds money; transfer it out first".into(),
            (_, AccountStatus::Closed, ..=-1) => format!("owes {}; pay that back first", debt()),
            _ if !(0..=AMOUNT_MINOR_MAX).contains(&overdraft_minor) => {
                format!(
                    "cannot have an overdraft limit of {overdraft_minor}; give 0 to {AMOUNT_MINOR_MAX} minor units"
                )
            }
            _ if self.balance_minor < -overdraft_minor => {
                format!("owes {}; give a limit of at least that", debt())
            }
            _ => return Ok(()),
        })
    }

    /// What counts against the daily total on the day of `now`. So does what was sent while the
    /// clock was ahead.
    pub fn sent_minor_on(&self, now: Time) -> i64 {
        if self.sent_on >= now.date_naive() { self.sent_minor } else { 0 }
    }

    fn may_spend(&self, amount: Money, overdraft_minor: i64) -> Result<(), Reason> {
        self.may_move(amount)?;
        if self.balance_minor + overdraft_minor < amount.minor() {
            return Err(Reason::InsufficientFunds);
        }
        Ok(())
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
