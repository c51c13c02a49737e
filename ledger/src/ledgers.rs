//! The steps that span two ledgers.
//!
//! Each reads the rows in the source, fills slots in the target, and then tells the rows what the
//! slots hold. A crash between the last two loses nothing: the next call finds the slot filled.

use std::collections::{BTreeMap, HashMap, HashSet};

use remit_domain::{LedgerName, Step, Transfer, TransferId};
use secrecy::SecretString;

use crate::{Cause, Error, Ledger, Options, column, rows};

/// Every ledger in the settings.
pub struct Ledgers(BTreeMap<LedgerName, Ledger>);

impl Ledgers {
    pub fn new(urls: &BTreeMap<LedgerName, SecretString>, options: &Options) -> Result<Self, Error> {
        let ledgers = urls
            .iter()
            .map(|(name, url)| Ok((name.clone(), Ledger::new(name.clone(), url, options.clone())?)));
        ledgers.collect::<Result<_, _>>().map(Self)
    }

    pub fn get(&self, name: &LedgerName) -> Result<&Ledger, Error> {
        self.0
            .get(name)
            .ok_or_else(|| Error { ledger: name.clone(), cause: Cause::Unknown(name.to_ascii_uppercase()) })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Ledger> {
        self.0.values()
    }

    /// Credits each row that has an applied debit, no gate left, no stop and time to spare.
    pub async fn credit(&self, source: &LedgerName, ids: &[TransferId]) -> Result<Vec<Transfer>, Error> {
        self.fill_slots(source, ids, Step::Credit).await
    }

    /// Takes the credit back for each row that a reversal has reopened.
    pub async fn take_back(&self, source: &LedgerName, ids: &[TransferId]) -> Result<Vec<Transfer>, Error> {
        self.fill_slots(source, ids, Step::TakeBack).await
    }

    /// Fences the slot of each stopped row, or finds that it was filled first.
    pub async fn fence(&self, source: &LedgerName, ids: &[TransferId]) -> Result<Vec<Transfer>, Error> {
        self.fill_slots(source, ids, Step::Fence).await
    }

    async fn fill_slots(
        &self,
        source: &LedgerName,
        ids: &[TransferId],
        step: Step,
    ) -> Result<Vec<Transfer>, Error> {
        let source = self.get(source)?;
        let (rows, now) =
            source.transact(async |tx| Ok((rows::read(tx, column(ids, |id| &**id)).await?, tx.now))).await?;
        let mut by_target: BTreeMap<LedgerName, Vec<&Transfer>> = BTreeMap::new();
        let mut seen = HashSet::new();
        for transfer in ids.iter().filter(|id| seen.insert(*id)).filter_map(|id| rows.get(id)) {
            let is_in_time = step == Step::Fence || now < transfer.progress.deadline_at(&transfer.request);
            if transfer.progress.step() == step && is_in_time {
                by_target.entry(transfer.request.target_account_id.ledger()).or_default().push(transfer);
            }
        }
        if by_target.is_empty() {
            return rows::in_order(&rows, ids).map_err(|cause| source.error(cause));
        }
        let mut slots = Vec::new();
        for (target, transfers) in by_target {
            slots.extend(self.get(&target)?.fill_slots(&source.name, &transfers).await?);
        }
        let slots: HashMap<_, _> = slots.iter().map(|slot| (&slot.id, slot)).collect();
        let told = source.change(
            ids,
            |_| false,
            |transfer, _, now| {
                if let Some(slot) = slots.get(transfer.request.id()) {
                    transfer.see_slot(slot.attempt, slot.answer, slot.rejection, now);
                }
                Ok(())
            },
        );
        Ok(told.await?.into_iter().map(|(transfer, ())| transfer).collect())
    }
}
