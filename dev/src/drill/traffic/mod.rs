//! The drill's clients. All that they ask and are told goes into a [`Record`].

mod applications;
mod batches;
mod operators;
mod terminals;

use std::{
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicU16, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use fastrand::Rng;
use futures::future::try_join_all;
use remit_service::{NewKey, Permission};
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    STANDSTILL_MAX,
    outside::Outside,
    record::Record,
    terms::{AMOUNT_MINOR_MAX, major},
};
use crate::{
    eventually,
    http::{Http, Reply},
    site::Site,
};

pub const REVIEW_ABOVE_MINOR: i64 = 4975;
/// The name that sends over HTTP. It has every permission, so only the rule keeps it from approving.
const SHOP: &str = "shop";
const TERMINALS: u32 = 4;
/// Short, so that callers hang up in the middle of a step.
const PATIENCE: Duration = Duration::from_secs(2);

/// Where each worker listens now. A worker that is started again has a new port.
pub type ApiPorts = [AtomicU16; 2];

pub struct Traffic<'a> {
    site: &'a Site,
    outside: &'a Outside,
    /// Each ledger's URL, past its proxy.
    ledger_urls: &'a [String],
    rate: u32,
    shop: Http,
    approver: Http,
    pub api_ports: ApiPorts,
    pub stop: CancellationToken,
    record: Mutex<Record>,
}

impl<'a> Traffic<'a> {
    /// Also returns the settings that it needs.
    pub fn new(
        site: &'a Site,
        outside: &'a Outside,
        ledger_urls: &'a [String],
        rate: u32,
    ) -> Result<(Self, String)> {
        use Permission::*;
        let shop = NewKey::new(SHOP.into(), vec![Read, Send, Fund, Approve, Operate])?;
        let approver = NewKey::new("approver".into(), vec![Read, Approve, Operate])?;
        let traffic = Self {
            site,
            outside,
            ledger_urls,
            rate,
            shop: Http::new(0, &shop.key)?,
            approver: Http::new(0, &approver.key)?,
            api_ports: Default::default(),
            stop: Default::default(),
            record: Default::default(),
        };
        let limits = format!(
            "[limits.USD]\nreview_above = \"{}\"\nbatch_review_above = \"{}\"\n",
            major(REVIEW_ABOVE_MINOR),
            major(traffic.batch_review_above_minor()),
        );
        Ok((traffic, [shop.settings(), approver.settings(), limits].concat()))
    }

    /// Until it is told to stop. Reviews are left to [`Traffic::review`], which must go on for longer.
    pub async fn send(&self, mut rng: Rng) -> Result<()> {
        let terminals = try_join_all((0..TERMINALS).map(|number| self.type_commands(number, rng.fork())));
        let applications =
            try_join_all((0..self.rate.div_ceil(20)).map(|number| self.call_api(number, rng.fork())));
        let (stream, treasury) = (self.stream(rng.fork()), self.keep_accounts(rng.fork()));
        let (files, uploads) = (self.pay_files(rng.fork()), self.upload_files(rng.fork()));
        tokio::try_join!(terminals, applications, stream, treasury, files, uploads, self.cancel_at_bank())
            .map(drop)
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().expect("no holder panics")
    }

    fn file_rows(&self) -> u32 {
        self.rate * 2
    }

    /// No file of ordinary rows is above it.
    fn batch_review_above_minor(&self) -> i64 {
        i64::from(self.file_rows()) * AMOUNT_MINOR_MAX
    }

    /// 0, 1, 2 and so on, until the traffic stops.
    fn rounds(&self) -> impl Iterator<Item = u32> {
        (0..).take_while(|_| !self.stop.is_cancelled())
    }

    /// One call to either worker, which may be dead or frozen. `None` is an outcome that is unknown.
    async fn call(&self, key: &Http, request: impl FnOnce(&Http) -> RequestBuilder) -> Option<Reply> {
        let base = format!("http://127.0.0.1:{}", self.api_ports[fastrand::usize(..2)].load(Relaxed));
        let reply = Reply::to(request(&Http { base, ..key.clone() }).timeout(PATIENCE)).await;
        reply.ok().filter(|reply| reply.status < 500)
    }

    async fn post(&self, key: &Http, path: &str, body: &Value) -> Option<Reply> {
        self.call(key, |http| http.posting(path, body)).await
    }

    /// Calls until there is an answer, as the docs tell a caller to.
    async fn insist(&self, key: &Http, request: impl Fn(&Http) -> RequestBuilder) -> Result<Reply> {
        let at_once = |http: &Http| request(http).header("prefer", "wait=0");
        eventually("an answer", STANDSTILL_MAX, async || self.call(key, at_once).await).await
    }
}

/// What the CLI would have exited with.
fn exit_code(reply: &Reply) -> i32 {
    match reply.status {
        200 => 0,
        202 => 4,
        409 => 5,
        422 => 3,
        _ => 2,
    }
}

async fn pause(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}
