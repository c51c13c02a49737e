//! Pausing, resuming, approving and stopping a lane.
//!
//! A commit that debits a lane's rows, or lets them past a gate or to a bank, ends by sharing the lock
//! that a decision takes alone. So none follows a stop, and no debit follows a pause.

use std::{collections::HashSet, time::Instant};

use remit_domain::{
    Action, Actor, BatchId, Books, Change, Decision, LedgerName, Note, Refusal, Time, Transfer, TransferId,
};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::{Lane, carry::TURN_TIME, lane};
use crate::{Cause, Error, Ledger, Ledgers, column};

const STOP_ROWS_MAX: i64 = 1000;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr, ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BatchAction {
    Send,
    Pause,
    Resume,
    Approve,
    Cancel,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct BatchDecision {
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub action: BatchAction,
    pub by: Note,
    #[serde(rename = "verified")]
    pub is_verified: bool,
    pub why: Note,
}

impl BatchAction {
    /// Whoever takes this is one of the batch's senders.
    pub fn sends(self) -> bool {
        matches!(self, Self::Send | Self::Resume)
    }

    /// An override is recorded before the reason, which may be cut short.
    pub fn why_sent(allows_repeat: bool, why: Note) -> Note {
        let colon = if why.is_empty() { "" } else { ": " };
        if allows_repeat { format!("allowed to repeat other batches{colon}{why}").into() } else { why }
    }
}

impl BatchDecision {
    pub fn actor(&self) -> Actor {
        Actor { name: self.by.clone(), is_verified: self.is_verified }
    }
}

impl Lane {
    /// Whether approving this lane, or a row of it, would be approving one's own.
    pub fn bars(&self, actor: &Actor) -> bool {
        self.decisions.iter().any(|it| it.action.sends() && actor.is_barred_by(&it.actor()))
    }

    /// What each open row is told, once the lane is stopped.
    fn stop(&self) -> Option<Decision> {
        let stop = self.decisions.iter().find(|it| it.action == BatchAction::Cancel)?;
        let why = if stop.why.is_empty() { "its batch was cancelled".into() } else { stop.why.clone() };
        Some(Decision::by(&stop.actor(), Action::Cancel, why))
    }
}

impl Ledger {
    /// One that would change nothing is not stored, and nothing changes a lane that is stopped.
    pub async fn decide_batch(
        &self,
        batch: &BatchId,
        action: BatchAction,
        by: &Actor,
        why: &Note,
    ) -> Result<(), Error> {
        self.decide_lane(batch, action, by, why, false).await
    }

    /// A pause is not copied to a lane that has been resumed, since that may have been the later order.
    pub(super) async fn decide_lane(
        &self,
        batch: &BatchId,
        action: BatchAction,
        by: &Actor,
        why: &Note,
        is_copy: bool,
    ) -> Result<(), Error> {
        self.transact(async |tx| {
            let lock = sqlx::query!(
                "SELECT FROM pg_advisory_xact_lock(hashtext('remit.batch_lanes'), hashtext($1))",
                &**batch
            );
            lock.execute(&mut *tx.db).await?;
            let update = sqlx::query!(
                "UPDATE remit.batch_lanes SET due_at = $3, stopped_at = CASE $2 WHEN 'cancel' THEN $3::timestamptz END,
                    is_paused = $2 = 'pause' OR is_paused AND $2 <> 'resume', is_approved = is_approved OR $2 = 'approve'
                WHERE batch = $1 AND stopped_at IS NULL
                    AND CASE $2 WHEN 'approve' THEN NOT is_approved WHEN 'pause' THEN NOT is_paused
                        AND NOT ($4 AND EXISTS (SELECT FROM remit.batch_decisions WHERE batch = $1 AND action = 'resume'))
                        ELSE true END",
                &**batch,
                <&str>::from(action),
                tx.now,
                is_copy,
            );
            if update.execute(&mut *tx.db).await?.rows_affected() > 0 {
                record(tx.db, batch, action, by, why).await?;
            }
            Ok(())
        })
        .await
    }

    /// Refuses each approval and resolution among these that comes from a sender of its row's batch.
    pub async fn bar_batch_senders(
        &self,
        decisions: &[(&TransferId, &Decision)],
    ) -> Result<Vec<Result<(), Refusal>>, Error> {
        if !decisions.iter().any(|(_, decision)| decision.action.needs_another()) {
            return Ok(vec![Ok(()); decisions.len()]);
        }
        let rows = self.find(&column(decisions, |(id, _)| *id)).await?;
        let batches: HashSet<_> = rows.iter().flatten().filter_map(|row| row.batch.as_ref()).collect();
        let lanes =
            if batches.is_empty() { Vec::new() } else { self.lanes(&Vec::from_iter(batches)).await? };
        let rule = |(row, (_, decision)): (&Option<Transfer>, &(_, &Decision))| {
            let bars = |lane: &Lane| {
                row.as_ref().is_some_and(|row| lane.has_sent(row)) && lane.bars(&decision.actor())
            };
            let is_barred = decision.action.needs_another() && lanes.iter().any(bars);
            if is_barred { Err(Refusal::OwnTransfer) } else { Ok(()) }
        };
        Ok(rows.iter().zip(decisions).map(rule).collect())
    }

    async fn unstopped_rows(&self, batch: &BatchId) -> Result<Vec<TransferId>, Error> {
        self.transact(async |tx| {
            let query = sqlx::query_scalar!(
                "SELECT id FROM remit.open_transfers open
                WHERE batch = $1 AND (SELECT stop IS NULL FROM remit.transfers WHERE id = open.id) LIMIT $2",
                &**batch,
                STOP_ROWS_MAX,
            );
            query.fetch_all(&mut *tx.db).await?.into_iter().map(|id| Ok(id.try_into()?)).collect()
        })
        .await
    }
}

impl Ledgers {
    /// Cancels the open rows of a stopped lane, for a few seconds. Returns whether none is left.
    pub async fn stop_rows(&self, lane: &Lane, workflow: Option<&str>) -> Result<bool, Error> {
        let (ledger, began) = (self.get(&lane.ledger)?, Instant::now());
        let Some(stop) = lane.stop() else { return Ok(true) };
        while began.elapsed() < TURN_TIME {
            let ids = ledger.unstopped_rows(&lane.batch).await?;
            if ids.is_empty() {
                ledger.note_last_debits(lane).await?;
                return Ok(true);
            }
            let rows = ledger.decide(&ids, &stop, workflow).await?.into_iter().map(|(row, _)| row).collect();
            self.advance(ledger, rows, workflow).await;
        }
        Ok(false)
    }
}

pub(super) async fn record(
    db: &mut PgConnection,
    batch: &BatchId,
    action: BatchAction,
    by: &Actor,
    why: &Note,
) -> Result<(), Cause> {
    let insert = sqlx::query!(
        "INSERT INTO remit.batch_decisions (decided_at, batch, action, decided_by, is_verified, why)
        VALUES (clock_timestamp(), $1, $2, $3, $4, $5)",
        &**batch,
        <&str>::from(action),
        &*by.name,
        by.is_verified,
        &**why,
    );
    insert.execute(db).await?;
    Ok(())
}

/// The batches that must allow these changes, if any, and whether the changes debit their rows.
pub(crate) fn held_batches(changes: &[Change]) -> (Option<Vec<String>>, bool) {
    let (mut batches, mut debits) = (Vec::new(), false);
    for Change { before, after } in changes {
        let Some(batch) = stored_batch(after) else { continue };
        let (after, is_new) = (&after.progress, before.is_none());
        let goes_on = before.is_some_and(|before| {
            after.stop.is_none()
                && (before.controls.gates != after.controls.gates
                    || before.sending().is_none() && after.sending().is_some())
        });
        debits |= is_new;
        if (is_new || goes_on) && batches.iter().all(|known| *known != **batch) {
            batches.push(batch.to_string());
        }
    }
    ((!batches.is_empty()).then_some(batches), debits)
}

/// The cancel of each row here that has a gate or a bank still before it, and whose batch is stopped.
pub(crate) async fn stopped_rows(
    db: &mut PgConnection,
    ledger: &LedgerName,
    books: &Books,
) -> Result<Vec<(TransferId, Decision)>, Cause> {
    let could_go_on = |row: &&Transfer| {
        let (progress, controls) = (&row.progress, &row.progress.controls);
        let is_unsent = controls.payout.is_some() && progress.sending().is_none();
        stored_batch(row).is_some() && progress.stop.is_none() && (is_unsent || !controls.gates.is_empty())
    };
    let rows: Vec<_> = books.transfers.values().flatten().filter(could_go_on).collect();
    let batches: HashSet<_> = rows.iter().filter_map(|row| row.batch.as_deref()).collect();
    let mut stopped = Vec::new();
    if !batches.is_empty() {
        for lane in lane::read(db, ledger, &column(&batches, ToString::to_string)).await? {
            let Some(stop) = lane.stop() else { continue };
            stopped.extend(
                rows.iter()
                    .filter(|row| lane.has_sent(row))
                    .map(|row| (row.request.id().clone(), stop.clone())),
            );
        }
    }
    Ok(stopped)
}

fn stored_batch(row: &Transfer) -> Option<&BatchId> {
    row.batch.as_ref().filter(|_| row.progress.is_direct)
}
