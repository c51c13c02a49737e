//! Telling which column is which.

use std::str::FromStr;

use remit_domain::Invalid;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use crate::{COLUMNS_MAX, Options};

/// What a file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Payments,
    Openings,
    Statement,
}

impl Kind {
    pub fn fields(self) -> &'static [Field] {
        match self {
            Self::Payments => {
                &[Field::From, Field::To, Field::Amount, Field::Currency, Field::Id, Field::Memo]
            }
            Self::Openings => &[Field::Account, Field::Currency, Field::Balance],
            Self::Statement => &[Field::Reference, Field::Amount, Field::Currency, Field::Type],
        }
    }

    /// The field that says whose row it is.
    pub(crate) fn name(self) -> Field {
        match self {
            Self::Payments => Field::To,
            Self::Openings => Field::Account,
            Self::Statement => Field::Reference,
        }
    }

    pub(crate) fn money(self) -> Field {
        if self == Self::Openings { Field::Balance } else { Field::Amount }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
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
    Reference,
    Type,
}

impl Field {
    pub(crate) fn usual_names(self) -> &'static [&'static str] {
        match self {
            Self::From => &["from", "fromaccount", "source", "payer"],
            Self::To => &["to", "toaccount", "target"],
            Self::Amount => &["amount"],
            Self::Currency => &["currency", "ccy"],
            Self::Id => &["id", "transactionid"],
            Self::Memo => &["memo"],
            Self::Account => &["account"],
            Self::Balance => &["balance"],
            Self::Reference => &["reference", "ref"],
            Self::Type => &["type", "status"],
        }
    }
}

/// `amount=Số tiền`, or `amount=#3` for the third column. With nothing after the `=`, the field
/// is not read at all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnName {
    field: Field,
    column: Column,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Column {
    /// Under any of these names, simplified.
    Named(Vec<String>),
    At(usize),
}

impl FromStr for ColumnName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts = text.split_once('=').and_then(|(field, rest)| Some((field.trim().parse().ok()?, rest)));
        let cause = "is not FIELD=HEADER or FIELD=#POSITION; the fields are from, to, amount, currency, id, \
                     memo, account, balance, reference and type";
        let (field, header) = parts.ok_or_else(|| Invalid::new("column", text, cause))?;
        let column = match header.strip_prefix('#').and_then(|position| position.parse::<usize>().ok()) {
            Some(position @ 1..=COLUMNS_MAX) => Column::At(position - 1),
            Some(_) => return Err(Invalid::new("column", text, format!("is not from #1 to #{COLUMNS_MAX}"))),
            None if header.is_empty() => Column::Named(Vec::new()),
            None => Column::Named(vec![simplify(header)]),
        };
        Ok(Self { field, column })
    }
}

/// The fields of a request that a column cannot carry. They go with amounts in minor units, or
/// they keep money from moving at once or twice, so they are never passed over in silence.
const REQUEST_NAMES: [&str; 7] = [
    "sourceaccountid",
    "targetaccountid",
    "holdseconds",
    "delayseconds",
    "deadlineseconds",
    "idempotencykey",
    "splits",
];

/// The fields that a kind of file has, and where the options say that they are.
pub(crate) struct Shape {
    pub kind: Kind,
    wanted: Vec<(ColumnName, bool)>,
}

/// A column's heading in each row of the header.
pub(crate) type Heading<'a> = Vec<&'a str>;

/// Where the fields are in one header.
#[derive(Default)]
pub(crate) struct Columns {
    pub places: Vec<(Field, usize)>,
    pub ignored: Vec<String>,
    /// Whether any field was found under a name, which shows that this is a header.
    pub is_named: bool,
    /// Empty if every field that is needed was found.
    pub problems: Vec<String>,
}

impl Columns {
    pub fn place(&self, field: Field) -> Option<usize> {
        self.places.iter().find(|(found, _)| *found == field).map(|(_, place)| *place)
    }
}

