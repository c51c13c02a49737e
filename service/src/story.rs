//! How a transfer got where it is, and what can be done next. Each front end words it.

use remit_domain::{
    AccountId, Action, Decision, Gate, Reason, ReviewReason, Shares, State, Status, Step, Time, Transfer,
    TransferId,
};
use serde::Serialize;

/// Shown in place of a reason that has turned out to be untrue.
pub const CONTRADICTED: &str = "payout_contradicted";

#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Story {
    pub state: State,
    #[serde(skip)]
    pub paid_at: Option<Time>,
    /// Oldest first.
    #[serde(skip)]
    pub reversals: Vec<State>,
}

/// What one payee was to get, and what became of it.
#[derive(Debug, Clone, Serialize)]
pub struct Payee {
    pub account: AccountId,
    pub asked_minor: i64,
    /// Less than was asked after a smaller capture, and nothing until it is paid.
    pub paid_minor: i64,
    /// By reversals, or by a bank's return.
    pub given_back_minor: i64,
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
    Reversed {
        id: TransferId,
        shares: Shares,
    },
    ReversalFailed {
        id: TransferId,
        reason: Reason,
    },
    /// The bank sent the payout back.
    Returned,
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
    pub(crate) fn new(row: Transfer, reversals: Vec<Transfer>) -> Self {
        let paid_at =
            row.progress.ended_at.filter(|_| row.progress.was_paid() && row.request.reverses.is_none());
        Self { state: row.into(), paid_at, reversals: reversals.into_iter().map(Into::into).collect() }
    }

    /// The target first, then each split.
    pub fn payees(&self) -> Vec<Payee> {
        let (state, target) = (&self.state, &self.state.request.target_account_id);
        let of = |shares: &Shares, payee| {
            shares.payees(target).find(|(own, _)| *own == payee).map_or(0, |(_, minor)| minor)
        };
        let (asked, paid) =
            (state.request.shares(), self.paid_at.map(|_| state.shares()).unwrap_or_default());
        let ended = self.reversals.iter().filter(|it| it.status.has_ended() && it.failure_reason.is_none());
        let reversed: Vec<_> = ended.map(State::shares).collect();
        let is_returned = state.failure_reason == Some(Reason::PayoutReturned);
        let payee = |(account, asked_minor)| Payee {
            asked_minor,
            paid_minor: of(&paid, account),
            given_back_minor: match is_returned && account == target {
                true => of(&paid, account),
                false => reversed.iter().map(|shares| of(shares, account)).sum(),
            },
            account: AccountId::clone(account),
        };
        asked.payees(target).map(payee).collect()
    }

    /// Oldest first, with what is yet to come at the end.
    pub fn timeline(&self) -> Vec<Moment> {
        let state = &self.state;
        let debited = state.created_at.filter(|_| state.executed_steps.contains(&Step::Debit));
        let decisions = state.decisions.iter().map(|it| (it.at, Happening::Decided(it.decision.clone())));
        let reversed = |row: &State| match row.failure_reason {
            Some(reason) => Happening::ReversalFailed { id: row.transaction_id.clone(), reason },
            None => Happening::Reversed { id: row.transaction_id.clone(), shares: row.shares() },
        };
        let ending = match state.failure_reason {
            _ if state.request.reverses.is_some() => Some(reversed(state)),
            Some(Reason::PayoutReturned) => Some(Happening::Returned),
            None | Some(Reason::Reversed) => None,
            Some(_) if state.status == Status::Failed => Some(Happening::Refused),
            Some(_) => Some(Happening::Refunded),
        };
        let endings = [state.ended_at.zip(ending), self.paid_at.map(|at| (at, Happening::Paid))];
        let reversals = self.reversals.iter().filter_map(|row| Some((row.ended_at?, reversed(row))));
        let coming = state.gates.iter().filter_map(|gate| match gate {
            Gate::Hold { until } => Some((*until, Happening::HoldWillExpire)),
            Gate::Delay { until } => Some((*until, Happening::DelayWillEnd)),
            Gate::Fraud { .. } | Gate::Review { .. } => None,
        });
        let past = debited.map(|at| (at, Happening::Debited)).into_iter().chain(decisions);
        let mut past: Vec<_> = past.chain(endings.into_iter().flatten()).chain(reversals).collect();
        past.sort_by_key(|(at, _)| *at);
        past.into_iter().chain(coming).map(|(at, what)| Moment { at, what }).collect()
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
            (_, status, _) if status.has_ended() && state.request.reverses.is_some() => Self::Nothing,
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
