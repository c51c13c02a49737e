//! ods, read row by row.

use std::collections::HashSet;

use quick_xml::{
    escape::unescape,
    events::{BytesStart, Event},
};
use remit_domain::Invalid;

use super::{
    Workbook,
    archive::{Archive, Xml, attribute},
    cut_short, damaged,
};
use crate::{
    cells::{Cell, Row, VisitRow},
    number_format::NumberFormat,
};

const CONTENT: &str = "content.xml";
const SHEETS_MAX: usize = 1000;
/// A run of spaces is stored as its length.
const SPACES_MAX: usize = 64;

pub(super) struct Ods {
    archive: Archive,
    sheets: Vec<(String, bool)>,
}

impl Ods {
    pub fn open(mut archive: Archive) -> Result<Self, Invalid> {
        let (mut sheets, mut hidden_styles, mut style) = (Vec::new(), HashSet::new(), None);
        archive.xml(CONTENT)?.each_element(|element| match element.name().as_ref() {
            "style:style" => style = attribute(element, "name"),
            "style:table-properties" if hidden_styles.len() <= SHEETS_MAX => {
                hidden_styles.extend(
                    style.take().filter(|_| attribute(element, "display").as_deref() == Some("false")),
                );
            }
            "table:table" if sheets.len() <= SHEETS_MAX => {
                let is_hidden =
                    attribute(element, "style-name").is_some_and(|name| hidden_styles.contains(&name));
                sheets.extend(attribute(element, "name").map(|name| (name, !is_hidden)));
            }
            _ => {}
        })?;
        if sheets.len() > SHEETS_MAX {
            return Err(Invalid(format!("it has more than {SHEETS_MAX} sheets; save one of them as CSV")));
        }
        Ok(Self { archive, sheets })
    }
}

impl Workbook for Ods {
    fn sheets(&self) -> Vec<(String, bool)> {
        self.sheets.clone()
    }

    fn read(&mut self, sheet: &str, visit: &mut VisitRow) -> Result<(), Invalid> {
        let (mut xml, mut is_inside, mut line) = (self.archive.xml(CONTENT)?, false, 1u64);
        // Whether each group of rows that is open here is folded away.
        let mut groups = Vec::new();
        loop {
            xml.allow_row();
            match xml.next()? {
                Event::Start(element) => match element.name().as_ref() {
                    "table:table" => is_inside = attribute(&element, "name").as_deref() == Some(sheet),
                    "table:table-row-group" => {
                        groups.push(attribute(&element, "display").as_deref() == Some("false"))
                    }
                    "table:table-row" if is_inside => {
                        let is_hidden = attribute(&element, "visibility").is_some_and(|how| how != "visible");
                        let end = line.saturating_add(count(&element, "number-rows-repeated")? as u64);
                        let mut row = Row::new(line, is_hidden || groups.contains(&true));
                        read_cells(&mut xml, &mut row)?;
                        while !row.is_empty() && row.line < end {
                            if visit(&row)?.is_break() {
                                return Ok(());
                            }
                            row.line += 1;
                        }
                        line = end;
                    }
                    _ => {}
                },
                Event::End(element) => match element.name().as_ref() {
                    "table:table" if is_inside => return Ok(()),
                    "table:table-row-group" => _ = groups.pop(),
                    _ => {}
                },
                Event::Eof => return Err(cut_short()),
                _ => {}
            }
        }
    }
}

fn read_cells(xml: &mut Xml, row: &mut Row) -> Result<(), Invalid> {
    let mut place = 0usize;
    loop {
        let element = match xml.next()? {
            Event::Start(element) => element.into_owned(),
            Event::End(_) => return Ok(()),
            Event::Eof => return Err(cut_short()),
            _ => continue,
        };
        let cell = cell(&element, read_shown(xml)?)?;
        let end = place.saturating_add(count(&element, "number-columns-repeated")?);
        // What a merged cell covers is not seen.
        if !cell.is_empty() && element.name().as_ref() == "table:table-cell" {
            (place..end).try_for_each(|place| row.put(place, cell.clone()))?;
        }
        place = end;
    }
}

/// The paragraphs of a cell, less its comments and drawings. `None` if it has no paragraph.
fn read_shown(xml: &mut Xml) -> Result<Option<String>, Invalid> {
    let (mut shown, mut depth, mut is_paragraph) = (None::<String>, 0, false);
    loop {
        let text = match xml.next()? {
            Event::Start(element) => {
                depth += 1;
                if depth == 1 {
                    is_paragraph = element.name().as_ref() == "text:p";
                }
                match element.name().as_ref() {
                    "text:p" if shown.is_none() => String::new(),
                    "text:p" | "text:line-break" => "\n".into(),
                    "text:tab" => "\t".into(),
                    "text:s" => " ".repeat(count(&element, "c")?.min(SPACES_MAX)),
                    _ => continue,
                }
            }
            Event::Text(text) => text.xml10_content().into(),
            Event::CData(text) => text.xml10_content().into(),
            Event::GeneralRef(name) => {
                unescape(&format!("&{};", name.xml10_content())).map_err(damaged)?.into()
            }
            Event::End(_) if depth == 0 => return Ok(shown),
            Event::End(_) => {
                depth -= 1;
                continue;
            }
            Event::Eof => return Err(cut_short()),
            _ => continue,
        };
        if is_paragraph && depth > 0 {
            shown.get_or_insert_default().push_str(&text);
        }
    }
}

fn cell(element: &BytesStart, shown: Option<String>) -> Result<Cell<'static>, Invalid> {
    // LibreOffice marks an error in a second attribute of the same name.
    let is_error = element
        .try_get_attribute("calcext:value-type")
        .ok()
        .flatten()
        .is_some_and(|kind| &*kind.value == "error");
    let is_doubtful = shown.is_none() && attribute(element, "formula").is_some();
    let cell = match (attribute(element, "value-type").as_deref(), attribute(element, "value")) {
        (Some("error"), _) => Cell::Other("a formula's error"),
        _ if is_error => Cell::Other("a formula's error"),
        (Some("date" | "time"), _) => Cell::Other("a date or a time"),
        (Some("boolean"), _) => Cell::Other("true or false"),
        (Some("string"), _) | (_, None) => {
            Cell::text(attribute(element, "string-value").or(shown).unwrap_or_default())
        }
        (_, Some(value)) => {
            let number = value.parse().map_err(damaged)?;
            Cell::float(number, NumberFormat::from_shown(number, &shown.unwrap_or_default()))
        }
    };
    Ok(cell.doubted(is_doubtful))
}

fn count(element: &BytesStart, name: &str) -> Result<usize, Invalid> {
    attribute(element, name).map_or(Ok(1), |count| count.parse().map_err(damaged))
}
