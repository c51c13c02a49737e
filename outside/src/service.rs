//! One service behind a URL: turns to call it, and what counts as its reply.

use std::{
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use backon::{Backoff, BackoffBuilder, ExponentialBuilder};
use remit_domain::{Invalid, Transfer};
use serde::Serialize;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use crate::{Endpoint, endpoint::describe};

const REPLY_BYTES_MAX: usize = 64 * 1024;

/// The right to have one call under way.
pub(crate) type Turn = OwnedSemaphorePermit;

pub(crate) struct Service {
    endpoint: Endpoint,
    turns: Arc<Semaphore>,
    replied_at: Mutex<Instant>,
}

impl Service {
    pub fn new(settings: &remit_settings::ServiceUrl) -> Result<Self, Invalid> {
        Ok(Self {
            endpoint: Endpoint::new(&settings.endpoint)?,
            turns: Semaphore::new(settings.concurrency).into(),
            replied_at: Instant::now().into(),
        })
    }

    pub async fn turn(&self) -> Turn {
        self.turns.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    /// Queues for as long as the service replies to anybody at least once in each `timeout`.
    pub async fn turn_unless_silent(&self, since: Instant, timeout: Duration) -> Option<Turn> {
        let silent_at = || since.max(*self.replied_at.lock().expect("no holder panics")) + timeout;
        let mut turn = pin!(self.turn());
        loop {
            match timeout_at(silent_at(), &mut turn).await {
                Ok(turn) => return Some(turn),
                Err(_) if silent_at() <= Instant::now() => return None,
                Err(_) => {}
            }
        }
    }

    /// The body of a 2xx reply. Each call has an id of its own, which starts with its path and is
    /// signed, so that a service can tell a fence from a send of the same body.
    pub async fn call(
        &self,
        path: Option<&str>,
        body: &impl Serialize,
        give_up_at: Instant,
    ) -> Result<Vec<u8>, String> {
        let id = format!("{}_{}", path.unwrap_or("check"), uuid::Uuid::new_v4().simple());
        let body = serde_json::to_string(body).expect("bodies are plain data");
        let calling = async {
            let mut response = self.endpoint.post(path, &id, body).await?;
            if !response.status().is_success() {
                return Err(format!("it replied {}", response.status()));
            }
            let mut reply = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(describe)? {
                if reply.len() + chunk.len() > REPLY_BYTES_MAX {
                    return Err(format!("its reply is longer than {REPLY_BYTES_MAX} bytes"));
                }
                reply.extend_from_slice(&chunk);
            }
            *self.replied_at.lock().expect("no holder panics") = Instant::now();
            Ok(reply)
        };
        timeout_at(give_up_at, calling).await.unwrap_or_else(|_| Err("it did not reply in time".into()))
    }
}

/// The pauses between calls that fail.
pub(crate) fn pauses() -> impl Backoff {
    let (first, longest) = (Duration::from_millis(250), Duration::from_secs(10));
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(longest)
        .with_jitter()
        .without_max_times()
        .build()
}

/// What the row allows the service that it waits for.
pub(crate) fn timeout(row: &Transfer) -> Duration {
    row.progress.service().map(|service| service.timeout).unwrap_or_default()
}
