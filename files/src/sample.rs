//! A file's header and first rows, for a person who is choosing its columns.

use std::{io::BufRead, ops::ControlFlow};

use remit_domain::Invalid;
use serde::Serialize;

use crate::{
    Error, Field, Input, Kind, Options,
    cells::Cell,
    columns::Shape,
    json_lines::{self, Members},
    table::{self, Opened, Source, Start, Table},
};

const SAMPLE_ROWS: usize = 5;
const CELL_CHARS_MAX: usize = 200;

/// Its text is the file's own, so escape it wherever it is shown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Sample {
    /// A workbook's visible sheets, and the one that was read.
    pub sheets: Vec<String>,
    pub sheet: Option<String>,
    /// The value of `header-lines` that fits this reading: 0 if the file has no header.
    pub header_lines: u64,
    /// A title for each column, which is `#1`, `#2` and so on where there is no header.
    pub header: Vec<String>,
    /// The fields that were found, with their positions from 1, as `--column to=#1` takes them.
    pub positions: Vec<(Field, usize)>,
    pub rows: Vec<SampleRow>,
    /// Why the columns are not yet enough to read the file.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SampleRow {
    pub line: u64,
    pub cells: Vec<String>,
}

impl SampleRow {
    pub(crate) fn new(line: u64, cells: &[Cell]) -> Self {
        Self {
            line,
            cells: cells.iter().map(|cell| cell.shown().chars().take(CELL_CHARS_MAX).collect()).collect(),
        }
    }
}

/// Reads the start of a file as the options stand. Columns that are missing are no error here.
pub fn sample<'a>(input: impl Into<Input<'a>>, options: &Options, kind: Kind) -> Result<Sample, Error> {
    let (input, shape) = (input.into(), Shape::new(kind, options)?);
    let sample = table::open(input.path, options).and_then(|opened| match opened {
        Opened::Tables(mut source) => of_table(&mut *source, options, &shape),
        Opened::JsonLines(text) => of_json(text, &shape),
    });
    sample.map_err(|cause| Error::unreadable(input, cause))
}

fn of_table(source: &mut dyn Source, options: &Options, shape: &Shape) -> Result<Sample, Invalid> {
    let Start { table, rows, header } = table::choose(source, options, shape)?;
    let sheet = |table| if let Table::Sheet(name) = table { Some(name) } else { None };
    let (header_lines, titles) = match header.is_absent {
        true => {
            let above = options.header_lines.unwrap_or(header.line.saturating_sub(1));
            (above, (1..=header.titles.len()).map(|position| format!("#{position}")).collect())
        }
        false => (header.last_line, header.titles),
    };
    Ok(Sample {
        sheets: source.tables(&Options::default()).into_iter().flatten().filter_map(sheet).collect(),
        sheet: sheet(table),
        header_lines,
        header: titles,
        positions: positions(&header.columns.places),
        rows: rows.into_iter().filter(|row| row.line > header_lines).take(SAMPLE_ROWS).collect(),
        problem: header.problem.map(|problem| problem.0),
    })
}

/// The first line's names stand for the header.
fn of_json(text: impl BufRead, shape: &Shape) -> Result<Sample, Invalid> {
    let mut sample = Sample::default();
    json_lines::each_line(text, |line, json| {
        let Members { names, cells, is_request } =
            Members::read(json).map_err(|fault| Invalid(format!("line {line}: {fault}")))?;
        if sample.rows.is_empty() {
            sample.header.clone_from(&names);
            if !is_request {
                let (columns, problem) = json_lines::columns(shape, &names);
                (sample.positions, sample.problem) = (positions(&columns.places), problem.map(|why| why.0));
            }
        }
        let cell = |title| names.iter().position(|name| name == title).map(|place| cells[place].clone());
        let cells: Vec<Cell> = sample.header.iter().map(|title| cell(title).unwrap_or_default()).collect();
        sample.rows.push(SampleRow::new(line, &cells));
        Ok(if sample.rows.len() == SAMPLE_ROWS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(sample)
}

fn positions(places: &[(Field, usize)]) -> Vec<(Field, usize)> {
    places.iter().map(|(field, place)| (*field, place + 1)).collect()
}
