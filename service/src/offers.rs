//! What one caller can safely do with a transfer as it stands.

use remit_domain::{Action, Note, ReviewReason, State, Status, Step};

use crate::{Caller, Next};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Verb {
    Approve,
    Cancel,
    Capture,
    Reverse,
    Retry,
    ResolvePaid,
    ResolveUnpaid,
    Acknowledge,
    Return,
}

#[derive(Debug, Clone)]
pub struct Offers {
    pub verbs: Vec<Verb>,
    /// It waits for a decision that the caller may not take, because the caller sent it.
    pub needs_another: bool,
}

impl Verb {
    /// `reference` is the bank's, or for a reversal its own id.
    pub fn action(self, reference: Note) -> Action {
        match self {
            Self::Approve => Action::Approve,
            Self::Cancel => Action::Cancel,
            Self::Capture => Action::Capture,
            Self::Reverse => Action::Reverse { token: reference.to_string() },
            Self::Retry => Action::Retry,
            Self::ResolvePaid => Action::Resolve { paid: true, reference },
            Self::ResolveUnpaid => Action::Resolve { paid: false, reference },
            Self::Acknowledge => Action::Acknowledge,
            Self::Return => Action::Return { reference },
        }
    }
}

impl Caller {
    pub fn offers(&self, state: &State) -> Offers {
        use Verb::*;
        let next = Next::of(state);
        let is_paid_out =
            state.status == Status::Completed && state.executed_steps.contains(&Step::SendPayout);
        let is_unchecked =
            state.review.as_ref().is_some_and(|review| review.reason == ReviewReason::FraudUnavailable);
        let has_rest = state.reversed_minor + state.reversing_minor < state.shares().amount_minor;
        let fitting: &[Verb] = match next {
            Next::ApproveOrCancel if is_unchecked => &[Approve, Retry, Cancel],
            Next::ApproveOrCancel => &[Approve, Cancel],
            Next::CaptureOrCancel => &[Capture, Cancel],
            Next::WaitOrCancel if state.request.reverses.is_none() => &[Cancel],
            Next::MayReverse if has_rest => &[Reverse],
            Next::Resolve => &[ResolvePaid, ResolveUnpaid, Retry],
            Next::MendAndRetry => &[Retry],
            Next::Acknowledge => &[Acknowledge],
            Next::Nothing if is_paid_out && !state.contradicted => &[Return],
            _ => &[],
        };
        let may = |verb: &Verb| self.may_decide(&verb.action(Note::default()), state);
        Offers {
            verbs: fitting.iter().copied().filter(may).collect(),
            needs_another: matches!(next, Next::ApproveOrCancel | Next::Resolve)
                && state.sent_by.as_ref() == Some(&self.name),
        }
    }
}
