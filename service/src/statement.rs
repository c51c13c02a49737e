//! An account's entries in a period.

use remit_domain::{AccountId, Currency, Invalid, Time};
use remit_ledger::Entry;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Caller, Cursor, Page, Permission, Result, Service, page};

#[derive(Debug, Clone, Copy, Default)]
pub struct Period {
    pub since: Option<Time>,
    /// Not part of the period.
    pub until: Option<Time>,
    pub newest_first: bool,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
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
        let place: Option<(Time, i64)> = page::place(after, limit)?;
        let (start, end) = ((since, 0), (period.until.unwrap_or(Time::MAX_UTC), 0));
        let from = place.unwrap_or(if period.newest_first { end } else { start }).min(end).max(start);
        let (ledger, currency) = (self.ledger_of(account)?, self.view(account).await?.currency);
        let entries = match period.newest_first {
            true => ledger.entries_before(account, from, since, limit + 1).await?,
            false => ledger.entries(account, from, period.until, limit + 1).await?,
        };
        let page = Page::of(entries, limit, |entry| (entry.posted_at, entry.number));
        let opening_minor = match page.data.iter().min_by_key(|entry| entry.number) {
            Some(oldest) => oldest.balance_minor - oldest.amount_minor,
            None => ledger.balance_before(account, from.0).await?,
        };
        let newest = page.data.iter().max_by_key(|entry| entry.number);
        let closing_minor = newest.map_or(opening_minor, |newest| newest.balance_minor);
        Ok(Statement { currency, opening_minor, closing_minor, page })
    }
}
