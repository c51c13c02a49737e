//! A transfer as users see it: in the query, the workflow's result, `--json` and events.

use serde::{Deserialize, Serialize};

use crate::{
    Action, Answer, Conflict, Decided, Gate, Invalid, Note, Progress, Reason, Request, Review, Status, Step,
    Time, Transfer, TransferId,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
    pub created_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    /// The gates that it still waits at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<Gate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Box<Review>>,
    /// Why the last reversal left the transfer completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reversal_failure: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bank_reference: Option<Note>,
    /// The payout turned out to have the other outcome. The status is as it was booked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub contradicted: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decided>,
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
        }
    }

    pub fn new(request: Request, progress: Progress) -> Self {
        let status = progress.status();
        let stop = progress.stop.map(|stop| stop.reason);
        Self {
            status,
            current_step: progress.step(),
            executed_steps: executed_steps(&progress),
            compensated: status == Status::Compensated,
            failure_reason: progress.failure_reason(),
            created_at: Some(progress.created_at),
            ended_at: progress.ended_at,
            reversal_failure: stop.filter(|_| status == Status::Completed && progress.attempt > 0),
            contradicted: progress.is_contradicted(),
            gates: if stop.is_none() { progress.controls.gates } else { Vec::new() },
            review: progress.controls.review,
            bank_reference: progress.controls.payout.and_then(|payout| payout.reference),
            decisions: progress.controls.decisions,
            ..Self::unanswered(request)
        }
    }

    /// Whether its debit has answered.
    pub fn has_row(&self) -> bool {
        self.created_at.is_some()
    }

    /// Whether it stays where it is until somebody decides.
    pub fn waits_for_a_person(&self) -> bool {
        self.status == Status::ManualReview || self.current_step == Step::Hold
    }

    /// Where the money is now and why, in one sentence.
    pub fn explain(&self) -> String {
        let Request { source_account_id: source, target_account_id: target, amount, .. } = &self.request;
        let why = match (self.status, self.failure_reason.or(self.reversal_failure)) {
            (_, None) => String::new(),
            (Status::Failed, Some(reason)) if reason != Reason::UnknownLedger => reason.explain(source),
            (_, Some(reason)) => reason.explain(target),
        };
        match (self.status, self.current_step) {
            (Status::Completed, _) if self.contradicted => {
                format!("The {amount} is booked as paid, but {target} was later reported not paid.")
            }
            (_, _) if self.contradicted => format!(
                "The {amount} is booked as a refund to {source}, but {target} was later reported paid."
            ),
            (Status::Completed, _) if why.is_empty() => format!("{target} has the {amount}."),
            (Status::Completed, _) => {
                format!("{target} keeps the {amount}. The reversal moved nothing: {why}.")
            }
            (Status::Failed, _) => format!("Nothing moved: {why}."),
            (Status::Compensated, _) => format!("{source} has the {amount} back: {why}."),
            (_, Step::Debit) => format!("The debit of {source} has not answered yet."),
            (_, Step::CheckFraud) => format!("The {amount} has left {source} and awaits the fraud check."),
            (_, Step::Review) => format!("The {amount} has left {source} and awaits an approval."),
            (_, Step::Hold) => format!("The {amount} has left {source} and is held until it is captured."),
            (_, Step::Delay) => format!("The {amount} has left {source} and waits for its delay to end."),
            (_, Step::FencePayout) => {
                format!("The {amount} has left {source}. No bank has said yet whether it paid {target}.")
            }
            (_, Step::TakeBack) => format!("The {amount} is being taken back from {target}."),
            (_, Step::Fence) => format!(
                "The transfer is stopping. The ledger of {target} must first say whether it has the {amount}."
            ),
            (_, Step::Refund) => format!("The {amount} is on its way back to {source}: {why}."),
            (_, Step::Credit | Step::SendPayout | Step::Done) => {
                format!("The {amount} has left {source} and is on its way to {target}.")
            }
        }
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
    let was_checked =
        progress.controls.decisions.iter().any(|d| matches!(d.decision.action, Action::Fraud(_)));
    [
        (Step::Debit, progress.debit == Answer::Applied),
        (Step::CheckFraud, was_checked),
        (Step::SendPayout, progress.sending().is_some()),
        (Step::Credit, !is_payout && (is_applied || is_reversal)),
        (Step::TakeBack, is_reversal && is_applied),
        (Step::Fence, progress.debit == Answer::Fenced || progress.slot == Some(Answer::Fenced)),
        (Step::Refund, progress.status() == Status::Compensated),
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
