//! The connection to Temporal that every part of a client shares.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use chrono::Utc;
use prost_types::Timestamp;
use remit_domain::Note;
use remit_workflows::{MoneyTransfer, SENDER_MEMO, summary};
use temporalio_client::{
    WorkflowExecutionInfo, WorkflowHandle, WorkflowStartOptions, errors::WorkflowGetResultError,
    tonic::IntoRequest,
};
use temporalio_common::{
    HasWorkflowDefinition, MemoValues,
    protos::temporal::api::{
        enums::v1::TaskQueueType, taskqueue::v1::TaskQueue, workflowservice::v1::DescribeTaskQueueRequest,
    },
};

use crate::Error;

/// A live worker starts a new poll at least once a minute.
const POLL_AGE_SECONDS_MAX: i64 = 75;

pub(crate) type Handle<W> = WorkflowHandle<temporalio_client::Client, W>;

#[derive(Clone)]
pub(crate) struct Temporal {
    pub client: temporalio_client::Client,
    pub settings: remit_settings::Temporal,
    /// How long a caller waits for an ending before it is told that the transfer is pending.
    pub wait: Duration,
    pub sender: Option<Note>,
}

impl Temporal {
    pub fn start_options(&self, workflow_id: String, about: impl ToString) -> WorkflowStartOptions {
        let memo = self.sender.as_ref().map(|sender| {
            let mut memo = MemoValues::new();
            memo.insert(SENDER_MEMO, sender.to_string());
            memo
        });
        WorkflowStartOptions::new(&self.settings.task_queue, workflow_id)
            .static_summary(summary(about))
            .maybe_memo(memo)
            .build()
    }

    /// With no `run_id`, the latest run.
    pub fn handle(&self, workflow_id: &str, run_id: Option<String>) -> Handle<MoneyTransfer> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.settings.namespace.clone())
            .workflow_id(workflow_id)
            .maybe_run_id(run_id);
        Handle::new(self.client.clone(), info.build())
    }

    pub fn unreachable(&self, error: impl std::error::Error + 'static) -> Error {
        self.settings.unreachable(&error).into()
    }

    /// Whether a worker has polled lately. When Temporal cannot say, one is assumed.
    pub async fn has_worker(&self) -> bool {
        let request = DescribeTaskQueueRequest {
            namespace: self.settings.namespace.clone(),
            task_queue: Some(TaskQueue { name: self.settings.task_queue.clone(), ..TaskQueue::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..DescribeTaskQueueRequest::default()
        };
        let is_recent = |time: &Timestamp| Utc::now().timestamp() - time.seconds < POLL_AGE_SECONDS_MAX;
        match self.client.connection().workflow_service().describe_task_queue(request.into_request()).await {
            Ok(queue) => queue
                .get_ref()
                .pollers
                .iter()
                .any(|poller| poller.last_access_time.as_ref().is_some_and(is_recent)),
            Err(_) => true,
        }
    }
}

/// Waits for a workflow to close, through any outage of Temporal.
pub(crate) async fn closed<W: HasWorkflowDefinition + 'static>(
    handle: &Handle<W>,
) -> Result<W::Output, WorkflowGetResultError> {
    (|| handle.get_result(Default::default()))
        .retry(pauses(Duration::from_millis(250), Duration::from_secs(1)))
        .when(|error| matches!(error, WorkflowGetResultError::Rpc(_)))
        .await
}

/// Pauses that double, without end.
pub(crate) fn pauses(first: Duration, longest: Duration) -> impl backon::Backoff {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times().build()
}
