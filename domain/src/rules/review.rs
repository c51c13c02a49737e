//! When a transfer calls for a person.

use crate::{Gate, Note, Review, ReviewPolicy, ReviewReason, Step, Time, Transfer};

impl Review {
    pub fn new(reason: ReviewReason, detail: Note, policy: &ReviewPolicy, now: Time) -> Self {
        let owner = policy.owner.clone();
        Self { reason, detail, owner, since: now, deadline: now + policy.within, overdue: false }
    }
}

impl Transfer {
    /// Adds the review gate. If a limit has already added it, one person sees both reasons.
    pub(super) fn flag(&mut self, reason: ReviewReason, why: &Note) {
        let gates = &mut self.progress.controls.gates;
        match gates.first_mut() {
            Some(Gate::Review { reason: first, detail }) => {
                *detail = format!("{first}, {detail}; {why}").into();
                *first = reason;
            }
            _ => gates.insert(0, Gate::Review { reason, detail: why.clone() }),
        }
    }

    pub(super) fn review_if_flagged(&mut self, policy: &ReviewPolicy, now: Time) {
        if self.progress.step() == Step::Review
            && let Some(Gate::Review { reason, detail }) = self.progress.controls.gates.first()
        {
            self.progress.controls.review = Some(Review::new(*reason, detail.clone(), policy, now).into());
        }
    }

    pub(super) fn review_if_stuck(&mut self, why: &Note, policy: &ReviewPolicy, now: Time) {
        let progress = &mut self.progress;
        let (reason, since) = match (progress.step(), progress.sending(), progress.stop) {
            (Step::FencePayout, Some(sending), _) => (ReviewReason::PayoutUnknown, sending.since),
            (Step::Fence | Step::Refund, _, Some(stop)) => (ReviewReason::CompensationStuck, stop.at),
            _ => return,
        };
        if progress.controls.review.is_none() && since + self.request.patience() <= now {
            progress.controls.review = Some(Review::new(reason, why.clone(), policy, now).into());
        }
    }
}
