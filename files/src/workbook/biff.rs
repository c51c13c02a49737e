//! What calamine does not say of an xls: its hidden rows, its number formats, and whether it is
//! small enough to load. The records are those of Microsoft's [MS-XLS].

use std::collections::{HashMap, HashSet};

use remit_domain::Invalid;

use super::{cut_short, damaged, too_large};
use crate::number_format::NumberFormat;

pub(super) const CELLS_MAX: usize = 1_000_000;
/// calamine copies a shared string into each cell that uses it.
const TEXT_CHARS_MAX: u64 = 16 << 20;

const FORMULA: u16 = 0x0006;
const END: u16 = 0x000a;
const PASSWORD: u16 = 0x002f;
const CONTINUE: u16 = 0x003c;
const SHEET: u16 = 0x0085;
const NUMBERS: u16 = 0x00bd;
const RICH_LABEL: u16 = 0x00d6;
const STYLE: u16 = 0x00e0;
const STRINGS: u16 = 0x00fc;
const SHARED_LABEL: u16 = 0x00fd;
const CALCULATOR: u16 = 0x01c1;
const NUMBER: u16 = 0x0203;
const LABEL: u16 = 0x0204;
const TRUTH: u16 = 0x0205;
const FORMULA_TEXT: u16 = 0x0207;
const ROW: u16 = 0x0208;
const SHORT_NUMBER: u16 = 0x027e;
const FORMAT: u16 = 0x041e;
const BEGIN: u16 = 0x0809;

#[derive(Default)]
pub(super) struct Marks {
    pub sheets: Vec<SheetMarks>,
    /// A spreadsheet records the version that calculated the workbook, and a library does not.
    pub is_calculated: bool,
    styles: Vec<NumberFormat>,
    string_lengths: Vec<u16>,
    cells: usize,
    text_chars: u64,
}

#[derive(Default)]
pub(super) struct SheetMarks {
    pub hidden_rows: HashSet<u32>,
    /// For each number and formula by row and column, its format and whether it is a formula.
    pub cells: HashMap<(u32, u32), (NumberFormat, bool)>,
}

impl Marks {
    pub fn read(stream: &[u8]) -> Result<Self, Invalid> {
        let (mut marks, mut starts) = (Self::default(), Vec::new());
        let (mut formats, mut styles) = (HashMap::new(), Vec::new());
        let mut all = records(stream).take_while(|(kind, _)| *kind != END).peekable();
        while let Some((kind, data)) = all.next() {
            match kind {
                PASSWORD => return Err(damaged("it has a password")),
                CALCULATOR => marks.is_calculated = long(data, 4) != 0,
                SHEET => starts.push(long(data, 0) as usize),
                STYLE => styles.push(short(data, 2)),
                FORMAT => {
                    // Only the code's ASCII matters, so of a wide character the low byte will do.
                    let (code, is_wide) = (data.get(5..).unwrap_or_default(), short(data, 4) & 1 == 1);
                    let letter = |c: &[u8]| {
                        if c.get(1).is_some_and(|high| *high != 0) { '¤' } else { char::from(c[0]) }
                    };
                    let code: String = code.chunks(1 + usize::from(is_wide)).map(letter).collect();
                    formats.insert(short(data, 0), NumberFormat::from_code(&code));
                }
                STRINGS => {
                    let more = std::iter::from_fn(|| {
                        all.next_if(|(kind, _)| *kind == CONTINUE).map(|(_, data)| data)
                    });
                    marks.string_lengths = string_lengths(std::iter::once(data).chain(more))?;
                }
                _ => {}
            }
        }
        let format = |id| formats.get(&id).copied().unwrap_or_else(|| NumberFormat::built_in(id));
        marks.styles = styles.into_iter().map(format).collect();
        for start in starts {
            let sheet = marks.sheet(stream.get(start..).ok_or_else(cut_short)?)?;
            marks.sheets.push(sheet);
        }
        Ok(marks)
    }

