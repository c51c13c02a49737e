//! The steps that a transfer's source ledger takes.

use std::collections::HashMap;

use super::{Books, Broken, Slot};
use crate::{
    Account, AccountId, AccountStatus, Action, Conflict, Decision, Money, Origin, Policy, Reason, Refusal,
    Request, ReviewPolicy, Transfer, TransferId,
};

/// The row of a request's id, unless that is another transfer's.
pub type Debited = Result<Transfer, Conflict>;

impl Books {
    /// Debits a new request. A known id gets its stored row. `far` has what could be read of the
    /// splits' accounts in the target's ledger.
    pub fn debit(
        &mut self,
        request: &Request,
        origin: &Origin,
        policy: &Policy,
        far: &HashMap<AccountId, Account>,
    ) -> Result<Debited, Broken> {
        if self.transfer(request.id()).is_none() {
            for id in request.debited_accounts() {
                self.account(id);
            }
            let account = |id: &AccountId| self.accounts.get(id).map_or_else(|| far.get(id), Option::as_ref);
            self.put(Transfer::debit(request.clone(), origin, account, policy, self.now))?;
        }
        self.answer(request)
    }

    /// Keeps a debit that has not answered from ever happening. A known id gets its stored row.
    pub fn fence_debit(
        &mut self,
        request: &Request,
        origin: &Origin,
        decision: &Decision,
    ) -> Result<Debited, Broken> {
        if self.transfer(request.id()).is_none() {
            self.put(Transfer::fenced(request.clone(), origin, decision, self.now))?;
        }
        self.answer(request)
    }

    /// The row may change even on a refusal, because time may have run out.
    pub fn decide(
        &mut self,
        id: &TransferId,
        decision: &Decision,
        policy: &ReviewPolicy,
    ) -> Result<(Transfer, Result<(), Refusal>), Broken> {
        let mut row = self.row(id)?;
        let is_new_return =
            matches!(decision.action, Action::Return { .. }) && row.progress.undoing().is_none();
        if is_new_return && row.progress.was_paid() && self.is_closed(&row.request.source_account_id) {
            return Ok((row, Err(Refusal::SourceClosed)));
        }
        let ruling = row.decide(decision, policy, self.now);
        // Whoever sent a signal hears no refusal, so the state must show it.
        if let (Some(_), Err(refusal)) = (&self.workflow, &ruling)
            && refusal.is_about_the_call()
        {
            row.ignore(decision, refusal, self.now);
        }
        self.put(row)?;
        Ok((self.row(id)?, ruling))
    }

    /// Tells a row what its slot holds.
    pub fn see_slot(&mut self, id: &TransferId, slot: &Slot) -> Result<Transfer, Broken> {
        let mut row = self.row(id)?;
        let (reason, account) = slot.rejection.clone().unzip();
        if let Some(account) = account.filter(|_| row.progress.stop.is_none()) {
            row.blame(account);
        }
        row.see_slot(slot.answer, reason, self.now);
        self.put(row)?;
        self.row(id)
    }

    /// Ends a row whose slot has answered, whatever the state of its accounts. Any other is left as it is.
    pub fn refund(&mut self, id: &TransferId) -> Result<Transfer, Broken> {
        let mut row = self.row(id)?;
        row.refund(self.now);
        self.put(row)?;
        self.row(id)
    }

    /// Opens the reversal `id` of a transfer, for the decision's part. A known id gets its stored row.
    pub fn reverse(
        &mut self,
        of: &TransferId,
        id: &TransferId,
        decision: &Decision,
        origin: &Origin,
    ) -> Result<Result<Transfer, Refusal>, Broken> {
        let (mut original, part, now) = (self.row(of)?, decision.part.as_ref(), self.now);
        if let Some(known) = self.transfer(id) {
            return Ok(known.is_reversal_of(&original.request, part).map(|()| known.clone()));
        }
        let shares = match original.reversible(part) {
            Ok(_) if self.is_closed(&original.request.source_account_id) => {
                return Ok(Err(Refusal::SourceClosed));
            }
            Ok(shares) => shares,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut reversal = original.open_reversal(id, shares, decision, origin, now);
        let request = reversal.request.clone();
        let mut rejections = Vec::new();
        for split in request.splits.iter().filter(|split| !request.is_in_slot(&split.account_id)) {
            let account = self.account(&split.account_id).ok_or(Reason::UnknownAccount);
            let amount = Money::part(split.amount_minor, request.amount.currency());
            let refused = account.and_then(|account| account.may_give_back(amount)).err();
            rejections.extend(refused.map(|reason| (reason, split.account_id.clone())));
        }
        if let Some(rejection) = rejections.into_iter().next() {
            reversal.reject_reversal(rejection, now);
        }
        self.put(original)?;
        self.put(reversal)?;
        self.row(id).map(Ok)
    }

    fn answer(&mut self, request: &Request) -> Result<Debited, Broken> {
        let row = self.row(request.id())?;
        Ok(request.same_as(&row.request).map(|()| row))
    }

    fn is_closed(&mut self, id: &AccountId) -> bool {
        self.account(id).is_some_and(|account| account.status == AccountStatus::Closed)
    }
}

impl Request {
    /// The accounts that its debit checks.
    pub fn debited_accounts(&self) -> impl Iterator<Item = &AccountId> {
        let splits = self.splits.iter().map(|split| &split.account_id);
        [&self.source_account_id]
            .into_iter()
            .chain(splits.filter(|id| id.shares_ledger_with(&self.source_account_id)))
    }
}
