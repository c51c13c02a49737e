//! What one caller can safely do with a transfer as it stands.

use std::collections::HashSet;

use remit_domain::{Action, Decision, Note, ReviewReason, State, Status, Step};

use crate::{Caller, Next, Service};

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
    /// Why it waits for a decision that the caller may not take, whatever its permissions.
    pub needs_another: Option<Involvement>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Involvement {
    SentIt,
    /// The caller resumed its batch, or sent that again.
    SentItsBatch,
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

impl Service {
    /// One for each state.
    pub async fn offers(&self, caller: &Caller, states: &[State]) -> Vec<Offers> {
        let of_own_batches = self.of_own_batches(caller, states).await;
        states
            .iter()
            .map(|state| caller.offers(state, of_own_batches.contains(&state.request.key())))
            .collect()
    }

    /// The keys of the reviews whose batch has the caller among its senders, which no state shows.
    async fn of_own_batches(&self, caller: &Caller, states: &[State]) -> HashSet<String> {
        let (approval, mut keys) = (Decision::by(&caller.actor(), Action::Approve, ""), HashSet::new());
        for ledger in self.known_ledgers.iter() {
            let is_asked =
                |state: &&State| state.review.is_some() && state.request.ledger() == *ledger.name();
            let requests: Vec<_> = states.iter().filter(is_asked).map(|state| &state.request).collect();
            let approvals: Vec<_> = requests.iter().map(|request| (request.id(), &approval)).collect();
            // A page is still drawn if this fails, since the decision itself is checked again.
            let rulings = ledger.bar_batch_senders(&approvals).await.unwrap_or_default();
            let barred = requests.iter().zip(rulings).filter(|(_, ruling)| ruling.is_err());
            keys.extend(barred.map(|(request, _)| request.key()));
        }
        keys
    }
}

impl Caller {
    fn offers(&self, state: &State, is_of_own_batch: bool) -> Offers {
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
        let may = |verb: &Verb| {
            let is_barred = is_of_own_batch && matches!(verb, Approve | ResolvePaid | ResolveUnpaid);
            !is_barred && self.may_decide(&verb.action(Note::default()), state)
        };
        let involvement = match state.sent_by.as_ref() == Some(&self.name) {
            true => Some(Involvement::SentIt),
            false => is_of_own_batch.then_some(Involvement::SentItsBatch),
        };
        Offers {
            verbs: fitting.iter().copied().filter(may).collect(),
            needs_another: involvement.filter(|_| matches!(next, Next::ApproveOrCancel | Next::Resolve)),
        }
    }
}
