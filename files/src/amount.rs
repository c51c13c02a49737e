//! Reading a record's amount, under the one decimal mark that holds for its file.

use std::path::Path;

use remit_domain::{Currency, Invalid};

use crate::{
    DecimalMark, Options,
    cells::{Cell, Record},
    columns::Shape,
    fields::{self, missing},
    number_format::{NumberFormat, scaled},
    table,
    written::{Written, plain},
};

/// Less than this part of a minor unit is the noise of a formula, as in `=4321.15-4300.10`.
const NOISE_MINOR: f64 = 1e-4;
/// No currency has more.
const DECIMALS_MAX: u8 = 4;

#[derive(Debug, Clone)]
pub(crate) struct Amount {
    /// A plain decimal with no sign.
    pub plain: String,
    /// With its sign. With no currency it counts ten-thousandths.
    pub minor: i64,
    pub currency: Option<Currency>,
    /// What `--round-as-shown` added, in minor units. A spreadsheet's own sum is without it.
    pub rounding: f64,
}

pub(crate) struct Amounts<'a> {
    path: &'a Path,
    options: &'a Options,
    shape: &'a Shape,
    /// The mark given, or else the first that an amount proves. `Some(None)` if none does.
    mark: Option<Option<DecimalMark>>,
    /// A total often leaves its currency out.
    last_currency: Option<Currency>,
}

impl<'a> Amounts<'a> {
    pub fn new(path: &'a Path, options: &'a Options, shape: &'a Shape) -> Self {
        Self { path, options, shape, mark: options.decimal_mark.map(Some), last_currency: None }
    }

    pub fn read(&mut self, record: &Record) -> Result<Amount, Invalid> {
        let field = self.shape.kind.money();
        let text = record.text(field)?.ok_or_else(|| missing(field))?;
        let currency = fields::currency(record, self.options)?.or(self.last_currency);
        self.last_currency = currency;
        if let Cell::Float(number, format) = record.cell(field) {
            return self.float(*number, *format, currency);
        }
        let written = Written::split(&text).filter(|written| written.is_in(currency));
        let written = written.ok_or_else(|| not_an_amount(&text, currency))?;
        let is_exact = matches!(record.cell(field), Cell::Number(_));
        let plain = match written.scientific() {
            Some((_, decimals)) if !is_exact && decimals < currency.map_or(2, Currency::decimals) as i32 => {
                let cause = "may have been rounded by a spreadsheet; write it with all its digits";
                return Err(Invalid::new("amount", &text, cause));
            }
            Some((plain, _)) => plain,
            None if is_exact => text.trim_start_matches('-').into(),
            None => self.under_mark(&text, &written, currency)?,
        };
        Amount::new(plain, written.is_negative, currency)
    }

    fn float(
        &self,
        number: f64,
        format: NumberFormat,
        currency: Option<Currency>,
    ) -> Result<Amount, Invalid> {
        let decimals = decimals(currency);
        let at = |decimals: u8| {
            let rounded = scaled(number, decimals).round().abs() / 10f64.powi(decimals.into());
            Amount::new(rounded.to_string(), number < 0.0, currency)
        };
        let exact = scaled(number, decimals);
        let is_whole = (exact - exact.round()).abs() < NOISE_MINOR;
        let shown = format.decimals.filter(|shown| *shown <= DECIMALS_MAX).and_then(|shown| at(shown).ok());
        let advice = match shown {
            Some(shown) if self.options.round_as_shown => {
                let rounding = shown.minor as f64 - if is_whole { exact.round() } else { exact };
                return Ok(Amount { rounding, ..shown });
            }
            _ if is_whole => return at(decimals),
            Some(shown) => format!("give --round-as-shown to take the {} that the cell shows", shown.plain),
            None => format!("round it, or show the cell with {decimals} decimals and give --round-as-shown"),
        };
        Err(Invalid::new("amount", &number.to_string(), format!("is too precise for its currency; {advice}")))
    }

