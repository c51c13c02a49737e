//! Workbooks: xlsx, xls and ods.
//!
//! calamine reads the values of xlsx and xls. It does not say which rows are hidden, and it trusts
//! a file's sizes, so each format has a pass of ours beside it. An ods holds all that we need in
//! each cell, and calamine would unfold it whole in memory, so it is streamed here.

mod archive;
mod biff;
mod ods;
mod xls;
mod xlsx;

use std::{fs::File, io::Read, path::Path};

use calamine::{DataRef, Sheet, SheetType, SheetVisible};
use remit_domain::Invalid;

use self::archive::Archive;
use crate::{
    Options,
    cells::{Cell, VisitRow},
    invalid,
    number_format::NumberFormat,
    table::{Source, Table},
};

/// `None` if the file is no workbook.
pub(crate) fn open(path: &Path) -> Result<Option<Box<dyn Source>>, Invalid> {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).map_err(invalid)?;
    Ok(Some(match start[..] {
        [b'P', b'K', 3, 4] => match Archive::open(path)? {
            archive if archive.has("content.xml") => Box::new(ods::Ods::open(archive)?),
            archive => Box::new(xlsx::Xlsx::open(path, archive)?),
        },
        [0xd0, 0xcf, 0x11, 0xe0] => Box::new(xls::Xls::open(path)?),
        _ => return Ok(None),
    }))
}

trait Workbook {
    /// Each sheet's name, and whether a person sees it.
    fn sheets(&self) -> Vec<(String, bool)>;
    fn read(&mut self, sheet: &str, visit: &mut VisitRow) -> Result<(), Invalid>;
}

impl<W: Workbook> Source for W {
    fn tables(&self, options: &Options) -> Result<Vec<Table>, Invalid> {
        let sheets = self.sheets();
        let chosen = sheets.iter().filter(|(name, is_visible)| match &options.sheet {
            Some(wanted) => name.to_lowercase() == wanted.to_lowercase(),
            None => *is_visible,
        });
        let tables: Vec<Table> = chosen.map(|(name, _)| Table::Sheet(name.clone())).collect();
        if tables.is_empty() {
            let names: Vec<&String> = sheets.iter().map(|(name, _)| name).collect();
            return Err(Invalid(format!("give --sheet with one of {names:?}")));
        }
        Ok(tables)
    }

    fn each_row(&mut self, table: &Table, visit: &mut VisitRow) -> Result<(), Invalid> {
        let Table::Sheet(sheet) = table else { unreachable!("a workbook has no separator") };
        self.read(sheet, visit)
    }
}

fn listed(sheets: &[Sheet]) -> Vec<(String, bool)> {
    let is_seen = |sheet: &Sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
    sheets.iter().map(|sheet| (sheet.name.clone(), is_seen(sheet))).collect()
}

fn cell<'a>(value: &DataRef<'a>, format: NumberFormat) -> Cell<'a> {
    match value {
        DataRef::Empty => Cell::Empty,
        DataRef::SharedString(text) => Cell::text(*text),
        DataRef::String(text) => Cell::text(text.clone()),
        DataRef::Int(number) => Cell::float(*number as f64, format),
        DataRef::Float(number) => Cell::float(*number, format),
        DataRef::Bool(_) => Cell::Other("true or false"),
        DataRef::Error(_) => Cell::Other("a formula's error"),
        _ => Cell::Other("a date or a time"),
    }
}

fn damaged(error: impl std::fmt::Display) -> Invalid {
    Invalid(format!("{}; save it again as xlsx or CSV, with no password", invalid(error)))
}

fn cut_short() -> Invalid {
    damaged("its rows are cut short")
}

fn too_large(what: &str, bytes_max: u64) -> Invalid {
    Invalid(format!("{what} more than {} MiB; save it as CSV, or split it", bytes_max >> 20))
}
