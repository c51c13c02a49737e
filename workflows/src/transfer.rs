//! `MoneyTransfer`: one transfer, with its signals and its query. The story is in [`Saga`].

use remit_domain::{Reason, Request, RequestError, SignalKind, State, Status};
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ApplicationFailure, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult,
    WorkflowTermination,
};

use crate::{
    json, names,
    run::{HasRun, Run},
    saga::{Ending, Saga},
    strays,
};

#[workflow]
pub struct MoneyTransfer {
    run: Run,
    input: RawValue,
}

#[workflow_methods]
impl MoneyTransfer {
    /// Signals may come before the run's first line, and must know of the review by then.
    #[init]
    pub fn new(_: &WorkflowContextView, input: RawValue) -> Self {
        let mut run = Run::default();
        run.review_since = names::review_since(&input);
        Self { run, input }
    }

    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<State> {
        let (ctx, input) = (&*ctx, ctx.state(|workflow| workflow.input.clone()));
        let story = async { Saga::new(ctx, Request::from_json(json::bytes(&input))?).transfer().await };
        let state = match strays::pass_on_during(ctx, story).await.map_err(refuse)? {
            Ending::Reached(state) => *state,
            Ending::ContinueAsNew => {
                let input = names::with_review(input, ctx.state(|workflow| workflow.run.open_review_since()));
                match ctx.continue_as_new(input, Default::default())? {}
            }
        };
        match state.failure_reason {
            _ if state.status == Status::Completed => Ok(state),
            Some(Reason::Cancelled) if ctx.cancellation_token().is_cancelled() => {
                Err(WorkflowTermination::cancelled_with_details(state))
            }
            reason => Err(fail(reason, state)),
        }
    }

    #[signal]
    pub fn cancel_transaction_signal(&mut self, ctx: &mut SyncWorkflowContext<Self>, payload: RawValue) {
        self.receive(ctx, SignalKind::Cancel, payload);
    }

    #[signal]
    pub fn capture_transaction_signal(&mut self, ctx: &mut SyncWorkflowContext<Self>, payload: RawValue) {
        self.receive(ctx, SignalKind::Capture, payload);
    }

    #[signal]
    pub fn approve_transaction_signal(&mut self, ctx: &mut SyncWorkflowContext<Self>, payload: RawValue) {
        self.receive(ctx, SignalKind::Approve, payload);
    }

    /// Reads the row again and tries its step now.
    #[signal]
    pub fn retry_transaction_signal(&mut self, ctx: &mut SyncWorkflowContext<Self>, payload: RawValue) {
        self.receive(ctx, SignalKind::Retry, payload);
    }

    /// The same, when nobody has decided anything or the decision is in the ledger already.
    #[signal]
    pub fn wake_transaction_signal(&mut self, ctx: &mut SyncWorkflowContext<Self>, payload: RawValue) {
        self.receive(ctx, SignalKind::Wake, payload);
    }

    /// From a batch that found this run's id held. The payload is the input of the run that it
    /// could not start, which this one starts if it is another ledger's.
    #[signal]
    pub fn carry_transaction_signal(&mut self, ctx: &mut SyncWorkflowContext<Self>, input: RawValue) {
        self.receive(ctx, SignalKind::Carry, input);
    }

    #[query]
    pub fn get_saga_state(&self, _: &WorkflowContextView) -> Option<State> {
        self.run.state()
    }
}

impl MoneyTransfer {
    fn receive(&mut self, ctx: &SyncWorkflowContext<Self>, kind: SignalKind, payload: RawValue) {
        self.run.signal(kind, payload, || ctx.patched("signals-are-understood"));
    }
}

impl HasRun for MoneyTransfer {
    fn get(&self) -> &Run {
        &self.run
    }

    fn get_mut(&mut self) -> &mut Run {
        &mut self.run
    }
}

/// Closes a run that has no transfer of its own.
pub(crate) fn refuse(error: impl Into<RequestError>) -> WorkflowTermination {
    let error = error.into();
    ApplicationFailure::builder(error.to_string())
        .type_name(error.code().into())
        .non_retryable(true)
        .build()
        .into()
}

/// Closes a run whose money did not go where it was asked to.
pub(crate) fn fail(reason: Option<Reason>, state: State) -> WorkflowTermination {
    let failure =
        ApplicationFailure::builder(state.explain()).maybe_type_name(reason.map(|reason| reason.to_string()));
    failure.non_retryable(true).details(state).build().into()
}
