//! Remit's metrics, and its log of transfers.
//!
//! Both are fed by commits and never by workflow code, so a replay or a second run adds nothing.

use std::time::Duration;

use futures::future::join_all;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, core::Collector,
};
use remit_activities::Attempt;
use remit_domain::{Change, EventKind, ReviewReason, Status};
use remit_ledger::{Backlog, Ledgers};
use strum::VariantArray;
use tokio::time::timeout;

use crate::endpoints::Health;

/// One silent ledger must not make Prometheus give up on the whole scrape, which it does after 10 s.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const SECONDS: [f64; 14] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 3600.0, 21600.0, 86400.0];

type BacklogGauge = (&'static str, &'static str, fn(&Backlog) -> i64);

const BACKLOG_GAUGES: [BacklogGauge; 7] = [
    ("open_transfers", "Transfers with no ending", |backlog| backlog.open),
    ("open_reviews", "Transfers that wait for a person", |backlog| backlog.in_review),
    ("oldest_review_seconds", "The longest that one has waited for a person", |backlog| {
        backlog.oldest_review_seconds
    }),
    ("oldest_open_transfer_seconds", "Age of the oldest open transfer", |backlog| {
        backlog.oldest_open_seconds
    }),
    (
        "oldest_moving_transfer_seconds",
        "The longest that one has been open with no gate to wait at",
        |backlog| backlog.oldest_moving_seconds,
    ),
    ("outbox_events", "Events not yet delivered", |backlog| backlog.events),
    ("outbox_lag_seconds", "Age of the oldest undelivered event", |backlog| backlog.oldest_event_seconds),
];

pub struct Metrics {
    registry: Registry,
    endings: IntCounterVec,
    compensations: IntCounterVec,
    reviews: IntCounterVec,
    state_seconds: HistogramVec,
    attempt_seconds: HistogramVec,
    request_seconds: HistogramVec,
    deliveries: IntCounterVec,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = registry()?;
        let counter =
            |name, help, labels| register(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let histogram = |name, help, labels| {
            register(
                &registry,
                HistogramVec::new(HistogramOpts::new(name, help).buckets(SECONDS.into()), labels)?,
            )
        };
        let reviews = counter("reviews_total", "Calls for a person", &["reason"][..])?;
        // A series that is first seen at 1 shows no increase, and so would raise no alert.
        for reason in ReviewReason::VARIANTS {
            reviews.with_label_values(&[<&str>::from(reason)]);
        }
        Ok(Self {
            endings: counter("transfers_total", "Transfers that ended", &["status"])?,
            compensations: counter("compensations_total", "Debits that were refunded", &["reason"])?,
            reviews,
            deliveries: counter("deliveries_total", "Attempts to deliver an event", &["result"])?,
            state_seconds: histogram(
                "state_seconds",
                "Time that ended transfers spent at each step",
                &["step"][..],
            )?,
            request_seconds: histogram("request_seconds", "HTTP requests", &["method", "route", "status"])?,
            attempt_seconds: histogram("attempt_seconds", "Attempts at a step", &["step", "result"])?,
            registry,
        })
    }

    pub fn saw_change(&self, change: &Change) {
        let (request, progress) = (&change.after.request, &change.after.progress);
        let Some(event) = change.event() else { return };
        let was_open = change.before.is_none_or(|before| before.ended_at.is_none());
        for (step, spent) in progress.time_by_step(request).into_iter().filter(|_| was_open) {
            self.state_seconds.with_label_values(&[<&str>::from(step)]).observe(spent.as_secs_f64());
        }
        let (status, review) = (progress.status(), progress.controls.review.as_ref());
        let reason: Option<&str> =
            review.map(|review| review.reason.into()).or(progress.failure_reason().map(Into::into));
        let labels = [reason.unwrap_or_default()];
        match event {
            EventKind::ReviewOpened => self.reviews.with_label_values(&labels).inc(),
            EventKind::ReviewOverdue | EventKind::PartlyReversed | EventKind::ReversalFailed => {}
            _ => self.endings.with_label_values(&[<&str>::from(status)]).inc(),
        }
        if status == Status::Compensated {
            self.compensations.with_label_values(&labels).inc();
        }
        tracing::info!(target: "remit::transfers", ledger = %request.ledger(), transaction_id = %request.id(), reason, "{event}");
    }

    pub fn saw_request(&self, method: &str, route: &str, status: &str, took: std::time::Duration) {
        self.request_seconds.with_label_values(&[method, route, status]).observe(took.as_secs_f64());
    }

    pub fn saw_attempt(&self, attempt: &Attempt) {
        self.attempt_seconds
            .with_label_values(&[attempt.step, attempt.result])
            .observe(attempt.took.as_secs_f64());
    }

    pub fn saw_deliveries(&self, delivered: usize, failed: usize) {
        self.deliveries.with_label_values(&["delivered"]).inc_by(delivered as u64);
        self.deliveries.with_label_values(&["failed"]).inc_by(failed as u64);
    }

    /// The counts so far and what the ledgers hold now, in Prometheus's text format.
    pub async fn render(&self, ledgers: &Ledgers, health: &Health) -> prometheus::Result<String> {
        let now = registry()?;
        register(&now, IntGauge::new("temporal_up", "Whether Temporal answered this scrape")?)?
            .set(health.temporal.into());
        let gauge = |name, help| register(&now, IntGaugeVec::new(Opts::new(name, help), &["ledger"])?);
        let up = gauge("ledger_up", "Whether the ledger can take a commit")?;
        let breaks = gauge("reconciliation_breaks", "Breaks in the last reconciliation")?;
        let age = gauge("reconciliation_age_seconds", "Time since the last reconciliation")?;
        let gauges =
            BACKLOG_GAUGES.iter().map(|(name, help, _)| gauge(name, help)).collect::<Result<Vec<_>, _>>()?;
        let readings = ledgers.iter().map(|ledger| {
            timeout(READ_TIMEOUT, async { tokio::try_join!(ledger.backlog(), ledger.daily_run()) })
        });
        for ((name, is_up), reading) in health.ledgers.iter().zip(join_all(readings).await) {
            let labels = [&**name];
            up.with_label_values(&labels).set((*is_up).into());
            let Ok(Ok((backlog, daily))) = reading else { continue };
            for (gauge, (.., read)) in gauges.iter().zip(BACKLOG_GAUGES) {
                gauge.with_label_values(&labels).set(read(&backlog));
            }
            if let Some(reconciled_at) = daily.reconciled_at {
                breaks.with_label_values(&labels).set(daily.breaks);
                age.with_label_values(&labels).set((daily.now - reconciled_at).num_seconds());
            }
        }
        prometheus::TextEncoder::new().encode_to_string(&[self.registry.gather(), now.gather()].concat())
    }
}

fn registry() -> prometheus::Result<Registry> {
    Registry::new_custom(Some("remit".into()), None)
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone())).map(|()| collector)
}
