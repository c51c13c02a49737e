//! The activities that Remit's worker provides. Each takes many transfers of one source ledger,
//! is safe to repeat, and answers with their rows in the same order.

use std::time::Duration;

use remit_domain::{
    BatchId, Conflict, Decision, LedgerName, Note, Progress, Request, State, Step, TransferId,
};
use serde::{Deserialize, Serialize};
use temporalio_macros::activity_definitions;
use temporalio_sdk::activities::ActivityError;

use crate::{BatchLane, Json};

/// The failure type of an outage, which passes.
pub const LEDGER_UNAVAILABLE: &str = "ledger_unavailable";
/// The failure type of a statement that the database refuses, maybe because of one row.
pub const LEDGER_FAULT: &str = "ledger_fault";
/// The failure type of a request that no retry can mend.
pub const INVALID_REQUEST: &str = "invalid_request";

/// Transfers that may have no row yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Requests {
    pub ledger: LedgerName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchId>,
    /// As the client claims.
    #[serde(default)]
    pub sender: Note,
    pub transfers: Vec<Request>,
}

/// Transfers that have a row.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rows {
    pub ledger: LedgerName,
    pub ids: Vec<TransferId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fencing {
    Debit {
        requests: Requests,
        decision: Decision,
        /// No debit was scheduled before it, so the request can still be refused as invalid.
        #[serde(default)]
        is_untried: bool,
    },
    Slot(Rows),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Deciding {
    pub rows: Rows,
    pub decision: Decision,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decisions {
    pub ledger: LedgerName,
    pub decisions: Vec<(TransferId, Decision)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holding {
    pub rows: Rows,
    pub step: Step,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Payouts {
    pub rows: Rows,
    /// What they are claimed with.
    pub token: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Row(Progress),
    /// The row without its decisions, for which the payload had no room.
    Abridged(Progress),
    Conflict(Conflict),
    /// It has no row, or is still at the step at which it is held.
    NoNews,
}

/// Keeps a payload that many rows share within Temporal's limit. Only their decisions can outgrow it.
#[derive(Default)]
pub struct DecisionsRoom {
    used_bytes: usize,
}

impl DecisionsRoom {
    const BYTES_MAX: usize = 600_000;

    /// Takes the row's decisions out and returns false, unless there is room for them. The first
    /// row that has any always fits.
    pub fn fit(&mut self, row: &mut Progress) -> bool {
        let decisions = &mut row.controls.decisions;
        if decisions.is_empty() {
            return true;
        }
        if self.used_bytes >= Self::BYTES_MAX {
            decisions.clear();
            return false;
        }
        self.used_bytes += serde_json::to_vec(decisions).expect("decisions are plain data").len();
        true
    }
}

pub type Outcomes = Json<Vec<Outcome>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reopened {
    /// The reversal's own row, which has steps to take.
    Row(Box<(Request, Progress)>),
    /// The original's state, in which `reversal_failure` is this reversal's.
    Ended(Box<State>),
    /// Other reversals have all of it. The original's state is from just before that was found.
    NothingLeft(Box<State>),
    Conflict(Conflict),
    Refused(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Carrying {
    pub lane: BatchLane,
    /// Stops the batch first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancel: Option<Decision>,
}

pub struct Steps;

/// A type for each of [`Steps`], for the crate that implements them.
pub mod definitions {
    pub use super::steps::*;
}

#[activity_definitions]
impl Steps {
    #[activity(name = "Debit")]
    pub fn debit(_: Json<Requests>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "Decide")]
    pub fn decide(_: Json<Deciding>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "DecideEach")]
    pub fn decide_each(_: Json<Decisions>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    /// Takes requests of any ledgers, and writes nothing.
    #[activity(name = "Read")]
    pub fn read(_: Json<Vec<Request>>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    /// Keeps the rows that are at a step from coming due, and returns the others.
    #[activity(name = "Hold")]
    pub fn hold(_: Json<Holding>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    /// How long ago any ledger stored a verdict from a task queue.
    #[activity(name = "TimeSinceVerdict")]
    pub fn time_since_verdict(_: Json<()>) -> Result<Json<Option<Duration>>, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "CheckFraudByUrl")]
    pub fn check_fraud_by_url(_: Json<Rows>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "SendPayoutByUrl")]
    pub fn send_payout_by_url(_: Json<Payouts>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "FencePayoutByUrl")]
    pub fn fence_payout_by_url(_: Json<Rows>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "Credit")]
    pub fn credit(_: Json<Rows>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "Fence")]
    pub fn fence(_: Json<Fencing>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "Refund")]
    pub fn refund(_: Json<Rows>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }

    /// Opens a reversal of one transfer, or finds the one that has its id.
    #[activity(name = "Reopen")]
    pub fn reopen(_: Json<Deciding>) -> Result<Json<Reopened>, ActivityError> {
        unimplemented!()
    }

    /// Does what a stored batch's lane has to do, for a few seconds. Answers with how many rows it has
    /// reached, or with null once it has nothing to do.
    #[activity(name = "CarryBatch")]
    pub fn carry_batch(_: Json<Carrying>) -> Result<Json<Option<i64>>, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "TakeBack")]
    pub fn take_back(_: Json<Rows>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }
}
