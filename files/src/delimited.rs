//! CSV with any common separator. The right one is the one that shows the header.

use std::{io::Read, path::Path};

use csv::{ByteRecord, ReaderBuilder, Terminator};
use remit_domain::Invalid;

use crate::{
    COLUMNS_MAX, Options, ROW_BYTES_MAX,
    cells::{Cell, Row, VisitRow, too_long},
    header::Header,
    invalid,
    table::{Source, Table, open_text},
    written::{is_amount, is_digits},
};

pub(crate) const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// What may be read for one row: itself, its quotes, and the empty lines before it.
const READ_BYTES_MAX: u64 = 4 * ROW_BYTES_MAX as u64;

pub(crate) struct Delimited<'a> {
    path: &'a Path,
    options: &'a Options,
    /// It is fixed, because the reader miscounts lines that end in CRLF when it is not.
    line_end: u8,
}

impl<'a> Delimited<'a> {
    pub fn new(path: &'a Path, options: &'a Options, start: &[u8]) -> Self {
        let has_bare_returns =
            count(start, b'\r') > 2 * count(&start[..start.len().saturating_sub(1)], b'\n');
        Self { path, options, line_end: if has_bare_returns { b'\r' } else { b'\n' } }
    }
}

impl Source for Delimited<'_> {
    fn tables(&self, _: &Options) -> Result<Vec<Table>, Invalid> {
        Ok(SEPARATORS.map(Table::Separated).into())
    }

    fn each_row(&mut self, table: &Table, visit: &mut VisitRow) -> Result<(), Invalid> {
        let Table::Separated(separator) = table else { unreachable!("text has no sheets") };
        let mut reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(*separator as u8)
            .terminator(Terminator::Any(self.line_end))
            .from_reader(open_text(self.path, self.options)?.take(READ_BYTES_MAX));
        let (mut record, mut line) = (ByteRecord::new(), 0);
        loop {
            let has_row = reader.read_byte_record(&mut record).map_err(invalid)?;
            if reader.get_ref().limit() == 0 || record.as_slice().len() + record.len() > ROW_BYTES_MAX {
                return Err(too_long(line + 1));
            }
            if !has_row {
                return Ok(());
            }
            reader.get_mut().set_limit(READ_BYTES_MAX);
            line = match self.line_end {
                // A quote that is never closed takes in the last line break too.
                b'\n' => {
                    (reader.position().line() - 1 - count(record.as_slice(), b'\n') as u64).max(line + 1)
                }
                _ => line + 1,
            };
            let mut row = Row::new(line, false);
            if !record.as_slice().trim_ascii().is_empty() {
                row.cells.resize(record.len().min(COLUMNS_MAX), Cell::Empty);
                for (place, cell) in record.iter().enumerate() {
                    row.put(place, Cell::text(String::from_utf8_lossy(cell)))?;
                }
            }
            if visit(&row)?.is_break() {
                return Ok(());
            }
        }
    }
}

/// Catches the slips that would shift an amount or swallow rows without any other sign.
pub(crate) struct Slips {
    separator: char,
    width: usize,
    money: usize,
    /// Where rows leave out their last cells, or no header says how many they have, `1,250.00`
    /// with no quotes does not make a row too long.
    is_width_unsure: bool,
    maybe_split: Option<u64>,
}

impl Slips {
    pub fn new(separator: char, header: &Header, money: usize) -> Self {
        let is_next_used = header.columns.places.iter().any(|(_, place)| *place == money + 1);
        let is_width_unsure = header.is_absent && !is_next_used;
        Self { separator, width: header.titles.len(), money, is_width_unsure, maybe_split: None }
    }

    pub fn check(&self, cells: &[Cell]) -> Result<(), Invalid> {
        let Self { separator, width, .. } = self;
        if cells.len() > *width {
            return Err(Invalid(format!(
                "it has {} cells and the header has {width}; put quotes around a value that holds {separator:?}",
                cells.len()
            )));
        }
        let is_swallowing =
            |(place, cell): (usize, &Cell)| matches!(cell, Cell::Text(text) if self.holds_rows(place, text));
        if cells.iter().enumerate().any(is_swallowing) {
            return Err(Invalid("a quoted cell takes in the rows below it; close its quote".into()));
        }
        Ok(())
    }

    /// Whether some line of a cell has an amount just where a row would. An address does not.
    fn holds_rows(&self, place: usize, text: &str) -> bool {
        let Some((first, rest)) = text.trim_end().split_once(['\n', '\r']) else { return false };
        let is_row = |line: &str, start: usize, cells_min: usize| {
            let cells: Vec<&str> = line.split(self.separator).collect();
            let money = self.money.checked_sub(start).and_then(|money| cells.get(money));
            cells.len() > 1 && start + cells.len() >= cells_min && money.is_some_and(|money| is_amount(money))
        };
        is_row(first, place, self.width) || rest.split(['\n', '\r']).any(|line| is_row(line, 0, 0))
    }

    /// The line of an amount that a comma may have split, once there is reason to think so.
    pub fn split_amount(&mut self, row: &Row) -> Option<(u64, Invalid)> {
        if self.separator != ',' {
            return None;
        }
        self.is_width_unsure |= row.cells.len() < self.width;
        self.maybe_split = self.maybe_split.or(self.may_be_split(&row.cells).then_some(row.line));
        let fault = "a comma may have split its amount; put quotes around it, or give the file a header and \
                     every row all its cells";
        self.maybe_split.take_if(|_| self.is_width_unsure).map(|line| (line, Invalid(fault.into())))
    }

    fn may_be_split(&self, cells: &[Cell]) -> bool {
        let Some([Cell::Text(money), Cell::Text(next)]) = cells.get(self.money..self.money + 2) else {
            return false;
        };
        // Either part may carry the currency's sign, as in `$1,250.00` and `1,250đ`.
        let next_digits = next.bytes().take_while(u8::is_ascii_digit).count();
        is_digits(money.trim_start_matches(|c: char| !c.is_ascii_digit()))
            && (1..=3).contains(&next_digits)
            && is_amount(next)
    }
}

fn count(bytes: &[u8], wanted: u8) -> usize {
    bytes.iter().filter(|byte| **byte == wanted).count()
}
