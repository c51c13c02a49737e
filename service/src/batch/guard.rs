//! Refusing a file that would pay what has been paid: different rows under a used id, or much
//! the same rows under a new one.

use remit_domain::{BatchId, Time};
use remit_files::{Faults, Input};
use remit_ledger::{BatchRow, Lane};
use serde::Serialize;
use utoipa::ToSchema;

use super::plan::Plan;
use crate::{Caller, Error, Result, Service, discretion::describe_conflict};

/// Another batch that has made some of the same payments, or may yet.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Overlap {
    pub batch: BatchId,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub rows: usize,
    /// It is refused unless repeats are allowed.
    pub is_repeat: bool,
}

impl From<remit_ledger::Overlap> for Overlap {
    fn from(remit_ledger::Overlap { batch, created_at, rows, is_repeat }: remit_ledger::Overlap) -> Self {
        Self { batch, created_at, rows, is_repeat }
    }
}

impl Overlap {
    pub(super) fn refusal(self, rows: i64) -> Error {
        Error::BatchRepeats { repeated: self.rows, rows, batch: self.batch, created_at: self.created_at }
    }
}

/// `stored` has the lanes that the ledgers have under the plan's id.
pub(super) async fn check(
    service: &Service,
    caller: &Caller,
    plan: &Plan,
    stored: &[Lane],
    file: Input<'_>,
    allows_repeat: bool,
) -> Result<Vec<Overlap>> {
    if stored.iter().any(|lane| lane.fingerprint != plan.fingerprint) {
        return Err(Error::BatchChanged { batch: plan.id.clone() });
    }
    let mut found = Vec::new();
    for (name, lane) in &plan.lanes {
        // Each batch that came after such a lane was compared with it.
        let is_running = |it: &Lane| it.has_pages && !it.is_paused;
        if !stored.iter().any(|it| it.ledger == *name && (is_running(it) || it.stopped_at.is_some())) {
            found.extend(service.known_ledgers.get(name)?.overlaps(&plan.id, Some(&lane.payments)).await?);
        }
    }
    // Storing a batch that has all its pages does nothing, and resuming it is checked by itself.
    let is_stored = stored.iter().filter(|lane| lane.has_pages).count() == plan.lanes.len();
    let overlaps = judge(found, plan.rows, allows_repeat || is_stored)?;
    if plan.has_own_ids && stored.is_empty() {
        check_own_ids(service, caller, plan, file, allows_repeat).await?;
    }
    Ok(overlaps)
}

/// Adds up what each ledger has found of each batch, and refuses a repeat.
pub(super) fn judge(
    found: Vec<remit_ledger::Overlap>,
    rows: i64,
    allows_repeat: bool,
) -> Result<Vec<Overlap>> {
    let mut overlaps = Vec::<Overlap>::new();
    for found in found {
        match overlaps.iter_mut().find(|known| known.batch == found.batch) {
            Some(known) => {
                known.rows += found.rows;
                known.is_repeat |= found.is_repeat;
            }
            None => overlaps.push(found.into()),
        }
    }
    match overlaps.iter().find(|overlap| overlap.is_repeat && !allows_repeat) {
        Some(repeat) => Err(repeat.clone().refusal(rows)),
        None => Ok(overlaps),
    }
}

/// An id that its ledger has for something else is a fault of the file. So is any used id in a file
/// that is meant to pay again, since its row would pay nothing.
async fn check_own_ids(
    service: &Service,
    caller: &Caller,
    plan: &Plan,
    file: Input<'_>,
    allows_repeat: bool,
) -> Result<()> {
    let mut faults = Faults::default();
    for (name, lane) in &plan.lanes {
        for page in plan.pages(lane) {
            let rows = page?.rows()?;
            let ids: Vec<_> = rows.iter().map(|row| row.1.id()).collect();
            for (BatchRow(line, request), first) in
                rows.iter().zip(service.known_ledgers.get(name)?.find(&ids).await?)
            {
                let Some(first) = first else { continue };
                match request.same_as(&first.request) {
                    Err(conflict) => {
                        faults.add(*line, describe_conflict(&conflict, caller.may_see(&first.into())))
                    }
                    Ok(()) if allows_repeat => faults
                        .add(*line, format!("id {} was sent before, and would not pay again", request.id())),
                    Ok(()) => {}
                }
            }
        }
    }
    faults.into_result(file).map_err(Error::RowIdsUsed)
}
