//! A file of any kind, as records of named cells.

use std::{
    borrow::Cow,
    fmt::Display,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use remit_domain::Invalid;
use strum::EnumCount;

use crate::{
    FILE_BYTES_MAX, Field, Options, amount,
    columns::{Layout, Shape},
    delimited, json_lines, workbook,
};

#[derive(Debug, Clone, Default)]
pub(crate) enum Cell<'a> {
    #[default]
    Empty,
    Text(Cow<'a, str>),
    /// Stored as a number, and written here with a decimal point.
    Number(Cow<'a, str>),
    /// A date, an error, a list: what it is.
    Other(&'static str),
}

impl<'a> Cell<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Some(text.into()).filter(|text| !text.trim().is_empty()).map_or(Self::Empty, Self::Text)
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }
}

pub(crate) struct Record<'a> {
    pub line: u64,
    cells: [Cell<'a>; Field::COUNT],
    /// A line of JSON that is a whole request, in place of cells.
    pub request: Option<&'a str>,
}

impl<'a> Record<'a> {
    pub fn new(line: u64, layout: &Layout, row: &[Cell<'a>]) -> Self {
        let mut cells: [Cell; Field::COUNT] = Default::default();
        for (field, place) in &layout.places {
            cells[*field as usize] = row.get(*place).cloned().unwrap_or_default();
        }
        Self { line, cells, request: None }
    }

    pub fn request(line: u64, json: &'a str) -> Self {
        Self { line, cells: Default::default(), request: Some(json) }
    }

    pub fn cell(&self, field: Field) -> &Cell<'a> {
        &self.cells[field as usize]
    }
}

/// Gets each row that is not empty, or its fault, with its line. An error from it ends the reading.
pub(crate) type Visit<'v> = dyn FnMut(u64, Result<Record, Invalid>) -> Result<(), Invalid> + 'v;

/// A row above the header is a title, unless it could be data, as when a file was sorted with its header.
pub(crate) fn check_title(
    line: u64,
    layout: &Layout,
    row: &[Cell],
    visit: &mut Visit,
) -> Result<(), Invalid> {
    let is_optional = |field: &Field| matches!(field, Field::Id | Field::Memo);
    let is_filled = layout
        .places
        .iter()
        .all(|(field, place)| is_optional(field) || row.get(*place).is_some_and(|cell| !cell.is_empty()));
    match row.get(layout.money_place()) {
        Some(Cell::Text(money) | Cell::Number(money)) if is_filled && amount::is_number(money) => visit(
            line,
            Err(Invalid("it looks like data, but is above the header; move it below, or delete it".into())),
        ),
        _ => Ok(()),
    }
}

/// Returns the headers of the columns that were not used. The file's kind is told by its
/// content, since a renamed file is still the same file.
pub(crate) fn each_record(
    path: &Path,
    options: &Options,
    shape: &Shape,
    visit: &mut Visit,
) -> Result<Vec<String>, Invalid> {
    let about = path.metadata().map_err(invalid)?;
    if !about.is_file() {
        return Err(Invalid(
            "it is not a regular file; save it as one, or use `remit stream` for a pipe".into(),
        ));
    }
    if about.len() > FILE_BYTES_MAX {
        return Err(Invalid(format!("it is larger than {FILE_BYTES_MAX} bytes; split it")));
    }
    let mut start = Vec::new();
    open_text(path, options)?.take(1024).read_to_end(&mut start).map_err(invalid)?;
    match start.trim_ascii_start() {
        [b'P', b'K', 3, 4, ..] => workbook::each_record(path, options, shape, visit),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err(Invalid("it is an old or a protected Excel file; save it as xlsx with no password".into()))
        }
        [b'{', ..] => json_lines::each_record(open_text(path, options)?, shape, visit),
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            Err(Invalid("it is a JSON array; write one object on each line, as `jq -c '.[]'` does".into()))
        }
        _ => delimited::each_record(|| open_text(path, options), shape, visit),
    }
}

fn open_text(path: &Path, options: &Options) -> Result<impl BufRead + use<>, Invalid> {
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
    Ok(BufReader::with_capacity(1 << 16, decoder.build(file).chain(&b"\n"[..])))
}

pub(crate) fn invalid(error: impl Display) -> Invalid {
    Invalid(error.to_string())
}
