//! The outbox. An event is written in the commit that causes it, and deleted once delivered.
//!
//! There is no cursor, so a commit that comes late cannot be skipped.

use std::time::Duration;

use remit_domain::Time;
use serde::Serialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{Error, Ledger, column};

/// An event that a relay has claimed.
#[derive(Debug, Clone)]
pub struct Event {
    pub number: i64,
    /// The same on every delivery.
    pub id: String,
    pub kind: String,
    pub created_at: Time,
    /// The transfer's state as JSON, as it was then.
    pub state: String,
}

/// An attempt that did not deliver its event.
#[derive(Debug, Clone)]
pub struct Failure {
    pub why: String,
    pub pause: Option<Pause>,
}

/// How long an endpoint wants no events at all, from any worker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pause {
    For(Duration),
    UntilResent,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Undelivered {
    #[serde(skip)]
    pub number: i64,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub transaction_id: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub attempts: i32,
    #[schema(value_type = String, format = DateTime)]
    pub next_attempt_at: Time,
    pub last_error: Option<String>,
}

impl Ledger {
    /// Has every program write events from now on, and with `of_accounts` those about accounts too.
    /// A worker with a webhook calls this. No worker turns them off, so whether events are written
    /// does not depend on which one started last.
    pub async fn start_events(&self, of_accounts: bool) -> Result<(), Error> {
        self.transact(async |tx| {
            let start = sqlx::query!(
                "UPDATE remit.ledger SET notifies = true, notifies_accounts = notifies_accounts OR $1
                WHERE NOT notifies OR $1 AND NOT notifies_accounts",
                of_accounts
            );
            start.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }

    /// Writes no more events, but for workers that have a webhook. Those that are written stay.
    pub async fn stop_events(&self) -> Result<(), Error> {
        self.transact(async |tx| {
            let stop = sqlx::query!("UPDATE remit.ledger SET notifies = false, notifies_accounts = false");
            stop.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }

    /// Takes up to `count` events that are due, unless the endpoint at `url` has asked for a pause. If the
    /// caller dies they are due again after `lease`.
    pub async fn claim_events(&self, url: &str, count: u32, lease: Duration) -> Result<Vec<Event>, Error> {
        self.transact(async |tx| {
            let events = sqlx::query_as!(
                Event,
                r#"UPDATE remit.events SET due_at = $2 WHERE number = ANY(ARRAY(
                    SELECT number FROM remit.events WHERE due_at <= $1
                        AND NOT EXISTS (SELECT FROM remit.ledger WHERE paused_webhook = $5 AND paused_until > $1)
                    ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED))
                RETURNING number, 'evt_' || $4::text || '_' || id AS "id!", kind, created_at, state"#,
                tx.now,
                tx.now + lease,
                i64::from(count),
                &*self.name,
                &Sha256::digest(url)[..],
            );
            Ok(events.fetch_all(&mut *tx.db).await?)
        })
        .await
    }

    /// Deletes the `delivered`, and makes the `unsent` due again. Each of the `failed` is put off by about
    /// twice its last wait, from one second up to an hour, with jitter so that they do not return together.
    pub async fn settle_events(
        &self,
        url: &str,
        delivered: &[i64],
        failed: &[(i64, Failure)],
        unsent: &[i64],
    ) -> Result<(), Error> {
        self.transact(async |tx| {
            let pause = failed.iter().filter_map(|(_, failure)| failure.pause).max();
            let paused_until = match pause {
                Some(Pause::For(span)) => Some(tx.now + span),
                _ => None,
            };
            sqlx::query!(
                "WITH delivered AS (DELETE FROM remit.events WHERE number = ANY($2)),
                unsent AS (UPDATE remit.events SET due_at = $1 WHERE number = ANY($3))
                UPDATE remit.events SET attempts = attempts + 1, last_error = failed.error,
                    due_at = greatest($1, $6::timestamptz)
                        + least(1 << least(attempts, 12), 3600) * (1 - random() / 2) * interval '1 second'
                FROM unnest($4::bigint[], $5::text[]) AS failed (number, error) WHERE events.number = failed.number",
                tx.now,
                delivered,
                unsent,
                &column(failed, |(number, _)| *number),
                &column(failed, |(_, failure)| failure.why.clone()),
                paused_until,
            )
            .execute(&mut *tx.db)
            .await?;
            if pause.is_some() {
                sqlx::query!(
                    "UPDATE remit.ledger SET paused_webhook = $1, paused_until = greatest(
                        coalesce($2::timestamptz, 'infinity'), CASE paused_webhook WHEN $1 THEN paused_until END)",
                    &Sha256::digest(url)[..],
                    paused_until,
                )
                .execute(&mut *tx.db)
                .await?;
            }
            Ok(())
        })
        .await
    }

    /// Up to `count` events, oldest first, starting after the one numbered `after`.
    pub async fn undelivered_events(&self, after: i64, count: u32) -> Result<Vec<Undelivered>, Error> {
        self.transact(async |tx| {
            let events = sqlx::query_as!(
                Undelivered,
                r#"SELECT number, 'evt_' || $3::text || '_' || id AS "id!", kind, transfer AS transaction_id,
                    created_at, attempts, due_at AS next_attempt_at, last_error
                FROM remit.events WHERE number > $1 ORDER BY number LIMIT $2"#,
                after,
                i64::from(count),
                &*self.name,
            );
            Ok(events.fetch_all(&mut *tx.db).await?)
        })
        .await
    }

    /// Makes these events due now, and ends any pause.
    pub async fn resend_events(&self, numbers: &[i64]) -> Result<(), Error> {
        self.transact(async |tx| {
            let resend = sqlx::query!(
                "WITH resumed AS (UPDATE remit.ledger SET paused_until = NULL WHERE paused_until IS NOT NULL)
                UPDATE remit.events SET due_at = $1 WHERE number = ANY(ARRAY(
                    SELECT number FROM remit.events WHERE number = ANY($2) FOR UPDATE SKIP LOCKED))",
                tx.now,
                numbers
            );
            resend.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }
}
