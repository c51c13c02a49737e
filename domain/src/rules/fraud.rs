//! The fraud check's gate and its verdicts.

use std::time::Duration;

use crate::{Decision, Gate, Reason, Refusal, ReviewPolicy, ReviewReason, Step, Time, Transfer, Verdict};

/// How long a fraud check may wait for a run to ask, beyond the service's own timeout.
const BACKLOG_MAX: Duration = Duration::from_secs(3600);

impl Gate {
    pub(super) fn fraud(task_queue: Option<String>, timeout_seconds: u64, now: Time) -> Self {
        let until = now + Duration::from_secs(timeout_seconds) + BACKLOG_MAX;
        Self::Fraud { task_queue, timeout_seconds, until }
    }
}

impl Transfer {
    pub(super) fn judge(
        &mut self,
        verdict: Verdict,
        decision: &Decision,
        policy: &ReviewPolicy,
        now: Time,
    ) -> Result<(), Refusal> {
        let is_awaited = self.may_pass(Step::CheckFraud, Refusal::NotThatStep);
        if verdict == Verdict::Deny && is_awaited.is_err() {
            self.deny_late(decision, now);
            return Ok(());
        }
        is_awaited?;
        let check = self.progress.controls.gates.remove(0);
        self.progress.controls.ready_at = Some(now);
        let mut flag = |reason| {
            self.progress.controls.gates.insert(0, Gate::Review { reason, detail: decision.why.clone() });
        };
        match verdict {
            Verdict::Allow => {}
            Verdict::Review => flag(ReviewReason::FraudReview),
            Verdict::Unavailable => {
                flag(ReviewReason::FraudUnavailable);
                self.progress.controls.unanswered_check = Some(check.into());
            }
            Verdict::Deny => self.stop(Reason::FraudDenied, now),
        }
        self.review_if_flagged(policy, now);
        Ok(())
    }

    /// A denial that comes after the check was given up on stops whatever can still be stopped, and
    /// is stored either way.
    fn deny_late(&mut self, decision: &Decision, now: Time) {
        if !self.is_stopped() {
            self.stop(Reason::FraudDenied, now);
        } else if !decision.action.is_among(&self.progress.controls.decisions) {
            self.record(decision.clone(), now);
        }
    }

    /// Puts a check that got no answer back in place of its review. Any other review stays.
    pub(super) fn check_again(&mut self, now: Time) -> bool {
        let is_in_review = self.progress.step() == Step::Review;
        let controls = &mut self.progress.controls;
        let Some(Gate::Fraud { task_queue, timeout_seconds, .. }) =
            controls.unanswered_check.take_if(|_| is_in_review).map(|check| *check)
        else {
            return false;
        };
        controls.gates[0] = Gate::fraud(task_queue, timeout_seconds, now);
        controls.review = None;
        true
    }
}
