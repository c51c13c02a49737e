//! Starting the workflow of each stored batch that has something to do: a new one, one that was resumed,
//! approved or stopped, and one whose workflow Temporal has lost. Starting one that runs does nothing.

use std::{sync::Arc, time::Duration};

use remit_domain::LedgerName;
use remit_ledger::Ledgers;
use remit_settings::Temporal;
use remit_starter::Client;
use remit_workflows::BatchLane;
use tokio::{sync::OnceCell, time::sleep};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);

pub async fn run(ledgers: Arc<Ledgers>, name: LedgerName, temporal: Temporal) {
    let client = OnceCell::new();
    let pass = async || {
        for batch in ledgers.get(&name)?.claim_due_lanes().await? {
            let client = client.get_or_try_init(|| Client::connect(&temporal, Duration::ZERO)).await?;
            client.start_lane(&BatchLane { ledger: name.clone(), batch }).await?;
        }
        anyhow::Ok(())
    };
    loop {
        if let Err(error) = pass().await {
            tracing::warn!("the batches that are due will be looked for again: {error:#}");
            sleep(OUTAGE_PAUSE).await;
        }
        sleep(LOOK_INTERVAL).await;
    }
}
