//! Cancel, capture, approve, retry, resolve, acknowledge and return.
//!
//! With the source ledger at hand the decision is stored there first, so that racing decisions
//! have one winner and an orphan can be decided too. The steps that follow are then taken here, or
//! by the row's own workflow if it has one. With Temporal alone, a signal carries the decision.

use std::{
    future::pending,
    time::{Duration, Instant},
};

use remit_domain::{Action, Currency, Decision, Progress, State, Status, Step, Transfer};
use remit_starter::Run;

use crate::{
    Caller, Decided, Effect, Error, Noted, Notice, Order, Permission, Result, Service,
    follow::has_ended,
    locate::{Found, InDoubt},
    order::check,
};

const SILENCE_WORTH_ASKING: Duration = Duration::from_secs(1);

impl Service {
    /// For a worker's callers: it needs the transfer's row, and never guesses at a name.
    pub async fn decide_directly(
        &self,
        caller: &Caller,
        name: &str,
        order: Order,
        wait: Duration,
    ) -> Result<Decided> {
        let decision = order.by(caller)?;
        let row = self.row(name).await?;
        let state = State::from(row.clone());
        caller.require_to_decide(&decision, &state)?;
        let decision = caller.pin(decision, &state);
        match decision.action {
            Action::Reverse { .. } => self.reverse_directly(row, decision, wait).await,
            _ => Ok(self.through_ledger(&row, &decision, wait, pending()).await?.value),
        }
    }

    /// For a command, which may have Temporal alone and may find that no worker is running.
    pub async fn decide(&self, caller: &Caller, name: &str, order: Order) -> Result<Noted<Decided>> {
        let decision = order.by(caller)?;
        let Noted { value: found, mut notices } = match decision.action {
            Action::Cancel => self.row_or_run(name, InDoubt::Assume).await?,
            Action::Capture | Action::Approve | Action::Retry => {
                self.row_or_run(name, InDoubt::Refuse).await?
            }
            _ => Found::Row(self.row(name).await?.into()).into(),
        };
        let decided = match found {
            Found::Row(row) => {
                let state = State::from((*row).clone());
                caller.require_to_decide(&decision, &state)?;
                let decision = caller.pin(decision, &state);
                self.through_ledger(&row, &decision, self.wait, self.no_worker_soon()).await?
            }
            // A signal can prove no name, and its sender is not known here.
            Found::Run { run, .. } if !caller.is_verified => self.through_temporal(&run, &decision).await?,
            Found::Run { run, .. } => return Err(Error::NeedsLedger { ledger: run.request.ledger() }),
        };
        notices.extend(decided.notices);
        Ok(Noted { value: decided.value, notices })
    }

    /// The currency in which a transfer's amounts are to be read.
    pub async fn currency_of(&self, caller: &Caller, name: &str) -> Result<Currency> {
        caller.require(Permission::Read)?;
        Ok(match self.row_or_run(name, InDoubt::Refuse).await?.value {
            Found::Row(row) => row.request.amount.currency(),
            Found::Run { run, .. } => run.request.amount.currency(),
        })
    }

    /// Stops waiting when `give_up` has something to say.
    pub(crate) async fn through_ledger(
        &self,
        row: &Transfer,
        decision: &Decision,
        wait: Duration,
        give_up: impl Future<Output = Notice>,
    ) -> Result<Noted<Decided>> {
        let give_up_at = Instant::now() + wait;
        let (row, ruling) = self.first_try.decide(row, decision.clone()).await?;
        let mut row = self.carry(row, wait).await;
        let (is_late, wait) = (ruling.is_err(), give_up_at.saturating_duration_since(Instant::now()));
        check(&row, decision, ruling)?;
        let row_is_reversal = row.request.reverses.is_some();
        let is_enough = |progress: &Progress| {
            is_late && row_is_reversal || is_settled(has_ended(progress), progress.step(), decision)
        };
        let notice = match self.wake(&row, wait).await {
            Err(not_woken) => Some(not_woken),
            Ok(()) => tokio::select! {
                () = self.follow(&mut row, wait, is_enough) => None,
                notice = give_up => Some(notice),
            },
        };
        let mut value = Decided::new(&decision.action, row.into());
        // It is still being refunded, but this decision is certain to have done nothing.
        if is_late && value.effect == Effect::Pending {
            value.effect = Effect::NotPaid;
        }
        Ok(Noted { value, notices: Vec::from_iter(notice) })
    }

    /// Never returns while there is a worker.
    async fn no_worker_soon(&self) -> Notice {
        tokio::time::sleep(SILENCE_WORTH_ASKING).await;
        match self.check_worker().await {
            Ok(Some(no_worker)) => no_worker,
            _ => pending().await,
        }
    }

    async fn through_temporal(&self, run: &Run, decision: &Decision) -> Result<Noted<Decided>> {
        let was_running = run.signal(decision).await?;
        let is_enough = |state: &State| {
            decision.action.is_among(&state.decisions)
                && is_settled(state.status.has_ended(), state.current_step, decision)
        };
        // What a closed run has paid may have been reversed since, and only the ledger can compare two captures.
        let is_other_capture = |it: &Decision| it.action == Action::Capture && it.part != decision.part;
        let is_certain = |state: &State| {
            (was_running || matches!(state.status, Status::Failed | Status::Compensated))
                && !(decision.action == Action::Capture
                    && state.decisions.iter().any(|it| is_other_capture(&it.decision)))
        };
        let (state, notices) = match run.wait(is_enough).await {
            Ok(Some(state)) if is_certain(&state) => (state, Vec::new()),
            Ok(None) if was_running => (State::unanswered(run.request.clone()), vec![self.no_worker()]),
            _ => return Err(Error::NeedsLedger { ledger: run.request.ledger() }),
        };
        Ok(Noted { value: Decided::new(&decision.action, state), notices })
    }
}

/// Whether the decision has had all the effect that it will have.
fn is_settled(has_ended: bool, step: Step, decision: &Decision) -> bool {
    has_ended || (decision.action != Action::Cancel && step.rests())
}
