//! Reads payments and opening balances from CSV, xlsx and JSON Lines, as people save them.
//!
//! Layout is forgiven: any common separator, a title above the header, empty rows, any letter
//! case. Values are never guessed at: one that can be read two ways is a fault that names the
//! option which settles it. Files are streamed, so their size does not set the memory used.

mod amount;
mod cells;
mod columns;
mod delimited;
mod json_lines;
mod records;
mod table;
mod workbook;

use std::{fmt, path::Path};

use remit_domain::{AccountId, Currency, Invalid, LedgerName, Memo, Money, Request, TransferId};

pub use amount::DecimalMark;
pub use cells::as_text;
pub use columns::{ColumnName, Field};

use crate::{columns::Shape, records::Reader, table::Record};

pub const ROWS_MAX: u64 = 5_000_000;
pub const FILE_BYTES_MAX: u64 = 2 << 30;
const FAULTS_LISTED_MAX: usize = 50;

/// What a file leaves out or leaves open.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub columns: Vec<ColumnName>,
    pub from: Option<AccountId>,
    pub currency: Option<Currency>,
    /// The ledger of accounts that have no prefix.
    pub ledger: Option<LedgerName>,
    pub decimal_mark: Option<DecimalMark>,
    pub encoding: Option<String>,
    pub sheet: Option<String>,
    pub numeric_accounts: bool,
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

/// What was read, beside the rows themselves.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub rows: u64,
    pub ignored_columns: Vec<String>,
}

/// Calls `take` with each payment and its line. An error from it is that line's fault. Rows are
/// handed over as they are read, so the caller must act on none until this has returned `Ok`.
pub fn read_payments(
    path: &Path,
    options: &Options,
    mut take: impl FnMut(u64, Payment) -> Result<(), Invalid>,
) -> Result<Outline, Invalid> {
    read(path, options, Shape::payments(options), |reader, record| take(record.line, reader.payment(record)?))
}

/// The same as [`read_payments`], for accounts to open.
pub fn read_openings(
    path: &Path,
    options: &Options,
    mut take: impl FnMut(u64, Opening) -> Result<(), Invalid>,
) -> Result<Outline, Invalid> {
    read(path, options, Shape::openings(options), |reader, record| take(record.line, reader.opening(record)?))
}

fn read(
    path: &Path,
    options: &Options,
    shape: Result<Shape, Invalid>,
    mut take: impl FnMut(&Reader, &Record) -> Result<(), Invalid>,
) -> Result<Outline, Invalid> {
    let shape = shape?;
    let (reader, mut faults, mut rows) = (Reader::new(path, options, &shape), Faults::default(), 0);
    let ignored_columns = table::each_record(path, options, &shape, &mut |line, record| {
        rows += 1;
        if rows > ROWS_MAX {
            return Err(Invalid(format!("it has more than {ROWS_MAX} rows; split it")));
        }
        if let Err(fault) = record.and_then(|record| take(&reader, &record)) {
            faults.add(line, fault);
        }
        Ok(())
    });
    let ignored_columns =
        ignored_columns.map_err(|cause| Invalid(format!("{path:?} cannot be read: {cause}")))?;
    if rows == 0 {
        return Err(Invalid(format!("{path:?} has no rows")));
    }
    faults.into_result(path).map(|()| Outline { rows, ignored_columns })
}

/// What is wrong with a file, by line. All are counted and the first are listed.
#[derive(Debug, Default)]
pub struct Faults {
    count: u64,
    listed: Vec<String>,
}

impl Faults {
    pub fn add(&mut self, line: u64, fault: impl fmt::Display) {
        self.count += 1;
        if self.listed.len() < FAULTS_LISTED_MAX {
            self.listed.push(format!("  line {line}: {fault}"));
        }
    }

    pub fn into_result(self, path: &Path) -> Result<(), Invalid> {
        let rest = match self.count - self.listed.len() as u64 {
            _ if self.count == 0 => return Ok(()),
            0 => String::new(),
            unlisted => format!("\n  and {unlisted} more"),
        };
        Err(Invalid(format!(
            "nothing was done, because {path:?} has faults:\n{}{rest}",
            self.listed.join("\n")
        )))
    }
}
