//! Local services, and what is built on them: the demo, the tests, the fault drill and the
//! benchmark. Nothing here is shipped.

pub mod bench;
pub mod binaries;
pub mod clock;
pub mod drill;
pub mod http;
pub mod outside;
pub mod outside_http;
pub mod process;
pub mod proxy;
pub mod receiver;
pub mod services;
pub mod site;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

/// Polls until `probe` gives a value.
pub async fn eventually<T>(
    what: &str,
    limit: Duration,
    mut probe: impl AsyncFnMut() -> Option<T>,
) -> Result<T> {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(20));
    loop {
        if let Some(value) = probe().await {
            return Ok(value);
        }
        if began.elapsed() > limit {
            bail!("waited {limit:?} in vain for {what}");
        }
        tokio::time::sleep(pause).await;
        pause = Duration::from_millis(250).min(pause * 3 / 2);
    }
}

/// Must come before the first use of an HTTP client.
pub fn choose_tls_provider() {
    #[allow(deprecated, reason = "the same provider as in the shipped binaries")]
    rustls::crypto::ring::default_provider().install_default().ok();
}
