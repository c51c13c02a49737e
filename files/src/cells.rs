//! Cells, the rows that sources give, and records, which are rows with their fields found.

use std::{borrow::Cow, ops::ControlFlow};

use remit_domain::Invalid;
use unicode_normalization::UnicodeNormalization;

use crate::{
    COLUMNS_MAX, Field, ROW_BYTES_MAX,
    number_format::{NumberFormat, significant},
    writer::unguard,
};

#[derive(Debug, Clone, Default)]
pub(crate) enum Cell<'a> {
    #[default]
    Empty,
    Text(Cow<'a, str>),
    /// A number of JSON, in its own digits.
    Number(&'a str),
    /// A number of a workbook.
    Float(f64, NumberFormat),
    /// A formula that no spreadsheet has worked out.
    Uncalculated,
    /// A date, an error, a list: what it is.
    Other(&'static str),
}

impl<'a> Cell<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Some(text.into()).filter(|text| !text.trim().is_empty()).map_or(Self::Empty, Self::Text)
    }

    pub fn float(number: f64, format: NumberFormat) -> Self {
        match significant(number) {
            number if number.abs() < 1e15 => Self::Float(number, format),
            _ => Self::Other("a number with more digits than a spreadsheet keeps"),
        }
    }

    /// For a formula that no spreadsheet has calculated. A library that was given no result
    /// stores zero or nothing.
    pub fn doubted(self, is_doubtful: bool) -> Self {
        if is_doubtful && matches!(self, Self::Empty | Self::Float(0.0, _)) {
            Self::Uncalculated
        } else {
            self
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    /// Roughly as a person sees it.
    pub fn shown(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(text) => text.trim().into(),
            Self::Number(digits) => (*digits).into(),
            Self::Float(number, format) => {
                format.padded(*number).unwrap_or_else(|| number.to_string()).into()
            }
            Self::Uncalculated => "(a formula)".into(),
            Self::Other(what) => format!("({what})").into(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Row<'a> {
    pub line: u64,
    pub is_hidden: bool,
    pub cells: Vec<Cell<'a>>,
    text_bytes: usize,
}

pub(crate) type VisitRow<'v> = dyn FnMut(&Row) -> Result<ControlFlow<()>, Invalid> + 'v;

impl<'a> Row<'a> {
    pub fn new(line: u64, is_hidden: bool) -> Self {
        Self { line, is_hidden, ..Self::default() }
    }

    pub fn put(&mut self, place: usize, cell: Cell<'a>) -> Result<(), Invalid> {
        match &cell {
            Cell::Empty => return Ok(()),
            Cell::Text(text) => self.text_bytes += text.len(),
            _ => {}
        }
        if self.text_bytes > ROW_BYTES_MAX {
            return Err(too_long(self.line));
        }
        if place >= COLUMNS_MAX {
            let line = self.line;
            return Err(Invalid(format!("line {line} has more than {COLUMNS_MAX} columns; delete some")));
        }
        self.cells.resize(self.cells.len().max(place + 1), Cell::Empty);
        self.cells[place] = cell;
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(Cell::is_empty)
    }
}

pub(crate) fn too_long(line: u64) -> Invalid {
    Invalid(format!("line {line} is longer than {} MiB; shorten it, or close its quote", ROW_BYTES_MAX >> 20))
}

#[derive(Default)]
pub(crate) struct Record<'a> {
    pub line: u64,
    pub is_hidden: bool,
    pub is_json: bool,
    pub cells: &'a [Cell<'a>],
    pub places: &'a [(Field, usize)],
    /// A line of JSON that is a whole request, in place of cells.
    pub request: Option<&'a str>,
}

/// Gets each row that is not empty, or its fault, with its line. An error from it ends the reading.
pub(crate) type Visit<'v> = dyn FnMut(u64, Result<Record, Invalid>) -> Result<(), Invalid> + 'v;

impl<'a> Record<'a> {
    fn place(&self, field: Field) -> Option<usize> {
        self.places.iter().find(|(found, _)| *found == field).map(|(_, place)| *place)
    }

    pub fn cell(&self, field: Field) -> &'a Cell<'a> {
        self.place(field).and_then(|place| self.cells.get(place)).unwrap_or(&Cell::Empty)
    }

    /// Rows' ids are hashed from this text, so how it is tidied must never change.
    pub fn text(&self, field: Field) -> Result<Option<Cow<'a, str>>, Invalid> {
        Ok(Some(match self.cell(field) {
            Cell::Empty => return Ok(None),
            Cell::Other(what) => {
                return Err(Invalid(format!("{field} is {what}; correct it, or store it as text")));
            }
            Cell::Uncalculated => {
                let cause = "holds a formula with no stored value; open the file in a spreadsheet, \
                             recalculate it and save it";
                return Err(Invalid::new("cell", &self.cell_name(field), cause));
            }
            Cell::Text(text) if text.contains('\u{fffd}') => {
                let cause = "is not UTF-8; save the file as \"CSV UTF-8\", or give its --encoding, such as \
                             windows-1252";
                return Err(Invalid::new(&field.to_string(), text, cause));
            }
            Cell::Text(text) if text.is_ascii() => unguard(text),
            Cell::Text(text) => unguard(text).nfc().collect::<String>().into(),
            Cell::Number(digits) => (*digits).into(),
            Cell::Float(number, _) => number.to_string().into(),
        }))
    }

    /// Such as `AB12`.
    fn cell_name(&self, field: Field) -> String {
        let (mut name, mut rest) = (self.line.to_string(), self.place(field).unwrap_or_default() + 1);
        while rest > 0 {
            name.insert(0, char::from(b'A' + ((rest - 1) % 26) as u8));
            rest = (rest - 1) / 26;
        }
        name
    }
}
