//! What every request goes through: the limit on those in flight, an id, metrics and the log.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderName, HeaderValue, Method},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{Api, Problem, problem::Failure};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub async fn admit(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let (began, id) = (Instant::now(), request_id(&request));
    let route = request.extensions().get::<MatchedPath>().cloned();
    let method = match *request.method() {
        Method::GET => "GET",
        Method::POST => "POST",
        _ => "other",
    };
    let mut response = match api.room.clone().try_acquire_owned() {
        Err(_) => Problem::overloaded().into_response(),
        Ok(_permit) if method != "POST" => next.run(request).await,
        // In a task of its own, so that a caller who hangs up stops nothing halfway.
        Ok(permit) => {
            let change = api.changes.spawn(async move { (next.run(request).await, permit).0 });
            change.await.unwrap_or_else(|_| Problem::panicked().into_response())
        }
    };
    // The route's pattern is logged and never the path, which is the caller's text.
    let (route, status) = (route.as_ref().map_or("none", MatchedPath::as_str), response.status());
    api.metrics.saw_request(method, route, status.as_str(), began.elapsed());
    let (request_id, status) = (id.to_str().unwrap_or_default(), status.as_u16());
    match response.extensions().get::<Failure>() {
        Some(Failure(why)) => {
            tracing::warn!(target: "remit::api", request_id, method, route, status, "{why}")
        }
        None => tracing::debug!(target: "remit::api", request_id, method, route, status, "answered"),
    }
    response.headers_mut().insert(REQUEST_ID, id);
    response
}

/// The caller's own, if it is short and plain.
fn request_id(request: &Request) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=64).contains(&id.len())
            && id.as_bytes().iter().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(b))
    };
    let new = || format!("{:016x}", fastrand::u64(..)).try_into().expect("hex digits fit in a header");
    request.headers().get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(new)
}
