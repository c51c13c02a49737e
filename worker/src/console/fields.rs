//! The fields of a query or a form, and making addresses that have some.

use std::str::FromStr;

use chrono::{Days, NaiveDate, NaiveTime};
use remit_domain::{Invalid, Note};
use remit_service::{Cursor, Period};
use url::form_urlencoded;

#[derive(Debug, Clone, Default)]
pub struct Fields(pub Vec<(String, String)>);

impl Fields {
    pub fn parse(text: &[u8]) -> Self {
        Self(form_urlencoded::parse(text).into_owned().collect())
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        self.0.iter().filter(|(own, _)| own == name).map(|(_, value)| value.trim()).collect()
    }

    /// Empty if it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).first().copied().unwrap_or_default()
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name) == value
    }

    pub fn optional<T: FromStr<Err = Invalid>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        Some(self.get(name)).filter(|text| !text.is_empty()).map(str::parse).transpose()
    }

    /// For a value that a page wrote, and that no person types.
    pub fn choice<T: FromStr>(&self, name: &str) -> Result<T, Invalid> {
        self.get(name).parse().map_err(|_| Invalid::new(name, self.get(name), "is not one of the choices"))
    }

    pub fn reason(&self) -> Result<Note, Invalid> {
        let reason = Note::from(self.get("reason"));
        if reason.is_empty() { Err(Invalid("the reason is empty; give one".into())) } else { Ok(reason) }
    }

    pub fn cursor(&self) -> Option<Cursor> {
        Some(self.get("after")).filter(|text| !text.is_empty()).map(|text| Cursor(text.into()))
    }

    /// From the start of the day `first` to the end of the day `last`, in UTC.
    pub fn period(&self) -> Result<Period, Invalid> {
        let start = |name: &str, days_later| match self.get(name) {
            "" => Ok(None),
            text => NaiveDate::parse_from_str(text, "%Y-%m-%d")
                .ok()
                .filter(|_| text.len() == "2027-01-31".len())
                .map(|day| Some((day + Days::new(days_later)).and_time(NaiveTime::MIN).and_utc()))
                .ok_or_else(|| Invalid::new("day", text, "is no date; write it like 2027-01-31")),
        };
        Ok(Period { since: start("first", 0)?, until: start("last", 1)?, newest_first: true })
    }

    /// The address of `page` with these fields, in which `name` has `value`.
    pub fn address_with(&self, page: &str, name: &str, value: &str) -> String {
        let others = self.0.iter().filter(|(own, _)| own != name).map(|(own, value)| (&**own, &**value));
        address(page, others.chain([(name, value)]))
    }
}

/// Ids go in the query, since a browser would rewrite some of them in a path.
pub fn address<'a>(page: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    format!("/console/{page}{}{query}", if query.is_empty() { "" } else { "?" })
}
