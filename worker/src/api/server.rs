//! Listening, with or without TLS, and stopping.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use axum_server::{
    Handle, Server,
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use remit_domain::Invalid;
use remit_service::{Keys, Service};
use remit_settings::{Flags, KeyFile, Tls};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::Semaphore,
    time::sleep,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Api, LONG_REQUESTS_MAX, keys, router};
use crate::metrics::Metrics;

const DEFAULT_PORT: u16 = 8480;
/// A thousand callers may connect at once.
const BACKLOG: u32 = 4096;
/// Also how long an idle connection is kept.
const HEADER_TIME_MAX: Duration = Duration::from_secs(30);
const HEADER_BYTES_MAX: usize = 16 << 10;
const STOP_TIME_MAX: Duration = Duration::from_secs(30);

/// Fails at once on settings that cannot be served. The future that it returns serves from the time
/// that there is a key, and ends once `stop` has come and every request has been answered.
pub async fn start(
    service: Service,
    flags: Flags,
    metrics: Arc<Metrics>,
    stop: CancellationToken,
) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let settings = service.settings.api.clone();
    let room = Semaphore::new(settings.requests_max.get().into()).into();
    let api = Arc::new(Api {
        service,
        keys: Keys::default(),
        metrics,
        room,
        long_turns: Semaphore::new(LONG_REQUESTS_MAX).into(),
        changes: TaskTracker::new(),
    });
    let file = KeyFile::read(&flags)?;
    api.keys.follow(&file)?;
    tokio::spawn(keys::follow(api.clone(), flags, file));
    let tls = match &settings.tls {
        Some(files) => Some(tls(files).await?),
        None => None,
    };
    let listener = (!api.keys.is_empty()).then(|| listen(settings.listen)).transpose()?;
    Ok(async move {
        // A worker whose API has failed must not look healthy.
        let _stops_the_worker = stop.clone().drop_guard();
        while listener.is_none() && api.keys.is_empty() {
            if stop.run_until_cancelled(sleep(keys::READ_EVERY)).await.is_none() {
                return Ok(());
            }
        }
        serve(api, listener.map_or_else(|| listen(settings.listen), Ok)?, tls, stop).await
    })
}

async fn serve(
    api: Arc<Api>,
    listener: TcpListener,
    tls: Option<RustlsConfig>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let address = listener.local_addr()?;
    tracing::info!(%address, tls = tls.is_some(), "serving the HTTP API and the console");
    if tls.is_none() && !address.ip().is_loopback() {
        tracing::warn!("keys reach {address} unencrypted; set [api.tls], or put a proxy with TLS in front");
    }
    let handle = Handle::new();
    let mut server = Server::<SocketAddr>::from_listener(listener).http1_only().handle(handle.clone());
    server.http_builder().http1().header_read_timeout(HEADER_TIME_MAX).max_buf_size(HEADER_BYTES_MAX);
    let counting = api.clone();
    tokio::spawn(async move {
        counting
            .service
            .keep_overview(|error| tracing::warn!("the console's overview is behind: {error}"))
            .await
    });
    let stopping = api.clone();
    tokio::spawn(async move {
        stop.cancelled().await;
        stopping.service.stop_waiting();
        handle.graceful_shutdown(Some(STOP_TIME_MAX));
    });
    let routes = router(api.clone()).into_make_service();
    match tls {
        Some(tls) => {
            server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(routes).await?
        }
        None => server.acceptor(NoDelayAcceptor).serve(routes).await?,
    }
    api.changes.close();
    tokio::time::timeout(STOP_TIME_MAX, api.changes.wait()).await.ok();
    Ok(())
}

/// A second worker on one machine must start without settings, so only a named address must be free.
fn listen(named: Option<SocketAddr>) -> anyhow::Result<TcpListener> {
    let bind = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let address = named.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    let listener = match bind(address) {
        Err(error) if named.is_none() && error.kind() == io::ErrorKind::AddrInUse => {
            tracing::warn!("{address} is taken, so the API gets a free port; set REMIT_API_LISTEN to choose");
            bind((address.ip(), 0).into())
        }
        listener => listener,
    };
    listener.with_context(|| {
        format!("the API cannot listen on {address}; set REMIT_API_LISTEN to another address")
    })
}

async fn tls(Tls { certificate, key }: &Tls) -> Result<RustlsConfig, Invalid> {
    let config = RustlsConfig::from_pem_file(certificate, key).await.map_err(|error| {
        Invalid(format!(
            "[api.tls] cannot use {certificate:?} with {key:?}: {error}; give a PEM certificate and its key"
        ))
    })?;
    // The default offers HTTP/2 as well, which is not served.
    let mut config = Arc::unwrap_or_clone(config.get_inner());
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(RustlsConfig::from_config(config.into()))
}
