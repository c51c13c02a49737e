//! A bank's statement of the payouts that it made and returned.

use remit_domain::{Currency, Invalid, Money};

use crate::{
    Error, Field, Input, Kind, Options, Outline, Sign,
    amount::Amount,
    cells::Record,
    columns::simplify,
    fields::{self, check_not_rounded, missing},
    reading,
};

const PAYOUT_TYPES: [&str; 4] = ["payout", "debit", "dr", "dbit"];
const RETURN_TYPES: [&str; 6] = ["return", "returned", "reversal", "reversed", "refund", "refunded"];
/// Money coming in, on a statement that also has debits. Alone, it may be a bank's word for a payout.
const CREDIT_TYPES: [&str; 3] = ["credit", "cr", "crdt"];
/// These say that money moved, and leave its direction to the sign.
const PLAIN_TYPES: [&str; 11] = [
    "",
    "paid",
    "sent",
    "payment",
    "transfer",
    "completed",
    "settled",
    "success",
    "successful",
    "booked",
    "posted",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StatementRow {
    /// A payout's key, or the bank's reference for it.
    pub reference: String,
    /// A plain decimal above zero, such as `12.5`. It is not in minor units, since a statement
    /// need not name its currency.
    pub amount: String,
    pub currency: Option<Currency>,
    pub is_return: bool,
}

impl StatementRow {
    /// The amount in the row's own currency, or in `otherwise` if it has none.
    pub fn money(&self, otherwise: Currency) -> Result<Money, Invalid> {
        Money::parse(&self.amount, self.currency.unwrap_or(otherwise))
    }
}

/// The same as [`read_payments`](crate::read_payments), for a bank's statement, which may have no rows.
pub fn read_statement<'a>(
    input: impl Into<Input<'a>>,
    options: &Options,
    take: impl FnMut(u64, StatementRow) -> Result<(), Invalid>,
) -> Result<Outline, Error> {
    let input = input.into();
    let mut directions = Directions { given: options.payout_sign, ..Directions::default() };
    let parse = |record: &Record, amount: Result<Amount, Invalid>| {
        let reference = fields::padded(record, Field::Reference).or(record.text(Field::Reference)?);
        let reference = reference.ok_or_else(|| missing(Field::Reference))?.into_owned();
        check_not_rounded("reference", &reference)?;
        // It is printed in reports, so it is held to the rule for a transfer's memo.
        reference.parse::<remit_domain::Memo>().map_err(|_| {
            Invalid::new("reference", &reference, "is too long, or holds a control character; correct it")
        })?;
        let (amount, currency) = (amount?, fields::currency(record, options)?);
        let is_return = directions.is_return(record, &amount)?;
        Ok(StatementRow { reference, amount: amount.plain, currency, is_return })
    };
    let outline = reading::read(input, options, Kind::Statement, parse, take)?;
    if let Some(line) = directions.first_credit.filter(|_| directions.first_payout.is_none()) {
        let mut faults = crate::Faults::default();
        faults.add(
            line,
            "a credit may be a payout or a return where there is no debit; write payout or return",
        );
        faults.into_result(input)?;
    }
    Ok(outline)
}

/// Tells returns from payouts. All payouts have one sign.
#[derive(Default)]
struct Directions {
    given: Option<Sign>,
    first_payout: Option<(u64, Sign)>,
    first_credit: Option<u64>,
}

impl Directions {
    fn is_return(&mut self, record: &Record, amount: &Amount) -> Result<bool, Invalid> {
        let written = record.text(Field::Type)?.unwrap_or_default();
        let word = &*simplify(&written);
        if CREDIT_TYPES.contains(&word) {
            self.first_credit.get_or_insert(record.line);
            return Ok(true);
        }
        if RETURN_TYPES.contains(&word) {
            return Ok(true);
        }
        if !PAYOUT_TYPES.contains(&word) && !PLAIN_TYPES.contains(&word) {
            let cause = "is not known; write payout or return, or delete the row if no money moved";
            return Err(Invalid::new("type", &written, cause));
        }
        let sign = if amount.minor < 0 { Sign::Negative } else { Sign::Positive };
        match (self.given, self.first_payout) {
            (Some(given), _) if given != sign && PAYOUT_TYPES.contains(&word) => Err(Invalid::new(
                "type",
                &written,
                format!("has a {sign} amount; check --payout-sign {given}"),
            )),
            (Some(given), _) if given != sign => Ok(true),
            (None, Some((line, first))) if first != sign => Err(Invalid(format!(
                "its amount is {sign} and that of line {line} is {first}; give --payout-sign negative or \
                 --payout-sign positive, and amounts of the other sign are read as returns"
            ))),
            _ => {
                self.first_payout.get_or_insert((record.line, sign));
                Ok(false)
            }
        }
    }
}
