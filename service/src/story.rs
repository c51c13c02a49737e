//! How a transfer got where it is, and what can be done next. Each front end words it.

use remit_domain::{Action, Decision, Gate, ReviewReason, State, Status, Step, Time};
use serde::Serialize;

/// Shown in place of a reason that has turned out to be untrue.
pub const CONTRADICTED: &str = "payout_contradicted";

#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Story {
    pub state: State,
    /// The workflow that carried it, if one did.
    #[serde(skip)]
    pub workflow_id: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Moment {
    pub at: Time,
    #[serde(flatten)]
    pub what: Happening,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Happening {
    Debited,
    Decided(Decision),
    Paid,
    Refunded,
    Refused,
    ReversalFailed,
    HoldWillExpire,
    DelayWillEnd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    Nothing,
    MayReverse,
    /// It has ended unpaid. Only a new id can try again.
    MaySendAnew,
    /// Make a contradicted payout good, then acknowledge it.
    Acknowledge,
    /// Ask the bank, then resolve it.
    Resolve,
    /// Mend a ledger. It then ends by itself, or at once on a retry.
    MendAndRetry,
    ApproveOrCancel,
    CaptureOrCancel,
    Wait,
    WaitOrCancel,
}

impl Story {
    pub fn timeline(&self) -> Vec<Moment> {
        let state = &self.state;
        let debited = state.created_at.filter(|_| state.executed_steps.contains(&Step::Debit));
        let decisions = state.decisions.iter().map(|it| (it.at, Happening::Decided(it.decision.clone())));
        let ending = match state.status {
            Status::Completed if state.reversal_failure.is_some() => Happening::ReversalFailed,
            Status::Completed => Happening::Paid,
            Status::Compensated => Happening::Refunded,
            _ => Happening::Refused,
        };
        let coming = state.gates.iter().filter_map(|gate| match gate {
            Gate::Hold { until } => Some((*until, Happening::HoldWillExpire)),
            Gate::Delay { until } => Some((*until, Happening::DelayWillEnd)),
            Gate::Fraud { .. } | Gate::Review { .. } => None,
        });
        let past = debited.map(|at| (at, Happening::Debited)).into_iter().chain(decisions);
        let all = past.chain(state.ended_at.map(|at| (at, ending))).chain(coming);
        all.map(|(at, what)| Moment { at, what }).collect()
    }
}

impl Next {
    pub fn of(state: &State) -> Self {
        let is_acknowledged = Action::Acknowledge.is_among(&state.decisions);
        let is_payout = state.executed_steps.contains(&Step::SendPayout);
        match (state.review.as_ref().map(|review| review.reason), state.status, state.current_step) {
            _ if state.contradicted && !is_acknowledged => Self::Acknowledge,
            _ if state.contradicted => Self::Nothing,
            (Some(ReviewReason::PayoutUnknown), ..) => Self::Resolve,
            (Some(ReviewReason::CompensationStuck), ..) => Self::MendAndRetry,
            (Some(_), ..) => Self::ApproveOrCancel,
            (_, Status::Completed, _) if is_payout => Self::Nothing,
            (_, Status::Completed, _) => Self::MayReverse,
            (_, Status::Failed | Status::Compensated, _) => Self::MaySendAnew,
            (.., Step::Hold) => Self::CaptureOrCancel,
            (.., Step::Fence | Step::Refund | Step::TakeBack | Step::FencePayout) => Self::Wait,
            _ => Self::WaitOrCancel,
        }
    }
}

/// Why it did not complete, or why it is in review.
pub fn reason(state: &State) -> Option<&'static str> {
    let review = state.review.as_ref().map(|review| review.reason.into());
    let contradiction = state.contradicted.then_some(CONTRADICTED);
    review.or(contradiction).or(state.failure_reason.or(state.reversal_failure).map(Into::into))
}

/// The same, or else the step at which it is waiting.
pub fn reason_or_step(state: &State) -> Option<&'static str> {
    reason(state).or((!state.status.has_ended()).then(|| state.current_step.into()))
}
