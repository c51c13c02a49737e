//! Finding the open transfers that no run seems to be moving.

use std::time::Duration;

use remit_domain::{Request, Time};

use crate::{
    Error, Ledger,
    rows::{self, Row},
};

/// What is waiting in a ledger.
#[derive(Debug, Clone, Copy, Default)]
pub struct Backlog {
    pub open: i64,
    pub in_review: i64,
    pub oldest_review_seconds: i64,
    pub oldest_open_seconds: i64,
    /// The longest that one has been open with no gate to wait at.
    pub oldest_moving_seconds: i64,
    pub events: i64,
    pub oldest_event_seconds: i64,
}

impl Ledger {
    /// Takes up to `count` transfers that have been due for longer than `grace`. Taking one makes
    /// it due now, so that no worker takes it again before `grace` has passed once more.
    pub async fn claim_overdue(&self, grace: Duration, count: u32) -> Result<Vec<Request>, Error> {
        self.transact(async |tx| {
            let rows = sqlx::query_as!(
                Row,
                "UPDATE remit.transfers SET due_at = $1 WHERE id = ANY(ARRAY(
                    SELECT id FROM remit.transfers WHERE due_at < $2
                    ORDER BY due_at LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED))
                RETURNING *",
                tx.now,
                tx.now - grace,
                i64::from(count),
            );
            let transfers = rows::transfers(rows.fetch_all(&mut *tx.db).await?)?;
            Ok(transfers.into_iter().map(|transfer| transfer.request).collect())
        })
        .await
    }

    pub async fn backlog(&self) -> Result<Backlog, Error> {
        self.transact(async |tx| {
            let row = sqlx::query!(
                r#"SELECT open.*, outbox.* FROM (
                    SELECT count(*) AS "open!", count(*) FILTER (WHERE status = 'MANUAL_REVIEW') AS "in_review!",
                        min(created_at) AS oldest_open, min((controls #>> '{review,since}')::timestamptz) AS oldest_review,
                        min(CASE WHEN controls ? 'gates' THEN stopped_at
                            ELSE coalesce((controls ->> 'ready_at')::timestamptz, created_at) END) AS oldest_moving
                    FROM remit.transfers WHERE due_at IS NOT NULL
                ) open, (SELECT count(*) AS "events!", min(created_at) AS oldest_event FROM remit.events) outbox"#
            )
            .fetch_one(&mut *tx.db)
            .await?;
            let age = |time: Option<Time>| time.map_or(0, |time| (tx.now - time).num_seconds().max(0));
            Ok(Backlog {
                open: row.open,
                in_review: row.in_review,
                oldest_review_seconds: age(row.oldest_review),
                oldest_open_seconds: age(row.oldest_open),
                oldest_moving_seconds: age(row.oldest_moving),
                events: row.events,
                oldest_event_seconds: age(row.oldest_event),
            })
        })
        .await
    }
}
