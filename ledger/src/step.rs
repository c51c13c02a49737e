//! Taking one step: read what it needs into [`Books`], run the rules in memory, and store the result.
//!
//! A step is first tried with no lock and no open transaction, in two round trips. The store then fails
//! if anything that the step changes has changed since it was read, and the step is taken again in a
//! transaction that locks before it reads. After such a race a ledger locks from the start for a while,
//! so a hot account costs few wasted tries.

use std::{
    collections::HashMap,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use remit_domain::{AccountId, Books, Broken, LedgerName, Time, Transfer, TransferId};
use sqlx::PgConnection;

use crate::{Cause, Error, Ledger, accounts, batches, connection::until_unraced, rows, slots, store};

/// For this long after a read, the time is taken from what the database's clock said then.
const GLANCE_AGE_MAX: Duration = Duration::from_millis(250);
const LOCKING_STEPS_AFTER_A_RACE: u32 = 100;

/// What a step is sure to need. Whatever else it reaches for is read when it does.
#[derive(Default)]
pub(crate) struct Step<'a> {
    /// Rows that exist.
    pub rows: Vec<&'a TransferId>,
    /// Rows as the caller has just seen them. A step that takes no locks need not read them again.
    pub seen: Vec<&'a Transfer>,
    pub accounts: Vec<&'a AccountId>,
    /// Ids that probably have no row yet, or with `slots_of` no slot of that source ledger.
    pub new_ids: Vec<&'a TransferId>,
    pub slots_of: Option<&'a LedgerName>,
    pub workflow: Option<&'a str>,
    /// Fail as `Locked` after a short wait, so that the caller can set the locked rows aside.
    pub is_brief: bool,
}

/// The books, and what storing them needs to know of how they were read.
#[derive(Default)]
pub(crate) struct Reading {
    pub books: Books,
    pub account_versions: HashMap<AccountId, i64>,
    /// Whether the ledger has events written.
    pub notifies: bool,
}

/// What the last read said of the ledger as a whole.
#[derive(Clone, Copy)]
pub(crate) struct Glance {
    at: Instant,
    pub now: Time,
    notifies: bool,
}

pub(crate) trait Rules<T>: Fn(&mut Books) -> Result<T, Broken> + Sync {}
impl<T, F: Fn(&mut Books) -> Result<T, Broken> + Sync> Rules<T> for F {}

impl Ledger {
    pub(crate) async fn take<T>(&self, step: &Step<'_>, rules: &impl Rules<T>) -> Result<T, Error> {
        let locks = self.locking_steps.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        let mut taken =
            if locks { Err(self.error(Cause::Raced)) } else { self.try_step(step, rules, false).await };
        if matches!(taken, Err(Error { cause: Cause::Raced, .. })) {
            if !locks {
                self.locking_steps.store(LOCKING_STEPS_AFTER_A_RACE, Relaxed);
            }
            taken = until_unraced(|| self.try_step(step, rules, true)).await;
        }
        let (answer, books) = taken?;
        if let Some(observer) = &self.options.observer {
            books.changes().for_each(|change| observer(&change));
        }
        Ok(answer)
    }

    /// What [`Ledger::take`] would answer now. It locks nothing and writes nothing.
    pub(crate) async fn rehearse_step<T>(&self, step: &Step<'_>, rules: &impl Rules<T>) -> Result<T, Error> {
        self.on_connection(async |db, _| Ok(self.run(db, step, rules, false).await?.0)).await
    }

    /// The last read, if that was a moment ago, with its time brought up to date.
    pub(crate) fn glance(&self) -> Option<Glance> {
        let glance = (*self.glance.lock().expect("no holder panics"))?;
        let age = Duration::from_micros(glance.at.elapsed().as_micros() as u64);
        (age < GLANCE_AGE_MAX).then(|| Glance { now: glance.now + age, ..glance })
    }

    async fn try_step<T>(
        &self,
        step: &Step<'_>,
        rules: &impl Rules<T>,
        locks: bool,
    ) -> Result<(T, Books), Error> {
        let work = async |db: &mut PgConnection, lock_wait: Duration| {
            let (answer, reading) = self.run(db, step, rules, locks).await?;
            let notifies = reading.notifies || self.options.has_webhook;
            store::store(db, &reading, step.slots_of, notifies, lock_wait).await?;
            Ok((answer, reading.books))
        };
        let work = async |db: &mut PgConnection, lock_wait: Duration| match locks {
            true => {
                crate::connection::in_transaction(db, lock_wait, async |tx| work(tx.db, lock_wait).await)
                    .await
            }
            false => work(db, lock_wait).await,
        };
        if step.is_brief { self.on_connection_briefly(work).await } else { self.on_connection(work).await }
    }

    async fn run<T>(
        &self,
        db: &mut PgConnection,
        step: &Step<'_>,
        rules: &impl Rules<T>,
        locks: bool,
    ) -> Result<(T, Reading), Cause> {
        let mut reading = Reading::default();
        reading.books.workflow = step.workflow.map(Into::into);
        let mut ids = step.rows.clone();
        // A row that is newer than the glance is read again, and the clock with it.
        let is_older = |glance: &Glance| step.seen.iter().all(|row| row.progress.created_at <= glance.now);
        match self.glance().filter(|glance| !locks && is_older(glance)) {
            Some(Glance { now, notifies, .. }) => {
                (reading.books.now, reading.notifies) = (now, notifies);
                let seen = step.seen.iter().map(|row| (row.request.id().clone(), Some((*row).clone())));
                reading.books.transfers.extend(seen);
            }
            None => ids.extend(step.seen.iter().map(|row| row.request.id())),
        }
        let unread_now = reading.books.now;
        rows::read_into(db, &mut reading, &ids, locks).await?;
        if !step.accounts.is_empty() || !step.new_ids.is_empty() {
            let knows_any = accounts::read_into(db, &mut reading, &step.accounts, step, locks).await?;
            match step.slots_of {
                Some(source) if knows_any => {
                    reading.books.slots = slots::read(db, source, &step.new_ids).await?
                }
                Some(_) => {}
                // These rows are only read. Locking them now would be out of order.
                None if knows_any => rows::read_into(db, &mut reading, &step.new_ids, false).await?,
                None => step
                    .new_ids
                    .iter()
                    .for_each(|id| _ = reading.books.transfers.entry((*id).clone()).or_default()),
            }
        }
        if reading.books.now != unread_now {
            let glance = Glance { at: Instant::now(), now: reading.books.now, notifies: reading.notifies };
            *self.glance.lock().expect("no holder panics") = Some(glance);
        }
        // The store fails a step that lets a row of a stopped batch go on, so only its next try need ask.
        let stopped =
            if locks { batches::stopped_rows(db, &self.name, &reading.books).await? } else { Vec::new() };
        loop {
            for (id, cancel) in &stopped {
                _ = reading.books.decide(id, cancel, &self.options.policy.review)?;
            }
            let answer = rules(&mut reading.books);
            if reading.books.was_enough() {
                return Ok((answer?, reading));
            }
            reading.books.undo();
            let ids = std::mem::take(&mut reading.books.unread_transfers);
            rows::read_into(db, &mut reading, &Vec::from_iter(&ids), locks).await?;
            let names = std::mem::take(&mut reading.books.unread_accounts);
            if !names.is_empty() {
                accounts::read_into(db, &mut reading, &Vec::from_iter(&names), &Step::default(), locks)
                    .await?;
            }
        }
    }
}
