//! The client, and its main call.

use std::{sync::Arc, time::Duration};

use remit_domain::{Note, Request, State};
use remit_settings::{Flags, Settings};
use tokio::{sync::Semaphore, time::Instant};

use crate::{
    Error,
    coalesce::Coalescer,
    temporal::{Temporal, pauses},
};

/// Further callers of [`Client::transfer`] wait for their turn, so memory stays bounded.
pub const IN_FLIGHT_MAX: usize = 16_384;
const WAIT_DEFAULT: Duration = Duration::from_secs(30);
const RESEND_PAUSE_FIRST: Duration = Duration::from_millis(250);
const RESEND_PAUSE_MAX: Duration = Duration::from_secs(4);

/// Cheap to clone. Clones share one connection, and their callers share workflows.
#[derive(Clone)]
pub struct Client {
    pub(crate) temporal: Arc<Temporal>,
    coalescer: Coalescer,
    in_flight: Arc<Semaphore>,
}

impl Client {
    /// Connects with the same environment and `remit.toml` as the CLI, and waits 30 s for an ending.
    pub async fn from_environment() -> Result<Self, Error> {
        Self::connect(&Settings::load(&Flags::from_environment())?.temporal, WAIT_DEFAULT).await
    }

    /// `wait` is how long a call waits for an ending, beyond any delay that the request asks for.
    pub async fn connect(settings: &remit_settings::Temporal, wait: Duration) -> Result<Self, Error> {
        let client = settings.connect().await?;
        Ok(Self::new(Temporal { client, settings: settings.clone(), wait, sender: None }))
    }

    /// The name that is stored with each transfer that this client sends. Nothing verifies it.
    pub fn sent_by(self, name: impl Into<Note>) -> Self {
        Self::new(Temporal { sender: Some(name.into()), ..Temporal::clone(&self.temporal) })
    }

    fn new(temporal: Temporal) -> Self {
        let (temporal, in_flight) = (Arc::new(temporal), Semaphore::new(IN_FLIGHT_MAX).into());
        Self { coalescer: Coalescer::new(temporal.clone()), temporal, in_flight }
    }

    /// Makes a transfer, once however often its id is sent. Callers that wait at the same time
    /// share a workflow.
    ///
    /// It returns when the transfer has ended, waits for a person, or has outlasted the wait. A
    /// state with no ending is not a failure: the transfer goes on, and the same request asks again.
    pub async fn transfer(&self, request: Request) -> Result<State, Error> {
        request.check()?;
        let _turn = self.in_flight.acquire().await.expect("the semaphore is never closed");
        if request.delay().or(request.hold()).is_some() {
            return self.transfer_alone(request).await;
        }
        let give_up_at = Instant::now() + self.temporal.wait;
        let mut state = self.coalescer.send(request).await?;
        for pause in pauses(RESEND_PAUSE_FIRST, RESEND_PAUSE_MAX) {
            if state.status.has_ended() || state.waits_for_a_person() || give_up_at <= Instant::now() + pause
            {
                break;
            }
            if state.current_step.waits() {
                // Its row is stored, so whatever befalls this call, what is known of it stays true.
                let followed = self.transfer_alone(state.request.clone()).await.ok();
                return Ok(followed.filter(State::has_row).unwrap_or(state));
            }
            // A ledger was down, or the workflow was terminated.
            tokio::time::sleep(pause).await;
            match self.coalescer.send(state.request.clone()).await {
                Ok(newer) if newer.has_row() => state = newer,
                Err(refused @ Error::Refused(_)) if !state.has_row() => return Err(refused),
                _ => {}
            }
        }
        Ok(state)
    }

    /// The same as [`Client::transfer`], in a `MoneyTransfer` workflow of its own.
    pub async fn transfer_alone(&self, request: Request) -> Result<State, Error> {
        let state = self.start(request.clone()).await?.wait(State::waits_for_a_person).await?;
        Ok(state.unwrap_or_else(|| State::unanswered(request)))
    }

    /// Whether a worker has polled the task queue lately.
    pub async fn has_worker(&self) -> bool {
        self.temporal.has_worker().await
    }
}
