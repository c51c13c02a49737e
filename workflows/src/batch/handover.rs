//! What a batch owes to the workflows that its rows have of their own.

use remit_domain::{Request, Signal, Step};
use temporalio_sdk::{WorkflowContext, workflows::join_all};

use super::row::Row;
use crate::{
    Json, MoneyTransfer,
    names::{BY_LEDGER, signal_run, start_run, with_review},
};

/// Children started in one workflow task.
const HANDOVERS_MAX: usize = 100;
/// The holder of an id may close between a start that it defeats and the signal to it.
const STARTS_MAX: usize = 3;

/// Gives each row that must wait a workflow of its own. A row that has passed its gates may have
/// one that missed the news, which is woken.
pub(super) async fn hand_over<W>(ctx: &WorkflowContext<W>, mut rows: Vec<&mut Row>) {
    rows.retain(|row| row.concerns_another_run());
    for some in rows.chunks(HANDOVERS_MAX) {
        join_all(some.iter().map(|row| hand_over_one(ctx, row))).await;
    }
    rows.into_iter().for_each(|row| row.is_handed_over = true);
}

async fn hand_over_one<W>(ctx: &WorkflowContext<W>, row: &Row) {
    if !row.needs_own_workflow() {
        return wake(ctx, &row.request).await;
    }
    let (request, workflow_id) = (&row.request, MoneyTransfer::workflow_id(row.request.id()));
    let input = || with_review(Json(request).raw(), row.review_since());
    for _ in 0..STARTS_MAX {
        if start_run(ctx, &workflow_id, request, input()).await {
            return;
        }
        if !ctx.patched(BY_LEDGER) {
            if row.step() == Some(Step::SendPayout) {
                wake(ctx, request).await;
            }
            return;
        }
        // Only the holder knows whether it carries this row or another ledger's.
        if signal_run(ctx, &workflow_id, MoneyTransfer::carry_transaction_signal, input()).await {
            return;
        }
    }
}

async fn wake<W>(ctx: &WorkflowContext<W>, request: &Request) {
    let (ledger, id) = (request.ledger(), request.id());
    let wake = async |workflow_id: String| {
        let news = Json(Signal { ledger: Some(ledger.clone()), ..Signal::default() }).raw();
        signal_run(ctx, &workflow_id, MoneyTransfer::wake_transaction_signal, news).await
    };
    if !wake(MoneyTransfer::workflow_id(id)).await && ctx.patched(BY_LEDGER) {
        wake(MoneyTransfer::workflow_id_in(&ledger, id)).await;
    }
}
