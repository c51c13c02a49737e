//! Scheduling activities: their timeouts, retries and labels.
//!
//! Every call is shielded from the workflow's own cancellation, which would otherwise cancel the
//! compensation too. A failed call means "unknown", never "it did not happen".

use std::time::Duration;

use futures::{FutureExt, future::LocalBoxFuture};
use remit_domain::{Action, Decision, Note, Step, Time, WAIT_SECONDS_MAX};
use temporalio_common::{RetryPolicy, error::IncomingError};
use temporalio_sdk::{
    ActivityCloseTimeouts, ActivityExecutionError, ActivityOptions, TimerOptions, WaitConditionOptions,
    WorkflowCancellationToken, WorkflowContext,
};

use crate::{
    Json, SENDER_MEMO,
    activities::{Deciding, Fencing, LEDGER_FAULT, Outcome, Payouts, Requests, Rows, Steps},
    summary,
};

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);
/// A set may queue for a slow service for any time. Its heartbeats show that it is alive.
const BY_URL_TIMEOUT: Duration = Duration::from_secs(WAIT_SECONDS_MAX as u64);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_MAX: Duration = Duration::from_secs(10);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(crate) enum Retry {
    Times(u32),
    /// Until its pauses add up to this, so that time in a queue does not count. A timeout ends it.
    OnErrorsFor(Duration),
    /// Quickly at first, until this much time has passed.
    For(Duration),
    /// Slowly, for some minutes.
    Slowly,
    Forever,
}

pub(crate) struct Call {
    pub retry: Retry,
    pub label: String,
    /// Several transfers share it, so a fault is not retried: one of them may be the cause.
    pub is_shared: bool,
    pub token: WorkflowCancellationToken,
}

/// A call that gave no answer.
pub(crate) struct Unknown {
    pub kind: Option<String>,
    pub why: Note,
}

type Answers<'a> = LocalBoxFuture<'a, Result<Vec<Outcome>, Unknown>>;

impl Call {
    /// For about a minute of failures, which are a ledger's or a worker's and never the service's.
    pub const BY_URL: Retry = Retry::Times(12);

    pub fn new(retry: Retry, label: impl ToString) -> Self {
        Self { retry, label: summary(label), is_shared: false, token: WorkflowCancellationToken::new() }
    }

    pub fn shared(retry: Retry, label: impl ToString) -> Self {
        Self { is_shared: true, ..Self::new(retry, label) }
    }

    pub fn until(self, token: &WorkflowCancellationToken) -> Self {
        Self { token: token.clone(), ..self }
    }

    pub fn debit<'a, W>(&self, ctx: &'a WorkflowContext<W>, requests: Requests) -> Answers<'a> {
        answers(ctx.execute_activity(Steps::debit, Json(requests), self.on_ledger()))
    }

    pub fn fence_debit<'a, W>(
        &self,
        ctx: &'a WorkflowContext<W>,
        requests: Requests,
        decision: Decision,
        is_untried: bool,
    ) -> Answers<'a> {
        answers(ctx.execute_activity(
            Steps::fence,
            Json(Fencing::Debit { requests, decision, is_untried }),
            self.on_ledger(),
        ))
    }

    pub fn decide<'a, W>(&self, ctx: &'a WorkflowContext<W>, rows: Rows, decision: Decision) -> Answers<'a> {
        answers(ctx.execute_activity(Steps::decide, Json(Deciding { rows, decision }), self.on_ledger()))
    }

    /// One of the steps that need only the ledgers.
    pub fn step<'a, W>(&self, ctx: &'a WorkflowContext<W>, step: Step, rows: Rows) -> Answers<'a> {
        let options = self.on_ledger();
        match step {
            Step::Credit => answers(ctx.execute_activity(Steps::credit, Json(rows), options)),
            Step::TakeBack => answers(ctx.execute_activity(Steps::take_back, Json(rows), options)),
            Step::Fence => answers(ctx.execute_activity(Steps::fence, Json(Fencing::Slot(rows)), options)),
            Step::Refund => answers(ctx.execute_activity(Steps::refund, Json(rows), options)),
            _ => unreachable!("{step} is not a step in the ledgers"),
        }
    }

    /// One of the steps that a service behind a URL answers. A payout is claimed with `token`.
    pub fn by_url<'a, W>(
        &self,
        ctx: &'a WorkflowContext<W>,
        step: Step,
        rows: Rows,
        token: &str,
    ) -> Answers<'a> {
        let mut options = self.options(BY_URL_TIMEOUT);
        options.heartbeat_timeout = Some(HEARTBEAT_TIMEOUT);
        match step {
            Step::CheckFraud => answers(ctx.execute_activity(Steps::check_fraud_by_url, Json(rows), options)),
            Step::SendPayout => {
                let payouts = Json(Payouts { rows, token: token.into() });
                answers(ctx.execute_activity(Steps::send_payout_by_url, payouts, options))
            }
            Step::FencePayout => {
                answers(ctx.execute_activity(Steps::fence_payout_by_url, Json(rows), options))
            }
            _ => unreachable!("{step} is not a service's step"),
        }
    }

    pub fn on_ledger(&self) -> ActivityOptions {
        let mut options = self.options(ATTEMPT_TIMEOUT);
        options.heartbeat_timeout = Some(HEARTBEAT_TIMEOUT);
        options
    }

    /// An outside service need not heartbeat.
    pub fn on_queue(&self, task_queue: &str, attempt_timeout: Duration) -> ActivityOptions {
        let mut options = self.options(attempt_timeout);
        options.task_queue = Some(task_queue.into());
        options
    }

    fn options(&self, attempt_timeout: Duration) -> ActivityOptions {
        let (first_pause, pause_max, limit) = match self.retry {
            Retry::For(limit) => (FIRST_PAUSE, PAUSE_MAX, Some(limit.max(Duration::from_secs(1)))),
            Retry::Slowly => {
                (Duration::from_secs(2), Duration::from_secs(30), Some(Duration::from_secs(300)))
            }
            Retry::Times(_) | Retry::OnErrorsFor(_) | Retry::Forever => (FIRST_PAUSE, PAUSE_MAX, None),
        };
        let (attempts, last_error) = match self.retry {
            Retry::Times(attempts) => (attempts, None),
            Retry::OnErrorsFor(time) => (attempts_within(time), Some("TemporalTimeout:StartToClose")),
            Retry::For(_) | Retry::Slowly | Retry::Forever => (0, None),
        };
        let timeouts = match limit {
            Some(limit) => ActivityCloseTimeouts::ScheduleAndStartToClose {
                start_to_close: attempt_timeout.min(limit),
                schedule_to_close: limit,
            },
            None => ActivityCloseTimeouts::StartToClose(attempt_timeout),
        };
        let retry = RetryPolicy::builder()
            .initial_interval(first_pause)
            .maximum_interval(pause_max)
            .maximum_attempts(attempts)
            .non_retryable_error_types(self.is_shared.then_some(LEDGER_FAULT).into_iter().chain(last_error))
            .build();
        ActivityOptions::with_close_timeouts(timeouts)
            .retry_policy(retry)
            .summary(self.label.clone())
            .cancellation_token(self.token.clone())
            .build()
    }
}

