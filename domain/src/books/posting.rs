//! The one way in which money moves, and which postings each change to a row calls for.

use strum::{Display, EnumString, IntoStaticStr};

use super::{Books, Broken};
use crate::{AccountId, Answer, Currency, LedgerName, Progress, Reason, Time, Transfer, TransferId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EntryKind {
    Funding,
    Withdrawal,
    Debit,
    /// What a capture did not keep.
    Release,
    /// To the payer: its debit, or a reversal.
    Refund,
    /// To the payer: a payout that the bank sent back.
    Return,
    /// To a payee in the source's ledger: its share, or what a reversal that failed had taken.
    Split,
    SplitTakeBack,
    /// To a payee through the slot.
    Credit,
    TakeBack,
}

/// Both sides of a double entry: the account gains `amount_minor`, and the counterparty loses it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub account: AccountId,
    pub number: i64,
    /// Never before the account's last entry, even when the clock has gone back.
    pub posted_at: Time,
    pub kind: EntryKind,
    pub amount_minor: i64,
    pub balance_minor: i64,
    pub currency: Currency,
    /// The other ledger or the rail. `None` is the outside account.
    pub counterparty: Option<LedgerName>,
    pub reference: TransferId,
    pub reverses: Option<TransferId>,
}

/// What a posting is for.
pub(super) struct Purpose<'a> {
    pub reference: &'a TransferId,
    pub reverses: Option<&'a TransferId>,
    pub counterparty: Option<LedgerName>,
    /// When it was debited, if it counts against that day's total.
    pub sent_at: Option<Time>,
}

impl Books {
    pub(super) fn post_change(&mut self, before: Option<&Progress>, row: &Transfer) -> Result<(), Broken> {
        let (request, after) = (&row.request, &row.progress);
        let became = |holds: fn(&Progress) -> bool| holds(after) && !before.is_some_and(holds);
        let is_debited = became(|row| row.debit == Answer::Applied);
        let is_paid = became(Progress::was_paid);
        let is_given_back = became(|row| row.ended_at.is_some() && row.is_barred());

        let (payer, shares) = (&request.source_account_id, row.shares());
        let near = || shares.splits.iter().filter(|split| !request.is_in_slot(&split.account_id));
        let to_near =
            |kind, sign: i64| near().map(move |split| (kind, &split.account_id, sign * split.amount_minor));
        let mut postings = Vec::new();
        if request.reverses.is_some() {
            postings.extend(to_near(EntryKind::SplitTakeBack, -1).filter(|_| is_debited));
            postings.extend(is_paid.then_some((EntryKind::Refund, payer, shares.amount_minor)));
            postings.extend(to_near(EntryKind::Split, 1).filter(|_| is_given_back));
        } else {
            let held_minor = request.amount.minor();
            let is_released = became(|row| row.controls.kept.is_some());
            let is_returned =
                became(|row| row.stop.is_some_and(|stop| stop.reason == Reason::PayoutReturned));
            postings.extend(is_debited.then_some((EntryKind::Debit, payer, -held_minor)));
            postings.extend(is_released.then_some((
                EntryKind::Release,
                payer,
                held_minor - shares.amount_minor,
            )));
            postings.extend(to_near(EntryKind::Split, 1).filter(|_| is_paid));
            postings.extend(is_given_back.then_some((EntryKind::Refund, payer, shares.amount_minor)));
            postings.extend(is_returned.then_some((EntryKind::Return, payer, shares.target_minor())));
        }
        if is_debited {
            self.written.promised.extend(near().map(|split| split.account_id.clone()));
            self.written.promised.extend(request.reverses.as_ref().map(|_| payer.clone()));
        }
        for (kind, account, minor) in postings {
            let is_sent = matches!(kind, EntryKind::Debit | EntryKind::Release | EntryKind::Refund);
            let purpose = Purpose {
                reference: request.id(),
                reverses: request.reverses.as_ref(),
                counterparty: Some(request.target_account_id.ledger()),
                sent_at: (is_sent && request.reverses.is_none()).then_some(after.created_at),
            };
            self.post(kind, account, minor, purpose)?;
        }
        Ok(())
    }

    /// Posts whatever the account's state. The caller has checked what must be checked.
    pub(super) fn post(
        &mut self,
        kind: EntryKind,
        id: &AccountId,
        amount_minor: i64,
        purpose: Purpose,
    ) -> Result<(), Broken> {
        let (now, broken) =
            (self.now, || Broken(format!("account {id} cannot take the {kind} of {}", purpose.reference)));
        let Some(found) = self.accounts.get_mut(id) else {
            self.unread_accounts.insert(id.clone());
            return Ok(());
        };
        let account = found.as_mut().ok_or_else(broken)?;
        account.balance_minor = account.balance_minor.checked_add(amount_minor).ok_or_else(broken)?;
        // What comes back on the day of its debit gives its allowance back too.
        let is_today = purpose.sent_at.is_some_and(|sent_at| sent_at.date_naive() == now.date_naive());
        account.sent_minor =
            account.sent_minor_on(now).saturating_sub(if is_today { amount_minor } else { 0 });
        account.sent_on = now.date_naive();
        account.entries += 1;
        account.posted_at = account.posted_at.max(now);
        self.written.entries.push(Entry {
            account: id.clone(),
            number: account.entries,
            posted_at: account.posted_at,
            kind,
            amount_minor,
            balance_minor: account.balance_minor,
            currency: account.currency,
            counterparty: purpose.counterparty,
            reference: purpose.reference.clone(),
            reverses: purpose.reverses.cloned(),
        });
        Ok(())
    }
}
