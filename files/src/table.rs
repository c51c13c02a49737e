//! A file of any kind, as records of named cells.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    ops::ControlFlow,
    path::Path,
};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use remit_domain::Invalid;

use crate::{
    FILE_BYTES_MAX, Field, Options, ROWS_MAX, SampleRow,
    cells::{Cell, Record, Row, Visit, VisitRow},
    columns::Shape,
    delimited::{Delimited, Slips},
    header::{Header, SEARCH_ROWS},
    invalid, json_lines, workbook,
    written::is_amount,
};

/// Enough for a header that is found last, and some rows below it.
const START_ROWS: usize = SEARCH_ROWS + 10;
const START_LINES_MAX: u64 = 10_000;

/// One way to see a file as rows and columns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Table {
    Sheet(String),
    Separated(char),
}

pub(crate) trait Source {
    /// Those that the options leave open.
    fn tables(&self, options: &Options) -> Result<Vec<Table>, Invalid>;
    fn each_row(&mut self, table: &Table, visit: &mut VisitRow) -> Result<(), Invalid>;
}

pub(crate) enum Opened<'a> {
    Tables(Box<dyn Source + 'a>),
    JsonLines(Box<dyn BufRead>),
}

/// The file's kind is told by its content, since a renamed file is still the same file.
pub(crate) fn open<'a>(path: &'a Path, options: &'a Options) -> Result<Opened<'a>, Invalid> {
    let about = path.metadata().map_err(invalid)?;
    if !about.is_file() {
        return Err(Invalid(
            "it is not a regular file; save it as one, or use `remit stream` for a pipe".into(),
        ));
    }
    if about.len() > FILE_BYTES_MAX {
        return Err(Invalid(format!("it is larger than {FILE_BYTES_MAX} bytes; split it")));
    }
    if let Some(workbook) = workbook::open(path)? {
        return Ok(Opened::Tables(workbook));
    }
    let mut start = Vec::new();
    open_text(path, options)?.take(1 << 16).read_to_end(&mut start).map_err(invalid)?;
    match start.trim_ascii_start() {
        [b'{', ..] => Ok(Opened::JsonLines(open_text(path, options)?)),
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            Err(Invalid("it is a JSON array; write one object on each line, as `jq -c '.[]'` does".into()))
        }
        _ => Ok(Opened::Tables(Box::new(Delimited::new(path, options, &start)))),
    }
}

pub(crate) fn open_text(path: &Path, options: &Options) -> Result<Box<dyn BufRead>, Invalid> {
    let unknown =
        |label: &str| Invalid::new("encoding", label, "is not known; give one such as windows-1252");
    let encoding = options
        .encoding
        .as_deref()
        .map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label)));
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .encoding(encoding.transpose()?)
        .utf8_passthru(options.encoding.is_none())
        .strip_bom(true)
        .bom_override(true);
    let file = BufReader::new(File::open(path).map_err(invalid)?);
    // The added line break lets the last row be counted like any other.
    Ok(Box::new(BufReader::with_capacity(1 << 16, decoder.build(file).chain(&b"\n"[..]))))
}

/// A table's first rows, and the header among them.
pub(crate) struct Start {
    pub table: Table,
    pub rows: Vec<SampleRow>,
    pub header: Header,
}

