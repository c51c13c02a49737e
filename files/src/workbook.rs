//! xlsx, read cell by cell.

use std::{fs::File, io::BufReader, ops::ControlFlow, path::Path};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, open_workbook};
use remit_domain::Invalid;

use crate::{
    Options,
    columns::{HeaderSearch, Layout, Shape},
    table::{Cell, Record, Visit, check_title, invalid},
};

type Workbook = Xlsx<BufReader<File>>;

const COLUMNS_MAX: u32 = 1024;

pub(crate) fn each_record(
    path: &Path,
    options: &Options,
    shape: &Shape,
    visit: &mut Visit,
) -> Result<Vec<String>, Invalid> {
    let mut workbook: Workbook =
        open_workbook(path).map_err(|error| Invalid(format!("{error}; save it as xlsx or CSV")))?;
    let (sheet, header_line, layout) = find_header(&mut workbook, options, shape)?;
    each_row(&mut workbook, &sheet, |line, row| {
        if line > header_line {
            visit(line, Ok(Record::new(line, &layout, row)))?;
        } else if line < header_line {
            check_title(line, &layout, row, visit)?;
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(layout.ignored)
}

/// The one visible sheet that has the header. Paying from only the first of several would leave
/// people unpaid without a word.
fn find_header(
    workbook: &mut Workbook,
    options: &Options,
    shape: &Shape,
) -> Result<(String, u64, Layout), Invalid> {
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| match &options.sheet {
        Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
        None => sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
    });
    let sheets: Vec<String> = sheets.map(|sheet| sheet.name.clone()).collect();
    if sheets.is_empty() {
        return Err(Invalid(format!("give --sheet with one of {:?}", workbook.sheet_names())));
    }
    let (mut search, mut found) = (HeaderSearch::default(), Vec::new());
    for sheet in sheets {
        let mut rows = 0;
        each_row(workbook, &sheet, |line, row| {
            rows += 1;
            let names: Vec<&str> =
                row.iter().map(|cell| if let Cell::Text(name) = cell { name } else { "" }).collect();
            let header = search.try_row(shape, &names).map(|layout| (sheet.clone(), line, layout));
            let is_done = header.is_some() || rows == HeaderSearch::ROWS_MAX;
            found.extend(header);
            Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
    }
    if found.len() > 1 {
        let names: Vec<&String> = found.iter().map(|(name, ..)| name).collect();
        return Err(Invalid(format!("the sheets {names:?} all have these columns; name one with --sheet")));
    }
    found.pop().ok_or_else(|| search.failure())
}

fn each_row(
    workbook: &mut Workbook,
    sheet: &str,
    mut visit: impl FnMut(u64, &[Cell]) -> Result<ControlFlow<()>, Invalid>,
) -> Result<(), Invalid> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(invalid)?;
    let (mut row, mut line) = (Vec::new(), 0);
    loop {
        let next = cells.next_cell().map_err(invalid)?;
        let next_line = next.as_ref().map(|cell| u64::from(cell.get_position().0) + 1);
        if next_line != Some(line) {
            if !row.iter().all(Cell::is_empty) && visit(line, &row)?.is_break() {
                return Ok(());
            }
            row.clear();
        }
        let (Some(next), Some(next_line)) = (next, next_line) else { return Ok(()) };
        line = next_line;
        let column = next.get_position().1;
        if column < COLUMNS_MAX {
            row.resize(row.len().max(column as usize + 1), Cell::Empty);
            row[column as usize] = cell(next.get_value());
        }
    }
}

fn cell<'a>(value: &DataRef<'a>) -> Cell<'a> {
    match value {
        DataRef::Empty => Cell::Empty,
        DataRef::SharedString(text) => Cell::text(*text),
        DataRef::String(text) => Cell::text(text.clone()),
        DataRef::Int(number) => Cell::Number(number.to_string().into()),
        // A spreadsheet keeps 15 digits, and what a float has beyond them is noise.
        DataRef::Float(number) => match format!("{number:.14e}").parse::<f64>() {
            Ok(shown) if shown.abs() < 1e15 => Cell::Number(shown.to_string().into()),
            _ => Cell::Other("a number with more digits than a spreadsheet keeps"),
        },
        DataRef::Bool(_) => Cell::Other("true or false"),
        DataRef::Error(_) => Cell::Other("a formula's error"),
        _ => Cell::Other("a date or a time"),
    }
}
