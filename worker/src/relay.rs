//! Delivering a ledger's events, at least once.
//!
//! Sends outlive the pass that started them, so a slow one holds up no other.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use remit_domain::LedgerName;
use remit_ledger::{Error, Event, Failure, Ledger, Ledgers};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::{
    metrics::Metrics,
    webhook::{SEND_TIMEOUT, Webhook},
};

const EVENTS_MAX: u32 = 1000;
const SENDS_AT_ONCE: usize = 64;
const PASS_TIME: Duration = Duration::from_millis(250);
/// No send starts later than this after its claim, so every one ends within the lease.
const SENDING_TIME: Duration = Duration::from_secs(3);
const LEASE: Duration = SEND_TIMEOUT.saturating_add(Duration::from_secs(5));
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);

/// Tells a ledger that there is a webhook, so that every worker and command writes events.
pub async fn announce(ledgers: Arc<Ledgers>, name: LedgerName, of_accounts: bool) {
    let ledger = ledgers.get(&name).expect("the name is from the settings");
    while ledger.start_events(of_accounts).await.is_err() {
        tokio::time::sleep(OUTAGE_PAUSE).await;
    }
}

#[derive(Clone)]
pub struct Relay {
    webhook: Arc<Webhook>,
    metrics: Arc<Metrics>,
}

/// The events that a relay has claimed.
struct Claimed {
    unsent: VecDeque<Event>,
    send_before: Instant,
    sends: JoinSet<(i64, Result<(), Failure>)>,
}

impl Relay {
    pub fn new(webhook: &remit_settings::Endpoint, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        Ok(Self { webhook: Webhook(remit_outside::Endpoint::new(webhook)?).into(), metrics })
    }

    pub async fn run(self, ledgers: Arc<Ledgers>, name: LedgerName, stop: CancellationToken) {
        let ledger = ledgers.get(&name).expect("the name is from the settings");
        let mut claimed =
            Claimed { unsent: VecDeque::new(), send_before: Instant::now(), sends: JoinSet::new() };
        while !(stop.is_cancelled() && claimed.sends.is_empty() && claimed.unsent.is_empty()) {
            let ends_at = Instant::now() + PASS_TIME;
            // Resting unless something was delivered keeps a dead endpoint from loading the ledger.
            match self.pass(ledger, &mut claimed, ends_at, stop.is_cancelled()).await {
                Ok(0) => sleep_until(ends_at).await,
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!("events will be tried again: {error}");
                    stop.run_until_cancelled(tokio::time::sleep(OUTAGE_PAUSE)).await;
                }
            }
        }
    }

    /// Returns how many events were delivered.
    async fn pass(
        &self,
        ledger: &Ledger,
        claimed: &mut Claimed,
        ends_at: Instant,
        is_stopping: bool,
    ) -> Result<usize, Error> {
        let url = self.webhook.0.url.as_str();
        if is_stopping {
            claimed.send_before = Instant::now();
        } else if claimed.unsent.is_empty() && claimed.sends.len() < SENDS_AT_ONCE {
            claimed.send_before = Instant::now() + SENDING_TIME;
            claimed.unsent = ledger.claim_events(url, EVENTS_MAX, LEASE).await?.into();
        }
        let (delivered, failed) = self.send_until(claimed, ends_at).await;
        if let Some((_, failure)) = failed.first() {
            tracing::warn!(ledger = %ledger.name(), events = failed.len(), "not delivered: {}", failure.why);
        }
        self.metrics.saw_deliveries(delivered.len(), failed.len());
        let mut unsent = Vec::new();
        if Instant::now() >= claimed.send_before {
            unsent.extend(claimed.unsent.drain(..).map(|event| event.number));
        }
        if delivered.len() + failed.len() + unsent.len() > 0 {
            ledger.settle_events(url, &delivered, &failed, &unsent).await?;
        }
        Ok(delivered.len())
    }

    async fn send_until(&self, claimed: &mut Claimed, ends_at: Instant) -> (Vec<i64>, Vec<(i64, Failure)>) {
        let (mut delivered, mut failed) = (Vec::new(), Vec::new());
        loop {
            while claimed.sends.len() < SENDS_AT_ONCE
                && Instant::now() < claimed.send_before
                && let Some(event) = claimed.unsent.pop_front()
            {
                let webhook = self.webhook.clone();
                claimed.sends.spawn(async move { (event.number, webhook.send(event).await) });
            }
            let Ok(Some(sent)) = timeout_at(ends_at, claimed.sends.join_next()).await else {
                return (delivered, failed);
            };
            match sent.expect("a send does not panic") {
                (number, Ok(())) => delivered.push(number),
                (number, Err(failure)) => {
                    if failure.pause.is_some() {
                        claimed.send_before = Instant::now();
                    }
                    failed.push((number, failure));
                }
            }
        }
    }
}
