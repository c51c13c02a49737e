//! Keeping one of the SDK's workers polling Temporal.
//!
//! The SDK's worker keeps a few hundred bytes for every activity that it has ever run, and some
//! errors end it. So it is replaced: after an error, and after a fixed number of activities. The
//! new one polls while the old one drains.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use remit_activities::Activities;
use remit_ledger::Ledgers;
use remit_outside::Outside;
use remit_settings::Temporal;
use remit_workflows::{MoneyTransfer, MoneyTransferBatch, ReadTransfers, ReverseTransfer, StoredBatch};
use temporalio_client::Client;
use temporalio_common::telemetry::{
    PrometheusExporterOptions, TelemetryOptions, metrics::CoreMeter, start_prometheus_metric_exporter,
};
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    runtime::{
        RuntimeOptions,
        worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
    },
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;

const ACTIVITIES_BEFORE_RENEWAL: u32 = 20_000;
/// A set that queues for a slow service keeps its slot, and must leave some for the debits and credits.
const ACTIVITIES_AT_ONCE: usize = 2_000;
const OTHER_TASKS_AT_ONCE: usize = 100;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const RECONNECT_WAIT: Duration = Duration::from_secs(1);

pub struct Polling {
    temporal: Temporal,
    ledgers: Arc<Ledgers>,
    outside: Arc<Outside>,
    metrics: Arc<Metrics>,
    runtime: Runtime,
    /// Where the SDK serves its own metrics, on loopback.
    pub sdk_metrics_address: SocketAddr,
    /// The connection of the worker that polls, if one does.
    pub client: watch::Sender<Option<Client>>,
}

impl Polling {
    pub fn new(
        temporal: Temporal,
        ledgers: Arc<Ledgers>,
        outside: Arc<Outside>,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        let exporter = PrometheusExporterOptions::builder()
            .socket_addr((Ipv4Addr::LOCALHOST, 0).into())
            .use_seconds_for_durations(true);
        let exporter = start_prometheus_metric_exporter(exporter.build())?;
        let telemetry = TelemetryOptions::builder().metrics(exporter.meter as Arc<dyn CoreMeter>).build();
        let options =
            RuntimeOptions::builder().telemetry_options(telemetry).build().map_err(anyhow::Error::msg)?;
        let runtime = Runtime::from_current_tokio(options)?;
        Ok(Self {
            temporal,
            ledgers,
            outside,
            metrics,
            runtime,
            sdk_metrics_address: exporter.bound_addr,
            client: watch::Sender::new(None),
        })
    }

    /// Returns once `stop` is cancelled and the work under way has drained.
    pub async fn run(&self, stop: &CancellationToken) -> anyhow::Result<()> {
        let mut workers = FuturesUnordered::new();
        while !stop.is_cancelled() {
            let retire = stop.child_token();
            workers.push(self.work_until(retire.clone()));
            while retire.run_until_cancelled(workers.next()).await.is_some() {}
        }
        self.client.send_replace(None);
        // Without Temporal a drain never ends. Leaving is safe, since every step can be repeated.
        if tokio::time::timeout(DRAIN_TIMEOUT + RECONNECT_WAIT * 5, workers.collect::<()>()).await.is_err() {
            tracing::warn!(
                "Temporal did not confirm the drain; other workers will repeat what was under way"
            );
        }
        Ok(())
    }

    async fn work_until(&self, retire: CancellationToken) {
        if let Err(error) = self.work(&retire).await {
            tracing::warn!("{error:#}; trying again");
            retire.run_until_cancelled(tokio::time::sleep(RECONNECT_WAIT)).await;
        }
        retire.cancel();
    }

    async fn work(&self, retire: &CancellationToken) -> anyhow::Result<()> {
        let Some(client) = retire.run_until_cancelled(self.temporal.connect()).await.transpose()? else {
            return Ok(());
        };
        let mut worker = Worker::new(&self.runtime, client.clone(), self.options(retire.clone())?)?;
        let (shut_down, key) = (worker.shutdown_handle(), worker.worker_instance_key());
        let registry = client.connection().workers();
        self.client.send_replace(Some(client));
        tracing::info!(task_queue = self.temporal.task_queue, namespace = self.temporal.namespace, "polling");
        let mut running = std::pin::pin!(worker.run());
        let ended = tokio::select! {
            ended = &mut running => {
                self.client.send_replace(None);
                shut_down();
                ended
            }
            () = retire.cancelled() => {
                shut_down();
                running.await
            }
        };
        // The SDK leaves this out, and each worker that it forgets keeps a thread and a connection.
        let unregistered = registry.finalize_unregister(key);
        ended?;
        unregistered.map(drop)
    }

    fn options(&self, retire: CancellationToken) -> anyhow::Result<WorkerOptions> {
        let (metrics, attempts) = (self.metrics.clone(), AtomicU32::new(0));
        let observer = Arc::new(move |attempt: &remit_activities::Attempt| {
            metrics.saw_attempt(attempt);
            if attempts.fetch_add(1, Relaxed) == ACTIVITIES_BEFORE_RENEWAL {
                retire.cancel();
            }
        });
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots(ACTIVITIES_AT_ONCE))
            .workflow_task_slot_supplier(slots(OTHER_TASKS_AT_ONCE))
            .local_activity_task_slot_supplier(slots(OTHER_TASKS_AT_ONCE))
            .nexus_task_slot_supplier(slots(OTHER_TASKS_AT_ONCE));
        Ok(WorkerOptions::new(&self.temporal.task_queue)
            .register_workflow::<MoneyTransfer>()?
            .register_workflow::<MoneyTransferBatch>()?
            .register_workflow::<ReadTransfers>()?
            .register_workflow::<ReverseTransfer>()?
            .register_workflow::<StoredBatch>()?
            .register_activities(Activities {
                ledgers: self.ledgers.clone(),
                outside: self.outside.clone(),
                observer,
            })
            .tuner(tuner.build())
            // A cancel reaches an activity only in the reply to a heartbeat.
            .max_heartbeat_throttle_interval(Duration::from_secs(1))
            // How long a workflow waits for a worker that has died before another takes it.
            .sticky_queue_schedule_to_start_timeout(Duration::from_secs(2))
            .graceful_shutdown_period(DRAIN_TIMEOUT)
            .build())
    }
}
