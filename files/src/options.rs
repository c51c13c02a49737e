//! What a file leaves out or leaves open.

use std::{fmt, str::FromStr};

use remit_domain::{AccountId, Currency, Invalid, LedgerName};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use crate::ColumnName;

/// Deserializes from a query, a form or JSON under the names of the CLI's flags, such as
/// `decimal-mark=comma&column=to%3DIBAN&column=amount%3DNet`. An empty value is no value, and a
/// name that is not known is an error.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    pub columns: Vec<ColumnName>,
    /// How many lines come before the first row.
    pub header_lines: Option<u64>,
    pub from: Option<AccountId>,
    pub currency: Option<Currency>,
    /// The ledger of accounts that have no prefix.
    pub ledger: Option<LedgerName>,
    pub decimal_mark: Option<DecimalMark>,
    pub encoding: Option<String>,
    pub sheet: Option<String>,
    pub numeric_accounts: bool,
    pub round_as_shown: bool,
    pub hidden_rows: Option<HiddenRows>,
    pub last_row: Option<LastRow>,
    /// In a bank's statement, the sign of payouts. Amounts of the other sign are returns.
    pub payout_sign: Option<Sign>,
}

macro_rules! choice {
    ($name:ident { $first:ident = $one:literal, $second:ident = $other:literal }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
        pub enum $name {
            #[strum(to_string = $one)]
            $first,
            #[strum(to_string = $other)]
            $second,
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                match text {
                    $one => Ok(Self::$first),
                    $other => Ok(Self::$second),
                    _ => Err(Invalid(concat!("give ", $one, " or ", $other).into())),
                }
            }
        }
    };
}

choice! { DecimalMark { Point = "point", Comma = "comma" } }
choice! { HiddenRows { Include = "include", Skip = "skip" } }
choice! { LastRow { Total = "total", Real = "real" } }
choice! { Sign { Positive = "positive", Negative = "negative" } }

impl Options {
    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match &*name.replace('_', "-") {
            "column" => {
                let mut column = None;
                once(&mut column, value).map(|()| self.columns.extend(column))
            }
            "header-lines" => once(&mut self.header_lines, value),
            "from" => once(&mut self.from, value),
            "currency" => once(&mut self.currency, value),
            "ledger" => once(&mut self.ledger, value),
            "decimal-mark" => once(&mut self.decimal_mark, value),
            "encoding" => once(&mut self.encoding, value),
            "sheet" => once(&mut self.sheet, value),
            "numeric-accounts" => flag(&mut self.numeric_accounts, value),
            "round-as-shown" => flag(&mut self.round_as_shown, value),
            "hidden-rows" => once(&mut self.hidden_rows, value),
            "last-row" => once(&mut self.last_row, value),
            "payout-sign" => once(&mut self.payout_sign, value),
            _ => Err("there is no such option; leave it out".into()),
        }
    }
}

fn once<T: FromStr<Err: fmt::Display>>(option: &mut Option<T>, value: &str) -> Result<(), String> {
    match option {
        _ if value.is_empty() => {}
        Some(_) => return Err("give it once".into()),
        None => *option = Some(value.parse().map_err(|error: T::Err| error.to_string())?),
    }
    Ok(())
}

fn flag(flag: &mut bool, value: &str) -> Result<(), String> {
    *flag = match value {
        // A form sends "on" for a ticked box.
        "true" | "on" => true,
        "false" | "" => false,
        _ => return Err("give true or false".into()),
    };
    Ok(())
}

/// Not derived, because `column` repeats in a query and every value there is text.
impl<'de> Deserialize<'de> for Options {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Options {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the options for reading a file")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry::<String, Value>()? {
            for value in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
                let text = match value {
                    Value::Null => String::new(),
                    Value::String(text) => text.clone(),
                    other => other.to_string(),
                };
                self.set(&name, &text).map_err(|cause| {
                    de::Error::custom(Invalid::new("option", &name, format!("is not understood: {cause}")))
                })?;
            }
        }
        Ok(self)
    }
}
