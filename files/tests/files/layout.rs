//! Separators, headers, quotes and names.

use crate::{assert_reads, assert_refused};

#[test]
fn layout_is_forgiven_and_lines_are_counted_as_an_editor_does() {
    let utf16: Vec<u8> =
        "\u{feff}to\tamount\r\n007\t1234.5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_reads(utf16, "", "2 007 123450");
    for (content, line) in [
        ("to,amount\n007,1234.50", 2),
        ("\u{feff} TO ; Amount \r\n\r\n;\r\n007 ; 1.234,50\r\n", 4),
        ("sep=|\nPayroll, January\n\namount||to\n$1,234.50||=\"007\"\n", 5),
        ("to,amount\r'007,\"1 234,50 USD\"\r", 2),
        ("to,amount,\n\nbeta:007,1'234.500,\n\n", 3),
        ("\n{\"To\": \"007\", \"amount\": 1234.5}\n", 2),
        (
            r#"{"transaction_id": "t", "source_account_id": "alpha:a", "target_account_id": "beta:007", "amount": {"amount": 123450, "currency": "USD"}}"#,
            1,
        ),
    ] {
        assert_reads(content, "", &format!("{line} 007 123450"));
    }
}

#[test]
fn what_could_pay_wrongly_is_refused_with_its_cause() {
    for (content, message) in [
        ("to,amount\na,1.234\n", "line 2: amount \"1.234\" could be read two ways; give --decimal-mark"),
        ("to;amount\na;1.50\nb;2,50\n", "line 3: amount \"2,50\" does not fit the file's decimal point"),
        ("to,amount\na,1.50\nb,1.0051\n", "too precise"),
        ("to,amount\na,€5\n", "not an amount of USD"),
        ("to,amount\na,(5.00)\n", "is negative"),
        ("to,amount\na,1,250.00\n", "3 cells and the header has 2"),
        ("to,amount,memo\na,1,250.00\nb,900.00\n", "line 2: a comma may have split its amount"),
        ("to,amount,memo\na,1,\"rent\nb,2,food\n", "close its quote"),
        ("a,5\nto,amount\nz,6\n", "line 1: it looks like data"),
        ("to,amount\n1.23457E+11,5\n", "rounded by a spreadsheet"),
        ("to,amount,currency\na,5,EUR\n", "differs from --currency USD"),
        ("to,amount,Amount\na,5,6\n", "two columns for amount"),
        ("name,sum\na,5\n", "--column amount=HEADER"),
        ("to,amount,hold_seconds\na,5,60\n", "only a whole request"),
        ("{\"target_account_id\": \"beta:a\", \"amount\": 1250}\n", "only a whole request"),
        ("{\"to\": \"a\", \"amount\": 1, \"amount\": 2}\n", "two columns for amount"),
        ("[{\"to\": \"a\", \"amount\": 1}]", "JSON array"),
        ("to,amount\n", "no rows"),
        ("", "empty"),
    ] {
        assert_refused(content, "", message);
    }
}

#[test]
fn headers_match_however_their_accents_are_composed_and_other_encodings_are_named() {
    assert_reads("to,SO\u{302}\u{301} TIE\u{302}\u{300}N\na,5\n", "column=amount=Số tiền", "2 a 500");
    let latin = b"to,amount,memo\na,5,caf\xe9\n";
    assert_refused(latin, "", "--encoding");
    assert_reads(latin, "encoding=windows-1252", "2 a 500 café");
}

#[test]
fn text_is_composed_as_row_ids_expect() {
    assert_reads(
        "to,amount,memo\nlu\u{31b}o\u{31b}ng,5,  cafe\u{301}   au lait\n",
        "",
        "2 lương 500 café au lait",
    );
}

