//! The zip of XML parts that xlsx and ods both are, read within bounds.

use std::{
    fs::File,
    io::{BufReader, Read, Take},
    path::Path,
};

use quick_xml::{
    XmlVersion,
    events::{BytesStart, Event},
};
use remit_domain::Invalid;
use zip::ZipArchive;

use super::{damaged, too_large};
use crate::ROW_BYTES_MAX;

const UNPACKED_BYTES_MAX: u64 = 1 << 30;
/// A row's text and its markup.
const ROW_XML_BYTES_MAX: u64 = 4 * ROW_BYTES_MAX as u64;
const FILE_BYTES_MAX: u64 = 256 << 20;

pub(super) struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// In lower case and with forward slashes, since writers differ.
    names: Vec<String>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, Invalid> {
        let file = File::open(path).map_err(damaged)?;
        if file.metadata().map_err(damaged)?.len() > FILE_BYTES_MAX {
            return Err(too_large("it is a workbook of", FILE_BYTES_MAX));
        }
        let mut zip = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        let (mut names, mut bytes) = (Vec::new(), 0u64);
        for index in 0..zip.len() {
            let part = zip.by_index_raw(index).map_err(damaged)?;
            names.push(normal(&String::from_utf8_lossy(part.name_raw())));
            bytes = bytes.saturating_add(part.size());
        }
        if bytes > UNPACKED_BYTES_MAX {
            return Err(too_large("it unpacks to", UNPACKED_BYTES_MAX));
        }
        Ok(Self { zip, names })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(&normal(name))
    }

    /// Unpacks the parts of this name to see that calamine can hold them. A zip can understate sizes.
    pub fn check_size(&mut self, name: &str, bytes_max: u64, tags_max: usize) -> Result<(), Invalid> {
        let (wanted, mut chunk) = (normal(name), vec![0; 1 << 16]);
        let refusal = || too_large(&format!("its part {name:?} unpacks to"), bytes_max);
        for index in (0..self.names.len()).filter(|index| self.names[*index] == wanted) {
            let part = self.zip.by_index(index).map_err(damaged)?;
            if part.size() > bytes_max {
                return Err(refusal());
            }
            let (mut part, mut tags) = (part.take(bytes_max + 1), 0);
            while let length @ 1.. = part.read(&mut chunk).map_err(damaged)? {
                tags += chunk[..length].iter().filter(|byte| **byte == b'<').count();
            }
            if part.limit() == 0 {
                return Err(refusal());
            }
            if tags > tags_max {
                return Err(Invalid(format!("its part {name:?} has too many entries; save it as CSV")));
            }
        }
        Ok(())
    }

    pub fn xml(&mut self, name: &str) -> Result<Xml<'_>, Invalid> {
        let index = self.names.iter().position(|known| *known == normal(name));
        let part = self.zip.by_index(index.ok_or_else(|| damaged(format!("it has no part {name:?}")))?);
        let part = part.map_err(damaged)?;
        let size = part.size();
        let part: Box<dyn Read> = Box::new(part.take(size));
        let mut reader = quick_xml::Reader::from_reader(BufReader::new(part.take(ROW_XML_BYTES_MAX)));
        reader.config_mut().expand_empty_elements = true;
        Ok(Xml { reader, buffer: Vec::new() })
    }
}

fn normal(name: &str) -> String {
    name.replace('\\', "/").trim_start_matches('/').to_lowercase()
}

/// A part's events. Only so much is read between one call of `allow_row` and the next.
pub(super) struct Xml<'a> {
    reader: quick_xml::Reader<BufReader<Take<Box<dyn Read + 'a>>>>,
    buffer: Vec<u8>,
}

impl Xml<'_> {
    pub fn allow_row(&mut self) {
        self.reader.get_mut().get_mut().set_limit(ROW_XML_BYTES_MAX);
    }

    pub fn next(&mut self) -> Result<Event<'_>, Invalid> {
        self.buffer.clear();
        let event = self.reader.read_event_into(&mut self.buffer);
        if self.reader.get_ref().get_ref().limit() == 0 {
            return Err(too_large("a row or a list of styles unpacks to", ROW_XML_BYTES_MAX));
        }
        event.map_err(damaged)
    }

    /// Visits every element of a small part.
    pub fn each_element(mut self, mut visit: impl FnMut(&BytesStart)) -> Result<(), Invalid> {
        loop {
            self.allow_row();
            match self.next()? {
                Event::Start(element) => visit(&element),
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }
}

/// By its name without the prefix.
pub(super) fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let mut attributes = element.attributes();
    let found =
        attributes.with_checks(false).flatten().find(|found| found.key.local_name().as_ref() == name)?;
    found.normalized_value(XmlVersion::Implicit1_0).ok().map(Into::into)
}

pub(super) fn is_true(element: &BytesStart, name: &str) -> bool {
    matches!(attribute(element, name).as_deref(), Some("1" | "true"))
}