    fn sheet(&mut self, stream: &[u8]) -> Result<SheetMarks, Invalid> {
        let (mut sheet, mut depth) = (SheetMarks::default(), 0);
        for (kind, data) in records(stream) {
            let (row, column) = (short(data, 0), short(data, 2));
            let format = |at| self.styles.get(short(data, at) as usize).copied().unwrap_or_default();
            match kind {
                BEGIN => depth += 1,
                END if depth <= 1 => return Ok(sheet),
                END => depth -= 1,
                // A chart has cells of its own.
                _ if depth > 1 => {}
                ROW if short(data, 12) & 0x20 != 0 || short(data, 6) == 0 => {
                    sheet.hidden_rows.insert(row);
                }
                NUMBER | SHORT_NUMBER | FORMULA => {
                    sheet.cells.insert((row, column), (format(4), kind == FORMULA));
                }
                NUMBERS => {
                    let styles = (4..data.len().saturating_sub(2)).step_by(6);
                    sheet.cells.extend(
                        (column..).zip(styles).map(|(column, at)| ((row, column), (format(at), false))),
                    );
                }
                SHARED_LABEL => {
                    self.text_chars +=
                        self.string_lengths.get(long(data, 6) as usize).map_or(0, |chars| u64::from(*chars));
                }
                LABEL | RICH_LABEL | FORMULA_TEXT => self.text_chars += data.len() as u64,
                _ => {}
            }
            self.cells += match kind {
                NUMBERS => data.len() / 6,
                NUMBER | SHORT_NUMBER | FORMULA | SHARED_LABEL | LABEL | RICH_LABEL | TRUTH
                | FORMULA_TEXT => 1,
                _ => 0,
            };
            if self.cells > CELLS_MAX {
                return Err(too_many_cells());
            }
            if self.text_chars > TEXT_CHARS_MAX {
                return Err(too_large("its text unpacks to", TEXT_CHARS_MAX));
            }
        }
        Err(cut_short())
    }
}

fn too_many_cells() -> Invalid {
    Invalid(format!("it is an xls of more than {CELLS_MAX} cells; save it as xlsx or CSV"))
}

fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (head, rest) = stream.split_at_checked(4)?;
        let data;
        (data, stream) = rest.split_at_checked(short(head, 2) as usize)?;
        Some((short(head, 0) as u16, data))
    })
}

/// A string may run on into the next record, which then starts with the width of its characters.
fn string_lengths<'a>(records: impl Iterator<Item = &'a [u8]>) -> Result<Vec<u16>, Invalid> {
    let (mut bytes, mut ends, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
    for record in records {
        bytes.extend(record);
        ends.push(bytes.len());
    }
    let mut at = 8;
    while at + 3 <= bytes.len() {
        let (mut left, flags) = (short(&bytes, at) as usize, bytes[at + 2]);
        lengths.push(left as u16);
        let (has_runs, has_extra) = (usize::from(flags & 8 != 0), usize::from(flags & 4 != 0));
        let after = has_runs * 4 * short(&bytes, at + 3) as usize
            + has_extra * long(&bytes, at + 3 + 2 * has_runs) as usize;
        at += 3 + 2 * has_runs + 4 * has_extra;
        let mut width = 1 + usize::from(flags & 1);
        loop {
            let end = *ends.get(ends.partition_point(|end| *end < at)).ok_or_else(cut_short)?;
            if at + left * width <= end {
                break at += left * width + after;
            }
            left -= (end - at) / width;
            (at, width) = (end + 1, 1 + usize::from(bytes.get(end).ok_or_else(cut_short)? & 1));
        }
        if lengths.len() > CELLS_MAX {
            return Err(too_many_cells());
        }
    }
    Ok(lengths)
}

/// Zero past the end, where calamine will say that the record is short.
fn short(data: &[u8], at: usize) -> u32 {
    data.get(at..at + 2).map_or(0, |bytes| u16::from_le_bytes([bytes[0], bytes[1]]).into())
}

fn long(data: &[u8], at: usize) -> u32 {
    short(data, at) | short(data, at + 2) << 16
}
