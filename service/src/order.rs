//! A decision that a caller asks for, who may ask for it, and what came of it.

use remit_domain::{
    Action, Decision, Invalid, Note, Part, Reason, Refusal, Seen, State, Status, Step, Time, Transfer,
    TransferId,
};
use serde::Serialize;

use crate::{Caller, Error, Next, Permission, Result};

#[derive(Debug, Clone)]
pub struct Order {
    pub action: Action,
    pub why: Note,
    /// How much a capture or a reversal is for. `None` is all of it.
    pub part: Option<Part>,
    /// When the review that the caller saw was opened. No other review is decided then.
    pub review_since: Option<Time>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Decided {
    pub state: State,
    #[serde(skip)]
    pub effect: Effect,
}

/// What came of a decision, as far as is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Done,
    /// A cancel found it stopped for another reason.
    StoppedAlready,
    /// Under way, or at another gate.
    Pending,
    /// It ended without the money arriving.
    NotPaid,
    /// The reversal moved nothing.
    NotReversed(Reason),
    /// A cancel came after the target was paid.
    TooLate,
    /// A payout's outcome is not the one that was booked. It is stored as a break.
    Contradicts,
}

impl Order {
    pub fn new(action: Action, why: Note) -> Self {
        Self { action, why, part: None, review_since: None }
    }

    /// With no `id` it undoes all that is left, which is safe to ask again.
    pub fn reverse(id: Option<TransferId>, part: Option<Part>, why: Note) -> Result<Self, Invalid> {
        if id.is_none() && part.is_some() {
            return Err(Invalid(
                "a reversal of an amount needs an id, or asking again would reverse twice".into(),
            ));
        }
        Ok(Self {
            part,
            ..Self::new(Action::Reverse { token: id.as_deref().unwrap_or_default().into() }, why)
        })
    }

    /// Refuses a caller who could not decide this about any transfer, before one is looked for.
    pub(crate) fn by(self, caller: &Caller) -> Result<Decision> {
        let permissions: &[_] = match &self.action {
            Action::Cancel => &[Permission::Send, Permission::Operate, Permission::Approve],
            Action::Capture | Action::Reverse { .. } => &[Permission::Send, Permission::Operate],
            Action::Approve => &[Permission::Approve],
            Action::Return { .. } => &[Permission::Fund],
            _ => &[Permission::Operate],
        };
        if !permissions.iter().any(|permission| caller.may(*permission)) {
            return Err(caller.lacks(permissions[0]));
        }
        if let Action::Resolve { reference, .. } | Action::Return { reference } = &self.action
            && reference.is_empty()
        {
            return Err(Invalid("the reference is empty; give the bank's".into()).into());
        }
        // The ledger checks `seen` again under the row's lock.
        let seen = self.review_since.map(Seen::Review);
        Ok(Decision { part: self.part, seen, ..Decision::by(&caller.actor(), self.action, self.why) })
    }
}

impl Caller {
    fn may_steer(&self, state: &State) -> bool {
        self.may(Permission::Operate)
            || state.sent_by.as_ref() == Some(&self.name) && self.may(Permission::Send)
    }

    /// `approve` alone may cancel only a review, which can end before the row is locked.
    pub(crate) fn pin(&self, decision: Decision, state: &State) -> Decision {
        let needs_review = decision.action == Action::Cancel && !self.may_steer(state);
        let review = state.review.as_ref().filter(|_| needs_review);
        Decision { seen: decision.seen.or(review.map(|review| Seen::Review(review.since))), ..decision }
    }

    /// Whether its permissions and its name let it take this action on this transfer.
    pub fn may_decide(&self, action: &Action, state: &State) -> bool {
        let is_own = state.sent_by.as_ref() == Some(&self.name);
        let may_steer = self.may_steer(state);
        let is_barred = state.sender().is_some_and(|sender| self.actor().is_barred_by(&sender));
        match action {
            Action::Capture | Action::Reverse { .. } => may_steer,
            Action::Cancel => {
                let is_repeat = state
                    .decisions
                    .iter()
                    .any(|it| it.decision.action == *action && it.decision.by == self.name);
                may_steer
                    || self.may(Permission::Approve)
                        && !is_own
                        && (is_repeat || Next::of(state) == Next::ApproveOrCancel)
            }
            Action::Approve => self.may(Permission::Approve) && !is_barred,
            Action::Resolve { .. } => self.may(Permission::Operate) && !is_barred,
            Action::Return { .. } => self.may(Permission::Fund),
            _ => self.may(Permission::Operate),
        }
    }

    pub(crate) fn require_to_decide(&self, decision: &Decision, state: &State) -> Result<()> {
        let open = state.review.as_ref().map(|review| Seen::Review(review.since));
        if decision.seen.is_some_and(|seen| open != Some(seen)) && !decision.action.is_among(&state.decisions)
        {
            Err(refused(state.clone(), decision, Refusal::NoReview))
        } else if self.may_decide(&decision.action, state) {
            Ok(())
        } else if decision.action.needs_another() {
            Err(refused(state.clone(), decision, Refusal::OwnTransfer))
        } else {
            Err(Error::NotOwn { caller: self.name.clone(), transfer: state.request.key() })
        }
    }
}

/// Being too late is an outcome, which the state shows. Any other refusal is a mistake.
pub(crate) fn check(row: &Transfer, decision: &Decision, ruling: Result<(), Refusal>) -> Result<()> {
    match ruling {
        Ok(()) | Err(Refusal::TooLate) => Ok(()),
        Err(refusal) => Err(refused(row.clone().into(), decision, refusal)),
    }
}

pub(crate) fn refused(state: State, decision: &Decision, refusal: Refusal) -> Error {
    Error::Refused { action: decision.action.clone(), refusal: refusal.into(), state: state.into() }
}

impl Decided {
    pub(crate) fn new(action: &Action, state: State) -> Self {
        let (is_completed, has_ended) = (state.status == Status::Completed, state.status.has_ended());
        let was_paid = is_completed
            || state.executed_steps.contains(&Step::Credit)
            || state.failure_reason == Some(Reason::PayoutReturned);
        let effect = match action {
            // "Cancelled" is said only once a fence has held, or a slot has otherwise refused the money.
            Action::Cancel => match state.failure_reason {
                _ if was_paid || state.request.reverses.is_some() => Effect::TooLate,
                Some(Reason::Cancelled) => Effect::Done,
                Some(_) => Effect::StoppedAlready,
                None => Effect::Pending,
            },
            Action::Resolve { paid, .. } if has_ended && *paid != was_paid => Effect::Contradicts,
            Action::Resolve { .. } | Action::Retry | Action::Acknowledge | Action::Return { .. }
                if has_ended =>
            {
                Effect::Done
            }
            _ => state.status.into(),
        };
        Self { state, effect }
    }
}

impl Effect {
    /// The CLI's exit code and the API's HTTP status.
    pub fn exit_and_status(self) -> (u8, u16) {
        match self {
            Self::Done | Self::StoppedAlready => (0, 200),
            Self::Pending => (4, 202),
            Self::NotPaid | Self::NotReversed(_) | Self::TooLate | Self::Contradicts => (3, 422),
        }
    }
}

/// The effect of sending, capturing or approving.
impl From<Status> for Effect {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Done,
            Status::Failed | Status::Compensated => Self::NotPaid,
            Status::Pending | Status::ManualReview => Self::Pending,
        }
    }
}
