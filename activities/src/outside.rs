//! The steps for rows that wait for a fraud service or a bank.

use std::time::Duration;

use futures::future::join_all;
use remit_domain::{Action, Decision, LedgerName, Transfer, TransferId, Verdict};
use remit_ledger::Error;
use remit_workflows::activities::Rows;

use crate::Activities;

impl Activities {
    /// The row shows whether its decision was refused.
    pub(crate) async fn store(
        &self,
        source: &LedgerName,
        decisions: &[(&TransferId, &Decision)],
        workflow: Option<&str>,
    ) -> Result<Vec<Transfer>, Error> {
        let ledger = self.ledgers.get(source)?;
        let is_verdict = |action: &Action| matches!(action, Action::Fraud(it) if *it != Verdict::Unavailable);
        if decisions.iter().any(|(_, decision)| is_verdict(&decision.action)) {
            ledger.note_verdict().await?;
        }
        Ok(ledger.decide_each(decisions, workflow).await?.into_iter().map(|(row, _)| row).collect())
    }

    /// Over the ledgers that answer, since they all share the service.
    pub(crate) async fn shortest_time_since_verdict(&self) -> Option<Duration> {
        let times = join_all(self.ledgers.iter().map(|ledger| ledger.time_since_verdict())).await;
        times.into_iter().flatten().flatten().min()
    }

    pub(crate) async fn rows(&self, Rows { ledger, ids }: &Rows) -> Result<Vec<Transfer>, Error> {
        let rows = self.ledgers.get(ledger)?.find(&Vec::from_iter(ids)).await?;
        let missing = || remit_ledger::Cause::Fault("a transfer that was debited has no row".into());
        rows.into_iter()
            .collect::<Option<_>>()
            .ok_or_else(|| Error { ledger: ledger.clone(), cause: missing() })
    }
}
