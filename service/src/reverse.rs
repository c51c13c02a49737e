//! Undoing all or part of a completed transfer. The answer is the state of that transfer, with the
//! effect of the reversal's own row.

use std::time::Duration;

use remit_domain::{Action, Decision, Origin, Refusal, State, Transfer, TransferId};
use remit_workflows::Reversal;

use crate::{
    Caller, Decided, Effect, Error, Noted, Order, Result, Service, follow::is_at_rest, new_id, order::refused,
};

/// A reversal that has been checked, and that `finish` has a `ReverseTransfer` carry out.
pub struct Reversing<'a> {
    service: &'a Service,
    original: Transfer,
    reversal: Reversal,
    pub workflow_id: String,
}

impl Service {
    /// For a command. A worker's callers use [`Service::decide_directly`].
    pub async fn reverse(&self, caller: &Caller, name: &str, order: Order) -> Result<Reversing<'_>> {
        let decision = order.by(caller)?;
        let original = self.row(name).await?;
        caller.require_to_decide(&decision, &original.clone().into())?;
        self.open_reversal(&original, &decision, true).await?;
        let (id, part) = (own_id(&decision), decision.part.unwrap_or_default());
        let reversal = Reversal {
            ledger: original.request.ledger(),
            transaction_id: original.request.id().clone(),
            by: decision.by,
            reason: decision.why,
            id,
            amount_minor: part.amount_minor,
            splits: part.splits,
        };
        self.client().await?;
        Ok(Reversing { service: self, original, workflow_id: reversal.workflow_id(), reversal })
    }

    pub(crate) async fn reverse_directly(
        &self,
        original: Transfer,
        decision: Decision,
        wait: Duration,
    ) -> Result<Decided> {
        let mut id = None;
        if let Some(row) = self.open_reversal(&original, &decision, false).await? {
            let mut row = self.carry(row, wait).await;
            self.follow(&mut row, wait, is_at_rest).await;
            id = Some(row.request.id().clone());
        }
        self.reversed(&original, id.as_ref()).await
    }

    /// The reversal's row. `None` when one with no id finds that others have left it nothing to do.
    pub(crate) async fn open_reversal(
        &self,
        original: &Transfer,
        decision: &Decision,
        is_rehearsal: bool,
    ) -> Result<Option<Transfer>> {
        let (request, id) = (&original.request, own_id(decision));
        let action = Action::Reverse { token: id.clone().unwrap_or_else(new_id).to_string() };
        let (named, origin) = (Decision { action, ..decision.clone() }, Origin::direct(decision.actor()));
        let ledger = self.ledger_of(&request.source_account_id)?;
        match ledger.open_reversal(request.id(), &named, &origin, is_rehearsal).await? {
            Ok(reversal) => Ok(Some(reversal.row)),
            Err(Refusal::NothingLeft) if id.is_none() => Ok(None),
            Err(refusal) => Err(refused(original.clone().into(), decision, refusal)),
        }
    }

    /// How things stand after the reversal `id`, or else after one of all that was left.
    async fn reversed(&self, original: &Transfer, id: Option<&TransferId>) -> Result<Decided> {
        let request = &original.request;
        let ids: Vec<_> = [request.id()].into_iter().chain(id).collect();
        let mut rows = self.ledger_of(&request.source_account_id)?.find(&ids).await?.into_iter();
        let original = rows.next().flatten().ok_or_else(|| Error::NoTransfer { name: request.key() })?;
        let (is_under_way, state) = match rows.next() {
            Some(Some(row)) => {
                (row.progress.ended_at.is_none(), remit_ledger::Reversal { row, original }.into_state())
            }
            unopened => {
                (unopened.is_some() || State::from(original.clone()).reversing_minor > 0, original.into())
            }
        };
        let effect = if is_under_way {
            Effect::Pending
        } else {
            state.reversal_failure.map_or(Effect::Done, Effect::NotReversed)
        };
        Ok(Decided { state, effect })
    }
}

impl Reversing<'_> {
    pub async fn finish(self) -> Result<Noted<Decided>> {
        let Self { service, original, reversal, .. } = self;
        let has_closed = service.client().await?.reverse(&reversal).await?.is_some();
        let mut decided = service.reversed(&original, reversal.id.as_ref()).await?;
        if has_closed {
            return Ok(decided.into());
        }
        // It may not even have been opened yet.
        decided.effect = Effect::Pending;
        Ok(Noted { value: decided, notices: Vec::from_iter(service.check_worker().await?) })
    }
}

/// The id that the caller gave, if any.
fn own_id(decision: &Decision) -> Option<TransferId> {
    let Action::Reverse { token } = &decision.action else { return None };
    token.parse().ok()
}
