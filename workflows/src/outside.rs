//! Asking fraud services and banks: by their own activities on their task queues, in any language,
//! or by the worker's activities for those behind a URL.

use std::time::Duration;

use futures::{FutureExt, future::LocalBoxFuture};
pub use remit_domain::PayoutOrder;
use remit_domain::{Decision, FENCE_ATTEMPTS, LATE_VERDICT_TIME, Progress, Request, Step};
use temporalio_common::data_converters::RawValue;
use temporalio_macros::activity_definitions;
use temporalio_sdk::{
    ActivityCancellationType, WorkflowCancellationToken, WorkflowContext, activities::ActivityError,
};

use crate::{
    Json,
    activities::Steps,
    calls::{Call, Retry, time_until, timer},
    json,
};

/// The patch from which on checks and payouts need no workflow each, and claims are renewed.
pub(crate) const IN_SETS: &str = "outside-in-sets";

pub struct Outside;

#[activity_definitions]
impl Outside {
    #[activity(name = "CheckFraud")]
    pub fn check_fraud(_: Json<Request>) -> Result<RawValue, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "SendPayout")]
    pub fn send_payout(_: Json<PayoutOrder>) -> Result<RawValue, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "FencePayout")]
    pub fn fence_payout(_: Json<PayoutOrder>) -> Result<RawValue, ActivityError> {
        unimplemented!()
    }
}

/// The decision that follows from a call. `None` is a payout whose outcome is still unknown.
pub(crate) type Reply<'a> = LocalBoxFuture<'a, Option<Decision>>;

/// Schedules one activity on the service's task queue.
///
/// A check has no limit on its time in the queue, so its caller watches for [`silence`]. Cancelling
/// one withdraws it if it is still queued, and otherwise waits for its verdict.
pub(crate) fn ask<'a, W>(
    ctx: &'a WorkflowContext<W>,
    step: Step,
    (request, row): (&Request, &Progress),
    token: &WorkflowCancellationToken,
) -> Reply<'a> {
    let service = row.service().expect("the step is a service's");
    let queue = service.task_queue.as_deref().expect("the service has a task queue");
    let options = |retry, label: &str, attempt| Call::new(retry, label).until(token).on_queue(queue, attempt);
    let outcome = |reply: Result<RawValue, _>| Decision::payout_outcome(json::bytes(&reply.ok()?));
    let order = || PayoutOrder::new(request, row);
    match step {
        Step::CheckFraud => {
            let retry = Retry::OnErrorsFor(service.timeout);
            let mut options = options(retry, "Ask the fraud service", service.timeout + LATE_VERDICT_TIME);
            options.cancellation_type = ActivityCancellationType::WaitCancellationCompleted;
            let asking = ctx.execute_activity(Outside::check_fraud, Json(request.clone()), options);
            asking.map(|reply| Some(verdict(reply.ok()))).boxed_local()
        }
        Step::SendPayout => {
            let order = order();
            let label = format!("Pay {} to {}", order.request.amount, request.target_account_id);
            let options = options(Retry::For(time_until(ctx, order.send_before)), &label, service.timeout);
            ctx.execute_activity(Outside::send_payout, Json(order), options).map(outcome).boxed_local()
        }
        _ => {
            let label = "Ask the bank to stop the payout or confirm it";
            let mut options = options(Retry::Times(FENCE_ATTEMPTS), label, service.timeout);
            options.schedule_to_start_timeout = Some(request.patience());
            ctx.execute_activity(Outside::fence_payout, Json(order()), options).map(outcome).boxed_local()
        }
    }
}

pub(crate) fn verdict(reply: Option<RawValue>) -> Decision {
    reply.map_or_else(Decision::no_verdict, |reply| Decision::verdict(json::bytes(&reply)))
}

/// Returns once the fraud service has given nobody a verdict for `timeout`. A run cannot tell that
/// from its own checks, which may only be queued behind those of others.
pub(crate) async fn silence<W>(
    ctx: &WorkflowContext<W>,
    timeout: Duration,
    token: &WorkflowCancellationToken,
) {
    let mut wait = timeout;
    loop {
        timer(ctx, wait, "Wait for the fraud service", token).await;
        let call = Call::new(Retry::Times(3), "See whether the fraud service is answering").until(token);
        match ctx.execute_activity(Steps::time_since_verdict, Json(()), call.on_ledger()).await {
            Ok(Json(Some(silent))) if silent < timeout => {
                wait = (timeout - silent).max(Duration::from_secs(1))
            }
            _ => return,
        }
    }
}
