//! What is wrong with a file, as text and as data.

use std::fmt;

use remit_domain::Invalid;
use serde::Serialize;

use crate::Input;

const FAULTS_LISTED_MAX: usize = 50;
const RANGES_KEPT_MAX: usize = 100;
const RANGES_SHOWN_MAX: usize = 10;

/// Why a file was refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Error {
    /// The whole story, with the faults in it.
    pub message: String,
    /// Empty when the file could not be read as far as its rows.
    pub faults: Vec<Fault>,
}

impl Error {
    pub(crate) fn unreadable(input: Input, cause: Invalid) -> Self {
        Invalid(format!("{} cannot be read: {cause}", input.quoted())).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Invalid> for Error {
    fn from(Invalid(message): Invalid) -> Self {
        Self { message, faults: Vec::new() }
    }
}

impl From<Error> for Invalid {
    fn from(error: Error) -> Self {
        Self(error.message)
    }
}

/// One kind of fault, where it first occurs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub line: u64,
    pub message: String,
    /// The other lines that have it, perhaps with other values.
    pub also: Lines,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)?;
        if self.also.is_empty() { Ok(()) } else { write!(f, " (likewise {})", self.also) }
    }
}

/// Collects a file's faults. All are counted, and the first kinds are listed.
#[derive(Debug, Default)]
pub struct Faults {
    listed: Vec<(String, Fault)>,
    unlisted: u64,
}

impl Faults {
    pub fn add(&mut self, line: u64, fault: impl fmt::Display) {
        let message = fault.to_string();
        let kind = without_values(&message);
        if let Some((_, first)) = self.listed.iter_mut().find(|(known, _)| *known == kind) {
            first.also.add(line);
        } else if self.listed.len() < FAULTS_LISTED_MAX {
            self.listed.push((kind, Fault { line, message, also: Lines::default() }));
        } else {
            self.unlisted += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn into_result<'a>(self, input: impl Into<Input<'a>>) -> Result<(), Error> {
        if self.is_empty() {
            return Ok(());
        }
        let mut faults: Vec<Fault> = self.listed.into_iter().map(|(_, fault)| fault).collect();
        faults.sort_by_key(|fault| fault.line);
        let mut message = format!("nothing was done, because {} has faults:", input.into().quoted());
        message.extend(faults.iter().map(|fault| format!("\n  {fault}")));
        if self.unlisted > 0 {
            message += &format!("\n  and {} more", self.unlisted);
        }
        Err(Error { message, faults })
    }
}

/// A message less its quoted values and its numbers.
fn without_values(message: &str) -> String {
    let unescaped = message.replace("\\\\", "").replace("\\\"", "");
    unescaped.split('"').step_by(2).flat_map(str::chars).filter(|c| !c.is_ascii_digit()).collect()
}

/// Some of a file's lines. All are counted, and the first are kept.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Lines {
    pub count: u64,
    /// Each is a first and a last line.
    pub ranges: Vec<(u64, u64)>,
}

impl Lines {
    pub(crate) fn add(&mut self, line: u64) {
        self.count += 1;
        let has_room = self.ranges.len() < RANGES_KEPT_MAX;
        match self.ranges.last_mut() {
            Some((_, last)) if *last + 1 == line => *last = line,
            _ if has_room => self.ranges.push((line, line)),
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

/// `line 3`, or `lines 3-5, 9 and 12 more`.
impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (mut before, mut left) = (if self.count == 1 { "line " } else { "lines " }, self.count);
        for (first, last) in self.ranges.iter().take(RANGES_SHOWN_MAX) {
            write!(f, "{before}{first}")?;
            if last > first {
                write!(f, "-{last}")?;
            }
            (before, left) = (", ", left - (last - first + 1));
        }
        if left == 0 { Ok(()) } else { write!(f, " and {left} more") }
    }
}
