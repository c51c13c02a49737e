//! Rows that take a step side by side, and share the commits that store their decisions.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, stream};
use remit_domain::{CLAIM_RENEWAL, Decision, Step, Transfer, TransferId};
use remit_ledger::{Error, Ledger};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep, timeout_at},
};

/// A set that ends sooner than this never holds its rows: they are not due yet.
const FIRST_HOLD: Duration = Duration::from_secs(1);

type Entry = ((TransferId, Decision), oneshot::Sender<Transfer>);

pub(crate) struct Set<'a> {
    ledger: &'a Ledger,
    workflow: Option<&'a str>,
    step: Step,
    /// How long a decision waits for others to share its commit.
    gathering: Duration,
    ids: Vec<TransferId>,
    /// Each as it was last seen.
    rows: Mutex<HashMap<TransferId, Transfer>>,
    unfinished: AtomicUsize,
    entries: mpsc::UnboundedSender<Entry>,
    inbox: tokio::sync::Mutex<mpsc::UnboundedReceiver<Entry>>,
}

impl<'a> Set<'a> {
    pub fn new(
        ledger: &'a Ledger,
        workflow: Option<&'a str>,
        step: Step,
        gathering: Duration,
        rows: Vec<Transfer>,
    ) -> Self {
        let (entries, inbox) = mpsc::unbounded_channel();
        let ids = rows.iter().map(|row| row.request.id().clone()).collect::<Vec<_>>();
        let rows = Mutex::new(ids.iter().cloned().zip(rows).collect());
        Self {
            ledger,
            workflow,
            step,
            gathering,
            ids,
            rows,
            unfinished: 0.into(),
            entries,
            inbox: inbox.into(),
        }
    }

    /// Starts `work` for each row that is `wanted`, in order, as each gets its `turn`. Only one row
    /// of a set queues at a time, so a lone transfer does not wait for a whole batch. Returns
    /// all rows, in order.
    pub async fn run<T, Turn, Work>(
        &self,
        wanted: impl Fn(&Transfer) -> bool,
        turn: impl Fn(&Transfer) -> Turn,
        work: impl Fn(Transfer, T) -> Work,
    ) -> Result<Vec<Transfer>, Error>
    where
        Turn: Future<Output = T>,
        Work: Future<Output = ()>,
    {
        let mut seen = HashSet::new();
        let ids: Vec<_> = self.ids.iter().filter(|id| seen.insert(*id)).cloned().collect();
        self.unfinished.store(ids.len(), Relaxed);
        let started = stream::iter(ids).then(|id| {
            let row = Some(self.rows()[&id].clone()).filter(&wanted);
            let turn = row.as_ref().map(&turn);
            async move { Some((row?, turn?.await)) }
        });
        let working = started.for_each_concurrent(None, |started| {
            let work = started.map(|(row, turn)| work(row, turn));
            async move {
                if let Some(work) = work {
                    work.await;
                }
                self.unfinished.fetch_sub(1, Relaxed);
            }
        });
        tokio::select! {
            biased;
            () = working => {}
            Err(error) = self.store() => return Err(error),
            Err(error) = self.hold() => return Err(error),
        }
        let rows = self.rows();
        Ok(self.ids.iter().map(|id| rows[id].clone()).collect())
    }

    /// Returns the row once the decision is committed.
    pub async fn decide(&self, row: &Transfer, decision: Decision) -> Transfer {
        let (reply, stored) = oneshot::channel();
        self.entries.send(((row.request.id().clone(), decision), reply)).ok();
        stored.await.expect("the work is dropped when a commit fails")
    }

    async fn store(&self) -> Result<Infallible, Error> {
        let mut inbox = self.inbox.lock().await;
        loop {
            let mut group = Vec::new();
            inbox.recv_many(&mut group, usize::MAX).await;
            let until = Instant::now() + self.gathering;
            while group.len() < self.unfinished.load(Relaxed)
                && timeout_at(until, inbox.recv_many(&mut group, usize::MAX)).await.is_ok()
            {}
            let (decisions, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            let each = Vec::from_iter(decisions.iter().map(|(id, decision)| (id, decision)));
            let ruled = self.ledger.decide_each(&each, self.workflow).await?;
            let rows: Vec<_> = ruled.into_iter().map(|(row, _)| row).collect();
            let mut known = self.rows();
            for (((id, _), reply), row) in decisions.into_iter().zip(replies).zip(rows) {
                reply.send(row.clone()).ok();
                known.insert(id, row);
            }
        }
    }

    /// Keeps the rows that are still at the step from recovery, and learns of those that have left it.
    async fn hold(&self) -> Result<Infallible, Error> {
        sleep(FIRST_HOLD).await;
        loop {
            let is_at_step = |row: &Transfer| row.progress.step() == self.step;
            let ids: Vec<_> =
                self.rows().iter().filter(|(_, row)| is_at_step(row)).map(|(id, _)| id.clone()).collect();
            for left in self.ledger.hold(&ids, self.step).await?.into_iter().flatten() {
                // What a commit of this set has returned meanwhile may be newer.
                if let Some(row) = self.rows().get_mut(left.request.id()).filter(|row| is_at_step(row)) {
                    *row = left;
                }
            }
            sleep(CLAIM_RENEWAL).await;
        }
    }

    fn rows(&self) -> MutexGuard<'_, HashMap<TransferId, Transfer>> {
        self.rows.lock().expect("no holder panics")
    }
}
