//! `StoredBatch`: the rows of a file that one ledger pays. They stay in that ledger, and so does how far
//! they have come, so this only gives the lane one turn after another.

use std::time::Duration;

use remit_domain::{BatchId, Decision, LedgerName};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

use crate::{
    Json,
    activities::{Carrying, Steps},
    calls::{Call, Retry, temporal_cancel},
};

/// A turn that found no room for a row is followed by a rest, which doubles up to this.
const REST_MAX: Duration = Duration::from_secs(30);
const REST_MIN: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BatchLane {
    pub ledger: LedgerName,
    pub batch: BatchId,
}

impl BatchLane {
    /// Short, since every row stores it.
    pub fn workflow_id(&self) -> String {
        let digest = Sha256::digest(format!("{}:{}", self.ledger, self.batch));
        digest[..6].iter().fold("batch-".into(), |id, byte| format!("{id}{byte:02x}"))
    }
}

#[workflow]
#[derive(Default)]
pub struct StoredBatch;

#[workflow_methods]
impl StoredBatch {
    /// Ends when the lane is debited, paused or stopped, or waits for an approval.
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, lane: Json<BatchLane>) -> WorkflowResult<()> {
        let (mut reached, mut rest) = (None, REST_MIN);
        loop {
            let cancel: Option<Decision> = temporal_cancel(ctx);
            let is_cancelled = cancel.is_some();
            let label = match reached {
                _ if is_cancelled => "Stop".into(),
                None => "Debit the next rows".into(),
                Some(rows) => format!("Go on after row {rows}"),
            };
            let (input, options) = (
                Json(Carrying { lane: lane.0.clone(), cancel }),
                Call::new(Retry::Forever, label).on_ledger(),
            );
            let Json(Some(rows)) = ctx.execute_activity(Steps::carry_batch, input, options).await? else {
                if is_cancelled || temporal_cancel(ctx).is_none() {
                    return Ok(());
                }
                continue;
            };
            if reached.replace(rows) == Some(rows) && !is_cancelled {
                ctx.timer(rest).await;
                rest = REST_MAX.min(rest * 2);
            } else {
                rest = REST_MIN;
            }
            if ctx.continue_as_new_suggested() && temporal_cancel(ctx).is_none() {
                ctx.continue_as_new(lane.clone(), Default::default())?;
            }
        }
    }
}
