//! Currencies and amounts. Money is a whole number of minor units everywhere.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Invalid;

/// The largest transfer or funding, in minor units.
pub const AMOUNT_MINOR_MAX: i64 = 1_000_000_000_000_000;
/// No credit takes a balance above this, so it stays exact in readers that hold JSON numbers as
/// doubles, and a refund always has room.
pub const BALANCE_MINOR_MAX: i64 = 9 * AMOUNT_MINOR_MAX;

/// An ISO 4217 currency that has minor units.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub struct Currency(iso_currency::Currency);

impl Currency {
    pub fn code(self) -> &'static str {
        self.0.code()
    }

    /// Such as `$` or `₫`.
    pub fn symbol(self) -> String {
        self.0.symbol().symbol
    }

    /// Digits after the decimal point: 2 for USD, 0 for VND.
    pub fn decimals(self) -> usize {
        self.0.exponent().unwrap_or_default().into()
    }

    /// Reads a plain decimal such as `12.50` as minor units. Zero is allowed.
    pub fn parse_minor(self, text: &str) -> Result<i64, Invalid> {
        let invalid = |cause: &str| Invalid::new("amount", text, cause);
        if text.starts_with('-') {
            return Err(invalid("is negative; give a positive amount"));
        }
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) {
            return Err(invalid("is not a plain number; write it like 1234.50"));
        }
        let decimals = self.decimals();
        // "50.000" VND is fifty thousand to many people, so three spare zeros are not dropped.
        let may_be_thousands = fraction.len() == 3 && decimals < 3;
        let significant = fraction.trim_end_matches('0');
        if significant.len() > decimals || may_be_thousands {
            return Err(invalid(&format!(
                "is too precise: {self} has {decimals} decimals; write it with no more than that, \
                 and no thousands separator"
            )));
        }
        format!("{whole}{significant:0<decimals$}")
            .parse()
            .ok()
            .filter(|minor| *minor <= AMOUNT_MINOR_MAX)
            .ok_or_else(|| invalid(&self.too_large()))
    }

    /// Writes minor units as a plain decimal such as `-12.50`.
    pub fn format_minor(self, minor: impl Into<i128>) -> String {
        let minor: i128 = minor.into();
        let sign = if minor < 0 { "-" } else { "" };
        let decimals = self.decimals();
        let digits = format!("{:0width$}", minor.unsigned_abs(), width = decimals + 1);
        let (whole, fraction) = digits.split_at(digits.len() - decimals);
        let point = if decimals == 0 { "" } else { "." };
        format!("{sign}{whole}{point}{fraction}")
    }

    fn too_large(self) -> String {
        let most = self.format_minor(AMOUNT_MINOR_MAX);
        format!("is above the largest amount, {most} {self}; split it")
    }
}

impl FromStr for Currency {
    type Err = Invalid;

    fn from_str(code: &str) -> Result<Self, Invalid> {
        iso_currency::Currency::from_code(&code.to_ascii_uppercase())
            .filter(|currency| currency.exponent().is_some())
            .map(Self)
            .ok_or_else(|| {
                let cause = "is not an ISO 4217 currency with minor units; use a code such as USD";
                Invalid::new("currency", code, cause)
            })
    }
}

impl TryFrom<String> for Currency {
    type Error = Invalid;

    fn try_from(code: String) -> Result<Self, Invalid> {
        code.parse()
    }
}

impl From<Currency> for &'static str {
    fn from(currency: Currency) -> Self {
        currency.code()
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

/// A positive amount of one currency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "UncheckedMoney")]
pub struct Money {
    #[serde(rename = "amount")]
    minor: i64,
    currency: Currency,
}

impl Money {
    pub fn new(minor: i64, currency: Currency) -> Result<Self, Invalid> {
        let invalid = |cause: &str| Invalid::new("amount", &currency.format_minor(minor), cause);
        match minor {
            ..=0 => Err(invalid("is not above zero; give a positive amount")),
            1..=AMOUNT_MINOR_MAX => Ok(Self { minor, currency }),
            _ => Err(invalid(&currency.too_large())),
        }
    }

    /// Reads a plain decimal such as `12.50`.
    pub fn parse(text: &str, currency: Currency) -> Result<Self, Invalid> {
        Self::new(currency.parse_minor(text)?, currency)
    }

    pub fn minor(self) -> i64 {
        self.minor
    }

    pub fn currency(self) -> Currency {
        self.currency
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.currency.format_minor(self.minor), self.currency)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"money such as {"amount": 1250, "currency": "USD"}"#)]
struct UncheckedMoney {
    amount: serde_json::Number,
    currency: Currency,
}

impl TryFrom<UncheckedMoney> for Money {
    type Error = Invalid;

    fn try_from(UncheckedMoney { amount, currency }: UncheckedMoney) -> Result<Self, Invalid> {
        let minor = amount.as_i64().ok_or_else(|| {
            let cause =
                format!("is not a whole number of minor units up to {AMOUNT_MINOR_MAX}; 12.50 USD is 1250");
            Invalid::new("amount", &amount.to_string(), cause)
        })?;
        Self::new(minor, currency)
    }
}
