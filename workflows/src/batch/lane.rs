//! The rows of a batch that share a source ledger: debited together and in order, then carried on
//! by target ledger, so that one that is down holds up no other.

use std::collections::BTreeMap;

use remit_domain::{Action, BatchId, Decision, LedgerName, Step};
use temporalio_sdk::{WorkflowContext, workflows::join_all};

use super::{
    MoneyTransferBatch, handover,
    row::{Row, learn, pick},
};
use crate::{
    activities::{Requests, Rows},
    calls::{Call, Retry, now, sender, temporal_cancel, time_until},
};

/// Children started in one workflow task.
const HANDOVERS_MAX: usize = 100;

pub(super) struct Lane<'a> {
    ctx: &'a WorkflowContext<MoneyTransferBatch>,
    ledger: LedgerName,
    batch: Option<BatchId>,
}

impl<'a> Lane<'a> {
    pub fn new(
        ctx: &'a WorkflowContext<MoneyTransferBatch>,
        ledger: LedgerName,
        batch: Option<BatchId>,
    ) -> Self {
        Self { ctx, ledger, batch }
    }

    pub async fn carry(self, mut rows: Vec<Row>) -> Vec<Row> {
        self.debit_or_fence(&mut rows).await;
        let mut by_target: BTreeMap<LedgerName, Vec<Row>> = BTreeMap::new();
        for row in rows {
            by_target.entry(row.request.target_account_id.ledger()).or_default().push(row);
        }
        join_all(by_target.into_values().map(|rows| self.finish(rows))).await.into_iter().flatten().collect()
    }

    async fn debit_or_fence(&self, rows: &mut [Row]) {
        let began = now(self.ctx);
        while let Some(deadline) =
            rows.iter().filter(|row| row.is_unanswered()).map(|row| row.request.deadline()).min()
        {
            let mut unanswered = pick(rows, Row::is_unanswered);
            let mut call = Call::shared(
                Retry::For(time_until(self.ctx, began + deadline)),
                self.label("Debit", &unanswered),
            );
            call.token = self.ctx.cancellation_token();
            let Err(unknown) = learn(&mut unanswered, |rows| call.debit(self.ctx, self.requests(rows))).await
            else {
                return;
            };
            // Temporal's cancel stops the debits that have not answered, and nothing that has a row.
            let cancel = temporal_cancel(self.ctx);
            let mut given_up = pick(rows, |row| {
                row.is_unanswered() && (cancel.is_some() || row.request.deadline() == deadline)
            });
            let decision = cancel.unwrap_or(Decision::automatic(Action::Expire, unknown.why));
            let call = Call::shared(Retry::Forever, self.label("Fence the debits of", &given_up));
            learn(&mut given_up, |rows| call.fence_debit(self.ctx, self.requests(rows), decision)).await.ok();
        }
    }

    async fn finish(&self, mut rows: Vec<Row>) -> Vec<Row> {
        let time = now(self.ctx);
        let was_gated: Vec<usize> =
            pick(&mut rows, Row::is_open_with_controls).iter().map(|row| row.place).collect();
        self.decide(pick(&mut rows, |row| row.has_expired(time)), Decision::automatic(Action::Expire, ""))
            .await;
        for (step, verb) in [
            (Step::Credit, "Credit"),
            (Step::TakeBack, "Take back"),
            (Step::Fence, "Fence"),
            (Step::Refund, "Refund"),
        ] {
            let mut due = pick(&mut rows, |row| row.step() == Some(step));
            let call = Call::shared(Retry::Once, self.label(verb, &due));
            if let Err(unknown) = learn(&mut due, |rows| call.step(self.ctx, step, self.ids(rows))).await
                && matches!(step, Step::Fence | Step::Refund)
            {
                self.decide(due, Decision::automatic(Action::Stuck, unknown.why)).await;
            }
        }
        let concerns_another_run =
            |row: &Row| row.needs_own_workflow() || was_gated.binary_search(&row.place).is_ok();
        for some in pick(&mut rows, concerns_another_run).chunks(HANDOVERS_MAX) {
            join_all(some.iter().map(|row| handover::hand_over(self.ctx, row))).await;
        }
        rows
    }

    /// A decision that fails is left to the next run.
    async fn decide(&self, mut rows: Vec<&mut Row>, decision: Decision) {
        let call = Call::shared(
            Retry::Once,
            self.label(&format!("Store the decision \"{}\" for", decision.action), &rows),
        );
        learn(&mut rows, |rows| call.decide(self.ctx, self.ids(rows), decision)).await.ok();
    }

    fn requests(&self, rows: &[&mut Row]) -> Requests {
        let transfers = rows.iter().map(|row| row.request.clone()).collect();
        Requests {
            ledger: self.ledger.clone(),
            batch: self.batch.clone(),
            sender: sender(self.ctx),
            transfers,
        }
    }

    fn ids(&self, rows: &[&mut Row]) -> Rows {
        Rows { ledger: self.ledger.clone(), ids: rows.iter().map(|row| row.request.id().clone()).collect() }
    }

    fn label(&self, verb: &str, rows: &[&mut Row]) -> String {
        format!("{verb} {} from {}", rows.len(), self.ledger)
    }
}
