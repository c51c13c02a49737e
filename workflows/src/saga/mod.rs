//! The saga of one transfer.

mod as_released;
mod ledger_steps;
mod outside_steps;
mod waiting;

use std::cell::{Cell, OnceCell, RefCell};

use remit_domain::{Progress, Request, RequestError, State, Step};
use temporalio_sdk::WorkflowContext;

use crate::{markdown, outside::Reply, run::HasRun};

pub(crate) struct Saga<'a, W> {
    ctx: &'a WorkflowContext<W>,
    request: Request,
    /// Temporal's own cancel has been turned into a decision.
    has_seen_cancel: Cell<bool>,
    /// The token with which this run claims the payout.
    sender: OnceCell<String>,
    /// Checks that were given up on, and may still be denied.
    late_verdicts: RefCell<Vec<Reply<'a>>>,
}

pub(crate) enum Ending {
    Reached(Box<State>),
    /// The history has grown long. A fresh run goes on from the row.
    ContinueAsNew,
}

impl<'a, W: HasRun> Saga<'a, W> {
    pub fn new(ctx: &'a WorkflowContext<W>, request: Request) -> Self {
        ctx.state_mut(|workflow| workflow.get_mut().request = Some(request.clone()));
        Self {
            ctx,
            request,
            has_seen_cancel: false.into(),
            sender: OnceCell::new(),
            late_verdicts: RefCell::default(),
        }
    }

    /// The whole story: take the money from the source, then see it to the target or back.
    pub async fn transfer(&self) -> Result<Ending, RequestError> {
        self.show_state();
        match self.debit_or_fence().await {
            Ok(row) => Ok(self.finish(row).await),
            Err(error) => {
                self.ctx.state_mut(|workflow| workflow.get_mut().request = None);
                Err(error)
            }
        }
    }

    /// Does what the row calls for until it has an ending. A step that gets no answer leaves the
    /// row as it was, so nothing here acts on a guess.
    pub async fn finish(&self, row: Progress) -> Ending {
        self.learn(row);
        loop {
            self.store_decisions().await;
            let row = self.row();
            match row.step() {
                Step::Done => return Ending::Reached(State::new(self.request.clone(), row).into()),
                _ if self.should_continue_as_new() => return Ending::ContinueAsNew,

                // The gates.
                Step::CheckFraud => self.check_fraud(&row).await,
                Step::Review | Step::Hold | Step::Delay => self.wait_at_gate(&row).await,

                // The point of no return, or for a reversal its undoing.
                Step::Credit | Step::TakeBack => self.go_forward(&row).await,
                Step::SendPayout => self.send_payout(&row).await,
                Step::FencePayout => self.ask_bank(&row).await,

                // Compensation, last in, first out. The row has its stop; the fence then settles
                // whether the credit happened, and only a slot that says no permits the refund.
                Step::Fence | Step::Refund => self.compensate(&row).await,

                Step::Debit => unreachable!("a row has an answered debit"),
            }
        }
    }

    /// A signal that came while a stray is passed on would be lost with this run.
    fn should_continue_as_new(&self) -> bool {
        self.ctx.continue_as_new_suggested() && self.ctx.state(|workflow| workflow.get().stray().is_none())
    }

    fn row(&self) -> Progress {
        self.ctx.state(|workflow| workflow.get().progress.clone()).expect("the debit has answered")
    }

    fn learn(&self, row: Progress) {
        self.ctx.state_mut(|workflow| workflow.get_mut().progress = Some(row));
        self.show_state();
    }

    fn show_state(&self) {
        if let Some(state) = self.ctx.state(|workflow| workflow.get().state()) {
            let (status, step, story) =
                (state.status, state.current_step, markdown::escape(&state.explain()));
            self.ctx.set_current_details(format!("`{status}` at step `{step}`. {story}"));
        }
    }
}
