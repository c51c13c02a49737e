//! Dry runs: the ledgers' own rules are asked, and nothing is written.

use remit_domain::{Action, Decision, Reason, Refusal, Request, State, Status, Step, TransferId};
use serde::Serialize;

use crate::{Caller, Result, Service, decide};

#[derive(Debug, Clone, Serialize)]
pub struct TransferForecast {
    pub dry_run: bool,
    /// Where it would come to rest.
    pub status: Status,
    pub failure_reason: Option<Reason>,
    pub sent_before: bool,
    pub request: Request,
    /// As it would be after its debit, or as it is if it was sent before.
    #[serde(skip)]
    pub debited: State,
}

#[derive(Debug, Clone, Serialize)]
pub struct DecisionForecast {
    pub dry_run: bool,
    pub transaction_id: TransferId,
    pub takes_effect: bool,
    pub next_step: Step,
    #[serde(skip)]
    pub prospect: Prospect,
    /// As it would be right after the decision.
    #[serde(skip)]
    pub state: State,
}

#[derive(Debug, Clone)]
pub enum Prospect {
    TakesEffect,
    Refused(Refusal),
    /// The target could not give the money back.
    Rejected(Reason),
}

impl Service {
    pub async fn forecast_transfer(&self, caller: &Caller, request: Request) -> Result<TransferForecast> {
        self.admit(caller, &request)?;
        let (debited, sent_before) = self.ledger_of(&request.source_account_id)?.rehearse(&request).await?;
        let (debited, target) = (State::from(debited?), &request.target_account_id);
        let rejection = match self.known_ledgers.get(&target.ledger()) {
            Ok(ledger) if !sent_before && !debited.status.has_ended() => {
                ledger.rehearse_credit(target, request.amount).await?.err()
            }
            _ => None,
        };
        let (status, failure_reason) = match (debited.status, rejection) {
            (status, _) if sent_before || status == Status::Failed => (status, debited.failure_reason),
            (_, Some(reason)) => (Status::Compensated, Some(reason)),
            (status, None) if debited.current_step.waits() => (status, None),
            (_, None) => (Status::Completed, None),
        };
        Ok(TransferForecast { dry_run: true, status, failure_reason, sent_before, request, debited })
    }

    pub async fn forecast_decision(
        &self,
        caller: &Caller,
        name: &str,
        action: Action,
    ) -> Result<DecisionForecast> {
        decide::authorize(caller, &action)?;
        let (request, decision) =
            (self.row(name).await?.request, Decision::new(action, caller.name.clone(), ""));
        let ledger = self.ledger_of(&request.source_account_id)?;
        let (row, ruling) = ledger.rehearse_decision(request.id(), &decision).await?;
        decide::check(&row, &decision, ruling.clone())?;
        let (next_step, target) = (row.progress.step(), &request.target_account_id);
        let prospect = match (ruling, next_step) {
            (Err(refusal), _) => Prospect::Refused(refusal),
            (_, Step::TakeBack) => {
                let taken = self.ledger_of(target)?.rehearse_take_back(target, request.amount).await?;
                taken.map_or_else(Prospect::Rejected, |()| Prospect::TakesEffect)
            }
            _ => Prospect::TakesEffect,
        };
        Ok(DecisionForecast {
            dry_run: true,
            transaction_id: request.id().clone(),
            takes_effect: matches!(prospect, Prospect::TakesEffect),
            next_step,
            prospect,
            state: row.into(),
        })
    }
}
