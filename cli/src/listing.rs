//! Writing the books' rows a page at a time: as a table, as JSON or as CSV.

use std::io::{self, Write};

use remit_service::{Format, Tabular};

use crate::output::Output;

#[derive(Clone, Copy, clap::Args)]
pub struct Csv {
    /// Write CSV that is safe to open in a spreadsheet
    #[arg(long = "csv", conflicts_with = "json")]
    pub is_set: bool,
}

pub struct Listing {
    output: Output,
    /// `None` is a table.
    format: Option<Format>,
    has_begun: bool,
}

impl Listing {
    pub fn new(output: Output, csv: Csv) -> Self {
        let format = if csv.is_set { Some(Format::Csv) } else { output.json.then_some(Format::Jsonl) };
        Self { output, format, has_begun: false }
    }

    pub fn page<T: Tabular>(&mut self, rows: &[T]) -> io::Result<()> {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let Some(format) = self.format else {
            let header = is_first.then(|| T::COLUMNS.join("\t").to_uppercase().replace('_', " "));
            return self.output.table(header.as_deref(), rows, |row| row.cells().join("\t"));
        };
        if is_first {
            io::stdout().write_all(&format.header::<T>()?)?;
        }
        io::stdout().write_all(&format.rows(rows)?)
    }
}
