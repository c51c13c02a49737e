//! What one run knows of its transfer, and what it has been told and has yet to store.

use std::collections::VecDeque;

use remit_domain::{Action, Decision, Progress, Request, Seen, SignalKind, State, Step, Time};
use temporalio_common::data_converters::RawValue;

use crate::signal::Received;

#[derive(Default)]
pub(crate) struct Run {
    /// `None` in a run whose input is malformed or conflicts: it has no state.
    pub request: Option<Request>,
    pub progress: Option<Progress>,
    /// The review that was open before this run began, which any signal to it therefore follows.
    pub review_since: Option<Time>,
    /// Each stays here until the ledger has taken it, or it has been passed on.
    inbox: VecDeque<Waiting>,
}

enum Waiting {
    Own(Decision),
    Signal(Received),
}

impl Run {
    pub fn state(&self) -> Option<State> {
        let request = self.request.clone()?;
        Some(match self.progress.clone() {
            Some(progress) => State::new(request, progress),
            None => State::unanswered(request),
        })
    }

    pub fn open_review_since(&self) -> Option<Time> {
        match &self.progress {
            Some(row) => row.controls.review.as_ref().map(|review| review.since),
            None => self.review_since,
        }
    }

    /// `is_patched` is asked only where release 0.1 would have stored more or fewer decisions.
    pub fn signal(&mut self, kind: SignalKind, payload: RawValue, is_patched: impl Fn() -> bool) {
        let mut signal =
            Received::read(kind, payload, self.open_review_since().map_or(Seen::Nothing, Seen::Review));
        if signal.was_kept_as_released() && !is_patched() {
            let own = self.request.as_ref().map(Request::ledger);
            if signal.ledger.take() != own {
                signal.decision = signal.decision.ignored("it was not understood");
            }
        }
        let is_twin = |waiting: &Waiting| match waiting {
            Waiting::Own(own) => {
                own.action == Action::Cancel && kind == SignalKind::Cancel && signal.ledger.is_none()
            }
            // The row may have been read already for an earlier wake.
            Waiting::Signal(other)
                if other.kind == kind && other.ledger == signal.ledger && kind != SignalKind::Wake =>
            {
                let (first, second) = (&other.decision, &signal.decision);
                let is_same =
                    (&first.action, &first.part, first.seen) == (&second.action, &second.part, second.seen);
                // Each signal that is ignored shows a cause of its own.
                let has_own_cause = matches!(first.action, Action::Ignore { .. }) && first.why != second.why;
                is_same && !has_own_cause || !is_patched()
            }
            Waiting::Signal(_) => false,
        };
        if !self.inbox.iter().any(is_twin) {
            self.inbox.push_back(Waiting::Signal(signal));
        }
    }

    pub fn push(&mut self, decision: Decision) {
        self.inbox.push_back(Waiting::Own(decision));
    }

    /// The first waiting decision that is meant for this transfer and that `wanted` picks.
    pub fn waiting(&self, wanted: impl Fn(&Action) -> bool) -> Option<&Decision> {
        self.inbox.iter().filter_map(|waiting| self.meant(waiting)).find(|decision| wanted(&decision.action))
    }

    pub fn stored(&mut self, decision: &Decision) {
        if let Some(place) = self.inbox.iter().position(|waiting| self.meant(waiting) == Some(decision)) {
            self.inbox.remove(place);
        }
        // An approval that follows the verdict is no repeat of one that came before it.
        if matches!(decision.action, Action::Fraud(_)) {
            for place in 0..self.inbox.len() {
                let waiting = &self.inbox[place];
                if let (Waiting::Signal(Received { kind: SignalKind::Approve, .. }), Some(early)) =
                    (waiting, self.meant(waiting))
                {
                    self.inbox[place] = Waiting::Own(early.clone());
                }
            }
        }
    }

    /// The first signal that names another ledger.
    pub fn stray(&self) -> Option<&Received> {
        self.inbox.iter().find_map(|waiting| self.as_stray(waiting))
    }

    pub fn passed_on(&mut self, ignored: Option<Decision>) {
        if let Some(place) = self.inbox.iter().position(|waiting| self.as_stray(waiting).is_some()) {
            self.inbox.remove(place);
        }
        self.inbox.extend(ignored.map(Waiting::Own));
    }

    fn as_stray<'a>(&self, waiting: &'a Waiting) -> Option<&'a Received> {
        let Waiting::Signal(signal) = waiting else { return None };
        let own = self.request.as_ref().map(Request::ledger);
        (signal.ledger.is_some() && signal.ledger != own).then_some(signal)
    }

    fn meant<'a>(&self, waiting: &'a Waiting) -> Option<&'a Decision> {
        let step = self.progress.as_ref().map(Progress::step);
        let is_at_gate = step.is_some_and(Step::rests);
        match waiting {
            _ if self.as_stray(waiting).is_some() => None,
            // A run that is taking a step carries its row already, and is not disturbed.
            Waiting::Signal(signal) if signal.kind == SignalKind::Carry && !is_at_gate => None,
            Waiting::Signal(Received { decision, .. }) | Waiting::Own(decision) => Some(decision),
        }
    }
}

/// A workflow that drives one transfer.
pub(crate) trait HasRun {
    fn get(&self) -> &Run;
    fn get_mut(&mut self) -> &mut Run;
}
