//! A stand-in fraud service and bank rail, whose answers are given by a function.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::FutureExt;
use remit_domain::Request;
use remit_workflows::{Json, outside::PayoutOrder};
use serde_json::Value;
use temporalio_client::Client;
use temporalio_macros::activities;
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    activities::{ActivityContext, ActivityError},
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};
use tokio::sync::oneshot;

use crate::site::Site;

pub const TASK_QUEUE: &str = "outside";

pub enum Asked {
    CheckFraud(Request),
    SendPayout(PayoutOrder),
    FencePayout(PayoutOrder),
}

/// An error fails the attempt, as a lost reply does.
type Script = Box<dyn Fn(Asked) -> Result<Value, &'static str> + Send + Sync>;

pub struct Outside {
    script: Script,
    /// How long each answer takes.
    takes: Duration,
}

#[activities]
impl Outside {
    #[activity(name = "CheckFraud")]
    pub async fn check_fraud(
        self: Arc<Self>,
        _: ActivityContext,
        request: Json<Request>,
    ) -> Result<Value, ActivityError> {
        self.answer(Asked::CheckFraud(request.0)).await
    }

    #[activity(name = "SendPayout")]
    pub async fn send_payout(
        self: Arc<Self>,
        _: ActivityContext,
        order: Json<PayoutOrder>,
    ) -> Result<Value, ActivityError> {
        self.answer(Asked::SendPayout(order.0)).await
    }

    #[activity(name = "FencePayout")]
    pub async fn fence_payout(
        self: Arc<Self>,
        _: ActivityContext,
        order: Json<PayoutOrder>,
    ) -> Result<Value, ActivityError> {
        self.answer(Asked::FencePayout(order.0)).await
    }

    async fn answer(&self, asked: Asked) -> Result<Value, ActivityError> {
        let answer = (self.script)(asked);
        if !self.takes.is_zero() {
            tokio::time::sleep(self.takes).await;
        }
        answer.map_err(|why| std::io::Error::other(why).into())
    }
}

pub async fn serve(
    site: &Site,
    script: impl Fn(Asked) -> Result<Value, &'static str> + Send + Sync + 'static,
) -> Result<Background> {
    serve_slowly(site, 100, Duration::ZERO, script).await
}

/// Takes `at_once` tasks from the queue, and `takes` so long over each.
pub async fn serve_slowly(
    site: &Site,
    at_once: usize,
    takes: Duration,
    script: impl Fn(Asked) -> Result<Value, &'static str> + Send + Sync + 'static,
) -> Result<Background> {
    let options = move || {
        let slots = || FixedSizeSlotSupplier::new(at_once);
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(slots())
            .activity_task_slot_supplier(slots())
            .local_activity_task_slot_supplier(slots())
            .nexus_task_slot_supplier(slots());
        let service = Outside { script: Box::new(script), takes };
        Ok(WorkerOptions::new(TASK_QUEUE).tuner(tuner.build()).register_activities(service).build())
    };
    Ok(Background::spawn(site.temporal_client().await?, options))
}

/// One of the SDK's workers, in this process. It stops when this is dropped.
pub struct Background {
    _stop: oneshot::Sender<()>,
}

impl Background {
    pub fn spawn(client: Client, options: impl FnOnce() -> Result<WorkerOptions> + Send + 'static) -> Self {
        let (stop, stopped) = oneshot::channel::<()>();
        // The SDK's worker cannot move between threads.
        let work = async move || {
            let mut worker =
                Worker::new(&Runtime::from_current_tokio(Default::default())?, client, options()?)?;
            let shut_down = worker.shutdown_handle();
            anyhow::Ok(tokio::join!(worker.run(), stopped.map(|_| shut_down())).0?)
        };
        std::thread::spawn(move || {
            if let Err(error) = tokio::runtime::Runtime::new()
                .map_err(Into::into)
                .and_then(|runtime| runtime.block_on(work()))
            {
                eprintln!("a stand-in worker has stopped: {error:#}");
            }
        });
        Self { _stop: stop }
    }
}
