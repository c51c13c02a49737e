//! Running the rows that are due: those whose gate has run out, those that a first try left, and those
//! that nothing has moved for a while.
//!
//! A gate that has run out is acted on here, with a first try at what follows. Everything else goes to
//! Temporal in sets. An extra run is always safe, and extra runs do not pile up: a claimed row is not due
//! again for a while, and the rows that await one thing have only a few sets under way.

use std::{collections::HashMap, future::pending, pin::pin, sync::Arc, time::Duration};

use remit_domain::{AWAITS_CLOCK, Action, Decision, LedgerName, Transfer};
use remit_ledger::{Ledger, Ledgers};
use remit_settings::Temporal;
use remit_starter::{Client, Pack};
use tokio::{
    sync::{Notify, OnceCell, Semaphore},
    time::sleep,
};

const LOOK_INTERVAL: Duration = Duration::from_millis(400);
const CLOCK_INTERVAL: Duration = Duration::from_secs(60);
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);
const SET_ROWS_MAX: u32 = 500;
/// A set that is held up waits for something slow, maybe for one row's sake. It then makes way for
/// new sets, and counts only against the larger bound. A set that waits for Temporal itself keeps its
/// place: more sets would only lengthen Temporal's queue, while rows that gather share one.
const NEW_SETS_AT_ONCE: usize = 3;
const SETS_AT_ONCE: usize = 40;
/// Gates are acted on without Temporal, so a set of them that takes this long is held up.
const EXPIRY_TIME: Duration = Duration::from_secs(2);
const SET_WAIT_MAX: Duration = Duration::from_secs(600);

struct Recovery {
    ledgers: Arc<Ledgers>,
    name: LedgerName,
    temporal: Temporal,
    client: OnceCell<Client>,
    turn_freed: Notify,
}

pub async fn run(ledgers: Arc<Ledgers>, name: LedgerName, temporal: Temporal) {
    let recovery =
        Arc::new(Recovery { ledgers, name, temporal, client: OnceCell::new(), turn_freed: Notify::new() });
    tokio::join!(run_due_rows(&recovery), watch_clock(recovery.ledger()));
}

async fn watch_clock(ledger: &Ledger) {
    loop {
        // The loop beside this one reports a ledger that is down.
        ledger.undo_clock_jump().await.ok();
        sleep(CLOCK_INTERVAL).await;
    }
}

async fn run_due_rows(recovery: &Arc<Recovery>) {
    let mut turns = HashMap::new();
    loop {
        match recovery.pass(&mut turns).await {
            Ok(true) => {}
            Ok(false) => tokio::select! {
                () = sleep(LOOK_INTERVAL) => {}
                () = recovery.ledger().rows_left() => {}
                () = recovery.turn_freed.notified() => {}
            },
            Err(error) => {
                tracing::warn!("the rows that are due will be looked for again: {error}");
                sleep(OUTAGE_PAUSE).await;
            }
        }
    }
}

impl Recovery {
    fn ledger(&self) -> &Ledger {
        self.ledgers.get(&self.name).expect("the name is from the settings")
    }

    /// Starts a set for each thing that is awaited and has a turn free. Returns whether it started any.
    async fn pass(
        self: &Arc<Self>,
        turns: &mut HashMap<String, [Arc<Semaphore>; 2]>,
    ) -> Result<bool, remit_ledger::Error> {
        let mut has_started = false;
        for awaits in self.ledger().awaited().await? {
            let bounds = || [NEW_SETS_AT_ONCE, SETS_AT_ONCE].map(|sets| Semaphore::new(sets).into());
            let turns = turns.entry(awaits.clone()).or_insert_with(bounds).clone();
            let [Ok(new_turn), Ok(turn)] = turns.map(Semaphore::try_acquire_owned) else { continue };
            let (this, rows) = (self.clone(), self.ledger().claim_due(&awaits, SET_ROWS_MAX).await?);
            if rows.is_empty() {
                continue;
            }
            has_started = true;
            tokio::spawn(async move {
                let held_up = Notify::new();
                let mut running = pin!(this.run_set(&awaits, rows, &held_up));
                let is_slow = tokio::select! {
                    () = &mut running => false,
                    () = held_up.notified() => true,
                    () = sleep(EXPIRY_TIME), if awaits == AWAITS_CLOCK => true,
                };
                drop(new_turn);
                this.turn_freed.notify_one();
                if is_slow {
                    running.await;
                }
                drop(turn);
            });
        }
        Ok(has_started)
    }

    async fn run_set(self: &Arc<Self>, awaits: &str, rows: Vec<Transfer>, held_up: &Notify) {
        let ran = if awaits == AWAITS_CLOCK {
            self.expire(rows).await
        } else {
            self.run_again(rows, held_up).await
        };
        if let Err(error) = ran {
            tracing::warn!(ledger = %self.name, "rows that are due will be tried again: {error:#}");
            sleep(OUTAGE_PAUSE).await;
        }
    }

    async fn expire(self: &Arc<Self>, rows: Vec<Transfer>) -> anyhow::Result<()> {
        let (ledger, ids) = (self.ledger(), Vec::from_iter(rows.iter().map(|row| row.request.id().clone())));
        let ruled = ledger.decide(&ids, &Decision::automatic(Action::Expire, ""), None).await?;
        let mut rows =
            self.ledgers.advance(ledger, ruled.into_iter().map(|(row, _)| row).collect(), None).await;
        rows.retain(|row| row.progress.step().rests());
        ledger.let_rest(&rows).await?;
        // One that came through Temporal and still waits may have lost its workflow. Gates that run
        // out meanwhile must not wait for Temporal.
        rows.retain(|row| !row.progress.is_direct);
        let this = self.clone();
        tokio::spawn(async move { this.run_again(rows, &Notify::new()).await });
        Ok(())
    }

    /// Tells `held_up` once the rows wait for something other than Temporal.
    async fn run_again(&self, rows: Vec<Transfer>, held_up: &Notify) -> anyhow::Result<()> {
        for row in rows.iter().filter(|row| !row.progress.is_direct) {
            tracing::info!(ledger = %self.name, transaction_id = %row.request.id(), "overdue; running it again");
        }
        for pack in Pack::all(rows.into_iter().map(|row| row.request)) {
            let client =
                self.client.get_or_try_init(|| Client::connect(&self.temporal, SET_WAIT_MAX)).await?;
            let run = client.start_batch(None, pack).await?;
            let watching = async {
                run.held_up().await;
                held_up.notify_one();
                pending().await
            };
            tokio::select! {
                () = run.closed() => {}
                () = watching => {}
            }
        }
        Ok(())
    }
}
