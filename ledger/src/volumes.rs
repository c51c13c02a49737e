//! The last day's transfers in totals, so that no page has to count them.
//!
//! A debit's answer never changes, so a minute's debits are counted only until no commit can still add to
//! it. What has become of them does change, and is read each time from the two short lists of the rows
//! that were stopped and the rows that are open. Each pass overwrites, so none can count a row twice.

use std::time::Duration;

use chrono::{DurationRound, TimeDelta};
use remit_domain::{Currency, Time};

use crate::{Cause, Error, Ledger, connection::Tx, error::stored};

/// About how many new rows one pass takes, so that catching up stays within a statement's time.
const PASS_ROWS: i64 = 250_000;
/// Longer than any step takes from reading the clock to its commit.
const COMMIT_LAG: TimeDelta = TimeDelta::seconds(30);
const KEPT: TimeDelta = TimeDelta::hours(24);
const METADATA_KEYS_MAX: i64 = 200;

/// The transfers that were sent in one hour and one currency, by what has become of them.
#[derive(Debug, Clone)]
pub struct Volume {
    pub hour: Time,
    pub currency: Currency,
    pub paid: i64,
    pub open: i64,
    pub refunded: i64,
    pub refused: i64,
    pub debited_minor: i128,
}

impl Ledger {
    /// One pass, unless a worker has made one within `pause` or is making one. Returns whether more rows
    /// wait to be counted.
    pub async fn count_volumes(&self, pause: Duration) -> Result<bool, Error> {
        self.transact(async |tx| {
            tx.plan_for_values().await?;
            let last = sqlx::query!(
                "SELECT until, (SELECT created_at FROM remit.transfers WHERE created_at >= until
                    ORDER BY created_at OFFSET $2 LIMIT 1) AS too_far
                FROM remit.counted WHERE until < $1 FOR UPDATE SKIP LOCKED",
                tx.now - pause,
                PASS_ROWS,
            );
            let Some(last) = last.fetch_optional(&mut *tx.db).await? else { return Ok(false) };
            let until = last.too_far.map_or(tx.now, |far| tx.now.min(minute(far) + TimeDelta::minutes(1)));
            let since = minute(last.until - COMMIT_LAG);
            count(tx, since, until).await?;
            note_metadata_keys(tx, last.until - COMMIT_LAG, until).await?;
            sqlx::query!("UPDATE remit.counted SET until = $1", until).execute(&mut *tx.db).await?;
            Ok(until < tx.now)
        })
        .await
    }

    /// The hours from `since` on, and the time up to which they have been counted.
    pub async fn volumes(&self, since: Time) -> Result<(Vec<Volume>, Time), Error> {
        self.transact(async |tx| {
            let rows = sqlx::query!(
                r#"SELECT date_trunc('hour', minute, 'UTC') AS "hour!", currency,
                    sum(greatest(debited - refunded - open, 0))::bigint AS "paid!", sum(open)::bigint AS "open!",
                    sum(refunded)::bigint AS "refunded!", sum(refused)::bigint AS "refused!",
                    sum(debited_minor)::text AS "debited_minor!"
                FROM remit.volumes WHERE minute >= $1 GROUP BY 1, 2"#,
                since
            );
            let volumes = rows.fetch_all(&mut *tx.db).await?.into_iter().map(|row| {
                Ok(Volume {
                    hour: row.hour,
                    currency: stored(&row.currency)?,
                    paid: row.paid,
                    open: row.open,
                    refunded: row.refunded,
                    refused: row.refused,
                    debited_minor: stored(&row.debited_minor)?,
                })
            });
            let volumes = volumes.collect::<Result<_, Cause>>()?;
            Ok((volumes, sqlx::query_scalar!("SELECT until FROM remit.counted").fetch_one(&mut *tx.db).await?))
        })
        .await
    }
}

fn minute(time: Time) -> Time {
    time.duration_trunc(TimeDelta::minutes(1)).expect("a minute fits any stored time")
}

/// Counts the debits from `since` anew, and keeps the counts of the minutes before.
async fn count(tx: &mut Tx<'_>, since: Time, until: Time) -> Result<(), Cause> {
    let count = sqlx::query!(
        "WITH old AS (DELETE FROM remit.volumes WHERE minute < $1),
        parts (minute, currency, refused, debited, debited_minor, refunded, open) AS (
            SELECT minute, currency, refused, debited, debited_minor, 0::bigint, 0::bigint FROM remit.volumes
            WHERE minute >= $1 AND minute < $2
            UNION ALL
            SELECT date_bin('1 minute', created_at, $1), currency, count(*) FILTER (WHERE debit <> 'applied'),
                count(*) FILTER (WHERE debit = 'applied'),
                coalesce(sum(amount_minor) FILTER (WHERE debit = 'applied'), 0), 0, 0
            FROM remit.transfers WHERE created_at >= greatest($1, $2) AND created_at < $3 AND reverses IS NULL
            GROUP BY 1, 2
            UNION ALL
            SELECT date_bin('1 minute', created_at, $1), currency, 0, 0, 0, count(*), 0 FROM remit.transfers
            WHERE stop IS NOT NULL AND (debit = 'applied') = true AND created_at >= $1 AND created_at < $3
                AND status = 'COMPENSATED' AND reverses IS NULL
            GROUP BY 1, 2
            UNION ALL
            SELECT date_bin('1 minute', open.created_at, $1), currency, 0, 0, 0, 0, count(*)
            FROM remit.open_transfers open, LATERAL (
                SELECT currency FROM remit.transfers WHERE id = open.id AND reverses IS NULL LIMIT 1) row
            WHERE open.created_at >= $1 AND open.created_at < $3
            GROUP BY 1, 2
        )
        INSERT INTO remit.volumes AS stored (minute, currency, refused, debited, debited_minor, refunded, open)
        SELECT minute, currency, sum(refused), sum(debited), sum(debited_minor), sum(refunded), sum(open)
        FROM parts GROUP BY 1, 2
        EXCEPT SELECT minute, currency, refused, debited, debited_minor, refunded, open FROM remit.volumes
        ON CONFLICT (minute, currency) DO UPDATE SET (refused, debited, debited_minor, refunded, open) =
            (excluded.refused, excluded.debited, excluded.debited_minor, excluded.refunded, excluded.open)",
        minute(tx.now - KEPT),
        since,
        until,
    );
    count.execute(&mut *tx.db).await?;
    Ok(())
}

async fn note_metadata_keys(tx: &mut Tx<'_>, since: Time, until: Time) -> Result<(), Cause> {
    let note = sqlx::query!(
        "INSERT INTO remit.metadata_keys (key, seen_at)
        SELECT key, $2 FROM remit.transfers, jsonb_object_keys(metadata) key
        WHERE created_at >= $1 AND created_at < $2 AND metadata IS NOT NULL
        GROUP BY key ORDER BY count(*) DESC LIMIT $3
        ON CONFLICT (key) DO UPDATE SET seen_at = excluded.seen_at",
        since,
        until,
        METADATA_KEYS_MAX,
    );
    note.execute(&mut *tx.db).await?;
    let trim = sqlx::query!(
        "DELETE FROM remit.metadata_keys
        WHERE key IN (SELECT key FROM remit.metadata_keys ORDER BY seen_at DESC OFFSET $1)",
        METADATA_KEYS_MAX
    );
    trim.execute(&mut *tx.db).await?;
    Ok(())
}
