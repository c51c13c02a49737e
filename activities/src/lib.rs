//! The activities: each heartbeats, calls the ledgers, and turns an error into a retry.

mod attempt;
mod outside;
mod requests;

use std::{sync::Arc, time::Duration};

use remit_domain::{Actor, Debited, Origin, Refusal, Request, Step, Transfer};
use remit_ledger::{BatchAction, Error, Ledgers};
use remit_outside::Outside;
use remit_workflows::{
    Json,
    activities::{
        Carrying, Deciding, Decisions, DecisionsRoom, Fencing, Holding, Outcome, Outcomes, Payouts, Reopened,
        Requests, Rows, definitions,
    },
};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

pub use attempt::{Attempt, AttemptObserver};

pub struct Activities {
    pub ledgers: Arc<Ledgers>,
    pub outside: Arc<Outside>,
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
        self.require_source(&ctx, ledger).await?;
        let answers = self.attempt(&ctx, self.ledgers.debit_past_locks(ledger, transfers, &origin)).await?;
        Ok(fitted(answers.into_iter().map(|answer| answer.map_or(Outcome::NoNews, outcome))))
    }

    #[activity(definition = definitions::Decide)]
    pub async fn decide(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Deciding>,
    ) -> Result<Outcomes, ActivityError> {
        let Deciding { rows, decision } = &input.0;
        let decisions = Vec::from_iter(rows.ids.iter().map(|id| (id, decision)));
        self.attempt(&ctx, self.store(&rows.ledger, &decisions, workflow(&ctx))).await.map(rows_of)
    }

    #[activity(definition = definitions::DecideEach)]
    pub async fn decide_each(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Decisions>,
    ) -> Result<Outcomes, ActivityError> {
        let decisions = Vec::from_iter(input.0.decisions.iter().map(|(id, decision)| (id, decision)));
        self.attempt(&ctx, self.store(&input.0.ledger, &decisions, workflow(&ctx))).await.map(rows_of)
    }

    #[activity(definition = definitions::Read)]
    pub async fn read(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Vec<Request>>,
    ) -> Result<Outcomes, ActivityError> {
        self.attempt(&ctx, async { Ok::<_, Error>(self.read_rows(&input.0).await) }).await
    }

    #[activity(definition = definitions::Hold)]
    pub async fn hold(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Holding>,
    ) -> Result<Outcomes, ActivityError> {
        let Holding { rows, step } = &input.0;
        let left = self
            .attempt(&ctx, async { self.ledgers.get(&rows.ledger)?.hold(&rows.ids, *step).await })
            .await?;
        Ok(fitted(left.into_iter().map(|row| row.map_or(Outcome::NoNews, |row| Outcome::Row(row.progress)))))
    }

    #[activity(definition = definitions::TimeSinceVerdict)]
    pub async fn time_since_verdict(
        self: Arc<Self>,
        ctx: ActivityContext,
        _input: Json<()>,
    ) -> Result<Json<Option<Duration>>, ActivityError> {
        self.attempt(&ctx, async { Ok::<_, Error>(Json(self.shortest_time_since_verdict().await)) }).await
    }

    #[activity(definition = definitions::CheckFraudByUrl)]
    pub async fn check_fraud_by_url(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Rows>,
    ) -> Result<Outcomes, ActivityError> {
        let check = async {
            self.outside.check_fraud(&input.0.ledger, self.rows(&input.0).await?, workflow(&ctx)).await
        };
        self.attempt(&ctx, check).await.map(rows_of)
    }

    #[activity(definition = definitions::SendPayoutByUrl)]
    pub async fn send_payout_by_url(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Payouts>,
    ) -> Result<Outcomes, ActivityError> {
        let Payouts { rows, token } = &input.0;
        let send = async {
            self.outside.send_payouts(&rows.ledger, self.rows(rows).await?, token, workflow(&ctx)).await
        };
        self.attempt(&ctx, send).await.map(rows_of)
    }

    #[activity(definition = definitions::FencePayoutByUrl)]
    pub async fn fence_payout_by_url(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Rows>,
    ) -> Result<Outcomes, ActivityError> {
        let ask = async {
            self.outside.fence_payouts(&input.0.ledger, self.rows(&input.0).await?, workflow(&ctx)).await
        };
        self.attempt(&ctx, ask).await.map(rows_of)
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
            Fencing::Debit { requests, decision, is_untried } => {
                if *is_untried {
                    self.require_source(&ctx, &requests.ledger).await?;
                }
                let origin = origin(&ctx, requests);
                let fence =
                    self.ledgers.fence_debit(&requests.ledger, &requests.transfers, &origin, decision);
                Ok(fitted(self.attempt(&ctx, fence).await?.into_iter().map(outcome)))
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
        self.require_source(&ctx, &rows.ledger).await?;
        let reopen = async {
            let ledger = self.ledgers.get(&rows.ledger)?;
            let [id] = &rows.ids[..] else {
                return Ok(Reopened::Refused("a reversal takes one transfer".into()));
            };
            let Some(original) = ledger.find(&[id]).await?.remove(0) else {
                return Ok(Reopened::Refused(format!("there is no transfer {}:{id}", rows.ledger)));
            };
            let workflow = workflow(&ctx).map(Into::into);
            let origin = Origin { sender: decision.actor(), batch: None, workflow, is_direct: false };
            Ok::<_, Error>(match ledger.open_reversal(id, decision, &origin, false).await? {
                Ok(ended) if ended.row.progress.ended_at.is_some() => {
                    Reopened::Ended(ended.into_state().into())
                }
                Ok(open) => Reopened::Row((open.row.request, open.row.progress).into()),
                Err(Refusal::NothingLeft) => Reopened::NothingLeft(Box::new(original.into())),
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

    #[activity(definition = definitions::CarryBatch)]
    pub async fn carry_batch(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: Json<Carrying>,
    ) -> Result<Json<Option<i64>>, ActivityError> {
        let Carrying { lane, cancel } = &input.0;
        let carry = async {
            if let Some(cancel) = cancel {
                let ledger = self.ledgers.get(&lane.ledger)?;
                ledger.decide_batch(&lane.batch, BatchAction::Cancel, &cancel.actor(), &cancel.why).await?;
            }
            // The run that takes over from a failed check meets the same error, and reports it.
            let check =
                |rows| async { self.outside.check_fraud(&lane.ledger, rows, workflow(&ctx)).await.ok() };
            self.ledgers.carry_batch(&lane.ledger, &lane.batch, workflow(&ctx), check).await
        };
        self.attempt(&ctx, carry).await.map(Json)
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
    fitted(transfers.into_iter().map(|transfer| Outcome::Row(transfer.progress)))
}

fn outcome(answer: Debited) -> Outcome {
    answer.map_or_else(Outcome::Conflict, |row| Outcome::Row(row.progress))
}

fn fitted(outcomes: impl IntoIterator<Item = Outcome>) -> Outcomes {
    let mut room = DecisionsRoom::default();
    let fit = |outcome| match outcome {
        Outcome::Row(mut row) => {
            if room.fit(&mut row) {
                Outcome::Row(row)
            } else {
                Outcome::Abridged(row)
            }
        }
        other => other,
    };
    Json(outcomes.into_iter().map(fit).collect())
}
