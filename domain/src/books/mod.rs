//! The part of one ledger that a commit works on, in memory.
//!
//! A ledger reads rows, slots and accounts into [`Books`], takes a step here, and stores what the step
//! has [`Written`]. So every rule about money, postings included, runs without a database. A step that
//! reaches for something that has not been read notes it, and the ledger reads that and takes the step
//! again.

mod funding;
mod posting;
mod slot;
mod steps;

use std::collections::{BTreeMap, BTreeSet, HashMap, btree_map};

pub use funding::{Funding, FundingKind};
pub use posting::{Entry, EntryKind};
pub use slot::Slot;
pub use steps::Debited;

use crate::{Account, AccountId, EventKind, Progress, Time, Transfer, TransferId};

/// The books contradict themselves. Nothing may be stored, and a person must look.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Broken(pub String);

/// In each map, `None` was looked for and does not exist.
#[derive(Debug, Clone, Default)]
pub struct Books {
    pub now: Time,
    /// The workflow that takes this step, if one does.
    pub workflow: Option<String>,
    pub accounts: HashMap<AccountId, Option<Account>>,
    pub transfers: HashMap<TransferId, Option<Transfer>>,
    /// The slots of one source ledger, by id and attempt. They are read before the step.
    pub slots: HashMap<(TransferId, i32), Slot>,
    pub written: Written,
    pub unread_accounts: BTreeSet<AccountId>,
    pub unread_transfers: BTreeSet<TransferId>,
}

/// What a step has done to the books.
#[derive(Debug, Clone, Default)]
pub struct Written {
    /// What each row that has changed was before. `None` is a new row.
    pub befores: BTreeMap<TransferId, Option<Progress>>,
    pub slots: Vec<Slot>,
    pub entries: Vec<Entry>,
    /// Accounts that a later commit will post to whatever their state, and that so must not be closed.
    pub promised: BTreeSet<AccountId>,
}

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

impl Books {
    /// In order of id.
    pub fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        let befores = self.written.befores.iter();
        befores.filter_map(|(id, before)| Some(Change { before: before.as_ref(), after: self.stored(id)? }))
    }

    /// Puts the rows back as they were read, so that the step can be taken again. The accounts
    /// must be read again.
    pub fn undo(&mut self) {
        let written = std::mem::take(&mut self.written);
        for (id, before) in written.befores {
            let row = self.transfers.entry(id).or_default();
            *row = row.take().zip(before).map(|(row, progress)| Transfer {
                progress,
                revision: row.revision - 1,
                ..row
            });
        }
        for slot in written.slots {
            self.slots.remove(&(slot.id, slot.attempt));
        }
        self.unread_accounts.extend(self.accounts.drain().map(|(id, _)| id));
    }

    /// Whether the step had all that it needed. If not, its answer means nothing.
    pub fn was_enough(&self) -> bool {
        self.unread_accounts.is_empty() && self.unread_transfers.is_empty()
    }

    pub fn stored(&self, id: &TransferId) -> Option<&Transfer> {
        self.transfers.get(id)?.as_ref()
    }

    pub fn account(&mut self, id: &AccountId) -> Option<&Account> {
        if !self.accounts.contains_key(id) {
            self.unread_accounts.insert(id.clone());
        }
        self.accounts.get(id)?.as_ref()
    }

    fn transfer(&mut self, id: &TransferId) -> Option<&Transfer> {
        if !self.transfers.contains_key(id) {
            self.unread_transfers.insert(id.clone());
        }
        self.stored(id)
    }

    /// A row that must exist.
    pub fn row(&mut self, id: &TransferId) -> Result<Transfer, Broken> {
        let missing = || Broken(format!("transfer {id} has no row; was the ledger restored from a backup?"));
        self.transfer(id).cloned().ok_or_else(missing)
    }

    /// The one way in which a row is made or changed: with the postings that the change calls for.
    fn put(&mut self, mut row: Transfer) -> Result<(), Broken> {
        let id = row.request.id().clone();
        if self.stored(&id).is_some_and(|stored| stored.progress == row.progress) {
            return Ok(());
        }
        let before = self.transfers.remove(&id).flatten().map(|stored| stored.progress);
        let was_open = before.as_ref().is_none_or(|before| before.ended_at.is_none());
        if was_open && self.workflow.is_some() {
            row.progress.workflow.clone_from(&self.workflow);
        }
        self.post_change(before.as_ref(), &row)?;
        let ends_a_reversal = was_open && row.progress.ended_at.is_some() && row.progress.attempt > 0;
        if ends_a_reversal {
            self.tell_original(&row)?;
        }
        if let btree_map::Entry::Vacant(unchanged) = self.written.befores.entry(id.clone()) {
            row.revision += i32::from(unchanged.insert(before).is_some());
        }
        self.transfers.insert(id, Some(row));
        Ok(())
    }

    fn tell_original(&mut self, reversal: &Transfer) -> Result<(), Broken> {
        let Some(id) = &reversal.request.reverses else { return Ok(()) };
        // Going on lets the step find out all that it needs in one pass.
        if self.transfer(id).is_none() && !self.was_enough() {
            return Ok(());
        }
        let mut original = self.row(id)?;
        original.close_reversal(reversal, self.now);
        self.put(original)
    }
}
