//! The activities of fraud services and bank rails. They run on task queues of their own, in any
//! language, so their answers are read with suspicion: nonsense counts as no answer.

use remit_domain::{Action, Answer, Decision, Note, Request, Time, Verdict};
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::RawValue;
use temporalio_macros::activity_definitions;
use temporalio_sdk::activities::ActivityError;

use crate::{Json, json};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PayoutOrder {
    /// `ledger:id`. The same on every call for this transfer.
    pub key: String,
    /// No send may reach the bank after this.
    pub send_before: Time,
    pub request: Request,
}

pub struct Outside;

#[activity_definitions]
impl Outside {
    #[activity(name = "CheckFraud")]
    pub fn check_fraud(_: Json<Request>) -> Result<RawValue, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "SendPayout")]
    pub fn send_payout(_: Json<PayoutOrder>) -> Result<RawValue, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "FencePayout")]
    pub fn fence_payout(_: Json<PayoutOrder>) -> Result<RawValue, ActivityError> {
        unimplemented!()
    }
}

#[derive(Deserialize)]
struct FraudReply {
    decision: Verdict,
    reason: Option<Note>,
}

#[derive(Deserialize)]
struct RailReply {
    outcome: Answer,
    reference: Option<Note>,
    reason: Option<Note>,
}

/// The decision that follows from asking the fraud service. `None` is a call that failed.
pub(crate) fn verdict(reply: Option<RawValue>) -> Decision {
    let unavailable = |why| Decision::automatic(Action::Fraud(Verdict::Unavailable), why);
    match reply.map(|reply| serde_json::from_slice(json::bytes(&reply))) {
        Some(Ok(FraudReply { decision, reason })) => {
            Decision::new(Action::Fraud(decision), "fraud service", reason.unwrap_or_default())
        }
        Some(Err(_)) => unavailable("the fraud service's answer was not allow, review or deny"),
        None => unavailable("the fraud service did not answer in time"),
    }
}

/// The decision that follows from a rail's reply, unless the outcome is still unknown.
pub(crate) fn payout_outcome(reply: &RawValue) -> Option<Decision> {
    let RailReply { outcome, reference, reason } = serde_json::from_slice(json::bytes(reply)).ok()?;
    let action = Action::Payout { answer: outcome, reference: reference.unwrap_or_default() };
    Some(Decision::new(action, "bank", reason.unwrap_or_default()))
}
