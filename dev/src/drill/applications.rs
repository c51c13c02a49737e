//! The drill's callers of the HTTP API. Each call goes to either worker, which may be dead or frozen.

use std::{
    sync::atomic::{AtomicU16, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::traffic::{Traffic, terms};
use crate::http::{Http, Reply};

/// Short, so that callers hang up in the middle of a step.
const PATIENCE: Duration = Duration::from_secs(2);

/// Where each worker listens now. A worker that is started again has a new port.
pub type ApiPorts = [AtomicU16; 2];

impl Traffic<'_> {
    pub(super) async fn call_api(
        &self,
        application: u32,
        mut rng: Rng,
        stop: &CancellationToken,
    ) -> Result<()> {
        let http = Http::new(0, &self.key)?;
        for number in (0..).take_while(|_| !stop.is_cancelled()) {
            let terms = terms(format!("a{application}-{number}"), &mut rng);
            let post = async |worker: usize, verb: &str, path: &str, body: &Value| {
                let base = format!("http://127.0.0.1:{}", self.api_ports[worker].load(Relaxed));
                let call = Http { base, ..http.clone() }.posting(path, body).timeout(PATIENCE);
                if let Ok(reply) = Reply::to(call).await {
                    self.claim_answer(&terms, verb, exit_code(&reply), reply.state());
                }
            };
            let send =
                async |worker, request: &Value| post(worker, "transfer", "/v1/transfers", request).await;
            let decide = async |worker, verb: &str, pause_ms| {
                sleep(Duration::from_millis(pause_ms)).await;
                post(worker, verb, &format!("/v1/transfers/{}/{verb}", terms.id), &json!({})).await;
            };
            let (mut request, one) = (terms.request(), rng.usize(..2));
            let other = 1 - one;
            match rng.u8(..8) {
                0 => drop(tokio::join!(send(one, &request), send(other, &request))),
                1 => drop(tokio::join!(send(one, &request), decide(other, "cancel", rng.u64(..20)))),
                2 => {
                    request["hold_seconds"] = 1.into();
                    send(one, &request).await;
                    let pause_ms = if rng.bool() { 0 } else { rng.u64(900..1100) };
                    tokio::join!(decide(one, "capture", pause_ms), decide(other, "cancel", pause_ms));
                }
                3 => {
                    send(one, &request).await;
                    tokio::join!(decide(one, "reverse", 0), decide(other, "reverse", rng.u64(..20)));
                }
                _ => send(one, &request).await,
            }
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }
}

/// What the CLI would have exited with. `cancel` and `reverse` make no claim with any other.
fn exit_code(reply: &Reply) -> i32 {
    match reply.status {
        200 => 0,
        422 => 3,
        409 => 5,
        _ => 1,
    }
}
