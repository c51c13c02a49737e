//! A reversal is a row of its own that runs its original backwards.
//!
//! Its first commit takes from the payees in the source's ledger, and claims its amounts on the
//! original. Its slot takes from the other payees. Its last commit pays the payer if that slot was
//! applied, and otherwise gives back what the first took. The claims are made under the original's
//! lock, so racing reversals never exceed what a payee got.

use super::Rejection;
use crate::{
    AccountId, Answer, Conflict, Decision, Money, Origin, Part, Reason, Refusal, Request, Shares, Split,
    Stop, Time, Transfer, TransferId,
};

/// Each is in the original's state, which must fit in Temporal's payloads.
const PARTIAL_REVERSALS_MAX: i32 = 1000;

impl Transfer {
    /// What a new reversal would take back from each payee.
    pub(crate) fn reversible(&self, part: Option<&Part>) -> Result<Shares, Refusal> {
        if self.request.reverses.is_some() {
            return Err(Refusal::IsReversal);
        }
        if !self.progress.was_paid() {
            return Err(Refusal::NotCompleted);
        }
        let reversals = self.progress.controls.reversals.clone().unwrap_or_default();
        let mut left = self.shares().plus(&reversals.claimed, -1);
        if self.progress.failure_reason() == Some(Reason::PayoutReturned) {
            left.amount_minor -= left.target_minor();
        }
        let shares = match asked(part)? {
            _ if left.amount_minor == 0 => return Err(Refusal::NothingLeft),
            None => left,
            Some(_) if reversals.count >= PARTIAL_REVERSALS_MAX => return Err(Refusal::TooManyReversals),
            Some((amount_minor, splits)) => left.carve(amount_minor, splits, &self.request)?,
        };
        if self.progress.controls.payout.is_some() && shares.target_minor() > 0 {
            return Err(Refusal::IsPayout);
        }
        Ok(shares)
    }

    /// Claims `shares`, and returns the reversal's row.
    pub(crate) fn open_reversal(
        &mut self,
        id: &TransferId,
        shares: Shares,
        decision: &Decision,
        origin: &Origin,
        now: Time,
    ) -> Self {
        let reversals = self.progress.controls.reversals.get_or_insert_default();
        reversals.count += 1;
        reversals.claimed = reversals.claimed.plus(&shares, 1);
        let Request { source_account_id: source, target_account_id: target, amount, .. } =
            self.request.clone();
        let request = Request {
            splits: shares.splits,
            deadline_seconds: self.request.deadline_seconds,
            reverses: Some(self.request.id().clone()),
            ..Request::new(id.clone(), source, target, Money::part(shares.amount_minor, amount.currency()))
        };
        let mut reversal = Self::new(request, origin, now);
        reversal.progress.attempt = reversals.count;
        // With nothing to take in the target's ledger, there is no slot to wait for.
        reversal.progress.slot = (reversal.slot_shares().amount_minor == 0).then_some(Answer::Applied);
        reversal.record(decision.clone(), now);
        self.record(decision.clone(), now);
        reversal
    }

    pub(crate) fn reject_reversal(&mut self, (reason, account): Rejection, now: Time) {
        self.progress.slot = None;
        self.refuse(Answer::Rejected, reason, now);
        self.blame(account);
    }

    /// Tells the original that one of its reversals has ended.
    pub(crate) fn close_reversal(&mut self, reversal: &Self, now: Time) {
        let total_minor = self.shares().amount_minor;
        let reversals = self.progress.controls.reversals.get_or_insert_default();
        reversals.failure =
            reversal.progress.failure_reason().map(|reason| (reason, reversal.refuser().clone()));
        if reversal.progress.was_paid() {
            reversals.reversed_minor += reversal.request.amount.minor();
        } else {
            reversals.claimed = reversals.claimed.plus(&reversal.shares(), -1);
            reversals.failed += 1;
        }
        if reversals.reversed_minor == total_minor {
            self.progress.stop = Some(Stop { reason: Reason::Reversed, at: now });
        }
    }

    /// Whether this row is the reversal that is being asked for again under its id.
    pub(crate) fn is_reversal_of(&self, original: &Request, part: Option<&Part>) -> Result<(), Refusal> {
        let describe = |part: Option<&Part>| match asked(part)? {
            Some((amount_minor, splits)) => Ok::<_, Refusal>(
                Shares::of_payees(amount_minor, splits, original)?.describe(original.amount.currency()),
            ),
            None => Ok("all that is left".into()),
        };
        let (id, kind) = (self.request.id(), Request::kind(self.request.reverses.as_ref()));
        Conflict::check(id, "kind", kind, Request::kind(Some(original.id()))).map_err(Box::new)?;
        let first = self.progress.controls.decisions.first().and_then(|first| first.decision.part.as_ref());
        Ok(Conflict::check(id, "amount", describe(first)?, describe(part)?).map_err(Box::new)?)
    }

    fn refuser(&self) -> &AccountId {
        self.progress.controls.refused_by.as_ref().unwrap_or(&self.request.target_account_id)
    }
}

/// The amount and the splits, or `None` for all that is left.
fn asked(part: Option<&Part>) -> Result<Option<(i64, &[Split])>, Refusal> {
    let splits = part.and_then(|part| part.splits.as_deref()).unwrap_or_default();
    match part.and_then(|part| part.amount_minor) {
        Some(amount_minor) => Ok(Some((amount_minor, splits))),
        None if splits.is_empty() => Ok(None),
        None => Err(Refusal::BadAmounts("splits are carved out of an amount, so give the amount too".into())),
    }
}
