//! `/metrics`, `/healthz` and `/readyz`.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use axum::{Router, extract::State, http::StatusCode, routing::get};
use futures::future::join_all;
use remit_domain::LedgerName;
use remit_ledger::Ledgers;
use temporalio_client::{Client, tonic::IntoRequest};
use temporalio_common::protos::temporal::api::workflowservice::v1::GetSystemInfoRequest;
use tokio::{net::TcpListener, sync::watch, time::timeout};

use crate::{metrics::Metrics, polling::Polling};

const DEFAULT_PORT: u16 = 9464;
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Endpoints {
    ledgers: Arc<Ledgers>,
    metrics: Arc<Metrics>,
    client: watch::Receiver<Option<Client>>,
    sdk_metrics: reqwest::RequestBuilder,
}

/// What answers just now.
pub struct Health {
    pub temporal: bool,
    pub ledgers: Vec<(LedgerName, bool)>,
}

/// A second worker on one machine must start without settings, so only a named address must be free.
pub async fn listen(named: Option<SocketAddr>) -> anyhow::Result<TcpListener> {
    let address = named.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    let listener = match TcpListener::bind(address).await {
        Err(error) if named.is_none() && error.kind() == io::ErrorKind::AddrInUse => {
            TcpListener::bind((address.ip(), 0)).await
        }
        listener => listener,
    };
    let listener =
        listener.with_context(|| format!("cannot listen on {address}; give --listen another address"))?;
    tracing::info!(address = %listener.local_addr()?, "serving /metrics, /healthz and /readyz");
    Ok(listener)
}

impl Endpoints {
    pub fn new(polling: &Polling, ledgers: Arc<Ledgers>, metrics: Arc<Metrics>) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PROBE_TIMEOUT).build()?;
        let sdk_metrics = http.get(format!("http://{}/metrics", polling.sdk_metrics_address));
        Ok(Self { ledgers, metrics, client: polling.client.subscribe(), sdk_metrics })
    }

    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let routes = Router::new()
            .route("/healthz", get(|| async { "ok\n" }))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics));
        axum::serve(listener, routes.with_state(Arc::new(self))).await
    }

    async fn health(&self) -> Health {
        let client = self.client.borrow().clone();
        let temporal = async {
            let mut service = client?.connection().workflow_service();
            let asking = service.get_system_info(GetSystemInfoRequest::default().into_request());
            timeout(PROBE_TIMEOUT, asking).await.ok()?.ok()
        };
        let ledgers = self.ledgers.iter().map(|ledger| async {
            (ledger.name().clone(), matches!(timeout(PROBE_TIMEOUT, ledger.health()).await, Ok(Ok(()))))
        });
        let (temporal, ledgers) = tokio::join!(temporal, join_all(ledgers));
        Health { temporal: temporal.is_some(), ledgers }
    }
}

/// The SDK's exporter cannot share its registry, so its text is appended to ours.
async fn metrics(State(endpoints): State<Arc<Endpoints>>) -> Result<String, (StatusCode, String)> {
    let scrape = async {
        let sdk = endpoints
            .sdk_metrics
            .try_clone()
            .context("the request has no body")?
            .send()
            .await?
            .text()
            .await?;
        anyhow::Ok(endpoints.metrics.render(&endpoints.ledgers, &endpoints.health().await).await? + &sdk)
    };
    scrape.await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

async fn readiness(State(endpoints): State<Arc<Endpoints>>) -> (StatusCode, String) {
    let health = endpoints.health().await;
    let ledgers = health.ledgers.iter().map(|(name, is_up)| (format!("ledger {name}"), *is_up));
    let parts: Vec<_> = ledgers.chain([("temporal".into(), health.temporal)]).collect();
    let status =
        if parts.iter().all(|(_, is_up)| *is_up) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (
        status,
        parts
            .iter()
            .map(|(name, is_up)| format!("{name}: {}\n", if *is_up { "up" } else { "down" }))
            .collect(),
    )
}
