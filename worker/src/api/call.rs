//! Reading a request. Whatever is not understood is refused, since a misspelt `dry_run` or
//! `amount_minor` would otherwise move money.

use std::{error::Error as _, sync::Arc, time::Duration};

use axum::{
    extract::{FromRequestParts, Path, Query},
    http::{HeaderMap, header::AUTHORIZATION, request::Parts},
};
use remit_domain::{Invalid, Note, Time, TransferId};
use remit_service::{Caller, Cursor, Keys, Period};
use remit_settings::KeyHash;
use serde::{Deserialize, de::DeserializeOwned};
use utoipa::IntoParams;

use super::{Api, Problem, WAIT_DEFAULT};

const WAIT_SECONDS_MAX: u64 = 60;

/// A caller with a valid key. Every route takes this first.
pub struct Call<Q = NoQuery> {
    pub api: Arc<Api>,
    pub caller: Arc<Caller>,
    pub query: Q,
    headers: HeaderMap,
}

/// The key as it stood when the headers came. A body may take minutes more.
#[derive(Clone)]
pub struct AcceptedKey {
    api: Arc<Api>,
    hash: KeyHash,
    caller: Arc<Caller>,
}

/// The transfer or account in a route's path.
pub struct Name(pub String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoQuery {}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DryRun {
    /// Say what would happen, and write nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    pub after: Option<Cursor>,
    #[serde(default)]
    pub limit: Limit,
}

/// How many rows a page may have. The default is 100.
#[derive(Clone, Copy, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "u32")]
#[schema(minimum = 1, maximum = 1000)]
pub struct Limit(pub u32);

/// A time that a caller gives. By this name utoipa describes it as a `date-time`.
#[derive(Clone, Copy, Deserialize)]
pub struct DateTime(Time);

impl DateTime {
    /// No ledger has anything from before 1970, and PostgreSQL cannot hold the earliest times that parse.
    pub fn time(self) -> Time {
        self.0.max(Time::UNIX_EPOCH)
    }
}

pub fn period(since: Option<DateTime>, until: Option<DateTime>) -> Period {
    Period { since: since.map(DateTime::time), until: until.map(DateTime::time), ..Period::default() }
}

impl Default for Limit {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<u32> for Limit {
    type Error = &'static str;

    fn try_from(rows: u32) -> Result<Self, Self::Error> {
        (1..=1000).contains(&rows).then_some(Self(rows)).ok_or("give 1 to 1000")
    }
}

impl AcceptedKey {
    /// Refuses it if it has since been removed, or has lost a permission.
    pub fn check_again(&self) -> Result<(), Problem> {
        let now = self.api.keys.caller(&self.hash).filter(|now| now.name == self.caller.name);
        let now = now.ok_or_else(Problem::unauthorized)?;
        Ok(self.caller.may.iter().try_for_each(|permission| now.require(*permission))?)
    }
}

impl<Q> Call<Q> {
    /// How long to wait for an ending. As RFC 7240 asks, other preferences are ignored.
    pub fn wait(&self) -> Duration {
        let values = self.headers.get_all("prefer").iter().filter_map(|value| value.to_str().ok());
        let seconds = values.flat_map(|value| value.split(',')).find_map(|preference| {
            let (name, seconds) = preference.split(';').next()?.split_once('=')?;
            name.trim()
                .eq_ignore_ascii_case("wait")
                .then(|| seconds.trim().trim_matches('"').parse::<u64>().ok())?
        });
        seconds.map_or(WAIT_DEFAULT, |seconds| Duration::from_secs(seconds.min(WAIT_SECONDS_MAX)))
    }

    /// The id in the body or in `Idempotency-Key`. They must agree.
    pub fn id(&self, mut id: Option<TransferId>) -> Result<Option<TransferId>, Invalid> {
        for value in self.headers.get_all("idempotency-key") {
            let text = str::from_utf8(value.as_bytes())
                .map_err(|_| Invalid("Idempotency-Key is not UTF-8".into()))?;
            // The header's draft standard puts it in quotes.
            let given: TransferId =
                text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text).parse()?;
            if let Some(other) = id.as_ref().filter(|other| **other != given) {
                return Err(Invalid::new(
                    "Idempotency-Key",
                    text,
                    format!("differs from the id {other}; give one id"),
                ));
            }
            id = Some(given);
        }
        Ok(id)
    }
}

impl<Q: DeserializeOwned> FromRequestParts<Arc<Api>> for Call<Q> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let headers = std::mem::take(&mut parts.headers);
        let credentials = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7));
        let key = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "));
        let hash = key.map(|(_, key)| Keys::hash(key.trim_ascii())).ok_or_else(Problem::unauthorized)?;
        let caller = api.keys.caller(&hash).ok_or_else(Problem::unauthorized)?;
        parts.extensions.insert(AcceptedKey { api: api.clone(), hash, caller: caller.clone() });
        let Query(query) = Query::try_from_uri(&parts.uri).map_err(|rejection| {
            let cause = rejection.source().map(ToString::to_string).unwrap_or_default();
            Invalid(format!("the query cannot be read: {}", Note::from(cause)))
        })?;
        Ok(Self { api: api.clone(), caller, query, headers })
    }
}

impl FromRequestParts<Arc<Api>> for Name {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, api).await;
        Ok(Self(path.map_err(|_| Invalid("the path is not percent-encoded UTF-8".into()))?.0))
    }
}
