//! What a route answers: a page, a file, trouble, or after a change the way to a page.

use askama::Template;
use axum::{
    body::Body,
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    },
    response::{Html, IntoResponse, Redirect, Response},
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use remit_domain::Invalid;
use remit_service::{Error, Format};
use tokio::sync::OwnedSemaphorePermit;

use super::{
    HOME, Visit,
    show::{Tone, sentence},
};
use crate::api::Failure;

const NOTE_COOKIE: &str = "remit_note";
/// Encoding may triple it, and a cookie holds 4 KB.
const NOTE_BYTES_MAX: usize = 1200;

pub type Reply = Result<Response, Trouble>;

/// Why a request did not do what it asked. `session::require` draws it.
#[derive(Debug, Clone)]
pub struct Trouble {
    pub status: StatusCode,
    pub text: String,
}

/// What came of a change. It goes to the next page in a cookie, so that no link can forge one.
#[derive(Debug, Clone)]
pub struct Remark {
    pub tone: Tone,
    pub text: String,
}

#[derive(Template)]
#[template(path = "trouble.html")]
struct TroublePage<'a> {
    visit: &'a Visit,
    trouble: &'a Trouble,
    advice: &'a str,
}

pub fn html(page: &impl Template) -> Response {
    Html(page.render().expect("a page's values can all be written")).into_response()
}

/// After a change, so that a reload asks for a page and not for the change.
pub fn go_on(to: &str, tone: Tone, text: impl AsRef<str>) -> Reply {
    Ok((CookieJar::new().add(Remark::new(tone, text).cookie()), Redirect::to(to)).into_response())
}

pub fn csv(name: &str, body: Body) -> Reply {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let disposition = format!("attachment; filename=\"{name}.csv\"");
    Ok(([(CONTENT_TYPE, Format::Csv.media_type()), (CONTENT_DISPOSITION, &disposition)], body)
        .into_response())
}

/// Lax, so that a link in a message opens its page. No GET changes anything.
pub fn cookie(name: &'static str, value: impl Into<String>) -> Cookie<'static> {
    Cookie::build((name, value.into())).path(HOME).http_only(true).same_site(SameSite::Lax).build()
}

impl Visit {
    /// For a request that reads a whole file or a whole ledger.
    pub fn long_turn(&self) -> Result<OwnedSemaphorePermit, Trouble> {
        self.api.long_turn().map_err(|_| {
            Trouble::new(503, "too many long requests are under way, so this one was not started")
        })
    }
}

impl Remark {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self { tone, text: text.as_ref().into() }
    }

    pub fn cookie(&self) -> Cookie<'static> {
        let kept = &self.text[..self.text.floor_char_boundary(NOTE_BYTES_MAX)];
        cookie(NOTE_COOKIE, format!("{} {kept}{}", self.tone, if kept == self.text { "" } else { "…" }))
    }

    /// It is shown once.
    pub fn take(jar: CookieJar) -> (CookieJar, Option<Self>) {
        let read = |cookie: &Cookie| {
            let (tone, text) = cookie.value().split_once(' ')?;
            Some(Self::new(tone.parse().ok()?, text))
        };
        let remark = jar.get(NOTE_COOKIE).and_then(read);
        (jar.remove(cookie(NOTE_COOKIE, "")), remark)
    }
}

impl Trouble {
    pub fn new(status: u16, text: &str) -> Self {
        Self { status: StatusCode::from_u16(status).expect("it is a real status"), text: sentence(text) }
    }

    /// Its text, if a person can mend it in the form that is on the page.
    pub fn into_fault(self) -> Result<String, Self> {
        if self.status.is_server_error() || self.status == StatusCode::FORBIDDEN {
            Err(self)
        } else {
            Ok(self.text)
        }
    }

    pub fn draw(&self, visit: &Visit, is_page: bool) -> Response {
        let advice = match self.status.as_u16() {
            403 => "Whoever runs Remit for you decides what each key may do.",
            404 => "Check how it is written, or use the search box.",
            500.. if is_page => "Reload the page in a moment.",
            500.. => "The change may or may not have been made. Reload to ask again: it is never made twice.",
            _ => "Go back to change what you asked for.",
        };
        self.mark(html(&TroublePage { visit, trouble: self, advice }))
    }

    /// Gives a page its status, and has what is not the caller's fault logged.
    pub fn mark(&self, mut page: Response) -> Response {
        *page.status_mut() = self.status;
        if self.status.is_server_error() {
            page.extensions_mut().insert(Failure(self.text.clone()));
        }
        page
    }

    fn title(&self) -> &str {
        match self.status.as_u16() {
            403 => "Not allowed",
            404 => "Not found",
            503 => "Not available just now",
            500.. => "Something went wrong",
            _ => "That cannot be done",
        }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::new(error.code().exit_and_status().1, &error.to_string())
    }
}

impl From<Invalid> for Trouble {
    fn from(invalid: Invalid) -> Self {
        Error::from(invalid).into()
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}
