//! When a transfer calls for a person, and whose approval counts.

use crate::{
    Action, Decision, Gate, LaterFields, Note, Refusal, Review, ReviewPolicy, ReviewReason, Seen, Step, Time,
    Transfer,
};

impl Review {
    pub fn new(reason: ReviewReason, detail: Note, policy: &ReviewPolicy, now: Time) -> Self {
        let owner = policy.owner.clone();
        let deadline = now + policy.within;
        Self { reason, detail, owner, since: now, deadline, overdue: false, later: LaterFields::new() }
    }
}

impl Transfer {
    /// One person sees every reason for which it is flagged, and passes them all at once.
    pub(super) fn review_if_flagged(&mut self, policy: &ReviewPolicy, now: Time) {
        let controls = &self.progress.controls;
        let mut flags = controls.gates.iter().filter_map(|gate| match gate {
            Gate::Review { reason, detail } => Some((*reason, detail)),
            _ => None,
        });
        if self.progress.step() == Step::Review
            && let Some((reason, detail)) = flags.next()
        {
            let others: String = flags.map(|(reason, detail)| format!("{reason}, {detail}; ")).collect();
            let review = Review::new(reason, format!("{others}{detail}").into(), policy, now);
            self.progress.controls.review = Some(review.into());
        }
    }

    pub(super) fn approve(&mut self, decision: &Decision, now: Time) -> Result<(), Refusal> {
        if self.progress.step() == Step::CheckFraud {
            return Err(Refusal::NoReview);
        }
        self.may_pass(Step::Review, Refusal::NoReview)?;
        self.bar_sender(decision)?;
        self.remove_gate(Step::Review, now);
        (self.progress.controls.review, self.progress.controls.unanswered_check) = (None, None);
        Ok(())
    }

    /// Whether a signal's sender cannot have seen the fraud check's verdict.
    pub(super) fn is_early(&self, seen: Seen) -> bool {
        let controls = &self.progress.controls;
        let was_checked = || controls.decisions.iter().any(|d| matches!(d.decision.action, Action::Fraud(_)));
        match self.progress.step() {
            Step::CheckFraud => true,
            Step::Review => {
                was_checked() && controls.review.as_ref().map(|r| Seen::Review(r.since)) != Some(seen)
            }
            _ => false,
        }
    }

    /// Whether the review that somebody saw is no longer the open one.
    pub(super) fn is_over(&self, seen: Seen) -> bool {
        let open = self.progress.controls.review.as_ref();
        matches!(seen, Seen::Review(since) if open.is_none_or(|open| open.since != since))
    }

    pub(super) fn bar_sender(&self, decision: &Decision) -> Result<(), Refusal> {
        match &self.progress.sender {
            Some(sender) if decision.actor().is_barred_by(sender) => Err(Refusal::OwnTransfer),
            _ => Ok(()),
        }
    }

    pub(super) fn review_if_stuck(&mut self, why: &Note, policy: &ReviewPolicy, now: Time) {
        let progress = &mut self.progress;
        let (reason, since) = match (progress.step(), progress.sending(), progress.stop) {
            (Step::FencePayout, Some(sending), _) => (ReviewReason::PayoutUnknown, sending.since),
            (Step::Fence | Step::Refund, _, stop) => {
                (ReviewReason::CompensationStuck, stop.map_or(progress.created_at, |stop| stop.at))
            }
            _ => return,
        };
        if progress.controls.review.is_none() && since + self.request.patience() <= now {
            progress.controls.review = Some(Review::new(reason, why.clone(), policy, now).into());
        }
    }
}
