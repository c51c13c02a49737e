//! Totals, and rows of zero.

use remit_files::{Options, read_openings};

use crate::{assert_reads, assert_refused, file, options, try_read};

#[test]
fn a_labelled_total_is_checked_and_not_paid() {
    let checked = "2 a 1000 / 3 b 2000 / Checked as a control total: line 4.";
    for footer in ["Total,,30", "TOTAL:,,30.00", ",Total for May,30", ",,30", "Tổng cộng,,$30"] {
        assert_reads(format!("to,memo,amount\na,,10\nb,,20\n{footer}\n"), "", checked);
    }
    let rows = "to,amount\na,10\nb,20\n";
    assert_refused(
        format!("{rows}Total,31\n"),
        "",
        "total of 31.00 USD, but the rows above add up to 30.00 USD",
    );
    assert_refused(format!("{rows}Total,0\n"), "", "add up to 30.00");
    assert_refused(format!("{rows}Total,30\nc,5\n"), "", "line 5: it comes after the total on line 4");
    assert_refused(format!("{rows}Sub-total,30\nc,5\n"), "", "line 4: it looks like a row of totals");
    assert_refused(format!("{rows}Total for May,29\n"), "", "line 4: it looks like a row of totals");
    assert_refused("to,amount\na,10\n,10\n", "", "line 3: to is empty");
}

#[test]
fn each_currency_has_its_own_total() {
    let options = Options { currency: None, ..options("") };
    let content = "to,amount,currency\na,1,USD\nb,2,EUR\nc,4,USD\nTotal,5,USD\nTotal,2,EUR\n";
    assert_eq!(try_read(content, &options).unwrap().1.notes(), ["Checked as a control total: lines 5-6."]);
    assert_eq!(try_read("to,amount,currency\na,1,USD\nb,4,USD\nTotal,5,\n", &options).unwrap().0.len(), 2);
}

#[test]
fn a_last_row_that_is_the_sum_of_the_rest_is_questioned_whatever_its_label() {
    for label in ["Sub-total", "Gesamt", "合計", "beta:carol"] {
        let content = format!("to,amount\nx,100.00\ny,50.00\n{label},150.00\n");
        assert_refused(&content, "", "line 4: its amount is the sum of the rows above");
        assert_reads(
            &content,
            "last-row=total",
            "2 x 10000 / 3 y 5000 / Checked as a control total: line 4.",
        );
        assert_eq!(try_read(&content, &options("last-row=real")).unwrap().0.len(), 3);
    }
    assert_refused("to,amount\nx,100\ny,50\nGesamt,150\nz,0\n", "", "line 4: its amount is the sum");
    assert_refused("to,amount\nx,100\ny,50\nGesamt,151\n", "last-row=total", "add up to 150.00");
    assert_refused("to,amount\nx,100\ny,100\nGesamt,0\n", "last-row=total", "does not end in a total");

    let accounts = file("account,balance\nx,100.00\ny,50.00\nSub-total,150.00\n");
    let error = read_openings(accounts.path(), &options(""), |_, _| Ok(())).unwrap_err();
    assert!(error.message.contains("line 4: its amount is the sum"), "{error}");
}

#[test]
fn rows_that_only_happen_to_add_up_are_paid() {
    assert_reads("to,amount\nann,200\nbob,200\n", "", "2 ann 20000 / 3 bob 20000");
    let in_full = "from,to,amount\nalpha:a,beta:x,1\nalpha:a,beta:y,2\nalpha:a,beta:z,3\n";
    assert_reads(in_full, "", "2 x 100 / 3 y 200 / 4 z 300");
}

#[test]
fn a_payment_of_zero_is_skipped_and_a_balance_of_zero_is_not() {
    let content = "to,amount\na,0.00\n,0\nb,5\nc,0\n";
    assert_reads(content, "", "4 b 500 / Skipped for an amount of zero: lines 2-3, 5.");
    assert_refused("to,amount\na,0\n", "", "no rows but those that are skipped");
    let accounts = file("account,balance,name\nx,0,X\ny,0,Y\nz,0,Z\n");
    let outline = read_openings(accounts.path(), &options(""), |_, _| Ok(())).unwrap();
    assert_eq!((outline.rows, outline.notes()), (3, vec![r#"Columns not used: ["name"]."#.into()]));
}
