//! The sheets that Remit writes.

use proptest::prelude::*;
use remit_files::SheetWriter;

use crate::{options, seeded, try_read};

fn written(cells: [&str; 3]) -> String {
    let mut sheet = SheetWriter::with_bom(Vec::new(), ["to", "amount", "memo"]).unwrap();
    sheet.row(cells).unwrap();
    String::from_utf8(sheet.finish().unwrap()).unwrap()
}

#[test]
fn text_is_guarded_after_any_separator_and_numbers_stay_numbers() {
    assert_eq!(
        written(["x;=1+1", "-12.50", "a\t@b"]),
        "\u{feff}to,amount,memo\n\"x;'=1+1\",-12.50,\"a\t'@b\"\n"
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_is_no_formula_however_it_is_split_and_reads_back(memo in "([-=+@'\";,]{0,3}[a(]{1,2} ?){0,3}[a']|'?'00") {
        let sheet = written(["a", "1", &memo]);
        let row = sheet.lines().nth(1).unwrap().strip_prefix("a,1,").unwrap();
        prop_assert!(row.split(';').all(|cell| !cell.trim_start_matches(['"', ' ']).starts_with(['=', '+', '-', '@'])), "{row}");
        prop_assert_eq!(try_read(&sheet, &options("")).map(|(rows, _)| rows), Ok(vec![format!("2 a 100 {memo}")]));
    }
}
