//! A transfer as users see it: in the query, the workflow's result, `--json` and events.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    AccountId, Action, Actor, Answer, Conflict, Decided, Gate, Invalid, Note, Progress, Reason, Request,
    Review, Shares, Split, Status, Step, Time, Transfer, TransferId, progress::is_default,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct State {
    /// The transfer's id: the request's `idempotency_key` if it has one.
    pub transaction_id: TransferId,
    pub status: Status,
    pub current_step: Step,
    /// The steps that moved money, fenced it or checked it, in order.
    pub executed_steps: Vec<Step>,
    pub compensated: bool,
    pub failure_reason: Option<Reason>,
    pub request: Request,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub created_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Time>,
    /// The gates that it still waits at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<Gate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Box<Review>>,
    /// Why the last reversal moved nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reversal_failure: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bank_reference: Option<Note>,
    /// The payout turned out to have the other outcome. The status is as it was booked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub contradicted: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decided>,
    /// What the capture of a hold kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub captured_minor: Option<i64>,
    /// The splits of a capture that kept less than was held.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub captured_splits: Vec<Split>,
    /// What the payer has had back through reversals.
    #[serde(default)]
    pub reversed_minor: i64,
    /// What reversals that have not ended are for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reversing_minor: i64,
    /// The account that the failure is about, where that could be one of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<AccountId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent_by: Option<Note>,
    /// `sent_by` is the name of a key, and not only what the sender claimed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sender_verified: bool,
    /// The last workflow that moved it, if any has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_id: Option<String>,
}

impl State {
    /// A transfer whose debit has not answered.
    pub fn unanswered(request: Request) -> Self {
        Self {
            transaction_id: request.id().clone(),
            status: Status::Pending,
            current_step: Step::Debit,
            executed_steps: Vec::new(),
            compensated: false,
            failure_reason: None,
            request,
            created_at: None,
            ended_at: None,
            gates: Vec::new(),
            review: None,
            reversal_failure: None,
            bank_reference: None,
            contradicted: false,
            decisions: Vec::new(),
            captured_minor: None,
            captured_splits: Vec::new(),
            reversed_minor: 0,
            reversing_minor: 0,
            refused_by: None,
            sent_by: None,
            sender_verified: false,
            workflow_id: None,
        }
    }

    pub fn new(request: Request, progress: Progress) -> Self {
        let status = progress.status();
        let reversals = progress.controls.reversals.as_deref();
        let (reversal_failure, failed_at) = reversals.and_then(|reversals| reversals.failure.clone()).unzip();
        let is_captured = Action::Capture.is_among(&progress.controls.decisions);
        let kept = progress.controls.kept.as_ref().map(|kept| kept.shares.clone());
        Self {
            status,
            current_step: progress.step(),
            executed_steps: executed_steps(&progress),
            compensated: status == Status::Compensated,
            failure_reason: progress.failure_reason(),
            created_at: Some(progress.created_at),
            ended_at: progress.undoing().map(|undoing| undoing.at).or(progress.ended_at),
            reversal_failure,
            reversed_minor: progress.reversed_minor(),
            reversing_minor: reversals.map_or(0, |all| all.claimed.amount_minor - all.reversed_minor),
            captured_minor: is_captured
                .then(|| kept.as_ref().map_or(request.amount.minor(), |kept| kept.amount_minor)),
            captured_splits: kept.map(|kept| kept.splits).unwrap_or_default(),
            contradicted: progress.is_contradicted(),
            refused_by: progress.controls.refused_by.or(failed_at.filter(|_| !request.splits.is_empty())),
            gates: if progress.stop.is_none() { progress.controls.gates } else { Vec::new() },
            review: progress.controls.review,
            bank_reference: progress.controls.payout.and_then(|payout| payout.reference),
            decisions: progress.controls.decisions,
            sender_verified: progress.sender.as_ref().is_some_and(|sender| sender.is_verified),
            sent_by: progress.sender.map(|sender| sender.name),
            workflow_id: progress.workflow,
            ..Self::unanswered(request)
        }
    }

    /// What its payees get: as it was asked, or as it was captured.
    pub fn shares(&self) -> Shares {
        match self.captured_minor.filter(|minor| *minor < self.request.amount.minor()) {
            Some(amount_minor) => Shares { amount_minor, splits: self.captured_splits.clone() },
            None => self.request.shares(),
        }
    }

    pub fn sender(&self) -> Option<Actor> {
        self.sent_by.clone().map(|name| Actor { name, is_verified: self.sender_verified })
    }

    /// Whether its debit has answered.
    pub fn has_row(&self) -> bool {
        self.created_at.is_some()
    }

    /// Whether it stays where it is until somebody decides.
    pub fn waits_for_a_person(&self) -> bool {
        self.status == Status::ManualReview || self.current_step == Step::Hold
    }
}

impl From<Transfer> for State {
    fn from(transfer: Transfer) -> Self {
        Self::new(transfer.request, transfer.progress)
    }
}

fn executed_steps(progress: &Progress) -> Vec<Step> {
    let is_reversal = progress.attempt > 0;
    let is_applied = progress.slot == Some(Answer::Applied);
    let is_payout = progress.controls.payout.is_some();
    let is_reversed = progress.reversed_minor() > 0;
    let was_checked =
        progress.controls.decisions.iter().any(|d| matches!(d.decision.action, Action::Fraud(_)));
    let is_refunded =
        if is_reversal { progress.was_paid() } else { progress.status() == Status::Compensated };
    [
        (Step::Debit, progress.debit == Answer::Applied && !is_reversal),
        (Step::CheckFraud, was_checked),
        (Step::SendPayout, progress.sending().is_some()),
        (Step::Credit, is_applied && !is_payout && !is_reversal),
        (Step::TakeBack, is_applied && is_reversal || is_reversed),
        (Step::Fence, progress.debit == Answer::Fenced || progress.slot == Some(Answer::Fenced)),
        (Step::Refund, is_refunded || is_reversed),
    ]
    .into_iter()
    .filter_map(|(step, happened)| happened.then_some(step))
    .collect()
}

/// A request that names no transfer of its own, and so has no state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "error", content = "message", rename_all = "snake_case")]
pub enum RequestError {
    #[error("{0}")]
    InvalidRequest(String),
    #[error("{0}")]
    IdConflict(String),
}

impl RequestError {
    pub fn code(&self) -> &'static str {
        match self {
            Self::InvalidRequest(_) => "invalid_request",
            Self::IdConflict(_) => "id_conflict",
        }
    }
}

impl From<Invalid> for RequestError {
    fn from(invalid: Invalid) -> Self {
        Self::InvalidRequest(invalid.0)
    }
}

impl From<Conflict> for RequestError {
    fn from(conflict: Conflict) -> Self {
        Self::IdConflict(conflict.to_string())
    }
}
