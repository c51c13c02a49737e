//! Debiting a lane's rows in order, a turn at a time. Where a turn starts is in the ledger, and a debit
//! is safe to repeat, so any number of turns agree.
//!
//! Each page gets a first try, whose credits overlap the next page's debits. Rows that the try leaves
//! are due at once, and the workers hand them to Temporal. The try includes a fraud check by URL only
//! while that service keeps up, so that a slow one never holds up a turn.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, future::OptionFuture, stream};
use remit_domain::{BatchId, Debited, LedgerName, Origin, Request, Step, Time, Transfer};
use tokio::time::{sleep, timeout};

use super::{Fate, Lane, payment_hash};
use crate::{Cause, Error, Ledger, Ledgers, column};

pub(super) const TURN_TIME: Duration = Duration::from_secs(8);
/// A lane that nothing has moved for this long gets its workflow started again.
const LEASE: Duration = Duration::from_secs(10);
const STEPS_AT_ONCE: usize = 2;

/// A lane has at most this many rows that are debited, have not ended, and are neither at rest nor in review.
const MOVING_MAX: i64 = 4000;
/// Before a fraud service or a bank it has this many, or as many as that gets through in some seconds.
/// So rows do not queue until their deadline, and a stop finds most of them undebited.
const QUEUED_MIN: i64 = 100;
const QUEUED_GROWTH: i64 = 4;
const QUEUED_MEMORY: Duration = Duration::from_secs(10);
/// For a service that has slowed down since it was weighed.
const CHECK_TIME_MAX: Duration = Duration::from_secs(15);
/// Fewer rows are not worth a commit, unless they end their page.
const DEBIT_ROWS_MIN: usize = 25;
const PAUSE_MIN: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_millis(500);

struct Debits<'a> {
    ledgers: &'a Ledgers,
    source: &'a Ledger,
    lane: Lane,
    origin: Origin,
    began: Instant,
    /// The rest of the page at hand.
    page: VecDeque<Request>,
    load: Load,
}

/// Rows that have just been written.
#[derive(Default)]
struct Fresh {
    to_check: Vec<Transfer>,
    others: Vec<Transfer>,
}

#[derive(Default)]
struct Load {
    now: Time,
    moving: i64,
    /// Rows for an outside service that were debited lately.
    queued_lately: i64,
}

impl Ledgers {
    /// Does what a lane has to do, for a few seconds. Returns how many rows it has reached, or `None`
    /// once only a decision can give it more to do. `check` stores the fraud service's verdicts on
    /// some rows, and returns them.
    pub async fn carry_batch<F: Future<Output = Option<Vec<Transfer>>>>(
        &self,
        source: &LedgerName,
        batch: &BatchId,
        workflow: Option<&str>,
        check: impl Fn(Vec<Transfer>) -> F,
    ) -> Result<Option<i64>, Error> {
        let source = self.get(source)?;
        let mut lane = source.lane(batch).await?;
        if let Some(sealed) =
            lane.as_ref().filter(|lane| lane.needs_approval.is_none() && lane.stopped_at.is_none())
        {
            self.accept(sealed).await?;
            lane = source.lane(batch).await?;
        }
        let Some(lane) = lane else { return Ok(None) };
        if lane.may_debit && lane.debited < lane.rows {
            // A ledger that is down holds up no debit here. The lane does not rest until it is told.
            let (debited, _) =
                tokio::join!(self.debit_lane(source, lane.clone(), workflow, &check), self.spread(&lane));
            return debited.map(Some);
        }
        if !self.stop_rows(&lane, workflow).await? {
            return Ok(Some(lane.debited));
        }
        self.spread(&lane).await?;
        Ok(if source.rest_lane(&lane).await? { None } else { Some(lane.debited) })
    }

