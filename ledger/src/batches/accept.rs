//! Letting a batch start once every lane is sealed, and deciding whether it waits for an approval.
//! A worker does this, so that the limit is the one in the workers' settings and not the sender's.

use futures::future::try_join_all;
use remit_domain::Note;
use sqlx::types::Json;

use super::{Lane, Sums};
use crate::{Error, Ledger, Ledgers};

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
        if let Some(stopped) = lanes.iter().find(|lane| lane.stopped_at.is_some()) {
            return self.spread_stop(stopped).await;
        }
        let has_unsent_rows = lanes.iter().any(|lane| lane.debited < lane.rows);
        let mut needs_approval = has_unsent_rows && self.is_above_limit(own).await?;
        // The first answer in the first ledger stands, and the others copy it.
        for ledger in ledgers {
            needs_approval = ledger.accept_lane(own, needs_approval).await?;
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
        let others =
            try_join_all(self.iter().map(|ledger| ledger.unapproved_totals(lane, &sender))).await?.concat();
        Ok(lane.totals.iter().any(|(currency, own)| {
            let total = own + others.iter().filter_map(|totals| totals.get(currency)).sum::<i128>();
            limit(currency).is_some_and(|limit| total > limit.into())
        }))
    }
}

impl Ledger {
    /// The totals of the sender's other batches of the last 24 hours that run with no approval, or may.
    async fn unapproved_totals(&self, lane: &Lane, sender: &Note) -> Result<Vec<Sums>, Error> {
        self.transact(async |tx| {
            let query = sqlx::query_scalar!(
                r#"SELECT totals AS "totals: Json<Sums>" FROM remit.batch_lanes lane JOIN remit.batches ON id = batch
                WHERE lane.created_at > $1::timestamptz - interval '24 hours' AND ledgers[1] = $2 AND sent_by = $3
                    AND batch <> $4 AND NOT is_approved AND NOT coalesce(needs_approval, stopped_at IS NOT NULL)"#,
                tx.now,
                &*self.name,
                &**sender,
                &*lane.batch,
            );
            Ok(query.fetch_all(&mut *tx.db).await?.into_iter().map(|totals| totals.0).collect())
        })
        .await
    }

    /// Returns the answer that stands.
    async fn accept_lane(&self, lane: &Lane, needs_approval: bool) -> Result<bool, Error> {
        self.transact(async |tx| {
            let query = sqlx::query_scalar!(
                r#"UPDATE remit.batch_lanes SET needs_approval = coalesce(needs_approval, $2), due_at = coalesce(due_at, $3)
                WHERE batch = $1 RETURNING needs_approval AS "needs_approval!""#,
                &*lane.batch,
                needs_approval,
                tx.now,
            );
            Ok(query.fetch_one(&mut *tx.db).await?)
        })
        .await
    }
}