    fn under_mark(
        &mut self,
        text: &str,
        written: &Written,
        currency: Option<Currency>,
    ) -> Result<String, Invalid> {
        let readings = written.readings();
        if self.mark.is_none() && (readings.proves().is_some() || readings.is_ambiguous()) {
            self.mark = Some(readings.proves().or_else(|| self.survey()));
        }
        let invalid = |cause: &str| Err(Invalid::new("amount", text, cause));
        let two_ways = "could be read two ways; give --decimal-mark point (1,234.50) or --decimal-mark \
                        comma (1.234,50)";
        let mark = match self.mark.flatten() {
            Some(mark) => mark,
            None if readings.is_ambiguous() => return invalid(two_ways),
            None => DecimalMark::Point,
        };
        let Some(plain) = readings.under(mark) else {
            return match readings.proves() {
                Some(_) => {
                    invalid(&format!("does not fit the file's decimal {mark}; write all amounts one way"))
                }
                None => Err(not_an_amount(text, currency)),
            };
        };
        // Where the mark makes `500.000` five hundred, the row was more likely written another way.
        let is_doubted = match currency.map(Currency::decimals) {
            _ if !readings.is_ambiguous() || !written.has(mark) => false,
            Some(0) => true,
            Some(3..) => false,
            _ => self.options.decimal_mark.is_none(),
        };
        if is_doubted {
            let way_out = match currency.map(Currency::decimals) {
                Some(0) => String::new(),
                _ => format!(", or give --decimal-mark {mark}"),
            };
            return invalid(&format!(
                "would be {plain} under the file's decimal {mark}, but looks like thousands; write all \
                 amounts one way{way_out}"
            ));
        }
        Ok(plain.into())
    }

    /// Reads ahead for an amount that settles the mark. The file's faults are left to the main reading.
    fn survey(&self) -> Option<DecimalMark> {
        let (field, mut proven) = (self.shape.kind.money(), None);
        let mut look = |_, record: Result<Record, Invalid>| {
            let record = record.ok().filter(|record| matches!(record.cell(field), Cell::Text(_)));
            proven =
                record.and_then(|record| Written::split(&record.text(field).ok()??)?.readings().proves());
            if proven.is_some() { Err(Invalid("the mark is settled".into())) } else { Ok(()) }
        };
        table::each_record(self.path, self.options, self.shape, &mut look).ok();
        proven
    }
}

impl Amount {
    fn new(plain: String, is_negative: bool, currency: Option<Currency>) -> Result<Self, Invalid> {
        let minor = match currency {
            Some(currency) => currency.parse_minor(&plain)?,
            None => {
                let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
                let minor = format!("{whole}{fraction:0<4}").parse().ok();
                minor
                    .filter(|_| fraction.len() <= DECIMALS_MAX.into())
                    .ok_or_else(|| not_an_amount(&plain, None))?
            }
        };
        Ok(Self { plain, minor: if is_negative { -minor } else { minor }, currency, rounding: 0.0 })
    }

    pub fn unsigned_minor(&self) -> Result<i64, Invalid> {
        if self.minor < 0 {
            let cause = "is negative; give a positive amount";
            return Err(Invalid::new("amount", &format!("-{}", self.plain), cause));
        }
        Ok(self.minor)
    }
}

/// Minor units of [`Amount`] as a plain decimal.
pub(crate) fn format_minor(minor: i128, currency: Option<Currency>) -> String {
    match currency {
        Some(currency) => format!("{} {currency}", currency.format_minor(minor)),
        None => {
            let (sign, digits) = (if minor < 0 { "-" } else { "" }, format!("{:05}", minor.unsigned_abs()));
            let (whole, fraction) = digits.split_at(digits.len() - usize::from(DECIMALS_MAX));
            format!("{sign}{}", plain(whole, fraction))
        }
    }
}

fn decimals(currency: Option<Currency>) -> u8 {
    currency.map_or(DECIMALS_MAX, |currency| currency.decimals() as u8)
}

fn not_an_amount(text: &str, currency: Option<Currency>) -> Invalid {
    let cause = match currency {
        Some(currency) => format!("is not an amount of {currency}; write it like 1234.50"),
        None => "is not a plain amount; write it like 1234.50, or give its currency".into(),
    };
    Invalid::new("amount", text, cause)
}
