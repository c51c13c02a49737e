//! What needs a person now, and the last day in totals.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use chrono::{DurationRound, TimeDelta, Utc};
use futures::future::join_all;
use remit_domain::{Currency, Time};
use remit_ledger::{Ledger, Volume};
use tokio::time::sleep;

use crate::{Caller, Permission, Result, Service, batch::BatchFilter, uploads::UPLOAD_KEPT};

pub const BATCHES_COUNTED_MAX: u32 = 20;
const HOURS: i64 = 24;
const COUNT_PAUSE_MIN: Duration = Duration::from_secs(5);
const COUNT_PAUSE_MAX: Duration = Duration::from_secs(120);
/// Counting rests this many times as long as it works.
const COUNT_REST: u32 = 100;
const CHORES_PAUSE: Duration = Duration::from_secs(15);

/// Its figures leave out the ledgers that are down.
#[derive(Debug, Default)]
pub struct Overview {
    pub open: i64,
    pub in_review: i64,
    pub oldest_review: Option<Time>,
    pub stuck: i64,
    pub late_events: i64,
    pub breaks: i64,
    pub reconciled_at: Option<Time>,
    /// `None` while a ledger is down. They are counted up to [`BATCHES_COUNTED_MAX`].
    pub batches_to_approve: Option<i64>,
    pub paused_batches: Option<i64>,
    pub outages: Vec<Outage>,
    /// How many transfers have waited over a minute for `fraud`, and for each ledger or rail.
    pub slow_services: BTreeMap<String, i64>,
    /// Each of the last 24 hours, by its start. The last is not over.
    pub hours: BTreeMap<Time, Endings>,
    pub currencies: BTreeMap<Currency, Endings>,
    /// What left the payers' accounts in those hours, whatever came back.
    pub debited_minor: BTreeMap<Currency, i128>,
    pub counted_until: Option<Time>,
}

#[derive(Debug, Clone)]
pub struct Outage {
    pub service: String,
    pub why: String,
}

/// How many transfers came to each ending, or to none yet.
#[derive(Debug, Clone, Copy, Default)]
pub struct Endings {
    pub paid: i64,
    pub open: i64,
    pub refunded: i64,
    pub refused: i64,
}

impl Endings {
    pub fn total(&self) -> i64 {
        self.paid + self.open + self.refunded + self.refused
    }

    fn add(&mut self, volume: &Volume) {
        self.paid += volume.paid;
        self.open += volume.open;
        self.refunded += volume.refunded;
        self.refused += volume.refused;
    }
}

impl Service {
    pub async fn overview(&self, caller: &Caller) -> Result<Overview> {
        caller.require(Permission::Read)?;
        let this_hour = Utc::now().duration_trunc(TimeDelta::hours(1)).expect("an hour fits the present");
        let hours = (0..HOURS).map(|back| (this_hour - TimeDelta::hours(back), Endings::default()));
        let mut all = Overview { hours: hours.collect(), ..Overview::default() };
        let since = this_hour - TimeDelta::hours(HOURS - 1);
        let read = async |ledger: &Ledger| {
            tokio::try_join!(
                ledger.attention(),
                ledger.daily_run(),
                ledger.volumes(since),
                ledger.slow_services()
            )
        };
        let count = async |filter| {
            Some(self.batches(caller, filter, None, BATCHES_COUNTED_MAX).await.ok()?.data.len() as i64)
        };
        let reads;
        (reads, all.batches_to_approve, all.paused_batches) = tokio::join!(
            join_all(self.ledgers()?.iter().map(read)),
            count(BatchFilter::AwaitsApproval),
            count(BatchFilter::Paused)
        );
        for read in reads {
            let (attention, run, (volumes, counted_until), slow) = match read {
                Ok(read) => read,
                Err(error) => {
                    let service = format!("Ledger {}", error.ledger);
                    all.outages.push(Outage { service, why: error.to_string() });
                    continue;
                }
            };
            let earlier = |one: Option<Time>, other| one.into_iter().chain(other).min();
            for (awaited, rows) in slow {
                *all.slow_services.entry(awaited.trim_start_matches("target:").into()).or_default() += rows;
            }
            all.open += attention.open;
            all.in_review += attention.in_review;
            all.stuck += attention.stuck;
            all.late_events += attention.late_events;
            all.oldest_review = earlier(all.oldest_review, attention.oldest_review);
            // Each ledger has the count of the whole run.
            all.breaks = all.breaks.max(run.breaks);
            all.reconciled_at = earlier(all.reconciled_at, run.reconciled_at);
            all.counted_until = earlier(all.counted_until, Some(counted_until));
            for volume in &volumes {
                all.hours.entry(volume.hour).or_default().add(volume);
                all.currencies.entry(volume.currency).or_default().add(volume);
                *all.debited_minor.entry(volume.currency).or_default() += volume.debited_minor;
            }
        }
        all.outages.extend(self.temporal_outage.lock().expect("no holder panics").clone());
        Ok(all)
    }

    /// Does, for ever, the work that no page has time for. A failure is told to `warn`, and tried again.
    pub async fn keep_overview(&self, warn: impl Fn(remit_ledger::Error)) {
        let counting = self.known_ledgers.iter().map(|ledger| keep_counting(ledger, &warn));
        tokio::join!(join_all(counting), self.keep_doing_chores(&warn));
    }

    async fn keep_doing_chores(&self, warn: &impl Fn(remit_ledger::Error)) {
        loop {
            let outage = self.settings.temporal.connect().await.err().map(|_| Outage {
                service: "Temporal".into(),
                why: "It cannot be reached, so batches, payouts and retries wait".into(),
            });
            *self.temporal_outage.lock().expect("no holder panics") = outage;
            if let Ok(first) = self.first_ledger()
                && let Err(error) = first.delete_uploads_older_than(UPLOAD_KEPT).await
            {
                warn(error);
            }
            sleep(CHORES_PAUSE).await;
        }
    }
}

async fn keep_counting(ledger: &Ledger, warn: &impl Fn(remit_ledger::Error)) {
    let mut pause = COUNT_PAUSE_MIN;
    loop {
        let began = Instant::now();
        match ledger.count_volumes(pause).await {
            Ok(true) => {
                sleep(began.elapsed()).await;
                continue;
            }
            Ok(false) => {}
            Err(error) => warn(error),
        }
        // A pass that another worker has made costs nothing, which must not shorten the pause at once.
        pause = (began.elapsed() * COUNT_REST).max(pause / 2).clamp(COUNT_PAUSE_MIN, COUNT_PAUSE_MAX);
        sleep(pause).await;
    }
}
