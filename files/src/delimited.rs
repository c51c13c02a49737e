//! CSV with any common separator. The right one is the one that shows the header.

use std::io::{BufRead, Read};

use csv::{ByteRecord, ReaderBuilder, Terminator};
use remit_domain::Invalid;

use crate::{
    columns::{HeaderSearch, Layout, Shape},
    table::{Cell, Record, Visit, check_title, invalid},
};

const HEADER_BYTES_MAX: u64 = 1 << 20;

#[derive(Clone, Copy)]
struct Dialect {
    separator: u8,
    line_end: u8,
}

impl Dialect {
    /// The line end is fixed, because the reader miscounts lines that end in CRLF when it is not.
    fn reader<R: Read>(self, text: R) -> csv::Reader<R> {
        let mut builder = ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .delimiter(self.separator)
            .terminator(Terminator::Any(self.line_end));
        builder.from_reader(text)
    }
}

pub(crate) fn each_record<R: BufRead>(
    open: impl Fn() -> Result<R, Invalid>,
    shape: &Shape,
    visit: &mut Visit,
) -> Result<Vec<String>, Invalid> {
    let mut start = Vec::new();
    open()?.take(HEADER_BYTES_MAX).read_to_end(&mut start).map_err(invalid)?;
    let (dialect, header_place, layout) = find_header(&start, shape)?;
    let (mut reader, mut row) = (dialect.reader(open()?), ByteRecord::new());
    let (mut has_short_row, mut maybe_split) = (false, None);
    while reader.read_byte_record(&mut row).map_err(invalid)? {
        let place = reader.position().record() - 1;
        let texts = row.iter().map(String::from_utf8_lossy);
        let cells: Vec<Cell> = texts.map(Cell::text).collect();
        if place == header_place || cells.iter().all(Cell::is_empty) {
            continue;
        }
        let line = match dialect.line_end {
            b'\n' => reader.position().line() - 1 - count(row.as_slice(), b'\n') as u64,
            _ => place + 1,
        };
        if place < header_place {
            check_title(line, &layout, &cells, visit)?;
            continue;
        }
        visit(line, check(&row, dialect, &layout).map(|()| Record::new(line, &layout, &cells)))?;
        // Where rows leave out their last cells, `1,250.00` with no quotes does not make one too long.
        has_short_row |= row.len() < layout.width;
        maybe_split = maybe_split
            .or((dialect.separator == b',' && may_be_split(&row, layout.money_place())).then_some(line));
        if let Some(line) = maybe_split.take_if(|_| has_short_row) {
            visit(line, Err(Invalid("a comma may have split its amount; put quotes around it, or give every row all its cells".into())))?;
        }
    }
    Ok(layout.ignored)
}

fn find_header(start: &[u8], shape: &Shape) -> Result<(Dialect, u64, Layout), Invalid> {
    let has_bare_returns = count(start, b'\r') > 2 * count(&start[..start.len().saturating_sub(1)], b'\n');
    let line_end = if has_bare_returns { b'\r' } else { b'\n' };
    let mut search = HeaderSearch::default();
    for separator in *b",;\t|" {
        let dialect = Dialect { separator, line_end };
        for (place, row) in (0..).zip(dialect.reader(start).byte_records().take(HeaderSearch::ROWS_MAX)) {
            let row = row.map_err(invalid)?;
            let names: Vec<_> = row.iter().map(String::from_utf8_lossy).collect();
            if let Some(layout) = search.try_row(shape, &names.iter().map(|name| &**name).collect::<Vec<_>>())
            {
                return Ok((dialect, place, layout));
            }
        }
    }
    Err(search.failure())
}

/// Catches the two slips that would shift an amount or swallow rows without any other sign.
fn check(row: &ByteRecord, dialect: Dialect, layout: &Layout) -> Result<(), Invalid> {
    let separator = char::from(dialect.separator);
    if row.len() > layout.width {
        let (cells, width) = (row.len(), layout.width);
        return Err(Invalid(format!(
            "it has {cells} cells and the header has {width}; put quotes around a value that holds {separator:?}"
        )));
    }
    let mut later_lines = row.iter().flat_map(|cell| cell.split(|byte| *byte == dialect.line_end).skip(1));
    if later_lines.any(|line| count(line, dialect.separator) + 1 >= layout.places.len().max(2)) {
        return Err(Invalid("a quoted cell takes in the rows below it; close its quote".into()));
    }
    Ok(())
}

fn may_be_split(row: &ByteRecord, place: usize) -> bool {
    let is_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    let next_whole =
        row.get(place + 1).and_then(|next| next.trim_ascii_end().split(|byte| *byte == b'.').next());
    row.get(place).is_some_and(|money| is_digits(money.trim_ascii_start()))
        && next_whole.is_some_and(|whole| whole.len() <= 3 && is_digits(whole))
}

fn count(bytes: &[u8], wanted: u8) -> usize {
    bytes.iter().filter(|byte| **byte == wanted).count()
}
