//! Finding transfers: by id, and by filter in pages.

use std::cmp::Reverse;

use futures::future::try_join_all;
use remit_domain::{AccountId, BatchId, Status, Time, Transfer, TransferId};

use crate::{
    Cause, Error, Ledger, Ledgers, column,
    connection::Tx,
    rows::{self, Row},
};

#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Any of these. None means all.
    pub statuses: Vec<Status>,
    /// As the source or the target.
    pub account: Option<AccountId>,
    pub batch: Option<BatchId>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Ledger {
    /// The row of each id that has one.
    pub async fn find(&self, ids: &[&TransferId]) -> Result<Vec<Option<Transfer>>, Error> {
        let rows = self.transact(async |tx| rows::read(tx, column(ids, |id| &***id)).await).await?;
        Ok(column(ids, |id| rows.get(*id).cloned()))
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
        let sides = match filter.account.as_deref() {
            None => vec![(None, None)],
            account => vec![(account, None), (None, account)],
        };
        self.transact(async |tx| {
            tx.plan_for_values().await?;
            let mut found = Vec::new();
            for status in &statuses {
                for side in &sides {
                    // One more than a page, since the row at the cursor may be among them.
                    found.extend(page(tx, filter, *status, *side, after, count + 1).await?);
                }
            }
            Ok(first_page(found, after, count))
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
    found.dedup_by_key(|row| place(row));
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
) -> Result<Vec<Transfer>, Cause> {
    let rows = sqlx::query_as!(
        Row,
        "SELECT * FROM remit.transfers
        WHERE ($1::text IS NULL OR status = $1) AND ($2::text IS NULL OR source = $2)
            AND ($3::text IS NULL OR target = $3) AND ($4::text IS NULL OR batch = $4)
            AND ($5::timestamptz IS NULL OR created_at >= $5) AND ($6::timestamptz IS NULL OR created_at < $6)
            AND ($7::timestamptz IS NULL OR created_at <= $7 AND (created_at < $7 OR id <= $8))
        ORDER BY created_at DESC, id DESC LIMIT $9",
        status.map(<&str>::from),
        source,
        target,
        filter.batch.as_deref(),
        filter.since,
        filter.until,
        after.map(|after| after.progress.created_at),
        after.map(|after| &**after.request.id()),
        i64::from(count),
    );
    rows::transfers(rows.fetch_all(&mut *tx.db).await?)
}
