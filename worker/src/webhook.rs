//! Sending one event as a signed Standard Webhook, and reading the endpoint's answer.

use std::time::{Duration, SystemTime};

use remit_domain::Invalid;
use remit_ledger::{Event, Failure, Pause};
use reqwest::{
    Response, StatusCode, Url,
    header::{CONTENT_TYPE, RETRY_AFTER},
    redirect,
};
use secrecy::ExposeSecret;
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP};

pub const SEND_TIMEOUT: Duration = Duration::from_secs(25);
/// For an endpoint that is overloaded and does not say for how long.
const OVERLOAD_PAUSE: Duration = Duration::from_secs(5);
const RETRY_AFTER_MAX: Duration = Duration::from_secs(24 * 3600);

pub struct Webhook {
    http: reqwest::Client,
    pub url: Url,
    /// Two while a secret is being replaced.
    signers: Vec<standardwebhooks::Webhook>,
}

impl Webhook {
    pub fn new(settings: &remit_settings::Webhook) -> anyhow::Result<Self> {
        let url = Url::parse(settings.url.expose_secret())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Invalid("the webhook's url is not an http:// or https:// URL; correct it".into())
        })?;
        let signer = |secret: &str| {
            standardwebhooks::Webhook::new(secret)
                .ok()
                .filter(|_| secret.trim_start_matches("whsec_").len() >= 32)
        };
        let signers: Option<Vec<_>> =
            settings.secrets()?.expose_secret().split_whitespace().map(signer).collect();
        let signers = signers.filter(|signers| !signers.is_empty()).ok_or_else(|| {
            Invalid("the webhook's secret is not 24 bytes or more in base64; make one with `openssl rand -base64 32`".into())
        })?;
        // A redirect would send the event to a place that the settings do not name.
        let http =
            reqwest::Client::builder().timeout(SEND_TIMEOUT).redirect(redirect::Policy::none()).build()?;
        Ok(Self { http, url, signers })
    }

    pub async fn send(&self, event: Event) -> Result<(), Failure> {
        let (why, pause) = match self.post(event).await {
            Ok(response) if response.status().is_success() => return Ok(()),
            Ok(response) if response.status() == StatusCode::GONE => (
                "the endpoint answered 410 Gone, so nothing more is sent to it".into(),
                Some(Pause::UntilResent),
            ),
            Ok(response) => {
                (format!("the endpoint answered {}", response.status()), pause(&response).map(Pause::For))
            }
            Err(error) => (format!("{error:#}"), None),
        };
        Err(Failure { why, pause })
    }

    async fn post(&self, event: Event) -> anyhow::Result<Response> {
        let (kind, created_at) = (serde_json::json!(event.kind), serde_json::json!(event.created_at));
        let body = format!(r#"{{"type":{kind},"timestamp":{created_at},"data":{}}}"#, event.state);
        let now = chrono::Utc::now().timestamp();
        let signatures = self.signers.iter().map(|signer| signer.sign(&event.id, now, body.as_bytes()));
        let signatures = signatures.collect::<Result<Vec<_>, _>>()?.join(" ");
        let request = self
            .http
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(HEADER_WEBHOOK_ID, event.id)
            .header(HEADER_WEBHOOK_TIMESTAMP, now)
            .header(HEADER_WEBHOOK_SIGNATURE, signatures)
            .body(body);
        Ok(request.send().await.map_err(reqwest::Error::without_url)?)
    }
}

fn pause(response: &Response) -> Option<Duration> {
    let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()).and_then(|text| {
        let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
        text.parse().ok().map(Duration::from_secs).or_else(until_date)
    });
    let is_overloaded = matches!(response.status().as_u16(), 429 | 502 | 504);
    asked.map(|asked| asked.min(RETRY_AFTER_MAX)).or(is_overloaded.then_some(OVERLOAD_PAUSE))
}
