//! The drill's fraud service and bank. Each keeps a book of its own, and sits behind a proxy that the
//! faults work on.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::Result;
use chrono::Utc;
use remit_domain::PayoutOrder;
use tokio::sync::watch;

use super::terms::{RAIL, major};
use crate::{outside::Asked, outside_http::HttpService, proxy::Proxy};

pub const CHECKED_ABOVE_MINOR: i64 = 4000;
/// Long enough for a cancel to arrive before the reply.
const LATE_REPLY_MS: u64 = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Payout {
    Paid(i64),
    /// Paid, and then sent back.
    Returned(i64),
    Rejected,
    Fenced,
}

/// Both are by transfer id.
#[derive(Default)]
pub struct OutsideBooks {
    pub checked: HashSet<String>,
    pub payouts: HashMap<String, Payout>,
}

pub struct Outside {
    /// The fraud service's, and the bank's.
    pub proxies: [Proxy; 2],
    /// The latest payout that the bank has settled and is slow to confirm, as `ledger:id`.
    pub unconfirmed: watch::Sender<String>,
    books: Arc<Mutex<OutsideBooks>>,
    service: HttpService,
}

impl Outside {
    pub async fn start() -> Result<Self> {
        let books = Arc::<Mutex<OutsideBooks>>::default();
        let unconfirmed = watch::Sender::default();
        let (shared, latest) = (books.clone(), unconfirmed.clone());
        let service = HttpService::start(move |asked| {
            let pause_ms = match &asked {
                Asked::SendPayout(order) if lot(&order.key) >= 80 => {
                    latest.send_replace(order.request.key().to_string());
                    LATE_REPLY_MS
                }
                _ => fastrand::u64(..40),
            };
            let reply = shared.lock().expect("no holder panics").answer(asked);
            async move {
                tokio::time::sleep(Duration::from_millis(pause_ms)).await;
                reply
            }
        });
        let service = service.await?;
        let proxies = [Proxy::start(service.port).await?, Proxy::start(service.port).await?];
        Ok(Self { proxies, unconfirmed, books, service })
    }

    pub fn settings(&self) -> String {
        let through = |proxy: &Proxy, settings: String| {
            settings.replace(&format!(":{}", self.service.port), &format!(":{}", proxy.port))
        };
        let fraud = through(&self.proxies[0], self.service.fraud_settings());
        let bank = through(&self.proxies[1], self.service.rail_settings(RAIL));
        let above = major(CHECKED_ABOVE_MINOR);
        format!("{fraud}timeout = \"4s\"\nabove = {{ USD = \"{above}\" }}\n{bank}timeout = \"2s\"\n")
    }

    pub fn books(&self) -> MutexGuard<'_, OutsideBooks> {
        self.books.lock().expect("no holder panics")
    }
}

impl OutsideBooks {
    /// Sends a payout back, if it was paid.
    pub fn send_back(&mut self, id: &str) -> bool {
        let Some(&Payout::Paid(minor)) = self.payouts.get(id) else { return false };
        self.payouts.insert(id.into(), Payout::Returned(minor));
        true
    }

    fn answer(&mut self, asked: Asked) -> String {
        match asked {
            Asked::CheckFraud(request) => {
                self.checked.insert(request.id().to_string());
                format!(r#"{{"decision": "{}"}}"#, verdict(request.id()))
            }
            Asked::SendPayout(order) if order.send_before < Utc::now() || lot(&order.key) < 10 => {
                self.settle(&order, Payout::Rejected)
            }
            Asked::SendPayout(order) => self.settle(&order, Payout::Paid(order.request.amount.minor())),
            Asked::FencePayout(order) => self.settle(&order, Payout::Fenced),
        }
    }

    /// The first outcome under a key stands.
    fn settle(&mut self, order: &PayoutOrder, payout: Payout) -> String {
        let outcome = match self.payouts.entry(order.request.id().to_string()).or_insert(payout) {
            Payout::Paid(_) | Payout::Returned(_) => "applied",
            Payout::Rejected => "rejected",
            Payout::Fenced => "fenced",
        };
        format!(r#"{{"outcome": "{outcome}"}}"#)
    }
}

/// It goes by the id alone, so the audit knows it even if no reply ever arrived.
pub fn verdict(id: &str) -> &'static str {
    match lot(id) {
        0..5 => "deny",
        5..8 => "review",
        _ => "allow",
    }
}

fn lot(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish() % 100
}
