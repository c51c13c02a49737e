//! `ReadTransfers`: the rows of some requests as they are now, for a client that has only Temporal.
//!
//! A client reads while a batch waits for a slow service, so that no caller waits for another's row,
//! and afterwards for the rows that were abridged. It moves no money.

use remit_domain::Step;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

use super::{Parsed, RowResult, handover, parse, results_of, row::pick};
use crate::{
    Json,
    activities::Steps,
    calls::{Call, Retry},
    json,
    transfer::refuse,
};

#[workflow]
#[derive(Default)]
pub struct ReadTransfers;

#[workflow_methods]
impl ReadTransfers {
    #[run]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        input: RawValue,
    ) -> WorkflowResult<Json<Vec<RowResult>>> {
        let Parsed { results, mut rows, .. } = parse(json::bytes(&input)).map_err(refuse)?;
        let requests = rows.iter().map(|row| row.request.clone()).collect();
        let call = Call::new(Retry::Times(3), format_args!("Read {}", rows.len()));
        let Json(outcomes) = ctx.execute_activity(Steps::read, Json(requests), call.on_ledger()).await?;
        rows.iter_mut().zip(outcomes).for_each(|(row, outcome)| row.learn(outcome));
        // Whoever is told that a row is held or in review may signal it next.
        handover::hand_over(ctx, pick(&mut rows, |row| row.step().is_some_and(Step::rests))).await;
        Ok(results_of(results, rows))
    }
}
