//! Sending, reading and listing transfers.

use std::time::Duration;

use remit_domain::{Request, State, Status};
use remit_starter::Run;

use crate::{
    Caller, Cursor, Error, Filter, Noted, Notice, Page, Permission, Result, Service, Story,
    locate::{Found, InDoubt},
    page,
};

pub const OPEN: [Status; 2] = [Status::Pending, Status::ManualReview];
const SILENCE_WORTH_A_MENTION: Duration = Duration::from_secs(2);

/// A transfer that Temporal has accepted.
pub struct Started<'a> {
    service: &'a Service,
    run: Run,
    stored: Option<State>,
    pub workflow_id: String,
}

impl Service {
    /// Starts a transfer's own workflow, or joins it.
    pub async fn start(&self, caller: &Caller, request: Request) -> Result<Started<'_>> {
        self.admit(caller, &request)?;
        let stored = self.stored(&request).await?;
        let run = self.client().await?.start(request).await?;
        Ok(Started { service: self, workflow_id: run.workflow_id.clone(), run, stored })
    }

    /// Sends through Temporal, in a workflow that it shares with whoever calls at the same time.
    pub async fn send_shared(&self, caller: &Caller, request: Request) -> Result<State> {
        self.admit(caller, &request)?;
        Ok(self.client().await?.transfer(request).await?)
    }

    pub async fn transfer(&self, caller: &Caller, name: &str) -> Result<Noted<Story>> {
        caller.require(Permission::Read)?;
        let Noted { value: found, notices } = self.row_or_run(name, InDoubt::Assume).await?;
        let state = match found {
            Found::Row(row) => {
                let reversals = match row.progress.controls.reversals {
                    Some(_) => {
                        self.ledger_of(&row.request.source_account_id)?.reversals(&[row.request.id()]).await?
                    }
                    None => Vec::new(),
                };
                return Ok(Noted { value: Story::new(*row, reversals), notices });
            }
            Found::Run { run, has_no_row: true } => match run.is_running().await? {
                true => State { workflow_id: Some(run.workflow_id), ..State::unanswered(run.request) },
                false => return Err(self.not_found(name, Vec::new()).await),
            },
            // A closed run may have been a conflicting one, and a completed transfer may since have been reversed.
            Found::Run { run, has_no_row: false } => {
                let state =
                    if run.is_running().await? { run.state().await.filter(State::has_row) } else { None };
                state.ok_or_else(|| Error::NeedsLedger { ledger: run.request.ledger() })?
            }
        };
        Ok(Noted { value: Story { state, paid_at: None, reversals: Vec::new() }, notices })
    }

    /// Its state in one read of its ledger. It never asks Temporal, and never guesses at a name.
    pub async fn stored_transfer(&self, caller: &Caller, name: &str) -> Result<State> {
        caller.require(Permission::Read)?;
        Ok(self.row(name).await?.into())
    }

    /// Newest first, over all ledgers.
    pub async fn transfers(
        &self,
        caller: &Caller,
        filter: &Filter,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<State>> {
        caller.require(Permission::Read)?;
        let after = match page::place::<String>(after, limit)? {
            Some(name) => Some(self.row(&name).await?),
            None => None,
        };
        let rows = self.ledgers()?.list(filter, after.as_ref(), limit + 1).await?;
        Ok(Page::of(rows.into_iter().map(State::from).collect(), limit, |state| state.request.key()))
    }

    pub(crate) fn admit(&self, caller: &Caller, request: &Request) -> Result<()> {
        caller.require(Permission::Send)?;
        request.check()?;
        Ok(self.refuse_rail(&request.source_account_id)?)
    }

    /// The row of this id, if its ledger can be seen. The workflow finds a conflict too, but only
    /// for a caller that waits.
    async fn stored(&self, request: &Request) -> Result<Option<State>> {
        let Ok(ledger) = self.known_ledgers.get(&request.ledger()) else { return Ok(None) };
        let found = ledger.find(&[request.id()]).await.ok().and_then(|mut rows| rows.pop()?);
        let Some(first) = found else { return Ok(None) };
        request.same_as(&first.request)?;
        Ok(Some(first.into()))
    }
}

impl Started<'_> {
    /// What is known without waiting.
    pub async fn now(&self) -> Result<Noted<State>> {
        Ok(Noted { value: self.or_stored(None), notices: Vec::from_iter(self.service.check_worker().await?) })
    }

    /// Waits until it has ended, waits for a person, or has outlasted the wait.
    pub async fn wait(&self) -> Result<Noted<State>> {
        let state = self.run.wait(State::waits_for_a_person).await?;
        let notices = Vec::from_iter(state.is_none().then(|| self.service.no_worker()));
        Ok(Noted { value: self.or_stored(state), notices })
    }

    /// Temporal lists a worker for a while after it has stopped. This notices sooner than `wait`.
    pub async fn silence(&self) -> Option<Notice> {
        tokio::time::sleep(SILENCE_WORTH_A_MENTION).await;
        self.run.state().await.is_none().then(|| self.service.no_worker())
    }

    fn or_stored(&self, state: Option<State>) -> State {
        let known = state.filter(State::has_row).or_else(|| self.stored.clone());
        known.unwrap_or_else(|| State::unanswered(self.run.request.clone()))
    }
}
