//! The activities: each heartbeats, calls the ledgers, and turns an error into a retry.

mod attempt;

use std::sync::Arc;

use remit_domain::{Actor, Conflict, Origin, Refusal, Step, Transfer};
use remit_ledger::Ledgers;
use remit_workflows::{
    Json,
    activities::{
        Deciding, Fencing, INVALID_REQUEST, Outcome, Outcomes, Reopened, Requests, Rows, definitions,
    },
};
use temporalio_macros::activities;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};

pub use attempt::{Attempt, AttemptObserver};

pub struct Activities {
    pub ledgers: Arc<Ledgers>,
    pub observer: AttemptObserver,
}

#[activities]
impl Activities {
    #[activity(definition = definitions::Debit)]
    pub async fn debit(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Requests>,
    ) -> Result<Outcomes, ActivityError> {
        let (Requests { ledger, transfers, .. }, origin) = (&input.0, origin(&ctx, &input.0));
        // On a retry another worker may have debited already, so a missing ledger is then an outage.
        if let (Err(error), 1) = (self.ledgers.get(ledger), ctx.info().attempt) {
            let failure = ApplicationFailure::builder(error.to_string()).type_name(INVALID_REQUEST.into());
            return Err(failure.non_retryable(true).build().into());
        }
        self.attempt(&ctx, self.ledgers.debit(ledger, transfers, &origin)).await.map(outcomes)
    }

    #[activity(definition = definitions::Decide)]
    pub async fn decide(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Deciding>,
    ) -> Result<Outcomes, ActivityError> {
        let Deciding { rows, decision } = &input.0;
        let decide =
            async { self.ledgers.get(&rows.ledger)?.decide(&rows.ids, decision, workflow(&ctx)).await };
        // The row shows whether the decision was refused.
        Ok(rows_of(self.attempt(&ctx, decide).await?.into_iter().map(|(transfer, _)| transfer).collect()))
    }

    #[activity(definition = definitions::Credit)]
    pub async fn credit(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Rows>,
    ) -> Result<Outcomes, ActivityError> {
        self.take(&ctx, Step::Credit, &input.0).await
    }

    #[activity(definition = definitions::Fence)]
    pub async fn fence(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Fencing>,
    ) -> Result<Outcomes, ActivityError> {
        match &input.0 {
            Fencing::Debit { requests, decision } => {
                let origin = origin(&ctx, requests);
                let fence =
                    self.ledgers.fence_debit(&requests.ledger, &requests.transfers, &origin, decision);
                self.attempt(&ctx, fence).await.map(outcomes)
            }
            Fencing::Slot(rows) => self.take(&ctx, Step::Fence, rows).await,
        }
    }

    #[activity(definition = definitions::Refund)]
    pub async fn refund(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Rows>,
    ) -> Result<Outcomes, ActivityError> {
        self.take(&ctx, Step::Refund, &input.0).await
    }

    #[activity(definition = definitions::Reopen)]
    pub async fn reopen(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Deciding>,
    ) -> Result<Json<Reopened>, ActivityError> {
        let Deciding { rows, decision } = &input.0;
        let reopen = async {
            let ledger = match self.ledgers.get(&rows.ledger) {
                Err(error) if ctx.info().attempt == 1 => return Ok(Reopened::Refused(error.to_string())),
                ledger => ledger?,
            };
            let [id] = &rows.ids[..] else {
                return Ok(Reopened::Refused("a reversal takes one transfer".into()));
            };
            if ledger.find(&[id]).await?[0].is_none() {
                return Ok(Reopened::Refused(format!("there is no transfer {}:{id}", rows.ledger)));
            }
            let workflow = workflow(&ctx).map(Into::into);
            let origin = Origin { sender: decision.actor(), batch: None, workflow, is_direct: false };
            Ok(match ledger.open_reversal(id, decision, &origin, false).await? {
                Ok(ended) if ended.row.progress.ended_at.is_some() => {
                    Reopened::Ended(ended.into_state().into())
                }
                Ok(open) => Reopened::Row((open.row.request, open.row.progress).into()),
                Err(Refusal::Conflict(conflict)) => Reopened::Conflict(*conflict),
                Err(refusal) => Reopened::Refused(format!("transfer {id} cannot be reversed: {refusal}")),
            })
        };
        self.attempt(&ctx, reopen).await.map(Json)
    }

    #[activity(definition = definitions::TakeBack)]
    pub async fn take_back(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Rows>,
    ) -> Result<Outcomes, ActivityError> {
        self.take(&ctx, Step::TakeBack, &input.0).await
    }

    async fn take(&self, ctx: &ActivityContext, step: Step, rows: &Rows) -> Result<Outcomes, ActivityError> {
        self.attempt(ctx, self.ledgers.take(step, &rows.ledger, &rows.ids, workflow(ctx))).await.map(rows_of)
    }
}

fn workflow(ctx: &ActivityContext) -> Option<&str> {
    ctx.info().workflow_id.as_deref()
}

fn origin(ctx: &ActivityContext, requests: &Requests) -> Origin {
    let (sender, workflow) = (Actor::claimed(requests.sender.clone()), workflow(ctx).map(Into::into));
    Origin { sender, batch: requests.batch.clone(), workflow, is_direct: false }
}

fn rows_of(transfers: Vec<Transfer>) -> Outcomes {
    outcomes(transfers.into_iter().map(Ok).collect())
}

fn outcomes(answers: Vec<Result<Transfer, Conflict>>) -> Outcomes {
    // Decisions have no bound on their size, so a payload that many rows share leaves them out.
    let is_shared = answers.len() > 1;
    let outcome = |answer: Result<Transfer, Conflict>| match answer {
        Ok(mut transfer) => {
            transfer.progress.controls.decisions.retain(|_| !is_shared);
            Outcome::Row(transfer.progress)
        }
        Err(conflict) => Outcome::Conflict(conflict),
    };
    Json(answers.into_iter().map(outcome).collect())
}
