//! Sending a transfer with no workflow first.

use std::time::{Duration, Instant};

use chrono::Utc;
use remit_domain::{Gate, Origin, Progress, Request, State};

use crate::{Caller, Result, Service, follow::is_at_rest};

/// What takes the steps after the debit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Carrier {
    /// This process, at once. Temporal gets what is left.
    FirstTry,
    /// A `MoneyTransfer` of its own.
    Workflow,
}

impl Service {
    /// Commits the debit here, with the caller as its sender, so any state that comes back has a row.
    /// After an error it is unknown whether there is one.
    pub async fn send(
        &self,
        caller: &Caller,
        request: Request,
        carrier: Carrier,
        wait: Duration,
    ) -> Result<State> {
        self.admit(caller, &request)?;
        self.ledger_of(&request.source_account_id)?;
        let origin = Origin { is_direct: carrier == Carrier::FirstTry, ..Origin::direct(caller.actor()) };
        let give_up_at = Instant::now() + wait;
        let mut row = match self.first_try.debit(request.clone(), origin).await? {
            Ok(row) => self.carry(row, wait).await,
            Err(conflict) => return Err(self.id_conflict(caller, &request, conflict).await),
        };
        let wait = give_up_at.saturating_duration_since(Instant::now());
        if self.wake(&row, wait).await.is_ok() {
            let outlasts = |gate: &Gate| matches!(gate, Gate::Delay { until } if *until > Utc::now() + wait);
            let is_enough =
                |progress: &Progress| is_at_rest(progress) || progress.controls.gates.iter().any(outlasts);
            self.follow(&mut row, wait, is_enough).await;
        }
        Ok(row.into())
    }
}
