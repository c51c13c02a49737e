//! The journal's entries, and all of a period's for an export.

use futures::future::try_join_all;
use remit_domain::{Currency, Time};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Cause, Error, Ledgers, error::stored, snapshot::Snapshot};

/// Both sides of a double entry: `account` gains `amount_minor`, and the counterparty loses it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Entry {
    pub account: String,
    /// Counts the entries of this account, from 1.
    pub number: i64,
    #[schema(value_type = String, format = DateTime)]
    pub posted_at: Time,
    pub kind: String,
    /// The id of the transfer, the reversal, the funding or the withdrawal.
    pub reference: String,
    /// The transfer that this entry reverses.
    pub reverses: Option<String>,
    /// The other ledger or the rail. `None` is the outside account.
    pub counterparty: Option<String>,
    pub amount_minor: i64,
    /// The account's balance after it.
    pub balance_minor: i64,
    pub currency: Currency,
    /// With `number`, its place in the account's journal. Later than `posted_at` if the clock had gone back.
    #[serde(skip)]
    pub sorted_at: Time,
}

#[derive(sqlx::FromRow)]
pub(crate) struct StoredEntry {
    pub account: String,
    pub number: i64,
    pub posted_at: Time,
    pub dated_at: Time,
    pub kind: String,
    pub reference: String,
    pub reverses: Option<String>,
    pub counterparty: Option<String>,
    pub amount_minor: i64,
    pub balance_minor: i64,
    pub currency: String,
}

impl StoredEntry {
    pub fn read(self) -> Result<Entry, Cause> {
        Ok(Entry {
            account: self.account,
            number: self.number,
            posted_at: self.dated_at,
            kind: self.kind,
            reference: self.reference,
            reverses: self.reverses,
            counterparty: self.counterparty,
            amount_minor: self.amount_minor,
            balance_minor: self.balance_minor,
            currency: stored(&self.currency)?,
            sorted_at: self.posted_at,
        })
    }
}

/// The entries of a period, ledger by ledger, and in each by time.
pub struct Journal {
    /// The next ledger is the last.
    snapshots: Vec<Snapshot>,
}

impl Ledgers {
    /// Reaches every ledger first, so that one which is down fails before anything is written.
    pub async fn journal(&self, since: Time, until: Option<Time>) -> Result<Journal, Error> {
        let mut snapshots = try_join_all(self.iter().map(crate::Ledger::snapshot)).await?;
        for snapshot in &mut snapshots {
            let declare = sqlx::query!(
                "DECLARE entries NO SCROLL CURSOR FOR
                SELECT account, number, posted_at, dated_at, kind, reference, reverses, counterparty, amount_minor,
                    balance_minor, currency
                FROM remit.dated_journal
                WHERE posted_at >= $1 AND dated_at >= $1 AND dated_at < coalesce($2::timestamptz, 'infinity')
                ORDER BY dated_at, account, number",
                since,
                until,
            );
            declare.execute(&mut snapshot.db).await.map_err(|error| snapshot.error(error))?;
        }
        snapshots.reverse();
        Ok(Journal { snapshots })
    }
}

impl Journal {
    pub async fn next_page(&mut self) -> Result<Option<Vec<Entry>>, Error> {
        while let Some(snapshot) = self.snapshots.last_mut() {
            let page: Vec<StoredEntry> = snapshot.fetch("entries").await?;
            if !page.is_empty() {
                let entries = page.into_iter().map(StoredEntry::read).collect::<Result<_, _>>();
                return entries.map(Some).map_err(|cause| snapshot.error(cause));
            }
            self.snapshots.pop();
        }
        Ok(None)
    }
}