    async fn debit_lane<F: Future<Output = Option<Vec<Transfer>>>>(
        &self,
        source: &Ledger,
        lane: Lane,
        workflow: Option<&str>,
        check: &impl Fn(Vec<Transfer>) -> F,
    ) -> Result<i64, Error> {
        let (batch, began) = (Some(lane.batch.clone()), Instant::now());
        let origin =
            Origin { sender: lane.sender(), batch, workflow: workflow.map(Into::into), is_direct: true };
        let mut debits = Debits {
            ledgers: self,
            source,
            lane,
            origin,
            began,
            page: VecDeque::new(),
            load: Load::default(),
        };
        // An error waits for the credits that are under way.
        let mut error = None;
        let pages = stream::try_unfold(&mut debits, |debits| async {
            Ok(debits.next().await?.map(|rows| (rows, debits)))
        });
        pages
            .into_stream()
            .for_each_concurrent(STEPS_AT_ONCE, |rows| {
                let Fresh { to_check, others } =
                    rows.map_err(|failure| error = Some(failure)).unwrap_or_default();
                let checking = async move {
                    if !to_check.is_empty() {
                        let checked = timeout(CHECK_TIME_MAX, check(to_check.clone())).await;
                        self.advance(source, checked.ok().flatten().unwrap_or(to_check), workflow).await;
                    }
                };
                async move { _ = tokio::join!(checking, self.advance(source, others, workflow)) }
            })
            .await;
        match error {
            None | Some(Error { cause: Cause::BatchHalted, .. }) => Ok(debits.lane.debited),
            Some(error) => Err(error),
        }
    }
}

impl Debits<'_> {
    /// Debits the next rows, and returns those that it has written.
    async fn next(&mut self) -> Result<Option<Fresh>, Error> {
        if self.lane.debited >= self.lane.rows {
            return Ok(None);
        }
        if self.page.is_empty() {
            self.page = self.read_page(self.lane.debited).await?;
        }
        let mut pause = PAUSE_MIN;
        let count = loop {
            if self.began.elapsed() > TURN_TIME || !self.lane.may_debit {
                return Ok(None);
            }
            self.weigh().await?;
            match self.room() {
                count if count >= DEBIT_ROWS_MIN.min(self.page.len()) => break count,
                _ => sleep(pause).await,
            }
            pause = PAUSE_MAX.min(pause * 3 / 2);
        };
        let requests: Vec<_> = self.page.drain(..count).collect();
        let debited = self.lane.debited + i64::try_from(count).expect("a page is small");
        let ahead = (self.page.is_empty() && debited < self.lane.rows).then(|| self.read_page(debited));
        let debiting = self.ledgers.debit(&self.lane.ledger, &requests, &self.origin);
        let (answers, next_page) = tokio::join!(debiting, OptionFuture::from(ahead));
        let answers = answers?;
        self.note(&requests, &answers, debited).await?;
        // A page that could not be read is read again when its turn comes.
        self.page.extend(next_page.into_iter().flatten().flatten());

        let Load { now, moving, queued_lately } = self.load;
        // A row that an earlier turn wrote falls due by itself.
        let is_new = |row: &Transfer| self.lane.has_sent(row) && row.progress.created_at >= now;
        // Lately it has got through as many rows as now await it.
        let keeps_up = usize::try_from(queued_lately - 2 * moving).is_ok_and(|spare| spare >= count);
        let is_to_check = |row: &Transfer| keeps_up && row.progress.is_by_url(Step::CheckFraud);
        let (to_check, others) = answers.into_iter().flatten().filter(is_new).partition(is_to_check);
        Ok(Some(Fresh { to_check, others }))
    }

    async fn read_page(&self, from: i64) -> Result<VecDeque<Request>, Error> {
        Ok(self.source.read_page(&self.lane, from).await?.into_iter().map(|row| row.1).collect())
    }

    fn is_for_outside(&self, request: &Request) -> bool {
        let policy = &self.source.options.policy;
        policy.fraud.as_ref().is_some_and(|fraud| fraud.covers(request.amount))
            || policy.rails.keys().any(|rail| request.target_account_id.is_in(rail))
    }

    /// How many of the page's rows may be debited now.
    fn room(&self) -> usize {
        let Load { moving, queued_lately, .. } = self.load;
        let mut queue_room = QUEUED_MIN.max(QUEUED_GROWTH * (queued_lately - moving)) - moving;
        let fits = |request: &&Request| {
            !self.is_for_outside(request) || {
                queue_room -= 1;
                queue_room >= 0
            }
        };
        self.page.iter().take((MOVING_MAX - moving).try_into().unwrap_or(0)).take_while(fits).count()
    }

    async fn weigh(&mut self) -> Result<(), Error> {
        let has_queue = self.page.iter().any(|request| self.is_for_outside(request));
        let batch = &*self.lane.batch;
        let read = self.source.transact(async |tx| {
            tx.plan_for_churn().await?;
            let query = sqlx::query!(
                r#"SELECT may_debit,
                    (SELECT count(*) FROM (SELECT FROM remit.open_transfers
                        WHERE batch = $1 AND (awaits = 'clock') = false AND review_since IS NULL LIMIT $2) moving) AS "moving!",
                    (SELECT count(*) FROM (SELECT FROM remit.transfers
                        WHERE batch = $1 AND created_at > $3 AND controls IS NOT NULL LIMIT $4) queued) AS "queued_lately!"
                FROM remit.batch_lanes WHERE batch = $1"#,
                batch,
                MOVING_MAX,
                tx.now - QUEUED_MEMORY,
                if has_queue { 2 * MOVING_MAX } else { 0 },
            );
            let row = query.fetch_one(&mut *tx.db).await?;
            Ok((row.may_debit, Load { now: tx.now, moving: row.moving, queued_lately: row.queued_lately }))
        });
        (self.lane.may_debit, self.load) = read.await?;
        Ok(())
    }

    /// Stores that these debits have answered, and which of the rows are not the batch's own.
    async fn note(&mut self, requests: &[Request], answers: &[Debited], debited: i64) -> Result<(), Error> {
        let strays = requests.iter().zip(answers).filter_map(|(request, answer)| match answer {
            Ok(row) if self.lane.has_sent(row) => None,
            Ok(row) => Some((row.request.id().to_string(), false, payment_hash(request))),
            Err(conflict) => Some((conflict.id.to_string(), true, payment_hash(request))),
        });
        let (strays, batch): (Vec<_>, _) = (strays.collect(), &*self.lane.batch);
        let note = self.source.transact(async |tx| {
            let query = sqlx::query!(
                "WITH strays AS (
                    INSERT INTO remit.batch_strays (batch, id, is_conflict, payment)
                    SELECT $1, id, is_conflict, payment
                    FROM unnest($2::text[], $3::boolean[], $4::bigint[]) stray (id, is_conflict, payment) ON CONFLICT DO NOTHING
                ) UPDATE remit.batch_lanes SET debited = greatest(debited, $5), due_at = $6 WHERE batch = $1",
                batch,
                &column(&strays, |stray| stray.0.clone()),
                &column(&strays, |stray| stray.1),
                &column(&strays, |stray| stray.2),
                debited,
                tx.now + LEASE,
            );
            Ok(query.execute(&mut *tx.db).await?)
        });
        note.await?;
        self.lane.debited = debited;
        Ok(())
    }
}

