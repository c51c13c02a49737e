//! `--dry-run` of a transfer or a decision.

use remit_domain::{Action, Request, Status, Step};
use remit_service::{Caller, Prospect};

use crate::{context::Context, exit::Exit};

pub async fn transfer(context: &Context, request: Request) -> anyhow::Result<Exit> {
    let forecast = context.service.forecast_transfer(&context.caller, request).await?;
    let Request { source_account_id: source, target_account_id: target, amount, .. } = &forecast.request;
    let debited = &forecast.debited;
    let story = match (forecast.status, forecast.failure_reason) {
        _ if forecast.sent_before => format!("It has been sent before. {}", debited.explain()),
        (Status::Failed, _) => format!("It would be refused. {}", debited.explain()),
        (_, Some(reason)) => format!("It would be debited and refunded: {}.", reason.explain(target)),
        (Status::Completed, _) => format!("It would move {amount} from {source} to {target}."),
        _ => {
            format!("It would debit {amount} from {source}, and go on to the step {}.", debited.current_step)
        }
    };
    context.output.one(&forecast, format_args!("Dry run: {story}"))?;
    Ok(if forecast.failure_reason.is_some() { Exit::NOT_PAID } else { Exit::DONE })
}

pub async fn decision(
    context: &Context,
    caller: &Caller,
    name: &str,
    action: Action,
) -> anyhow::Result<Exit> {
    let forecast = context.service.forecast_decision(caller, name, action.clone()).await?;
    let Request { source_account_id: source, target_account_id: target, amount, .. } =
        &forecast.state.request;
    let story = match (&forecast.prospect, forecast.next_step) {
        (Prospect::Refused(refusal), _) => format!("{action} would do nothing: {refusal}."),
        (Prospect::Rejected(reason), _) => {
            format!("{action} would move nothing: {}.", reason.explain(target))
        }
        (_, Step::Done) => format!("after {action} it would be {}.", forecast.state.status),
        (_, Step::TakeBack) => {
            format!("{action} would take {amount} back from {target}, and refund {source}.")
        }
        (_, Step::Fence) => format!("{action} would refund {amount}, unless {target} has been paid by then."),
        (_, step) => format!("after {action} it would go on to the step {step}."),
    };
    context.output.one(&forecast, format_args!("Dry run: {story}"))?;
    Ok(if forecast.takes_effect { Exit::DONE } else { Exit::NOT_PAID })
}
