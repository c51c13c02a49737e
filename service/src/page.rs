//! Lists, a page at a time.

use remit_domain::{AccountId, Cursor, Invalid};
use remit_ledger::Ledger;
use serde::{Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

pub const PAGE_ROWS_MAX: u32 = 10_000;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Where the next page starts. `None` on the last.
    pub next: Option<Cursor>,
}

impl<T> Page<T> {
    /// `rows` has more than `limit` exactly when there is a next page.
    pub(crate) fn of<P: Serialize>(mut rows: Vec<T>, limit: u32, place: impl Fn(&T) -> P) -> Self {
        let has_more = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        Self { next: rows.last().filter(|_| has_more).map(|last| Cursor::at(&place(last))), data: rows }
    }
}

/// Checks what a caller asks of a list, and returns the place to go on from.
pub(crate) fn place<P: DeserializeOwned>(after: Option<&Cursor>, limit: u32) -> Result<Option<P>, Invalid> {
    if !(1..=PAGE_ROWS_MAX).contains(&limit) {
        return Err(Invalid::new(
            "limit",
            &limit.to_string(),
            format!("is out of range; give 1 to {PAGE_ROWS_MAX}"),
        ));
    }
    after.map(Cursor::place).transpose()
}

/// Fills a page that has a row for each account, from one ledger after another.
pub(crate) struct AccountWalk<T> {
    pub rows: Vec<T>,
    after: Option<AccountId>,
    limit: u32,
}

impl<T> AccountWalk<T> {
    pub fn new(after: Option<&Cursor>, limit: u32) -> Result<Self, Invalid> {
        Ok(Self { rows: Vec::new(), after: place(after, limit)?, limit })
    }

    /// After which of this ledger's accounts to read, and how many.
    pub fn wants(&self, ledger: &Ledger) -> Option<(Option<AccountId>, u32)> {
        let count = self.limit + 1 - self.rows.len() as u32;
        let is_reached = self.after.as_ref().is_none_or(|after| after.ledger() <= *ledger.name());
        (count > 0 && is_reached)
            .then(|| (self.after.clone().filter(|after| after.is_in(ledger.name())), count))
    }

    pub fn finish(self, account: impl Fn(&T) -> AccountId) -> Page<T> {
        Page::of(self.rows, self.limit, account)
    }
}
