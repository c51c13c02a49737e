//! A bank's statement.

use remit_files::read_statement;

use crate::file;

/// Each row as `reference minor`, in USD unless it says otherwise, and with a minus for a return.
fn read(content: &str, query: &str) -> Result<String, String> {
    let mut rows = Vec::new();
    let outline =
        read_statement(file(content).path(), &serde_urlencoded::from_str(query).unwrap(), |_, row| {
            let minor = row.money("USD".parse()?)?.minor();
            rows.push(format!("{} {}", row.reference, if row.is_return { -minor } else { minor }));
            Ok(())
        });
    outline.map(|_| rows.join(" / ")).map_err(|error| error.message)
}

#[test]
fn returns_are_told_by_their_type_or_by_a_sign_that_is_given() {
    for (content, query, expected) in [
        ("reference,amount\np1,1.50\np2,2\np3,3.50\n", "", "p1 150 / p2 200 / p3 350"),
        ("Ref;Amount\np1;-1.234,50\np2;(2,00)\nTotal;-1.236,50\n", "", "p1 123450 / p2 200"),
        ("reference,amount,currency\np1,1.500.000đ,VND\n", "", "p1 1500000"),
        ("reference,amount,status\np1,5,paid\np1,5,Returned\n", "", "p1 500 / p1 -500"),
        ("reference,amount,type\np1,5,CREDIT\np1,-5,DEBIT\n", "", "p1 -500 / p1 500"),
        ("reference,amount\np1,-5\np1,5\n", "payout-sign=negative", "p1 500 / p1 -500"),
        ("{\"reference\": 12, \"amount\": -5.25}\n", "", "12 525"),
        ("reference,amount\n", "", ""),
    ] {
        assert_eq!(read(content, query).as_deref(), Ok(expected), "{content:?}");
    }
}

#[test]
fn a_direction_is_never_guessed() {
    for (content, query, message) in [
        (
            "reference,amount\np1,-5\np1,5\n",
            "",
            "line 3: its amount is positive and that of line 2 is negative",
        ),
        ("reference,amount,status\np1,5,pending\n", "", "type \"pending\" is not known"),
        ("reference,amount,type\np1,5,credit\n", "", "a credit may be a payout or a return"),
        ("reference,amount,type\np1,5,debit\n", "payout-sign=negative", "check --payout-sign"),
        ("reference,amount\np1,500.000\n", "", "two ways"),
        ("reference,amount\np1,$5\n", "", "give its currency"),
        ("reference,amount\n1.23457E+11,5\n", "", "rounded by a spreadsheet"),
    ] {
        let read = read(content, query);
        assert!(read.as_ref().is_err_and(|error| error.contains(message)), "{content:?}: {read:?}");
    }
}
