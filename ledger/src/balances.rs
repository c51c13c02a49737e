//! Balances at a past time, by index, however long the journal is.

use remit_domain::{AccountId, Currency, Time};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Error, Ledger, error::stored};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Balance {
    pub account: AccountId,
    /// It counts the entries before this time.
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub currency: Currency,
    pub balance_minor: i64,
}

impl Ledger {
    pub async fn balance_at(&self, id: &AccountId, at: Time) -> Result<Option<Balance>, Error> {
        let id = self.spell_account(id).await?;
        Ok(self.balances_from(&id, 1, at).await?.pop().filter(|balance| balance.account == id))
    }

    /// Of up to `count` accounts, in order of id, starting after `after`.
    pub async fn balances_at(
        &self,
        after: Option<&AccountId>,
        count: u32,
        at: Time,
    ) -> Result<Vec<Balance>, Error> {
        self.balances_from(&after.map_or_else(String::new, |after| format!("{after}\u{1}")), count, at).await
    }

    async fn balances_from(&self, first: &str, count: u32, at: Time) -> Result<Vec<Balance>, Error> {
        self.transact(async |tx| {
            // The second term has the entries that were made while the clock was behind the account's last one.
            let rows = sqlx::query!(
                r#"SELECT id, currency, (
                    coalesce((SELECT balance_minor FROM remit.journal WHERE account = id AND posted_at < $3
                        ORDER BY posted_at DESC, number DESC LIMIT 1), 0)
                    + coalesce((SELECT sum(amount_minor) FILTER (WHERE posted_at >= $3) FROM remit.journal
                        WHERE account = id AND clock_at < $3), 0))::bigint AS "balance_minor!"
                FROM remit.accounts WHERE id >= $1 ORDER BY id LIMIT $2"#,
                first,
                i64::from(count),
                at,
            );
            let balances = rows.fetch_all(&mut *tx.db).await?.into_iter().map(|row| {
                let (account, currency) = (row.id.try_into()?, stored(&row.currency)?);
                Ok(Balance { account, at, currency, balance_minor: row.balance_minor })
            });
            balances.collect()
        })
        .await
    }
}
