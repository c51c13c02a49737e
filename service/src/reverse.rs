//! Undoing a completed transfer.

use remit_domain::Note;
use remit_workflows::Reversal;

use crate::{Caller, Decided, Effect, Noted, Permission, Result, Service};

/// A reversal that has been checked, and that `finish` carries out.
pub struct Reversing<'a> {
    service: &'a Service,
    reversal: Reversal,
    pub workflow_id: String,
}

impl Service {
    pub async fn reverse(&self, caller: &Caller, name: &str, why: Note) -> Result<Reversing<'_>> {
        caller.require(Permission::Operate)?;
        let request = self.row(name).await?.request;
        let (ledger, transaction_id) = (request.ledger(), request.id().clone());
        let reversal = Reversal {
            ledger,
            transaction_id,
            by: caller.name.clone(),
            reason: why,
            id: None,
            amount_minor: None,
            splits: None,
        };
        self.client().await?;
        Ok(Reversing { service: self, workflow_id: reversal.workflow_id(), reversal })
    }
}

impl Reversing<'_> {
    pub async fn finish(self) -> Result<Noted<Decided>> {
        let Self { service, reversal, .. } = self;
        if let Some(state) = service.client().await?.reverse(&reversal).await? {
            let effect = if state.reversal_failure.is_none() { Effect::Done } else { Effect::NotPaid };
            return Ok(Decided { state, effect }.into());
        }
        let notices = Vec::from_iter(service.check_worker().await?);
        let state = service.row(&format!("{}:{}", reversal.ledger, reversal.transaction_id)).await?.into();
        Ok(Noted { value: Decided { state, effect: Effect::Pending }, notices })
    }
}
