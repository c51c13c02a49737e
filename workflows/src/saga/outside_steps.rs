//! The steps that a fraud service or a bank answers.

use std::time::Duration;

use remit_domain::{Action, Decision, Gate, Progress, Sending};

use super::Saga;
use crate::{
    Json,
    calls::{Call, Retry, now, time_until},
    outside::{self, Outside, PayoutOrder},
    run::HasRun,
};

const ASK_TIME: Duration = Duration::from_secs(60);
const ASK_WAIT_MAX: Duration = Duration::from_secs(300);

impl<W: HasRun> Saga<'_, W> {
    pub(super) async fn check_fraud(&self, row: &Progress) {
        let Some(Gate::Fraud { task_queue, timeout_seconds, .. }) = row.controls.gates.first() else {
            unreachable!("the step is that of the first gate");
        };
        let call = Call::new(Retry::For(Duration::from_secs(*timeout_seconds)), "Ask the fraud service");
        let asking = self.ctx.execute_activity(
            Outside::check_fraud,
            Json(self.request.clone()),
            call.on_queue(task_queue),
        );
        if let Some(reply) = self.unless(|_| true, &call.token, asking).await {
            self.push(outside::verdict(reply.ok()));
        }
    }

    /// Sends only if the row gives this run the right to. Whatever happens, later steps only ask.
    pub(super) async fn send_payout(&self) {
        let token = self.ctx.uuid4();
        self.push(Decision::automatic(Action::Send { token: token.clone() }, ""));
        self.store_decisions().await;
        let (amount, target) = (self.request.amount, &self.request.target_account_id);
        // Each decision that comes meanwhile is stored, and the row then says whether to go on.
        while let row = self.row()
            && let Some(sending) = row.sending().filter(|sending| sending.token == token)
            && row.stop.is_none()
            && row.slot.is_none()
            && now(self.ctx) < sending.until
        {
            let call = Call::new(
                Retry::For(time_until(self.ctx, sending.until)),
                format_args!("Pay {amount} to {target}"),
            );
            let paying = self.ctx.execute_activity(
                Outside::send_payout,
                self.order(sending),
                call.on_queue(rail(&row)),
            );
            if let Some(reply) = self.unless(|_| true, &call.token, paying).await {
                if let Some(outcome) = reply.ok().as_ref().and_then(outside::payout_outcome) {
                    self.push(outcome);
                }
                return;
            }
            self.store_decisions().await;
        }
    }

    /// Asks the bank to stop the payout or say that it is paid. While it can do neither, this
    /// never refunds and never pays again: it asks again, less and less often.
    pub(super) async fn ask_bank(&self, row: &Progress) {
        let sending = row.sending().expect("the step follows a send");
        let call = Call::new(Retry::For(ASK_TIME), "Ask the bank to stop the payout or confirm it");
        let reply = self
            .ctx
            .execute_activity(Outside::fence_payout, self.order(sending), call.on_queue(rail(row)))
            .await;
        if let Some(outcome) = reply.ok().as_ref().and_then(outside::payout_outcome) {
            self.push(outcome);
            self.store_decisions().await;
        }
        if self.row().slot.is_some() {
            return;
        }
        self.push(Decision::automatic(Action::Stuck, "the bank cannot say whether it paid"));
        self.store_decisions().await;
        if self.row().slot.is_none() {
            let age = (now(self.ctx) - sending.since).to_std().unwrap_or_default();
            self.sleep((age / 2).clamp(Duration::from_secs(1), ASK_WAIT_MAX), "Wait before asking again")
                .await;
        }
    }

    fn order(&self, sending: &Sending) -> Json<PayoutOrder> {
        let key = format!("{}:{}", self.request.ledger(), self.request.id());
        Json(PayoutOrder { key, send_before: sending.until, request: self.request.clone() })
    }
}

fn rail(row: &Progress) -> &str {
    &row.controls.payout.as_ref().expect("the step is a payout's").task_queue
}
