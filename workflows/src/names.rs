//! The ids of a transfer's workflow, and reaching it from another workflow.
//!
//! A transfer is named by ledger and id. Its workflow is `transfer-<id>`, unless another ledger's
//! transfer holds that; then it is `transfer:<ledger>:<id>`.

use remit_domain::{LedgerName, Request, Time, TransferId};
use temporalio_common::{Priority, SignalDefinition, data_converters::RawValue};
use temporalio_sdk::{
    ChildWorkflowOptions, ParentClosePolicy, SignalWorkflowOptions, WorkflowCancellationToken,
    WorkflowContext,
};

use crate::{MoneyTransfer, summary};

/// The key of the memo in which a client says who sends.
pub const SENDER_MEMO: &str = "sent_by";
/// The patch from which on a run minds the other ledgers' transfers of its id.
pub(crate) const BY_LEDGER: &str = "named-by-ledger";
/// Temporal's default is 3, and lower goes first. Thousands of holds that expire together then wait
/// for the callers who are waiting, and not the other way round.
const HANDED_OVER_PRIORITY: u32 = 4;
/// A child can be given no memo, so this rides in the metadata of its input.
const REVIEW_SINCE: &str = "remit-review-since";

impl MoneyTransfer {
    pub fn workflow_id(id: &TransferId) -> String {
        format!("transfer-{id}")
    }

    /// No [`MoneyTransfer::workflow_id`] starts as this does, and a ledger's name has no colon.
    pub fn workflow_id_in(ledger: &LedgerName, id: &TransferId) -> String {
        format!("transfer:{ledger}:{id}")
    }

    pub fn is_workflow_id(id: &str) -> bool {
        id.starts_with("transfer-") || id.starts_with("transfer:")
    }
}

/// Tells the run that takes this input which review is open already.
pub(crate) fn with_review(mut input: RawValue, since: Option<Time>) -> RawValue {
    if let (Some(payload), Some(since)) = (input.payloads.first_mut(), since) {
        payload.metadata.insert(REVIEW_SINCE.into(), since.to_rfc3339().into());
    }
    input
}

pub(crate) fn review_since(input: &RawValue) -> Option<Time> {
    str::from_utf8(input.payloads.first()?.metadata.get(REVIEW_SINCE)?).ok()?.parse().ok()
}

/// Starts a run that outlives this one. Returns false if the id is held.
pub(crate) async fn start_run<W>(
    ctx: &WorkflowContext<W>,
    workflow_id: &str,
    request: &Request,
    input: RawValue,
) -> bool {
    let options = ChildWorkflowOptions::builder()
        .workflow_id(workflow_id.to_owned())
        .parent_close_policy(ParentClosePolicy::Abandon)
        .cancellation_token(WorkflowCancellationToken::new())
        .static_summary(summary(request))
        .priority(Priority::builder().priority_key(HANDED_OVER_PRIORITY).build())
        .build();
    ctx.start_child_workflow(MoneyTransfer::run, input, options).await.is_ok()
}

/// Returns false if no run is open under the id.
pub(crate) async fn signal_run<W>(
    ctx: &WorkflowContext<W>,
    workflow_id: &str,
    signal: impl SignalDefinition<Input = RawValue> + 'static,
    payload: RawValue,
) -> bool {
    let options = SignalWorkflowOptions::builder().cancellation_token(WorkflowCancellationToken::new());
    ctx.external_workflow(workflow_id, None).signal(signal, payload, options.build()).await.is_ok()
}
