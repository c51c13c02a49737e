//! xls, which calamine reads whole.

use std::{
    fs::File,
    io::{BufReader, Read},
    path::Path,
};

use calamine::{Data, DataRef, Reader, XlsOptions};
use remit_domain::Invalid;

use super::{
    Workbook,
    biff::{CELLS_MAX, Marks},
    cell, damaged, listed, too_large,
};
use crate::{
    cells::{Cell, Row, VisitRow},
    number_format::NumberFormat,
};

const FILE_BYTES_MAX: u64 = 32 << 20;

pub(super) struct Xls {
    values: calamine::Xls<BufReader<File>>,
    marks: Marks,
}

impl Xls {
    pub fn open(path: &Path) -> Result<Self, Invalid> {
        if path.metadata().map_err(damaged)?.len() > FILE_BYTES_MAX {
            return Err(too_large("it is an xls of", FILE_BYTES_MAX));
        }
        let marks = Marks::read(&records(path)?)?;
        let mut options = XlsOptions::default();
        options.max_cells = 2 * CELLS_MAX;
        let file = BufReader::new(File::open(path).map_err(damaged)?);
        Ok(Self { values: calamine::Xls::new_with_options(file, options).map_err(damaged)?, marks })
    }
}

fn records(path: &Path) -> Result<Vec<u8>, Invalid> {
    let mut file = cfb::open(path).map_err(damaged)?;
    let stream = file.open_stream("Workbook");
    let stream =
        stream.map_err(|_| damaged("it has a password, or is not a workbook of Excel 97 or later"))?;
    let mut bytes = Vec::new();
    stream.take(FILE_BYTES_MAX).read_to_end(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

impl Workbook for Xls {
    fn sheets(&self) -> Vec<(String, bool)> {
        listed(self.values.sheets_metadata())
    }

    fn read(&mut self, sheet: &str, visit: &mut VisitRow) -> Result<(), Invalid> {
        let place = self.values.sheets_metadata().iter().rposition(|found| found.name == sheet);
        let marks =
            place.and_then(|place| self.marks.sheets.get(place)).ok_or_else(|| damaged("it is missing"))?;
        let range = self.values.worksheet_range(sheet).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row_place, values) in (top..).zip(range.rows()) {
            let mut row = Row::new(u64::from(row_place) + 1, marks.hidden_rows.contains(&row_place));
            for (place, value) in (left..).zip(values) {
                let (format, has_formula) = marks.cells.get(&(row_place, place)).copied().unwrap_or_default();
                let is_doubtful = has_formula && !self.marks.is_calculated;
                row.put(place as usize, owned_cell(value, format).doubted(is_doubtful))?;
            }
            if visit(&row)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn owned_cell(value: &Data, format: NumberFormat) -> Cell<'_> {
    let value = match value {
        Data::Empty => DataRef::Empty,
        Data::String(text) => DataRef::SharedString(text),
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::Error(error) => DataRef::Error(error.clone()),
        _ => DataRef::DateTimeIso(String::new()),
    };
    cell(&value, format)
}
