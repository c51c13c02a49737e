//! Files as people save them give the same rows as a clean one, or a message that names the cause.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use remit_files::{DecimalMark, Options, Payment, as_text, read_payments};
use rust_xlsxwriter::Workbook;

/// Each payment as `line target minor memo`.
fn read_with(content: impl AsRef<[u8]>, change: impl FnOnce(&mut Options)) -> Result<Vec<String>, String> {
    let mut options = Options {
        from: "alpha:a".parse().ok(),
        currency: "USD".parse().ok(),
        ledger: "beta".parse().ok(),
        ..Options::default()
    };
    change(&mut options);
    let (file, mut rows) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    std::fs::write(&file, content).unwrap();
    let outline = read_payments(file.path(), &options, |line, payment| {
        let (target, amount, memo) = match payment {
            Payment::Row { target, amount, memo, .. } => (target, amount, memo),
            Payment::Request(request) => (request.target_account_id, request.amount, request.memo),
        };
        rows.push(
            format!("{line} {} {} {}", target.name(), amount.minor(), memo.as_deref().unwrap_or_default())
                .trim()
                .into(),
        );
        Ok(())
    });
    outline.map(|_| rows).map_err(|invalid| invalid.0)
}

fn read(content: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    read_with(content, |_| {})
}

#[test]
fn layout_is_forgiven_and_lines_are_counted_as_an_editor_does() {
    let utf16: Vec<u8> =
        "\u{feff}to\tamount\r\n007\t1234.5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16).unwrap(), ["2 007 123450"]);
    for (content, line) in [
        ("to,amount\n007,1234.50", 2),
        ("\u{feff} TO ; Amount \r\n\r\n;\r\n007 ; 1.234,50\r\n", 4),
        ("sep=|\nPayroll, January\n\namount|name|to\n$1,234.50|An|=\"007\"\n", 5),
        ("to,amount\r'007,\"1 234,50 USD\"\r", 2),
        ("to,amount,\n\nbeta:007,1'234.500,\n\n", 3),
        ("\n{\"To\": \"007\", \"amount\": 1234.5}\n", 2),
        (
            r#"{"transaction_id": "t", "source_account_id": "alpha:a", "target_account_id": "beta:007", "amount": {"amount": 123450, "currency": "USD"}}"#,
            1,
        ),
    ] {
        assert_eq!(read(content), Ok(vec![format!("{line} 007 123450")]), "{content:?}");
    }
    assert_eq!(
        read("to,amount,memo\r\na,1,\"two\r\nlines\"\r\nb,2\r\n").unwrap(),
        ["2 a 100 two lines", "4 b 200"]
    );
}

#[test]
fn what_could_pay_wrongly_is_refused_with_its_cause() {
    for (content, message) in [
        ("to,amount\na,1.234\n", "line 2: amount \"1.234\" could be read two ways; give --decimal-mark"),
        ("to;amount\na;1.50\nb;2,50\n", "line 3: amount \"2,50\" does not fit the file's decimal point"),
        ("to,amount\na,1.50\nb,1.005\n", "too precise"),
        ("to,amount\na,€5\n", "not an amount of USD"),
        ("to,amount\na,(5.00)\n", "not an amount"),
        ("to,amount\na,1,250.00\n", "3 cells and the header has 2"),
        ("to,amount,memo\na,1,250.00\nb,900.00\n", "line 2: a comma may have split its amount"),
        ("to,amount,memo\na,1,\"rent\nb,2,food\n", "close its quote"),
        ("a,5\nto,amount\nz,6\n", "line 1: it looks like data"),
        ("to,amount\na,5\nTotal,5\n", "row of totals"),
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
        let error = read(content).unwrap_err();
        assert!(error.contains(message), "{content:?}: {error}");
    }
}

#[test]
fn one_decimal_mark_holds_for_a_file_wherever_it_is_proved() {
    assert_eq!(read("to;amount\na;1.234\nb;2,50\n").unwrap(), ["2 a 123400", "3 b 250"]);
    let dong = |mark| {
        read_with("to,amount\na,50.000\n", |options| {
            (options.currency, options.decimal_mark) = ("VND".parse().ok(), mark)
        })
    };
    assert!(dong(None).is_err());
    assert_eq!(dong(Some(DecimalMark::Comma)).unwrap(), ["2 a 50000"]);
}

