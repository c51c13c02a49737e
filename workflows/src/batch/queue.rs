//! Asking a service on a task queue about many rows, with a bare activity for each.
//!
//! Only a window of them is scheduled at once, which grows and shrinks to about what the service
//! answers in two seconds. So other callers never queue behind a whole batch, and a payout is
//! claimed only shortly before it is sent. Each round stores its answers and the next claims in one
//! commit.

use std::{
    collections::{BTreeMap, VecDeque},
    future::{pending, poll_fn},
    pin::pin,
    task::Poll,
    time::Duration,
};

use futures::{
    FutureExt,
    future::{Either, select},
};
use remit_domain::{Action, CLAIM_RENEWAL, Decision, Service, Step};
use temporalio_sdk::WorkflowCancellationToken;

use super::{lane::Lane, row::Row};
use crate::{
    Json,
    activities::{Decisions, Holding, Rows, Steps},
    calls::{Call, Retry, Unknown, now, timer},
    outside::{self, Reply},
};

const WINDOW_MIN: usize = 16;
const WINDOW_MAX: usize = 128;
/// How long an answer waits for others to share its commit.
const GATHERING: Duration = Duration::from_secs(1);
/// Sooner than any row is due.
const FIRST_HOLD: Duration = Duration::from_secs(3);
const STORE_TIME: Duration = Duration::from_secs(300);
/// Well within Temporal's limit. What is left by then comes due, and another run takes it.
const EVENTS_MAX: u32 = 20_000;

/// A check that was given up on, and may still be denied.
pub(super) struct Late<'a> {
    pub row: Row,
    pub reply: Reply<'a>,
}

struct Asked<'a> {
    index: usize,
    token: WorkflowCancellationToken,
    reply: Reply<'a>,
}

enum Woke {
    Answered,
    ToHold,
    Silence,
}

type Answers = Vec<(usize, Decision)>;

