//! Passing gates and stopping.
//!
//! The clock acts before any decision does, so a capture that comes after the hold's expiry loses
//! even when no run has noticed the expiry yet. Nothing passes after a stop.

use crate::{
    Action, Answer, Decided, Decision, Gate, Reason, Refusal, ReviewPolicy, Step, Stop, Time, Transfer,
    Verdict,
};

/// Past this many decisions, those that change nothing are no longer stored.
const REMARKS_MAX: usize = 200;

impl Transfer {
    /// Applies a decision and stores who took it, when and why. Repeating one changes nothing and
    /// is not refused. The row may change even on a refusal, because time may have run out.
    pub fn decide(&mut self, decision: &Decision, policy: &ReviewPolicy, now: Time) -> Result<(), Refusal> {
        self.expire(policy, now);
        self.apply(decision, policy, now)?;
        // When the bank may next be asked is no decision, and so is not recorded.
        match &decision.action {
            Action::Send { token } => self.renew_claim(token, now),
            Action::Stuck => self.ask_later(now),
            Action::Retry => self.sending_mut().into_iter().for_each(|sending| sending.ask_at = None),
            _ => {}
        }
        Ok(())
    }

    fn apply(&mut self, decision: &Decision, policy: &ReviewPolicy, now: Time) -> Result<(), Refusal> {
        let before = self.progress.clone();
        let is_repeat = decision.action.is_among(&before.controls.decisions);
        match &decision.action {
            Action::Expire => {}
            Action::Retry if self.check_again(now) => {}
            Action::Retry | Action::Ignore { .. } if self.progress.ended_at.is_some() => {}
            Action::Retry | Action::Ignore { .. } => self.remark(decision.clone(), now),
            Action::Stuck => self.review_if_stuck(&decision.why, policy, now),
            Action::Cancel if !is_repeat && decision.seen.is_some_and(|seen| self.is_over(seen)) => {
                return Err(Refusal::NoReview);
            }
            Action::Cancel => self.cancel(now)?,
            Action::Capture => self.capture(decision.part.as_ref(), is_repeat, now)?,
            Action::Fraud(verdict) => self.judge(*verdict, decision, policy, now)?,
            _ if is_repeat => {}
            Action::Approve if decision.seen.is_some_and(|seen| self.is_early(seen)) => {
                let why = "it was sent before the fraud check's verdict could be seen; send it again";
                self.ignore(decision, why, now);
            }
            Action::Approve => self.approve(decision, now)?,
            Action::Send { token } => self.start_sending(token, now)?,
            Action::Payout { answer, reference } => self.hear_bank(*answer, reference, now)?,
            Action::Resolve { paid, reference } => {
                self.bar_sender(decision)?;
                self.resolve(*paid, reference, now)?;
            }
            Action::Return { .. } => self.book_return(now)?,
            Action::Acknowledge => self.acknowledge(decision, now)?,
            // A reversal makes a row, so `Books::reverse` takes it.
            Action::Reverse { .. } => return Err(Refusal::NotThatStep),
        }
        if self.progress != before
            && self.progress.controls.decisions.len() == before.controls.decisions.len()
        {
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
        if self.progress.attempt > 0 {
            return Err(Refusal::IsReversal);
        }
        if self.progress.was_paid() {
            return Err(Refusal::TooLate);
        }
        if !self.is_stopped() {
            self.stop(Reason::Cancelled, now);
        }
        Ok(())
    }

    /// Shows that a signal did nothing, since its sender gets no answer.
    pub fn ignore(&mut self, signal: &Decision, why: impl ToString, now: Time) {
        let action = Action::Ignore { signal: signal.action.to_string().into() };
        self.remark(Decision::by(&signal.actor(), action, why.to_string()), now);
    }

    /// Stores a decision that changes nothing else.
    pub(super) fn remark(&mut self, decision: Decision, now: Time) {
        let decisions = &self.progress.controls.decisions;
        if decisions.len() < REMARKS_MAX && decisions.last().is_none_or(|last| last.decision != decision) {
            self.record(decision, now);
        }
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

    pub(super) fn may_pass(&self, step: Step, if_absent: Refusal) -> Result<(), Refusal> {
        if !self.progress.controls.gates.iter().any(|gate| gate.step() == step) {
            return Err(if_absent);
        }
        if self.is_stopped() { Err(Refusal::TooLate) } else { Ok(()) }
    }

    pub(super) fn remove_gate(&mut self, step: Step, now: Time) {
        self.progress.controls.gates.retain(|gate| gate.step() != step);
        self.progress.controls.ready_at = Some(now);
    }

    pub(super) fn stop(&mut self, reason: Reason, now: Time) {
        self.progress.stop = Some(Stop { reason, at: now });
        if let Some(sending) = self.sending_mut() {
            (sending.claimed_until, sending.ask_at) = (None, None);
            return;
        }
        self.progress.controls.review = None;
        // No send can start after this commit, so for an unsent payout the stop is the fence.
        if self.progress.controls.payout.is_some() {
            self.see_slot(Answer::Fenced, None, now);
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.progress.stop.is_some() || self.progress.ended_at.is_some()
    }

    pub(super) fn record(&mut self, decision: Decision, at: Time) {
        self.progress.controls.decisions.push(Decided { at, decision: Decision { seen: None, ..decision } });
    }
}
