//! `ReverseTransfer`: opens a reversal of a completed transfer, and runs the saga on that reversal's row.

use std::time::Duration;

use remit_domain::{
    Action, Decision, Invalid, LedgerName, Note, Part, Refusal, Split, State, Step, TransferId,
};
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowCancellationToken, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::{
    Json,
    activities::{Deciding, Reopened, Rows, Steps},
    calls::{Call, Retry, Unknown, timer},
    json,
    run::{HasRun, Run},
    saga::{Ending, Saga},
    transfer::{fail, refuse},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reversal {
    /// The transfer's source ledger.
    pub ledger: LedgerName,
    pub transaction_id: TransferId,
    pub by: Note,
    #[serde(default)]
    pub reason: Note,
    /// Sending one id again never reverses again. With none, each run has its own.
    #[serde(alias = "token", skip_serializing_if = "Option::is_none")]
    pub id: Option<TransferId>,
    /// With none, all that is left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount_minor: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub splits: Option<Vec<Split>>,
}

/// Release 0.1 reopened the transfer's own row, and its runs close with that row.
const OWN_ROW: &str = "reversal-row";
const PAUSE_MAX: Duration = Duration::from_secs(60);

#[workflow]
#[derive(Default)]
pub struct ReverseTransfer(Run);

#[workflow_methods]
impl ReverseTransfer {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, input: RawValue) -> WorkflowResult<State> {
        let reversal: Reversal =
            serde_json::from_slice(json::bytes(&input)).map_err(|error| refuse(Invalid::from(error)))?;
        let part = reversal.part().map_err(refuse)?;
        let id = reversal.id.as_ref().map_or_else(|| ctx.uuid4(), ToString::to_string);
        let decision = Decision::new(Action::Reverse { token: id }, &*reversal.by, &*reversal.reason);
        let deciding = Deciding {
            rows: Rows { ledger: reversal.ledger.clone(), ids: vec![reversal.transaction_id.clone()] },
            decision: Decision { part, ..decision },
        };
        let (mut label, mut pause) = ("Open the reversal", Duration::from_millis(250));
        loop {
            let options = Call::new(Retry::Forever, label).on_ledger();
            let reopening = ctx.execute_activity(Steps::reopen, Json(deciding.clone()), options);
            let (request, row) = match reopening.await.map_err(Unknown::from) {
                Ok(Json(reopened)) => match reopened {
                    Reopened::Row(row) => *row,
                    Reopened::Ended(state) if state.reversal_failure.is_none() => return Ok(*state),
                    Reopened::Ended(state) => return Err(fail(state.reversal_failure, *state)),
                    Reopened::NothingLeft(_) if reversal.id.is_some() => {
                        return Err(refuse(Invalid(Refusal::NothingLeft.to_string())));
                    }
                    Reopened::NothingLeft(state) if state.compensated && state.reversing_minor == 0 => {
                        return Ok(*state);
                    }
                    Reopened::NothingLeft(_) if ctx.continue_as_new_suggested() => {
                        match ctx.continue_as_new(input, Default::default())? {}
                    }
                    // If one of the others fails, its part is this run's to reverse.
                    Reopened::NothingLeft(_) => {
                        timer(ctx, pause, "Wait for the other reversals", &WorkflowCancellationToken::new())
                            .await;
                        pause = PAUSE_MAX.min(pause * 2);
                        continue;
                    }
                    Reopened::Conflict(conflict) => return Err(refuse(conflict)),
                    Reopened::Refused(why) => return Err(refuse(Invalid(why))),
                },
                // Only a ledger that no worker has ends its retries.
                Err(unknown) => return Err(refuse(Invalid(unknown.why.to_string()))),
            };
            let Ending::Reached(state) = Saga::new(ctx, request).finish(row).await else {
                match ctx.continue_as_new(input, Default::default())? {}
            };
            if !ctx.patched(OWN_ROW) {
                let is_taken_back = state.executed_steps.contains(&Step::TakeBack);
                return if is_taken_back { Ok(*state) } else { Err(fail(state.failure_reason, *state)) };
            }
            label = "Read what is left of the transfer";
        }
    }

    #[query]
    pub fn get_saga_state(&self, _: &WorkflowContextView) -> Option<State> {
        self.0.state()
    }
}

impl Reversal {
    pub fn workflow_id(&self) -> String {
        let id = self.id.as_ref().map(|id| format!("/{id}")).unwrap_or_default();
        format!("reverse-{}:{}{id}", self.ledger, self.transaction_id)
    }

    /// Its amounts. They need an id, or a retry would reverse twice.
    pub fn part(&self) -> Result<Option<Part>, Invalid> {
        let part = Part {
            amount_minor: self.amount_minor,
            splits: self.splits.clone().filter(|all| !all.is_empty()),
        };
        match (part == Part::default(), &self.id) {
            (true, _) => Ok(None),
            (false, Some(_)) => Ok(Some(part)),
            (false, None) => Err(Invalid(
                "a reversal of an amount has no id; give one, so that a retry cannot reverse twice".into(),
            )),
        }
    }
}

impl HasRun for ReverseTransfer {
    fn get(&self) -> &Run {
        &self.0
    }

    fn get_mut(&mut self) -> &mut Run {
        &mut self.0
    }
}
