//! Dry runs: the ledgers' own rules are asked, and nothing is written.

use remit_domain::{
    AccountId, Action, Origin, Reason, Refusal, Request, State, Status, Step, Transfer, TransferId,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Caller, Decided, Effect, Order, Result, Service, order};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct TransferForecast {
    pub dry_run: bool,
    /// Where it would come to rest.
    pub status: Status,
    pub failure_reason: Option<Reason>,
    /// The payee that would refuse it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<AccountId>,
    pub sent_before: bool,
    pub request: Request,
    /// As it would be after its debit, or as it is if it was sent before.
    #[serde(skip)]
    pub debited: State,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DecisionForecast {
    pub dry_run: bool,
    pub transaction_id: TransferId,
    pub takes_effect: bool,
    pub next_step: Step,
    #[serde(skip)]
    pub prospect: Prospect,
    /// As it would be right after the decision. For a reversal, the reversal's own.
    #[serde(skip)]
    pub state: State,
}

#[derive(Debug, Clone)]
pub enum Prospect {
    TakesEffect,
    Refused(Refusal),
    /// This payee could not give the money back.
    Rejected(Reason, AccountId),
    /// This payee would refuse the credit that follows.
    Refunded(Reason, AccountId),
    /// A payout has been booked with the other outcome.
    Contradicts,
}

impl Service {
    pub async fn forecast_transfer(&self, caller: &Caller, request: Request) -> Result<TransferForecast> {
        self.admit(caller, &request)?;
        self.ledger_of(&request.source_account_id)?;
        let (row, sent_before) =
            self.known_ledgers.rehearse_debit(&request, &Origin::direct(caller.actor())).await?;
        let mut row = match row {
            Ok(row) => row,
            Err(conflict) => return Err(self.id_conflict(caller, &request, conflict).await),
        };
        let debited = State::from(row.clone());
        row.progress.controls.gates.clear();
        let rejection = if sent_before { None } else { self.forecast_slot(&row).await? };
        let (rejection, refused_by) = rejection.unzip();
        let (status, failure_reason) = match (debited.status, rejection) {
            (status, _) if sent_before || status == Status::Failed => (status, debited.failure_reason),
            (_, Some(reason)) => (Status::Compensated, Some(reason)),
            (status, None) if debited.current_step.waits() => (status, None),
            (_, None) => (Status::Completed, None),
        };
        Ok(TransferForecast {
            dry_run: true,
            status,
            failure_reason,
            refused_by,
            sent_before,
            request,
            debited,
        })
    }

    pub async fn forecast_decision(
        &self,
        caller: &Caller,
        name: &str,
        order: Order,
    ) -> Result<DecisionForecast> {
        let decision = order.by(caller)?;
        let original = self.row(name).await?;
        caller.require_to_decide(&decision, &original.clone().into())?;
        let request = &original.request;
        let (row, prospect) = match decision.action {
            Action::Reverse { .. } => match self.open_reversal(&original, &decision, true).await? {
                None => (original.clone(), Prospect::Refused(Refusal::NothingLeft)),
                Some(row) => {
                    let refuser =
                        row.progress.controls.refused_by.as_ref().unwrap_or(&request.target_account_id);
                    let rejection = match row.progress.failure_reason() {
                        Some(reason) => Some((reason, refuser.clone())),
                        None => self.forecast_slot(&row).await?,
                    };
                    (
                        row,
                        rejection.map_or(Prospect::TakesEffect, |(reason, payee)| {
                            Prospect::Rejected(reason, payee)
                        }),
                    )
                }
            },
            _ => {
                let ledger = self.ledger_of(&request.source_account_id)?;
                let (row, ruling) = ledger.rehearse_decision(request.id(), &decision).await?;
                order::check(&row, &decision, ruling.clone())?;
                let prospect = match ruling {
                    Ok(()) => self.prospect_after(&decision.action, &row).await,
                    Err(refusal) => Prospect::Refused(refusal),
                };
                (row, prospect)
            }
        };
        let next_step = row.progress.step();
        Ok(DecisionForecast {
            dry_run: true,
            transaction_id: request.id().clone(),
            takes_effect: matches!(prospect, Prospect::TakesEffect),
            next_step,
            prospect,
            state: row.into(),
        })
    }

    /// `row` is as the decision, which was not refused, has left it.
    async fn prospect_after(&self, action: &Action, row: &Transfer) -> Prospect {
        match (Decided::new(action, row.clone().into()).effect, action) {
            (Effect::Contradicts, _) => Prospect::Contradicts,
            (Effect::NotPaid, _) => Prospect::Refused(Refusal::TooLate),
            (_, Action::Capture | Action::Approve) => match self.forecast_slot(row).await {
                Ok(Some((reason, payee))) => Prospect::Refunded(reason, payee),
                // The real decision is stored while the target's ledger is down, too.
                Ok(None) | Err(_) => Prospect::TakesEffect,
            },
            _ => Prospect::TakesEffect,
        }
    }

    /// Why the slot of a row at its credit or its take-back would be rejected.
    async fn forecast_slot(&self, row: &Transfer) -> Result<Option<(Reason, AccountId)>> {
        if !matches!(row.progress.step(), Step::Credit | Step::TakeBack) {
            return Ok(None);
        }
        let slot = self.ledger_of(&row.request.target_account_id)?.rehearse_slot(row).await?;
        Ok(slot.rejection)
    }
}