/// The table that has the header, or else the one that comes nearest.
pub(crate) fn choose(source: &mut dyn Source, options: &Options, shape: &Shape) -> Result<Start, Invalid> {
    let (mut best, mut sheets, mut broken) = (None::<Start>, Vec::new(), None);
    for table in source.tables(options)? {
        let mut rows = Vec::new();
        let read = source.each_row(&table, &mut |row| {
            rows.extend((!row.is_empty()).then(|| SampleRow::new(row.line, &row.cells)));
            let is_enough = rows.len() == START_ROWS || (row.line > START_LINES_MAX && !rows.is_empty());
            Ok(if is_enough || row.line > ROWS_MAX {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        });
        let header = Header::find(shape, &rows, options.header_lines);
        match (&table, read) {
            (Table::Sheet(name), Err(cause)) => {
                return Err(Invalid(format!("in the sheet {name:?}, {cause}")));
            }
            (Table::Sheet(name), Ok(())) if header.problem.is_none() => sheets.push(name.clone()),
            (Table::Separated(_), _) if header.problem.is_none() => return Ok(Start { table, rows, header }),
            // It may be only the wrong separator's doing.
            (_, read) => broken = broken.or(read.err()),
        }
        let rank = |header: &Header| (header.problem.is_none(), header.nearness());
        if best.as_ref().is_none_or(|best| rank(&header) > rank(&best.header)) {
            best = Some(Start { table, rows, header });
        }
    }
    let mut best = broken.map_or_else(|| best.ok_or_else(|| Invalid("it is empty".into())), Err)?;
    // Paying from only the first of several would leave people unpaid without a word.
    if sheets.len() > 1 {
        best.header.problem =
            Some(Invalid(format!("the sheets {sheets:?} all have these columns; name one with --sheet")));
    }
    Ok(best)
}

/// Returns the headers of the columns that were not used.
pub(crate) fn each_record(
    path: &Path,
    options: &Options,
    shape: &Shape,
    visit: &mut Visit,
) -> Result<Vec<String>, Invalid> {
    let mut source = match open(path, options)? {
        Opened::JsonLines(text) => return json_lines::each_record(text, shape, visit),
        Opened::Tables(source) => source,
    };
    let Start { table, mut header, .. } = choose(&mut *source, options, shape)?;
    if let Some(problem) = header.problem.take() {
        return Err(problem);
    }
    let money = header.columns.place(shape.kind.money()).expect("every kind of file needs one");
    let mut slips = match table {
        Table::Separated(separator) => Some(Slips::new(separator, &header, money)),
        Table::Sheet(_) => None,
    };
    let (mut is_first, mut empty_rows) = (options.header_lines.is_none(), 0);
    source.each_row(&table, &mut |row| {
        let Row { line, is_hidden, ref cells, .. } = *row;
        if row.is_empty() {
            empty_rows += 1;
            if empty_rows > ROWS_MAX {
                return Err(Invalid(format!("it has more than {ROWS_MAX} empty rows; delete them")));
            }
        } else if line <= header.last_line {
            // As when a file was sorted with its header.
            let is_header = header.columns.is_named && line == header.line;
            if !is_header && could_be_data(cells, &header, money) {
                let fault = "it looks like data, but is not below the header; move it there, or delete it";
                visit(line, Err(Invalid(fault.into())))?;
            }
        } else if std::mem::take(&mut is_first) && could_be_header(cells) {
            let cause = format!(
                "is not an amount; correct it, or give --header-lines {line} if this line is a heading"
            );
            let shown = cells.get(money).map(Cell::shown).unwrap_or_default();
            visit(line, Err(Invalid::new("amount", &shown, cause)))?;
        } else {
            let record =
                Record { line, is_hidden, cells, places: &header.columns.places, ..Record::default() };
            visit(line, slips.as_ref().map_or(Ok(()), |slips| slips.check(cells)).map(|()| record))?;
            if let Some((line, fault)) = slips.as_mut().and_then(|slips| slips.split_amount(row)) {
                visit(line, Err(fault))?;
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(header.columns.ignored)
}

fn could_be_data(cells: &[Cell], header: &Header, money: usize) -> bool {
    let is_optional = |field: &Field| matches!(field, Field::Id | Field::Memo | Field::Type);
    let is_filled = |place: &usize| cells.get(*place).is_some_and(|cell| !cell.is_empty());
    header.columns.places.iter().all(|(field, place)| is_optional(field) || is_filled(place))
        && (matches!(cells[money], Cell::Uncalculated) || is_amount(&cells[money].shown()))
}

fn could_be_header(cells: &[Cell]) -> bool {
    cells.iter().all(|cell| match cell {
        Cell::Text(text) => !text.contains(|c: char| c.is_ascii_digit()),
        other => other.is_empty(),
    })
}
