//! A payout has no slot in a ledger of ours, so its row stands in for one.

use std::time::Duration;

use crate::{Answer, CLAIM_TIME, Note, Payout, Reason, Refusal, Sending, Step, Stop, Time, Transfer};

impl Transfer {
    pub(super) fn start_sending(&mut self, token: &str, now: Time) -> Result<(), Refusal> {
        let may_send = self.progress.step() == Step::SendPayout;
        let deadline_at = self.progress.deadline_at(&self.request);
        let payout =
            self.progress.controls.payout.as_mut().filter(|_| may_send).ok_or(Refusal::NotThatStep)?;
        // Half the key's lifetime leaves room for a slow send and for clocks that differ.
        let key_is_safe_until = now + Duration::from_secs(payout.key_lifetime_seconds) / 2;
        let until = deadline_at.min(key_is_safe_until);
        payout.sending =
            Some(Sending { token: token.into(), since: now, until, claimed_until: None, ask_at: None });
        Ok(())
    }

    pub(super) fn renew_claim(&mut self, token: &str, now: Time) {
        if self.progress.may_send(token, now)
            && let Some(sending) = self.sending_mut()
        {
            sending.claimed_until = Some(sending.until.min(now + CLAIM_TIME));
        }
    }

    /// The bank could not say, so sends are over and it is left alone for a while.
    pub(super) fn ask_later(&mut self, now: Time) {
        if let Some(sending) = self.sending_mut() {
            (sending.claimed_until, sending.ask_at) = (None, Some(now + sending.ask_pause(now)));
        }
    }

    /// Of a payout whose outcome is unknown.
    pub(super) fn sending_mut(&mut self) -> Option<&mut Sending> {
        self.progress.controls.payout.as_mut()?.sending.as_mut().filter(|_| self.progress.slot.is_none())
    }

    /// A fence on a key that the bank has forgotten holds whether or not it paid, so it proves nothing.
    pub(super) fn hear_bank(&mut self, answer: Answer, reference: &Note, now: Time) -> Result<(), Refusal> {
        let since = self.progress.sending().ok_or(Refusal::NotSent)?.since;
        let forgotten_at = since + Duration::from_secs(self.sent_payout()?.key_lifetime_seconds);
        if answer == Answer::Fenced && forgotten_at <= now {
            return Err(Refusal::KeyForgotten);
        }
        self.learn_payout(answer, reference, now)
    }

    fn learn_payout(&mut self, answer: Answer, reference: &Note, now: Time) -> Result<(), Refusal> {
        let stored = self.progress.slot;
        let payout = self.sent_payout()?;
        if let Some(stored) = stored {
            payout.contradicted |= (stored == Answer::Applied) != (answer == Answer::Applied);
            return Ok(());
        }
        payout.reference = Some(reference.clone()).filter(|reference| !reference.is_empty());
        let rejection = (answer != Answer::Applied).then_some(Reason::PayoutRejected);
        self.see_slot(answer, rejection, now);
        Ok(())
    }

    pub(super) fn resolve(&mut self, paid: bool, reference: &Note, now: Time) -> Result<(), Refusal> {
        // An attempt that started at the last moment may run this much longer.
        let until = self.progress.sending().ok_or(Refusal::NotSent)?.until + self.request.patience();
        if !paid && now < until {
            return Err(Refusal::StillSending(until));
        }
        self.learn_payout(if paid { Answer::Applied } else { Answer::Rejected }, reference, now)
    }

    /// The bank has sent the money back. That happens once, whatever reference comes with a repeat.
    pub(super) fn book_return(&mut self, now: Time) -> Result<(), Refusal> {
        let progress = &mut self.progress;
        if progress.controls.payout.is_none() || !progress.was_paid() {
            return Err(Refusal::NotPaidOut);
        }
        if progress.undoing().is_none() {
            progress.stop = Some(Stop { reason: Reason::PayoutReturned, at: now });
        }
        Ok(())
    }

    fn sent_payout(&mut self) -> Result<&mut Payout, Refusal> {
        let payout = self.progress.controls.payout.as_deref_mut();
        payout.filter(|payout| payout.sending.is_some()).ok_or(Refusal::NotSent)
    }
}
