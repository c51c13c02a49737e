//! The books as rows of text, so that every front end exports the same columns.

use std::io;

use remit_domain::time_text;
use remit_files::SheetWriter;
use remit_ledger::{AccountView, Balance, Entry, StatementEntry, TrialLine};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A row of a table or a sheet. Its amounts are in major units.
pub trait Tabular: Serialize {
    const COLUMNS: &[&str];

    fn cells(&self) -> Vec<String>;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// One JSON object on each line.
    #[default]
    Jsonl,
    Csv,
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Jsonl => "application/jsonl",
            Self::Csv => "text/csv; charset=utf-8",
        }
    }

    pub fn header<T: Tabular>(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Jsonl => Ok(Vec::new()),
            Self::Csv => SheetWriter::new(Vec::new(), T::COLUMNS)?.finish(),
        }
    }

    /// What follows the header, or the rows before these.
    pub fn rows<T: Tabular>(self, rows: &[T]) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        match (self, rows) {
            (Self::Csv, [first, rest @ ..]) => {
                let mut sheet = SheetWriter::new(&mut text, first.cells())?;
                rest.iter().try_for_each(|row| sheet.row(row.cells()))?;
                sheet.finish()?;
            }
            _ => {
                for row in rows {
                    serde_json::to_writer(&mut text, row)?;
                    text.push(b'\n');
                }
            }
        }
        Ok(text)
    }
}

/// The journal has all but the last two. A statement is of one account, so it has all but the first.
const ENTRY_COLUMNS: &[&str] = &[
    "account",
    "number",
    "posted_at",
    "kind",
    "reference",
    "counterparty",
    "amount",
    "balance",
    "currency",
    "reverses",
    "other_party",
    "memo",
];

impl Tabular for Entry {
    const COLUMNS: &[&str] = ENTRY_COLUMNS.split_at(ENTRY_COLUMNS.len() - 2).0;

    fn cells(&self) -> Vec<String> {
        vec![
            self.account.clone(),
            self.number.to_string(),
            time_text(self.posted_at),
            self.kind.clone(),
            self.reference.clone(),
            self.counterparty.as_deref().unwrap_or("outside").into(),
            self.currency.format_minor(self.amount_minor),
            self.currency.format_minor(self.balance_minor),
            self.currency.to_string(),
            self.reverses.clone().unwrap_or_default(),
        ]
    }
}

impl Tabular for StatementEntry {
    const COLUMNS: &[&str] = ENTRY_COLUMNS.split_at(1).1;

    fn cells(&self) -> Vec<String> {
        let own = [self.other_party.clone(), self.memo.clone().unwrap_or_default()];
        self.entry.cells().into_iter().skip(1).chain(own).collect()
    }
}

impl Tabular for AccountView {
    const COLUMNS: &[&str] = &["account", "status", "currency", "available", "in_flight", "balance"];

    fn cells(&self) -> Vec<String> {
        let amounts = [self.balance_minor + self.overdraft_minor, self.in_flight_minor, self.balance_minor];
        let names = [self.account.to_string(), self.status.to_string(), self.currency.to_string()];
        names.into_iter().chain(amounts.map(|minor| self.currency.format_minor(minor))).collect()
    }
}

impl Tabular for Balance {
    const COLUMNS: &[&str] = &["account", "at", "currency", "balance"];

    fn cells(&self) -> Vec<String> {
        let balance = self.currency.format_minor(self.balance_minor);
        vec![self.account.to_string(), time_text(self.at), self.currency.to_string(), balance]
    }
}

impl Tabular for TrialLine {
    const COLUMNS: &[&str] = &["currency", "ledger", "kind", "counterparty", "balance"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.currency.to_string(),
            self.ledger.to_string(),
            self.kind.to_string(),
            self.counterparty.clone().unwrap_or_default(),
            self.currency.format_minor(self.balance_minor),
        ]
    }
}
