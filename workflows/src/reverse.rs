//! `ReverseTransfer`: reopens a completed transfer, and the saga then takes the credit back and
//! refunds it.

use remit_domain::{Action, Decision, Invalid, LedgerName, Note, State, TransferId};
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::{
    Json,
    activities::{Deciding, Reopened, Rows, Steps},
    calls::{Call, Retry},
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
    /// Names this attempt, so that repeating it does not start another. By default each run has its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<TransferId>,
}

#[workflow]
#[derive(Default)]
pub struct ReverseTransfer(Run);

#[workflow_methods]
impl ReverseTransfer {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, input: RawValue) -> WorkflowResult<State> {
        let mut reversal: Reversal =
            serde_json::from_slice(json::bytes(&input)).map_err(|error| refuse(Invalid::from(error)))?;
        let token = reversal
            .token
            .get_or_insert_with(|| ctx.uuid4().try_into().expect("a UUID is a valid id"))
            .to_string();
        let deciding = Deciding {
            rows: Rows { ledger: reversal.ledger.clone(), ids: vec![reversal.transaction_id.clone()] },
            decision: Decision::new(Action::Reverse { token }, reversal.by.clone(), reversal.reason.clone()),
        };
        let call = Call::new(Retry::Forever, "Open the transfer again");
        let (request, row) =
            match ctx.execute_activity(Steps::reopen, Json(deciding), call.on_ledger()).await?.0 {
                Reopened::Row(row) => *row,
                Reopened::Refused(why) => return Err(refuse(Invalid(why))),
            };
        match Saga::new(ctx, request).finish(row).await {
            Ending::Reached(state) if state.compensated => Ok(*state),
            Ending::Reached(state) => Err(fail(state.reversal_failure, *state)),
            Ending::ContinueAsNew => match ctx.continue_as_new(Json(reversal).raw(), Default::default())? {},
        }
    }

    #[query]
    pub fn get_saga_state(&self, _: &WorkflowContextView) -> Option<State> {
        self.0.state()
    }
}

impl Reversal {
    pub fn workflow_id(&self) -> String {
        format!("reverse-{}:{}", self.ledger, self.transaction_id)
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
