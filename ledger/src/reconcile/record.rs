//! Each ledger's record of the last reconciliation, which the alerts and the console read, and the daily
//! run starts from.

use futures::future::{join_all, try_join_all};
use remit_domain::Time;
use sqlx::types::Json;

use super::{Break, Reconciliation};
use crate::{Error, Ledger, Ledgers};

#[derive(Debug, Clone, Copy)]
pub struct DailyRun {
    pub reconciled_at: Option<Time>,
    pub breaks: i64,
    /// No break is known in what happened before this.
    pub clean_at: Option<Time>,
    pub now: Time,
}

impl Ledgers {
    /// Checks every balance and everything from `since` on, and records the result in every ledger. A
    /// reader's role cannot do that, so a failure to record comes beside the result.
    pub async fn reconcile(
        &self,
        since: Option<Time>,
        report: &(dyn Fn(&Break) + Sync),
    ) -> Result<(Reconciliation, Result<(), Error>), Error> {
        let before = try_join_all(self.iter().map(Ledger::daily_run)).await?;
        let began_at = before.iter().map(|last| last.now).min().unwrap_or_default();
        let run = self.check(began_at, since, report).await?;
        let records = self.iter().zip(before).map(|(ledger, last)| ledger.record(last.now, &run));
        let recorded = join_all(records).await.into_iter().collect();
        Ok((run, recorded))
    }

    /// The newest copy in the ledgers that answer.
    pub async fn last_reconciliation(&self) -> Result<Option<Reconciliation>, Error> {
        let copies = join_all(self.iter().map(Ledger::last_reconciliation)).await;
        match copies.iter().flatten().flatten().max_by_key(|run| run.began_at) {
            Some(newest) => Ok(Some(newest.clone())),
            None => copies.into_iter().try_fold(None, |_, copy| copy),
        }
    }
}

impl Ledger {
    pub async fn daily_run(&self) -> Result<DailyRun, Error> {
        self.transact(async |tx| {
            let run = sqlx::query_as!(
                DailyRun,
                r#"SELECT reconciled_at, breaks, clean_at, now() AS "now!" FROM remit.ledger"#
            );
            Ok(run.fetch_one(&mut *tx.db).await?)
        })
        .await
    }

    async fn last_reconciliation(&self) -> Result<Option<Reconciliation>, Error> {
        self.transact(async |tx| {
            let found = sqlx::query_scalar!(
                r#"SELECT found AS "found: Json<Reconciliation>" FROM remit.reconciliation"#
            );
            Ok(found.fetch_one(&mut *tx.db).await?.map(|found| found.0))
        })
        .await
    }

    /// Any run can raise the count. Only one that looked at everything since `clean_at` can lower it, and a
    /// break moves `clean_at` back, so that it stays in view until it is mended. For the same reason, a run
    /// that has found nothing replaces the stored breaks only if it has cleared the count.
    async fn record(&self, began_at: Time, run: &Reconciliation) -> Result<(), Error> {
        self.transact(async |tx| {
            let record = sqlx::query!(
                "WITH counted AS (
                    UPDATE remit.ledger SET (reconciled_at, breaks, clean_at) = (
                        SELECT CASE WHEN is_whole THEN $1 ELSE reconciled_at END,
                            CASE WHEN is_whole THEN $3 ELSE greatest(breaks, $3) END,
                            CASE WHEN $3 = 0 AND is_whole THEN $1 WHEN $3 = 0 OR clean_at < $2 THEN clean_at
                                WHEN clean_at IS NOT NULL THEN $2 END
                        FROM (SELECT $2::timestamptz IS NULL OR $2 <= clean_at AS is_whole, $1::timestamptz, $3::bigint) run)
                    RETURNING breaks
                )
                UPDATE remit.reconciliation SET found = $4 FROM counted WHERE $3 > 0 OR counted.breaks = 0",
                began_at,
                run.since,
                run.breaks.cast_signed(),
                Json(run) as Json<&Reconciliation>,
            );
            record.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }
}
