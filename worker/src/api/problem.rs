//! Errors, as RFC 9457 problems.

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use remit_domain::{Invalid, State};
use remit_service::{Break, Error, batch::Summary};
use serde::Serialize;
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

/// Why a request did not do what it asked.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    title: &'static str,
    status: u16,
    /// Stable. With status 422 it is the reason, such as `insufficient_funds`, or `too_late`.
    code: &'static str,
    detail: String,
    /// Why a decision does not apply, such as `no_hold` or `too_much`.
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<&'static str>,
    /// The first that a reconciliation found.
    #[serde(skip_serializing_if = "Option::is_none")]
    breaks: Option<Vec<Break>>,
    /// The transfer, where there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<Box<State>>,
    /// The batch, where there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    batch: Option<Box<Summary>>,
}

/// Marks a response that is not the caller's fault, for the log.
#[derive(Clone)]
pub struct Failure(pub String);

const OVERLOADED: &str = "overloaded";

impl Problem {
    pub fn new(status: u16, code: &'static str, detail: impl Into<String>) -> Self {
        let title = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        Self {
            title: title.unwrap_or_default(),
            status,
            code,
            detail: detail.into(),
            refusal: None,
            breaks: None,
            state: None,
            batch: None,
        }
    }

    pub fn about(self, state: &State) -> Self {
        Self { state: Some(state.clone().into()), ..self }
    }

    pub fn about_batch(self, batch: &Summary) -> Self {
        Self { batch: Some(batch.clone().into()), ..self }
    }

    pub fn breaks(count: u64, first: Vec<Break>) -> Self {
        Self {
            breaks: Some(first),
            ..Self::new(422, "breaks", format!("Breaks: {count}. See docs/runbook.md."))
        }
    }

    pub fn unauthorized() -> Self {
        Self::new(401, "unauthorized", "give a key that the settings have, as `Authorization: Bearer KEY`")
    }

    pub fn no_route() -> Self {
        Self::new(
            404,
            "not_found",
            "there is no such route; /openapi.json lists them. In an id, write / as %2F",
        )
    }

    pub fn wrong_method() -> Self {
        Self::new(405, "method_not_allowed", "this route takes another method; see /openapi.json")
    }

    pub fn overloaded() -> Self {
        Self::new(
            503,
            OVERLOADED,
            "too many requests are in flight, and this one was not started; send it again",
        )
    }

    pub fn panicked() -> Self {
        Self::new(500, "internal_error", "the request failed partway; send it again, under the same id")
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (code, status) = (error.code(), error.code().exit_and_status().1);
        let hint = match &error {
            Error::NoAccount { .. } => "; open it with POST /v1/accounts",
            Error::BatchChanged { .. } => {
                ". To correct it, cancel it, and send its retry file under a new id"
            }
            Error::BatchRepeats { .. } => ". To pay them twice, give allow_repeat",
            _ if status >= 500 => {
                ". If this was a change, it may have been made: send it again, under the same id"
            }
            _ => "",
        };
        Self {
            refusal: match &error {
                Error::Refused { refusal, .. } | Error::RefusedUnseen { refusal, .. } => {
                    Some((&**refusal).into())
                }
                _ => None,
            },
            state: error.state().cloned().map(Box::new),
            ..Self::new(status, code.into(), format!("{error}{hint}"))
        }
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Error::from(invalid).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("a problem has a real status");
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], Json(&self)).into_response();
        match self.status {
            401 => response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            503 => response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1")),
            _ => None,
        };
        // Logging each refusal would add to an overload.
        if status.is_server_error() && self.code != OVERLOADED {
            response.extensions_mut().insert(Failure(self.detail));
        }
        response
    }
}
