//! Writing data to standard output, as JSON or for people.

use std::{
    fmt::Display,
    io::{self, Write},
};

use remit_domain::{State, Time};
use serde::Serialize;
use tabwriter::TabWriter;

/// Shown in place of a reason that has turned out to be untrue.
pub const CONTRADICTED: &str = "payout_contradicted";

#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn one(self, value: &impl Serialize, text: impl Display) -> io::Result<()> {
        if self.json { line(serde_json::to_string(value)?) } else { line(text) }
    }

    /// A line of JSON for each row, or a table. `header` and `cells` are separated by tabs.
    pub fn table<T: Serialize>(
        self,
        header: Option<&str>,
        rows: &[T],
        cells: impl Fn(&T) -> String,
    ) -> io::Result<()> {
        let mut text = Vec::new();
        if self.json {
            for row in rows {
                serde_json::to_writer(&mut text, row)?;
                text.push(b'\n');
            }
        } else if !rows.is_empty() {
            let mut table = TabWriter::new(&mut text);
            for row in header.map(String::from).into_iter().chain(rows.iter().map(cells)) {
                writeln!(table, "{row}")?;
            }
            table.flush()?;
        }
        io::stdout().write_all(&text)
    }

    pub fn state(self, state: &State) -> io::Result<()> {
        self.one(state, headline(state))
    }
}

pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

pub fn headline(state: &State) -> String {
    let reason = reason(state).map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{} {}{reason}: {}", state.transaction_id, state.status, state.explain())
}

/// Why it did not complete, or why it is in review.
fn reason(state: &State) -> Option<&'static str> {
    let review = state.review.as_ref().map(|review| review.reason.into());
    let contradiction = state.contradicted.then_some(CONTRADICTED);
    review.or(contradiction).or(state.failure_reason.or(state.reversal_failure).map(Into::into))
}

/// The same, or else the step at which it is waiting.
pub fn reason_or_step(state: &State) -> Option<&'static str> {
    reason(state).or((!state.status.has_ended()).then(|| state.current_step.into()))
}

pub fn time(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

/// `text` as one word of a command that the user may paste into a shell.
pub fn word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), Into::into)
}
