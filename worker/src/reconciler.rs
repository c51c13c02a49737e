//! The daily reconciliation. Its record is in the ledgers, so workers share one run a day
//! and a restart does not cause another.

use std::{sync::Arc, time::Duration};

use futures::future::try_join_all;
use remit_ledger::{Error, Ledger, Ledgers, reconcile::Break};

const DAY: Duration = Duration::from_secs(24 * 3600);
const LOOK_INTERVAL: Duration = Duration::from_secs(600);
/// Covers commits that were under way during the last run, and ledgers whose clocks differ.
const OVERLAP: Duration = Duration::from_secs(3600);

pub async fn run(ledgers: Arc<Ledgers>) {
    loop {
        if let Err(error) = pass(&ledgers).await {
            tracing::warn!("the daily reconciliation will be tried again: {error}");
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}

async fn pass(ledgers: &Ledgers) -> Result<(), Error> {
    let runs = try_join_all(ledgers.iter().map(Ledger::daily_run)).await?;
    if runs.iter().all(|last| last.reconciled_at.is_some_and(|at| last.now < at + DAY)) {
        return Ok(());
    }
    let report = |found: &Break| {
        tracing::error!(ledger = %found.ledger, kind = %found.kind, subject = found.subject, "{}", found.detail);
    };
    // Starting from the last clean run keeps a break in view until it is mended.
    let clean_at = runs.iter().map(|last| last.clean_at).min().flatten();
    let (run, recorded) = ledgers.reconcile(clean_at.map(|at| at - OVERLAP), &report).await?;
    tracing::info!(accounts = run.accounts, transfers = run.transfers, breaks = run.breaks, "reconciled");
    recorded
}
