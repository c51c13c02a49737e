//! A bank's statement, held so that each payout can find its lines.
//!
//! A line takes 32 bytes of memory. Its text waits on disk, and is read again only if nothing claims it.

use std::io;

use remit_domain::{Currency, Invalid, plain};
use remit_files::{Input, Options, Outline, read_statement};
use sha2::{Digest, Sha256};

use crate::{
    Result,
    spool::{Spool, Spooled},
};

/// The most that a currency has.
const DECIMALS: usize = 4;

/// The hash of a reference, and whether the line is a return.
type Name = ([u8; 10], bool);

#[derive(Clone, Copy)]
pub struct Line {
    name: Name,
    pub number: u32,
    /// In ten-thousandths, since a statement need not name its currency.
    amount: u64,
    currency: Option<Currency>,
    is_claimed: bool,
}

pub struct Lines {
    /// By name and amount. Among equals, those that have been claimed come first.
    sorted: Vec<Line>,
    texts: Spooled,
}

/// A line that no payout has claimed.
pub struct Unclaimed {
    pub line: Line,
    pub reference: String,
    /// A line with the same reference has been claimed.
    pub is_repeat: bool,
}

/// A line's number, reference, amount and currency, and whether it is a return.
type Text = (u32, String, u64, Option<Currency>, bool);

impl Lines {
    pub fn read(input: Input, options: &Options) -> Result<(Self, Outline)> {
        let (mut spool, mut count) = (Spool::new()?, 0);
        let outline = read_statement(input, options, |number, row| {
            let number = u32::try_from(number).unwrap_or(u32::MAX);
            let amount = ten_thousandths(&row.amount)?;
            spool.push(&(number, row.reference, amount, row.currency, row.is_return));
            count += 1;
            Ok(())
        })?;
        let (texts, mut sorted) = (spool.finish()?, Vec::with_capacity(count));
        for text in texts.rows::<Text>() {
            sorted.push(Line::of(&text?));
        }
        sorted.sort_unstable_by_key(|line| (line.name, line.amount, line.number));
        Ok((Self { sorted, texts }, outline))
    }

    pub fn count(&self) -> u64 {
        self.sorted.len() as u64
    }

    /// Takes one line that has this reference, with this amount if there is one.
    pub fn claim(
        &mut self,
        reference: &str,
        is_return: bool,
        minor: i64,
        currency: Currency,
    ) -> Option<Line> {
        let name = name(reference, is_return);
        let first = self.sorted.partition_point(|line| line.name < name);
        let count = self.sorted[first..].partition_point(|line| line.name == name);
        let (named, amount) = (&mut self.sorted[first..first + count], scale(minor, currency));
        let place = named.partition_point(|line| (line.amount, !line.is_claimed) < (amount, true));
        let place = match named.get(place) {
            Some(line) if line.amount == amount => place,
            _ => named.iter().position(|line| !line.is_claimed)?,
        };
        named[place].is_claimed = true;
        Some(named[place])
    }

    /// In the order of the file.
    pub fn unclaimed(&self) -> impl Iterator<Item = io::Result<Unclaimed>> {
        let is_any_left = self.sorted.iter().any(|line| !line.is_claimed);
        let texts = self.texts.rows::<Text>().take_while(move |_| is_any_left);
        texts.filter_map(|text| text.map(|text| self.if_unclaimed(text)).transpose())
    }

    fn if_unclaimed(&self, text: Text) -> Option<Unclaimed> {
        let (line, order) = (Line::of(&text), |line: &Line| (line.name, line.amount, line.number));
        let place = self.sorted.binary_search_by_key(&order(&line), order).ok()?;
        if self.sorted[place].is_claimed {
            return None;
        }
        let first_equal = self.sorted.partition_point(|it| (it.name, it.amount) < (line.name, line.amount));
        Some(Unclaimed { line, reference: text.1, is_repeat: self.sorted[first_equal].is_claimed })
    }
}

impl Line {
    fn of((number, reference, amount, currency, is_return): &Text) -> Self {
        let name = name(reference, *is_return);
        Self { name, number: *number, amount: *amount, currency: *currency, is_claimed: false }
    }

    pub fn is_return(self) -> bool {
        self.name.1
    }

    pub fn is_for(self, minor: i64, currency: Currency) -> bool {
        self.amount == scale(minor, currency) && self.currency.is_none_or(|own| own == currency)
    }

    /// With its currency, if the statement names one.
    pub fn amount(self) -> String {
        let digits = format!("{:05}", self.amount);
        let (whole, fraction) = digits.split_at(digits.len() - DECIMALS);
        let (fraction, decimals) =
            (fraction.trim_end_matches('0'), self.currency.map_or(0, Currency::decimals));
        let number = format!("{whole}.{fraction:0<decimals$}");
        let currency = self.currency.map(|currency| format!(" {currency}")).unwrap_or_default();
        format!("{}{currency}", number.trim_end_matches('.'))
    }
}

fn name(reference: &str, is_return: bool) -> Name {
    let hash = Sha256::digest(plain(reference).as_bytes());
    (*hash.first_chunk().expect("a hash is longer"), is_return)
}

fn scale(minor: i64, currency: Currency) -> u64 {
    minor.unsigned_abs().saturating_mul(10u64.pow((DECIMALS - currency.decimals()) as u32))
}

fn ten_thousandths(decimal: &str) -> Result<u64, Invalid> {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let fraction = fraction.trim_end_matches('0');
    let amount = format!("{whole}{fraction:0<DECIMALS$}").parse().ok().filter(|_| fraction.len() <= DECIMALS);
    amount.ok_or_else(|| {
        Invalid::new("amount", decimal, "is too large or too precise for any currency; correct it")
    })
}
