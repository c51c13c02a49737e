//! xlsx, read cell by cell. Our pass over a sheet keeps one cell ahead of calamine's, so nothing
//! too large reaches it.

use std::{collections::HashMap, fs::File, io::BufReader, path::Path};

use calamine::{DataRef, Reader, Style, open_workbook};
use quick_xml::events::Event;
use remit_domain::Invalid;

use super::{
    Workbook,
    archive::{Archive, Xml, attribute, is_true},
    cell, cut_short, damaged, listed,
};
use crate::{
    cells::{Row, VisitRow},
    number_format::NumberFormat,
};

/// calamine holds the shared strings in memory, and the parts that describe the workbook.
const STRINGS_BYTES_MAX: u64 = 64 << 20;
const STRINGS_TAGS_MAX: usize = 8_000_000;
const PART_BYTES_MAX: u64 = 16 << 20;
const PART_TAGS_MAX: usize = 250_000;

pub(super) struct Xlsx {
    values: calamine::Xlsx<BufReader<File>>,
    archive: Archive,
    /// Each sheet's part, by the sheet's name.
    parts: HashMap<String, String>,
    /// Libraries ask for a calculation on opening, and a spreadsheet drops the request on saving.
    is_uncalculated: bool,
}

impl Xlsx {
    pub fn open(path: &Path, mut archive: Archive) -> Result<Self, Invalid> {
        let book = links(&mut archive, "_rels/.rels")?
            .into_iter()
            .rfind(|link| link.kind.ends_with("/officeDocument"));
        let book = book.ok_or_else(|| damaged("it is not a workbook"))?.target;
        let (folder, name) = book.split_at(book.rfind('/').map_or(0, |slash| slash + 1));
        archive.check_size(&format!("{folder}sharedStrings.xml"), STRINGS_BYTES_MAX, STRINGS_TAGS_MAX)?;
        for part in [name, "styles.xml", "theme/theme1.xml"] {
            archive.check_size(&format!("{folder}{part}"), PART_BYTES_MAX, PART_TAGS_MAX)?;
        }
        let links = links(&mut archive, &format!("{folder}_rels/{name}.rels"))?;
        let targets: HashMap<String, String> = links.into_iter().map(|link| (link.id, link.target)).collect();
        let (mut parts, mut is_uncalculated) = (HashMap::new(), false);
        archive.xml(&book)?.each_element(|element| match element.local_name().as_ref() {
            "sheet" => {
                let part = attribute(element, "id").and_then(|id| targets.get(&id)).map(|target| {
                    let is_whole =
                        target.starts_with('/') || target.starts_with(folder.trim_start_matches('/'));
                    if is_whole { target.clone() } else { format!("{folder}{target}") }
                });
                parts.extend(attribute(element, "name").zip(part));
            }
            "calcPr" => is_uncalculated = is_true(element, "fullCalcOnLoad"),
            _ => {}
        })?;
        Ok(Self {
            values: open_workbook::<calamine::Xlsx<_>, _>(path).map_err(damaged)?,
            archive,
            parts,
            is_uncalculated,
        })
    }
}

impl Workbook for Xlsx {
    fn sheets(&self) -> Vec<(String, bool)> {
        listed(self.values.sheets_metadata())
    }

    fn read(&mut self, sheet: &str, visit: &mut VisitRow) -> Result<(), Invalid> {
        let part = self.parts.get(sheet).ok_or_else(|| damaged("it is missing"))?;
        let mut marks = Marks { xml: self.archive.xml(part)?, is_hidden: false };
        let mut next = marks.next()?;
        let mut values = self.values.worksheet_cells_reader(sheet).map_err(damaged)?;
        let formats: Vec<NumberFormat> = values.styles().iter().map(format).collect();
        let mut row = Row::default();
        while let Some(Mark { is_hidden, has_formula }) = next {
            let (found, style) = values.next_cell_with_style_id().map_err(damaged)?.ok_or_else(cut_short)?;
            let (value, (row_place, place)) = (found.get_value(), found.get_position());
            let line = u64::from(row_place) + 1;
            if line != row.line && visit(&std::mem::replace(&mut row, Row::new(line, is_hidden)))?.is_break()
            {
                return Ok(());
            }
            let is_doubtful = has_formula && (self.is_uncalculated || *value == DataRef::Empty);
            row.put(
                place as usize,
                cell(value, formats.get(style).copied().unwrap_or_default()).doubted(is_doubtful),
            )?;
            next = marks.next()?;
        }
        visit(&row).map(drop)
    }
}

fn format(style: &Style) -> NumberFormat {
    let Some(format) = &style.number_format else { return NumberFormat::default() };
    match (NumberFormat::from_code(&format.format_code), format.format_id) {
        (NumberFormat { decimals: None, .. }, Some(id)) => NumberFormat::built_in(id),
        (format, _) => format,
    }
}

struct Link {
    id: String,
    kind: String,
    target: String,
}

fn links(archive: &mut Archive, part: &str) -> Result<Vec<Link>, Invalid> {
    archive.check_size(part, PART_BYTES_MAX, PART_TAGS_MAX)?;
    let mut links = Vec::new();
    archive.xml(part)?.each_element(|element| {
        if let [Some(id), Some(kind), Some(target)] =
            ["Id", "Type", "Target"].map(|name| attribute(element, name))
        {
            links.push(Link { id, kind, target });
        }
    })?;
    Ok(links)
}

/// What calamine does not say of a cell.
struct Mark {
    is_hidden: bool,
    has_formula: bool,
}

struct Marks<'a> {
    xml: Xml<'a>,
    is_hidden: bool,
}

impl Marks<'_> {
    fn next(&mut self) -> Result<Option<Mark>, Invalid> {
        let mut has_formula = false;
        loop {
            match self.xml.next()? {
                Event::Start(element) => match element.local_name().as_ref() {
                    "row" => {
                        let is_flat =
                            attribute(&element, "ht").is_some_and(|height| height.parse() == Ok(0.0));
                        self.is_hidden = is_true(&element, "hidden") || is_flat;
                    }
                    "f" => has_formula = true,
                    _ => {}
                },
                Event::End(element) => match element.local_name().as_ref() {
                    "c" => return Ok(Some(Mark { is_hidden: self.is_hidden, has_formula })),
                    "row" => self.xml.allow_row(),
                    "sheetData" => return Ok(None),
                    _ => {}
                },
                Event::Eof => return Err(cut_short()),
                _ => {}
            }
        }
    }
}
