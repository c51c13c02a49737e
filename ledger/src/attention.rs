//! What in a ledger needs a person.

use std::time::Duration;

use remit_domain::{AWAITS_CLOCK, Time, Transfer};

use crate::{Error, Ledger, rows};

/// As long as the alerts wait.
pub const STUCK_AFTER: Duration = Duration::from_secs(300);
/// An outbox may hold millions, and nobody needs the exact number of those.
pub const EVENTS_COUNTED_MAX: i64 = 10_000;
const LATE_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy)]
pub struct Attention {
    pub open: i64,
    pub in_review: i64,
    pub oldest_review: Option<Time>,
    /// Open for [`STUCK_AFTER`] with no gate to wait at, and not in review.
    pub stuck: i64,
    /// Those that have failed once or are a minute old.
    pub late_events: i64,
}

/// A list of open transfers, in the order in which they joined it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Reviews,
    Stuck,
}

impl Ledger {
    pub async fn attention(&self) -> Result<Attention, Error> {
        self.transact(async |tx| {
            let attention = sqlx::query_as!(
                Attention,
                r#"SELECT count(*) AS "open!", count(review_since) AS "in_review!", min(review_since) AS oldest_review,
                    count(*) FILTER (WHERE review_since IS NULL AND moving_since < $1) AS "stuck!",
                    (SELECT count(*) FROM (SELECT last_error, created_at FROM remit.events
                        ORDER BY number LIMIT $3) oldest WHERE last_error IS NOT NULL OR created_at < $2) AS "late_events!"
                FROM remit.open_transfers"#,
                tx.now - STUCK_AFTER,
                tx.now - LATE_AFTER,
                EVENTS_COUNTED_MAX,
            );
            Ok(attention.fetch_one(&mut *tx.db).await?)
        })
        .await
    }

    /// Each service that rows have [awaited](Transfer::awaits) for over a minute, and how many have.
    pub async fn slow_services(&self) -> Result<Vec<(String, i64)>, Error> {
        self.transact(async |tx| {
            let slow = sqlx::query!(
                r#"SELECT awaits, count(*) AS "rows!" FROM remit.open_transfers
                WHERE (awaits < $1 OR awaits > $1) AND coalesce(moving_since, created_at) < $2 GROUP BY awaits"#,
                AWAITS_CLOCK,
                tx.now - LATE_AFTER,
            );
            Ok(slow.fetch_all(&mut *tx.db).await?.into_iter().map(|row| (row.awaits, row.rows)).collect())
        })
        .await
    }

    /// Up to `count` rows with the time that each joined, starting at that time and id.
    pub async fn queue(
        &self,
        queue: Queue,
        first: (Time, &str),
        count: u32,
    ) -> Result<Vec<(Time, Transfer)>, Error> {
        self.transact(async |tx| {
            tx.plan_for_values().await?;
            let found = sqlx::query!(
                r#"SELECT since AS "since!", id FROM remit.open_transfers, LATERAL (SELECT CASE WHEN $1 THEN review_since
                    WHEN review_since IS NULL AND moving_since < $2 THEN moving_since END AS since) joined
                WHERE (since, id) >= ($3, $4) ORDER BY since, id LIMIT $5"#,
                queue == Queue::Reviews,
                tx.now - STUCK_AFTER,
                first.0,
                first.1,
                i64::from(count),
            );
            let (times, ids): (Vec<_>, _) =
                found.fetch_all(&mut *tx.db).await?.into_iter().map(|row| (row.since, row.id)).unzip();
            Ok(times.into_iter().zip(rows::read_found(tx.db, ids).await?).collect())
        })
        .await
    }
}
