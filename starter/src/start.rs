//! Starting, joining, waking and finding the workflow of one transfer.

use std::time::Duration;

use futures::{StreamExt, future::try_join_all};
use remit_domain::{Conflict, Invalid, LedgerName, Request, RequestError, State, TransferId};
use remit_workflows::{Json, MoneyTransfer, Reversal, ReverseTransfer};
use temporalio_client::{
    WorkflowIdConflictPolicy,
    errors::{WorkflowInteractionError, WorkflowStartError},
};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use tokio::time::{Instant, sleep, timeout};

use crate::{Client, Error, Run, run::ending, temporal::closed};

/// A run with a malformed input closes as soon as a worker sees it.
const MALFORMED_PAUSE: Duration = Duration::from_millis(50);

impl Client {
    /// Starts a transfer's own workflow, or joins it if it is running with the same request.
    pub async fn start(&self, request: Request) -> Result<Run, Error> {
        request.check()?;
        Ok(self.start_or_join(request).await?.0)
    }

    /// Has a transfer's workflow read its row again, and starts one if it has none. It decides nothing.
    pub async fn wake(&self, request: &Request) -> Result<(), Error> {
        let in_ledger = MoneyTransfer::workflow_id_in(&request.ledger(), request.id());
        if self.temporal.signal(&in_ledger, request, None).await? {
            return Ok(());
        }
        // A new run begins by reading the row. One that has closed meanwhile has seen it end.
        if let (run, false) = self.start_or_join(request.clone()).await? {
            self.temporal.signal(&run.workflow_id, request, None).await?;
        }
        Ok(())
    }

    /// The latest run of a transfer, running or closed, if Temporal has one with a valid input.
    /// With no ledger, it is that of whichever transfer holds the bare id.
    pub async fn latest_run(
        &self,
        ledger: Option<&LedgerName>,
        id: &TransferId,
    ) -> Result<Option<Run>, Error> {
        let found =
            workflow_ids(ledger, id).into_iter().map(|workflow_id| self.find_run(workflow_id, id, None));
        let mut runs = try_join_all(found).await?.into_iter().flatten().collect::<Vec<_>>();
        runs.retain(|run| ledger.is_none_or(|ledger| *ledger == run.request.ledger()));
        if let [_, in_ledger] = &runs[..]
            && !in_ledger.is_running().await?
        {
            runs.pop();
        }
        Ok(runs.pop())
    }

    /// The run, and whether it is new.
    async fn start_or_join(&self, request: Request) -> Result<(Run, bool), Error> {
        let give_up_at = Instant::now() + self.temporal.wait;
        let in_ledger = MoneyTransfer::workflow_id_in(&request.ledger(), request.id());
        let mut workflow_id = MoneyTransfer::workflow_id(request.id());
        loop {
            let options = self.temporal.start_options(workflow_id.clone(), &request);
            let starting =
                self.temporal.client.start_workflow(MoneyTransfer::run, Json(&request).raw(), options);
            let run_id = match starting.await {
                Ok(run) => {
                    return Ok((Run::new(self, request, workflow_id, run.run_id().map(Into::into)), true));
                }
                Err(WorkflowStartError::AlreadyStarted { run_id, .. }) => run_id,
                Err(error) => return Err(self.temporal.unreachable(error)),
            };
            match self.find_run(workflow_id.clone(), request.id(), run_id).await? {
                Some(other) if other.request.ledger() != request.ledger() && workflow_id != in_ledger => {
                    workflow_id.clone_from(&in_ledger);
                }
                Some(other) => match request.same_as(&other.request) {
                    Ok(()) => return Ok((other, false)),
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

    async fn find_run(
        &self,
        workflow_id: String,
        id: &TransferId,
        run_id: Option<String>,
    ) -> Result<Option<Run>, Error> {
        // The input is read from the history, which needs no worker.
        let first = match self
            .temporal
            .handle(&workflow_id, run_id.clone())
            .fetch_history(Default::default())
            .next()
            .await
        {
            None | Some(Err(WorkflowInteractionError::NotFound(_))) => return Ok(None),
            Some(event) => event.map_err(|error| self.temporal.unreachable(error))?,
        };
        let Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) = first.attributes else {
            return Ok(None);
        };
        let input = started.input.and_then(|mut input| input.payloads.pop());
        let request =
            input.and_then(|input| Request::from_json(&input.data).ok()).filter(|request| request.id() == id);
        Ok(request.map(|request| Run::new(self, request, workflow_id, run_id)))
    }
}

fn workflow_ids(ledger: Option<&LedgerName>, id: &TransferId) -> Vec<String> {
    let in_ledger = ledger.map(|ledger| MoneyTransfer::workflow_id_in(ledger, id));
    [MoneyTransfer::workflow_id(id)].into_iter().chain(in_ledger).collect()
}

fn undecided(Conflict { id, field, first, .. }: &Conflict) -> RequestError {
    RequestError::IdConflict(format!(
        "a workflow with {field} \"{first}\" holds the id {id}, and its debit has not answered. This request \
         was not sent; see `remit status` for the id before sending it under another"
    ))
}
