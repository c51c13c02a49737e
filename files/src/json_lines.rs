//! JSON Lines: on each line an object with the same names as the columns, or a whole request.

use std::{
    collections::BTreeSet,
    fmt,
    io::{BufRead, Read},
};

use remit_domain::Invalid;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::{
    columns::{Layout, Shape},
    table::{Cell, Record, Visit, invalid},
};

const LINE_BYTES_MAX: u64 = 1 << 16;
const IGNORED_NAMES_MAX: usize = 50;

pub(crate) fn each_record(
    mut text: impl BufRead,
    shape: &Shape,
    visit: &mut Visit,
) -> Result<Vec<String>, Invalid> {
    let mut lines = Lines { shape, last: None, ignored: BTreeSet::new() };
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        if text.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut bytes).map_err(invalid)? == 0 {
            break;
        }
        if !bytes.ends_with(b"\n") {
            return Err(Invalid(format!(
                "line {line} is longer than {LINE_BYTES_MAX} bytes; write one object on each line"
            )));
        }
        let json = String::from_utf8_lossy(bytes.trim_ascii());
        if !json.is_empty() {
            visit(line, lines.record(line, &json))?;
        }
    }
    Ok(lines.ignored.into_iter().collect())
}

struct Lines<'s> {
    shape: &'s Shape,
    /// Lines mostly have the names of the line before.
    last: Option<(Vec<String>, Layout)>,
    ignored: BTreeSet<String>,
}

impl Lines<'_> {
    fn record<'a>(&mut self, line: u64, json: &'a str) -> Result<Record<'a>, Invalid> {
        let Members(names, values) = serde_json::from_str(json)?;
        if names.iter().zip(&values).any(|(name, value)| name == "amount" && value.get().starts_with('{')) {
            return Ok(Record::request(line, json));
        }
        let layout = match &mut self.last {
            Some((known, layout)) if *known == names => layout,
            last => {
                let layout = self
                    .shape
                    .layout(&names.iter().map(String::as_str).collect::<Vec<_>>())
                    .map_err(|miss| miss.why)?;
                self.ignored.extend(
                    layout.ignored.iter().take(IGNORED_NAMES_MAX.saturating_sub(self.ignored.len())).cloned(),
                );
                &mut last.insert((names, layout)).1
            }
        };
        Ok(Record::new(line, layout, &values.into_iter().map(cell).collect::<Result<Vec<_>, _>>()?))
    }
}

/// A number keeps its own digits, so it never passes through a float.
fn cell(value: &RawValue) -> Result<Cell<'_>, Invalid> {
    Ok(match value.get().as_bytes()[0] {
        b'"' => Cell::text(serde_json::from_str::<String>(value.get())?),
        b'n' => Cell::Empty,
        b'-' | b'0'..=b'9' => Cell::Number(value.get().into()),
        _ => Cell::Other("neither text nor a number"),
    })
}

/// An object's names and values. Unlike a map, it keeps a name that comes twice.
struct Members<'a>(Vec<String>, Vec<&'a RawValue>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new(), Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("one JSON object on each line")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry()? {
            self.0.push(name);
            self.1.push(value);
        }
        Ok(self)
    }
}
