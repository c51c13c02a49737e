//! Passing on what reached this run but is meant for another ledger's transfer of the same id.

use std::pin::pin;

use futures::future::{Either, select};
use remit_domain::{Decision, Request, SignalKind, TransferId};
use temporalio_sdk::WorkflowContext;

use crate::{
    MoneyTransfer,
    calls::until,
    json,
    names::{BY_LEDGER, signal_run, start_run},
    run::HasRun,
    signal::Received,
};

type Context = WorkflowContext<MoneyTransfer>;

/// Passes strays on beside `work`, and returns only when none is left.
pub(crate) async fn pass_on_during<T>(ctx: &Context, work: impl Future<Output = T>) -> T {
    let has_one = |workflow: &MoneyTransfer| workflow.get().stray().is_some();
    let working = async {
        let result = work.await;
        until(ctx, |workflow| !has_one(workflow)).await;
        result
    };
    let passing = async {
        loop {
            until(ctx, has_one).await;
            let stray = ctx.state(|workflow| workflow.get().stray().cloned()).expect("one has come");
            let ignored = if ctx.patched(BY_LEDGER) { pass_on(ctx, &stray).await } else { None };
            ctx.state_mut(|workflow| workflow.get_mut().passed_on(ignored));
        }
    };
    match select(pin!(working), pin!(passing)).await {
        Either::Left((result, _)) | Either::Right((result, _)) => result,
    }
}

/// Returns what this transfer's state should show of a signal that has reached nobody.
async fn pass_on(ctx: &Context, stray: &Received) -> Option<Decision> {
    let ledger = stray.ledger.as_ref()?;
    let request =
        Request::from_json(json::bytes(&stray.payload)).ok().filter(|_| stray.kind == SignalKind::Carry);
    let id = request.as_ref().map(|request| request.id().clone()).or_else(|| own_id(ctx))?;
    let (to, payload) = (&MoneyTransfer::workflow_id_in(ledger, &id), stray.payload.clone());
    let has_arrived = match (stray.kind, request) {
        _ if to == ctx.workflow_id() => false,
        (_, Some(request)) if start_run(ctx, to, &request, payload.clone()).await => true,
        (SignalKind::Carry, _) => signal_run(ctx, to, MoneyTransfer::carry_transaction_signal, payload).await,
        (SignalKind::Cancel, _) => {
            signal_run(ctx, to, MoneyTransfer::cancel_transaction_signal, payload).await
        }
        (SignalKind::Capture, _) => {
            signal_run(ctx, to, MoneyTransfer::capture_transaction_signal, payload).await
        }
        (SignalKind::Approve, _) => {
            signal_run(ctx, to, MoneyTransfer::approve_transaction_signal, payload).await
        }
        (SignalKind::Retry, _) => signal_run(ctx, to, MoneyTransfer::retry_transaction_signal, payload).await,
        (SignalKind::Wake, _) => signal_run(ctx, to, MoneyTransfer::wake_transaction_signal, payload).await,
    };
    if has_arrived || matches!(stray.kind, SignalKind::Carry | SignalKind::Wake) {
        return None;
    }
    let why = format!("it names the ledger {ledger}, which has no workflow for this id");
    Some(stray.decision.ignored(why))
}

fn own_id(ctx: &Context) -> Option<TransferId> {
    let known = ctx.state(|workflow| workflow.get().request.as_ref().map(|request| request.id().clone()));
    known.or_else(|| ctx.workflow_id().strip_prefix("transfer-")?.parse().ok())
}
