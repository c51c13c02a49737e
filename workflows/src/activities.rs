//! The activities that Remit's worker provides. Each takes many transfers of one source ledger,
//! is safe to repeat, and answers with their rows in the same order.

use remit_domain::{BatchId, Conflict, Decision, LedgerName, Note, Progress, Request, State, TransferId};
use serde::{Deserialize, Serialize};
use temporalio_macros::activity_definitions;
use temporalio_sdk::activities::ActivityError;

use crate::Json;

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
    Debit { requests: Requests, decision: Decision },
    Slot(Rows),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Deciding {
    pub rows: Rows,
    pub decision: Decision,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "nearly every outcome is a row")]
pub enum Outcome {
    Row(Progress),
    Conflict(Conflict),
}

pub type Outcomes = Json<Vec<Outcome>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reopened {
    /// The reversal's own row, which has steps to take.
    Row(Box<(Request, Progress)>),
    /// The original's state, in which `reversal_failure` is this reversal's.
    Ended(Box<State>),
    Conflict(Conflict),
    Refused(String),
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

    #[activity(name = "TakeBack")]
    pub fn take_back(_: Json<Rows>) -> Result<Outcomes, ActivityError> {
        unimplemented!()
    }
}
