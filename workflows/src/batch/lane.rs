//! The rows of a batch that share a source ledger: debited together and in order, then carried on
//! by target ledger, so that one that is down holds up no other.

use std::collections::BTreeMap;

use remit_domain::{Action, BatchId, Decision, LedgerName, Service, Step};
use temporalio_sdk::{WorkflowContext, workflows::join_all};

use super::{
    MoneyTransferBatch, handover,
    row::{Row, learn, pick},
};
use crate::{
    activities::{Requests, Rows},
    calls::{Call, Retry, now, sender, temporal_cancel, time_until},
    outside::IN_SETS,
};

pub(super) struct Lane<'a> {
    pub ctx: &'a WorkflowContext<MoneyTransferBatch>,
    pub ledger: LedgerName,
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
        let mut by_check: BTreeMap<Option<Service>, Vec<Row>> = BTreeMap::new();
        for mut row in rows {
            row.note_origin(self.ctx.workflow_id());
            let is_checked_here = row.rides_at(Step::CheckFraud) && self.ctx.patched(IN_SETS);
            by_check.entry(row.service().filter(|_| is_checked_here)).or_default().push(row);
        }
        let carry = async |(check, rows)| match check {
            Some(service) => self.check_and_finish(service, rows).await,
            None => self.finish_by_target(rows).await,
        };
        join_all(by_check.into_iter().map(carry)).await.into_iter().flatten().collect()
    }

    pub async fn finish_by_target(&self, rows: Vec<Row>) -> Vec<Row> {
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
                self.label("Debit", unanswered.len()),
            );
            call.token = self.ctx.cancellation_token();
            let Err(unknown) = learn(&mut unanswered, |rows| call.debit(self.ctx, self.requests(rows))).await
            else {
                // Those that got no answer have an account that is locked, and wait for it by themselves.
                return pick(rows, Row::is_unanswered).into_iter().for_each(|row| row.goes_alone = true);
            };
            // Temporal's cancel stops the debits that have not answered, and nothing that has a row.
            let cancel = temporal_cancel(self.ctx);
            let mut given_up = pick(rows, |row| {
                row.is_unanswered() && (cancel.is_some() || row.request.deadline() == deadline)
            });
            let decision = cancel.unwrap_or(Decision::automatic(Action::Expire, unknown.why));
            let call = Call::shared(Retry::Forever, self.label("Fence the debits of", given_up.len()));
            learn(&mut given_up, |rows| call.fence_debit(self.ctx, self.requests(rows), decision, false))
                .await
                .ok();
        }
    }

    async fn finish(&self, mut rows: Vec<Row>) -> Vec<Row> {
        let time = now(self.ctx);
        self.decide(pick(&mut rows, |row| row.has_expired(time)), Decision::automatic(Action::Expire, ""))
            .await;
        let is_payout = |row: &Row| row.rides_at(Step::SendPayout) || row.rides_at(Step::FencePayout);
        if rows.iter().any(is_payout) && self.ctx.patched(IN_SETS) {
            self.go_on_meanwhile(&mut rows).await;
            self.pay(&mut rows).await;
        }
        self.take_ledger_steps(&mut rows).await;
        handover::hand_over(self.ctx, rows.iter_mut().collect()).await;
        rows
    }

    /// Carries on the rows that need no service, so that they do not wait for those that do.
    pub async fn go_on_meanwhile(&self, rows: &mut [Row]) {
        self.take_ledger_steps(rows).await;
        let is_settled = |row: &Row| !row.rides() && row.step() != Some(Step::FencePayout);
        handover::hand_over(self.ctx, pick(rows, is_settled)).await;
    }

    async fn take_ledger_steps(&self, rows: &mut [Row]) {
        for (step, verb) in [
            (Step::Credit, "Credit"),
            (Step::TakeBack, "Take back"),
            (Step::Fence, "Fence"),
            (Step::Refund, "Refund"),
        ] {
            let mut due = pick(rows, |row| row.step() == Some(step));
            let call = Call::shared(Retry::Times(1), self.label(verb, due.len()));
            if let Err(unknown) = learn(&mut due, |rows| call.step(self.ctx, step, self.ids(rows))).await
                && matches!(step, Step::Fence | Step::Refund)
            {
                self.decide(due, Decision::automatic(Action::Stuck, unknown.why)).await;
            }
        }
    }

    /// A decision that fails is left to the next run.
    pub async fn decide(&self, mut rows: Vec<&mut Row>, decision: Decision) {
        let call = Call::shared(
            Retry::Times(1),
            self.label(&format!("Store the decision \"{}\" for", decision.action), rows.len()),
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

    pub fn ids(&self, rows: &[&mut Row]) -> Rows {
        Rows { ledger: self.ledger.clone(), ids: rows.iter().map(|row| row.request.id().clone()).collect() }
    }

    pub fn label(&self, verb: &str, count: usize) -> String {
        format!("{verb} {count} from {}", self.ledger)
    }
}
