//! `--dry-run` of a transfer or a decision: the ledgers' own rules are asked, and nothing is written.

use remit_domain::{Decision, Reason, Request, State, Status, Step, Transfer};
use serde_json::json;

use crate::{context::Context, decide, exit::Exit, locate};

pub async fn transfer(context: &Context, request: &Request) -> anyhow::Result<Exit> {
    let (debited, is_stored) = context.ledger_of(&request.source_account_id)?.rehearse(request).await?;
    let state = State::from(debited?);
    let (source, target, amount) = (&request.source_account_id, &request.target_account_id, request.amount);
    let rejection = match context.known_ledgers.get(&target.ledger()) {
        Ok(ledger) if !is_stored && !state.status.has_ended() => {
            ledger.rehearse_credit(target, amount).await?.err()
        }
        _ => None,
    };
    let waits = |step: Step| format!("It would debit {amount} from {source}, and go on to the step {step}.");
    let (status, reason, story): (_, Option<Reason>, _) = match (state.status, rejection) {
        (status, _) if is_stored => {
            (status, state.failure_reason, format!("It has been sent before. {}", state.explain()))
        }
        (Status::Failed, _) => {
            (Status::Failed, state.failure_reason, format!("It would be refused. {}", state.explain()))
        }
        (_, Some(reason)) => (
            Status::Compensated,
            Some(reason),
            format!("It would be debited and refunded: {}.", reason.explain(target)),
        ),
        (status, None) if state.current_step.waits() => (status, None, waits(state.current_step)),
        (_, None) => (Status::Completed, None, format!("It would move {amount} from {source} to {target}.")),
    };
    let forecast = json!({"dry_run": true, "status": status, "failure_reason": reason, "sent_before": is_stored, "request": request});
    context.output.one(&forecast, format_args!("Dry run: {story}"))?;
    Ok(if reason.is_some() { Exit::NotPaid } else { Exit::Done })
}

pub async fn decision(context: &Context, name: &str, decision: &Decision) -> anyhow::Result<Exit> {
    let row = locate::row(context, name).await?;
    let ledger = context.ledger_of(&row.request.source_account_id)?;
    let (Transfer { request, progress, .. }, ruling) =
        ledger.rehearse_decision(row.request.id(), decision).await?;
    decide::check(&request, decision, ruling.clone())?;
    let (step, action) = (progress.step(), &decision.action);
    let (target, amount) = (&request.target_account_id, request.amount);
    let rejection = match step {
        Step::TakeBack => context.ledger_of(target)?.rehearse_take_back(target, amount).await?.err(),
        _ => None,
    };
    let story = match (&ruling, rejection, step) {
        (Err(refusal), ..) => format!("{action} would do nothing: {refusal}."),
        (_, Some(reason), _) => format!("{action} would move nothing: {}.", reason.explain(target)),
        (.., Step::Done) => format!("after {action} it would be {}.", progress.status()),
        (.., Step::TakeBack) => format!(
            "{action} would take {amount} back from {target}, and refund {}.",
            request.source_account_id
        ),
        (.., Step::Fence) => {
            format!("{action} would refund {amount}, unless {target} has been paid by then.")
        }
        _ => format!("after {action} it would go on to the step {step}."),
    };
    let takes_effect = ruling.is_ok() && rejection.is_none();
    let forecast = json!({"dry_run": true, "transaction_id": request.id(), "takes_effect": takes_effect, "next_step": step});
    context.output.one(&forecast, format_args!("Dry run: {story}"))?;
    Ok(if takes_effect { Exit::Done } else { Exit::NotPaid })
}