impl Shape {
    pub fn new(kind: Kind, options: &Options) -> Result<Self, Invalid> {
        if let Some(stray) = options.columns.iter().find(|named| !kind.fields().contains(&named.field)) {
            let cause = "is not a field of this kind of file; leave it out";
            return Err(Invalid::new("column", &stray.field.to_string(), cause));
        }
        let is_free = |name: &String| {
            options.columns.iter().all(|given| given.column != Column::Named(vec![name.clone()]))
        };
        let wanted = kind.fields().iter().map(|&field| {
            let is_needed = match field {
                Field::From => options.from.is_none(),
                Field::Currency => options.currency.is_none() && kind != Kind::Statement,
                _ => field == kind.name() || field == kind.money(),
            };
            match options.columns.iter().rfind(|named| named.field == field) {
                Some(given) => (given.clone(), is_needed || given.column != Column::Named(Vec::new())),
                None => {
                    let names = field.usual_names().iter().map(|name| (*name).to_owned()).filter(is_free);
                    (ColumnName { field, column: Column::Named(names.collect()) }, is_needed)
                }
            }
        });
        Ok(Self { kind, wanted: wanted.collect() })
    }

    pub fn columns(&self, header: &[Heading]) -> Columns {
        // A heading over two rows goes by either part, or by both.
        let names: Vec<Vec<String>> = (header.iter())
            .map(|parts| parts.iter().map(|part| simplify(part)).chain([simplify(&parts.concat())]).collect())
            .collect();
        let has = |place: usize, wanted: &str| names[place].iter().any(|name| name == wanted);
        let is_given = |place| self.wanted.iter().any(|(wanted, _)| wanted.column == Column::At(place));
        let mut columns = Columns::default();
        for (ColumnName { field, column }, is_needed) in &self.wanted {
            let matches: Vec<usize> = (0..header.len())
                .filter(|place| match column {
                    Column::At(given) => place == given,
                    Column::Named(wanted) => !is_given(*place) && wanted.iter().any(|name| has(*place, name)),
                })
                .collect();
            let problem = match (&matches[..], field) {
                ([place], _) if columns.places.iter().any(|(_, used)| used == place) => {
                    format!("column #{} for two fields (give each its own --column)", place + 1)
                }
                ([place], _) => {
                    columns.is_named |= matches!(column, Column::Named(_))
                        || field.usual_names().iter().any(|name| has(*place, name));
                    columns.places.push((*field, *place));
                    continue;
                }
                ([], _) if !is_needed => continue,
                ([], Field::From | Field::Currency) => {
                    format!("no column for {field} (give --{field}, or --column {field}=HEADER)")
                }
                ([], _) => format!("no column for {field} (give --column {field}=HEADER)"),
                ([one, other, ..], _) => format!(
                    "two columns for {field} (give --column {field}=#{} or --column {field}=#{})",
                    one + 1,
                    other + 1
                ),
            };
            columns.problems.push(problem);
        }
        for place in (0..header.len()).filter(|place| columns.places.iter().all(|(_, used)| used != place)) {
            let heading = title(&header[place]);
            if self.kind != Kind::Statement && REQUEST_NAMES.iter().any(|name| has(place, name)) {
                columns.problems = vec![format!(
                    r#"{heading:?}, which only a whole request can have (write JSON Lines with "amount": {{"amount": 1250, "currency": "USD"}}, or rename the column)"#
                )];
            }
            columns.ignored.extend(Some(heading).filter(|heading| !heading.is_empty()));
        }
        columns
    }
}

/// A heading on one line, cut short.
pub(crate) fn title(heading: &Heading) -> String {
    heading
        .iter()
        .flat_map(|part| part.split_whitespace())
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(60)
        .collect()
}

/// The same for any case, spacing, punctuation and way of composing accents.
pub(crate) fn simplify(name: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || "%#".contains(*c);
    if name.is_ascii() {
        return name.chars().filter(is_kept).map(|c| c.to_ascii_lowercase()).collect();
    }
    name.nfkc().flat_map(char::to_lowercase).filter(is_kept).collect()
}
