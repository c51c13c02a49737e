//! Sums of money in several currencies.

use std::{collections::BTreeMap, fmt};

use remit_domain::Currency;
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, serde::Serialize, ToSchema)]
pub struct Totals(pub BTreeMap<Currency, i128>);

impl Totals {
    pub fn add(&mut self, currency: Currency, minor: i64) {
        *self.0.entry(currency).or_default() += i128::from(minor);
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amounts: Vec<String> = self
            .0
            .iter()
            .map(|(currency, minor)| format!("{} {currency}", currency.format_minor(*minor)))
            .collect();
        f.write_str(&if amounts.is_empty() { "nothing".into() } else { amounts.join(" and ") })
    }
}
