//! Closing the books: balances at a past time, the trial balance and the journal.

use chrono::{TimeDelta, Utc};
use remit_domain::{AccountId, Invalid, Time};
use remit_ledger::{Balance, Journal, TrialBalance};

use crate::{Caller, Cursor, Error, Page, Period, Permission, Result, Service, page::AccountWalk};

/// The caller's clock may be this far ahead of ours.
const CLOCK_SLACK: TimeDelta = TimeDelta::minutes(1);

impl Service {
    pub async fn balance_at(&self, caller: &Caller, id: &AccountId, at: Time) -> Result<Balance> {
        caller.require(Permission::Read)?;
        let balance = self.ledger_of(id)?.balance_at(id, past(at)?).await?;
        balance.ok_or_else(|| Error::NoAccount { account: id.to_string() })
    }

    /// Of the accounts of every ledger, in order of ledger and name.
    pub async fn balances_at(
        &self,
        caller: &Caller,
        at: Time,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<Balance>> {
        caller.require(Permission::Read)?;
        let (at, mut walk) = (past(at)?, AccountWalk::new(after, limit)?);
        for ledger in self.ledgers()?.iter() {
            if let Some((after, count)) = walk.wants(ledger) {
                walk.rows.extend(ledger.balances_at(after.as_ref(), count, at).await?);
            }
        }
        Ok(walk.finish(|balance| balance.account.clone()))
    }

    /// This reads every row of every ledger, on connections outside the pools.
    pub async fn trial_balance(&self, caller: &Caller, at: Option<Time>) -> Result<TrialBalance> {
        caller.require(Permission::Read)?;
        Ok(self.ledgers()?.trial_balance(at.map(past).transpose()?).await?)
    }

    pub async fn journal(&self, caller: &Caller, period: Period) -> Result<Journal> {
        caller.require(Permission::Read)?;
        period.check()?;
        Ok(self.ledgers()?.journal(period.start(), period.until).await?)
    }
}

fn past(at: Time) -> Result<Time, Invalid> {
    if at > Utc::now() + CLOCK_SLACK {
        return Err(Invalid::new("time", &at.to_rfc3339(), "has not come yet; give one that has"));
    }
    Ok(at.max(Time::UNIX_EPOCH))
}
