//! Running again the open transfers that nothing has moved for a while.
//!
//! An extra run is always safe. Extra runs do not pile up either: a worker has one batch of them
//! under way for each ledger, that batch has a time limit, and a transfer is claimed at most once
//! in each period of grace.

use std::{sync::Arc, time::Duration};

use remit_domain::LedgerName;
use remit_ledger::{Ledger, Ledgers};
use remit_settings::Temporal;
use remit_workflows::{Batch, Json, MoneyTransferBatch};
use temporalio_client::{Client, WorkflowStartOptions};

const GRACE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_secs(10);
const RUN_TIMEOUT: Duration = Duration::from_secs(60);
/// Fits a batch's payload even with the longest ids and memos.
const TRANSFERS_MAX: u32 = 400;

pub async fn run(ledgers: Arc<Ledgers>, name: LedgerName, temporal: Temporal) {
    let ledger = ledgers.get(&name).expect("the name is from the settings");
    let client = loop {
        match temporal.connect().await {
            Ok(client) => break client,
            Err(_) => tokio::time::sleep(PAUSE).await,
        }
    };
    loop {
        match pass(ledger, &client, &temporal.task_queue).await {
            Ok(count) if count == TRANSFERS_MAX as usize => continue,
            Ok(_) => {}
            Err(error) => tracing::warn!(ledger = %name, "recovery will be tried again: {error:#}"),
        }
        tokio::time::sleep(PAUSE).await;
    }
}

async fn pass(ledger: &Ledger, client: &Client, task_queue: &str) -> anyhow::Result<usize> {
    let transfers = ledger.claim_overdue(GRACE, TRANSFERS_MAX).await?;
    let count = transfers.len();
    if count == 0 {
        return Ok(0);
    }
    for request in &transfers {
        tracing::info!(ledger = %ledger.name(), transaction_id = %request.id(), "overdue; running it again");
    }
    let options =
        WorkflowStartOptions::new(task_queue, format!("recovery-{}-{}", ledger.name(), uuid::Uuid::now_v7()))
            .static_summary(format!("Recover {count} overdue transfers"))
            .execution_timeout(RUN_TIMEOUT)
            .build();
    let input = Json(Batch { batch_id: None, transfers }).raw();
    client
        .start_workflow(MoneyTransferBatch::run, input, options)
        .await?
        .get_result(Default::default())
        .await?;
    Ok(count)
}
