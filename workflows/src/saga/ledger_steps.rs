//! The steps that the ledgers answer.

use remit_domain::{
    Action, Decision, Money, Progress, RequestError, Review, ReviewPolicy, ReviewReason, Step,
};

use super::Saga;
use crate::{
    activities::{INVALID_REQUEST, Outcome, Requests, Rows},
    calls::{Call, Retry, Unknown, now, sender, time_until},
    run::HasRun,
};

impl<W: HasRun> Saga<'_, W> {
    /// Debits, or on a cancel or at the deadline fences the debit. Either way the row then exists.
    pub(super) async fn debit_or_fence(&self) -> Result<Progress, RequestError> {
        let request = &self.request;
        let requests = Requests {
            ledger: request.ledger(),
            batch: None,
            sender: sender(self.ctx),
            transfers: vec![request.clone()],
        };
        let (amount, source) = (request.amount, &request.source_account_id);
        let mut gave_up = Decision::automatic(Action::Expire, "the debit did not answer");
        let is_untried = self.waiting(is_cancel).is_some();
        if !is_untried {
            let call = Call::new(Retry::For(request.deadline()), format_args!("Take {amount} from {source}"));
            match self.unless(is_cancel, &call.token, call.debit(self.ctx, requests.clone())).await {
                Some(Ok(outcomes)) => return only(outcomes),
                Some(Err(unknown)) if unknown.is(INVALID_REQUEST) => return Err(invalid(&unknown)),
                Some(Err(unknown)) => gave_up.why = unknown.why,
                None => {}
            }
        }
        let decision = self.waiting(is_cancel).unwrap_or(gave_up);
        loop {
            let call = Call::new(Retry::Forever, format_args!("Keep a late debit from {source}"));
            match call.fence_debit(self.ctx, requests.clone(), decision.clone(), is_untried).await {
                Ok(outcomes) => return only(outcomes),
                Err(unknown) if unknown.is(INVALID_REQUEST) => return Err(invalid(&unknown)),
                Err(_) => {}
            }
        }
    }

    /// Credits or takes back, for as long as the deadline allows and nobody cancels.
    pub(super) async fn go_forward(&self, row: &Progress) {
        let retry = Retry::For(time_until(self.ctx, row.deadline_at(&self.request)));
        let call = match row.step() {
            Step::TakeBack => Call::new(retry, format_args!("Take back the payment of {}", self.payees(row))),
            _ => Call::new(retry, format_args!("Give {}", self.payees(row))),
        };
        if let Some(Ok(outcomes)) =
            self.unless(may_stop, &call.token, call.step(self.ctx, row.step(), self.rows())).await
        {
            self.learn_from(outcomes);
        }
        if self.row().step() == row.step() && self.waiting(may_stop).is_none() {
            self.push(Decision::automatic(Action::Expire, ""));
        }
    }

    /// Fences or refunds. This never gives up: when it stays stuck it calls for a person and slows down.
    pub(super) async fn compensate(&self, row: &Progress) {
        let (source, target) = (&self.request.source_account_id, &self.request.target_account_id);
        let amount = Money::part(row.shares(&self.request).amount_minor, self.request.amount.currency());
        let retry = self.retry_while_patient(row);
        let call = match row.step() {
            Step::Fence => Call::new(retry, format_args!("Keep a late step from {target}")),
            _ if row.attempt > 0 && row.is_barred() => Call::new(retry, "Call the reversal off"),
            _ => Call::new(retry, format_args!("Return {amount} to {source}")),
        };
        let is_retry = |action: &Action| matches!(action, Action::Retry | Action::Expire);
        match self.unless(is_retry, &call.token, call.step(self.ctx, row.step(), self.rows())).await {
            Some(Ok(outcomes)) => self.learn_from(outcomes),
            Some(Err(unknown)) => self.push(Decision::automatic(Action::Stuck, unknown.why)),
            None => {}
        }
    }

    /// Stores each waiting decision. Every step needs the source ledger, so none is lost by waiting for it.
    pub(super) async fn store_decisions(&self) {
        // After the ending only a bank's word still matters: it may contradict that ending.
        let matters =
            |action: &Action| self.row().ended_at.is_none() || matches!(action, Action::Payout { .. });
        while let Some(decision) = self.waiting(matters) {
            let row = self.row();
            let retry = if row.controls.review.is_some() {
                Retry::Slowly
            } else {
                Retry::For(self.request.patience())
            };
            let call = Call::new(retry, format_args!("Store the decision: {}", decision.action));
            match call.decide(self.ctx, self.rows(), decision.clone()).await {
                Ok(outcomes) => {
                    self.ctx.state_mut(|workflow| workflow.get_mut().stored(&decision));
                    self.learn_from(outcomes);
                }
                Err(unknown) if self.is_stopping(&row, &decision) => self.show_stuck(row, unknown),
                Err(_) => {}
            }
        }
    }

    fn is_stopping(&self, row: &Progress, decision: &Decision) -> bool {
        let has_run_out = row.step() != Step::Delay
            && row.expires_at(&self.request).is_some_and(|expires_at| expires_at <= now(self.ctx));
        row.stop.is_some() || is_cancel(&decision.action) || has_run_out
    }

    /// The source ledger cannot store the call for a person, so only the query shows it.
    fn show_stuck(&self, mut row: Progress, unknown: Unknown) {
        let review = Review::new(
            ReviewReason::CompensationStuck,
            unknown.why,
            &ReviewPolicy::default(),
            now(self.ctx),
        );
        row.controls.review.get_or_insert(review.into());
        self.learn(row);
    }

    /// Who gets what, for a label.
    pub(super) fn payees(&self, row: &Progress) -> String {
        let (shares, currency) = (row.shares(&self.request), self.request.amount.currency());
        let payees = shares.payees(&self.request.target_account_id);
        Vec::from_iter(payees.map(|(payee, minor)| format!("{} to {payee}", Money::part(minor, currency))))
            .join(", ")
    }

    fn retry_while_patient(&self, row: &Progress) -> Retry {
        match (row.stop, &row.controls.review) {
            (Some(stop), None) => Retry::For(time_until(self.ctx, stop.at + self.request.patience())),
            _ => Retry::Slowly,
        }
    }

    pub(super) fn rows(&self) -> Rows {
        Rows { ledger: self.request.ledger(), ids: vec![self.request.id().clone()] }
    }

    pub(super) fn learn_from(&self, outcomes: Vec<Outcome>) {
        self.learn(only(outcomes).expect("only a debit can conflict"));
    }
}

fn is_cancel(action: &Action) -> bool {
    *action == Action::Cancel
}

/// A wake may be the news of a cancel that is in the ledger already.
fn may_stop(action: &Action) -> bool {
    matches!(action, Action::Cancel | Action::Expire) || action.is_denial()
}

fn invalid(unknown: &Unknown) -> RequestError {
    RequestError::InvalidRequest(unknown.why.to_string())
}

fn only(mut outcomes: Vec<Outcome>) -> Result<Progress, RequestError> {
    match outcomes.pop().expect("an activity answers for each transfer") {
        Outcome::Row(row) => Ok(row),
        Outcome::Conflict(conflict) => Err(conflict.into()),
        Outcome::Abridged(_) | Outcome::NoNews => unreachable!("a step returns a lone row whole"),
    }
}
