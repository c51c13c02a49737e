//! Delivering a ledger's events as signed Standard Webhooks, at least once.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use remit_domain::{Invalid, LedgerName};
use remit_ledger::{Error, Event, Ledger, Ledgers};
use remit_settings::Webhook;
use reqwest::{Url, header::CONTENT_TYPE, redirect};
use secrecy::ExposeSecret;
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP};
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;

const EVENTS_MAX: u32 = 1000;
const SENDS_AT_ONCE: usize = 64;
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// No send starts later than this into a pass, so every one ends within the lease.
const SENDING_TIME: Duration = Duration::from_secs(5);
const LEASE: Duration = Duration::from_secs(20);
const IDLE_PAUSE: Duration = Duration::from_millis(250);
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);

/// Tells a ledger whether the workers have a webhook, so that an operator's command writes events
/// exactly when they do.
pub async fn announce(ledgers: Arc<Ledgers>, name: LedgerName, has_webhook: bool) {
    let ledger = ledgers.get(&name).expect("the name is from the settings");
    while ledger.record_notifies(has_webhook).await.is_err() {
        tokio::time::sleep(OUTAGE_PAUSE).await;
    }
}

#[derive(Clone)]
pub struct Relay {
    http: reqwest::Client,
    url: Url,
    signer: Arc<standardwebhooks::Webhook>,
    metrics: Arc<Metrics>,
}

impl Relay {
    pub fn new(webhook: &Webhook, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        let url = Url::parse(webhook.url.expose_secret())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Invalid("the webhook's url is not an http:// or https:// URL; correct it".into())
        })?;
        let secret = webhook.secret.expose_secret();
        let is_long_enough = secret.trim_start_matches("whsec_").len() >= 32;
        let signer = standardwebhooks::Webhook::new(secret).ok().filter(|_| is_long_enough).ok_or_else(|| {
            Invalid("the webhook's secret is not 24 bytes or more in base64; make one with `openssl rand -base64 32`".into())
        })?;
        // A redirect would send the event to a place that the settings do not name.
        let http =
            reqwest::Client::builder().timeout(SEND_TIMEOUT).redirect(redirect::Policy::none()).build()?;
        Ok(Self { http, url, signer: signer.into(), metrics })
    }

    pub async fn run(self, ledgers: Arc<Ledgers>, name: LedgerName, stop: CancellationToken) {
        let ledger = ledgers.get(&name).expect("the name is from the settings");
        while !stop.is_cancelled() {
            // Pausing unless something was delivered keeps a dead endpoint from loading the ledger.
            let pause = match self.pass(ledger).await {
                Ok(0) => IDLE_PAUSE,
                Ok(_) => continue,
                Err(error) => {
                    tracing::warn!("events will be tried again: {error}");
                    OUTAGE_PAUSE
                }
            };
            stop.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
    }

    /// Returns how many events were delivered.
    async fn pass(&self, ledger: &Ledger) -> Result<usize, Error> {
        let events = ledger.claim_events(EVENTS_MAX, LEASE).await?;
        if events.is_empty() {
            return Ok(0);
        }
        let (began, claimed) = (Instant::now(), events.iter().map(|event| event.number).collect::<Vec<_>>());
        let in_time = events.into_iter().take_while(|_| began.elapsed() < SENDING_TIME);
        let sends = stream::iter(in_time).map(|event| async move { (event.number, self.send(event).await) });
        let (mut delivered, mut failed) = (Vec::new(), Vec::new());
        for (number, sent) in sends.buffer_unordered(SENDS_AT_ONCE).collect::<Vec<_>>().await {
            match sent {
                Ok(()) => delivered.push(number),
                Err(why) => failed.push((number, why)),
            }
        }
        if let Some((_, why)) = failed.first() {
            tracing::warn!(ledger = %ledger.name(), events = failed.len(), "not delivered: {why}");
        }
        self.metrics.saw_deliveries(delivered.len(), failed.len());
        ledger.settle_events(&delivered, &failed).await?;
        let unsent = &claimed[delivered.len() + failed.len()..];
        if !unsent.is_empty() {
            ledger.resend_events(unsent).await?;
        }
        Ok(delivered.len())
    }

    async fn send(&self, event: Event) -> Result<(), String> {
        let (kind, created_at) = (serde_json::json!(event.kind), serde_json::json!(event.created_at));
        let body = format!(r#"{{"type":{kind},"timestamp":{created_at},"data":{}}}"#, event.state);
        let now = chrono::Utc::now().timestamp();
        let signature =
            self.signer.sign(&event.id, now, body.as_bytes()).map_err(|error| error.to_string())?;
        let request = self
            .http
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(HEADER_WEBHOOK_ID, event.id)
            .header(HEADER_WEBHOOK_TIMESTAMP, now)
            .header(HEADER_WEBHOOK_SIGNATURE, signature)
            .body(body);
        let response = request
            .send()
            .await
            .map_err(|error| format!("{:#}", anyhow::Error::from(error.without_url())))?;
        match response.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("the endpoint answered {status}")),
        }
    }
}
