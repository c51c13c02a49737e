//! Options from a query, a form or JSON, and the sample from which a person chooses them.

use remit_files::{DecimalMark, Field, Kind, Options, Sample, sample};
use serde_json::json;

use crate::{
    books::{Value::Text, each_format, number},
    file, options,
};

#[test]
fn options_have_the_names_of_the_flags_in_a_query_and_in_json() {
    #[derive(serde::Deserialize)]
    struct Upload {
        id: String,
        #[serde(flatten)]
        options: Options,
    }
    let expected = Options {
        columns: vec!["to=#1".parse().unwrap(), "amount=Net".parse().unwrap()],
        header_lines: Some(2),
        decimal_mark: Some(DecimalMark::Comma),
        round_as_shown: true,
        ..Options::default()
    };
    let query = "column=to%3D%231&id=jan&column=amount%3DNet&header-lines=2&decimal-mark=comma&round-as-shown=on&sheet=";
    let upload: Upload = serde_urlencoded::from_str(query).unwrap();
    assert_eq!((&*upload.id, &upload.options), ("jan", &expected));
    let json = json!({"column": ["to=#1", "amount=Net"], "header_lines": 2, "decimal_mark": "comma", "round_as_shown": true});
    assert_eq!(serde_json::from_value::<Options>(json).unwrap(), expected);
    for query in ["decimal-mrak=comma", "last-row=maybe", "currency=USD&currency=EUR", "column=to=#0"] {
        assert!(serde_urlencoded::from_str::<Upload>(&format!("id=jan&{query}")).is_err(), "{query}");
    }
}

#[test]
fn a_sample_shows_the_header_and_first_rows_even_when_columns_are_missing() {
    let of = |content: &[u8]| sample(file(content).path(), &options(""), Kind::Payments).unwrap();
    let rows = |sample: &Sample| -> Vec<String> {
        sample.rows.iter().map(|row| format!("{} {}", row.line, row.cells.join("|"))).collect()
    };
    let german = of(format!("Lohn\nKonto;Betrag\n{}", "a;1,50\n".repeat(9)).as_bytes());
    assert_eq!((german.header.join("|"), german.header_lines), ("Konto|Betrag".into(), 2));
    assert_eq!((rows(&german).len(), &*rows(&german)[0]), (5, "3 a|1,50"));
    assert!(german.problem.unwrap().contains("no column for to"));

    let bare = of(b"ann;1,50\nbob;2\n");
    assert_eq!((bare.header.join("|"), bare.header_lines), ("#1|#2".into(), 0));
    assert_eq!(rows(&bare), ["1 ann|1,50", "2 bob|2"]);

    let json = of(b"{\"to\": \"a\", \"amount\": 1}\n{\"amount\": 2, \"to\": \"b\"}\n");
    assert_eq!(rows(&json), ["1 a|1", "2 b|2"]);
    for book in each_format(&[[Text("a"), number(1.5)]], &[]) {
        let book = of(&book);
        assert_eq!(rows(&book), ["2 a|1.5"]);
        assert_eq!((book.positions, book.problem), (vec![(Field::To, 1), (Field::Amount, 2)], None));
        assert_eq!(book.sheets, [book.sheet.unwrap()]);
    }
}
