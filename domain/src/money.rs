//! Amounts. Money is a whole number of minor units everywhere.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Currency, Invalid};

/// The largest transfer or funding, in minor units.
pub const AMOUNT_MINOR_MAX: i64 = 1_000_000_000_000_000;
/// No credit takes a balance above this, so it stays exact in readers that hold JSON numbers as
/// doubles, and a refund always has room.
pub const BALANCE_MINOR_MAX: i64 = 9 * AMOUNT_MINOR_MAX;

/// A positive amount of one currency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "UncheckedMoney")]
pub struct Money {
    /// In minor units: 12.50 USD is 1250.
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

    /// A part of an amount that has been checked.
    pub fn part(minor: i64, currency: Currency) -> Self {
        Self::new(minor, currency).expect("a part is above zero, and no more than its whole")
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
