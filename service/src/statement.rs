//! An account's entries in a period.

use remit_domain::{AccountId, Currency, Invalid, Time};
use remit_ledger::Entry;
use serde::Serialize;

use crate::{Caller, Cursor, Page, Permission, Result, Service, page};

#[derive(Debug, Clone, Copy, Default)]
pub struct Period {
    pub since: Option<Time>,
    /// Not part of the period.
    pub until: Option<Time>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Statement {
    pub currency: Currency,
    /// The balance before the entries of this page, and after them.
    pub opening_minor: i64,
    pub closing_minor: i64,
    #[serde(flatten)]
    pub page: Page<Entry>,
}

impl Period {
    fn check(self) -> Result<(), Invalid> {
        match (self.since.unwrap_or(Time::UNIX_EPOCH), self.until) {
            (since, Some(until)) if until <= since => {
                let cause = "is empty; give an end that is after its start";
                Err(Invalid(format!("the period from {since} until {until} {cause}")))
            }
            _ => Ok(()),
        }
    }
}

impl Service {
    pub async fn statement(
        &self,
        caller: &Caller,
        account: &AccountId,
        period: Period,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Statement> {
        caller.require(Permission::Read)?;
        period.check()?;
        let since = period.since.unwrap_or(Time::UNIX_EPOCH);
        let after = page::place(after, limit)?.unwrap_or((since, 0)).max((since, 0));
        let (ledger, currency) = (self.ledger_of(account)?, self.view(account).await?.currency);
        let entries = ledger.entries(account, after, period.until, limit + 1).await?;
        let page = Page::of(entries, limit, |entry| (entry.posted_at, entry.number));
        let opening_minor = match page.data.first() {
            Some(first) => first.balance_minor - first.amount_minor,
            None => ledger.balance_before(account, after.0).await?,
        };
        let closing_minor = page.data.last().map_or(opening_minor, |last| last.balance_minor);
        Ok(Statement { currency, opening_minor, closing_minor, page })
    }
}
