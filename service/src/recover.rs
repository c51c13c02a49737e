//! Running every open transfer again now.

use remit_domain::{State, Transfer};
use remit_ledger::Filter;
use remit_starter::Pack;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Caller, Error, Notice, OPEN, Permission, Result, Service};

const PAGE_ROWS: u32 = 1000;

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Recovered {
    pub dry_run: bool,
    pub open: u64,
    pub ended: u64,
    /// At a gate or a bank.
    pub waiting: u64,
    pub unfinished: u64,
    /// Why a ledger's transfers were left out.
    #[serde(skip)]
    pub outage: Option<Error>,
    #[serde(skip)]
    pub notices: Vec<Notice>,
}

impl Recovered {
    fn count(&mut self, state: &State) {
        self.open += 1;
        match state.status.has_ended() {
            true => self.ended += 1,
            false if state.current_step.waits() => self.waiting += 1,
            false => self.unfinished += 1,
        }
    }
}

impl Service {
    /// Hands each state to `report`, since there may be any number.
    pub async fn recover(
        &self,
        caller: &Caller,
        dry_run: bool,
        report: &(dyn Fn(&State) + Sync),
    ) -> Result<Recovered> {
        caller.require(Permission::Operate)?;
        let filter = Filter { statuses: OPEN.into(), ..Filter::default() };
        let mut summary = Recovered { dry_run, ..Recovered::default() };
        // Ledger by ledger, so that one that is down does not keep the others' transfers from running.
        for ledger in self.ledgers()?.iter() {
            let mut after: Option<Transfer> = None;
            loop {
                let page = ledger.list(&filter, after.as_ref(), PAGE_ROWS).await.unwrap_or_else(|error| {
                    summary.outage = Some(error.into());
                    Vec::new()
                });
                let Some(pack) = Pack::all(page.iter().map(|row| row.request.clone())).into_iter().next()
                else {
                    break;
                };
                let rows = &page[..pack.requests().len()];
                after = rows.last().cloned();
                let mut states: Vec<State> = rows.iter().cloned().map(Into::into).collect();
                if !dry_run {
                    self.run_again(pack, &mut states).await?;
                }
                for state in &states {
                    report(state);
                    summary.count(state);
                }
            }
        }
        if summary.unfinished > 0 && !dry_run {
            summary.notices.extend(self.check_worker().await?);
        }
        Ok(summary)
    }

    /// Where the batch has not answered, the state as it was read stands.
    async fn run_again(&self, pack: Pack, states: &mut [State]) -> Result<()> {
        let answers = self.client().await?.start_batch(None, pack).await?.states().await;
        for (state, answer) in states.iter_mut().zip(answers) {
            if let Some(newer) = Some(answer?).filter(State::has_row) {
                *state = newer;
            }
        }
        Ok(())
    }
}
