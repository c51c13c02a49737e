//! Signing in and out, and knowing who asks for a page.

use std::sync::Arc;

use askama::Template;
use axum::{
    body::to_bytes,
    extract::{FromRequest, FromRequestParts, Request, State},
    http::{HeaderMap, Method, StatusCode, header::ORIGIN, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::CookieJar;
use remit_service::{Caller, Keys, Service};
use tokio::time::{Duration, timeout};

use super::{
    Fields, HOME, Reply, Trouble,
    fields::address,
    reply::{self, Remark, cookie},
    show::Tone,
};
use crate::api::Api;

const SESSION_COOKIE: &str = "remit_session";
/// Sent by the script that keeps a page up to date.
const LIVE_HEADER: &str = "remit-live";
const FORM_BYTES_MAX: usize = 128 << 10;
const FORM_TIME_MAX: Duration = Duration::from_secs(10);

/// Each section's name, its page, and the other pages that belong to it.
const SECTIONS: [(&str, &str, &[&str]); 6] = [
    ("Overview", HOME, &["stuck", "events"]),
    ("Reviews", "/console/reviews", &["reviews"]),
    ("Transfers", "/console/transfers", &["transfer", "decide"]),
    ("Batches", "/console/batches", &["batch", "batches"]),
    ("Accounts", "/console/accounts", &["account"]),
    ("Books", "/console/books", &[]),
];

/// A request by somebody who is signed in.
#[derive(Clone)]
pub struct Visit {
    pub api: Arc<Api>,
    pub caller: Arc<Caller>,
    pub query: Fields,
    /// What came of the change that led here.
    pub note: Option<Remark>,
    path: String,
    token: String,
}

/// A form from one of this session's own pages.
pub struct Posted(pub Visit, pub Fields);

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    note: Option<Remark>,
}

impl Visit {
    pub fn service(&self) -> &Service {
        &self.api.service
    }

    /// The page's name, as `address` takes it.
    pub fn page(&self) -> &str {
        self.path.strip_prefix("/console/").unwrap_or_default()
    }

    pub fn sections(&self) -> impl Iterator<Item = (&str, &str, bool)> {
        let first = self.page().split('/').next().unwrap_or_default();
        SECTIONS
            .into_iter()
            .map(move |(name, path, pages)| (name, path, path == self.path || pages.contains(&first)))
    }

    /// Only who has the session's cookie can make this, and it does not give the cookie away.
    pub fn form_token(&self) -> String {
        hex::encode(Keys::hash(format!("form {}", self.token)))
    }

    /// Hashes are compared, so the time that this takes tells nothing.
    pub fn check_form_token(&self, given: &str) -> Result<(), Trouble> {
        if Keys::hash(given) == Keys::hash(self.form_token()) {
            return Ok(());
        }
        Err(Trouble::new(403, "that form is not from this session, so nothing was done; open its page again"))
    }
}

/// Lets only a session through, and draws whatever trouble a page runs into.
pub async fn require(
    State(api): State<Arc<Api>>,
    jar: CookieJar,
    mut request: Request,
    next: Next,
) -> Response {
    let token = jar.get(SESSION_COOKIE).map(|cookie| cookie.value().to_owned());
    let (is_use, uri) = (!request.headers().contains_key(LIVE_HEADER), request.uri().clone());
    let is_page = request.method() == Method::GET;
    let back = if is_page { uri.path_and_query().map_or(HOME, |it| it.as_str()) } else { HOME };
    let Some(token) = token else { return to_sign_in(back).into_response() };
    let caller = match api.service.signed_in(&api.keys, &token, is_use).await {
        Ok(Some(caller)) => caller,
        Ok(None) => {
            let ended = if is_page {
                "Your session has ended."
            } else {
                "Your session had ended, so nothing was done."
            };
            let jar = jar.remove(cookie(SESSION_COOKIE, "")).add(Remark::new(Tone::Warn, ended).cookie());
            return (jar, to_sign_in(back)).into_response();
        }
        Err(error) => return refuse(back, error.into()),
    };
    let (jar, note) = if is_page && is_use { Remark::take(jar) } else { (jar, None) };
    let query = Fields::parse(uri.query().unwrap_or_default().as_bytes());
    let visit = Visit { api, caller, query, note, path: uri.path().into(), token };
    request.extensions_mut().insert(visit.clone());
    let mut response = next.run(request).await;
    if let Some(trouble) = response.extensions_mut().remove::<Trouble>() {
        response = trouble.draw(&visit, is_page);
    }
    // A page that leads on to another leaves the note for that one.
    if response.status().is_redirection() { response } else { (jar, response).into_response() }
}

pub async fn ask(jar: CookieJar, request: Request) -> Response {
    let query = Fields::parse(request.uri().query().unwrap_or_default().as_bytes());
    let (jar, note) = Remark::take(jar);
    (jar, reply::html(&SignIn { next: query.get("next"), note })).into_response()
}

pub async fn sign_in(
    State(api): State<Arc<Api>>,
    headers: HeaderMap,
    jar: CookieJar,
    request: Request,
) -> Response {
    let form = match read_form(request).await {
        Ok(form) => form,
        Err(trouble) => return refuse(HOME, trouble),
    };
    let is_ours = |next: &&str| next.starts_with("/console/") && next.bytes().all(|b| b.is_ascii_graphic());
    let next = Some(form.get("next")).filter(is_ours).unwrap_or(HOME);
    match api.service.sign_in(&api.keys, form.get("key")).await {
        Ok(Some(token)) => {
            let mut session = cookie(SESSION_COOKIE, token);
            // Behind a proxy, only the browser knows that it came over TLS.
            let is_https = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
            session.set_secure(is_https || api.service.settings.api.tls.is_some());
            (jar.add(session), Redirect::to(next)).into_response()
        }
        Ok(None) => refuse(next, Trouble::new(403, "that key is not known; check that you have all of it")),
        Err(error) => refuse(next, error.into()),
    }
}

pub async fn sign_out(jar: CookieJar, Posted(visit, _): Posted) -> Reply {
    visit.service().sign_out(&visit.token).await?;
    let jar =
        jar.remove(cookie(SESSION_COOKIE, "")).add(Remark::new(Tone::Good, "You have signed out.").cookie());
    Ok((jar, to_sign_in(HOME)).into_response())
}

fn to_sign_in(back: &str) -> Redirect {
    Redirect::to(&address("sign-in", [("next", if back == HOME { "" } else { back })]))
}

/// Somebody who is not known is not told what is wrong with a ledger. The log is.
fn refuse(next: &str, trouble: Trouble) -> Response {
    let is_ours = trouble.status.is_server_error();
    let text = if is_ours {
        "The ledger that keeps the sessions cannot be used. Try again soon."
    } else {
        &trouble.text
    };
    trouble.mark(reply::html(&SignIn { next, note: Some(Remark::new(Tone::Bad, text)) }))
}

async fn read_form(request: Request) -> Result<Fields, Trouble> {
    match timeout(FORM_TIME_MAX, to_bytes(request.into_body(), FORM_BYTES_MAX)).await {
        Ok(Ok(bytes)) => Ok(Fields::parse(&bytes)),
        _ => Err(Trouble::new(400, "the form was too large or was cut short, so nothing was done")),
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        parts.extensions.remove().ok_or(StatusCode::UNAUTHORIZED)
    }
}

impl<S: Sync> FromRequest<S> for Posted {
    type Rejection = Trouble;

    async fn from_request(mut request: Request, _: &S) -> Result<Self, Trouble> {
        let mut visit: Visit =
            request.extensions_mut().remove().ok_or_else(|| Trouble::new(401, "sign in"))?;
        let form = read_form(request).await?;
        visit.check_form_token(form.get("token"))?;
        // The key may have been removed or changed while the form was arriving.
        let caller = visit.service().signed_in(&visit.api.keys, &visit.token, false).await?;
        visit.caller =
            caller.ok_or_else(|| Trouble::new(403, "your session has ended, so nothing was done"))?;
        Ok(Self(visit, form))
    }
}
