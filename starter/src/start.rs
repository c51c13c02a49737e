//! Starting, joining, waking and finding the workflow of one transfer.

use std::time::Duration;

use futures::StreamExt;
use remit_domain::{Conflict, Decision, Invalid, Request, RequestError, State, TransferId};
use remit_workflows::{Json, MoneyTransfer, Reversal, ReverseTransfer};
use temporalio_client::{
    WorkflowIdConflictPolicy,
    errors::{WorkflowInteractionError, WorkflowStartError},
};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    Client, Error, Run,
    run::{ending, signal},
    temporal::closed,
};

/// A run with a malformed input closes as soon as a worker sees it.
const MALFORMED_PAUSE: Duration = Duration::from_millis(50);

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
                Ok(handle) => return Ok(Run::new(self, request, handle.run_id().map(Into::into))),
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
                None if Instant::now() < give_up_at => sleep(MALFORMED_PAUSE).await,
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
        let first =
            match self.temporal.handle(id, run_id.clone()).fetch_history(Default::default()).next().await {
                None | Some(Err(WorkflowInteractionError::NotFound(_))) => return Ok(None),
                Some(event) => event.map_err(|error| self.temporal.unreachable(error))?,
            };
        let Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) = first.attributes else {
            return Ok(None);
        };
        let input = started.input.and_then(|mut input| input.payloads.pop());
        let request =
            input.and_then(|input| Request::from_json(&input.data).ok()).filter(|request| request.id() == id);
        Ok(request.map(|request| Run::new(self, request, run_id)))
    }
}

fn undecided(Conflict { id, field, first, .. }: &Conflict) -> RequestError {
    RequestError::IdConflict(format!(
        "a workflow with {field} \"{first}\" holds the id {id}, and its debit has not answered. This request \
         was not sent; see `remit status` for the id before sending it under another"
    ))
}
