//! Dry runs: the ledgers' own rules are asked, and nothing is written.

use remit_domain::{
    Action, Decision, Origin, Reason, Refusal, Request, State, Status, Step, Transfer, TransferId,
};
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
        self.ledger_of(&request.source_account_id)?;
        let (row, sent_before) =
            self.known_ledgers.rehearse_debit(&request, &Origin::direct(caller.actor())).await?;
        let mut row = row?;
        let debited = State::from(row.clone());
        row.progress.controls.gates.clear();
        let rejection = if sent_before { None } else { self.forecast_slot(&row).await? };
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
        let (original, decision) = (self.row(name).await?, Decision::by(&caller.actor(), action, ""));
        let (request, origin) = (&original.request, Origin::direct(caller.actor()));
        let ledger = self.ledger_of(&request.source_account_id)?;
        let (row, ruling) = match decision.action {
            Action::Reverse { .. } => {
                let decision = Decision {
                    action: Action::Reverse { token: crate::new_id().to_string() },
                    ..decision.clone()
                };
                match ledger.open_reversal(request.id(), &decision, &origin, true).await? {
                    Ok(reversal) => (reversal.row, Ok(())),
                    Err(refusal) => (original.clone(), Err(refusal)),
                }
            }
            _ => ledger.rehearse_decision(request.id(), &decision).await?,
        };
        decide::check(&row, &decision, ruling.clone())?;
        let next_step = row.progress.step();
        let prospect = match (ruling, next_step) {
            (Err(refusal), _) => Prospect::Refused(refusal),
            (_, Step::TakeBack) => {
                self.forecast_slot(&row).await?.map_or(Prospect::TakesEffect, Prospect::Rejected)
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

    /// Why the slot of a row at its credit or its take-back would be rejected.
    async fn forecast_slot(&self, row: &Transfer) -> Result<Option<Reason>> {
        if !matches!(row.progress.step(), Step::Credit | Step::TakeBack) {
            return Ok(None);
        }
        let slot = self.ledger_of(&row.request.target_account_id)?.rehearse_slot(row).await?;
        Ok(slot.rejection.map(|(reason, _)| reason))
    }
}
