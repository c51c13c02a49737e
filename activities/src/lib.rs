//! The activities: each heartbeats, calls the ledgers, and turns an error into a retry.

mod attempt;

use std::sync::Arc;

use remit_domain::{Conflict, Transfer};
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
        let Requests { ledger, batch, transfers, .. } = &input.0;
        // On a retry another worker may have debited already, so a missing ledger is then an outage.
        if let (Err(error), 1) = (self.ledgers.get(ledger), ctx.info().attempt) {
            let failure = ApplicationFailure::builder(error.to_string()).type_name(INVALID_REQUEST.into());
            return Err(failure.non_retryable(true).build().into());
        }
        let debit = async { self.ledgers.get(ledger)?.debit(transfers, batch.as_ref()).await };
        self.attempt(&ctx, debit).await.map(outcomes)
    }

    #[activity(definition = definitions::Decide)]
    pub async fn decide(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Deciding>,
    ) -> Result<Outcomes, ActivityError> {
        let Deciding { rows, decision } = &input.0;
        let decide = async { self.ledgers.get(&rows.ledger)?.decide(&rows.ids, decision).await };
        // The row shows whether the decision was refused.
        Ok(rows_of(self.attempt(&ctx, decide).await?.into_iter().map(|(transfer, _)| transfer).collect()))
    }

    #[activity(definition = definitions::Credit)]
    pub async fn credit(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Rows>,
    ) -> Result<Outcomes, ActivityError> {
        self.attempt(&ctx, self.ledgers.credit(&input.0.ledger, &input.0.ids)).await.map(rows_of)
    }

    #[activity(definition = definitions::Fence)]
    pub async fn fence(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Fencing>,
    ) -> Result<Outcomes, ActivityError> {
        match &input.0 {
            Fencing::Debit { requests: Requests { ledger, batch, transfers, .. }, decision } => {
                let fence = async {
                    self.ledgers.get(ledger)?.fence_debit(transfers, batch.as_ref(), decision).await
                };
                self.attempt(&ctx, fence).await.map(outcomes)
            }
            Fencing::Slot(rows) => {
                self.attempt(&ctx, self.ledgers.fence(&rows.ledger, &rows.ids)).await.map(rows_of)
            }
        }
    }

    #[activity(definition = definitions::Refund)]
    pub async fn refund(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Rows>,
    ) -> Result<Outcomes, ActivityError> {
        let refund = async { self.ledgers.get(&input.0.ledger)?.refund(&input.0.ids).await };
        self.attempt(&ctx, refund).await.map(rows_of)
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
            Ok(match ledger.decide(&rows.ids, decision).await?.remove(0) {
                (transfer, Ok(())) => Reopened::Row((transfer.request, transfer.progress).into()),
                (_, Err(refusal)) => {
                    Reopened::Refused(format!("transfer {id} cannot be reversed: {refusal}"))
                }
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
        self.attempt(&ctx, self.ledgers.take_back(&input.0.ledger, &input.0.ids)).await.map(rows_of)
    }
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
