//! What the drill's clients asked for and were told, for the audit to hold against the ledgers.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::terms::{Shares, Terms};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Told {
    Status(String),
    Conflict,
    Cancelled,
    TooLateToCancel,
    Captured(Shares),
    Reversed,
    /// The reversal of this id took these shares back, or with `None` nothing.
    PartReversed(String, Option<Shares>),
    Returned,
}

/// How many of a batch's rows have been debited, and how often one has passed a gate or been claimed.
pub type BatchProgress = (i64, i64);

#[derive(Default)]
pub struct Record {
    pub answers: Vec<(Terms, Told)>,
    /// By transfer, each capture that was asked for, whatever came of it.
    pub captures: HashMap<String, Vec<Shares>>,
    /// The transfers that somebody other than their sender tried to approve.
    pub approvals: HashSet<String>,
    pub own_approvals_refused: usize,
    /// By id: the account, what it gains, and whether that was confirmed.
    pub fundings: HashMap<String, (String, i64, bool)>,
    /// By account, the highest overdraft that was asked for.
    pub overdrafts: HashMap<String, i64>,
    /// How far each batch had come just before its approval, and just after its stop.
    pub before_approval: HashMap<String, BatchProgress>,
    pub after_stop: HashMap<String, BatchProgress>,
}

impl Record {
    /// `exit_code` is the CLI's, or what it would have been.
    pub fn answer(&mut self, terms: &Terms, verb: &str, exit_code: i32, state: &Value) {
        self.state(state);
        let told = match (verb, exit_code) {
            ("cancel", 0) => Told::Cancelled,
            ("cancel", 3) => Told::TooLateToCancel,
            ("reverse", 0) => Told::Reversed,
            ("return", 0) => Told::Returned,
            ("transfer", 5) => Told::Conflict,
            _ => return,
        };
        self.answers.push((terms.clone(), told));
    }

    pub fn state(&mut self, state: &Value) {
        let status = state["status"].as_str().map(|status| Told::Status(status.into()));
        self.answers.extend(Terms::of_state(state).zip(status));
    }

    pub fn will_capture(&mut self, part: &Terms) {
        self.captures.entry(part.id.clone()).or_default().push(part.shares());
    }
}
