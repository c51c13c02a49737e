//! Letting a batch start once every lane is sealed, and deciding whether it waits for an approval.
//! A worker does this, so that the limit is the one in the workers' settings and not the sender's.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use remit_domain::Note;
use sqlx::types::Json;

use super::{BatchDecision, Lane, Sums};
use crate::{Error, Ledger, Ledgers};

/// A batch's id and its fingerprint.
type File = (String, Vec<u8>);

impl Ledgers {
    /// Does nothing while a lane is missing. The workflow of the lane that is sealed last finds none missing.
    pub(super) async fn accept(&self, own: &Lane) -> Result<(), Error> {
        let ledgers = own.ledgers.iter().map(|name| self.get(name)).collect::<Result<Vec<_>, _>>()?;
        let lanes = try_join_all(ledgers.iter().map(|ledger| ledger.lane(&own.batch))).await?;
        let is_sealed = |lane: &Lane| lane.has_pages && lane.fingerprint == own.fingerprint;
        let Some(lanes) = lanes.into_iter().map(|lane| lane.filter(is_sealed)).collect::<Option<Vec<_>>>()
        else {
            return Ok(());
        };
        // A lane may have been sealed after a stop or a pause.
        for lane in &lanes {
            self.spread(lane).await?;
        }
        if lanes.iter().any(|lane| lane.stopped_at.is_some()) {
            return Ok(());
        }
        let senders: Vec<_> =
            lanes.iter().flat_map(|lane| &lane.decisions).filter(|it| it.action.sends()).collect();
        let has_unsent_rows = lanes.iter().any(|lane| lane.debited < lane.rows);
        let mut needs_approval = has_unsent_rows && self.is_above_limit(own).await?;
        // The first answer in the first ledger stands, and the others copy it.
        for ledger in ledgers {
            needs_approval = ledger.accept_lane(own, needs_approval, &senders).await?;
        }
        Ok(())
    }

    /// Each batch is sealed before it is weighed, so of two at once at least one counts the other.
    async fn is_above_limit(&self, lane: &Lane) -> Result<bool, Error> {
        let limits = &self.get(&lane.ledger)?.options.policy.limits;
        let limit = |currency| limits.get(currency)?.batch_review_above_minor;
        if lane.totals.keys().all(|currency| limit(currency).is_none()) {
            return Ok(false);
        }
        let sender = lane.sender().name;
        let others = try_join_all(self.iter().map(|ledger| ledger.unapproved_totals(lane, &sender))).await?;
        // Each lane of a file has the totals of all of it.
        let others: BTreeMap<File, Sums> = others.into_iter().flatten().collect();
        Ok(lane.totals.iter().any(|(currency, own)| {
            let total = own + others.values().filter_map(|totals| totals.get(currency)).sum::<i128>();
            limit(currency).is_some_and(|limit| total > limit.into())
        }))
    }
}

impl Ledger {
    /// The totals of the sender's other files that run with no approval, or may: those sent since 24 hours
    /// before this one, and those that still have rows to send.
    async fn unapproved_totals(&self, lane: &Lane, sender: &Note) -> Result<Vec<(File, Sums)>, Error> {
        self.transact(async |tx| {
            let query = sqlx::query!(
                r#"SELECT batch, fingerprint, totals AS "totals: Json<Sums>"
                FROM remit.batch_lanes lane JOIN remit.batches ON id = batch
                WHERE (lane.created_at > $1::timestamptz - interval '24 hours' OR debited < rows AND stopped_at IS NULL)
                    AND sent_by = $2 AND NOT (batch = $3 AND fingerprint = $4)
                    AND NOT is_approved AND NOT coalesce(needs_approval, stopped_at IS NOT NULL)"#,
                tx.now.min(lane.created_at),
                &**sender,
                &*lane.batch,
                &lane.fingerprint,
            );
            let rows = query.fetch_all(&mut *tx.db).await?;
            Ok(rows.into_iter().map(|row| ((row.batch, row.fingerprint), row.totals.0)).collect())
        })
        .await
    }

    /// Returns the answer that stands. Whoever sent any lane becomes a sender of this one.
    async fn accept_lane(
        &self,
        lane: &Lane,
        needs_approval: bool,
        senders: &[&BatchDecision],
    ) -> Result<bool, Error> {
        self.transact(async |tx| {
            let query = sqlx::query_scalar!(
                r#"UPDATE remit.batch_lanes SET needs_approval = coalesce(needs_approval, $2), due_at = coalesce(due_at, $3)
                WHERE batch = $1 RETURNING needs_approval AS "needs_approval!""#,
                &*lane.batch,
                needs_approval,
                tx.now,
            );
            let needs_approval = query.fetch_one(&mut *tx.db).await?;
            for sender in senders {
                let copy = sqlx::query!(
                    "INSERT INTO remit.batch_decisions (decided_at, batch, action, decided_by, is_verified, why)
                    SELECT $1, $2::text, 'send', $3::text, $4, $5 WHERE NOT EXISTS (SELECT FROM remit.batch_decisions
                        WHERE batch = $2 AND action IN ('send', 'resume') AND decided_by = $3 AND is_verified = $4)",
                    sender.at,
                    &*lane.batch,
                    &*sender.by,
                    sender.is_verified,
                    &*sender.why,
                );
                copy.execute(&mut *tx.db).await?;
            }
            Ok(needs_approval)
        })
        .await
    }
}
