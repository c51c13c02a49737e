//! Filling a row's slot in its target ledger: by a credit, a take-back or a fence. The first answer
//! stands, and it is for all the payees in that ledger together.

use super::{Books, Broken, EntryKind, posting::Purpose};
use crate::{AccountId, Answer, Currency, Money, Reason, Shares, Step, Transfer, TransferId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    /// The transfer's id, also in the slots of its reversals.
    pub id: TransferId,
    /// 0 for the credit, and n for the nth reversal's take-back.
    pub attempt: i32,
    pub target: AccountId,
    pub shares: Shares,
    pub currency: Currency,
    pub answer: Answer,
    /// Why it was rejected, and by which account.
    pub rejection: Option<(Reason, AccountId)>,
}

impl Slot {
    pub fn is_for(&self, row: &Transfer) -> bool {
        let request = &row.request;
        self.target == request.target_account_id
            && self.currency == request.amount.currency()
            && self.shares == row.slot_shares()
    }
}

impl Transfer {
    /// The id and the attempt of its slot.
    pub fn slot_key(&self) -> (TransferId, i32) {
        (self.request.reverses.as_ref().unwrap_or(self.request.id()).clone(), self.progress.attempt)
    }
}

impl Books {
    /// Takes the step of a row that is at its credit, its take-back or its fence. These books are
    /// the target's.
    pub fn fill_slot(&mut self, row: &Transfer) -> Result<Slot, Broken> {
        let (request, key) = (&row.request, row.slot_key());
        match self.slots.get(&key) {
            Some(slot) if slot.is_for(row) => return Ok(slot.clone()),
            Some(_) => return Err(Broken(format!("the slot of {} is another transfer's", request.key()))),
            None => {}
        }
        let (target, shares, currency) =
            (&request.target_account_id, row.slot_shares(), request.amount.currency());
        let (kind, sign) = match row.progress.step() {
            Step::Credit => (EntryKind::Credit, 1),
            Step::TakeBack => (EntryKind::TakeBack, -1),
            // A fence touches no account, so it gets past a credit that waits for one.
            Step::Fence => return Ok(self.keep(key, row, Answer::Fenced, None)),
            step => {
                return Err(Broken(format!("{} is at the step {step}, which has no slot", request.key())));
            }
        };
        for (payee, minor) in shares.payees(target) {
            let (account, amount) =
                (self.account(payee).ok_or(Reason::UnknownAccount), Money::part(minor, currency));
            let allowed = account
                .and_then(|it| if sign > 0 { it.may_receive(amount) } else { it.may_give_back(amount) });
            if let Err(reason) = allowed {
                return Ok(self.keep(key, row, Answer::Rejected, Some((reason, payee.clone()))));
            }
        }
        for (payee, minor) in shares.payees(target) {
            let (reference, reverses) = (request.id(), request.reverses.as_ref());
            let purpose =
                Purpose { reference, reverses, counterparty: Some(request.ledger()), sent_at: None };
            self.post(kind, payee, sign * minor, purpose)?;
        }
        Ok(self.keep(key, row, Answer::Applied, None))
    }

    fn keep(
        &mut self,
        (id, attempt): (TransferId, i32),
        row: &Transfer,
        answer: Answer,
        rejection: Option<(Reason, AccountId)>,
    ) -> Slot {
        let (target, currency) = (row.request.target_account_id.clone(), row.request.amount.currency());
        let slot = Slot { id, attempt, target, shares: row.slot_shares(), currency, answer, rejection };
        self.slots.insert((slot.id.clone(), attempt), slot.clone());
        self.written.slots.push(slot.clone());
        slot
    }
}
