//! An amount is read as the one value that it can mean, or it is refused.

#![no_main]

use std::sync::LazyLock;

use remit_domain::{AMOUNT_MINOR_MAX, Currency};
use remit_files::{DecimalMark, Options, read_openings};
use tempfile::NamedTempFile;

const CURRENCIES: [&str; 8] = ["USD", "EUR", "INR", "DKK", "VND", "JPY", "KWD", "CLF"];
const MARKS: [Option<DecimalMark>; 3] = [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [choice, text @ ..] = data else { return };
    let Ok(text) = str::from_utf8(text) else { return };
    let currency: Currency = CURRENCIES[usize::from(choice % 8)].parse().unwrap();
    let mark = MARKS[usize::from(choice / 8 % 3)];

    if let Ok(minor) = currency.parse_minor(text) {
        assert_eq!(Some(minor), under_mark(text, '.', currency), "{text:?} {currency}");
        let written = currency.format_minor(minor);
        assert_eq!(currency.parse_minor(&written), Ok(minor));
        assert_eq!(in_file(&format!("{written:?}"), currency, Some(DecimalMark::Point)), Some(minor));
    }
    if let Some(minor) = in_file(&serde_json::to_string(text).unwrap(), currency, mark) {
        assert!((0..=AMOUNT_MINOR_MAX).contains(&minor));
        assert_eq!(meanings(text, currency, mark), [minor], "{text:?} {currency} {mark:?}");
    }
    if text.parse::<serde_json::Number>().is_ok()
        && let Some(minor) = in_file(text, currency, mark)
    {
        assert_eq!(Some(minor), as_float(text, currency), "{text} {currency}");
    }
});

fn in_file(json: &str, currency: Currency, decimal_mark: Option<DecimalMark>) -> Option<i64> {
    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
    let (options, mut minor) =
        (Options { currency: Some(currency), decimal_mark, ..Options::default() }, None);
    // Writing over a file would have some file systems flush it each time.
    std::fs::remove_file(FILE.path()).unwrap();
    std::fs::write(FILE.path(), format!(r#"{{"account": "a:a", "balance": {json}}}"#)).unwrap();
    let read = read_openings(FILE.path(), &options, |_, opening| {
        minor = Some(opening.balance_minor);
        Ok(())
    });
    read.ok().and(minor)
}

/// Every value that a person could take the text for.
fn meanings(text: &str, currency: Currency, mark: Option<DecimalMark>) -> Vec<i64> {
    let (start, end) =
        (text.find(char::is_numeric).unwrap(), text.rfind(|c: char| c.is_ascii_digit()).unwrap());
    let (before, digits, after) = (&text[..start], &text[start..=end], &text[end + 1..]);
    let with_mark = || &text[start - 1..=end];
    let numbers = match before.strip_suffix(['.', ',']) {
        None => vec![digits],
        Some(sign) if !sign.ends_with(char::is_alphabetic) => vec![with_mark()],
        // The dot of `Rs.50` may end the sign or start the number.
        Some(_) if digits.len() <= currency.decimals() => vec![digits, with_mark()],
        Some(_) => vec![digits],
    };
    let marks: &[char] = match mark {
        None => &['.', ','],
        Some(DecimalMark::Point) => &['.'],
        Some(DecimalMark::Comma) => &[','],
    };
    let sign = if [before, after].concat().contains(['-', '−', '(']) { -1 } else { 1 };
    let read = |number: &str, mark: char| match number.contains(['e', 'E']) {
        true => as_float(&number.replace(',', "."), currency),
        false => under_mark(number, mark, currency),
    };
    let all = numbers.iter().flat_map(|number| marks.iter().filter_map(|mark| read(number, *mark)));
    let mut all: Vec<i64> = all.map(|minor| sign * minor).collect();
    all.dedup();
    all
}

fn under_mark(number: &str, mark: char, currency: Currency) -> Option<i64> {
    let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
    let separator = whole.chars().find(|c| !c.is_ascii_digit());
    let groups: Vec<&str> = whole.split(separator.unwrap_or(mark)).collect();
    let is_in_thousands = groups.iter().all(|group| (1..=3).contains(&group.len()))
        && groups.last()?.len() == 3
        && !whole.starts_with('0');
    if groups.len() > 1 && !is_in_thousands {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let spare_decimals = currency.decimals().checked_sub(fraction.len())?;
    let digits: i64 = format!("0{}{fraction}", groups.concat()).parse().ok()?;
    digits.checked_mul(10i64.pow(spare_decimals as u32))
}

/// A double is near enough to tell any two amounts apart.
fn as_float(number: &str, currency: Currency) -> Option<i64> {
    Some((number.parse::<f64>().ok()? * 10f64.powi(currency.decimals() as i32)).round() as i64)
}
