//! How release 0.1 asked a task queue. Only runs that began such a step then come here, and this
//! can go when none of them is left.

use remit_domain::{Progress, Step};
use temporalio_sdk::WorkflowCancellationToken;

use super::Saga;
use crate::{
    Json,
    calls::{Call, Retry},
    outside::{self, Outside},
    run::HasRun,
};

impl<W: HasRun> Saga<'_, W> {
    pub(super) async fn check_fraud_as_released(&self, row: &Progress) {
        let service = row.service().expect("it is a check");
        let call = Call::new(Retry::For(service.timeout), "Ask the fraud service");
        let options = call.on_queue(&service.task_queue.unwrap_or_default(), service.timeout);
        let asking = self.ctx.execute_activity(Outside::check_fraud, Json(self.request.clone()), options);
        if let Some(reply) = self.unless(|_| true, &call.token, asking).await {
            self.push(outside::verdict(reply.ok()));
        }
    }

    pub(super) async fn send_payout_as_released(&self, may_send: impl Fn(&Progress) -> bool) {
        while may_send(&self.row()) {
            let token = WorkflowCancellationToken::new();
            let paying = outside::ask(self.ctx, Step::SendPayout, (&self.request, &self.row()), &token);
            if let Some(outcome) = self.unless(|_| true, &token, paying).await {
                return outcome.into_iter().for_each(|outcome| self.push(outcome));
            }
            self.store_decisions().await;
        }
    }
}
