//! The steps after the debit that need only the ledgers. This is the one piece of code that takes
//! them, for a single workflow, a shared one and a direct caller alike.
//!
//! A credit, a take-back or a fence fills slots in the target, and then tells the rows what the slots
//! hold. A crash between the two loses nothing: the next call finds the slot filled.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::OnceLock,
};

use futures::future::join_all;
use remit_domain::{Books, LedgerName, Step, Transfer, TransferId};
use secrecy::SecretString;

use crate::{
    Cause, Error, Ledger, Named, Options, column,
    first_try::FraudCheck,
    locks::{ForEach, IfLocked},
    slots::{filling, slot_accounts},
    step,
};

/// The steps that [`Ledgers::take`] takes, in the order in which a row can come to them.
pub const LEDGER_STEPS: [Step; 4] = [Step::Credit, Step::TakeBack, Step::Fence, Step::Refund];

/// Every ledger in the settings.
pub struct Ledgers {
    by_name: BTreeMap<LedgerName, Ledger>,
    pub(crate) fraud_check: OnceLock<FraudCheck>,
}

impl Ledgers {
    pub fn new(urls: &BTreeMap<LedgerName, SecretString>, options: &Options) -> Result<Self, Error> {
        let ledgers = urls
            .iter()
            .map(|(name, url)| Ok((name.clone(), Ledger::new(name.clone(), url, options.clone())?)));
        Ok(Self { by_name: ledgers.collect::<Result<_, _>>()?, fraud_check: OnceLock::new() })
    }

    pub fn get(&self, name: &LedgerName) -> Result<&Ledger, Error> {
        self.by_name
            .get(name)
            .ok_or_else(|| Error { ledger: name.clone(), cause: Cause::Unknown(name.to_ascii_uppercase()) })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Ledger> {
        self.by_name.values()
    }

    /// Takes `step` for each row that is at it and has time to spare. Returns all the rows, in order.
    pub async fn take(
        &self,
        step: Step,
        source: &LedgerName,
        ids: &[TransferId],
        workflow: Option<&str>,
    ) -> Result<Vec<Transfer>, Error> {
        let source = self.get(source)?;
        let ids = source.spell(Named::Transfer, &Vec::from_iter(ids)).await?;
        let read = step::Step { rows: column(&ids, AsRef::as_ref), ..step::Step::default() };
        let rules = |books: &mut Books| {
            Ok((ids.iter().map(|id| books.row(id)).collect::<Result<_, _>>()?, books.now))
        };
        let (mut rows, now): (Vec<Transfer>, _) = source.rehearse_step(&read, &rules).await?;
        let is_late = |row: &Transfer| row.progress.deadline_at(&row.request) <= now;
        let has_deadline = matches!(step, Step::Credit | Step::TakeBack);
        let due = rows.iter().filter(|row| row.progress.step() == step && !(has_deadline && is_late(row)));
        let mut moved = Vec::new();
        for rows in by_target(due) {
            moved.extend(self.take_for(step, source, rows, workflow, IfLocked::SkipOrWait).await?);
        }
        replace(&mut rows, moved);
        Ok(rows)
    }

    /// Tries once each of the [`LEDGER_STEPS`] that these rows come to. They must have just been
    /// written or decided. A row that does not end or reach a gate is left to Temporal, at once.
    pub async fn advance(
        &self,
        source: &Ledger,
        mut rows: Vec<Transfer>,
        workflow: Option<&str>,
    ) -> Vec<Transfer> {
        for step in LEDGER_STEPS {
            let due = by_target(rows.iter().filter(|row| row.progress.step() == step));
            let moved = join_all(
                due.into_iter().map(|rows| self.take_for(step, source, rows, workflow, IfLocked::Skip)),
            )
            .await;
            // The run that takes over meets the same error, and reports it.
            replace(&mut rows, moved.into_iter().flatten().flatten().collect());
        }
        let is_left = |row: &&Transfer| row.progress.ended_at.is_none() && !row.progress.step().rests();
        source.leave_to_temporal(&Vec::from_iter(rows.iter().filter(is_left))).await;
        rows
    }

    /// `rows` are at `step`, and share a target ledger. Returns those that it has moved.
    async fn take_for(
        &self,
        step: Step,
        source: &Ledger,
        rows: Vec<&Transfer>,
        workflow: Option<&str>,
        if_locked: IfLocked,
    ) -> Result<Vec<Transfer>, Error> {
        let needs = |rows: &[_]| step::Step { seen: rows.to_vec(), workflow, ..step::Step::default() };
        if step == Step::Refund {
            let refund = ForEach {
                accounts: |row: &Transfer| row.request.debited_accounts().collect(),
                needs: &needs,
                rule: &|books, row| books.refund(row.request.id()),
            };
            return Ok(source
                .take_past_locks(&rows, refund, if_locked)
                .await?
                .into_iter()
                .flatten()
                .collect());
        }
        let fill = ForEach {
            accounts: slot_accounts,
            needs: &|rows| filling(&source.name, rows),
            rule: &|books, row| books.fill_slot(row),
        };
        let target = self.get(&rows[0].request.target_account_id.ledger())?;
        let slots = target.take_past_locks(&rows, fill, if_locked).await?;
        let (rows, slots): (Vec<_>, HashMap<_, _>) = rows
            .into_iter()
            .zip(slots)
            .filter_map(|(row, slot)| Some((row, (row.request.id(), slot?))))
            .unzip();
        let tell = ForEach {
            accounts: |row: &Transfer| row.request.debited_accounts().skip(1).collect(),
            needs: &needs,
            rule: &|books, row| books.see_slot(row.request.id(), &slots[row.request.id()]),
        };
        Ok(source.take_past_locks(&rows, tell, if_locked).await?.into_iter().flatten().collect())
    }
}

fn by_target<'a>(rows: impl Iterator<Item = &'a Transfer>) -> Vec<Vec<&'a Transfer>> {
    let (mut groups, mut seen) = (Vec::<Vec<&Transfer>>::new(), HashSet::new());
    for row in rows.filter(|row| seen.insert(row.request.id())) {
        let target = &row.request.target_account_id;
        match groups.iter_mut().find(|group| group[0].request.target_account_id.shares_ledger_with(target)) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups
}

fn replace(rows: &mut [Transfer], moved: Vec<Transfer>) {
    let moved: HashMap<_, _> = moved.iter().map(|row| (row.request.id(), row)).collect();
    for row in rows {
        if let Some(moved) = moved.get(row.request.id()) {
            (row.progress, row.revision) = (moved.progress.clone(), moved.revision);
        }
    }
}
