//! Posting JSON that is signed as a Standard Webhook.

use std::error::Error as _;

use remit_domain::Invalid;
use reqwest::{Response, Url, header::CONTENT_TYPE, redirect};
use secrecy::ExposeSecret;
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP, Webhook};

pub struct Endpoint {
    http: reqwest::Client,
    /// May carry a token, so it stays out of logs and errors.
    pub url: Url,
    /// Two while a secret is being replaced.
    signers: Vec<Webhook>,
}

impl Endpoint {
    pub fn new(settings: &remit_settings::Endpoint) -> Result<Self, Invalid> {
        let owner = &settings.owner;
        let url = Url::parse(settings.url.expose_secret())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Invalid(format!("{owner}'s url is not an http:// or https:// URL; correct it")))?;
        let signer = |secret: &str| {
            Webhook::new(secret).ok().filter(|_| secret.trim_start_matches("whsec_").len() >= 32)
        };
        let signers: Option<Vec<_>> =
            settings.secrets()?.expose_secret().split_whitespace().map(signer).collect();
        let signers = signers.filter(|signers| !signers.is_empty()).ok_or_else(|| {
            Invalid(format!(
                "{owner}'s secret is not 24 bytes or more in base64; make one with `openssl rand -base64 32`"
            ))
        })?;
        // A redirect would send the body to a place that the settings do not name.
        let http = reqwest::Client::builder().redirect(redirect::Policy::none()).build();
        let http = http.map_err(|error| Invalid(format!("cannot call {owner}: {}", describe(error))))?;
        Ok(Self { http, url, signers })
    }

    /// Posts to the URL, or to `path` under it. It has no time limit of its own.
    pub async fn post(&self, path: Option<&str>, id: &str, body: String) -> Result<Response, String> {
        let mut url = self.url.clone();
        if let Some(path) = path {
            url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().push(path);
        }
        let now = chrono::Utc::now().timestamp();
        let sign = |signer: &Webhook| signer.sign(id, now, body.as_bytes()).expect("the body is text");
        let request = self
            .http
            .post(url)
            .header(CONTENT_TYPE, "application/json")
            .header(HEADER_WEBHOOK_ID, id)
            .header(HEADER_WEBHOOK_TIMESTAMP, now)
            .header(HEADER_WEBHOOK_SIGNATURE, self.signers.iter().map(sign).collect::<Vec<_>>().join(" "));
        request.body(body).send().await.map_err(describe)
    }
}

pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