/// How many attempts start within `time`, if each fails at once.
fn attempts_within(time: Duration) -> u32 {
    let (mut attempts, mut pause, mut left) = (1, FIRST_PAUSE, time);
    while pause < PAUSE_MAX && pause <= left {
        (attempts, left, pause) = (attempts + 1, left - pause, pause * 2);
    }
    attempts + u32::try_from(left.as_secs() / PAUSE_MAX.as_secs()).expect("a timeout is 366 days at most")
}

fn answers<'a>(
    call: impl Future<Output = Result<Json<Vec<Outcome>>, ActivityExecutionError>> + 'a,
) -> Answers<'a> {
    call.map(|result| result.map(|Json(outcomes)| outcomes).map_err(Unknown::from)).boxed_local()
}

impl From<ActivityExecutionError> for Unknown {
    fn from(error: ActivityExecutionError) -> Self {
        // Only a worker of another release can cause this. Failing the task waits for the right one.
        assert!(!matches!(error, ActivityExecutionError::Serialization(_)), "{error}");
        let root = std::iter::successors(error.cause(), |cause| cause.cause()).last();
        let kind = match error.cause() {
            Some(IncomingError::Application(failure)) => failure.type_name().map(Into::into),
            _ => None,
        };
        Self {
            kind,
            why: root.map_or_else(|| error.to_string(), |root| root.failure().message.clone()).into(),
        }
    }
}

impl Unknown {
    pub fn is(&self, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
    }
}

/// Temporal's clock. It only times the waits: a ledger's clock decides what has expired.
pub(crate) fn now<W>(ctx: &WorkflowContext<W>) -> Time {
    ctx.workflow_time().expect("a running workflow has a time").into()
}

pub(crate) fn time_until<W>(ctx: &WorkflowContext<W>, time: Time) -> Duration {
    (time - now(ctx)).to_std().unwrap_or_default()
}

/// Starts at the call, and only `token` cancels it.
pub(crate) fn timer<'a, W>(
    ctx: &'a WorkflowContext<W>,
    duration: Duration,
    label: &str,
    token: &WorkflowCancellationToken,
) -> LocalBoxFuture<'a, ()> {
    let options = TimerOptions::builder(duration).cancellation_token(token.clone()).summary(label.into());
    ctx.timer(options.build()).map(drop).boxed_local()
}

/// Waits for the workflow's state, whether or not the workflow is cancelled.
pub(crate) async fn until<W>(ctx: &WorkflowContext<W>, holds: impl FnMut(&W) -> bool) {
    let options = WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new());
    ctx.wait_condition_with_options(holds, options.build()).await.ok();
}

/// Who the client that started this workflow says it is.
pub(crate) fn sender<W>(ctx: &WorkflowContext<W>) -> Note {
    let claimed = ctx.memo().raw_value(SENDER_MEMO).and_then(|name| serde_json::from_slice(&name.data).ok());
    claimed.filter(|name: &Note| !name.is_empty()).unwrap_or_else(|| "a Temporal client".into())
}

/// The decision that stands for Temporal's own cancel, once that has come.
pub(crate) fn temporal_cancel<W>(ctx: &WorkflowContext<W>) -> Option<Decision> {
    let token = ctx.cancellation_token();
    token
        .is_cancelled()
        .then(|| Decision::new(Action::Cancel, "Temporal's cancel", token.reason().unwrap_or_default()))
}
