//! Paying a file. It is checked whole (`plan`, `guard`) and stored in its source ledgers, where the
//! workers pay it. All that is said of it afterwards is read from there (`view`, `report`).

mod decide;
mod flagged;
mod guard;
mod plan;
mod report;
mod summary;
mod view;

use remit_domain::BatchId;
use remit_files::{Input, Outline};
pub use remit_ledger::{BatchAction, BatchDecision, LaneFilter as BatchFilter};
use remit_ledger::{NewLane, Sealed};
use serde::Serialize;
use tokio::runtime::{Handle, RuntimeFlavor};
use utoipa::ToSchema;

use self::plan::Plan;
pub use self::{
    decide::BatchOrder,
    flagged::{FLAGGED_IDS_MAX, Passed, Unpassed},
    guard::Overlap,
    report::Reported,
    summary::Summary,
    view::{Batch, BatchStatus},
};
use crate::{Caller, Error, Permission, Result, Service, Totals};

/// A file that may be paid.
pub struct Checked {
    plan: Plan,
    allows_repeat: bool,
    sent_before: bool,
    overlaps: Vec<Overlap>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Preview {
    pub dry_run: bool,
    pub batch: BatchId,
    pub rows: i64,
    pub totals_minor: Totals,
    pub sent_before: bool,
    /// The newest batches that pay some of the same.
    pub overlaps: Vec<Overlap>,
    #[schema(value_type = Object)]
    pub file: Outline,
}

impl Checked {
    pub fn preview(&self) -> Preview {
        Preview {
            dry_run: true,
            batch: self.plan.id.clone(),
            rows: self.plan.rows,
            totals_minor: self.plan.totals.clone(),
            sent_before: self.sent_before,
            overlaps: self.overlaps.clone(),
            file: self.plan.outline.clone(),
        }
    }
}

impl Service {
    /// Writes nothing. With `allows_repeat` no overlap is refused.
    pub async fn check_batch(
        &self,
        caller: &Caller,
        file: Input<'_>,
        id: BatchId,
        options: &remit_files::Options,
        allows_repeat: bool,
    ) -> Result<Checked> {
        caller.require(Permission::Send)?;
        let (lanes, mut outages) = self.find_lanes(&id).await?;
        let id = lanes.first().map_or_else(|| id.plain(), |lane| lane.batch.clone());
        let plan = blocking(|| Plan::read(self, file, id, options))?;
        outages.retain(|outage| plan.lanes.contains_key(&outage.ledger));
        if let Some(outage) = outages.pop() {
            return Err(outage.into());
        }
        let overlaps = guard::check(self, caller, &plan, &lanes, file, allows_repeat).await?;
        Ok(Checked { plan, allows_repeat, sent_before: !lanes.is_empty(), overlaps })
    }

    /// Stores the batch, and the workers then pay it. One that is stored already is left as it is.
    pub async fn send_batch(&self, caller: &Caller, checked: Checked) -> Result<Batch> {
        caller.require(Permission::Send)?;
        let Checked { plan, allows_repeat, .. } = checked;
        let (sender, ledgers) = (caller.actor(), Vec::from_iter(plan.lanes.keys().cloned()));
        let half_stored = |why| Error::BatchHalfStored { batch: plan.id.clone(), why };
        for (place, (name, lane)) in plan.lanes.iter().enumerate() {
            let new = NewLane {
                batch: &plan.id,
                fingerprint: &plan.fingerprint,
                ledgers: &ledgers,
                file_rows: plan.rows,
                totals: &plan.totals.0,
                payments: &lane.payments,
                sender: &sender,
                allows_repeat,
            };
            // The checks are made again there, since another sender may have been quicker.
            match self.known_ledgers.get(name)?.seal_batch(&new, plan.pages(lane)).await? {
                Sealed::Stored => {}
                Sealed::IdUsed if place > 0 => {
                    return Err(half_stored(format!("{name} has different rows under this id")));
                }
                Sealed::Repeats(repeat) if place > 0 => {
                    let (rows, other) = (repeat.rows, repeat.batch);
                    return Err(half_stored(format!(
                        "{rows} rows from {name} repeat payments of the batch {other}"
                    )));
                }
                Sealed::IdUsed => return Err(Error::BatchChanged { batch: plan.id.clone() }),
                Sealed::Repeats(repeat) => return Err(Overlap::from(repeat).refusal(plan.rows)),
            }
        }
        self.read_batch(&plan.id, &ledgers).await
    }
}

/// Reading a file takes a thread for seconds, which a server must be told of.
fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}
