//! Opening, reading, freezing and closing accounts.

use remit_domain::{AccountId, AccountStatus, Currency, Invalid, Note, Time};
use serde::Serialize;

use crate::{Cause, Error, Ledger, books::Books, column, connection::Tx, error::stored};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct AccountView {
    pub account: AccountId,
    pub currency: Currency,
    pub status: AccountStatus,
    /// What it can spend.
    pub balance_minor: i64,
    /// Debited by transfers that have not ended. It is not part of the balance.
    pub in_flight_minor: i64,
}

#[derive(Debug, Clone, Serialize)]
pub struct AccountDecision {
    pub at: Time,
    pub status: AccountStatus,
    pub by: Note,
    pub why: Note,
}

impl Ledger {
    /// Opens it unless it exists. One that holds another currency or is closed is refused.
    pub async fn open_account(
        &self,
        id: &AccountId,
        currency: Currency,
    ) -> Result<Result<(), Invalid>, Error> {
        self.transact(async |tx| {
            insert(tx, &[(id, currency)]).await?;
            let books = Books::lock(tx, vec![id]).await?;
            Ok(books.account(id).expect("it has just been opened").may_open_as(currency))
        })
        .await
    }

    pub async fn account(&self, id: &AccountId) -> Result<Option<AccountView>, Error> {
        self.transact(async |tx| Ok(views(tx, id, 1).await?.pop().filter(|view| view.account == *id))).await
    }

    /// Up to `count` accounts, in order of id, starting after `after`.
    pub async fn accounts(&self, after: Option<&AccountId>, count: u32) -> Result<Vec<AccountView>, Error> {
        let first = after.map_or_else(String::new, |after| format!("{after}\u{1}"));
        self.transact(async |tx| views(tx, &first, count).await).await
    }

    /// The last hundred changes to an account's status, oldest first.
    pub async fn account_decisions(&self, id: &AccountId) -> Result<Vec<AccountDecision>, Error> {
        self.transact(async |tx| {
            let rows = sqlx::query!(
                "SELECT * FROM remit.account_decisions WHERE account = $1 ORDER BY decided_at DESC LIMIT 100",
                &**id
            )
            .fetch_all(&mut *tx.db)
            .await?;
            let decisions = rows.into_iter().rev().map(|row| {
                let (by, why) = (row.decided_by.into(), row.why.into());
                Ok(AccountDecision { at: row.decided_at, status: stored(&row.status)?, by, why })
            });
            decisions.collect()
        })
        .await
    }

    /// Freezes, unfreezes or closes. Closing is final, and needs an empty account with no
    /// transfer open, so that a refund always has somewhere to land.
    pub async fn set_account_status(
        &self,
        id: &AccountId,
        status: AccountStatus,
        by: &Note,
        why: &Note,
    ) -> Result<Result<(), Invalid>, Error> {
        self.transact(async |tx| {
            let refused = |cause: &str| Ok(Err(Invalid::new("account", id, cause)));
            let books = Books::lock(tx, vec![id]).await?;
            let Some(account) = books.account(id) else {
                return refused("does not exist; `remit account list` shows those that do");
            };
            if account.status == status {
                return Ok(Ok(()));
            }
            if account.status == AccountStatus::Closed {
                return refused("is closed for good; open another");
            }
            if status == AccountStatus::Closed && account.balance_minor > 0 {
                return refused("still holds money; transfer it out first");
            }
            if status == AccountStatus::Closed && has_open_transfers(tx, id).await? {
                return refused(
                    "has money in flight; see `remit list --open`, and let those transfers end first",
                );
            }
            sqlx::query!(
                "WITH changed AS (UPDATE remit.accounts SET status = $2 WHERE id = $1)
                INSERT INTO remit.account_decisions VALUES ($1, $3, $2, $4, $5)",
                &**id,
                <&str>::from(status),
                tx.now,
                &**by,
                &**why,
            )
            .execute(&mut *tx.db)
            .await?;
            Ok(Ok(()))
        })
        .await
    }
}

/// Returns how many are new.
pub(crate) async fn insert(tx: &mut Tx<'_>, accounts: &[(&AccountId, Currency)]) -> Result<u64, Cause> {
    let insert = sqlx::query!(
        "INSERT INTO remit.accounts (id, currency) SELECT * FROM unnest($1::text[], $2::text[]) ORDER BY 1
        ON CONFLICT DO NOTHING",
        column(accounts, |(id, _)| &***id) as _,
        column(accounts, |(_, currency)| currency.code()) as _,
    );
    Ok(insert.execute(&mut *tx.db).await?.rows_affected())
}

/// Open transfers are few and an account's past ones may be many, so this starts from the open.
async fn views(tx: &mut Tx<'_>, first: &str, count: u32) -> Result<Vec<AccountView>, Cause> {
    let rows = sqlx::query!(
        r#"WITH open AS MATERIALIZED (
            SELECT source, amount_minor FROM remit.transfers
            WHERE due_at IS NOT NULL AND (attempt = 0 OR slot = 'applied')
        ), in_flight AS MATERIALIZED (
            SELECT jsonb_object_agg(source, minor) AS by_account
            FROM (SELECT source, sum(amount_minor) AS minor FROM open GROUP BY source) sums
        )
        SELECT id, currency, status, balance_minor,
            coalesce((SELECT by_account -> id FROM in_flight)::bigint, 0) AS "in_flight_minor!"
        FROM remit.accounts WHERE id >= $1 ORDER BY id LIMIT $2"#,
        first,
        i64::from(count),
    )
    .fetch_all(&mut *tx.db)
    .await?;
    let views = rows.into_iter().map(|row| {
        Ok(AccountView {
            account: row.id.try_into()?,
            currency: stored(&row.currency)?,
            status: stored(&row.status)?,
            balance_minor: row.balance_minor,
            in_flight_minor: row.in_flight_minor,
        })
    });
    views.collect()
}

async fn has_open_transfers(tx: &mut Tx<'_>, id: &AccountId) -> Result<bool, Cause> {
    let query = sqlx::query_scalar!(
        r#"WITH open AS MATERIALIZED (SELECT source FROM remit.transfers WHERE due_at IS NOT NULL)
        SELECT EXISTS (SELECT FROM open WHERE source = $1) AS "any!""#,
        &**id
    );
    Ok(query.fetch_one(&mut *tx.db).await?)
}
