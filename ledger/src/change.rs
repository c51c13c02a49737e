//! Changing rows that exist: decisions, news of a slot, and refunds.

use remit_domain::{
    AccountStatus, Action, Decision, EventKind, Progress, Refusal, Step, Time, Transfer, TransferId,
};

use crate::{
    Cause, Error, Ledger,
    books::{Books, Kind, Posting},
    column, events,
    rows::{self, ById},
};

/// What one commit did to one transfer.
pub struct Change<'a> {
    /// `None` for a new row.
    pub before: Option<&'a Progress>,
    pub after: &'a Transfer,
}

impl Change<'_> {
    pub fn event(&self) -> Option<EventKind> {
        EventKind::between(self.before, &self.after.progress)
    }
}

impl Ledger {
    /// Applies one decision to each row. Returns the rows, each with whether it was refused.
    pub async fn decide(
        &self,
        ids: &[TransferId],
        decision: &Decision,
    ) -> Result<Vec<(Transfer, Result<(), Refusal>)>, Error> {
        // Reopening takes the account's lock, as closing does, so only one of them can happen.
        let reopens = matches!(decision.action, Action::Reverse { .. });
        self.change(ids, |_| reopens, |transfer, books, now| Ok(self.rule(transfer, decision, books, now)))
            .await
    }

    /// What [`Ledger::decide`] would answer now. It writes nothing.
    pub async fn rehearse_decision(
        &self,
        id: &TransferId,
        decision: &Decision,
    ) -> Result<(Transfer, Result<(), Refusal>), Error> {
        self.transact(async |tx| {
            let found = rows::read(tx, vec![id]).await?;
            let mut transfer = rows::in_order(&found, std::slice::from_ref(id))?.remove(0);
            let books = Books::lock(tx, vec![&transfer.request.source_account_id]).await?;
            let ruling = self.rule(&mut transfer, decision, &books, tx.now);
            Ok((transfer, ruling))
        })
        .await
    }

    /// Returns the debit of each row whose slot has been seen to permit it, whatever the state of
    /// the account. Other rows are left as they are.
    pub async fn refund(&self, ids: &[TransferId]) -> Result<Vec<Transfer>, Error> {
        let is_owed = |transfer: &Transfer| transfer.progress.step() == Step::Refund;
        let refunded = self.change(ids, is_owed, |transfer, books, now| {
            if transfer.refund(now) {
                let kind = Kind::Refund { debited_at: transfer.progress.created_at };
                books.post(Posting::in_source(kind, &transfer.request), now)?;
            }
            Ok(())
        });
        Ok(refunded.await?.into_iter().map(|(transfer, ())| transfer).collect())
    }

    fn rule(
        &self,
        transfer: &mut Transfer,
        decision: &Decision,
        books: &Books,
        now: Time,
    ) -> Result<(), Refusal> {
        let source = books.account(&transfer.request.source_account_id);
        let is_closed = source.is_some_and(|account| account.status == AccountStatus::Closed);
        let mut decided = transfer.clone();
        let ruling = decided.decide(decision, &self.options.policy.review, now);
        if is_closed && decided.progress.attempt > transfer.progress.attempt {
            return Err(Refusal::SourceClosed);
        }
        *transfer = decided;
        ruling
    }

    /// Locks the rows, and the source accounts of those that `needs_account` picks, then stores
    /// whatever `apply` makes of each, with its postings and its event.
    pub(crate) async fn change<T>(
        &self,
        ids: &[TransferId],
        needs_account: impl Fn(&Transfer) -> bool,
        apply: impl Fn(&mut Transfer, &mut Books, Time) -> Result<T, Cause>,
    ) -> Result<Vec<(Transfer, T)>, Error> {
        let (rows, befores, results) = self
            .transact(async |tx| {
                let mut rows = rows::lock(tx, column(ids, |id| &**id)).await?;
                let accounts = rows.values().filter(|transfer| needs_account(transfer));
                let mut books =
                    Books::lock(tx, column(accounts, |row| &*row.request.source_account_id)).await?;
                let (mut befores, mut results) = (Vec::new(), Vec::with_capacity(ids.len()));
                for id in ids {
                    let transfer = rows.get_mut(id).ok_or_else(|| rows::missing(id))?;
                    let before = transfer.progress.clone();
                    let result = apply(transfer, &mut books, tx.now)?;
                    if transfer.progress != before {
                        befores.push((id, before));
                    }
                    results.push((transfer.clone(), result));
                }
                let changes = changes(&befores, &rows);
                rows::update(tx, &column(&changes, |change| change.after)).await?;
                books.write(tx).await?;
                events::write(tx, self.options.notifies, &changes).await?;
                Ok((rows, befores, results))
            })
            .await?;
        self.observe(&changes(&befores, &rows));
        Ok(results)
    }

    pub(crate) fn observe(&self, changes: &[Change]) {
        if let Some(observer) = &self.options.observer {
            changes.iter().for_each(|change| observer(change));
        }
    }
}

fn changes<'a>(befores: &'a [(&TransferId, Progress)], rows: &'a ById) -> Vec<Change<'a>> {
    column(befores, |(id, before)| Change { before: Some(before), after: &rows[*id] })
}
