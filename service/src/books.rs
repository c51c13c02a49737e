//! The ledgers as a whole: their schema, and proving their books.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use remit_domain::{LedgerName, Time};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Break, Caller, Permission, Result, Service, Totals};

#[derive(Debug, Serialize)]
pub struct Migrated {
    pub ledger: LedgerName,
    pub migrated: bool,
    /// What is unsafe about its server.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Reconciled {
    pub breaks: u64,
    pub accounts: u64,
    pub transfers: u64,
    pub in_flight_minor: Totals,
    /// Why the metrics will not show this run, as when its role may only read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_recorded: Option<String>,
}

impl Service {
    pub fn ledger_names(&self) -> Result<Vec<LedgerName>> {
        Ok(self.ledgers()?.iter().map(|ledger| ledger.name().clone()).collect())
    }

    pub async fn migrate(&self, caller: &Caller, name: &LedgerName) -> Result<Migrated> {
        caller.require(Permission::Operate)?;
        let ledger = self.ledgers()?.get(name)?;
        ledger.migrate().await?;
        Ok(Migrated { ledger: name.clone(), migrated: true, warnings: ledger.check().await? })
    }

    /// Hands each break to `report` as it is found, since there may be any number.
    pub async fn reconcile(
        &self,
        caller: &Caller,
        since: Option<Time>,
        report: &(dyn Fn(Break) + Sync),
    ) -> Result<Reconciled> {
        caller.require(Permission::Operate)?;
        let breaks = AtomicU64::new(0);
        let count = |found| {
            breaks.fetch_add(1, Relaxed);
            report(found);
        };
        let (summary, recorded) = self.ledgers()?.reconcile_and_record(since, &count).await?;
        Ok(Reconciled {
            breaks: breaks.load(Relaxed),
            accounts: summary.accounts,
            transfers: summary.transfers,
            in_flight_minor: Totals(summary.in_flight_minor),
            not_recorded: recorded.err().map(|error| error.to_string()),
        })
    }
}