#[test]
fn headers_match_however_their_accents_are_composed_and_other_encodings_are_named() {
    let columns = |options: &mut Options| options.columns = vec!["amount=Số tiền".parse().unwrap()];
    assert_eq!(read_with("to,SO\u{302}\u{301} TIE\u{302}\u{300}N\na,5\n", columns).unwrap(), ["2 a 500"]);
    let latin = b"to,amount,memo\na,5,caf\xe9\n";
    assert!(read(latin).unwrap_err().contains("--encoding"));
    assert_eq!(
        read_with(latin, |options| options.encoding = Some("windows-1252".into())).unwrap(),
        ["2 a 500 café"]
    );
}

#[test]
fn a_workbooks_floats_are_exact_and_its_doubts_are_named() {
    let workbook = |sheets: &[&str], is_numeric: bool| {
        let mut workbook = Workbook::new();
        workbook.add_worksheet().write(0, 0, "Notes").unwrap();
        for name in sheets {
            let sheet = workbook.add_worksheet().set_name(*name).unwrap();
            sheet
                .write(0, 0, "Payroll")
                .unwrap()
                .write_row(2, 1, ["To", "Amount"])
                .unwrap()
                .write(4, 2, 0.1 + 0.2)
                .unwrap();
            if is_numeric { sheet.write(4, 1, 7) } else { sheet.write(4, 1, "007") }.unwrap();
        }
        workbook.save_to_buffer().unwrap()
    };
    assert_eq!(read(workbook(&["Jan"], false)).unwrap(), ["5 007 30"]);
    assert!(read(workbook(&["Jan", "Feb"], false)).unwrap_err().contains("--sheet"));
    assert_eq!(
        read_with(workbook(&["Jan", "Feb"], false), |options| options.sheet = Some("feb".into()))
            .unwrap()
            .len(),
        1
    );
    assert!(read(workbook(&["Jan"], true)).unwrap_err().contains("--numeric-accounts"));
    assert_eq!(
        read_with(workbook(&["Jan"], true), |options| options.numeric_accounts = true).unwrap(),
        ["5 7 30"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn amounts_in_any_one_style_are_read_exactly_or_refused_as_ambiguous(
        rows in vec((1..10_000_000i64, 0..7u32, prop_oneof![Just(0i64), 0..100i64]), 1..5),
        (group, mark) in prop::sample::select(&[("", "."), ("", ","), (",", "."), (".", ","), ("\u{a0}", ","), ("'", ".")][..]),
        separator in "[,;\t|]",
    ) {
        let (mut content, mut expected) = (format!("to{separator}amount\n"), Vec::new());
        for (line, (whole, scale, cents)) in (2..).zip(&rows) {
            let digits = (whole / 10i64.pow(*scale) + 1).to_string();
            let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
            let fraction = if *cents == 0 { String::new() } else { format!("{mark}{cents:02}") };
            content += &format!("a{separator}\"{}{fraction}\"\n", groups.join(group));
            expected.push(format!("{line} a {}", digits.parse::<i64>().unwrap() * 100 + cents));
        }
        match read(&content) {
            Ok(read) => prop_assert_eq!(read, expected),
            Err(error) => prop_assert!(error.contains("two ways") && rows.iter().all(|(.., cents)| *cents == 0), "{error}"),
        }
    }

    #[test]
    fn guarded_text_is_no_formula_and_reads_back(memo in "[-=+@']{0,2}[a-z(]{1,5}") {
        let cell = as_text(&memo);
        prop_assert!(!cell.starts_with(['=', '+', '-', '@']));
        prop_assert_eq!(read(format!("to,amount,memo\na,1,{cell}\n")), Ok(vec![format!("2 a 100 {memo}")]));
    }

    #[test]
    fn any_bytes_give_rows_or_a_printable_message(start in "(to,amount\n|\\{|PK\x03\x04)?", rest in vec(any::<u8>(), 0..200)) {
        if let Err(error) = read([start.as_bytes(), &rest].concat()) {
            prop_assert!(!error.replace('\n', "").contains(char::is_control), "{error:?}");
        }
    }
}
