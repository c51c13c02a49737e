//! Writing data to standard output, as JSON or for people.

use std::{
    fmt::Display,
    io::{self, Write},
};

pub use remit_domain::time_text as time;
use remit_domain::{Currency, Request, State};
use remit_service::reason;
use serde::Serialize;
use tabwriter::TabWriter;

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

pub fn money(currency: Currency, minor: i64) -> String {
    format!("{} {currency}", currency.format_minor(minor))
}

/// `text` as one word of a command that the user may paste into a shell.
pub fn word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), Into::into)
}

/// A transfer's full name, as one such word.
pub fn name(request: &Request) -> String {
    word(&request.key())
}

/// Writes to standard error, with nothing that could command a terminal. A reader that has gone
/// is no reason to stop.
pub fn say(text: &str) {
    let is_unsafe = |c: char| {
        c.is_control() && c != '\n' || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let safe: String =
        text.chars().map(|c| if is_unsafe(c) { c.escape_unicode().to_string() } else { c.into() }).collect();
    io::stderr().write_all(safe.as_bytes()).ok();
}
