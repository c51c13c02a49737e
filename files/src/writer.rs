//! CSV that is safe to open in a spreadsheet: no text in it runs as a formula.

use std::{
    borrow::Cow,
    io::{self, BufWriter, Write},
};

use crate::written::is_digits;

const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];
/// A spreadsheet that splits on one of these starts a cell after it even between quotes, since
/// to that spreadsheet the quotes open in the middle of a cell.
const BREAKS: [char; 4] = [';', '\t', '\n', '\r'];

/// Writes every sheet that Remit makes. What it writes reads back as it was.
pub struct SheetWriter<W: Write>(BufWriter<W>);

impl<W: Write> SheetWriter<W> {
    /// For a pipe or a program.
    pub fn new(out: W, header: impl IntoIterator<Item: AsRef<str>>) -> io::Result<Self> {
        let mut sheet = Self(BufWriter::new(out));
        sheet.row(header)?;
        Ok(sheet)
    }

    /// For a file that a person opens. Without a byte-order mark Excel reads it in a local code page.
    pub fn with_bom(mut out: W, header: impl IntoIterator<Item: AsRef<str>>) -> io::Result<Self> {
        out.write_all("\u{feff}".as_bytes())?;
        Self::new(out, header)
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
        for (place, cell) in cells.into_iter().enumerate() {
            if place > 0 {
                self.0.write_all(b",")?;
            }
            // The csv crate cannot be told to quote for a separator other than its own.
            match guard(cell.as_ref()) {
                cell if cell.contains(BREAKS) || cell.contains([',', '"']) => {
                    write!(self.0, "\"{}\"", cell.replace('"', "\"\""))?;
                }
                cell => self.0.write_all(cell.as_bytes())?,
            }
        }
        self.0.write_all(b"\n")
    }

    /// Flushes, and gives the destination back.
    pub fn finish(self) -> io::Result<W> {
        let mut out = self.0.into_inner()?;
        out.flush()?;
        Ok(out)
    }
}

fn guard(text: &str) -> Cow<'_, str> {
    let is_negative_number = text.strip_prefix('-').is_some_and(|rest| rest.splitn(2, '.').all(is_digits));
    let parts = text.split_inclusive(BREAKS);
    if is_negative_number || !parts.clone().any(needs_guard) {
        return text.into();
    }
    parts.flat_map(|part| [if needs_guard(part) { "'" } else { "" }, part]).collect::<String>().into()
}

/// Undoes [`guard`], and the `="0012"` and `'0012` with which exports keep leading zeros.
pub(crate) fn unguard(cell: &str) -> Cow<'_, str> {
    let cell = cell.trim();
    let quoted = || cell.strip_prefix("=\"")?.strip_suffix('"');
    let digits = cell.strip_prefix('\'').filter(|rest| rest.is_empty() || is_digits(rest));
    match digits.or_else(quoted) {
        Some(text) => text.into(),
        None if !cell.contains('\'') => cell.into(),
        None => {
            let parts = cell.split_inclusive(BREAKS);
            let parts =
                parts.map(|part| part.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(part));
            parts.collect::<String>().into()
        }
    }
}

fn needs_guard(text: &str) -> bool {
    let looks_guarded =
        text.starts_with('\'') && text.trim_start_matches('\'').bytes().all(|b| b.is_ascii_digit());
    looks_guarded || text.trim_start_matches([' ', '\'', '"']).starts_with(FORMULA_STARTS)
}
