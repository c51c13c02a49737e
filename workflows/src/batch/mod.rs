//! `MoneyTransferBatch`: many independent transfers through the same activities.
//!
//! A batch waits for its debits, fraud checks and payouts. A row that must wait at a gate moves to
//! a `MoneyTransfer` of its own, unless it came by the API or in a stored batch. One whose ledger
//! is down is answered as pending: its row is stored, so sending it again or the workers' recovery
//! ends it.

mod handover;
mod lane;
mod outside_steps;
mod queue;
mod read;
mod row;

use std::collections::BTreeMap;

use remit_domain::{
    BatchId, Invalid, LedgerName, Progress, Reason, Request, RequestError, State, Status, TransferId,
};
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult, workflows::join_all};

pub use self::read::ReadTransfers;
use self::{lane::Lane, row::Row};
use crate::{Json, activities::DecisionsRoom, json, transfer::refuse};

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
    /// The row's decisions did not fit in this result. `ReadTransfers` gives them.
    #[serde(rename = "abridged", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_abridged: bool,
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
        let Parsed { batch_id, results, rows } = parse(json::bytes(&input)).map_err(refuse)?;
        let mut by_source: BTreeMap<LedgerName, Vec<Row>> = BTreeMap::new();
        for row in rows {
            by_source.entry(row.request.ledger()).or_default().push(row);
        }
        let ctx = &*ctx;
        let lanes =
            by_source.into_iter().map(|(ledger, rows)| Lane::new(ctx, ledger, batch_id.clone()).carry(rows));
        Ok(results_of(results, join_all(lanes).await.into_iter().flatten()))
    }
}

struct Parsed {
    batch_id: Option<BatchId>,
    /// One for each place. Only those of malformed requests are filled.
    results: Vec<RowResult>,
    rows: Vec<Row>,
}

fn parse(json: &[u8]) -> Result<Parsed, Invalid> {
    let batch = parse_frame(json)?;
    let (mut results, mut rows) = (vec![RowResult::default(); batch.transfers.len()], Vec::new());
    for (place, json) in batch.transfers.into_iter().enumerate() {
        match Request::from_json(json.get().as_bytes()) {
            Ok(request) => rows.push(Row::new(place, request)),
            Err(invalid) => results[place].refused = Some(invalid.into()),
        }
    }
    Ok(Parsed { batch_id: batch.batch_id, results, rows })
}

fn results_of(mut results: Vec<RowResult>, rows: impl IntoIterator<Item = Row>) -> Json<Vec<RowResult>> {
    for row in rows {
        let place = row.place;
        results[place] = row.into();
    }
    let mut room = DecisionsRoom::default();
    for result in &mut results {
        result.is_abridged |= result.row.as_mut().is_some_and(|row| !room.fit(row));
    }
    Json(results)
}

fn parse_frame(json: &[u8]) -> Result<Batch<&serde_json::value::RawValue>, Invalid> {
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
