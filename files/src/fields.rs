//! Turning a record's cells into a payment or an opening balance.

use std::borrow::Cow;

use remit_domain::{AccountId, Currency, Invalid, Money, Request};

use crate::{
    Field, Opening, Options, Payment,
    amount::Amount,
    cells::{Cell, Record},
    written::is_digits,
};

pub(crate) fn payment(
    record: &Record,
    amount: Result<Amount, Invalid>,
    options: &Options,
) -> Result<Payment, Invalid> {
    if let Some(json) = record.request {
        let request = Request::from_json(json.as_bytes())?;
        agreed(Field::From, Some(request.source_account_id.clone()), &options.from)?;
        agreed(Field::Currency, Some(request.amount.currency()), &options.currency)?;
        return Ok(Payment::Request(request));
    }
    let target = account(record, Field::To, options)?.ok_or_else(|| missing(Field::To))?;
    let source = agreed(Field::From, account(record, Field::From, options)?, &options.from)?;
    let source = source.ok_or_else(|| missing(Field::From))?;
    let currency = currency(record, options)?.ok_or_else(|| missing(Field::Currency))?;
    let amount = Money::new(amount?.unsigned_minor()?, currency)?;
    let id = record
        .text(Field::Id)?
        .map(|id| check_not_rounded("id", &id).and_then(|()| id.parse()))
        .transpose()?;
    // Saving a file again may change its line breaks and spaces, and must not change its rows.
    let memo = record.text(Field::Memo)?.map(|memo| memo.split_whitespace().collect::<Vec<_>>().join(" "));
    Ok(Payment::Row { id, source, target, amount, memo: memo.map(TryInto::try_into).transpose()? })
}

pub(crate) fn opening(
    record: &Record,
    amount: Result<Amount, Invalid>,
    options: &Options,
) -> Result<Opening, Invalid> {
    let account = account(record, Field::Account, options)?.ok_or_else(|| missing(Field::Account))?;
    let currency = currency(record, options)?.ok_or_else(|| missing(Field::Currency))?;
    Ok(Opening { account, currency, balance_minor: amount?.unsigned_minor()? })
}

pub(crate) fn currency(record: &Record, options: &Options) -> Result<Option<Currency>, Invalid> {
    let own = record.text(Field::Currency)?.map(|code| code.parse()).transpose()?;
    agreed(Field::Currency, own, &options.currency)
}

/// The text of a number that a format such as `0000` gives its leading zeros.
pub(crate) fn padded(record: &Record, field: Field) -> Option<Cow<'static, str>> {
    let Cell::Float(number, format) = record.cell(field) else { return None };
    format.padded(*number).map(Into::into)
}

fn account(record: &Record, field: Field, options: &Options) -> Result<Option<AccountId>, Invalid> {
    let padded = padded(record, field);
    let is_bare_number = padded.is_none() && matches!(record.cell(field), Cell::Number(_) | Cell::Float(..));
    let Some(name) = padded.or(record.text(field)?) else { return Ok(None) };
    let invalid = |cause| Err(Invalid::new("account", &name, cause));
    if is_bare_number && !options.numeric_accounts {
        return invalid(
            "is stored as a number, which drops leading zeros; store the column as text, or give \
             --numeric-accounts if no account starts with 0",
        );
    }
    if let Some((_, own_name)) = name.split_once(':') {
        check_not_rounded("account", own_name)?;
        return name.parse().map(Some);
    }
    check_not_rounded("account", &name)?;
    if name.strip_suffix(".0").or(name.strip_suffix(".00")).is_some_and(is_digits) {
        return invalid(
            "was saved as a decimal number; store the column as text, or write it as ledger:account",
        );
    }
    match &options.ledger {
        Some(ledger) => AccountId::new(ledger, &name).map(Some),
        None => invalid("names no ledger; write it as ledger:account, or give --ledger"),
    }
}

/// Refuses `1.23457E+11`, which is what a spreadsheet makes of a long number. `12e34` is a name.
pub(crate) fn check_not_rounded(what: &str, name: &str) -> Result<(), Invalid> {
    let Some((mantissa, exponent)) = name.split_once(['e', 'E']) else { return Ok(()) };
    let is_number =
        mantissa.splitn(2, ['.', ',']).all(is_digits) && is_digits(exponent.trim_start_matches('+'));
    if is_number && name.contains(['.', ',', '+']) {
        let cause = "was rounded by a spreadsheet; store the column as text and enter it again";
        return Err(Invalid::new(what, name, cause));
    }
    Ok(())
}

/// The row's own value or the option's. If both are there they must be the same.
fn agreed<T: PartialEq + Clone + ToString>(
    field: Field,
    own: Option<T>,
    option: &Option<T>,
) -> Result<Option<T>, Invalid> {
    match (own, option) {
        (Some(own), Some(option)) if own != *option => {
            let cause = format!("differs from --{field} {}; correct one of them", option.to_string());
            Err(Invalid::new(&field.to_string(), &own.to_string(), cause))
        }
        (own, option) => Ok(own.or_else(|| option.clone())),
    }
}

pub(crate) fn missing(field: Field) -> Invalid {
    Invalid(format!("{field} is empty; fill it in, or delete the row if it is a note"))
}
