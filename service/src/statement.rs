//! An account's entries in a period.

use remit_domain::{AccountId, Currency, Invalid, Time};
use remit_ledger::{EntryRange, StatementEntry};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Caller, Cursor, Page, Permission, Result, Service, page};

#[derive(Debug, Clone, Copy, Default)]
pub struct Period {
    pub since: Option<Time>,
    /// Not part of the period.
    pub until: Option<Time>,
    /// For a statement.
    pub newest_first: bool,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Statement {
    pub currency: Currency,
    /// The balance before the entries of this page, and after them.
    pub opening_minor: i64,
    pub closing_minor: i64,
    #[serde(flatten)]
    pub page: Page<StatementEntry>,
    /// Why any other party or memo is unknown.
    pub warnings: Vec<String>,
}

impl Period {
    pub(crate) fn check(self) -> Result<(), Invalid> {
        match (self.start(), self.until) {
            (since, Some(until)) if until <= since => {
                let cause = "is empty; give an end that is after its start";
                Err(Invalid(format!("the period from {since} until {until} {cause}")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn start(self) -> Time {
        self.since.unwrap_or_default().max(Time::UNIX_EPOCH)
    }

    pub(crate) fn holds(self, time: Time) -> bool {
        self.start() <= time && self.until.is_none_or(|until| time < until)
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
        let (since, is_newest_first) = (period.start(), period.newest_first);
        let after = page::place(after, limit)?;
        let (ledger, view) = (self.ledger_of(account)?, self.view(account).await?);
        let range = EntryRange { since, until: period.until, is_newest_first, after, count: limit + 1 };
        let entries = ledger.entries(&view.account, range).await?;
        let Page { data, next } = Page::of(entries, limit, |entry| (entry.sorted_at, entry.number));
        let ends =
            if is_newest_first { data.last().zip(data.first()) } else { data.first().zip(data.last()) };
        let (opening_minor, closing_minor) = match ends {
            Some((oldest, newest)) => (oldest.balance_minor - oldest.amount_minor, newest.balance_minor),
            None => {
                let at = after.map_or(since, |(sorted_at, _)| sorted_at).max(since);
                let minor = ledger.balance_at(account, at).await?.map_or(0, |it| it.balance_minor);
                (minor, minor)
            }
        };
        let (data, errors) = self.ledgers()?.describe(ledger, data).await;
        let warnings =
            errors.iter().map(|error| format!("{error}; what it knows is shown as unknown")).collect();
        Ok(Statement {
            currency: view.currency,
            opening_minor,
            closing_minor,
            page: Page { data, next },
            warnings,
        })
    }
}
