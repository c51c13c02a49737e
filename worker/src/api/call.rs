//! Reading a request. Whatever is not understood is refused, since a misspelt `dry_run` or
//! `amount_minor` would otherwise move money.

use std::{error::Error as _, sync::Arc};

use axum::{
    extract::{FromRequestParts, Query},
    http::{header::AUTHORIZATION, request::Parts},
};
use remit_domain::{Invalid, Note};
use remit_service::{Caller, Keys};
use serde::{Deserialize, de::DeserializeOwned};

use super::{Api, Problem};

/// A caller with a valid key, and its query. Every route takes this first.
pub struct Call<Q = NoQuery>(pub Arc<Caller>, pub Q);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoQuery {}

impl<Q: DeserializeOwned> FromRequestParts<Arc<Api>> for Call<Q> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let credentials =
            parts.headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7));
        let key = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "));
        let caller = key.and_then(|(_, key)| api.keys.caller(&Keys::hash(key.trim_ascii())));
        let caller = caller.ok_or_else(Problem::unauthorized)?;
        let Query(query) = Query::try_from_uri(&parts.uri).map_err(|rejection| {
            let cause = rejection.source().map(ToString::to_string).unwrap_or_default();
            Invalid(format!("the query cannot be read: {}", Note::from(cause)))
        })?;
        Ok(Self(caller, query))
    }
}
