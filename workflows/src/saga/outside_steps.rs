//! The steps that a fraud service or a bank answers.

use std::pin::pin;

use futures::future::{Either, select};
use remit_domain::{Action, CLAIM_RENEWAL, Decision, Progress, Step};
use temporalio_sdk::WorkflowCancellationToken;

use super::Saga;
use crate::{
    calls::{Call, now, timer},
    outside::{self, IN_SETS},
    run::HasRun,
};

impl<W: HasRun> Saga<'_, W> {
    pub(super) async fn check_fraud(&self, row: &Progress) {
        let is_awaited = |row: &Progress| row.step() == Step::CheckFraud;
        if row.is_by_url(Step::CheckFraud) {
            return self.ask_by_url(Step::CheckFraud, "Ask the fraud service", is_awaited).await;
        }
        if !self.ctx.patched(IN_SETS) {
            return self.check_fraud_as_released(row).await;
        }
        let (token, timeout) =
            (WorkflowCancellationToken::new(), row.service().expect("it is a check").timeout);
        let mut reply = outside::ask(self.ctx, Step::CheckFraud, (&self.request, row), &token);
        let silence = pin!(outside::silence(self.ctx, timeout, &token));
        match self.storing_while(is_awaited, select(&mut reply, silence)).await {
            Some(Either::Left((verdict, _))) => verdict.into_iter().for_each(|verdict| self.push(verdict)),
            silent => {
                if silent.is_some() {
                    self.push(Decision::no_verdict());
                }
                self.late_verdicts.borrow_mut().push(reply);
            }
        }
        token.cancel();
    }

    /// Sends only if the row gives this run the right to. Whatever happens, later steps only ask.
    pub(super) async fn send_payout(&self, row: &Progress) {
        let sender = self.sender.get_or_init(|| self.ctx.uuid4());
        let may_send = |row: &Progress| row.may_send(sender, now(self.ctx));
        if row.is_by_url(Step::SendPayout) {
            let label = format!("Pay {}", self.payees(row));
            let goes_on = |row: &Progress| row.step() == Step::SendPayout || may_send(row);
            return self.ask_by_url(Step::SendPayout, &label, goes_on).await;
        }
        let claim = || self.push(Decision::automatic(Action::Send { token: sender.clone() }, ""));
        claim();
        self.store_decisions().await;
        if !may_send(&self.row()) {
            return;
        }
        if !self.ctx.patched(IN_SETS) {
            return self.send_payout_as_released(may_send).await;
        }
        let token = WorkflowCancellationToken::new();
        let reply = outside::ask(self.ctx, Step::SendPayout, (&self.request, &self.row()), &token);
        let renewing = pin!(async {
            loop {
                timer(self.ctx, CLAIM_RENEWAL, "Renew the claim on the payout", &token).await;
                claim();
            }
        });
        if let Some(Either::Left((Some(outcome), _)) | Either::Right((outcome, _))) =
            self.storing_while(may_send, select(reply, renewing)).await
        {
            self.push(outcome);
        }
        token.cancel();
    }

    /// Asks the bank to stop the payout or say that it is paid. While it can do neither, this
    /// never refunds and never pays again: it asks again, less and less often.
    pub(super) async fn ask_bank(&self, row: &Progress) {
        let sending = row.sending().expect("the step follows a send");
        let pause = || sending.ask_pause(now(self.ctx));
        if sending.is_claimed_by_another(self.sender.get().map_or("", |own| own), now(self.ctx)) {
            if self.sleep(pause().min(CLAIM_RENEWAL), "Wait for the run that is sending").await {
                self.push(Decision::automatic(Action::Expire, ""));
            }
            return;
        }
        if row.is_by_url(Step::FencePayout) {
            let label = "Ask the bank to stop the payout or confirm it";
            self.ask_by_url(Step::FencePayout, label, |row| row.slot.is_none()).await;
        } else if let Some(outcome) =
            outside::ask(self.ctx, Step::FencePayout, (&self.request, row), &WorkflowCancellationToken::new())
                .await
        {
            self.push(outcome);
            self.store_decisions().await;
        }
        if self.row().slot.is_some() {
            return;
        }
        self.push(Decision::payout_unknown());
        self.store_decisions().await;
        if self.row().slot.is_none() {
            self.sleep(pause(), "Wait before asking again").await;
        }
    }

    /// The activity stores what it hears. This transfer is a set of one.
    async fn ask_by_url(&self, step: Step, label: &str, goes_on: impl Fn(&Progress) -> bool) {
        let call = Call::new(Call::BY_URL, label);
        let asking = call.by_url(self.ctx, step, self.rows(), self.sender.get().map_or("", |own| own));
        match self.storing_while(goes_on, asking).await {
            Some(Ok(outcomes)) => self.learn_from(outcomes),
            Some(Err(_)) => self.push(Decision::automatic(Action::Expire, "")),
            None => call.token.cancel(),
        }
    }
}
