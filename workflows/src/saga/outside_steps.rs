//! The steps that a fraud service or a bank answers.

use std::time::Duration;

use remit_domain::{Action, Decision, Gate, Progress, Sending};

use super::{Saga, ledger_steps::is_cancel};
use crate::{
    Json,
    calls::{Call, Retry, now, time_until},
    outside::{self, Outside, PayoutOrder},
    run::HasRun,
};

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
        let row = self.row();
        let is_unstopped = row.stop.is_none() && row.slot.is_none();
        let Some(sending) = row.sending().filter(|sending| sending.token == token && is_unstopped) else {
            return;
        };
        let time_left = time_until(self.ctx, sending.until);
        if time_left < Duration::from_secs(1) {
            return;
        }
        let (amount, target) = (self.request.amount, &self.request.target_account_id);
        let call = Call::new(Retry::For(time_left), format_args!("Pay {amount} to {target}"));
        let paying =
            self.ctx.execute_activity(Outside::send_payout, self.order(sending), call.on_queue(rail(&row)));
        let is_news = |action: &Action| is_cancel(action) || *action == Action::Retry;
        if let Some(Ok(reply)) = self.unless(is_news, &call.token, paying).await
            && let Some(outcome) = outside::payout_outcome(&reply)
        {
            self.push(outcome);
        }
    }

    /// Asks the bank to stop the payout or say that it is paid. While it can do neither, this
    /// never refunds and never pays again: it asks again, less and less often.
    pub(super) async fn ask_bank(&self, row: &Progress) {
        let sending = row.sending().expect("the step follows a send");
        let call =
            Call::new(Retry::For(self.request.patience()), "Ask the bank to stop the payout or confirm it");
        let reply = self
            .ctx
            .execute_activity(Outside::fence_payout, self.order(sending), call.on_queue(rail(row)))
            .await;
        if let Some(outcome) = reply.ok().as_ref().and_then(outside::payout_outcome) {
            return self.push(outcome);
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
