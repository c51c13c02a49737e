//! The workers' shared record of their daily reconciliation.

use remit_domain::Time;

use crate::{Error, Ledger};

#[derive(Debug, Clone, Copy)]
pub struct DailyRun {
    pub reconciled_at: Option<Time>,
    pub breaks: i64,
    /// When the last run that found no break began.
    pub clean_at: Option<Time>,
    pub now: Time,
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

    pub async fn record_daily_run(&self, began_at: Time, breaks: i64) -> Result<(), Error> {
        self.transact(async |tx| {
            let record = sqlx::query!(
                "UPDATE remit.ledger SET reconciled_at = $1, breaks = $2,
                    clean_at = CASE $2::bigint WHEN 0 THEN $1 ELSE clean_at END",
                began_at,
                breaks
            );
            record.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }
}
