//! What keeps other sites, and users' own text, from acting in the console.

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    // The back button must not show balances after a sign-out, or a question that has been answered.
    ("cache-control", "no-store"),
    // With `no-referrer`, a browser would send no origin with our own forms.
    ("referrer-policy", "strict-origin"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub async fn guard(request: Request, next: Next) -> Response {
    let mut response = if request.method().is_safe() || !is_from_elsewhere(request.headers()) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "That form came from another site, so nothing was done.").into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// This guards signing in too, which has no session to tie a token to.
fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text(header::ORIGIN.as_str())) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) != text(header::HOST.as_str()),
        (None, None) => false,
    }
}
