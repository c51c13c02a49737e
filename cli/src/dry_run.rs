//! `--dry-run` of a transfer or a decision.

use remit_domain::{Request, State, Status, Step};
use remit_service::{Caller, Order, Prospect};

use crate::{context::Context, exit::Exit, output};

pub async fn transfer(context: &Context, request: Request) -> anyhow::Result<Exit> {
    let forecast = context.service.forecast_transfer(&context.caller, request).await?;
    let Request { source_account_id: source, target_account_id: target, amount, .. } = &forecast.request;
    let debited = &forecast.debited;
    let story = match (forecast.status, forecast.failure_reason) {
        _ if forecast.sent_before => format!("It has been sent before. {}", debited.explain()),
        (Status::Failed, _) => format!("It would be refused. {}", debited.explain()),
        (_, Some(reason)) => format!(
            "It would be debited and refunded: {}.",
            reason.explain(forecast.refused_by.as_ref().unwrap_or(target))
        ),
        (Status::Completed, _) => {
            format!("It would move {amount} from {source} to {}.", payees(&forecast.debited))
        }
        _ => {
            format!("It would debit {amount} from {source}, and go on to the step {}.", debited.current_step)
        }
    };
    context.output.one(&forecast, format_args!("Dry run: {story}"))?;
    Ok(if forecast.failure_reason.is_some() { Exit::NOT_PAID } else { Exit::DONE })
}

pub async fn decision(context: &Context, caller: &Caller, name: &str, order: Order) -> anyhow::Result<Exit> {
    let action = order.action.clone();
    let forecast = context.service.forecast_decision(caller, name, order).await?;
    let Request { source_account_id: source, target_account_id: target, amount, .. } =
        &forecast.state.request;
    let kept = output::money(amount.currency(), forecast.state.shares().amount_minor);
    let story = match (&forecast.prospect, forecast.next_step) {
        (Prospect::Refused(refusal), _) => format!("{action} would do nothing: {refusal}."),
        (Prospect::Rejected(reason, payee), _) => {
            format!("{action} would move nothing: {}.", reason.explain(payee))
        }
        (Prospect::Refunded(reason, payee), _) => {
            format!("after {action} it would be refunded: {}.", reason.explain(payee))
        }
        (Prospect::Contradicts, _) => {
            format!("{action} would contradict what was booked, and be stored as a break.")
        }
        (_, Step::Done) => format!("after {action} it would be {}.", forecast.state.status),
        _ if forecast.state.request.reverses.is_some() => format!(
            "{action} would take {amount} back from {}, and refund {source}.",
            payees(&forecast.state)
        ),
        (_, Step::Credit) => format!("after {action} it would pay {kept} to {}.", payees(&forecast.state)),
        (_, Step::Fence) => format!("{action} would refund {kept}, unless {target} has been paid by then."),
        (_, step) => format!("after {action} it would go on to the step {step}."),
    };
    context.output.one(&forecast, format_args!("Dry run: {story}"))?;
    Ok(if forecast.takes_effect { Exit::DONE } else { Exit::NOT_PAID })
}

/// The target alone, or each payee with its part.
pub fn payees(state: &State) -> String {
    let (shares, Request { target_account_id: target, amount, .. }) = (state.shares(), &state.request);
    if shares.splits.is_empty() {
        return target.to_string();
    }
    let part = |(payee, minor)| format!("{payee} ({})", amount.currency().format_minor(minor));
    shares.payees(target).map(part).collect::<Vec<_>>().join(", ")
}
