//! Each ledger's record of the last reconciliation, which the alerts read and the daily run starts from.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use futures::future::{join_all, try_join_all};
use remit_domain::Time;

use super::{Break, Summary};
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
    /// Reconciles, and records the result in every ledger. A reader's role cannot do that, so a failure
    /// to record comes beside the summary.
    pub async fn reconcile_and_record(
        &self,
        since: Option<Time>,
        report: &(dyn Fn(Break) + Sync),
    ) -> Result<(Summary, Result<(), Error>), Error> {
        let before = try_join_all(self.iter().map(Ledger::daily_run)).await?;
        let breaks = AtomicI64::new(0);
        let count = |found| {
            breaks.fetch_add(1, Relaxed);
            report(found);
        };
        let summary = self.reconcile(since, &count).await?;
        let records = self
            .iter()
            .zip(before)
            .map(|(ledger, run)| ledger.record_run(run.now, since, breaks.load(Relaxed)));
        Ok((summary, join_all(records).await.into_iter().collect()))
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

    /// Any run can raise the count. Only one that looked at everything since `clean_at` can lower it, and a
    /// break moves `clean_at` back, so that it stays in view until it is mended.
    async fn record_run(&self, began_at: Time, since: Option<Time>, breaks: i64) -> Result<(), Error> {
        self.transact(async |tx| {
            let record = sqlx::query!(
                "UPDATE remit.ledger SET (reconciled_at, breaks, clean_at) = (
                    SELECT CASE WHEN is_whole THEN $1 ELSE reconciled_at END,
                        CASE WHEN is_whole THEN $3 ELSE greatest(breaks, $3) END,
                        CASE WHEN $3 = 0 AND is_whole THEN $1 WHEN $3 = 0 OR clean_at < $2 THEN clean_at
                            WHEN clean_at IS NOT NULL THEN $2 END
                    FROM (SELECT $2::timestamptz IS NULL OR $2 <= clean_at AS is_whole, $1::timestamptz, $3::bigint) run)",
                began_at,
                since,
                breaks
            );
            record.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }
}
