//! Turning a record's cells into a payment or an opening balance.

use std::{borrow::Cow, cell::OnceCell, path::Path};

use remit_domain::{AccountId, Currency, Invalid, Money, Request};
use unicode_normalization::UnicodeNormalization;

use crate::{
    DecimalMark, Field, Opening, Options, Payment,
    amount::Readings,
    cells::unguard,
    columns::Shape,
    table::{self, Cell, Record},
};

const TOTAL_LABELS: [&str; 6] = ["total", "totals", "subtotal", "grand total", "sum", "tổng cộng"];

pub(crate) struct Reader<'a> {
    path: &'a Path,
    options: &'a Options,
    shape: &'a Shape,
    /// One mark holds for the whole file: the one given, or else the first that an amount proves.
    mark: OnceCell<Option<DecimalMark>>,
}

impl<'a> Reader<'a> {
    pub fn new(path: &'a Path, options: &'a Options, shape: &'a Shape) -> Self {
        let mark = options.decimal_mark.map_or_else(OnceCell::new, |mark| Some(mark).into());
        Self { path, options, shape, mark }
    }

    pub fn payment(&self, record: &Record) -> Result<Payment, Invalid> {
        if let Some(json) = record.request {
            let request = Request::from_json(json.as_bytes())?;
            agreed(Field::From, Some(request.source_account_id.clone()), &self.options.from)?;
            agreed(Field::Currency, Some(request.amount.currency()), &self.options.currency)?;
            return Ok(Payment::Request(request));
        }
        let target = self.account(record, Field::To)?.ok_or_else(|| missing(Field::To))?;
        let source = agreed(Field::From, self.account(record, Field::From)?, &self.options.from)?;
        let currency = self.currency(record)?;
        let amount = Money::new(self.minor(record, Field::Amount, currency)?, currency)?;
        let id = text(record, Field::Id)?.map(|id| id.parse()).transpose()?;
        // Saving a file again may change its line breaks and spaces, and must not change its rows.
        let memo =
            text(record, Field::Memo)?.map(|memo| memo.split_whitespace().collect::<Vec<_>>().join(" "));
        Ok(Payment::Row { id, source, target, amount, memo: memo.map(TryInto::try_into).transpose()? })
    }

    pub fn opening(&self, record: &Record) -> Result<Opening, Invalid> {
        let account = self.account(record, Field::Account)?.ok_or_else(|| missing(Field::Account))?;
        let currency = self.currency(record)?;
        Ok(Opening { account, currency, balance_minor: self.minor(record, Field::Balance, currency)? })
    }

    fn currency(&self, record: &Record) -> Result<Currency, Invalid> {
        let given = text(record, Field::Currency)?.map(|code| code.parse()).transpose()?;
        agreed(Field::Currency, given, &self.options.currency)
    }

    fn account(&self, record: &Record, field: Field) -> Result<Option<AccountId>, Invalid> {
        let Some(name) = text(record, field)? else { return Ok(None) };
        let invalid = |cause| Err(Invalid::new("account", &name, cause));
        if matches!(record.cell(field), Cell::Number(_)) && !self.options.numeric_accounts {
            return invalid(
                "is stored as a number, which drops leading zeros; store the column as text, or give \
                 --numeric-accounts if no account starts with 0",
            );
        }
        if name.contains(':') {
            return name.parse().map(Some);
        }
        if name.starts_with(|c: char| c.is_ascii_digit()) && name.contains("E+") {
            return invalid("was rounded by a spreadsheet; store the column as text and enter it again");
        }
        if TOTAL_LABELS.contains(&&*name.to_lowercase()) {
            return invalid("looks like a row of totals; delete the row");
        }
        match &self.options.ledger {
            Some(ledger) => AccountId::new(ledger, &name).map(Some),
            None => invalid("names no ledger; write it as ledger:account, or give --ledger"),
        }
    }

    fn minor(&self, record: &Record, field: Field, currency: Currency) -> Result<i64, Invalid> {
        let written = text(record, field)?.ok_or_else(|| missing(field))?;
        if matches!(record.cell(field), Cell::Number(_)) || written.starts_with('-') {
            return currency.parse_minor(&written);
        }
        let readings = Readings::of(&written, currency);
        let mark = match readings.proves() {
            Some(proven) => *self.mark.get_or_init(|| Some(proven)),
            None if readings.is_ambiguous() => *self.mark.get_or_init(|| self.survey(field)),
            None => Some(DecimalMark::Point),
        };
        let invalid = |cause: &str| Err(Invalid::new("amount", &written, cause));
        match mark.map(|mark| (mark, readings.under(mark))) {
            Some((_, Some(plain))) => currency.parse_minor(plain),
            None => invalid(
                "could be read two ways; give --decimal-mark point (1,234.50) or --decimal-mark comma (1.234,50)",
            ),
            Some((mark, None)) if readings.proves().is_some() => {
                invalid(&format!("does not fit the file's decimal {mark}; write all amounts one way"))
            }
            Some((_, None)) => invalid(&format!("is not an amount of {currency}; write it like 1234.50")),
        }
    }

    /// Reads ahead for an amount that settles the mark. The file's faults are left to the main reading.
    fn survey(&self, field: Field) -> Option<DecimalMark> {
        let mut proven = None;
        let mut look = |_, record: Result<Record, Invalid>| {
            proven =
                record.ok().filter(|record| matches!(record.cell(field), Cell::Text(_))).and_then(|record| {
                    Readings::of(&text(&record, field).ok()??, self.currency(&record).ok()?).proves()
                });
            if proven.is_some() { Err(Invalid("the mark is settled".into())) } else { Ok(()) }
        };
        table::each_record(self.path, self.options, self.shape, &mut look).ok();
        proven
    }
}

fn text<'r>(record: &'r Record, field: Field) -> Result<Option<Cow<'r, str>>, Invalid> {
    match record.cell(field) {
        Cell::Empty => Ok(None),
        Cell::Other(what) => Err(Invalid(format!("{field} is {what}; store it as text"))),
        Cell::Text(text) if text.contains('\u{fffd}') => Err(Invalid::new(
            &field.to_string(),
            text,
            "is not UTF-8; save the file as \"CSV UTF-8\", or give its --encoding, such as windows-1252",
        )),
        Cell::Text(text) | Cell::Number(text) if text.is_ascii() => Ok(Some(unguard(text).into())),
        Cell::Text(text) | Cell::Number(text) => Ok(Some(unguard(text).nfc().collect::<String>().into())),
    }
}

/// The row's own value or the option's. If both are there they must be the same.
fn agreed<T: PartialEq + Clone + ToString>(
    field: Field,
    own: Option<T>,
    option: &Option<T>,
) -> Result<T, Invalid> {
    match (own, option) {
        (Some(own), Some(option)) if own != *option => {
            let cause = format!("differs from --{field} {}; correct one of them", option.to_string());
            Err(Invalid::new(&field.to_string(), &own.to_string(), cause))
        }
        (own, option) => own.or_else(|| option.clone()).ok_or_else(|| missing(field)),
    }
}

fn missing(field: Field) -> Invalid {
    Invalid(format!("{field} is empty; fill it in, or delete the row if it is a total or a note"))
}
