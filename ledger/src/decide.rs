//! Decisions about rows that exist, and opening a reversal.

use remit_domain::{Action, Books, Decision, Origin, Refusal, State, Transfer, TransferId};

use crate::{Error, Ledger, Named, column, step::Step};

/// A row after a decision, and whether the decision was refused.
pub type Ruled = (Transfer, Result<(), Refusal>);

/// A reversal's row, and the transfer that it reverses.
#[derive(Debug, Clone)]
pub struct Reversal {
    pub row: Transfer,
    pub original: Transfer,
}

impl Reversal {
    /// The original's state, in which `reversal_failure` is this reversal's own.
    pub fn into_state(self) -> State {
        let (failure, refused_by) =
            (self.row.progress.failure_reason(), self.row.progress.controls.refused_by);
        State { reversal_failure: failure, refused_by, ..self.original.into() }
    }
}

impl Ledger {
    /// Applies one decision to each row. `workflow` is the one that brings it, if any does.
    pub async fn decide(
        &self,
        ids: &[TransferId],
        decision: &Decision,
        workflow: Option<&str>,
    ) -> Result<Vec<Ruled>, Error> {
        self.decide_each(&column(ids, |id| (id, decision)), workflow).await
    }

    /// Applies each decision to its row, in order and in one commit.
    pub async fn decide_each(
        &self,
        decisions: &[(&TransferId, &Decision)],
        workflow: Option<&str>,
    ) -> Result<Vec<Ruled>, Error> {
        self.rule_on(decisions, workflow, false).await
    }

    /// What [`Ledger::decide`] would answer now. It writes nothing.
    pub async fn rehearse_decision(&self, id: &TransferId, decision: &Decision) -> Result<Ruled, Error> {
        Ok(self.rule_on(&[(id, decision)], None, true).await?.remove(0))
    }

    async fn rule_on(
        &self,
        decisions: &[(&TransferId, &Decision)],
        workflow: Option<&str>,
        is_rehearsal: bool,
    ) -> Result<Vec<Ruled>, Error> {
        let ids = self.spell(Named::Transfer, &column(decisions, |(id, _)| *id)).await?;
        let (policy, bars) = (&self.options.policy.review, self.bar_batch_senders(decisions).await?);
        let rules = |books: &mut Books| {
            let decide = |place: usize| match &bars[place] {
                Ok(()) => books.decide(&ids[place], decisions[place].1, policy),
                refused => Ok((books.row(&ids[place])?, refused.clone())),
            };
            (0..ids.len()).map(decide).collect()
        };
        let step = Step { rows: column(&ids, AsRef::as_ref), workflow, ..Step::default() };
        if is_rehearsal { self.rehearse_step(&step, &rules).await } else { self.take(&step, &rules).await }
    }

    /// Opens a reversal of `of`, or finds the one that has its id. The decision's action names that
    /// id. With `is_rehearsal` it writes nothing.
    pub async fn open_reversal(
        &self,
        of: &TransferId,
        decision: &Decision,
        origin: &Origin,
        is_rehearsal: bool,
    ) -> Result<Result<Reversal, Refusal>, Error> {
        let Action::Reverse { token } = &decision.action else { return Ok(Err(Refusal::NotThatStep)) };
        let id = match token.parse() {
            Ok(id) => self.spell_id(&id).await?,
            Err(remit_domain::Invalid(why)) => return Ok(Err(Refusal::BadAmounts(why))),
        };
        let of = self.spell_id(of).await?;
        let rules = |books: &mut Books| {
            let opened = books.reverse(&of, &id, decision, origin)?;
            Ok(opened
                .map(|row| Reversal { row, original: books.stored(&of).cloned().expect("it was just read") }))
        };
        let step = Step { rows: vec![&of, &id], workflow: origin.workflow.as_deref(), ..Step::default() };
        if is_rehearsal { self.rehearse_step(&step, &rules).await } else { self.take(&step, &rules).await }
    }
}
