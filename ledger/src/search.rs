//! Finding transfers: by id, and by filter in pages.

use std::cmp::Reverse;

use futures::future::try_join_all;
use remit_domain::{AccountId, BatchId, Books, Metadata, Status, Time, Transfer, TransferId};

use crate::{Cause, Error, Ledger, Ledgers, Named, column, connection::Tx, rows, step::Step};

/// So few rows fit a filter that reading them all beats going through the open rows.
const FEW_ROWS: u32 = 2000;

/// A reversal's row is listed only while it is open. After that its original tells of it.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Any of these. None means all.
    pub statuses: Vec<Status>,
    /// As the source or the target.
    pub account: Option<AccountId>,
    pub batch: Option<BatchId>,
    /// With all of these pairs.
    pub metadata: Metadata,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Ledger {
    /// The row of each id that has one.
    pub async fn find(&self, ids: &[&TransferId]) -> Result<Vec<Option<Transfer>>, Error> {
        let ids = self.spell(Named::Transfer, ids).await?;
        let rules = |books: &mut Books| Ok(column(&ids, |id| books.stored(id).cloned()));
        self.rehearse_step(&Step { rows: column(&ids, AsRef::as_ref), ..Step::default() }, &rules).await
    }

    /// The rows of the reversals of these transfers, oldest first.
    pub async fn reversals(&self, ids: &[&TransferId]) -> Result<Vec<Transfer>, Error> {
        let ids = column(&self.spell(Named::Transfer, ids).await?, |id| id.to_string());
        self.transact(async |tx| {
            let query = sqlx::query_scalar!(
                "SELECT id FROM remit.transfers WHERE reverses = ANY($1) ORDER BY reverses, attempt",
                &ids
            );
            let found = query.fetch_all(&mut *tx.db).await?;
            rows::read_found(tx.db, found).await
        })
        .await
    }

    /// The keys under which some transfer's metadata has this value, among those that have been seen lately.
    pub async fn metadata_keys_of(&self, value: &str) -> Result<Vec<String>, Error> {
        self.transact(async |tx| {
            // One match is enough, and a common value has millions.
            sqlx::raw_sql("SET LOCAL gin_fuzzy_search_limit = 1000").execute(&mut *tx.db).await?;
            let keys = sqlx::query_scalar!(
                "SELECT key FROM remit.metadata_keys, LATERAL (
                    SELECT FROM remit.transfers WHERE metadata @> jsonb_build_object(key, $1::text) LIMIT 1) found",
                value
            );
            Ok(keys.fetch_all(&mut *tx.db).await?)
        })
        .await
    }

    /// Up to `count` transfers, newest first, starting after the transfer `after`. Each status and each
    /// side of an account is asked for by itself, so that every statement reads one index in order and
    /// stops early.
    pub async fn list(
        &self,
        filter: &Filter,
        after: Option<&Transfer>,
        count: u32,
    ) -> Result<Vec<Transfer>, Error> {
        let statuses =
            if filter.statuses.is_empty() { vec![None] } else { column(&filter.statuses, |s| Some(*s)) };
        let account = match &filter.account {
            Some(account) if account.is_in(&self.name) => Some(self.spell_account(account).await?),
            account => account.clone(),
        };
        let sides = match account.as_deref() {
            None => vec![(None, None)],
            account => vec![(account, None), (None, account)],
        };
        self.transact(async |tx| {
            tx.plan_for_values().await?;
            let mut ids = Vec::new();
            for status in &statuses {
                for side in &sides {
                    // One more than a page, since the row at the cursor may be among them.
                    ids.extend(match status.filter(|status| !status.has_ended()) {
                        Some(open) => open_page(tx, filter, open, *side, after, count + 1).await?,
                        None => page(tx, filter, *status, *side, after, count + 1).await?,
                    });
                }
            }
            Ok(first_page(rows::read_found(tx.db, ids).await?, after, count))
        })
        .await
    }
}

impl Ledgers {
    /// The same as [`Ledger::list`], over all ledgers.
    pub async fn list(
        &self,
        filter: &Filter,
        after: Option<&Transfer>,
        count: u32,
    ) -> Result<Vec<Transfer>, Error> {
        let pages = try_join_all(self.iter().map(|ledger| ledger.list(filter, after, count))).await?;
        Ok(first_page(pages.concat(), after, count))
    }
}

