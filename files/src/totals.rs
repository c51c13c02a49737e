//! Telling a row of totals from a row to act on.

use std::collections::BTreeMap;

use remit_domain::Currency;

use crate::{
    Field, Kind,
    amount::Amount,
    cells::{Cell, Record},
    columns::simplify,
};

const TOTAL_LABELS: [&str; 6] = ["total", "totals", "grandtotal", "sum", "tổng", "tổngcộng"];
const TOTAL_WORDS: [&str; 4] = ["total", "totals", "subtotal", "tổng"];

/// What a row's text says of it, whatever its amount.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Label {
    /// `Total` in place of an account.
    Total,
    /// An account such as `Sub-total` or `Total for May`.
    LikeTotal,
    /// Nothing but an amount.
    Blank,
    /// Any other text, which may be a total's in another language.
    Unknown,
    /// A line of JSON, a line of a bank's statement, or a row with a payer and a payee in full.
    Real,
}

impl Label {
    pub fn of(record: &Record, kind: Kind) -> Self {
        let is_total = |text: &str| TOTAL_LABELS.contains(&&*simplify(text));
        let account = match record.cell(kind.name()) {
            _ if record.is_json => return Self::Real,
            Cell::Empty => {
                let mut texts = record.cells.iter().map(Cell::shown);
                let figures = [kind.money(), Field::Currency].map(|field| record.cell(field));
                let filled =
                    |cells: &mut dyn Iterator<Item = &Cell>| cells.filter(|cell| !cell.is_empty()).count();
                return if texts.any(|text| is_total(&text) || is_like_total(&text)) {
                    Self::Total
                } else if filled(&mut record.cells.iter()) == filled(&mut figures.into_iter()) {
                    Self::Blank
                } else {
                    Self::Unknown
                };
            }
            account => account.shown(),
        };
        match account.trim_end_matches(':').split_once(':') {
            Some((_, name)) if !record.cell(Field::From).is_empty() && !is_like_total(name) => Self::Real,
            None if is_total(&account) => Self::Total,
            _ if kind == Kind::Statement => Self::Real,
            None if is_like_total(&account) => Self::LikeTotal,
            _ => Self::Unknown,
        }
    }
}

fn is_like_total(text: &str) -> bool {
    let mut words = text.split([' ', '-', '_', ':']).filter(|word| !word.is_empty());
    [words.next(), words.next_back()]
        .into_iter()
        .flatten()
        .any(|word| TOTAL_WORDS.contains(&&*simplify(word)))
}

/// The sums of the rows so far, in each currency.
#[derive(Default)]
pub(crate) struct Tally(BTreeMap<Option<Currency>, Sums>);

/// A spreadsheet's SUM counts hidden rows and its SUBTOTAL does not.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sums {
    pub all: Sum,
    visible: Sum,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Sum {
    pub minor: i128,
    /// Those that are not zero.
    pub rows: u64,
    rounding: f64,
}

impl Tally {
    pub fn sums(&self, currency: Option<Currency>) -> Sums {
        self.0.get(&currency).copied().unwrap_or_default()
    }

    pub fn add(&mut self, amount: &Amount, is_hidden: bool) {
        let Sums { all, visible } = self.0.entry(amount.currency).or_default();
        for sum in [Some(all), (!is_hidden).then_some(visible)].into_iter().flatten() {
            sum.minor += i128::from(amount.minor);
            sum.rows += u64::from(amount.minor != 0);
            sum.rounding += amount.rounding;
        }
    }
}

impl Sums {
    /// How many rows add up to `amount`, if they do.
    pub fn rows_making(&self, amount: &Amount) -> Option<u64> {
        let is_match = |sum: &Sum| {
            let gap = sum.minor - i128::from(amount.minor);
            gap == 0 || (gap as f64 - sum.rounding + amount.rounding).abs() < 0.5
        };
        [self.all, self.visible].into_iter().find(is_match).map(|sum| sum.rows)
    }
}
