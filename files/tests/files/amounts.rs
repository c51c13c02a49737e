//! Amounts as people write them.

use proptest::{collection::vec, prelude::*};

use crate::{assert_reads, assert_refused, options, seeded, try_read};

#[test]
fn an_amount_may_carry_its_own_currency_and_any_exact_form() {
    for (amount, currency, minor) in [
        (".50", "USD", 50),
        ("$.50", "USD", 50),
        (",50", "EUR", 50),
        ("1.200025E+04", "USD", 1_200_025),
        ("1,25e-01", "KWD", 125),
        ("1.500.000đ", "VND", 1_500_000),
        ("1.500.000 VNĐ", "VND", 1_500_000),
        ("US$1,234.50", "USD", 123_450),
        ("+ $5.00 usd", "USD", 500),
        ("1.234,50 kr.", "DKK", 123_450),
        ("kr. 1.234,50", "DKK", 123_450),
        ("Rs.1,23,456.00", "INR", 12_345_600),
        ("R$ 1.234,50", "BRL", 123_450),
    ] {
        assert_reads(
            format!("to;amount\na;{amount}\n"),
            &format!("currency={currency}"),
            &format!("2 a {minor}"),
        );
    }
    assert_reads(r#"{"to": "a", "amount": 1.2e3}"#, "", "1 a 120000");
}

#[test]
fn an_amount_that_may_mean_something_else_is_refused() {
    for (amount, message) in [
        ("1.23457E+11", "may have been rounded"),
        ("1.20E+04", "may have been rounded"),
        ("CA$5", "not an amount of USD"),
        ("5 kr.", "not an amount of USD"),
        ("5k", "not an amount of USD"),
        ("5%", "not an amount of USD"),
        ("5.00 DR", "not an amount of USD"),
        ("USD.50", "not an amount of USD"),
        ("10-20", "not an amount of USD"),
        ("5.00-", "is negative"),
        ("$-5", "is negative"),
        ("−5", "is negative"),
    ] {
        assert_refused(format!("to;amount\na;{amount}\n"), "", message);
    }
}

#[test]
fn a_dot_after_a_sign_is_doubted_for_as_many_digits_as_the_currency_has_decimals() {
    assert_refused("to;amount\na;KWD.500\n", "currency=KWD", "not an amount of KWD");
    assert_refused("to;amount\na;CLF.125\n", "currency=CLF", "not an amount of CLF");
    assert_reads("to;amount\na;KWD .500\nb;KWD.5000\n", "currency=KWD", "2 a 500 / 3 b 5000000");
    assert_reads("to;amount\na;Rs.500\n", "currency=INR", "2 a 50000");
}

#[test]
fn one_decimal_mark_holds_for_a_file_wherever_it_is_proved() {
    assert_reads("to;amount\na;1.234\nb;2,50\n", "", "2 a 123400 / 3 b 250");
    assert_refused("to,amount\na,50.000\n", "currency=VND", "two ways");
    assert_reads("to,amount\na,50.000\n", "currency=VND&decimal-mark=comma", "2 a 50000");
    assert_reads("to,amount\na,1.500.000\nb,500.000\n", "currency=VND", "2 a 1500000 / 3 b 500000");
}

#[test]
fn thousands_under_the_other_mark_are_never_paid_as_units() {
    for query in ["currency=VND", "currency=VND&decimal-mark=point"] {
        assert_refused(
            "to,amount\nv1,\"1,500,000\"\nv2,500.000\n",
            query,
            "line 3: amount \"500.000\" would be 500",
        );
    }
    assert_refused(
        "to;amount\nv2;500,000\nv1;1.500.000\n",
        "currency=VND",
        "line 2: amount \"500,000\" would be 500",
    );
    assert_refused("to,amount\na,1.50\nb,2.000\n", "", "or give --decimal-mark point");
    assert_reads("to,amount\na,1.50\nb,2.000\n", "decimal-mark=point", "2 a 150 / 3 b 200");
    assert_reads("to,amount\na,1.50\nb,2.000\n", "currency=KWD", "2 a 1500 / 3 b 2000");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn amounts_in_any_one_style_are_read_exactly_or_refused_as_ambiguous(
        rows in vec((1..10_000_000i64, 0..7u32, prop_oneof![Just(0i64), 0..100i64]), 1..5),
        (group, mark) in prop::sample::select(&[("", "."), ("", ","), (",", "."), (".", ","), ("\u{a0}", ","), ("'", ".")][..]),
        separator in "[,;\t|]",
    ) {
        let (mut content, mut expected) = (format!("from{separator}to{separator}amount\n"), Vec::new());
        for (line, (whole, scale, cents)) in (2..).zip(&rows) {
            let digits = (whole / 10i64.pow(*scale) + 1).to_string();
            let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
            let fraction = if *cents == 0 { String::new() } else { format!("{mark}{cents:02}") };
            content += &format!("alpha:a{separator}beta:a{separator}\"{}{fraction}\"\n", groups.join(group));
            expected.push(format!("{line} a {}", digits.parse::<i64>().unwrap() * 100 + cents));
        }
        match try_read(&content, &options("")) {
            Ok((read, _)) => prop_assert_eq!(read, expected),
            Err(error) => prop_assert!(error.contains("two ways") && rows.iter().all(|(.., cents)| *cents == 0), "{error}"),
        }
    }
}
