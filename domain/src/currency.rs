//! Currencies, and reading and writing their amounts.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::LazyLock};

use serde::{Deserialize, Serialize};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{Object, RefOr, Schema, Type},
};

use crate::{AMOUNT_MINOR_MAX, Invalid};

/// The ISO 4217 codes with no decimal, with one, and so on. Ledgers store minor units under these
/// codes for ever, so a code that ISO withdraws stays here, and its decimals never change.
const CODES: [&str; 5] = [
    "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    "",
    "AED AFN ALL AMD AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BOV BRL BSD BTN BWP BYN BZD CAD CDF \
     CHE CHF CHW CNY COP COU CRC CUC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD \
     GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR LRD LSL MAD MDL \
     MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO NOK NPR NZD PAB PEN PGK PHP PKR PLN \
     QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE SLL SOS SRD SSP STN SVC SYP SZL THB TJS TMT TOP TRY \
     TTD TWD TZS UAH USD USN UYU UZS VED VES WST XAD XCD XCG YER ZAR ZMW ZWG ZWL",
    "BHD IQD JOD KWD LYD OMR TND",
    "CLF UYW",
];

/// An ISO 4217 currency that has minor units.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub struct Currency {
    /// Declared first, so that currencies sort by their codes.
    letters: [u8; 3],
    /// Where the code is in [`CODES`].
    place: u16,
    decimals: u8,
}

impl Currency {
    pub fn code(self) -> &'static str {
        &CODES[usize::from(self.decimals)][self.place.into()..][..3]
    }

    /// Such as `$` or `₫`.
    pub fn symbol(self) -> String {
        iso_currency::Currency::from_code(self.code()).map_or(self.code().into(), |iso| iso.symbol().symbol)
    }

    /// Digits after the decimal point: 2 for USD, 0 for VND.
    pub fn decimals(self) -> usize {
        self.decimals.into()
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

    pub(crate) fn too_large(self) -> String {
        let most = self.format_minor(AMOUNT_MINOR_MAX);
        format!("is above the largest amount, {most} {self}; split it")
    }
}

impl FromStr for Currency {
    type Err = Invalid;

    fn from_str(code: &str) -> Result<Self, Invalid> {
        static KNOWN: LazyLock<BTreeMap<[u8; 3], Currency>> = LazyLock::new(|| {
            let all = (0..).zip(CODES).flat_map(|(decimals, codes)| {
                (0..).step_by(4).zip(codes.split_whitespace()).map(move |(place, code)| {
                    let letters = code.as_bytes().try_into().expect("a code has three letters");
                    (letters, Currency { letters, place, decimals })
                })
            });
            all.collect()
        });
        let letters = <[u8; 3]>::try_from(code.as_bytes()).ok();
        let known = letters.and_then(|letters| KNOWN.get(&letters.map(|letter| letter.to_ascii_uppercase())));
        known.copied().ok_or_else(|| {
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

impl ToSchema for Currency {}

impl PartialSchema for Currency {
    fn schema() -> RefOr<Schema> {
        Object::builder()
            .schema_type(Type::String)
            .description(Some("An ISO 4217 code."))
            .examples(["USD"])
            .into()
    }
}
