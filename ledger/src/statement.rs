//! An account's journal entries, with their running balance.

use remit_domain::{AccountId, Time};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Error, Ledger};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Entry {
    pub number: i64,
    #[schema(value_type = String, format = DateTime)]
    pub posted_at: Time,
    pub kind: String,
    /// The id of the transfer or the funding.
    pub reference: String,
    /// The other ledger or the rail. `None` for a funding.
    pub counterparty: Option<String>,
    pub amount_minor: i64,
    pub balance_minor: i64,
    pub currency: String,
}

impl Ledger {
    /// Up to `count` entries before `until`, oldest first, starting after the time and number of
    /// `after`. A period starts at its time with the number 0.
    pub async fn entries(
        &self,
        account: &AccountId,
        after: (Time, i64),
        until: Option<Time>,
        count: u32,
    ) -> Result<Vec<Entry>, Error> {
        let account = &self.spell_account(account).await?;
        self.transact(async |tx| {
            let entries = sqlx::query_as!(
                Entry,
                "SELECT number, posted_at, kind, reference, counterparty, amount_minor, balance_minor, currency
                FROM remit.journal
                WHERE account = $1 AND (posted_at, number) > ($2, $3)
                    AND posted_at < coalesce($4::timestamptz, 'infinity')
                ORDER BY posted_at, number LIMIT $5",
                &**account,
                after.0,
                after.1,
                until,
                i64::from(count),
            );
            Ok(entries.fetch_all(&mut *tx.db).await?)
        })
        .await
    }

    /// The same backwards: newest first, starting before `before`, and none from before `since`.
    pub async fn entries_before(
        &self,
        account: &AccountId,
        before: (Time, i64),
        since: Time,
        count: u32,
    ) -> Result<Vec<Entry>, Error> {
        let account = &self.spell_account(account).await?;
        self.transact(async |tx| {
            let entries = sqlx::query_as!(
                Entry,
                "SELECT number, posted_at, kind, reference, counterparty, amount_minor, balance_minor, currency
                FROM remit.journal WHERE account = $1 AND (posted_at, number) < ($2, $3) AND posted_at >= $4
                ORDER BY posted_at DESC, number DESC LIMIT $5",
                &**account,
                before.0,
                before.1,
                since,
                i64::from(count),
            );
            Ok(entries.fetch_all(&mut *tx.db).await?)
        })
        .await
    }

    /// The balance with which a period that starts at `time` opens.
    pub async fn balance_before(&self, account: &AccountId, time: Time) -> Result<i64, Error> {
        let account = &self.spell_account(account).await?;
        self.transact(async |tx| {
            let balance = sqlx::query_scalar!(
                "SELECT balance_minor FROM remit.journal WHERE account = $1 AND posted_at < $2
                ORDER BY posted_at DESC, number DESC LIMIT 1",
                &**account,
                time
            );
            Ok(balance.fetch_optional(&mut *tx.db).await?.unwrap_or_default())
        })
        .await
    }
}
