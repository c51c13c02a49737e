//! Storing a lane, whole or not at all.

use std::io;

use remit_domain::{Actor, BatchId, LedgerName, Note};
use sqlx::{PgConnection, types::Json};

use super::{BatchAction, Overlap, Page, Sums, decide, lane, overlap};
use crate::{Cause, Error, Ledger, column, connection::DURABLE};

pub struct NewLane<'a> {
    pub batch: &'a BatchId,
    /// Of the whole file's rows, in any order.
    pub fingerprint: &'a [u8],
    /// Every source ledger, in the order in which they are sealed.
    pub ledgers: &'a [LedgerName],
    pub file_rows: i64,
    pub totals: &'a Sums,
    /// The [`payment_hash`](super::payment_hash) of each of the lane's rows, sorted.
    pub payments: &'a [i64],
    pub sender: &'a Actor,
    pub allows_repeat: bool,
}

pub enum Sealed {
    /// By this call or an earlier one.
    Stored,
    /// The id is that of a file with other rows.
    IdUsed,
    Repeats(Overlap),
}

impl Ledger {
    /// Two at once take turns, so the second sees the first.
    pub async fn seal_batch(
        &self,
        new: &NewLane<'_>,
        pages: impl Iterator<Item = io::Result<Page>>,
    ) -> Result<Sealed, Error> {
        let seal = async {
            let mut db = self.connect().await?;
            let begin = format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {DURABLE};
                SET LOCAL lock_timeout = '1min'; SET LOCAL idle_in_transaction_session_timeout = '1min';
                SELECT pg_advisory_xact_lock(hashtext('remit.batches'))"
            );
            sqlx::raw_sql(sqlx::AssertSqlSafe(begin)).execute(&mut db).await?;
            let action = match lane::read(&mut db, &self.name, &[new.batch.to_string()]).await?.pop() {
                Some(lane) if lane.fingerprint != new.fingerprint => return Ok(Sealed::IdUsed),
                Some(lane) if lane.has_pages => return Ok(Sealed::Stored),
                Some(_) => BatchAction::Resume,
                None => BatchAction::Send,
            };
            if !new.allows_repeat
                && let Some(repeat) =
                    overlap::find(&mut db, new.batch, new.payments).await?.into_iter().find(|it| it.is_repeat)
            {
                return Ok(Sealed::Repeats(repeat));
            }
            for page in pages {
                let page =
                    page.map_err(|error| Cause::Busy(format!("a temporary file is unreadable: {error}")))?;
                let insert = sqlx::query!(
                    "INSERT INTO remit.batch_pages (batch, first, rows) VALUES ($1, $2, $3)",
                    &**new.batch,
                    page.first,
                    page.bytes,
                );
                insert.execute(&mut db).await?;
            }
            insert_lane(&mut db, new).await?;
            let why = BatchAction::why_sent(new.allows_repeat, Note::default());
            decide::record(&mut db, new.batch, action, new.sender, &why).await?;
            sqlx::raw_sql("COMMIT").execute(&mut db).await?;
            Ok::<_, Cause>(Sealed::Stored)
        };
        seal.await.map_err(|cause| self.error(cause))
    }
}

/// Release 0.1 may have sent any of a lane's rows, so one of its lanes starts again from the first.
async fn insert_lane(db: &mut PgConnection, new: &NewLane<'_>) -> Result<(), Cause> {
    let insert = sqlx::query!(
        "WITH remembered AS (
            INSERT INTO remit.batches (id, fingerprint, payments, created_at, sent_by)
            VALUES ($1, $2, $3, statement_timestamp(), $4) ON CONFLICT DO NOTHING
        ) INSERT INTO remit.batch_lanes AS old (created_at, due_at, batch, rows, ledgers, file_rows, totals)
        VALUES (statement_timestamp(), statement_timestamp(), $1, cardinality($3::bigint[]), $5, $6, $7)
        ON CONFLICT (batch) DO UPDATE SET (due_at, ledgers, file_rows, totals, has_pages, debited)
            = (excluded.due_at, $5, $6, $7, true, CASE WHEN old.debited = old.rows THEN old.rows ELSE 0 END)",
        &**new.batch,
        new.fingerprint,
        new.payments,
        &*new.sender.name,
        &column(new.ledgers, ToString::to_string),
        new.file_rows,
        Json(new.totals) as Json<&Sums>,
    );
    insert.execute(db).await?;
    Ok(())
}
