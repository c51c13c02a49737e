//! `remit-worker` runs the sagas, serves the API, recovers orphans, delivers events and reconciles daily.

mod api;
mod batches;
mod console;
mod endpoints;
mod metrics;
mod polling;
mod reconciler;
mod recovery;
mod relay;
mod webhook;

use std::{io::IsTerminal, net::SocketAddr, process::ExitCode, sync::Arc};

use clap::Parser;
use futures::future::join_all;
use remit_domain::Invalid;
use remit_ledger::{Cause, Ledgers};
use remit_outside::Outside;
use remit_service::Service;
use remit_settings::Settings;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing_subscriber::EnvFilter;

use crate::{endpoints::Endpoints, metrics::Metrics, polling::Polling, relay::Relay};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Remit's transfers. Stop it with SIGTERM or Ctrl-C, and it finishes the steps under way.
#[derive(Parser)]
#[command(name = "remit-worker", version)]
struct Arguments {
    /// Where to serve /metrics, /healthz and /readyz [default: 127.0.0.1:9464, or a free port if that is taken]
    #[arg(long, env = "REMIT_LISTEN", value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Log as JSON even on a terminal
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: remit_settings::Flags,
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,remit=info".into());
    // sqlx quotes the parts of a URL or a password file that it does not know.
    let filter = filter.add_directive("sqlx_postgres::options=off".parse().expect("the directive is valid"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if arguments.json || !std::io::stderr().is_terminal() {
        logs.json().flatten_event(true).init();
    } else {
        logs.init();
    }
    match run(arguments).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::from(if error.is::<Invalid>() || error.is::<remit_ledger::Error>() { 2 } else { 1 })
        }
    }
}

async fn run(arguments: Arguments) -> anyhow::Result<()> {
    #[allow(deprecated, reason = "Temporal's SDK and sqlx use ring, and one TLS provider is enough")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let stop = stop_on_signal()?;
    let settings = Settings::load(&arguments.settings)?;
    settings.require_ledgers()?;
    let metrics = Arc::new(Metrics::new()?);
    let observing = metrics.clone();
    let options = remit_ledger::Options {
        connections_max: settings.connections_max,
        policy: settings.policy.clone().into(),
        has_webhook: settings.webhook.is_some(),
        observer: Some(Arc::new(move |change| observing.saw_change(change))),
    };
    let ledgers = Arc::new(Ledgers::new(&settings.ledgers, &options)?);
    let relay = settings.webhook.as_ref().map(|webhook| Relay::new(webhook, metrics.clone())).transpose()?;
    let outside = Arc::new(Outside::new(&settings.service_urls, ledgers.clone())?);
    outside.serve_first_tries();
    check(&ledgers).await?;

    let polling = Polling::new(settings.temporal.clone(), ledgers.clone(), outside, metrics.clone())?;
    let service = Service::new(settings.clone(), ledgers.clone(), api::WAIT_DEFAULT);
    let api = tokio::spawn(api::start(service, arguments.settings, metrics.clone(), stop.clone()).await?);
    let endpoints = Endpoints::new(&polling, ledgers.clone(), metrics)?;
    let listener = endpoints::listen(arguments.listen).await?;
    tokio::spawn(endpoints.serve(listener));
    tokio::spawn(reconciler::run(ledgers.clone()));
    let relays = TaskTracker::new();
    let tells_of_accounts = settings.account_events;
    for name in settings.ledgers.into_keys() {
        tokio::spawn(batches::run(ledgers.clone(), name.clone(), settings.temporal.clone()));
        tokio::spawn(recovery::run(ledgers.clone(), name.clone(), settings.temporal.clone()));
        if let Some(relay) = relay.clone() {
            tokio::spawn(relay::announce(ledgers.clone(), name.clone(), tells_of_accounts));
            relays.spawn(relay.run(ledgers.clone(), name, stop.clone()));
        }
    }

    polling.run(&stop).await?;
    api.await??;
    relays.close();
    relays.wait().await;
    tracing::info!("stopped");
    Ok(())
}

/// Refuses a ledger that is wrong. One that is only down is checked when it comes up.
async fn check(ledgers: &Ledgers) -> Result<(), remit_ledger::Error> {
    for (ledger, checked) in ledgers.iter().zip(join_all(ledgers.iter().map(|ledger| ledger.check())).await) {
        match checked {
            Ok(warnings) => {
                warnings.iter().for_each(|warning| tracing::warn!(ledger = %ledger.name(), "{warning}"))
            }
            Err(error) if matches!(error.cause, Cause::Misconfigured(_) | Cause::Fault(_)) => {
                return Err(error);
            }
            Err(error) => tracing::warn!("{error}; its transfers will wait for it"),
        }
    }
    Ok(())
}

fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let stopping = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("finishing the steps under way");
        stopping.cancel();
    });
    Ok(stop)
}
