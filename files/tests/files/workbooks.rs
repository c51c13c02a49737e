//! What a workbook stores, beside what it shows.

use rust_xlsxwriter::{Format, Workbook};

use crate::{
    assert_reads, assert_refused,
    books::{Value::*, each_format, number, ods_of, xlsx_of},
};

#[test]
fn hidden_rows_are_named_until_an_option_settles_them() {
    let rows = [
        [Text("ann"), number(200.0)],
        [Text("bob"), number(700.0)],
        [Text("cy"), number(5.0)],
        [Text("di"), number(1.0)],
    ];
    for book in each_format(&rows, &[3, 4]) {
        assert_refused(&book, "", "line 3: it is hidden");
        assert_refused(&book, "", "--hidden-rows skip (likewise line 4)");
        assert_reads(&book, "hidden-rows=skip", "2 ann 20000 / 5 di 100 / Hidden, and skipped: lines 3-4.");
        let all = "2 ann 20000 / 3 bob 70000 / 4 cy 500 / 5 di 100 / Hidden, but included: lines 3-4.";
        assert_reads(&book, "hidden-rows=include", all);
    }
}

#[test]
fn a_total_is_noticed_with_or_without_the_hidden_rows_and_the_rounding() {
    for total in [203.0, 903.0] {
        let rows = [("ann", 200.0), ("bob", 700.0), ("cy", 3.0), ("Gesamt", total)];
        for book in each_format(&rows.map(|(to, amount)| [Text(to), number(amount)]), &[3]) {
            assert_refused(&book, "hidden-rows=skip", "line 5: its amount is the sum");
            assert_refused(&book, "hidden-rows=include", "line 5: its amount is the sum");
        }
    }
    let third = Number(1.0 / 3.0, "0.00", "0.33");
    let rows = [[Text("a"), third], [Text("b"), third], [Text("Gesamt"), Number(2.0 / 3.0, "0.00", "0.67")]];
    for book in each_format(&rows, &[]) {
        assert_refused(&book, "round-as-shown=true", "line 4: its amount is the sum");
    }
}

#[test]
fn a_formula_with_no_stored_value_is_named_by_its_cell() {
    let message = |cell| format!("cell \"{cell}\" holds a formula with no stored value");
    for (row, cell) in [([Text("b"), Uncalculated], "B3"), ([Uncalculated, Uncalculated], "A3")] {
        for book in each_format(&[[Text("a"), number(5.0)], row], &[]) {
            assert_refused(&book, "", &message(cell));
        }
    }
    let with = |cells: &str| {
        xlsx_of(
            &format!(r#"<row><c t="s"><v>0</v></c><c><v>5</v></c></row><row>{cells}</row>"#),
            "<si><t>a</t></si>",
        )
    };
    assert_refused(with("<c><f>A2</f><v/></c><c><f>B2</f><v/></c>"), "", &message("A3"));
    // A spreadsheet's own results of no text and of zero.
    assert_reads(with(r#"<c t="str"><f>X1</f><v></v></c>"#), "", "2 a 500");
    let zero = with(r#"<c t="s"><v>0</v></c><c><f>B2-5</f><v>0</v></c>"#);
    assert_reads(zero, "", "2 a 500 / Skipped for an amount of zero: line 3.");
}

#[test]
fn a_floats_noise_is_dropped_and_real_fractions_need_an_option() {
    for book in each_format(&[[Text("a"), number(4321.15 - 4300.10)], [Text("b"), number(0.1 + 0.2)]], &[]) {
        assert_reads(&book, "", "2 a 2105 / 3 b 30");
    }
    let prorated = 2500.0 * 17.0 / 22.0;
    let rows = [
        [Text("a"), Number(prorated, r##"#,##0.00 "USD""##, "1,931.82 USD")],
        [Text("b"), Number(prorated, "#,##0", "1,932")],
        [Text("c"), Number(1.005, "0.00", "1.01")],
    ];
    for book in each_format(&rows, &[]) {
        assert_refused(&book, "", "give --round-as-shown to take the 1931.82 that the cell shows");
        assert_reads(
            &book,
            "round-as-shown=true",
            "2 a 193182 / 3 b 193200 / 4 c 101 / Rounded as shown: lines 2-4.",
        );
    }
    for book in each_format(&[[Text("a"), number(prorated)]], &[]) {
        assert_refused(&book, "round-as-shown=true", "show the cell with 2 decimals");
    }
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().write_row(0, 0, ["to", "amount"]).unwrap().write(1, 0, "a").unwrap();
    sheet.write_with_format(1, 1, prorated, &Format::new().set_num_format_index(4)).unwrap();
    assert_reads(
        book.save_to_buffer().unwrap(),
        "round-as-shown=true",
        "2 a 193182 / Rounded as shown: line 2.",
    );
}

#[test]
fn an_account_stored_as_a_number_has_the_zeros_that_it_shows() {
    for book in each_format(&[[Number(12.0, "0000", "0012"), number(5.0)]], &[]) {
        assert_reads(&book, "", "2 0012 500");
    }
    for book in each_format(&[[number(7.0), number(5.0)]], &[]) {
        assert_refused(&book, "", "--numeric-accounts");
        assert_reads(&book, "numeric-accounts=true", "2 7 500");
    }
}

#[test]
fn the_sheet_is_the_only_one_with_the_header() {
    let workbook = |sheets: &[&str]| {
        let mut workbook = Workbook::new();
        workbook.add_worksheet().write(0, 0, "Notes").unwrap();
        for name in sheets {
            let sheet = workbook.add_worksheet().set_name(*name).unwrap();
            sheet.write(0, 0, "Payroll").unwrap().write_row(2, 1, ["To", "Amount"]).unwrap();
            sheet.write_row(4, 1, [*name, "0.30"]).unwrap();
        }
        workbook.save_to_buffer().unwrap()
    };
    assert_reads(workbook(&["Jan"]), "", "5 Jan 30");
    assert_refused(workbook(&["Jan", "Feb"]), "", "--sheet");
    assert_reads(workbook(&["Jan", "Feb"]), "sheet=feb", "5 Feb 30");
}

#[test]
fn an_ods_unfolds_its_repeats() {
    let cell = |text: &&str| format!("<table:table-cell><text:p>{text}</text:p></table:table-cell>");
    let row = |repeats, cells: &[&str]| {
        let cells: String = cells.iter().map(cell).collect();
        format!(r#"<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>"#)
    };
    let rows = [
        row(1, &["to", "amount", "memo"]),
        row(3, &[]),
        row(2, &["a", "5", "R<text:s/>&amp; <text:span>D</text:span>"]),
    ];
    assert_reads(ods_of(&rows.concat()), "", "5 a 500 R & D / 6 a 500 R & D");
}
