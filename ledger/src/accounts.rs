//! Opening and reading accounts, and what operators decide about them.

use remit_domain::{Account, AccountId, AccountStatus, Actor, Books, Currency, Invalid, Note, Time};
use serde::Serialize;
use sqlx::{PgConnection, types::Json};
use utoipa::ToSchema;

use crate::{
    Cause, Error, Ledger, column,
    connection::Tx,
    error::stored,
    step::{Reading, Step},
};

const DECISIONS_SHOWN_MAX: i64 = 100;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct AccountView {
    pub account: AccountId,
    pub currency: Currency,
    pub status: AccountStatus,
    /// What it has. With its overdraft limit, that is what it can spend.
    pub balance_minor: i64,
    /// Debited by transfers that have not ended. It is not part of the balance.
    pub in_flight_minor: i64,
    /// How far below zero its balance may go.
    pub overdraft_minor: i64,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AccountDecision {
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub status: AccountStatus,
    /// The new limit, if that is what was decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overdraft_minor: Option<i64>,
    pub by: Note,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub verified: bool,
    pub why: Note,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AccountChange {
    /// Freezes, unfreezes or closes.
    Status(AccountStatus),
    Overdraft {
        limit_minor: i64,
    },
}

type StoredDecision = (Time, String, Option<i64>, Note, bool, Note);

impl Ledger {
    /// Opens it unless it exists. One that holds another currency or is closed is refused.
    pub async fn open_account(
        &self,
        id: &AccountId,
        currency: Currency,
    ) -> Result<Result<(), Invalid>, Error> {
        let id = &self.spell_account(id).await?;
        self.transact(async |tx| {
            insert(tx, &[(id, currency)]).await?;
            Ok(lock(tx, &[id])
                .await?
                .books
                .account(id)
                .expect("it has just been opened")
                .may_open_as(currency))
        })
        .await
    }

    pub async fn account(&self, id: &AccountId) -> Result<Option<AccountView>, Error> {
        Ok(self.account_with_decisions(id).await?.map(|(view, _)| view))
    }

    /// With its last hundred decisions, oldest first.
    pub async fn account_with_decisions(
        &self,
        id: &AccountId,
    ) -> Result<Option<(AccountView, Vec<AccountDecision>)>, Error> {
        let id = self.spell_account(id).await?;
        Ok(self
            .show_accounts(&id, 1, DECISIONS_SHOWN_MAX)
            .await?
            .pop()
            .filter(|(view, _)| view.account == id))
    }

    /// Up to `count` accounts, in order of id, starting after `after`.
    pub async fn accounts(&self, after: Option<&AccountId>, count: u32) -> Result<Vec<AccountView>, Error> {
        let first = after.map_or_else(String::new, |after| format!("{after}\u{1}"));
        Ok(self.show_accounts(&first, count, 0).await?.into_iter().map(|(view, _)| view).collect())
    }

    /// Up to `count` accounts whose ids start with this one.
    pub async fn accounts_like(&self, start: &AccountId, count: u32) -> Result<Vec<AccountView>, Error> {
        let start = self.spell_account(start).await?;
        let shown = self.show_accounts(&start, count, 0).await?.into_iter().map(|(view, _)| view);
        Ok(shown.filter(|view| view.account.starts_with(&*start)).collect())
    }

    /// Closing is final. It needs an empty account that no open transfer may yet post to, so that a
    /// refund or a split always has somewhere to land.
    pub async fn change_account(
        &self,
        id: &AccountId,
        change: AccountChange,
        by: &Actor,
        why: &Note,
    ) -> Result<Result<(), Invalid>, Error> {
        let id = &self.spell_account(id).await?;
        self.transact(async |tx| {
            let closes = change == AccountChange::Status(AccountStatus::Closed);
            if closes {
                // This lock, unlike a posting's, waits for a debit that is promising it a split.
                sqlx::query!("SELECT FROM remit.accounts WHERE id = $1 FOR UPDATE", &**id)
                    .execute(&mut *tx.db)
                    .await?;
            }
            let refused = |cause: &str| Ok(Err(Invalid::new("account", id, cause)));
            let Some(account) = lock(tx, &[id]).await?.books.account(id).cloned() else {
                return refused("does not exist");
            };
            let (status, limit_minor) = match change {
                AccountChange::Status(status) => (status, None),
                AccountChange::Overdraft { limit_minor } => (account.status, Some(limit_minor)),
            };
            let overdraft_minor = limit_minor.unwrap_or(account.overdraft_minor);
            if (status, overdraft_minor) == (account.status, account.overdraft_minor) {
                return Ok(Ok(()));
            }
            if let Err(cause) = account.may_become(status, overdraft_minor) {
                return refused(&cause);
            }
            if closes && has_open_transfers(tx, id).await? {
                return refused("has money in flight; let its open transfers end first");
            }
            sqlx::query!(
                "WITH changed AS (UPDATE remit.accounts SET status = $3, overdraft_minor = $4 WHERE id = $1)
                INSERT INTO remit.account_decisions
                    (account, decided_at, status, overdraft_minor, decided_by, is_verified, why)
                VALUES ($1, $2, $3, $5, $6, $7, $8)",
                &**id,
                tx.now,
                <&str>::from(status),
                overdraft_minor,
                limit_minor,
                &*by.name,
                by.is_verified,
                &**why,
            )
            .execute(&mut *tx.db)
            .await?;
            Ok(Ok(()))
        })
        .await
    }

    /// Those of these accounts that exist. It locks nothing.
    pub(crate) async fn read_accounts(&self, accounts: Vec<&AccountId>) -> Result<Vec<Account>, Error> {
        let rules = |books: &mut Books| Ok(books.accounts.values().flatten().cloned().collect());
        self.rehearse_step(&Step { accounts, ..Step::default() }, &rules).await
    }

    async fn show_accounts(
        &self,
        first: &str,
        count: u32,
        decisions_max: i64,
    ) -> Result<Vec<(AccountView, Vec<AccountDecision>)>, Error> {
        self.on_connection(async |db, _| {
            let rows = sqlx::query!(
                r#"SELECT id AS "id!", currency AS "currency!", status AS "status!", balance_minor AS "balance_minor!",
                    overdraft_minor AS "overdraft_minor!", in_flight_minor AS "in_flight_minor!",
                    decisions AS "decisions: Json<Vec<StoredDecision>>"
                FROM remit.show_accounts($1, $2, $3)"#,
                first,
                i64::from(count),
                decisions_max,
            );
            let decision = |(at, status, overdraft_minor, by, verified, why): StoredDecision| {
                Ok(AccountDecision { at, status: stored(&status)?, overdraft_minor, by, verified, why })
            };
            let shown = rows.fetch_all(db).await?.into_iter().map(|row| {
                let view = AccountView {
                    account: row.id.try_into()?,
                    currency: stored(&row.currency)?,
                    status: stored(&row.status)?,
                    balance_minor: row.balance_minor,
                    in_flight_minor: row.in_flight_minor,
                    overdraft_minor: row.overdraft_minor,
                };
                let decisions = row.decisions.unwrap_or_default().0.into_iter().rev().map(decision);
                Ok((view, decisions.collect::<Result<_, Cause>>()?))
            });
            shown.collect()
        })
        .await
    }
}

/// Returns how many are new.
pub(crate) async fn insert(tx: &mut Tx<'_>, accounts: &[(&AccountId, Currency)]) -> Result<u64, Cause> {
    let insert = sqlx::query!(
        "INSERT INTO remit.accounts (id, currency)
        SELECT id, currency FROM unnest($1::text[], $2::text[]) AS new (id, currency) ORDER BY id
        ON CONFLICT DO NOTHING",
        &column(accounts, |(id, _)| id.to_string()),
        &column(accounts, |(_, currency)| currency.to_string()),
    );
    Ok(insert.execute(&mut *tx.db).await?.rows_affected())
}

pub(crate) async fn lock(tx: &mut Tx<'_>, ids: &[&AccountId]) -> Result<Reading, Cause> {
    let mut reading = Reading::default();
    read_into(tx.db, &mut reading, ids, &Step::default(), true).await?;
    Ok(reading)
}

/// Returns whether any of the step's new ids is known after all.
pub(crate) async fn read_into(
    db: &mut PgConnection,
    reading: &mut Reading,
    ids: &[&AccountId],
    step: &Step<'_>,
    locks: bool,
) -> Result<bool, Cause> {
    reading.books.accounts.extend(ids.iter().map(|id| ((*id).clone(), None)));
    let rows = sqlx::query!(
        r#"SELECT now AS "now!", notifies AS "notifies!", knows_any AS "knows_any!", id, version, currency, status,
            balance_minor, entries, posted_at, sent_minor, sent_on, overdraft_minor
        FROM remit.read_accounts($1, $2, $3, $4)"#,
        &column(reading.books.accounts.keys(), ToString::to_string),
        &column(&step.new_ids, |id| id.to_string()),
        step.slots_of.map(|source| &**source),
        locks,
    );
    let mut knows_any = false;
    for row in rows.fetch_all(db).await? {
        (reading.books.now, reading.notifies, knows_any) = (row.now, row.notifies, row.knows_any);
        let Some(id) = row.id else { continue };
        let account = Account {
            id: id.try_into()?,
            currency: stored(&row.currency.unwrap_or_default())?,
            status: stored(&row.status.unwrap_or_default())?,
            balance_minor: row.balance_minor.unwrap_or_default(),
            entries: row.entries.unwrap_or_default(),
            posted_at: row.posted_at.unwrap_or_default(),
            sent_minor: row.sent_minor.unwrap_or_default(),
            sent_on: row.sent_on.unwrap_or_default(),
            overdraft_minor: row.overdraft_minor.unwrap_or_default(),
        };
        reading.account_versions.insert(account.id.clone(), row.version.unwrap_or_default());
        reading.books.accounts.insert(account.id.clone(), Some(account));
    }
    Ok(knows_any)
}

async fn has_open_transfers(tx: &mut Tx<'_>, id: &AccountId) -> Result<bool, Cause> {
    let query = sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM remit.open_transfers WHERE source = $1) OR EXISTS (
            SELECT FROM remit.open_transfers open
            WHERE (SELECT $1 = ANY(split_accounts) FROM remit.transfers WHERE id = open.id)) AS "any!""#,
        &**id
    );
    Ok(query.fetch_one(&mut *tx.db).await?)
}
