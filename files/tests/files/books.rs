//! Writes one small table as xlsx, ods and xls, each as a library would.

use std::io::{Cursor, Write};

use rust_xlsxwriter::{Format, Formula, Workbook};
use zip::{ZipWriter, write::SimpleFileOptions};

#[derive(Clone, Copy)]
pub enum Value {
    Text(&'static str),
    /// With its format's code, and what that shows.
    Number(f64, &'static str, &'static str),
    Uncalculated,
}

pub const fn number(number: f64) -> Value {
    Value::Number(number, "General", "")
}

/// The rows go under the header `to, amount`. `hidden` counts lines.
pub fn each_format(rows: &[[Value; 2]], hidden: &[u16]) -> [Vec<u8>; 3] {
    let rows = [&[[Value::Text("to"), Value::Text("amount")]], rows].concat();
    [xlsx(&rows, hidden), ods(&rows, hidden), xls(&rows, hidden)]
}

fn xlsx(rows: &[[Value; 2]], hidden: &[u16]) -> Vec<u8> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    for (row, values) in (0..).zip(rows) {
        for (column, value) in (0..).zip(values) {
            match *value {
                Value::Text(text) => sheet.write(row, column, text),
                Value::Number(number, code, _) => {
                    sheet.write_with_format(row, column, number, &Format::new().set_num_format(code))
                }
                Value::Uncalculated => sheet.write(row, column, Formula::new("=1+1")),
            }
            .unwrap();
        }
    }
    for line in hidden {
        sheet.set_row_hidden(u32::from(*line) - 1).unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

fn ods(rows: &[[Value; 2]], hidden: &[u16]) -> Vec<u8> {
    let cell = |value: &Value| match value {
        Value::Text(text) => format!(
            r#"<table:table-cell office:value-type="string"><office:annotation><text:p>note</text:p></office:annotation><text:p>{text}</text:p></table:table-cell>"#
        ),
        Value::Number(number, _, shown) => format!(
            r#"<table:table-cell office:value-type="float" office:value="{number}"><text:p>{shown}</text:p></table:table-cell>"#
        ),
        Value::Uncalculated => r#"<table:table-cell table:formula="of:=1+1"/>"#.into(),
    };
    let row = |(line, values): (u16, &[Value; 2])| {
        let visibility = if hidden.contains(&line) { "filter" } else { "visible" };
        let cells: String = values.iter().map(cell).collect();
        format!(r#"<table:table-row table:visibility="{visibility}">{cells}</table:table-row>"#)
    };
    ods_of(&(1..).zip(rows).map(row).collect::<String>())
}

pub fn ods_of(rows: &str) -> Vec<u8> {
    let rest = r#"<table:table-row table:number-rows-repeated="1048000"><table:table-cell table:number-columns-repeated="16384"/></table:table-row>"#;
    let content = format!(
        r#"<office:document-content><table:table table:name="Pay">{rows}{rest}</table:table></office:document-content>"#
    );
    zip(&[("mimetype", "application/vnd.oasis.opendocument.spreadsheet"), ("content.xml", &content)])
}

/// An xlsx with this XML in its one sheet and in its shared strings, and no request to calculate.
pub fn xlsx_of(rows: &str, strings: &str) -> Vec<u8> {
    let link = |kind, target| {
        format!(
            r#"<Relationships><Relationship Id="r1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let text = |text| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    let header = format!("<row>{}{}</row>", text("to"), text("amount"));
    zip(&[
        ("_rels/.rels", &link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", &link("worksheet", "worksheets/sheet1.xml")),
        ("xl/workbook.xml", r#"<workbook><sheets><sheet name="Pay" r:id="r1"/></sheets></workbook>"#),
        (
            "xl/worksheets/sheet1.xml",
            &format!("<worksheet><sheetData>{header}{rows}</sheetData></worksheet>"),
        ),
        ("xl/sharedStrings.xml", &format!("<sst>{strings}</sst>")),
    ])
}

fn zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(
            *name,
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
        )
        .unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn xls(rows: &[[Value; 2]], hidden: &[u16]) -> Vec<u8> {
    let shorts = |shorts: &[u16]| shorts.iter().flat_map(|short| short.to_le_bytes()).collect::<Vec<u8>>();
    let record =
        |kind, parts: &[&[u8]]| [shorts(&[kind, parts.concat().len() as u16]), parts.concat()].concat();
    let string = |text: &str| [&shorts(&[text.len() as u16])[..], &[0], text.as_bytes()].concat();
    let begin = |kind| record(0x0809, &[&shorts(&[0x0600, kind, 0, 0, 0, 0, 0, 0])]);
    let (mut globals, mut sheet, mut strings, mut codes) = (begin(0x05), begin(0x10), Vec::new(), Vec::new());
    for (row, values) in (0..).zip(rows) {
        let flags = if hidden.contains(&(row + 1)) { 0x120 } else { 0x100 };
        sheet.extend(record(0x0208, &[&shorts(&[row, 0, 2, 255, 0, 0, flags, 15])]));
        for (column, value) in (0..).zip(values) {
            sheet.extend(match *value {
                Value::Text(text) => {
                    record(0x00fd, &[&shorts(&[row, column, 0, place(&mut strings, text), 0])])
                }
                Value::Number(number, code, _) => {
                    record(0x0203, &[&shorts(&[row, column, place(&mut codes, code)]), &number.to_le_bytes()])
                }
                Value::Uncalculated => {
                    record(0x0006, &[&shorts(&[row, column, 0, 3, 0, 0, 0xffff, 0, 0, 0, 3]), &[0x1e, 2, 0]])
                }
            });
        }
    }
    for (id, code) in (164..).zip(codes) {
        globals.extend(record(0x041e, &[&shorts(&[id]), &string(code)]));
        globals.extend(record(0x00e0, &[&shorts(&[0, id]), &[0; 16]]));
    }
    globals.extend(record(0x00fc, &[&[0; 8], &strings.into_iter().flat_map(string).collect::<Vec<_>>()]));
    let (end, sheet_start) = (record(0x000a, &[]), globals.len() as u32 + 19);
    globals.extend(record(0x0085, &[&sheet_start.to_le_bytes(), &[0, 0, 3, 0], b"Pay"]));
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream("Workbook").unwrap().write_all(&[globals, end.clone(), sheet, end].concat()).unwrap();
    file.into_inner().into_inner()
}

fn place<'a>(known: &mut Vec<&'a str>, text: &'a str) -> u16 {
    if !known.contains(&text) {
        known.push(text);
    }
    known.iter().position(|found| *found == text).unwrap() as u16
}
