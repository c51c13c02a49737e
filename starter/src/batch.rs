//! Sending many transfers in one `MoneyTransferBatch`.

use std::sync::Arc;

use remit_domain::{BatchId, Request};
use remit_workflows::{BATCH_ROWS_MAX, Batch, BatchLane, Json, MoneyTransferBatch, StoredBatch};
use temporalio_client::WorkflowIdConflictPolicy;

use crate::{
    BatchRun, Client, Error,
    temporal::{Handle, Temporal},
};

/// Under the size at which Temporal warns, and under the workflow's limit even if every character
/// has to be escaped.
const PACK_BYTES_MAX: usize = 450_000;
const REQUEST_FRAME_BYTES: usize = 170;
const SPLIT_FRAME_BYTES: usize = 50;

/// As many requests as fit in one batch.
#[derive(Debug, Clone, Default)]
pub struct Pack {
    requests: Vec<Request>,
    bytes: usize,
}

impl Pack {
    /// As few packs as hold these requests, in order.
    pub fn all(requests: impl IntoIterator<Item = Request>) -> Vec<Self> {
        let mut packs = Vec::<Self>::new();
        for request in requests {
            if packs.last().is_none_or(Self::is_full) {
                packs.push(Self::default());
            }
            packs.last_mut().expect("one was just added").push(request);
        }
        packs
    }

    pub fn is_full(&self) -> bool {
        self.requests.len() == BATCH_ROWS_MAX || self.bytes >= PACK_BYTES_MAX
    }

    pub fn push(&mut self, request: Request) {
        assert!(!self.is_full(), "a full pack must be sent first");
        let optional = [request.memo.as_deref(), request.idempotency_key.as_deref()];
        let texts = [&*request.transaction_id, &request.source_account_id, &request.target_account_id];
        self.bytes += REQUEST_FRAME_BYTES
            + texts.into_iter().chain(optional.into_iter().flatten()).map(str::len).sum::<usize>();
        self.bytes +=
            request.splits.iter().map(|split| SPLIT_FRAME_BYTES + split.account_id.len()).sum::<usize>();
        self.bytes += request.metadata.iter().map(|(key, value)| key.len() + value.len() + 6).sum::<usize>();
        self.requests.push(request);
    }

    pub fn requests(&self) -> &[Request] {
        &self.requests
    }
}

impl Client {
    /// Starts the workflow of a stored batch's lane, unless it is running.
    pub async fn start_lane(&self, lane: &BatchLane) -> Result<(), Error> {
        let about = format!("Batch {} from {}", lane.batch, lane.ledger);
        let mut options = self.temporal.start_options(lane.workflow_id(), about);
        options.id_conflict_policy = WorkflowIdConflictPolicy::UseExisting;
        let started =
            self.temporal.client.start_workflow(StoredBatch::run, Json(lane.clone()), options).await;
        started.map(drop).map_err(|error| self.temporal.unreachable(error))
    }

    pub async fn start_batch(&self, id: Option<&BatchId>, pack: Pack) -> Result<BatchRun, Error> {
        start(self.temporal.clone(), id, pack).await
    }
}

pub(crate) async fn start(
    temporal: Arc<Temporal>,
    id: Option<&BatchId>,
    pack: Pack,
) -> Result<BatchRun, Error> {
    // Rows carry their own ids, so a batch that is sent twice needs no id to tell it by.
    let workflow_id =
        format!("batch-{}{}", id.map(|id| format!("{id}-")).unwrap_or_default(), uuid::Uuid::now_v7());
    let options = temporal.start_options(workflow_id, format_args!("{} transfers", pack.requests.len()));
    let input = Json(Batch { batch_id: id.cloned(), transfers: pack.requests.iter().collect() }).raw();
    let started = temporal.client.start_workflow(MoneyTransferBatch::run, input, options).await;
    let info = started.map_err(|error| temporal.unreachable(error))?.info().clone();
    Ok(BatchRun::new(Handle::new(temporal.client.clone(), info), temporal, pack.requests))
}