impl Lane<'_> {
    pub async fn ask_on_queue(
        &self,
        step: Step,
        service: &Service,
        rows: &mut [Row],
        wanted: impl Fn(&Row) -> bool,
        sender: &str,
    ) -> Vec<Late<'_>> {
        // An id that is in the batch twice is asked about once.
        let (mut firsts, mut places) = (BTreeMap::new(), Vec::new());
        for (index, row) in rows.iter().enumerate().filter(|(_, row)| wanted(row)) {
            places.push((index, *firsts.entry(row.request.id().clone()).or_insert(index)));
        }
        let queued = places.iter().filter(|(index, first)| index == first).map(|(index, _)| *index).collect();
        let token = WorkflowCancellationToken::new();
        let unanswered = self.ask_in_rounds(step, service, rows, queued, sender, &token).await;
        token.cancel();
        for (index, first) in places.into_iter().filter(|(index, first)| index != first) {
            rows[index] = rows[first].twin_at(rows[index].place);
        }
        let late = unanswered.into_iter().filter(|_| step == Step::CheckFraud);
        late.map(|asked| Late { row: rows[asked.index].clone(), reply: asked.reply }).collect()
    }

    /// Returns the calls that are still out.
    async fn ask_in_rounds(
        &self,
        step: Step,
        service: &Service,
        rows: &mut [Row],
        mut queued: VecDeque<usize>,
        sender: &str,
        token: &WorkflowCancellationToken,
    ) -> Vec<Asked<'_>> {
        let (mut asked, mut answers, mut window) = (Vec::<Asked>::new(), Answers::new(), WINDOW_MIN);
        let claim = |index| (index, Decision::automatic(Action::Send { token: sender.into() }, ""));
        let is_wanted = |row: &Row| match step {
            Step::SendPayout => row.progress().may_send(sender, now(self.ctx)),
            _ => row.step() == Some(step),
        };
        let hold_timer = |pause| timer(self.ctx, pause, "Hold the rows", token);
        let mut to_hold = hold_timer(FIRST_HOLD);
        let mut silence = pin!(async {
            match step {
                Step::CheckFraud => outside::silence(self.ctx, service.timeout, token).await,
                _ => pending().await,
            }
        });
        let mut is_slow = false;
        loop {
            let fresh: Vec<usize> =
                queued.drain(..window.saturating_sub(asked.len()).min(queued.len())).collect();
            answers.extend(fresh.iter().copied().filter(|_| step == Step::SendPayout).map(claim));
            if self.store(rows, std::mem::take(&mut answers)).await.is_err() {
                return asked;
            }
            // A stopped payout is no longer sent.
            asked.extract_if(.., |call| !is_wanted(&rows[call.index])).for_each(|call| call.token.cancel());
            for index in fresh.into_iter().filter(|index| is_wanted(&rows[*index])) {
                let (row, token) = (&rows[index], token.child_token());
                let reply = outside::ask(self.ctx, step, (&row.request, row.progress()), &token);
                asked.push(Asked { index, token, reply });
            }
            if (asked.is_empty() && queued.is_empty()) || self.ctx.history_length() > EVENTS_MAX {
                return asked;
            }
            if std::mem::take(&mut is_slow) {
                self.go_on_meanwhile(rows).await;
            }
            let enough = if queued.is_empty() { 0 } else { asked.len() / 2 };
            let one_less = asked.len().saturating_sub(1);
            let answered = gather(&mut asked, &mut answers, one_less);
            let woke = match select(&mut to_hold, select(answered, &mut silence)).await {
                Either::Left(_) => Woke::ToHold,
                Either::Right((Either::Left(_), _)) => Woke::Answered,
                Either::Right((Either::Right(_), _)) => Woke::Silence,
            };
            match woke {
                Woke::Answered => {
                    is_slow = !self.gather_briefly(&mut asked, &mut answers, enough).await;
                    window = (if is_slow { window / 2 } else { window * 2 }).clamp(WINDOW_MIN, WINDOW_MAX);
                }
                Woke::ToHold => {
                    to_hold = hold_timer(CLAIM_RENEWAL);
                    let out = asked.iter().map(|call| call.index);
                    self.hold(step, rows, queued.iter().copied().chain(out.clone())).await;
                    queued.retain(|index| rows[*index].step() == Some(step));
                    answers.extend(out.filter(|_| step == Step::SendPayout).map(claim));
                }
                Woke::Silence => {
                    let all = asked.iter().map(|call| call.index).chain(queued);
                    self.store(rows, all.map(|index| (index, Decision::no_verdict())).collect()).await.ok();
                    return asked;
                }
            }
        }
    }

    /// Returns whether the service was quick enough.
    async fn gather_briefly(&self, asked: &mut Vec<Asked<'_>>, answers: &mut Answers, left: usize) -> bool {
        let token = WorkflowCancellationToken::new();
        let patience = pin!(async { timer(self.ctx, GATHERING, "Gather answers", &token).await });
        let is_quick = matches!(select(gather(asked, answers, left), patience).await, Either::Left(_));
        token.cancel();
        is_quick
    }

    pub async fn store(&self, rows: &mut [Row], answers: Answers) -> Result<(), Unknown> {
        if answers.is_empty() {
            return Ok(());
        }
        let call = Call::shared(Retry::For(STORE_TIME), self.label("Store decisions for", answers.len()));
        let (indexes, decisions): (Vec<_>, _) = answers
            .into_iter()
            .map(|(index, decision)| (index, (rows[index].request.id().clone(), decision)))
            .unzip();
        let input = Json(Decisions { ledger: self.ledger.clone(), decisions });
        match self
            .ctx
            .execute_activity(Steps::decide_each, input, call.on_ledger())
            .await
            .map_err(Unknown::from)
        {
            Ok(Json(outcomes)) => {
                indexes.into_iter().zip(outcomes).for_each(|(index, outcome)| rows[index].learn(outcome));
                Ok(())
            }
            Err(unknown) => Err(unknown),
        }
    }

    /// Keeps recovery from the rows that are still at the step, and learns of those that have left it.
    async fn hold(&self, step: Step, rows: &mut [Row], indexes: impl Iterator<Item = usize>) {
        let indexes: Vec<usize> = indexes.filter(|index| rows[*index].step() == Some(step)).collect();
        if indexes.is_empty() {
            return;
        }
        let ids = indexes.iter().map(|index| rows[*index].request.id().clone()).collect();
        let input = Json(Holding { rows: Rows { ledger: self.ledger.clone(), ids }, step });
        let call = Call::shared(Retry::Times(1), self.label("Hold", indexes.len()));
        if let Ok(Json(outcomes)) = self.ctx.execute_activity(Steps::hold, input, call.on_ledger()).await {
            indexes.into_iter().zip(outcomes).for_each(|(index, outcome)| rows[index].learn(outcome));
        }
    }
}

/// Collects replies until at most `left` calls are out. They are polled in their own order, so a
/// replay collects the same.
fn gather(
    asked: &mut Vec<Asked<'_>>,
    answers: &mut Answers,
    left: usize,
) -> impl Future<Output = ()> + Unpin {
    poll_fn(move |cx| {
        asked.retain_mut(|call| {
            let Poll::Ready(answer) = call.reply.poll_unpin(cx) else { return true };
            answers.extend(answer.map(|decision| (call.index, decision)));
            false
        });
        // In the order of the rows, however the replies were spread over workflow tasks.
        answers.sort_by_key(|(index, _)| *index);
        if asked.len() <= left { Poll::Ready(()) } else { Poll::Pending }
    })
}
