//! Telling which column is which.

use std::str::FromStr;

use remit_domain::Invalid;
use unicode_normalization::UnicodeNormalization;

use crate::Options;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::EnumCount)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Field {
    From,
    To,
    Amount,
    Currency,
    Id,
    Memo,
    Account,
    Balance,
}

impl Field {
    fn usual_names(self) -> &'static [&'static str] {
        match self {
            Self::From => &["from", "fromaccount", "source", "payer"],
            Self::To => &["to", "toaccount", "target"],
            Self::Amount => &["amount"],
            Self::Currency => &["currency", "ccy"],
            Self::Id => &["id", "transactionid"],
            Self::Memo => &["memo"],
            Self::Account => &["account"],
            Self::Balance => &["balance"],
        }
    }
}

/// `amount=Số tiền`. With nothing after the `=`, the field is not read at all.
#[derive(Debug, Clone)]
pub struct ColumnName {
    field: Field,
    header: String,
}

impl FromStr for ColumnName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts = text
            .split_once('=')
            .and_then(|(field, header)| Some((field.trim().parse().ok()?, header.into())));
        let cause =
            "is not FIELD=HEADER; the fields are from, to, amount, currency, id, memo, account and balance";
        parts.map(|(field, header)| Self { field, header }).ok_or_else(|| Invalid::new("column", text, cause))
    }
}

/// The fields of a request that a column cannot carry. They go with amounts in minor units, or
/// they keep money from moving at once or twice, so they are never passed over in silence.
const REQUEST_NAMES: [&str; 6] = [
    "sourceaccountid",
    "targetaccountid",
    "holdseconds",
    "delayseconds",
    "deadlineseconds",
    "idempotencykey",
];

/// The fields that a kind of file has.
pub(crate) struct Shape(Vec<Wanted>);

struct Wanted {
    field: Field,
    names: Vec<String>,
    is_required: bool,
}

/// Where the fields are in one header.
pub(crate) struct Layout {
    pub places: Vec<(Field, usize)>,
    pub ignored: Vec<String>,
    pub width: usize,
}

impl Layout {
    /// The place of the amount or the balance.
    pub fn money_place(&self) -> usize {
        let mut money =
            self.places.iter().filter(|(field, _)| matches!(field, Field::Amount | Field::Balance));
        money.next().expect("every kind of file needs one").1
    }
}

/// Why a row is not the header, and how close it came.
pub(crate) struct Mismatch {
    pub found: usize,
    pub why: Invalid,
}

impl Shape {
    pub fn payments(options: &Options) -> Result<Self, Invalid> {
        let (from, currency) =
            ((Field::From, options.from.is_none()), (Field::Currency, options.currency.is_none()));
        Self::new(
            &[
                from,
                (Field::To, true),
                (Field::Amount, true),
                currency,
                (Field::Id, false),
                (Field::Memo, false),
            ],
            options,
        )
    }

    pub fn openings(options: &Options) -> Result<Self, Invalid> {
        Self::new(
            &[(Field::Account, true), (Field::Currency, options.currency.is_none()), (Field::Balance, true)],
            options,
        )
    }

    fn new(fields: &[(Field, bool)], options: &Options) -> Result<Self, Invalid> {
        if let Some(stray) =
            options.columns.iter().find(|named| fields.iter().all(|(field, _)| *field != named.field))
        {
            return Err(Invalid::new(
                "column",
                &stray.field.to_string(),
                "is not a field of this kind of file; leave it out",
            ));
        }
        let taken: Vec<String> = options.columns.iter().map(|named| simplify(&named.header)).collect();
        let wanted = fields.iter().map(|&(field, is_required)| {
            match options.columns.iter().rfind(|named| named.field == field) {
                Some(named) if named.header.is_empty() => Wanted { field, names: Vec::new(), is_required },
                Some(named) => Wanted { field, names: vec![simplify(&named.header)], is_required: true },
                None => {
                    let names = field.usual_names().iter().map(|name| (*name).to_owned());
                    Wanted { field, names: names.filter(|name| !taken.contains(name)).collect(), is_required }
                }
            }
        });
        Ok(Self(wanted.collect()))
    }

    pub fn layout(&self, header: &[&str]) -> Result<Layout, Mismatch> {
        let simple: Vec<String> = header.iter().map(|name| simplify(name)).collect();
        let (mut places, mut problems) = (Vec::new(), Vec::new());
        for Wanted { field, names, is_required } in &self.0 {
            let matches: Vec<usize> =
                (0..simple.len()).filter(|place| names.contains(&simple[*place])).collect();
            match (&matches[..], field) {
                ([place], _) => places.push((*field, *place)),
                ([], _) if !is_required => {}
                ([], Field::From | Field::Currency) => {
                    problems
                        .push(format!("no column for {field} (give --{field}, or --column {field}=HEADER)"));
                }
                ([], _) => problems.push(format!("no column for {field} (give --column {field}=HEADER)")),
                _ => problems
                    .push(format!("two columns for {field} (rename one, or give --column {field}=HEADER)")),
            }
        }
        let named = (0..header.len()).filter(|place| !header[*place].trim().is_empty());
        let ignored: Vec<usize> =
            named.clone().filter(|place| places.iter().all(|(_, used)| used != place)).collect();
        if let Some(place) = ignored.iter().find(|place| REQUEST_NAMES.contains(&&*simple[**place])) {
            problems = vec![format!(
                r#"{:?}, which only a whole request can have (write JSON Lines with "amount": {{"amount": 1250, "currency": "USD"}}, or rename the column)"#,
                header[*place]
            )];
        }
        if !problems.is_empty() {
            let seen: Vec<String> =
                named.take(20).map(|place| header[place].chars().take(40).collect()).collect();
            let encoding =
                if seen.concat().contains('\u{fffd}') { "; it is not UTF-8, so give --encoding" } else { "" };
            let why = Invalid(format!("its header {seen:?} has {}{encoding}", problems.join(", and ")));
            return Err(Mismatch { found: places.len() * 100 + seen.len(), why });
        }
        Ok(Layout {
            ignored: ignored.into_iter().map(|place| header[place].trim().into()).collect(),
            places,
            width: header.len(),
        })
    }
}

/// The same for any case, spacing, punctuation and way of composing accents.
fn simplify(name: &str) -> String {
    name.nfkc().flat_map(char::to_lowercase).filter(|c| c.is_alphanumeric() || "%#".contains(*c)).collect()
}

/// Looks for the header among the first rows, and keeps the nearest miss.
#[derive(Default)]
pub(crate) struct HeaderSearch(Option<Mismatch>);

impl HeaderSearch {
    pub const ROWS_MAX: usize = 50;

    pub fn try_row(&mut self, shape: &Shape, row: &[&str]) -> Option<Layout> {
        let mismatch = match shape.layout(row) {
            Ok(layout) => return Some(layout),
            Err(mismatch) => mismatch,
        };
        if self.0.as_ref().is_none_or(|best| mismatch.found > best.found) {
            self.0 = Some(mismatch);
        }
        None
    }

    pub fn failure(self) -> Invalid {
        self.0.map_or_else(|| Invalid("it is empty".into()), |best| best.why)
    }
}