impl Ledger {
    /// Takes the lanes whose workflows must be started, so that no other worker does for a while.
    pub async fn claim_due_lanes(&self) -> Result<Vec<BatchId>, Error> {
        self.on_connection(async |db, _| {
            let query = sqlx::query_scalar!(
                "UPDATE remit.batch_lanes SET due_at = now() + $1::float8 * interval '1 second' WHERE batch = ANY(ARRAY(
                    SELECT batch FROM remit.batch_lanes WHERE due_at <= now() ORDER BY due_at LIMIT 100
                    FOR NO KEY UPDATE SKIP LOCKED))
                RETURNING batch",
                LEASE.as_secs_f64(),
            );
            query.fetch_all(db).await?.into_iter().map(|batch| Ok(batch.try_into()?)).collect()
        })
        .await
    }

    /// A worker may have died between a debit and its note, and no later turn of a stopped lane repeats it.
    pub(super) async fn note_last_debits(&self, lane: &Lane) -> Result<(), Error> {
        if lane.is_from_first_release || lane.debited >= lane.rows {
            return Ok(());
        }
        let fates = (lane.debited + 1..).zip(self.fates(lane, lane.debited).await?);
        let sent = fates.filter(|(_, (_, fate))| matches!(fate, Fate::Paid | Fate::Sent(_)));
        let Some(debited) = sent.map(|(count, _)| count).max() else { return Ok(()) };
        self.transact(async |tx| {
            let query = sqlx::query!(
                "UPDATE remit.batch_lanes SET debited = greatest(debited, $2) WHERE batch = $1",
                &*lane.batch,
                debited,
            );
            query.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }

    /// Notes that the lane has nothing to do, unless a decision has just given it something.
    async fn rest_lane(&self, lane: &Lane) -> Result<bool, Error> {
        self.transact(async |tx| {
            let query = sqlx::query!(
                "UPDATE remit.batch_lanes SET due_at = NULL
                WHERE batch = $1 AND NOT (may_debit AND debited < rows) AND (stopped_at IS NOT NULL) = $2 AND has_pages = $3
                    AND is_paused = $4 AND is_approved = $5",
                &*lane.batch,
                lane.stopped_at.is_some(),
                lane.has_pages,
                lane.is_paused,
                lane.is_approved,
            );
            Ok(query.execute(&mut *tx.db).await?.rows_affected() > 0)
        })
        .await
    }
}
