//! JSON Lines: on each line an object with the same names as the columns, or a whole request.

use std::{
    collections::BTreeSet,
    fmt,
    io::{BufRead, Read},
    ops::ControlFlow,
};

use remit_domain::Invalid;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::{
    COLUMNS_MAX, ROW_BYTES_MAX, ROWS_MAX,
    cells::{Cell, Record, Visit},
    columns::{Columns, Heading, Shape, title},
    header::mismatch,
    invalid,
};

const IGNORED_NAMES_MAX: usize = 50;

pub(crate) fn each_record(
    text: impl BufRead,
    shape: &Shape,
    visit: &mut Visit,
) -> Result<Vec<String>, Invalid> {
    // Lines mostly have the names of the line before.
    let (mut known, mut ignored) = (None::<(Vec<String>, Columns, Option<Invalid>)>, BTreeSet::new());
    each_line(text, |line, json| {
        let record = Record { line, is_json: true, ..Record::default() };
        match Members::read(json) {
            Err(fault) => visit(line, Err(fault))?,
            Ok(members) if members.is_request => visit(line, Ok(Record { request: Some(json), ..record }))?,
            Ok(Members { names, cells, .. }) => {
                known.take_if(|(known, ..)| *known != names);
                let (_, columns, problem) = known.get_or_insert_with(|| {
                    let (columns, problem) = columns(shape, &names);
                    ignored.extend(columns.ignored.iter().take(IGNORED_NAMES_MAX - ignored.len()).cloned());
                    (names, columns, problem)
                });
                let record = Record { cells: &cells, places: &columns.places, ..record };
                visit(line, problem.clone().map_or(Ok(record), Err))?;
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(ignored.into_iter().collect())
}

pub(crate) fn columns(shape: &Shape, names: &[String]) -> (Columns, Option<Invalid>) {
    let headings: Vec<Heading> = names.iter().map(|name| vec![&**name]).collect();
    let columns = shape.columns(&headings);
    let problem = mismatch(&columns, &headings.iter().map(title).collect::<Vec<_>>());
    (columns, problem)
}

/// Visits the lines that are not empty.
pub(crate) fn each_line(
    mut text: impl BufRead,
    mut visit: impl FnMut(u64, &str) -> Result<ControlFlow<()>, Invalid>,
) -> Result<(), Invalid> {
    let mut bytes = Vec::new();
    for line in 1..=2 * ROWS_MAX + 2 {
        bytes.clear();
        if text.by_ref().take(ROW_BYTES_MAX as u64).read_until(b'\n', &mut bytes).map_err(invalid)? == 0 {
            return Ok(());
        }
        if !bytes.ends_with(b"\n") {
            let most = ROW_BYTES_MAX >> 20;
            return Err(Invalid(format!(
                "line {line} is longer than {most} MiB; write one object on each line"
            )));
        }
        let json = String::from_utf8_lossy(bytes.trim_ascii());
        if !json.is_empty() && visit(line, &json)?.is_break() {
            return Ok(());
        }
    }
    Err(Invalid(format!("it has more than {ROWS_MAX} empty rows; delete them")))
}

/// An object's names and values. Unlike a map, it keeps a name that comes twice.
#[derive(Default)]
pub(crate) struct Members<'a> {
    pub names: Vec<String>,
    pub cells: Vec<Cell<'a>>,
    pub is_request: bool,
}

impl<'a> Members<'a> {
    pub fn read(json: &'a str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("one JSON object on each line")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        use serde::de::Error;
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            if self.names.len() == COLUMNS_MAX {
                return Err(A::Error::custom(format!("it has more than {COLUMNS_MAX} names")));
            }
            let value = value.get();
            self.is_request |= name == "amount" && value.starts_with('{');
            self.names.push(name);
            self.cells.push(match value.as_bytes()[0] {
                b'"' => Cell::text(serde_json::from_str::<String>(value).map_err(A::Error::custom)?),
                b'n' => Cell::Empty,
                // A number keeps its own digits, so it never passes through a float.
                b'-' | b'0'..=b'9' => Cell::Number(value),
                _ => Cell::Other("neither text nor a number"),
            });
        }
        Ok(self)
    }
}