fn first_page(mut found: Vec<Transfer>, after: Option<&Transfer>, count: u32) -> Vec<Transfer> {
    let place =
        |row: &Transfer| Reverse((row.progress.created_at, row.request.id().clone(), row.request.ledger()));
    found.retain(|row| after.is_none_or(|after| place(row) > place(after)));
    found.sort_by_cached_key(place);
    found.truncate(count as usize);
    found
}

async fn page(
    tx: &mut Tx<'_>,
    filter: &Filter,
    status: Option<Status>,
    (source, target): (Option<&str>, Option<&str>),
    after: Option<&Transfer>,
    count: u32,
) -> Result<Vec<String>, Cause> {
    // No index has the status itself, but those that were stopped have one. The planner would
    // rewrite `= false` into a form that does not fit it.
    let ids = sqlx::query_scalar!(
        r#"SELECT id AS "id!" FROM remit.transfers
        WHERE (reverses IS NULL OR ended_at IS NULL)
            AND CASE $1::text WHEN 'FAILED' THEN stop IS NOT NULL AND (debit = 'applied') IS FALSE
                WHEN 'COMPENSATED' THEN stop IS NOT NULL AND (debit = 'applied') IS TRUE AND status = $1
                ELSE $1 IS NULL OR status = $1 END
            AND ($2::text IS NULL OR source = $2) AND ($3::text IS NULL OR target = $3)
            AND ($4::text IS NULL OR batch = $4) AND ($5::jsonb = '{}' OR metadata @> $5)
            AND ($6::timestamptz IS NULL OR created_at >= $6) AND ($7::timestamptz IS NULL OR created_at < $7)
            AND ($8::timestamptz IS NULL OR created_at <= $8 AND (created_at < $8 OR id <= $9))
        ORDER BY created_at DESC, id DESC LIMIT $10"#,
        status.map(<&str>::from),
        source,
        target,
        filter.batch.as_deref(),
        serde_json::json!(filter.metadata),
        filter.since,
        filter.until,
        after.map(|after| after.progress.created_at),
        after.map(|after| &**after.request.id()),
        i64::from(count),
    );
    Ok(ids.fetch_all(&mut *tx.db).await?)
}

/// The table of open rows has their source and their time. Only for other filters is each row looked up.
async fn open_page(
    tx: &mut Tx<'_>,
    filter: &Filter,
    status: Status,
    (source, target): (Option<&str>, Option<&str>),
    after: Option<&Transfer>,
    count: u32,
) -> Result<Vec<String>, Cause> {
    let needs_rows = target.is_some() || filter.batch.is_some() || !filter.metadata.is_empty();
    let fitting = if needs_rows {
        Some(page(tx, filter, None, (source, target), after, FEW_ROWS).await?)
    } else {
        None
    };
    let few = fitting.filter(|ids| ids.len() < FEW_ROWS as usize);
    let ids = sqlx::query_scalar!(
        r#"SELECT id AS "id!" FROM (
            SELECT id, created_at FROM remit.open_transfers
            WHERE (review_since IS NOT NULL) = $1 AND ($2::text IS NULL OR source = $2)
                AND ($11::text[] IS NULL OR id = ANY($11))
                AND ($6::timestamptz IS NULL OR created_at >= $6) AND ($7::timestamptz IS NULL OR created_at < $7)
                AND ($8::timestamptz IS NULL OR created_at <= $8 AND (created_at < $8 OR id <= $9))
            ORDER BY created_at DESC, id DESC LIMIT CASE WHEN NOT $12 THEN $10::bigint END
        ) open, LATERAL (
            SELECT target, batch, metadata FROM remit.transfers WHERE id = open.id LIMIT 1
        ) row
        WHERE ($3::text IS NULL OR target = $3) AND ($4::text IS NULL OR batch = $4)
            AND ($5::jsonb = '{}' OR metadata @> $5)
        ORDER BY created_at DESC, id DESC LIMIT $10"#,
        status == Status::ManualReview,
        source,
        target,
        filter.batch.as_deref(),
        serde_json::json!(filter.metadata),
        filter.since,
        filter.until,
        after.map(|after| after.progress.created_at),
        after.map(|after| &**after.request.id()),
        i64::from(count),
        few.as_deref(),
        needs_rows,
    );
    Ok(ids.fetch_all(&mut *tx.db).await?)
}
