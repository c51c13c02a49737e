//! Reading how a lane stands. None of this reads a row that has ended, so it is cheap to repeat.

use remit_domain::{Actor, BatchId, LedgerName, Note, Time, Transfer};
use sqlx::{PgConnection, types::Json};

use super::{BatchAction, BatchDecision, Sums};
use crate::{Cause, Error, Ledger, Named, column};

/// The rows of a batch that one ledger pays. `migrations/0014_batches.sql` explains the fields.
#[derive(Debug, Clone)]
pub struct Lane {
    pub ledger: LedgerName,
    pub batch: BatchId,
    pub fingerprint: Vec<u8>,
    pub created_at: Time,
    pub ledgers: Vec<LedgerName>,
    pub file_rows: i64,
    pub totals: Sums,
    pub rows: i64,
    pub debited: i64,
    pub needs_approval: Option<bool>,
    pub is_approved: bool,
    pub is_paused: bool,
    pub stopped_at: Option<Time>,
    pub may_debit: bool,
    pub is_from_first_release: bool,
    pub has_pages: bool,
    /// Oldest first, so the first is the sending.
    pub decisions: Vec<BatchDecision>,
}

/// A lane's rows that have been debited and have not ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct OpenRows {
    /// They will soon move on by themselves.
    pub under_way: i64,
    pub in_review: i64,
    /// At a hold or a long delay.
    pub waiting: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LaneFilter {
    All,
    Paused,
    AwaitsApproval,
}

impl Lane {
    pub fn sender(&self) -> Actor {
        self.decisions.first().map_or_else(|| Actor::claimed("unknown"), BatchDecision::actor)
    }

    /// Whether this row was debited by the batch, and does not only have its id as a label.
    /// What release 0.1 left queued in Temporal has no more than the label.
    pub fn has_sent(&self, row: &Transfer) -> bool {
        let is_old = self.is_from_first_release && row.request.reverses.is_none();
        row.batch.as_ref() == Some(&self.batch) && (row.progress.is_direct || is_old)
    }
}

impl Ledger {
    pub async fn lane(&self, batch: &BatchId) -> Result<Option<Lane>, Error> {
        let batch = self.spell(Named::Batch, &[batch]).await?.remove(0);
        Ok(self.lanes(&[&batch]).await?.pop())
    }

    /// The lanes that this ledger has of batches whose ids are spelt as stored.
    pub async fn lanes(&self, batches: &[&BatchId]) -> Result<Vec<Lane>, Error> {
        let batches = column(batches, |batch| batch.to_string());
        self.on_connection(async |db, _| read(db, &self.name, &batches).await).await
    }

    /// The newest batches whose first source ledger this is, from before the given one.
    pub async fn list_batches(
        &self,
        filter: LaneFilter,
        before: Option<&(Time, BatchId)>,
        count: u32,
    ) -> Result<Vec<(Time, BatchId)>, Error> {
        self.transact(async |tx| {
            let query = sqlx::query!(
                "SELECT created_at, batch FROM remit.batch_lanes
                WHERE ledgers[1] = $1 AND (created_at, batch) < (coalesce($2::timestamptz, 'infinity'), $3)
                    AND (NOT $4 OR is_paused AND stopped_at IS NULL)
                    AND (NOT $5 OR needs_approval AND NOT is_approved AND stopped_at IS NULL)
                ORDER BY created_at DESC, batch DESC LIMIT $6",
                &*self.name,
                before.map(|(created_at, _)| *created_at),
                before.map_or("", |(_, batch)| batch),
                filter == LaneFilter::Paused,
                filter == LaneFilter::AwaitsApproval,
                i64::from(count),
            );
            let found = query.fetch_all(&mut *tx.db).await?;
            found.into_iter().map(|row| Ok((row.created_at, row.batch.try_into()?))).collect()
        })
        .await
    }

    pub async fn open_rows(&self, batch: &BatchId) -> Result<OpenRows, Error> {
        self.transact(async |tx| {
            tx.plan_for_churn().await?;
            let row = sqlx::query!(
                r#"SELECT count(*) AS "open!", count(review_since) AS "in_review!",
                    count(*) FILTER (WHERE review_since IS NULL AND (awaits <> 'clock' OR due_at < $2::timestamptz + '30 s'
                        AND (SELECT hold_seconds IS NULL FROM remit.transfers WHERE id = open.id))) AS "under_way!"
                FROM remit.open_transfers open WHERE batch = $1"#,
                &**batch,
                tx.now,
            );
            let row = row.fetch_one(&mut *tx.db).await?;
            let waiting = row.open - row.under_way - row.in_review;
            Ok(OpenRows { under_way: row.under_way, in_review: row.in_review, waiting })
        })
        .await
    }
}

pub(super) async fn read(
    db: &mut PgConnection,
    ledger: &LedgerName,
    batches: &[String],
) -> Result<Vec<Lane>, Cause> {
    let rows = sqlx::query!(
        r#"SELECT batch, fingerprint, lane.created_at, ledgers, file_rows, totals AS "totals: Json<Sums>", rows, debited,
            needs_approval, is_approved, is_paused, stopped_at, may_debit, is_from_first_release, has_pages,
            (SELECT jsonb_agg(jsonb_build_array(decided_at, action, decided_by, is_verified, why) ORDER BY number)
                FROM remit.batch_decisions WHERE batch = lane.batch)
                AS "decisions: Json<Vec<(Time, BatchAction, Note, bool, Note)>>"
        FROM remit.batch_lanes lane JOIN remit.batches ON id = batch WHERE batch = ANY($1)"#,
        batches,
    );
    let decision = |(at, action, by, is_verified, why)| BatchDecision { at, action, by, is_verified, why };
    let lanes = rows.fetch_all(db).await?.into_iter().map(|row| {
        Ok(Lane {
            ledger: ledger.clone(),
            batch: row.batch.try_into()?,
            fingerprint: row.fingerprint,
            created_at: row.created_at,
            ledgers: row.ledgers.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            file_rows: row.file_rows,
            totals: row.totals.0,
            rows: row.rows,
            debited: row.debited,
            needs_approval: row.needs_approval,
            is_approved: row.is_approved,
            is_paused: row.is_paused,
            stopped_at: row.stopped_at,
            may_debit: row.may_debit,
            is_from_first_release: row.is_from_first_release,
            has_pages: row.has_pages,
            decisions: row.decisions.unwrap_or_default().0.into_iter().map(decision).collect(),
        })
    });
    lanes.collect()
}
