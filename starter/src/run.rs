//! Starting, finding, signalling and awaiting the workflow of one transfer.

use std::time::Duration;

use futures::StreamExt;
use remit_domain::{Action, Conflict, Decision, Invalid, Request, RequestError, State, TransferId};
use remit_workflows::{Json, MoneyTransfer, Reversal, ReverseTransfer, Signal};
use temporalio_client::{
    UntypedSignal, WorkflowExecutionInfo, WorkflowIdConflictPolicy,
    errors::{WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError},
};
use temporalio_common::{
    data_converters::RawValue, error::IncomingError,
    protos::temporal::api::history::v1::history_event::Attributes,
};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    Client, Error,
    temporal::{Handle, closed},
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
}

impl Client {
    /// Starts a transfer's own workflow, or joins it if it is running with the same request.
    pub async fn start(&self, request: Request) -> Result<Run, Error> {
        request.check()?;
        let give_up_at = Instant::now() + self.temporal.wait;
        loop {
            let options = self.temporal.start_options(MoneyTransfer::workflow_id(request.id()), &request);
            let run_id = match self
                .temporal
                .client
                .start_workflow(MoneyTransfer::run, Json(&request).raw(), options)
                .await
            {
                Ok(handle) => return Ok(self.run(request, handle.run_id().map(Into::into))),
                Err(WorkflowStartError::AlreadyStarted { run_id, .. }) => run_id,
                Err(error) => return Err(self.temporal.unreachable(error)),
            };
            match self.find_run(request.id(), run_id).await? {
                Some(other) => match request.same_as(&other.request) {
                    Ok(()) => return Ok(other),
                    // The other run may be the impostor. Its debit's answer tells.
                    Err(conflict) => match other.wait(State::has_row).await {
                        Ok(Some(state)) if state.has_row() => return Err(RequestError::from(conflict).into()),
                        Ok(_) => return Err(undecided(&conflict).into()),
                        Err(_) => {}
                    },
                },
                None if Instant::now() < give_up_at => sleep(QUERY_PAUSE_GATED).await,
                None => {
                    let cause =
                        "is held by a workflow with a malformed input; start a worker, which will close it";
                    return Err(Invalid::new("id", request.id(), cause).into());
                }
            }
        }
    }

    /// The latest run under this id, running or closed, if Temporal has one with a valid input.
    pub async fn latest_run(&self, id: &TransferId) -> Result<Option<Run>, Error> {
        self.find_run(id, None).await
    }

    /// Tells a transfer's workflow of a decision, and starts one if it has none.
    pub async fn wake(&self, request: &Request, decision: &Decision) -> Result<(), Error> {
        let mut options = self.temporal.start_options(MoneyTransfer::workflow_id(request.id()), request);
        options.id_conflict_policy = WorkflowIdConflictPolicy::UseExisting;
        let (signal, payload) = signal(request, decision);
        let waking = self.temporal.client.signal_with_start_workflow(
            MoneyTransfer::run,
            Json(request).raw(),
            signal,
            payload,
            options,
        );
        waking.await.map(drop).map_err(|error| self.temporal.unreachable(error))
    }

    /// Reverses a completed transfer. `None` means that the reversal has outlasted the wait.
    pub async fn reverse(&self, reversal: &Reversal) -> Result<Option<State>, Error> {
        let mut options = self
            .temporal
            .start_options(reversal.workflow_id(), format_args!("Reverse {}", reversal.transaction_id));
        options.id_conflict_policy = WorkflowIdConflictPolicy::UseExisting;
        let starting =
            self.temporal.client.start_workflow(ReverseTransfer::run, Json(reversal).raw(), options);
        let handle = starting.await.map_err(|error| self.temporal.unreachable(error))?;
        timeout(self.temporal.wait, closed(&handle)).await.map_or(Ok(None), ending)
    }

    async fn find_run(&self, id: &TransferId, run_id: Option<String>) -> Result<Option<Run>, Error> {
        // The input is read from the history, which needs no worker.
        let first = match self.handle(id, run_id.clone()).fetch_history(Default::default()).next().await {
            None | Some(Err(WorkflowInteractionError::NotFound(_))) => return Ok(None),
            Some(event) => event.map_err(|error| self.temporal.unreachable(error))?,
        };
        let Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) = first.attributes else {
            return Ok(None);
        };
        let input = started.input.and_then(|mut input| input.payloads.pop());
        let request =
            input.and_then(|input| Request::from_json(&input.data).ok()).filter(|request| request.id() == id);
        Ok(request.map(|request| self.run(request, run_id)))
    }

    fn run(&self, request: Request, run_id: Option<String>) -> Run {
        Run {
            client: self.clone(),
            pinned: self.handle(request.id(), run_id),
            handle: self.handle(request.id(), None),
            request,
        }
    }

    fn handle(&self, id: &TransferId, run_id: Option<String>) -> Handle<MoneyTransfer> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.temporal.settings.namespace.clone())
            .workflow_id(MoneyTransfer::workflow_id(id))
            .maybe_run_id(run_id);
        Handle::new(self.temporal.client.clone(), info.build())
    }
}

impl Run {
    /// Returns false if the run has closed.
    pub async fn signal(&self, decision: &Decision) -> Result<bool, Error> {
        let (signal, payload) = signal(&self.request, decision);
        match self.handle.signal(signal, payload, Default::default()).await {
            Ok(()) => Ok(true),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
            Err(error) => Err(self.client.temporal.unreachable(error)),
        }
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
            let mut pause = if self.request.hold().is_some() { QUERY_PAUSE_GATED } else { QUERY_PAUSE_FIRST };
            loop {
                sleep(pause).await;
                pause = QUERY_PAUSE_MAX.min(pause * 2);
                if latest.is_none() && !self.client.has_worker().await {
                    return;
                }
                latest = self.state().await.or(latest.take());
                if latest.as_ref().is_some_and(&is_enough) {
                    return;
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

fn undecided(Conflict { id, field, first, .. }: &Conflict) -> RequestError {
    RequestError::IdConflict(format!(
        "a workflow with {field} \"{first}\" holds the id {id}, and its debit has not answered. This request \
         was not sent; see `remit status` for the id before sending it under another"
    ))
}

fn signal<W>(request: &Request, decision: &Decision) -> (UntypedSignal<W>, RawValue) {
    let name = match decision.action {
        Action::Cancel => "cancel_transaction_signal",
        Action::Capture => "capture_transaction_signal",
        Action::Approve => "approve_transaction_signal",
        _ => "retry_transaction_signal",
    };
    let payload = Signal {
        by: Some(decision.by.clone()),
        reason: Some(decision.why.clone()),
        ledger: Some(request.ledger()),
    };
    (UntypedSignal::new(name), Json(payload).raw())
}

/// `None` is a run that was terminated or timed out, which says nothing of the money.
fn ending(closed: Result<State, WorkflowGetResultError>) -> Result<Option<State>, Error> {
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
