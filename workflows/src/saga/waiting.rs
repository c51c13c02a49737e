//! Waiting for a call, a time or a person, whichever comes first.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use futures::{
    FutureExt,
    future::{Either, select},
};
use remit_domain::{Action, Decision, Progress};
use temporalio_sdk::{WaitConditionOptions, WorkflowCancellationToken};

use super::Saga;
use crate::{
    calls::{temporal_cancel, time_until, timer},
    run::HasRun,
};

impl<W: HasRun> Saga<'_, W> {
    pub(super) async fn wait_at_gate(&self, row: &Progress) {
        let Some(expires_at) = row.expires_at(&self.request) else {
            return self.decided(|_| true).await;
        };
        // The ledger's clock may be behind Temporal's, so a time that has passed is not asked about in a tight loop.
        let wait = Some(time_until(self.ctx, expires_at)).filter(|wait| !wait.is_zero());
        if self.sleep(wait.unwrap_or(Duration::from_secs(1)), &format!("Wait: {}", row.step())).await {
            self.push(Decision::automatic(Action::Expire, ""));
        }
    }

    /// Returns false if a decision came first.
    pub(super) async fn sleep(&self, duration: Duration, label: &str) -> bool {
        let token = WorkflowCancellationToken::new();
        self.unless(|_| true, &token, timer(self.ctx, duration, label, &token)).await.is_some()
    }

    /// Awaits `work` and stores the decisions that come meanwhile, for as long as the row `goes_on`.
    pub(super) async fn storing_while<T>(
        &self,
        goes_on: impl Fn(&Progress) -> bool,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let mut work = pin!(work);
        while goes_on(&self.row()) {
            if let Either::Left((result, _)) = select(&mut work, pin!(self.decided(|_| true))).await {
                return Some(result);
            }
            self.store_decisions().await;
        }
        None
    }

    /// Awaits `work`, unless a decision that `interrupts` picks comes first. The work is then
    /// asked to stop but may still happen, which the fences make harmless.
    pub(super) async fn unless<T>(
        &self,
        interrupts: impl Fn(&Action) -> bool,
        token: &WorkflowCancellationToken,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        match select(pin!(work), pin!(self.decided(interrupts))).await {
            Either::Left((result, _)) => Some(result),
            Either::Right(_) => {
                token.cancel();
                None
            }
        }
    }

    async fn decided(&self, wanted: impl Fn(&Action) -> bool) {
        while self.waiting(&wanted).is_none() {
            // Until Temporal's own cancel has been seen, it ends this wait too.
            let token = if self.has_seen_cancel.get() {
                WorkflowCancellationToken::new()
            } else {
                self.ctx.cancellation_token()
            };
            let options = WaitConditionOptions::builder().cancellation_token(token).build();
            let has_one = |workflow: &W| workflow.get().waiting(&wanted).is_some();
            select(self.hear_late_verdicts(), pin!(self.ctx.wait_condition_with_options(has_one, options)))
                .await;
        }
    }

    /// Never ends. A denial becomes a waiting decision.
    fn hear_late_verdicts(&self) -> impl Future<Output = ()> + Unpin {
        poll_fn(|cx| {
            self.late_verdicts.borrow_mut().retain_mut(|reply| {
                let Poll::Ready(verdict) = reply.poll_unpin(cx) else { return true };
                verdict
                    .into_iter()
                    .filter(|verdict| verdict.action.is_denial())
                    .for_each(|denial| self.push(denial));
                false
            });
            Poll::Pending
        })
    }

    pub(super) fn waiting(&self, wanted: impl Fn(&Action) -> bool) -> Option<Decision> {
        if let Some(cancel) = temporal_cancel(self.ctx)
            && !self.has_seen_cancel.replace(true)
        {
            self.push(cancel);
        }
        self.ctx.state(|workflow| workflow.get().waiting(wanted).cloned())
    }

    pub(super) fn push(&self, decision: Decision) {
        self.ctx.state_mut(|workflow| workflow.get_mut().push(decision));
    }
}
