//! Sending a plan's rows, in passes, until each has an ending or nothing more can be done.
//!
//! Each source ledger has a lane of its own. A lane starts its next workflow once the ledger shows
//! the debits of the one before, so an account's rows are decided in the file's order while the
//! credits of earlier rows go on beside them.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures::future::join_all;
use indicatif::{ProgressBar, ProgressStyle};
use remit_domain::{RequestError, State, Status, TransferId};
use remit_ledger::Ledger;
use remit_starter::{Client, Pack};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use super::plan::{Plan, Row};
use crate::{context::Context, output};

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
    pub error: Option<anyhow::Error>,
}

type Answers = (Vec<usize>, Vec<Result<State, RequestError>>);

struct Sender<'a> {
    context: &'a Context,
    client: &'a Client,
    plan: &'a Plan,
    outcomes: RefCell<Vec<Outcome>>,
    progressed_at: Cell<Instant>,
    bar: ProgressBar,
}

pub async fn send(context: &Context, client: &Client, plan: &Plan, sources: &[usize]) -> Sent {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} rows, {eta} left")
        .expect("the template is valid");
    let sender = Sender {
        context,
        client,
        plan,
        outcomes: vec![Outcome::default(); plan.rows()].into(),
        progressed_at: Instant::now().into(),
        bar: ProgressBar::new(plan.rows() as u64).with_style(style),
    };
    if !client.has_worker().await {
        context.say_no_worker();
    }
    let error = tokio::select! {
        lanes = join_all(sources.iter().map(|source| sender.run_lane(*source))) => lanes.into_iter().find_map(Result::err),
        _ = tokio::signal::ctrl_c() => {
            sender.bar.suspend(|| eprintln!("Stopped sending."));
            None
        }
    };
    sender.bar.finish_and_clear();
    Sent { outcomes: sender.outcomes.into_inner(), error }
}

impl Sender<'_> {
    async fn run_lane(&self, source: usize) -> anyhow::Result<()> {
        let ledger = self.context.known_ledgers.get(&self.plan.sources[source].0)?;
        let is_unsettled = |place: usize| {
            usize::from(self.plan.source_places[place]) == source && !self.outcomes.borrow()[place].is_settled
        };
        loop {
            let mut batches = JoinSet::new();
            let passed = self.pass(ledger, &is_unsettled, &mut batches).await;
            while let Some(answers) = batches.join_next().await {
                self.learn(answers?);
            }
            if !(0..self.plan.rows()).any(is_unsettled)
                || self.progressed_at.get().elapsed() > self.context.wait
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
    ) -> anyhow::Result<()> {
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
                    Some(answers) = batches.join_next() => self.learn(answers?),
                    () = sleep(DEBIT_POLL) => {}
                }
            }
            if batches.len() == BATCHES_AT_ONCE {
                self.learn(batches.join_next().await.expect("some are running")?);
            }
            // From here on they may have been sent, whatever the call returns.
            for place in &places {
                self.outcomes.borrow_mut()[*place].status.get_or_insert(Status::Pending);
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
    ) -> anyhow::Result<(Vec<usize>, Pack, Option<TransferId>)> {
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
                    self.outcomes.borrow_mut()[place].is_from_elsewhere =
                        row.batch.as_ref() != Some(&self.plan.id);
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
        let outcome = &mut self.outcomes.borrow_mut()[place];
        let before = *outcome;
        (outcome.status, outcome.reason, outcome.is_settled) = match state {
            Ok(state) => (
                Some(state.status),
                output::reason_or_step(state),
                state.status.has_ended() || state.waits_for_a_person(),
            ),
            // Only a worker that lacks the ledger says this of a row that was seen stored.
            Err(RequestError::InvalidRequest(_)) if before.reason.is_some() => return,
            Err(refused) => (None, Some(refused.code()), true),
        };
        if *outcome != before {
            self.progressed_at.set(Instant::now());
        }
        if outcome.is_settled && !before.is_settled {
            self.bar.inc(1);
        }
    }
}
