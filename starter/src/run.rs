//! Signalling and awaiting the workflow of one transfer.

use std::time::Duration;

use remit_domain::{Action, Decision, Part, Request, RequestError, Signal, State};
use remit_workflows::{Json, MoneyTransfer};
use temporalio_client::{
    UntypedSignal,
    errors::{WorkflowGetResultError, WorkflowInteractionError},
};
use temporalio_common::error::IncomingError;
use tokio::time::{sleep, timeout};

use crate::{
    Client, Error,
    temporal::{Handle, Temporal, closed, pauses},
};

const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
/// A plain transfer has ended before the first query is due.
const QUERY_PAUSE_FIRST: Duration = Duration::from_secs(1);
/// Callers that are kept waiting by a busy server must not make it busier.
const QUERY_PAUSE_MAX: Duration = Duration::from_secs(8);
const QUERY_PAUSE_GATED: Duration = Duration::from_millis(50);

/// A run of `MoneyTransfer`.
pub struct Run {
    client: Client,
    /// This very run, whose result is ours.
    pinned: Handle<MoneyTransfer>,
    /// The latest run, since this one may continue as new.
    handle: Handle<MoneyTransfer>,
    pub request: Request,
    pub workflow_id: String,
}

impl Run {
    pub(crate) fn new(
        client: &Client,
        request: Request,
        workflow_id: String,
        run_id: Option<String>,
    ) -> Self {
        let handle = |run_id| client.temporal.handle(&workflow_id, run_id);
        Self { client: client.clone(), pinned: handle(run_id), handle: handle(None), request, workflow_id }
    }

    /// Has the run store a cancel, a capture, an approval or a retry. Any other decision only
    /// wakes it. Returns false if the run has closed.
    pub async fn signal(&self, decision: &Decision) -> Result<bool, Error> {
        self.client.temporal.signal(&self.workflow_id, &self.request, Some(decision)).await
    }

    pub async fn is_running(&self) -> Result<bool, Error> {
        let description = self.handle.describe(Default::default()).await;
        Ok(description.map_err(|error| self.client.temporal.unreachable(error))?.close_time().is_none())
    }

    /// The state now. `None` means that no worker answered.
    pub async fn state(&self) -> Option<State> {
        let query = self.handle.query(MoneyTransfer::get_saga_state, (), Default::default());
        timeout(QUERY_TIMEOUT, query).await.ok()?.ok()?.filter(|state| self.is_ours(state))
    }

    /// A later run under the same id may be another request's.
    fn is_ours(&self, state: &State) -> bool {
        self.request.same_as(&state.request).is_ok()
    }

    /// Waits until the run closes, its state `is_enough`, or the wait is over, and returns the last
    /// state seen. `None` means that no worker answered.
    pub async fn wait(&self, is_enough: impl Fn(&State) -> bool) -> Result<Option<State>, Error> {
        let mut latest = None;
        let watch = async {
            let first = if self.request.hold().is_some() { QUERY_PAUSE_GATED } else { QUERY_PAUSE_FIRST };
            for pause in pauses(first, QUERY_PAUSE_MAX) {
                sleep(pause).await;
                latest = self.state().await.or(latest.take());
                match &latest {
                    Some(state) if is_enough(state) => return,
                    // Asked only after the query has waited, which gives a worker that is starting its chance.
                    None if !self.client.has_worker().await => return,
                    _ => {}
                }
            }
        };
        let limit = self.client.temporal.wait + self.request.delay().unwrap_or_default();
        let ended = tokio::select! {
            closed = closed(&self.pinned) => ending(closed)?.filter(|state| self.is_ours(state)),
            _ = timeout(limit, watch) => None,
        };
        Ok(ended.or(latest))
    }
}

impl Temporal {
    /// With no decision, the run only reads its row again. Returns false if no run is open.
    pub async fn signal(
        &self,
        workflow_id: &str,
        request: &Request,
        decision: Option<&Decision>,
    ) -> Result<bool, Error> {
        let name = match decision.map(|decision| &decision.action) {
            Some(Action::Cancel) => "cancel_transaction_signal",
            Some(Action::Capture) => "capture_transaction_signal",
            Some(Action::Approve) => "approve_transaction_signal",
            Some(Action::Retry) => "retry_transaction_signal",
            _ => "wake_transaction_signal",
        };
        let Part { amount_minor, splits } =
            decision.and_then(|decision| decision.part.clone()).unwrap_or_default();
        let payload = Signal {
            amount_minor,
            splits,
            by: decision.map(|decision| decision.by.clone()),
            reason: decision.map(|decision| decision.why.clone()),
            ledger: Some(request.ledger()),
        };
        let run = self.handle(workflow_id, None);
        match run.signal(UntypedSignal::new(name), Json(payload).raw(), Default::default()).await {
            Ok(()) => Ok(true),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
            Err(error) => Err(self.unreachable(error)),
        }
    }
}

/// `None` is a run that was terminated or timed out, which says nothing of the money.
pub(crate) fn ending(closed: Result<State, WorkflowGetResultError>) -> Result<Option<State>, Error> {
    let failure = match closed {
        Ok(state) => return Ok(Some(state)),
        Err(WorkflowGetResultError::Cancelled { details }) => return Ok(details.deserialize().ok()),
        Err(WorkflowGetResultError::Failed(failure)) => failure,
        Err(_) => return Ok(None),
    };
    let message = failure.failure().message.clone();
    let IncomingError::Application(failure) = *failure else { return Ok(None) };
    let refusals = [RequestError::InvalidRequest(message.clone()), RequestError::IdConflict(message)];
    match refusals.into_iter().find(|refusal| Some(refusal.code()) == failure.type_name()) {
        Some(refusal) => Err(refusal.into()),
        None => Ok(failure.details().ok().flatten()),
    }
}
