//! Files that are too large, broken, or wrong on every line.

use proptest::{collection::vec, prelude::*};
use remit_files::{COLUMNS_MAX, Input, ROW_BYTES_MAX, read_payments};

use crate::{
    assert_refused,
    books::{Value::Text, each_format, number, ods_of, xlsx_of},
    file, options, seeded, try_read,
};

#[test]
fn a_row_has_a_limit_in_bytes_and_in_columns() {
    let long = "x".repeat(ROW_BYTES_MAX + 1);
    assert_refused(
        format!("to,amount\n{}", ",".repeat(ROW_BYTES_MAX + 1)),
        "",
        "line 2 is longer than 1 MiB",
    );
    assert_refused(format!("to,amount\na,1\n\"{}", long.repeat(5)), "", "line 3 is longer than 1 MiB");
    assert_refused(format!("{{\"to\": \"{long}\"}}"), "", "line 1 is longer than 1 MiB");
    assert_refused(format!("to,amount\na,1{}x", ",".repeat(COLUMNS_MAX)), "", "more than 1024 columns");
    assert_refused(xlsx_of(r#"<row><c r="XFD2"><v>1</v></c></row>"#, ""), "", "more than 1024 columns");
    let shared = xlsx_of(r#"<row><c t="s"><v>0</v></c></row>"#, &format!("<si><t>{long}</t></si>"));
    assert_refused(shared, "", "line 2 is longer than 1 MiB");
    let inline = xlsx_of(&format!(r#"<row><c t="str"><v>{}</v></c></row>"#, long.repeat(5)), "");
    assert_refused(inline, "", "unpacks to more than 4 MiB");
    let repeated = r#"<table:table-row><table:table-cell table:number-columns-repeated="999999999"><text:p>x</text:p></table:table-cell></table:table-row>"#;
    assert_refused(ods_of(repeated), "", "more than 1024 columns");
}

#[test]
fn a_workbook_has_a_limit_on_what_it_unpacks_to() {
    // The size in the zip's directory is believed when it is too large, so no large file is needed.
    let claiming = |bytes: u32| {
        let mut book = xlsx_of("", "");
        let last_part = book.windows(4).rposition(|start| start == b"PK\x01\x02").unwrap();
        book[last_part + 24..][..4].copy_from_slice(&bytes.to_le_bytes());
        book
    };
    assert_refused(claiming(65 << 20), "", "\"xl/sharedStrings.xml\" unpacks to more than 64 MiB");
    assert_refused(claiming(2 << 30), "", "it unpacks to more than 1024 MiB");
    let [.., xls] = each_format(&[[Text("x".repeat(30_000).leak()), number(1.0)]; 600], &[]);
    assert_refused(xls, "", "its text unpacks to more than 16 MiB");
}

#[test]
fn a_repeated_fault_is_reported_once_under_the_files_own_name() {
    let rows: String = (1..=500)
        .map(|row| format!("a,{}\n", if row == 3 { "-3".into() } else { format!("€{row}") }))
        .collect();
    let file = file(format!("to,amount\n{rows}"));
    let input = Input { path: file.path(), name: Some("May\u{202e}.csv") };
    let error = read_payments(input, &options(""), |_, _| Ok(())).unwrap_err();
    assert_eq!(
        error.message,
        r#"nothing was done, because "May\u{202e}.csv" has faults:
  line 2: amount "€1" is not an amount of USD; write it like 1234.50 (likewise lines 3, 5-501)
  line 4: amount "-3" is negative; give a positive amount"#
    );
    let lines: Vec<_> = error.faults.iter().map(|fault| (fault.line, fault.also.count)).collect();
    assert_eq!(lines, [(2, 498), (4, 0)]);
}

fn is_printable(read: Result<impl Sized, String>) -> bool {
    read.err().is_none_or(|error| !error.replace('\n', "").contains(char::is_control))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_bytes_give_rows_or_a_printable_message(start in "(to,amount\n|\\{|PK\x03\x04)?", rest in vec(any::<u8>(), 0..200)) {
        prop_assert!(is_printable(try_read([start.as_bytes(), &rest].concat(), &options(""))));
    }

    #[test]
    fn any_amount_gives_a_row_or_a_printable_message(amount in "[-+0-9eE.,()$đ ]{1,12}") {
        let content = format!("to;amount\na;{amount}\n");
        prop_assert!(is_printable(try_read(content, &options(""))));
    }
}

#[test]
fn a_damaged_workbook_gives_rows_or_a_printable_message() {
    let [_, ods, xls] = each_format(&[[Text("a"), number(1.0)]], &[]);
    for book in [xlsx_of("<row><c><v>1</v></c></row>", ""), ods, xls] {
        for place in (0..book.len()).filter(|place| !matches!(book[*place], 0 | 0xff)).step_by(3) {
            let mut damaged = book.clone();
            damaged[place] ^= 0x55;
            assert!(is_printable(try_read(damaged, &options(""))), "{place}");
        }
    }
}
