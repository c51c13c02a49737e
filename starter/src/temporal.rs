//! The connection to Temporal that every part of a client shares.

use std::time::Duration;

use chrono::Utc;
use prost_types::Timestamp;
use remit_domain::TransferId;
use remit_workflows::{MoneyTransfer, summary};
use temporalio_client::{
    WorkflowExecutionInfo, WorkflowHandle, WorkflowStartOptions, errors::WorkflowGetResultError,
    tonic::IntoRequest,
};
use temporalio_common::{
    HasWorkflowDefinition,
    protos::temporal::api::{
        enums::v1::TaskQueueType, taskqueue::v1::TaskQueue, workflowservice::v1::DescribeTaskQueueRequest,
    },
};

use crate::Error;

/// A live worker starts a new poll at least once a minute.
const POLL_AGE_SECONDS_MAX: i64 = 75;

pub(crate) type Handle<W> = WorkflowHandle<temporalio_client::Client, W>;

pub(crate) struct Temporal {
    pub client: temporalio_client::Client,
    pub settings: remit_settings::Temporal,
    /// How long a caller waits for an ending before it is told that the transfer is pending.
    pub wait: Duration,
}

impl Temporal {
    pub fn start_options(&self, workflow_id: String, about: impl ToString) -> WorkflowStartOptions {
        WorkflowStartOptions::new(&self.settings.task_queue, workflow_id)
            .static_summary(summary(about))
            .build()
    }

    /// With no `run_id`, the latest run.
    pub fn handle(&self, id: &TransferId, run_id: Option<String>) -> Handle<MoneyTransfer> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.settings.namespace.clone())
            .workflow_id(MoneyTransfer::workflow_id(id))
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
    loop {
        match handle.get_result(Default::default()).await {
            Err(WorkflowGetResultError::Rpc(_)) => tokio::time::sleep(Duration::from_millis(500)).await,
            result => return result,
        }
    }
}
