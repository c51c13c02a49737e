//! Reads payments, opening balances and banks' statements from CSV, workbooks and JSON Lines, as
//! people save them, and writes the sheets that people open.
//!
//! Layout is forgiven: any common separator, a title above the header, empty rows, any letter
//! case. Values are never guessed at: one that can be read two ways is a fault that names the
//! option which settles it. Memory is bounded, whatever a file holds.
//!
//! A source (`delimited`, `workbook`) gives rows of cells, `header` finds the fields in them,
//! `table` makes records, `fields` and `amount` read their values, and `reading` decides which
//! rows count.

mod amount;
mod cells;
mod columns;
mod delimited;
mod faults;
mod fields;
mod header;
mod json_lines;
mod number_format;
mod options;
mod reading;
mod sample;
mod statement;
mod table;
mod totals;
mod workbook;
mod writer;
mod written;

use std::path::{Path, PathBuf};

use remit_domain::{AccountId, Currency, Invalid, Memo, Money, Request, TransferId};

pub use columns::{ColumnName, Field, Kind};
pub use faults::{Error, Fault, Faults, Lines};
pub use options::{DecimalMark, HiddenRows, LastRow, Options, Sign};
pub use reading::Outline;
pub use sample::{Sample, SampleRow, sample};
pub use statement::{StatementRow, read_statement};
pub use writer::SheetWriter;

pub const ROWS_MAX: u64 = 5_000_000;
pub const FILE_BYTES_MAX: u64 = 2 << 30;
pub const ROW_BYTES_MAX: usize = 1 << 20;
pub const COLUMNS_MAX: usize = 1024;

/// A file to read. A plain path converts into one.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub path: &'a Path,
    /// What messages call it in place of its path, such as an upload's own name.
    pub name: Option<&'a str>,
}

impl Input<'_> {
    fn quoted(&self) -> String {
        format!("{:?}", self.name.map_or(self.path, Path::new))
    }
}

impl<'a> From<&'a Path> for Input<'a> {
    fn from(path: &'a Path) -> Self {
        Self { path, name: None }
    }
}

impl<'a> From<&'a PathBuf> for Input<'a> {
    fn from(path: &'a PathBuf) -> Self {
        path.as_path().into()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Payment {
    Row {
        id: Option<TransferId>,
        source: AccountId,
        target: AccountId,
        amount: Money,
        memo: Option<Memo>,
    },
    /// A line of JSON in the form that `MoneyTransfer` takes.
    Request(Request),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opening {
    pub account: AccountId,
    pub currency: Currency,
    pub balance_minor: i64,
}

/// Calls `take` with each payment and its line. An error from it is that line's fault. Rows are
/// handed over as they are read, so the caller must act on none until this has returned `Ok`.
pub fn read_payments<'a>(
    input: impl Into<Input<'a>>,
    options: &Options,
    take: impl FnMut(u64, Payment) -> Result<(), Invalid>,
) -> Result<Outline, Error> {
    let parse = |record: &cells::Record, amount| fields::payment(record, amount, options);
    reading::read(input.into(), options, Kind::Payments, parse, take)
}

/// The same as [`read_payments`], for accounts to open.
pub fn read_openings<'a>(
    input: impl Into<Input<'a>>,
    options: &Options,
    take: impl FnMut(u64, Opening) -> Result<(), Invalid>,
) -> Result<Outline, Error> {
    let parse = |record: &cells::Record, amount| fields::opening(record, amount, options);
    reading::read(input.into(), options, Kind::Openings, parse, take)
}

fn invalid(error: impl std::fmt::Display) -> Invalid {
    // A library's message may quote the file.
    Invalid(remit_domain::Note::from(error.to_string()).to_string())
}
