//! What one run knows of its transfer, and what it has been told and has yet to store.

use std::collections::VecDeque;

use remit_domain::{Action, Decision, LedgerName, Note, Progress, Request, State};
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::RawValue;

use crate::json;

/// The fullest payload of a signal. A bare string is its reason, and anything else is ignored.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Signal {
    pub by: Option<Note>,
    pub reason: Option<Note>,
    /// Two ledgers may each have a transfer of this id. A run for another ledger ignores the signal.
    pub ledger: Option<LedgerName>,
}

#[derive(Default)]
pub(crate) struct Run {
    /// `None` in a run whose input is malformed or conflicts: it has no state.
    pub request: Option<Request>,
    pub progress: Option<Progress>,
    /// Each stays here until the ledger has taken it.
    pub decisions: VecDeque<(Decision, Option<LedgerName>)>,
}

impl Run {
    pub fn state(&self) -> Option<State> {
        let request = self.request.clone()?;
        Some(match self.progress.clone() {
            Some(progress) => State::new(request, progress),
            None => State::unanswered(request),
        })
    }

    pub fn signal(&mut self, action: Action, payload: &RawValue) {
        let json = json::bytes(payload);
        let reason = || Signal { reason: serde_json::from_slice(json).ok(), ..Signal::default() };
        let Signal { by, reason, ledger } = serde_json::from_slice(json).unwrap_or_else(|_| reason());
        let decision =
            Decision::new(action, by.unwrap_or("a Temporal signal".into()), reason.unwrap_or_default());
        if !self.decisions.iter().any(|(waiting, of)| waiting.action == decision.action && *of == ledger) {
            self.decisions.push_back((decision, ledger));
        }
    }

    /// The first waiting decision that is meant for this transfer and that `wanted` picks.
    pub fn waiting(&self, wanted: impl Fn(&Action) -> bool) -> Option<&Decision> {
        let own = self.request.as_ref().map(Request::ledger);
        let mut meant = self.decisions.iter().filter(|(_, ledger)| ledger.is_none() || *ledger == own);
        meant.find(|(decision, _)| wanted(&decision.action)).map(|(decision, _)| decision)
    }

    pub fn push(&mut self, decision: Decision) {
        self.decisions.push_back((decision, None));
    }

    pub fn stored(&mut self, decision: &Decision) {
        if let Some(place) = self.decisions.iter().position(|(waiting, _)| waiting == decision) {
            self.decisions.remove(place);
        }
        // Whoever approved before the verdict was stored cannot have seen it. The row is only read again.
        if matches!(decision.action, Action::Fraud(_)) {
            for (early, _) in
                self.decisions.iter_mut().filter(|(waiting, _)| waiting.action == Action::Approve)
            {
                early.action = Action::Expire;
            }
        }
    }
}

/// A workflow that drives one transfer.
pub(crate) trait HasRun {
    fn get(&self) -> &Run;
    fn get_mut(&mut self) -> &mut Run;
}