#[test]
fn a_file_with_no_header_is_read_by_position_and_loses_no_row() {
    let positions = "column=to=#1&column=amount=#2";
    let under_header = format!("{positions}&header-lines=1");
    assert_refused("ann,200\nbob,300\n", "", "--column to=#1 --column amount=#2");
    assert_refused("ann,200\nbob,300\n", "column=to=ann&column=amount=200", "line 1 looks like a row");
    assert_reads("ann,200\nbob,300\n", positions, "1 ann 20000 / 2 bob 30000");
    assert_reads(
        "ann;1,50;x\nbob;3;y\n",
        positions,
        r##"1 ann 150 / 2 bob 300 / Columns not used: ["#3"]."##,
    );
    assert_reads("to,amount\nann,2\n", positions, "2 ann 200");
    assert_refused("Payroll\nann,2\n", positions, "--header-lines 1");
    assert_refused("ann,2\n", "column=amount=#2", "no column for to (give --column to=#POSITION)");
    assert_reads("to,2027\nann,2\n", "column=amount=2027&header-lines=1", "2 ann 200");
    assert_refused("Konto,Betrag\nann,1,250.00\n", &under_header, "a comma may have split");
    assert_refused("Konto,Betrag,hold_seconds\nann,1.00,60\n", &under_header, "only a whole request");
    assert_refused("ann,tbd\nbob,300\n", positions, "--header-lines");
    assert_refused("ann,1,250.00\nbob,2,300.00\n", positions, "a comma may have split");
    assert_reads("Konto,Betrag\nann,2\n", &under_header, "2 ann 200");
    assert_refused("ann,2\nbob,3\n", &under_header, "line 1: it looks like data");
    assert_refused("ann,2\n", "column=to=#2&column=amount=#2", "cannot be read");
}

#[test]
fn a_header_may_take_two_rows_or_use_one_name_twice() {
    assert_reads("To,Net\n,Amount\na,5\n", "", "3 a 500");
    assert_reads(
        "To,Net,Gross\n,pay,pay\na,5,6\n",
        "column=amount=Net pay",
        r#"3 a 500 / Columns not used: ["Gross pay"]."#,
    );
    assert_refused("To,Amount\n(IBAN),(USD)\na,5\n", "", "--header-lines 2");
    assert_reads("To,Amount\n(IBAN),(USD)\na,5\n", "header-lines=2", "3 a 500");
    assert_refused("to,amount,amount\na,5,6\n", "", "--column amount=#2 or --column amount=#3");
    assert_reads(
        "to,amount,amount\na,5,6\n",
        "column=amount=#3",
        r#"2 a 600 / Columns not used: ["amount"]."#,
    );
}

#[test]
fn a_quoted_cell_may_hold_line_breaks_but_not_rows() {
    assert_reads("to,amount,memo\r\na,1,\"two\r\nlines\"\r\nb,2\r\n", "", "2 a 100 two lines / 4 b 200");
    assert_reads(
        "to,amount,address\na,1,\"12 Main St,\nFloor 2, Apt 4,\nHanoi, VN\"\nb,2,x\n",
        "",
        r#"2 a 100 / 5 b 200 / Columns not used: ["address"]."#,
    );
    assert_refused("to,amount,memo\na,1,\"rent\nb,2,food\"\n", "", "close its quote");
    assert_refused("name,to,amount\n\"Ann,a,1\nBob\",b,2\n", "", "close its quote");
}

#[test]
fn names_that_a_spreadsheet_has_spoilt_are_refused() {
    for name in ["1.23457e+11", "1.23457E11", "1E+11", "\"1,23457E+11\"", "beta:1.23457E+11"] {
        assert_refused(format!("to,amount\n{name},5\n"), "", "rounded by a spreadsheet");
    }
    assert_refused("id,to,amount\n1.23457e+11,a,5\n", "", "rounded by a spreadsheet");
    assert_refused("to,amount\n12345.0,5\n", "", "saved as a decimal number");
    assert_reads("to,amount\n12e34,5\n", "", "2 12e34 500");
}
