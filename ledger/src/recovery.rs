//! The open rows, and when each is due to be run again.
//!
//! Rows are changed by their `ctid`, and never through a join. ANALYZE mostly finds this table empty, and a
//! join is then planned to compare all with all.

use std::time::Duration;

use remit_domain::{AWAITS_CLOCK, Time, Transfer, TransferId};

use crate::{Error, Ledger, Named, column, rows};

/// A row that is claimed is not due again for half the time that it has been moving, within these.
/// So one that stays stuck is run less and less often. A bank is asked far less often than a ledger.
const LEASE_SECONDS_MIN: f64 = 10.0;
const LEASE_SECONDS_MAX: f64 = 30.0;
const PAYOUT_LEASE_SECONDS_MAX: f64 = 300.0;

/// What is waiting in a ledger.
#[derive(Debug, Clone, Copy, Default)]
pub struct Backlog {
    pub open: i64,
    pub in_review: i64,
    pub oldest_open_seconds: i64,
    /// The longest that one has been open with no gate to wait at.
    pub oldest_moving_seconds: i64,
    pub oldest_review_seconds: i64,
    pub events: i64,
    pub oldest_event_seconds: i64,
}

impl Ledger {
    /// Each thing that a row which is due [awaits](Transfer::awaits).
    pub async fn awaited(&self) -> Result<Vec<String>, Error> {
        self.transact(async |tx| {
            let awaited = sqlx::query_scalar!(
                r#"WITH RECURSIVE first AS (
                    (SELECT awaits, due_at FROM remit.open_transfers ORDER BY awaits, due_at LIMIT 1)
                    UNION ALL SELECT next.awaits, next.due_at FROM first, LATERAL (
                        SELECT awaits, due_at FROM remit.open_transfers WHERE awaits > first.awaits
                        ORDER BY awaits, due_at LIMIT 1) next
                ) SELECT awaits AS "awaits!" FROM first WHERE due_at <= $1"#,
                tx.now
            );
            Ok(awaited.fetch_all(&mut *tx.db).await?)
        })
        .await
    }

    /// Takes up to `count` rows that are due, so that no other worker takes them for a while.
    pub async fn claim_due(&self, awaits: &str, count: u32) -> Result<Vec<Transfer>, Error> {
        self.transact(async |tx| {
            let ids = sqlx::query_scalar!(
                "UPDATE remit.open_transfers open SET due_at = $1::timestamptz + interval '1 second' * least(
                    greatest(extract(epoch FROM $1 - moving_since)::float8 / 2, $3),
                    CASE WHEN (SELECT is_payout FROM remit.transfers WHERE id = open.id) THEN $5::float8 ELSE $4 END)
                WHERE ctid = ANY(ARRAY(SELECT ctid FROM remit.open_transfers WHERE awaits = $6 AND due_at <= $1
                    ORDER BY due_at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED)) RETURNING id",
                tx.now,
                i64::from(count),
                LEASE_SECONDS_MIN,
                LEASE_SECONDS_MAX,
                PAYOUT_LEASE_SECONDS_MAX,
                awaits,
            );
            let ids = ids.fetch_all(&mut *tx.db).await?;
            rows::read_found(tx.db, ids).await
        })
        .await
    }

    /// Makes those of these rows that have a step to take due after `wait`. Whoever is working on rows keeps
    /// them from being run again with this.
    pub async fn postpone(&self, ids: &[&TransferId], wait: Duration) -> Result<(), Error> {
        if ids.is_empty() {
            return Ok(());
        }
        let ids = self.spell(Named::Transfer, ids).await?;
        let ids = column(&ids, |id| id.to_string());
        self.transact(async |tx| {
            let postpone = sqlx::query!(
                "UPDATE remit.open_transfers SET due_at = $2 WHERE ctid = ANY(ARRAY(
                    SELECT open.ctid FROM remit.transfers, LATERAL (
                        SELECT ctid FROM remit.open_transfers WHERE (source, id) = (transfers.source, transfers.id)
                            AND awaits <> $3 FOR NO KEY UPDATE SKIP LOCKED) open
                    WHERE id = ANY($1)))",
                &ids,
                tx.now + wait,
                AWAITS_CLOCK,
            );
            postpone.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }

    /// Gives claimed rows that still rest at a gate their own time again.
    pub async fn let_rest(&self, rows: &[Transfer]) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        self.transact(async |tx| {
            let rest = sqlx::query!(
                "UPDATE remit.open_transfers SET due_at = ($3::timestamptz[])[array_position($2, id)]
                WHERE ctid = ANY(ARRAY(
                    SELECT open.ctid FROM unnest($1::text[], $2::text[], $3::timestamptz[]) rest (source, id, due_at), LATERAL (
                        SELECT ctid, awaits = $4 AS rests FROM remit.open_transfers WHERE (source, id) = (rest.source, rest.id)
                        FOR NO KEY UPDATE SKIP LOCKED) open
                    WHERE rests AND due_at > $5))",
                &column(rows, |row| row.request.source_account_id.to_string()),
                &column(rows, |row| row.request.id().to_string()),
                &column(rows, |row| row.due_at(tx.now).unwrap_or(tx.now)),
                AWAITS_CLOCK,
                tx.now,
            );
            rest.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }

    /// Makes due whatever is put off for longer than Remit ever would. That happens while the clock is ahead.
    pub async fn undo_clock_jump(&self) -> Result<(), Error> {
        self.transact(async |tx| {
            let undo = sqlx::query!(
                "WITH lanes AS (UPDATE remit.batch_lanes SET due_at = $1 WHERE due_at > $1::timestamptz + interval '2 min'),
                events AS (UPDATE remit.events SET due_at = $1 WHERE due_at > $1 + interval '2 min'
                    AND (attempts = 0 OR due_at > $1 + interval '26 h'))
                UPDATE remit.open_transfers SET due_at = $1 WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM remit.open_transfers open WHERE due_at > $1 + CASE WHEN awaits = $2 THEN interval '25 h'
                        WHEN (SELECT is_payout FROM remit.transfers WHERE id = open.id) THEN '2 h' ELSE '2 min' END
                    FOR NO KEY UPDATE SKIP LOCKED))",
                tx.now,
                AWAITS_CLOCK,
            );
            undo.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }

    /// If this fails the rows are only later, since they fall due by themselves.
    pub(crate) async fn leave_to_temporal(&self, rows: &[&Transfer]) {
        if !rows.is_empty()
            && self.postpone(&column(rows, |row| row.request.id()), Duration::ZERO).await.is_ok()
        {
            self.rows_left.notify_one();
        }
    }

    /// Returns when this process has made rows due.
    pub async fn rows_left(&self) {
        self.rows_left.notified().await;
    }

    pub async fn backlog(&self) -> Result<Backlog, Error> {
        self.transact(async |tx| {
            let row = sqlx::query!(
                r#"SELECT open AS "open!", in_review AS "in_review!", oldest_open, oldest_moving, oldest_review,
                    events AS "events!", oldest_event
                FROM (
                    SELECT count(*) AS open, count(review_since) AS in_review, min(moving_since) AS oldest_moving,
                        min(review_since) AS oldest_review, min(created_at) AS oldest_open
                    FROM remit.open_transfers
                ) open, (SELECT count(*) AS events, min(created_at) AS oldest_event FROM remit.events) outbox"#
            )
            .fetch_one(&mut *tx.db)
            .await?;
            let age = |time: Option<Time>| time.map_or(0, |time| (tx.now - time).num_seconds().max(0));
            Ok(Backlog {
                open: row.open,
                in_review: row.in_review,
                oldest_open_seconds: age(row.oldest_open),
                oldest_moving_seconds: age(row.oldest_moving),
                oldest_review_seconds: age(row.oldest_review),
                events: row.events,
                oldest_event_seconds: age(row.oldest_event),
            })
        })
        .await
    }
}
