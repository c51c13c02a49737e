//! Lists, a page at a time.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use remit_domain::{AccountId, Invalid};
use remit_ledger::Ledger;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

pub const PAGE_ROWS_MAX: u32 = 10_000;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Where the next page starts. `None` on the last.
    pub next: Option<Cursor>,
}

/// A place in one list. What it holds is not for callers to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cursor(pub String);

impl<T> Page<T> {
    /// `rows` has more than `limit` exactly when there is a next page.
    pub(crate) fn of<P: Serialize>(mut rows: Vec<T>, limit: u32, place: impl Fn(&T) -> P) -> Self {
        let has_more = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        Self { next: rows.last().filter(|_| has_more).map(|last| Cursor::at(&place(last))), data: rows }
    }
}

impl Cursor {
    /// The place after a transfer, named as `t1` or `alpha:t1`, in a list of transfers.
    pub fn after_transfer(name: &str) -> Self {
        Self::at(&name)
    }

    fn at(place: &impl Serialize) -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(place).expect("a place is plain data")))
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
    let read = |Cursor(text): &Cursor| {
        let place =
            BASE64_URL_SAFE_NO_PAD.decode(text).ok().and_then(|json| serde_json::from_slice(&json).ok());
        place.ok_or_else(|| {
            Invalid::new("cursor", text, "is not from this list; give the one that its last page gave")
        })
    };
    after.map(read).transpose()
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
