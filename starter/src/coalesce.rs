//! Letting callers that wait at the same time share a workflow.
//!
//! Each source ledger has a lane, so one that is down holds up no other. A lane with nothing under
//! way sends at once. Otherwise callers gather until the batch before them has ended, or until
//! they are many enough or have waited long enough to be worth a batch beside it.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use remit_domain::{LedgerName, Request, State};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::{Error, Pack, batch, temporal::Temporal};

const BATCHES_AT_ONCE: usize = 4;
/// From this many on, the work on the rows outweighs the fixed cost of a workflow.
const CALLERS_WORTH_A_BATCH: usize = 128;
const QUEUE_TIME_MAX: Duration = Duration::from_millis(100);
/// Callers that were just answered tend to call again. The next batch waits this long for them.
const RETURN_TIME: Duration = Duration::from_millis(2);
const IDLE_TIME: Duration = Duration::from_secs(10);

type Reply = oneshot::Sender<Result<State, Error>>;

struct Caller {
    request: Request,
    reply: Reply,
    since: Instant,
}

#[derive(Clone)]
pub(crate) struct Coalescer {
    temporal: Arc<Temporal>,
    lanes: Arc<Mutex<HashMap<LedgerName, mpsc::UnboundedSender<Caller>>>>,
}

impl Coalescer {
    pub fn new(temporal: Arc<Temporal>) -> Self {
        Self { temporal, lanes: Arc::default() }
    }

    /// A state comes back only for a request that Temporal has accepted.
    pub async fn send(&self, request: Request) -> Result<State, Error> {
        self.join_lane(request).await.expect("a lane answers each of its callers")
    }

    fn join_lane(&self, request: Request) -> oneshot::Receiver<Result<State, Error>> {
        let (reply, answer) = oneshot::channel();
        let mut lanes = self.lanes.lock().expect("no holder panics");
        let lane = lanes.entry(request.ledger()).or_insert_with_key(|ledger| {
            let (lane, arrivals) = mpsc::unbounded_channel();
            tokio::spawn(self.clone().run_lane(ledger.clone(), arrivals));
            lane
        });
        lane.send(Caller { request, reply, since: Instant::now() }).ok();
        answer
    }

    async fn run_lane(self, ledger: LedgerName, mut arrivals: mpsc::UnboundedReceiver<Caller>) {
        let (mut queue, mut batches) = (VecDeque::<Caller>::new(), JoinSet::new());
        let (mut expected, mut expected_by) = (0, Instant::now());
        loop {
            queue.extend(std::iter::from_fn(|| arrivals.try_recv().ok()));
            let now = Instant::now();
            let send_at =
                queue.front().filter(|_| batches.len() < BATCHES_AT_ONCE).map(|first| match queue.len() {
                    count if count < expected && now < expected_by => expected_by,
                    count if batches.is_empty() || count >= CALLERS_WORTH_A_BATCH => now,
                    _ => first.since + QUEUE_TIME_MAX,
                });
            if send_at.is_some_and(|send_at| send_at <= now) {
                batches.spawn(send_batch(self.temporal.clone(), take_pack(&mut queue)));
                continue;
            }
            tokio::select! {
                Some(caller) = arrivals.recv() => queue.push_back(caller),
                Some(answered) = batches.join_next() => {
                    let answered = answered.expect("sending does not panic");
                    expected = if answered > 1 { queue.len() + answered } else { 0 };
                    expected_by = Instant::now() + RETURN_TIME;
                }
                () = sleep_until(send_at.unwrap_or(now + IDLE_TIME)) => {
                    let mut lanes = self.lanes.lock().expect("no holder panics");
                    if queue.is_empty() && batches.is_empty() && arrivals.is_empty() {
                        lanes.remove(&ledger);
                        return;
                    }
                }
            }
        }
    }
}

fn take_pack(queue: &mut VecDeque<Caller>) -> (Pack, Vec<Reply>) {
    let (mut pack, mut replies) = (Pack::default(), Vec::new());
    while !pack.is_full()
        && let Some(caller) = queue.pop_front()
    {
        pack.push(caller.request);
        replies.push(caller.reply);
    }
    (pack, replies)
}

/// Returns how many callers it answered. A batch that waits for a slow service goes on by itself
/// once its debits are made, so that it holds up no later one.
async fn send_batch(temporal: Arc<Temporal>, (pack, replies): (Pack, Vec<Reply>)) -> usize {
    let count = replies.len();
    let mut run = match batch::start(temporal, None, pack).await {
        Ok(run) => run,
        Err(error) => {
            replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone()))));
            return count;
        }
    };
    let mut replies: Vec<Option<Reply>> = replies.into_iter().map(Some).collect();
    let mut tell = move |place: usize, answer: Result<State, _>| {
        // A caller that has stopped waiting does not stop its transfer.
        if let Some(reply) = replies[place].take() {
            reply.send(answer.map_err(Error::from)).ok();
        }
    };
    while !run.is_debited() {
        run.answer_some(&mut tell).await;
    }
    let answered = count - run.unanswered();
    if answered < count {
        tokio::spawn(run.answer_all(tell));
    }
    answered
}
