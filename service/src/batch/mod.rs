//! Paying a file: check it whole, send it, and report on each row.

mod guard;
mod plan;
mod report;
mod retry;
mod send;
mod summary;

use remit_domain::BatchId;
use remit_files::{Input, Outline};
use serde::Serialize;

use self::{
    plan::Plan,
    summary::{NOT_SENT, UNKNOWN},
};
pub use self::{report::Files, summary::Summary};
use crate::{Caller, Error, Noted, Permission, Result, Service, Totals};

/// A file that may be paid.
pub struct Checked {
    plan: Plan,
    allows_repeat: bool,
    sent_before: Option<bool>,
}

#[derive(Serialize)]
pub struct Preview<'a> {
    pub dry_run: bool,
    pub batch: &'a BatchId,
    pub rows: usize,
    pub totals_minor: &'a Totals,
    /// `None` when an outage hides it.
    pub sent_before: Option<bool>,
    pub file: &'a Outline,
}

pub struct Paid {
    pub summary: Summary,
    /// Why some rows could not be sent.
    pub error: Option<Error>,
}

impl Checked {
    pub fn preview(&self) -> Preview<'_> {
        Preview {
            dry_run: true,
            batch: &self.plan.id,
            rows: self.plan.rows(),
            totals_minor: &self.plan.totals,
            sent_before: self.sent_before,
            file: &self.plan.outline,
        }
    }
}

impl Service {
    /// Writes nothing.
    pub async fn check_batch(
        &self,
        caller: &Caller,
        file: Input<'_>,
        id: BatchId,
        options: &remit_files::Options,
        allows_repeat: bool,
    ) -> Result<Noted<Checked>> {
        caller.require(Permission::Send)?;
        self.ledgers()?;
        let plan = Plan::read(self, file, id, options)?;
        let Noted { value: sent_before, notices } = guard::check(self, &plan, file, allows_repeat).await?;
        Ok(Noted { value: Checked { plan, allows_repeat, sent_before }, notices })
    }

    /// Calls `settled` once for each row that comes to rest, and stops sending when `stop` is ready.
    pub async fn pay_batch(
        &self,
        caller: &Caller,
        Checked { plan, allows_repeat, sent_before }: Checked,
        files: Files,
        settled: &(dyn Fn() + Sync),
        stop: impl Future<Output = ()>,
    ) -> Result<Paid> {
        caller.require(Permission::Send)?;
        let client = self.client().await?;
        let sources = guard::record(self, &plan, &caller.name, allows_repeat).await?;
        let sent = send::send(self, client, &plan, &sources.recorded, settled, stop).await;
        // An earlier run may have paid a row that this one did not reach.
        let unreached = if sent_before == Some(false) { NOT_SENT } else { UNKNOWN };
        let summary = files.write(&plan, &sent.outcomes, unreached)?;
        Ok(Paid { summary, error: sent.error.or(sources.outage.map(Into::into)) })
    }
}
