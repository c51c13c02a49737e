//! `remit status`

use chrono::Utc;
use remit_domain::{Action, Gate, ReviewReason, State, Status, Step, Time};
use remit_workflows::MoneyTransfer;

use crate::{
    context::Context,
    exit::Exit,
    locate::{self, Found},
    output::{self, headline, time},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The transfer, as t1 or as alpha:t1
    id: String,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let state = match locate::row_or_run(context, &arguments.id).await? {
        Found::Row(row) => State::from(*row),
        Found::Run { run, has_no_row: true } if run.is_running().await? => State::unanswered(run.request),
        Found::Run { has_no_row: true, .. } => return Err(locate::not_found(&arguments.id, Vec::new())),
        // A closed run may have been a conflicting one, and a completed transfer may since have been reversed.
        Found::Run { run, has_no_row: false } => {
            let state = if run.is_running().await? { run.state().await.filter(State::has_row) } else { None };
            let ledger = run.request.ledger();
            state.ok_or_else(|| anyhow::anyhow!(
                "no running workflow can answer for this transfer, and its ledger {ledger} is down or not in the \
                 settings; set REMIT_LEDGER_{} and ask again",
                ledger.to_ascii_uppercase()
            ))?
        }
    };
    context.output.one(&state, describe(context, &state))?;
    Ok(Exit::Done)
}

/// The state, and for one with no ending what to do next.
pub fn show_briefly(context: &Context, state: &State) -> std::io::Result<()> {
    context.output.state(state)?;
    if !state.status.has_ended() {
        eprintln!("Next: {}", next_action(state));
    }
    Ok(())
}

fn describe(context: &Context, state: &State) -> String {
    let mut lines = vec![headline(state), String::new(), format!("Transfer   {}", state.request)];
    lines.extend(state.request.memo.as_ref().map(|memo| format!("Memo       {memo}")));
    lines.extend(state.bank_reference.as_ref().map(|reference| format!("Reference  {reference}")));
    if let Some(review) = &state.review {
        let age =
            std::time::Duration::from_secs((Utc::now() - review.since).num_seconds().max(0).unsigned_abs());
        let overdue = if review.deadline < Utc::now() { " (overdue)" } else { "" };
        lines.push(format!("Review     {}: {}", review.reason, review.detail));
        let (age, deadline) = (humantime::format_duration(age), time(review.deadline));
        lines
            .push(format!("           open for {age}, owner {}, deadline {deadline}{overdue}", review.owner));
    }
    lines.push(format!("Next       {}", next_action(state)));
    lines.push(format!(
        "History    {}",
        context.settings.temporal.link(&MoneyTransfer::workflow_id(&state.transaction_id))
    ));
    lines.push(String::new());
    lines.extend(timeline(state).into_iter().map(|(at, what)| format!("{}  {what}", output::time(at))));
    lines.join("\n").trim_end().into()
}

fn timeline(state: &State) -> Vec<(Time, String)> {
    let source = &state.request.source_account_id;
    let mut moments = Vec::new();
    if state.executed_steps.contains(&Step::Debit) {
        moments.extend(state.created_at.map(|at| (at, format!("debited {source}"))));
    }
    for decided in &state.decisions {
        let (action, by, why) = (&decided.decision.action, &decided.decision.by, &decided.decision.why);
        moments
            .push((decided.at, format!("{action}, by {by}{}{why}", if why.is_empty() { "" } else { ": " })));
    }
    moments.extend(state.ended_at.map(|at| match state.status {
        Status::Completed if state.reversal_failure.is_some() => (at, "the reversal moved nothing".into()),
        Status::Completed => (at, format!("paid {}", state.request.target_account_id)),
        Status::Compensated => (at, format!("refunded {source}")),
        _ => (at, "refused".into()),
    }));
    moments.extend(state.gates.iter().filter_map(|gate| match gate {
        Gate::Hold { until } => Some((*until, "the hold will expire".into())),
        Gate::Delay { until } => Some((*until, "the delay will end".into())),
        Gate::Fraud { .. } | Gate::Review { .. } => None,
    }));
    moments
}

fn next_action(state: &State) -> String {
    let id = locate::full_name(&state.request);
    let is_acknowledged = Action::Acknowledge.is_among(&state.decisions);
    let is_payout = state.executed_steps.contains(&Step::SendPayout);
    match (state.review.as_ref().map(|review| review.reason), state.status, state.current_step) {
        _ if state.contradicted && !is_acknowledged => format!(
            "do not send it again; make it good with the bank and the customer, then `remit acknowledge {id}`"
        ),
        _ if state.contradicted => "nothing".into(),
        (Some(ReviewReason::PayoutUnknown), ..) => {
            format!("ask the bank, then `remit resolve {id} --paid` or `--not-paid`, with its --reference")
        }
        (Some(ReviewReason::CompensationStuck), ..) => {
            format!("mend the ledger; it then ends by itself, or at once with `remit retry {id}`")
        }
        (Some(_), ..) => format!("`remit approve {id}` lets it go on, and `remit cancel {id}` refunds it"),
        (_, Status::Completed, _) if is_payout => "nothing".into(),
        (_, Status::Completed, _) => format!("nothing; `remit reverse {id}` would undo it"),
        (_, Status::Failed | Status::Compensated, _) => {
            "nothing; to try again, send it under a new id".into()
        }
        (.., Step::Hold) => format!("`remit capture {id}` completes it, and `remit cancel {id}` refunds it"),
        (.., Step::Fence | Step::Refund | Step::TakeBack | Step::FencePayout) => {
            format!("wait, and see `remit status {id}`")
        }
        _ => format!(
            "wait and see `remit status {id}`, or stop it with `remit cancel {id}`; do not send it under another id"
        ),
    }
}
