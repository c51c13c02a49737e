//! Sending one event as a signed Standard Webhook, and reading the endpoint's answer.

use std::time::{Duration, SystemTime};

use remit_ledger::{Event, Failure, Pause};
use remit_outside::Endpoint;
use reqwest::{Response, StatusCode, header::RETRY_AFTER};

pub const SEND_TIMEOUT: Duration = Duration::from_secs(25);
/// For an endpoint that is overloaded and does not say for how long.
const OVERLOAD_PAUSE: Duration = Duration::from_secs(5);
const RETRY_AFTER_MAX: Duration = Duration::from_secs(24 * 3600);

pub struct Webhook(pub Endpoint);

impl Webhook {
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
            Err(why) => (why, None),
        };
        Err(Failure { why, pause })
    }

    async fn post(&self, event: Event) -> Result<Response, String> {
        let (kind, created_at) = (serde_json::json!(event.kind), serde_json::json!(event.created_at));
        let body = format!(r#"{{"type":{kind},"timestamp":{created_at},"data":{}}}"#, event.state);
        let posting = tokio::time::timeout(SEND_TIMEOUT, self.0.post(None, &event.id, body));
        posting.await.unwrap_or_else(|_| Err(format!("the endpoint did not answer within {SEND_TIMEOUT:?}")))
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
