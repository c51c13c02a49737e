//! The checked rows of a file, kept on disk. Memory stays small, and what is acted on is what was
//! checked even if the file changes meanwhile.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    os::unix::fs::FileExt,
};

use serde::{Serialize, de::DeserializeOwned};

pub struct Spool {
    file: BufWriter<File>,
    /// The first failure to write, which [`Spool::finish`] reports.
    written: io::Result<()>,
}

/// Has no name, so nothing is left behind however the program ends.
pub struct Spooled(File);

impl Spool {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), written: Ok(()) })
    }

    pub fn push(&mut self, row: &impl Serialize) {
        if self.written.is_ok() {
            self.written = serde_json::to_writer(&mut self.file, row)
                .map_err(Into::into)
                .and_then(|()| self.file.write_all(b"\n"));
        }
    }

    pub fn finish(self) -> io::Result<Spooled> {
        self.written?;
        Ok(Spooled(self.file.into_inner()?))
    }
}

impl Spooled {
    pub fn rows<T: DeserializeOwned>(&self) -> impl Iterator<Item = io::Result<T>> {
        self.rows_where(|_| true).map(|row| row.map(|(_, row)| row))
    }

    /// The rows at the places that `wanted` picks, with those places. Any number can be read at once.
    pub fn rows_where<T: DeserializeOwned>(
        &self,
        wanted: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = io::Result<(usize, T)>> {
        let lines =
            BufReader::with_capacity(1 << 16, Cursor { file: &self.0, offset: 0 }).split(b'\n').enumerate();
        lines
            .filter(move |(place, line)| line.is_err() || wanted(*place))
            .map(|(place, line)| Ok((place, serde_json::from_slice(&line?)?)))
    }
}

struct Cursor<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
