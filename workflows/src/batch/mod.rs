//! `MoneyTransferBatch`: many independent transfers through the same activities.
//!
//! A batch waits for its debits and for nothing else. A row that must wait for a gate or a bank
//! moves to a `MoneyTransfer` of its own. One whose ledger is down is answered as pending: its
//! row is stored, so sending it again or the workers' recovery ends it.

mod handover;
mod lane;
mod row;

use std::collections::BTreeMap;

use remit_domain::{
    BatchId, Invalid, LedgerName, Progress, Reason, Request, RequestError, State, Status, TransferId,
};
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult, workflows::join_all};

use self::{lane::Lane, row::Row};
use crate::{Json, json, transfer::refuse};

pub const BATCH_ROWS_MAX: usize = 1000;
/// Half of Temporal's limit for a payload.
pub const BATCH_BYTES_MAX: usize = 1 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch<T> {
    /// Stored with each new row, for `remit list --batch`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_id: Option<BatchId>,
    pub transfers: Vec<T>,
}

/// The result has one of these for each transfer, in the same order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RowResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transaction_id: Option<TransferId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<Progress>,
    /// In place of a status, when the request is malformed or conflicts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<RequestError>,
}

impl RowResult {
    pub fn into_state(self, request: Request) -> Result<State, RequestError> {
        match (self.refused, self.row) {
            (Some(error), _) => Err(error),
            (None, Some(row)) => Ok(State::new(request, row)),
            (None, None) => Ok(State::unanswered(request)),
        }
    }
}

#[workflow]
#[derive(Default)]
pub struct MoneyTransferBatch;

#[workflow_methods]
impl MoneyTransferBatch {
    #[run]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        input: RawValue,
    ) -> WorkflowResult<Json<Vec<RowResult>>> {
        let batch = parse(json::bytes(&input)).map_err(refuse)?;
        let mut results = vec![RowResult::default(); batch.transfers.len()];
        let mut by_source: BTreeMap<LedgerName, Vec<Row>> = BTreeMap::new();
        for (place, json) in batch.transfers.into_iter().enumerate() {
            match Request::from_json(json.get().as_bytes()) {
                Ok(request) => by_source.entry(request.ledger()).or_default().push(Row::new(place, request)),
                Err(invalid) => results[place].refused = Some(invalid.into()),
            }
        }
        let ctx = &*ctx;
        let lanes = by_source
            .into_iter()
            .map(|(ledger, rows)| Lane::new(ctx, ledger, batch.batch_id.clone()).carry(rows));
        for row in join_all(lanes).await.into_iter().flatten() {
            let place = row.place;
            results[place] = row.into();
        }
        Ok(Json(results))
    }
}

fn parse(json: &[u8]) -> Result<Batch<&serde_json::value::RawValue>, Invalid> {
    if json.len() > BATCH_BYTES_MAX {
        return Err(Invalid(format!(
            "the batch is {} bytes; split it into {BATCH_BYTES_MAX} at most",
            json.len()
        )));
    }
    let batch: Batch<_> = serde_json::from_slice(json)?;
    match batch.transfers.len() {
        ..=BATCH_ROWS_MAX => Ok(batch),
        count => {
            Err(Invalid(format!("the batch has {count} transfers; split it into {BATCH_ROWS_MAX} at most")))
        }
    }
}
