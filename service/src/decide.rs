//! Cancel, capture, approve, retry, resolve and acknowledge.
//!
//! With the source ledger at hand the decision is stored there first, so that racing decisions
//! have one winner and an orphan can be decided too. The signal then only wakes a run. With
//! Temporal alone, the signal carries the decision.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use remit_domain::{Action, Decision, Note, Reason, Refusal, Request, State, Status, Step, Transfer};
use remit_starter::Run;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use crate::{
    Caller, Error, Noted, Notice, Permission, Result, Service,
    locate::{Found, InDoubt},
};

#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Decided {
    pub state: State,
    #[serde(skip)]
    pub effect: Effect,
}

/// What came of a decision, as far as is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Done,
    /// A cancel found it stopped for another reason.
    StoppedAlready,
    /// Under way, or at another gate.
    Pending,
    /// It ended without the money arriving, or a reversal moved nothing.
    NotPaid,
    /// A cancel came after the target was paid.
    TooLate,
    /// A payout's outcome is not the one that was booked. It is stored as a break.
    Contradicts,
}

impl Service {
    pub async fn decide(
        &self,
        caller: &Caller,
        name: &str,
        action: Action,
        why: Note,
    ) -> Result<Noted<Decided>> {
        authorize(caller, &action)?;
        let decision = Decision::by(&caller.actor(), action, why);
        let Noted { value: found, mut notices } = match decision.action {
            Action::Resolve { .. } | Action::Acknowledge => Found::Row(self.row(name).await?.into()).into(),
            Action::Cancel => self.row_or_run(name, InDoubt::Assume).await?,
            _ => self.row_or_run(name, InDoubt::Refuse).await?,
        };
        let (state, notice) = match found {
            Found::Row(row) => self.through_ledger(&row.request, &decision).await?,
            Found::Run { run, .. } => self.through_temporal(&run, &decision).await?,
        };
        notices.extend(notice);
        Ok(Noted { value: Decided { effect: Effect::of(&decision.action, &state), state }, notices })
    }

    async fn through_ledger(
        &self,
        request: &Request,
        decision: &Decision,
    ) -> Result<(State, Option<Notice>)> {
        let ledger = self.ledger_of(&request.source_account_id)?;
        let (mut row, ruling) = ledger.decide(&[request.id().clone()], decision, None).await?.remove(0);
        check(&row, decision, ruling)?;
        if row.progress.ended_at.is_some() {
            return Ok((row.into(), None));
        }
        let woken = async { Ok::<_, Error>(self.client().await?.wake(request).await?) };
        if let Err(error) = woken.await {
            return Ok((row.into(), Some(Notice::NotWoken { outage: error.to_string() })));
        }
        let (began, mut pause, mut has_asked) = (Instant::now(), Duration::from_millis(10), false);
        while !is_settled(&row.clone().into(), decision)
            && began.elapsed() < self.wait
            && !self.is_stopping.load(Relaxed)
        {
            if began.elapsed() > Duration::from_secs(1)
                && !std::mem::replace(&mut has_asked, true)
                && let Some(no_worker) = self.check_worker().await?
            {
                return Ok((row.into(), Some(no_worker)));
            }
            sleep(pause).await;
            pause = Duration::from_millis(500).min(pause * 3 / 2);
            row = ledger.find(&[request.id()]).await.ok().and_then(|mut rows| rows.pop()?).unwrap_or(row);
        }
        Ok((row.into(), None))
    }

    async fn through_temporal(&self, run: &Run, decision: &Decision) -> Result<(State, Option<Notice>)> {
        let was_running = run.signal(decision).await?;
        let is_stored = |state: &State| decision.action.is_among(&state.decisions);
        match run.wait(|state| is_stored(state) && is_settled(state, decision)).await {
            Ok(Some(state)) if was_running || state.status.has_ended() => Ok((state, None)),
            Ok(None) if was_running => Ok((State::unanswered(run.request.clone()), Some(self.no_worker()))),
            _ => Err(Error::NeedsLedger { ledger: run.request.ledger() }),
        }
    }
}

pub(crate) fn authorize(caller: &Caller, action: &Action) -> Result<()> {
    caller.require(if *action == Action::Approve { Permission::Approve } else { Permission::Operate })
}

/// Whether the decision has had all the effect that it will have.
fn is_settled(state: &State, decision: &Decision) -> bool {
    let is_at_another_gate = matches!(state.current_step, Step::Review | Step::Hold | Step::Delay);
    state.status.has_ended() || (decision.action != Action::Cancel && is_at_another_gate)
}

/// Being too late is an outcome, which the state shows. Any other refusal is a mistake.
pub(crate) fn check(row: &Transfer, decision: &Decision, ruling: Result<(), Refusal>) -> Result<()> {
    match ruling {
        Ok(()) | Err(Refusal::TooLate) => Ok(()),
        Err(refusal) => Err(Error::Refused {
            action: decision.action.clone(),
            refusal,
            state: Box::new(row.clone().into()),
        }),
    }
}

impl Effect {
    fn of(action: &Action, state: &State) -> Self {
        let (is_completed, has_ended) = (state.status == Status::Completed, state.status.has_ended());
        match action {
            // "Cancelled" is said only once a fence has held, or a slot has otherwise refused the money.
            Action::Cancel => match state.failure_reason {
                _ if is_completed || state.executed_steps.contains(&Step::Credit) => Self::TooLate,
                Some(Reason::Cancelled) => Self::Done,
                Some(_) => Self::StoppedAlready,
                None => Self::Pending,
            },
            Action::Resolve { paid, .. } if has_ended && *paid != is_completed => Self::Contradicts,
            Action::Resolve { .. } | Action::Retry | Action::Acknowledge if has_ended => Self::Done,
            _ => state.status.into(),
        }
    }

    /// The CLI's exit code and the API's HTTP status.
    pub fn exit_and_status(self) -> (u8, u16) {
        match self {
            Self::Done | Self::StoppedAlready => (0, 200),
            Self::Pending => (4, 202),
            Self::NotPaid | Self::TooLate | Self::Contradicts => (3, 422),
        }
    }
}

/// The effect of sending, capturing or approving.
impl From<Status> for Effect {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Done,
            Status::Failed | Status::Compensated => Self::NotPaid,
            Status::Pending | Status::ManualReview => Self::Pending,
        }
    }
}
