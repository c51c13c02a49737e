//! Waiting for the answers of a batch.
//!
//! A batch closes only when its slowest fraud check or payout has answered. So one that is taking
//! long has its rows read beside it, and each is answered as soon as it is settled.

use std::{sync::Arc, time::Duration};

use remit_domain::{Request, RequestError, State, Status, Step};
use remit_workflows::{Batch, Json, MoneyTransferBatch, ReadTransfers, RowResult};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::temporal::{Handle, Temporal, closed, pauses};

/// A batch of plain rows has closed by then.
const READ_PAUSE_FIRST: Duration = Duration::from_secs(1);
const READ_PAUSE_MAX: Duration = Duration::from_secs(4);
const READ_TIMEOUT: Duration = Duration::from_secs(20);
const LOOK_PAUSE_FIRST: Duration = Duration::from_millis(700);
const LOOK_PAUSE_MAX: Duration = Duration::from_secs(20);

type Answer = Result<State, RequestError>;

/// A batch that Temporal has accepted.
pub struct BatchRun {
    handle: Handle<MoneyTransferBatch>,
    temporal: Arc<Temporal>,
    /// The rows that have not been answered, in order.
    open: Vec<Open>,
    give_up_at: Instant,
    pauses: Box<dyn Iterator<Item = Duration> + Send + Sync>,
}

struct Open {
    place: usize,
    request: Request,
    latest: RowResult,
}

impl BatchRun {
    pub(crate) fn new(
        handle: Handle<MoneyTransferBatch>,
        temporal: Arc<Temporal>,
        requests: Vec<Request>,
    ) -> Self {
        let open = |(place, request)| Open { place, request, latest: RowResult::default() };
        Self {
            handle,
            give_up_at: Instant::now() + temporal.wait,
            temporal,
            open: requests.into_iter().enumerate().map(open).collect(),
            pauses: Box::new(pauses(READ_PAUSE_FIRST, READ_PAUSE_MAX)),
        }
    }

    /// The state of each transfer, in order. If the batch outlasts the wait or is terminated, each
    /// is as it was last read, and one that was never read is pending.
    pub async fn states(self) -> Vec<Answer> {
        let mut answers = vec![None; self.open.len()];
        self.answer_all(|place, answer| answers[place] = Some(answer)).await;
        answers.into_iter().flatten().collect()
    }

    /// Returns when the batch has closed or outlasted the wait, and asks nothing about its rows.
    pub async fn closed(&self) {
        timeout_at(self.give_up_at, closed(&self.handle)).await.ok();
    }

    /// Returns once it waits for something other than Temporal, such as an account or a service.
    pub async fn held_up(&self) {
        // One look may fall within a quick step. The looks thin out, so that they spare a slow Temporal.
        let mut was_queued = true;
        for pause in pauses(LOOK_PAUSE_FIRST, LOOK_PAUSE_MAX) {
            sleep(pause).await;
            let is_queued = self.is_queued().await;
            if !was_queued && !is_queued {
                return;
            }
            was_queued = is_queued;
        }
    }

    /// Whether it waits for Temporal to give it to a worker. It does if Temporal cannot say.
    async fn is_queued(&self) -> bool {
        let description = self.handle.describe(Default::default()).await;
        description.ok().is_none_or(|description| description.raw().pending_workflow_task.is_some())
    }

    pub(crate) fn unanswered(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn is_debited(&self) -> bool {
        self.open.iter().all(|open| open.latest.row.is_some())
    }

    pub(crate) async fn answer_all(mut self, mut tell: impl FnMut(usize, Answer)) {
        while !self.open.is_empty() {
            self.answer_some(&mut tell).await;
        }
    }

    /// Waits for the next news, and tells the place and the answer of each row that it settles.
    pub(crate) async fn answer_some(&mut self, tell: &mut impl FnMut(usize, Answer)) {
        let pause = self.pauses.next().expect("the pauses have no end");
        let reading = async {
            sleep(pause).await;
            self.read().await
        };
        let (is_last, results) = tokio::select! {
            biased;
            closed = timeout_at(self.give_up_at, closed(&self.handle)) => {
                let results = closed.ok().and_then(Result::ok).map(|Json(results)| results);
                (true, results.map(|mut all| self.open.iter().map(|open| std::mem::take(&mut all[open.place])).collect()))
            }
            results = reading => (false, results),
        };
        self.learn(results);
        self.tell_where(tell, |result| !result.is_abridged && (is_last || is_settled(result)));
        // Each read has room for at least one more row. If none answers, the status is still true.
        while is_last && !self.open.is_empty() {
            let (before, results) = (self.open.len(), self.read().await);
            self.learn(results);
            self.tell_where(tell, |result| !result.is_abridged);
            let is_stuck = self.open.len() == before;
            self.tell_where(tell, |_| is_stuck);
        }
    }

    fn learn(&mut self, results: Option<Vec<RowResult>>) {
        for (open, result) in self.open.iter_mut().zip(results.into_iter().flatten()) {
            if result.row.is_some() || open.latest.row.is_none() {
                open.latest = result;
            }
        }
    }

    fn tell_where(&mut self, tell: &mut impl FnMut(usize, Answer), is_ready: impl Fn(&RowResult) -> bool) {
        for Open { place, request, latest } in self.open.extract_if(.., |open| is_ready(&open.latest)) {
            tell(place, latest.into_state(request));
        }
    }

    async fn read(&self) -> Option<Vec<RowResult>> {
        let about = format!("Read {} transfers", self.open.len());
        let mut options = self.temporal.start_options(format!("read-{}", uuid::Uuid::now_v7()), about);
        options.execution_timeout = Some(READ_TIMEOUT);
        let transfers = self.open.iter().map(|open| &open.request).collect();
        let input = Json(Batch { batch_id: None, transfers }).raw();
        let run = self.temporal.client.start_workflow(ReadTransfers::run, input, options).await.ok()?;
        Some(timeout(READ_TIMEOUT, closed(&run)).await.ok()?.ok()?.0)
    }
}

/// Whether the batch will do no more for this row.
fn is_settled(result: &RowResult) -> bool {
    result.refused.is_some()
        || result.row.as_ref().is_some_and(|row| {
            row.status() == Status::ManualReview
                || matches!(row.step(), Step::Done | Step::Hold | Step::Delay)
        })
}
