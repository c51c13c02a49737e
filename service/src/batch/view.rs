//! How a batch stands. This reads no row that has ended, so it is cheap to ask again and again.

use std::{cmp::Reverse, sync::atomic::Ordering::Relaxed, time::Duration};

use futures::future::{join_all, try_join_all};
use remit_domain::{BatchId, LedgerName, Note, Time};
use remit_ledger::{BatchDecision, Lane, LaneFilter, OpenRows};
use serde::Serialize;
use tokio::time::{Instant, sleep};
use utoipa::ToSchema;

use crate::{Caller, Cursor, Error, Page, Permission, Result, Service, Totals, page::place};

const POLL_PAUSE_MIN: Duration = Duration::from_millis(20);
const POLL_PAUSE_MAX: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BatchStatus {
    /// Not every source ledger has its rows. It moves nothing until its file is sent again.
    Incomplete,
    /// Two different files were sent under its id, from different ledgers. It cannot be approved or resumed.
    Mixed,
    /// No worker has taken it up yet.
    Queued,
    AwaitsApproval,
    Running,
    Paused,
    /// Its last rows wait for a person or a time.
    Waiting,
    /// It has been cancelled, and some rows have yet to end.
    Stopping,
    Stopped,
    /// Every row has ended, paid or not.
    Finished,
    /// A source ledger cannot be read.
    Unknown,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Batch {
    pub batch: BatchId,
    pub status: BatchStatus,
    pub rows: i64,
    /// Of the whole file. Empty for a batch that only release 0.1 has sent.
    pub totals_minor: Totals,
    /// The rows that it has come to. Those that are in none of the next three counts have ended.
    pub reached: i64,
    pub under_way: i64,
    pub in_review: i64,
    /// At a hold or a delay.
    pub waiting: i64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub sent_by: Note,
    #[serde(skip)]
    pub sender_verified: bool,
    /// The source ledgers.
    pub ledgers: Vec<LedgerName>,
    pub decisions: Vec<BatchDecision>,
    #[serde(skip)]
    pub(super) lanes: Vec<Lane>,
    /// Why a lane is missing.
    #[serde(skip)]
    pub outage: Option<remit_ledger::Error>,
}

impl Batch {
    pub fn open(&self) -> i64 {
        self.under_way + self.in_review + self.waiting
    }

    pub fn ended(&self) -> i64 {
        (self.reached - self.open()).max(0)
    }

    /// Whether only a person or the clock can move it on.
    pub fn is_at_rest(&self) -> bool {
        match self.status {
            BatchStatus::Queued | BatchStatus::Running | BatchStatus::Unknown => false,
            BatchStatus::Stopping => self.under_way + self.waiting == 0 && self.is_stopped(),
            _ => true,
        }
    }

    /// Whether every source ledger is known to have the stop.
    pub fn is_stopped(&self) -> bool {
        self.outage.is_none() && self.lanes.iter().all(|lane| lane.stopped_at.is_some())
    }

    /// Whether different files have its id. Each source ledger can refuse only the second that it sees.
    pub fn is_mixed(&self) -> bool {
        self.lanes.iter().any(|lane| lane.fingerprint != self.lanes[0].fingerprint)
    }

    /// Whether release 0.1 may have left rows of it queued in Temporal, where no stop reaches them.
    pub fn may_have_queued_rows(&self) -> bool {
        self.lanes.iter().any(|lane| lane.is_from_first_release && lane.debited < lane.rows)
    }

    fn weigh(&self) -> BatchStatus {
        let any = |holds: fn(&Lane) -> bool| self.lanes.iter().any(holds);
        let has_unsent_rows = self.reached < self.rows;
        match () {
            () if self.outage.is_some() => BatchStatus::Unknown,
            () if self.is_stopped() && self.open() == 0 => BatchStatus::Stopped,
            () if any(|lane| lane.stopped_at.is_some()) => BatchStatus::Stopping,
            () if !has_unsent_rows && self.open() == 0 => BatchStatus::Finished,
            () if !has_unsent_rows && self.under_way == 0 => BatchStatus::Waiting,
            () if !has_unsent_rows => BatchStatus::Running,
            () if self.is_mixed() && !any(|lane| lane.may_debit && lane.debited < lane.rows) => {
                BatchStatus::Mixed
            }
            () if self.lanes.len() < self.ledgers.len() || any(|lane| !lane.has_pages) => {
                BatchStatus::Incomplete
            }
            () if any(|lane| lane.needs_approval == Some(true) && !lane.is_approved) => {
                BatchStatus::AwaitsApproval
            }
            () if any(|lane| lane.is_paused) => BatchStatus::Paused,
            () if any(|lane| lane.needs_approval.is_none()) => BatchStatus::Queued,
            () => BatchStatus::Running,
        }
    }
}

impl Service {
    pub async fn batch(&self, caller: &Caller, id: &BatchId) -> Result<Batch> {
        caller.require(Permission::Read)?;
        self.find_batch(id).await
    }

    /// Newest first. A page may be short although another follows.
    pub async fn batches(
        &self,
        caller: &Caller,
        filter: LaneFilter,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<Batch>> {
        caller.require(Permission::Read)?;
        let (before, ledgers) = (place(after, limit)?, Vec::from_iter(self.ledgers()?.iter()));
        let found = ledgers.iter().map(|ledger| ledger.list_batches(filter, before.as_ref(), limit + 1));
        let mut found = try_join_all(found).await?.concat();
        found.sort_by_key(|place| Reverse(place.clone()));
        let Page { data: found, next } = Page::of(found, limit, Clone::clone);
        let ids: Vec<_> = found.iter().map(|(_, id)| id).collect();
        let (mut lanes, mut data) =
            (try_join_all(ledgers.iter().map(|ledger| ledger.lanes(&ids))).await?.concat(), Vec::new());
        for id in ids {
            let own: Vec<_> = lanes.extract_if(.., |lane| lane.batch == *id).collect();
            if !own.is_empty() {
                data.push(self.assemble(id, own, Vec::new()).await?);
            }
        }
        data.retain(|batch| match filter {
            LaneFilter::All => true,
            LaneFilter::Paused => batch.status == BatchStatus::Paused,
            LaneFilter::AwaitsApproval => batch.status == BatchStatus::AwaitsApproval,
        });
        Ok(Page { data, next })
    }

    /// Follows a batch until it is at rest, or has not moved for `patience`, or `goes_on` says no.
    pub async fn follow_batch(
        &self,
        mut batch: Batch,
        patience: Duration,
        mut goes_on: impl FnMut(&Batch) -> bool,
    ) -> Batch {
        let Ok(_seat) = self.waiting_room.try_acquire() else { return batch };
        let (mut moved_at, mut pause) = (Instant::now(), POLL_PAUSE_MIN);
        while goes_on(&batch)
            && !batch.is_at_rest()
            && moved_at.elapsed() < patience
            && !self.is_stopping.load(Relaxed)
        {
            sleep(pause).await;
            let asked_at = Instant::now();
            let newer = self.reread_batch(&batch).await;
            if (newer.reached, newer.under_way) != (batch.reached, batch.under_way) && newer.outage.is_none()
            {
                moved_at = Instant::now();
            }
            // Watching takes a small share of the ledgers' time, however many rows are open.
            pause = (asked_at.elapsed() * 10)
                .max(moved_at.elapsed() / 4)
                .clamp(POLL_PAUSE_MIN * 3, POLL_PAUSE_MAX);
            batch = newer;
        }
        batch
    }

    /// How it stands now, or that this is unknown.
    pub async fn reread_batch(&self, batch: &Batch) -> Batch {
        self.read_batch(&batch.batch, &batch.ledgers).await.unwrap_or_else(|error| {
            let outage = if let Error::Ledger(outage) = error { Some(outage) } else { None };
            Batch { status: BatchStatus::Unknown, lanes: Vec::new(), outage, ..batch.clone() }
        })
    }

    pub(super) async fn find_batch(&self, id: &BatchId) -> Result<Batch> {
        let (lanes, outages) = self.find_lanes(id).await?;
        self.assemble(id, lanes, outages).await
    }

    pub(super) async fn read_batch(&self, id: &BatchId, ledgers: &[LedgerName]) -> Result<Batch> {
        let (lanes, outages) = self.read_lanes(id, ledgers).await;
        self.assemble(id, lanes, outages).await
    }

    /// The lanes that any ledger has under this id, and the errors of those that did not answer.
    pub(super) async fn find_lanes(&self, id: &BatchId) -> Result<(Vec<Lane>, Vec<remit_ledger::Error>)> {
        let names: Vec<_> = self.ledgers()?.iter().map(|ledger| ledger.name().clone()).collect();
        Ok(self.read_lanes(id, &names).await)
    }

    async fn read_lanes(
        &self,
        id: &BatchId,
        ledgers: &[LedgerName],
    ) -> (Vec<Lane>, Vec<remit_ledger::Error>) {
        let (mut lanes, mut outages) = (Vec::new(), Vec::new());
        for read in
            join_all(ledgers.iter().map(|name| async move { self.known_ledgers.get(name)?.lane(id).await }))
                .await
        {
            match read {
                Ok(lane) => lanes.extend(lane),
                Err(outage) => outages.push(outage),
            }
        }
        (lanes, outages)
    }

    async fn assemble(
        &self,
        id: &BatchId,
        lanes: Vec<Lane>,
        mut outages: Vec<remit_ledger::Error>,
    ) -> Result<Batch> {
        let Some(first) = lanes.first() else {
            return Err(outages.pop().map_or_else(|| Error::NoBatch { batch: id.clone() }, Into::into));
        };
        let mut ledgers: Vec<_> = lanes.iter().flat_map(|lane| lane.ledgers.clone()).collect();
        ledgers.sort();
        ledgers.dedup();
        // Release 0.1 did not store which other ledgers have a batch's rows.
        outages.retain(|outage| !first.has_pages || ledgers.contains(&outage.ledger));
        outages.extend(ledgers.iter().filter_map(|name| self.known_ledgers.get(name).err()));
        let mut open = OpenRows::default();
        for lane in &lanes {
            let own = self.known_ledgers.get(&lane.ledger)?.open_rows(&lane.batch).await?;
            open.under_way += own.under_way;
            open.in_review += own.in_review;
            open.waiting += own.waiting;
        }
        let mut files = Vec::<&Lane>::new();
        let mut totals = Totals::default();
        for lane in &lanes {
            if files.iter().all(|file| file.fingerprint != lane.fingerprint) {
                files.push(lane);
                for (currency, minor) in &lane.totals {
                    *totals.0.entry(*currency).or_default() += minor;
                }
            }
        }
        let mut batch = Batch {
            batch: first.batch.clone(),
            status: BatchStatus::Unknown,
            rows: files
                .iter()
                .map(|file| file.file_rows)
                .sum::<i64>()
                .max(lanes.iter().map(|lane| lane.rows).sum()),
            totals_minor: totals,
            reached: lanes.iter().map(|lane| lane.debited).sum(),
            under_way: open.under_way,
            in_review: open.in_review,
            waiting: open.waiting,
            created_at: first.created_at,
            sent_by: first.sender().name,
            sender_verified: first.sender().is_verified,
            ledgers,
            decisions: files.iter().flat_map(|file| file.decisions.clone()).collect(),
            outage: outages.pop(),
            lanes,
        };
        batch.status = batch.weigh();
        Ok(batch)
    }
}
