//! Passing gates and stopping.
//!
//! The clock acts before any decision does, so a capture that comes after the hold's expiry loses
//! even when no run has noticed the expiry yet. Nothing passes after a stop.

use crate::{
    Action, Answer, Decided, Decision, Gate, Reason, Refusal, ReviewPolicy, ReviewReason, Status, Step, Stop,
    Time, Transfer, Verdict,
};

impl Transfer {
    /// Applies a decision and stores who took it, when and why. Repeating one changes nothing and
    /// is not refused. The row may change even on a refusal, because time may have run out.
    pub fn decide(&mut self, decision: &Decision, policy: &ReviewPolicy, now: Time) -> Result<(), Refusal> {
        self.expire(policy, now);
        self.apply(decision, policy, now)
    }

    fn apply(&mut self, decision: &Decision, policy: &ReviewPolicy, now: Time) -> Result<(), Refusal> {
        let before = self.progress.clone();
        let is_repeat = decision.action.is_among(&before.controls.decisions);
        match &decision.action {
            Action::Expire => {}
            Action::Retry => return self.retry(decision, now),
            Action::Stuck => self.review_if_stuck(&decision.why, policy, now),
            Action::Cancel => self.cancel(now)?,
            _ if is_repeat => {}
            Action::Capture => self.pass(Step::Hold, Refusal::NoHold, now)?,
            Action::Approve => self.approve(now)?,
            Action::Fraud(verdict) => self.judge(*verdict, decision, policy, now)?,
            Action::Send { token } => self.start_sending(token, now)?,
            Action::Payout { answer, reference } => self.hear_bank(*answer, reference, now)?,
            Action::Resolve { paid, reference } => self.resolve(*paid, reference, now)?,
            Action::Reverse { .. } => self.reopen(now)?,
            Action::Acknowledge => return self.acknowledge(decision, now),
        }
        if self.progress != before {
            self.record(decision.clone(), now);
        }
        Ok(())
    }

    fn expire(&mut self, policy: &ReviewPolicy, now: Time) {
        let expired = |why| Decision::automatic(Action::Expire, why);
        for gate in self.progress.controls.gates.clone() {
            if self.is_stopped() || gate.until().is_none_or(|until| now < until) {
                continue;
            }
            match gate {
                Gate::Hold { .. } => {
                    self.stop(Reason::HoldExpired, now);
                    self.record(expired("the hold ran out"), now);
                }
                Gate::Delay { .. } => {
                    self.remove_gate(Step::Delay, now);
                    self.record(expired("the delay is over"), now);
                }
                Gate::Fraud { .. } => {
                    let unasked =
                        Decision::automatic(Action::Fraud(Verdict::Unavailable), "no answer in time");
                    self.apply(&unasked, policy, now).expect("an open fraud gate takes a verdict");
                }
                Gate::Review { .. } => {}
            }
        }
        let has_deadline = matches!(self.progress.step(), Step::Credit | Step::SendPayout | Step::TakeBack);
        if has_deadline && self.progress.deadline_at(&self.request) <= now {
            self.stop(Reason::DeadlineExceeded, now);
            self.record(expired("the deadline passed"), now);
        }
        if self.progress.step() == Step::FencePayout
            && self.progress.sending().is_some_and(|sending| sending.until <= now)
        {
            self.review_if_stuck(&"the bank has not answered".into(), policy, now);
        }
        if let Some(review) = &mut self.progress.controls.review {
            review.overdue |= review.deadline <= now;
        }
    }

    fn cancel(&mut self, now: Time) -> Result<(), Refusal> {
        if self.progress.status() == Status::Completed || self.progress.attempt > 0 {
            return Err(Refusal::TooLate);
        }
        if !self.is_stopped() {
            self.stop(Reason::Cancelled, now);
        }
        Ok(())
    }

    fn approve(&mut self, now: Time) -> Result<(), Refusal> {
        if self.progress.step() == Step::CheckFraud {
            return Err(Refusal::NoReview);
        }
        self.pass(Step::Review, Refusal::NoReview, now)?;
        self.progress.controls.review = None;
        Ok(())
    }

    fn retry(&mut self, decision: &Decision, now: Time) -> Result<(), Refusal> {
        let last = self.progress.controls.decisions.last();
        if self.progress.ended_at.is_none() && last.is_none_or(|last| last.decision != *decision) {
            self.record(decision.clone(), now);
        }
        Ok(())
    }

    fn acknowledge(&mut self, decision: &Decision, now: Time) -> Result<(), Refusal> {
        let progress = &self.progress;
        // Only `reconcile` can see a missing credit, so any row that has had a slot may have one.
        let may_be_broken = if progress.controls.payout.is_some() {
            progress.is_contradicted()
        } else {
            progress.slot.is_some()
        };
        if progress.ended_at.is_none() || !may_be_broken {
            return Err(Refusal::NoBreak);
        }
        self.record(decision.clone(), now);
        Ok(())
    }

    fn judge(
        &mut self,
        verdict: Verdict,
        decision: &Decision,
        policy: &ReviewPolicy,
        now: Time,
    ) -> Result<(), Refusal> {
        let passed = self.pass(Step::CheckFraud, Refusal::NotThatStep, now);
        // A denial that comes after the check was given up on still stops whatever waits at a gate.
        if verdict != Verdict::Deny || self.is_stopped() || self.progress.controls.gates.is_empty() {
            passed?;
        }
        match verdict {
            Verdict::Allow => {}
            Verdict::Review => self.flag(ReviewReason::FraudReview, &decision.why),
            Verdict::Unavailable => self.flag(ReviewReason::FraudUnavailable, &decision.why),
            Verdict::Deny => self.stop(Reason::FraudDenied, now),
        }
        self.review_if_flagged(policy, now);
        Ok(())
    }

    fn reopen(&mut self, now: Time) -> Result<(), Refusal> {
        let progress = &mut self.progress;
        match progress.status() {
            _ if progress.controls.payout.is_some() => return Err(Refusal::IsPayout),
            Status::Completed => {
                progress.attempt += 1;
                (progress.slot, progress.stop, progress.ended_at) = (None, None, None);
                progress.controls.ready_at = Some(now);
            }
            // A reversal is under way, or has succeeded.
            _ if progress.attempt > 0 => {}
            _ => return Err(Refusal::NotCompleted),
        }
        Ok(())
    }

    fn pass(&mut self, step: Step, if_absent: Refusal, now: Time) -> Result<(), Refusal> {
        if !self.progress.controls.gates.iter().any(|gate| gate.step() == step) {
            return Err(if_absent);
        }
        if self.is_stopped() {
            return Err(Refusal::TooLate);
        }
        self.remove_gate(step, now);
        Ok(())
    }

    fn remove_gate(&mut self, step: Step, now: Time) {
        self.progress.controls.gates.retain(|gate| gate.step() != step);
        self.progress.controls.ready_at = Some(now);
    }

    fn stop(&mut self, reason: Reason, now: Time) {
        self.progress.stop = Some(Stop { reason, at: now });
        if self.progress.sending().is_some() {
            return;
        }
        self.progress.controls.review = None;
        // No send can start after this commit, so for an unsent payout the stop is the fence.
        if self.progress.controls.payout.is_some() {
            self.see_slot(0, Answer::Fenced, None, now);
        }
    }

    fn is_stopped(&self) -> bool {
        self.progress.stop.is_some() || self.progress.ended_at.is_some()
    }

    pub(super) fn record(&mut self, decision: Decision, at: Time) {
        self.progress.controls.decisions.push(Decided { at, decision });
    }
}
