//! One attempt at a step.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use remit_ledger::Cause;
use remit_outside::Error;
use remit_workflows::activities::{LEDGER_FAULT, LEDGER_UNAVAILABLE};
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};

use crate::Activities;

/// The first heartbeat waits this long too, so a step that answers at once costs Temporal nothing more.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Attempt<'a> {
    pub step: &'a str,
    /// `answered`, `failed` or `cancelled`.
    pub result: &'static str,
    pub took: Duration,
}

pub type AttemptObserver = Arc<dyn Fn(&Attempt) + Send + Sync>;

impl Activities {
    /// Heartbeats for as long as `work` waits on a database or a service. A cancel drops it, which closes its
    /// connection and so rolls back whatever had not been committed.
    pub(crate) async fn attempt<T>(
        &self,
        ctx: &ActivityContext,
        work: impl Future<Output = Result<T, impl Into<Error>>>,
    ) -> Result<T, ActivityError> {
        let (began, info) = (Instant::now(), ctx.info());
        let mut work = pin!(work);
        let (result, answer) = loop {
            tokio::select! {
                answer = &mut work => break match answer.map_err(Into::into) {
                    Ok(answer) => ("answered", Ok(answer)),
                    Err(error) => {
                        let workflow_id = info.workflow_id.as_deref();
                        tracing::warn!(workflow_id, step = info.activity_type, attempt = info.attempt, "{error}");
                        ("failed", Err(retryable(&error)))
                    }
                },
                () = ctx.cancelled() => break ("cancelled", Err(ActivityError::cancelled())),
                () = tokio::time::sleep(HEARTBEAT_INTERVAL) => ctx.record_heartbeat("waiting for an answer").await?,
            }
        };
        (self.observer)(&Attempt { step: &info.activity_type, result, took: began.elapsed() });
        answer
    }
}

fn retryable(error: &Error) -> ActivityError {
    let is_fault = matches!(error, Error::Ledger(error) if matches!(error.cause, Cause::Fault(_)));
    let kind = if is_fault { LEDGER_FAULT } else { LEDGER_UNAVAILABLE };
    ApplicationFailure::builder(error.to_string()).type_name(kind.into()).build().into()
}
