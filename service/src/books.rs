//! The ledgers as a whole: their schema, and proving their books.

use remit_domain::{LedgerName, Time};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Break, Caller, Permission, Reconciliation, Result, Service};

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
    #[serde(flatten)]
    pub run: Reconciliation,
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
        report: &(dyn Fn(&Break) + Sync),
    ) -> Result<Reconciled> {
        caller.require(Permission::Operate)?;
        let (run, recorded) = self.ledgers()?.reconcile(since, report).await?;
        Ok(Reconciled { run, not_recorded: recorded.err().map(|error| error.to_string()) })
    }

    /// A run that found nothing, but did not reach back to the last clean one, leaves the breaks before it here.
    pub async fn last_reconciliation(&self, caller: &Caller) -> Result<Option<Reconciliation>> {
        caller.require(Permission::Read)?;
        Ok(self.ledgers()?.last_reconciliation().await?)
    }
}
