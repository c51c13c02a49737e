//! Sending a plan's rows, in passes, until each has an ending or nothing more can be done.
//!
//! Each source ledger has a lane of its own. A lane starts its next workflow once the ledger shows
//! the debits of the one before, so an account's rows are decided in the file's order while the
//! credits of earlier rows go on beside them.

use std::{
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use futures::future::join_all;
use remit_domain::{RequestError, State, Status, TransferId};
use remit_ledger::Ledger;
use remit_starter::{Client, Pack};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use super::plan::{Plan, Row};
use crate::{Error, Result, Service, reason_or_step};

const BATCHES_AT_ONCE: usize = 3;
const DEBIT_POLL: Duration = Duration::from_millis(4);
const PASS_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outcome {
    /// `None` for a row that has not been sent, or that was refused.
    pub status: Option<Status>,
    pub reason: Option<&'static str>,
    /// Nothing that this command can do will change it.
    is_settled: bool,
    /// Its own id had been sent outside this batch, so this batch moved nothing for it.
    pub is_from_elsewhere: bool,
}

pub struct Sent {
    pub outcomes: Vec<Outcome>,
    pub error: Option<Error>,
}

type Answers = (Vec<usize>, Vec<Result<State, RequestError>>);

struct Sender<'a> {
    service: &'a Service,
    client: &'a Client,
    plan: &'a Plan,
    outcomes: Mutex<Vec<Outcome>>,
    progressed_at: Mutex<Instant>,
    settled: &'a (dyn Fn() + Sync),
}

pub async fn send(
    service: &Service,
    client: &Client,
    plan: &Plan,
    sources: &[usize],
    settled: &(dyn Fn() + Sync),
    stop: impl Future<Output = ()>,
) -> Sent {
    let sender = Sender {
        service,
        client,
        plan,
        outcomes: vec![Outcome::default(); plan.rows()].into(),
        progressed_at: Instant::now().into(),
        settled,
    };
    let error = tokio::select! {
        lanes = join_all(sources.iter().map(|source| sender.run_lane(*source))) => lanes.into_iter().find_map(Result::err),
        () = stop => None,
    };
    Sent { outcomes: std::mem::take(&mut lock(&sender.outcomes)), error }
}

impl Sender<'_> {
    async fn run_lane(&self, source: usize) -> Result<()> {
        let ledger = self.service.known_ledgers.get(&self.plan.sources[source].0)?;
        let is_unsettled = |place: usize| {
            usize::from(self.plan.source_places[place]) == source && !lock(&self.outcomes)[place].is_settled
        };
        loop {
            let mut batches = JoinSet::new();
            let passed = self.pass(ledger, &is_unsettled, &mut batches).await;
            while let Some(answers) = batches.join_next().await {
                self.learn(answers.expect("waiting does not panic"));
            }
            if !(0..self.plan.rows()).any(is_unsettled)
                || lock(&self.progressed_at).elapsed() > self.service.wait
            {
                return passed;
            }
            sleep(PASS_PAUSE).await;
        }
    }

    /// Goes through the rows once. It ends early if a batch's debits are not seen, since going on
    /// would decide later rows before them.
    async fn pass(
        &self,
        ledger: &Ledger,
        is_unsettled: &impl Fn(usize) -> bool,
        batches: &mut JoinSet<Answers>,
    ) -> Result<()> {
        let mut rows = self.plan.spool.rows_where::<Row>(is_unsettled).peekable();
        let mut awaited_debit: Option<TransferId> = None;
        while rows.peek().is_some() {
            let (places, pack, last_new) = self.next_pack(ledger, &mut rows).await?;
            if places.is_empty() {
                continue;
            }
            while let Some(id) = &awaited_debit {
                let were_running = !batches.is_empty();
                if ledger.find(&[id]).await?[0].is_some() {
                    break;
                } else if !were_running {
                    return Ok(());
                }
                tokio::select! {
                    Some(answers) = batches.join_next() => self.learn(answers.expect("waiting does not panic")),
                    () = sleep(DEBIT_POLL) => {}
                }
            }
            if batches.len() == BATCHES_AT_ONCE {
                self.learn(
                    batches.join_next().await.expect("some are running").expect("waiting does not panic"),
                );
            }
            // From here on they may have been sent, whatever the call returns.
            for place in &places {
                lock(&self.outcomes)[*place].status.get_or_insert(Status::Pending);
            }
            let run = self.client.start_batch(Some(&self.plan.id), pack).await?;
            batches.spawn(async move { (places, run.states().await) });
            awaited_debit = last_new;
        }
        Ok(())
    }

    /// The next rows that need a run, their places, and the id of the last one that has no row yet.
    async fn next_pack(
        &self,
        ledger: &Ledger,
        rows: &mut impl Iterator<Item = std::io::Result<(usize, Row)>>,
    ) -> Result<(Vec<usize>, Pack, Option<TransferId>)> {
        let (mut read_places, mut read) = (Vec::new(), Pack::default());
        while !read.is_full()
            && let Some((place, row)) = rows.next().transpose()?
        {
            read_places.push(place);
            read.push(row.request);
        }
        let stored =
            ledger.find(&read.requests().iter().map(|request| request.id()).collect::<Vec<_>>()).await?;
        let (mut places, mut pack, mut last_new) = (Vec::new(), Pack::default(), None);
        for ((place, request), stored) in read_places.into_iter().zip(read.into_requests()).zip(stored) {
            let needs_a_run = match stored {
                None => {
                    last_new = Some(request.id().clone());
                    true
                }
                Some(row) => {
                    lock(&self.outcomes)[place].is_from_elsewhere = row.batch.as_ref() != Some(&self.plan.id);
                    let state = request.same_as(&row.request).map(|()| State::from(row)).map_err(Into::into);
                    self.note(place, &state);
                    // A row that waits has a workflow of its own, or recovery gives it one.
                    state.is_ok_and(|state| !state.status.has_ended() && !state.current_step.waits())
                }
            };
            if needs_a_run {
                places.push(place);
                pack.push(request);
            }
        }
        Ok((places, pack, last_new))
    }

    fn learn(&self, (places, states): Answers) {
        for (place, state) in
            places.into_iter().zip(states).filter(|(_, state)| state.as_ref().map_or(true, State::has_row))
        {
            self.note(place, &state);
        }
    }

    fn note(&self, place: usize, state: &Result<State, RequestError>) {
        let outcome = &mut lock(&self.outcomes)[place];
        let before = *outcome;
        (outcome.status, outcome.reason, outcome.is_settled) = match state {
            Ok(state) => (
                Some(state.status),
                reason_or_step(state),
                state.status.has_ended() || state.waits_for_a_person(),
            ),
            // Only a worker that lacks the ledger says this of a row that was seen stored.
            Err(RequestError::InvalidRequest(_)) if before.reason.is_some() => return,
            Err(refused) => (None, Some(refused.code()), true),
        };
        if *outcome != before {
            *lock(&self.progressed_at) = Instant::now();
        }
        if outcome.is_settled && !before.is_settled {
            (self.settled)();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}
