//! `remit cancel`, `capture`, `approve`, `retry`, `resolve` and `acknowledge`.
//!
//! With the source ledger at hand the decision is stored there first, so that racing decisions
//! have one winner and an orphan can be decided too. The signal then only wakes a run. With
//! Temporal alone, the signal carries the decision.

use std::time::Duration;

use remit_domain::{Action, Decision, Invalid, Refusal, Request, State, Status, Step};
use remit_starter::Run;

use tokio::time::{Instant, sleep};

use crate::{
    arguments::Signature,
    context::Context,
    dry_run,
    exit::Exit,
    locate::{self, Found},
    status,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The transfer, as t1 or as alpha:t1
    pub id: String,
    #[command(flatten)]
    pub signature: Signature,
    /// Say what would happen, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("outcome").required(true)))]
pub struct Resolve {
    /// The bank paid it: complete the transfer
    #[arg(long, group = "outcome")]
    paid: bool,
    /// The bank did not pay it and never will: refund
    #[arg(long, group = "outcome")]
    not_paid: bool,
    /// The bank's reference for its answer
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reference: String,
    #[command(flatten)]
    pub arguments: Arguments,
}

impl Resolve {
    pub fn action(&self) -> Action {
        Action::Resolve { paid: self.paid, reference: self.reference.as_str().into() }
    }
}

pub async fn run(context: &Context, action: Action, arguments: Arguments) -> anyhow::Result<Exit> {
    let decision = Decision::new(action, arguments.signature.by(), arguments.signature.why());
    if arguments.dry_run {
        return dry_run::decision(context, &arguments.id, &decision).await;
    }
    let found = match decision.action {
        Action::Resolve { .. } | Action::Acknowledge => {
            Found::Row(locate::row(context, &arguments.id).await?.into())
        }
        _ => locate::row_or_run(context, &arguments.id).await?,
    };
    let state = match found {
        Found::Row(row) => through_ledger(context, &row.request, &decision).await?,
        Found::Run { run, .. } => through_temporal(context, &run, &decision).await?,
    };
    status::show_briefly(context, &state)?;
    Ok(match decision.action {
        Action::Cancel => cancel_exit(&state),
        Action::Resolve { paid, .. }
            if state.status.has_ended() && paid != (state.status == Status::Completed) =>
        {
            eprintln!(
                "That contradicts the outcome already booked. It is stored, and `remit reconcile` names it as a break."
            );
            Exit::NotPaid
        }
        Action::Resolve { .. } | Action::Retry | Action::Acknowledge if state.status.has_ended() => {
            Exit::Done
        }
        _ => state.status.into(),
    })
}

async fn through_ledger(context: &Context, request: &Request, decision: &Decision) -> anyhow::Result<State> {
    let ledger = context.ledger_of(&request.source_account_id)?;
    let (mut row, ruling) = ledger.decide(&[request.id().clone()], decision).await?.remove(0);
    check(request, decision, ruling)?;
    let is_late_cancel = decision.action == Action::Cancel && row.progress.attempt > 0;
    if row.progress.ended_at.is_some() || is_late_cancel {
        return Ok(row.into());
    }
    let woken = async { context.client().await?.wake(request, decision).await.and(context.client().await) };
    let client = match woken.await {
        Ok(client) => client,
        Err(error) => {
            eprintln!("warning: {error}. The decision is stored, and a worker will carry it out.");
            return Ok(row.into());
        }
    };
    let (began, mut pause, mut has_worker) = (Instant::now(), Duration::from_millis(10), None);
    while !is_settled(&row.clone().into(), decision) && began.elapsed() < context.wait {
        if began.elapsed() > Duration::from_secs(1)
            && has_worker.is_none()
            && !*has_worker.insert(client.has_worker().await)
        {
            context.say_no_worker();
            break;
        }
        sleep(pause).await;
        pause = Duration::from_millis(500).min(pause * 3 / 2);
        row = ledger.find(&[request.id()]).await.ok().and_then(|mut rows| rows.pop()?).unwrap_or(row);
    }
    Ok(row.into())
}

async fn through_temporal(context: &Context, run: &Run, decision: &Decision) -> anyhow::Result<State> {
    let was_running = run.signal(decision).await?;
    let is_stored = |state: &State| decision.action.is_among(&state.decisions);
    match run.wait(|state| is_stored(state) && is_settled(state, decision)).await {
        Ok(Some(state)) if was_running || state.status.has_ended() => Ok(state),
        Ok(None) if was_running => {
            context.say_no_worker();
            Ok(State::unanswered(run.request.clone()))
        }
        _ => {
            let variable = format!("REMIT_LEDGER_{}", run.request.ledger().to_ascii_uppercase());
            anyhow::bail!(
                "the workflow has closed with no ending, and no row was seen; check that {variable} is set and its ledger is up"
            )
        }
    }
}

/// Whether the decision has had all the effect that it will have.
fn is_settled(state: &State, decision: &Decision) -> bool {
    let is_at_another_gate = matches!(state.current_step, Step::Review | Step::Hold | Step::Delay);
    state.status.has_ended() || (decision.action != Action::Cancel && is_at_another_gate)
}

/// Being too late is an outcome, which the state shows. Any other refusal is a mistake.
pub fn check(request: &Request, decision: &Decision, ruling: Result<(), Refusal>) -> Result<(), Invalid> {
    match ruling {
        Ok(()) | Err(Refusal::TooLate) => Ok(()),
        Err(refusal) => {
            let id = locate::full_name(request);
            Err(Invalid(format!("cannot {} {id}: {refusal}. See `remit status {id}`", decision.action)))
        }
    }
}

/// "Cancelled" is said only once a fence has held, or a slot has otherwise refused the money.
fn cancel_exit(state: &State) -> Exit {
    let was_paid = state.status == Status::Completed || state.executed_steps.contains(&Step::Credit);
    let (exit, verdict) = match state.failure_reason {
        _ if was_paid => (Exit::NotPaid, "Too late: the target had been paid."),
        Some(remit_domain::Reason::Cancelled) => (Exit::Done, "Cancelled."),
        Some(_) => (Exit::Done, "It had stopped already."),
        None => (
            Exit::Pending,
            "Not certain yet: the cancel is under way, and the target may have been paid first.",
        ),
    };
    eprintln!("{verdict}");
    exit
}
