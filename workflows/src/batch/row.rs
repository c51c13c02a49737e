//! What a batch knows of each of its transfers.

use remit_domain::{Controls, Progress, Request, RequestError, Service, Status, Step, Time};

use super::RowResult;
use crate::{
    MoneyTransfer,
    activities::{INVALID_REQUEST, LEDGER_FAULT, Outcome},
    calls::Unknown,
};

#[derive(Clone)]
pub(super) struct Row {
    pub place: usize,
    pub request: Request,
    progress: Option<Progress>,
    is_abridged: bool,
    refused: Option<RequestError>,
    /// Its account is locked, or the database refused a statement that it shared. Alone, only the
    /// guilty row stays stuck.
    pub goes_alone: bool,
    /// It may have a workflow of its own that waits at a gate, and would miss what this run does.
    may_have_run: bool,
    pub is_handed_over: bool,
}

pub(super) fn pick(rows: &mut [Row], wanted: impl Fn(&Row) -> bool) -> Vec<&mut Row> {
    rows.iter_mut().filter(|row| wanted(row)).collect()
}

/// Makes one call for these rows, if there are any, and gives each its answer. An error is an
/// outage, after which the rows are as they were.
pub(super) async fn learn<F>(
    rows: &mut [&mut Row],
    call: impl FnOnce(&[&mut Row]) -> F,
) -> Result<(), Unknown>
where
    F: Future<Output = Result<Vec<Outcome>, Unknown>>,
{
    if rows.is_empty() {
        return Ok(());
    }
    match call(rows).await {
        Ok(outcomes) => rows.iter_mut().zip(outcomes).for_each(|(row, outcome)| row.learn(outcome)),
        Err(unknown) if unknown.is(LEDGER_FAULT) => rows.iter_mut().for_each(|row| row.goes_alone = true),
        Err(unknown) if unknown.is(INVALID_REQUEST) => {
            rows.iter_mut()
                .for_each(|row| row.refused = Some(RequestError::InvalidRequest(unknown.why.to_string())));
        }
        Err(unknown) => return Err(unknown),
    }
    Ok(())
}

impl Row {
    pub fn new(place: usize, request: Request) -> Self {
        Self {
            place,
            request,
            progress: None,
            is_abridged: false,
            refused: None,
            goes_alone: false,
            may_have_run: false,
            is_handed_over: false,
        }
    }

    pub fn twin_at(&self, place: usize) -> Self {
        Self { place, ..self.clone() }
    }

    /// For news that comes after it may have been handed over.
    pub fn for_late_news(self) -> Self {
        Self { may_have_run: !self.is_direct(), is_handed_over: false, ..self }
    }

    pub fn learn(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Row(row) => (self.progress, self.is_abridged) = (Some(row), false),
            Outcome::Abridged(row) => (self.progress, self.is_abridged) = (Some(row), true),
            Outcome::Conflict(conflict) => self.refused = Some(conflict.into()),
            Outcome::NoNews => {}
        }
    }

    /// Called once the debit has answered.
    pub fn note_origin(&mut self, own_workflow_id: &str) {
        self.may_have_run = self.progress.as_ref().is_some_and(|row| {
            let is_new = row.workflow.as_deref() == Some(own_workflow_id);
            row.ended_at.is_none() && row.controls != Controls::default() && !row.is_direct && !is_new
        });
    }

    pub fn progress(&self) -> &Progress {
        self.progress.as_ref().expect("the debit has answered")
    }

    pub fn review_since(&self) -> Option<Time> {
        Some(self.progress.as_ref()?.controls.review.as_ref()?.since)
    }

    /// The next step, if it is this batch's to take.
    pub fn step(&self) -> Option<Step> {
        let step = self.progress.as_ref().map_or(Step::Debit, Progress::step);
        (self.refused.is_none() && !self.goes_alone).then_some(step)
    }

    pub fn service(&self) -> Option<Service> {
        self.progress.as_ref()?.service()
    }

    pub fn is_unanswered(&self) -> bool {
        self.step() == Some(Step::Debit)
    }

    pub fn has_expired(&self, now: Time) -> bool {
        self.progress.as_ref().and_then(|row| row.expires_at(&self.request)).is_some_and(|at| at <= now)
    }

    /// Whether this batch asks a service for it at `step`. A transfer's own workflow does that itself.
    pub fn rides_at(&self, step: Step) -> bool {
        let has_own_workflow =
            || self.progress().workflow.as_deref().is_some_and(MoneyTransfer::is_workflow_id);
        let is_for_own_workflow = || !self.is_direct() && (step == Step::FencePayout || has_own_workflow());
        self.step() == Some(step) && !is_for_own_workflow()
    }

    pub fn rides(&self) -> bool {
        [Step::CheckFraud, Step::SendPayout, Step::FencePayout].into_iter().any(|step| self.rides_at(step))
    }

    /// Whether it is a payout of unknown outcome that this batch sent, or that nobody else looks after.
    pub fn is_to_ask_about(&self, sender: &str, now: Time) -> bool {
        self.step() == Some(Step::FencePayout)
            && self.progress().sending().is_some_and(|sending| {
                sending.token == sender || (self.is_direct() && !sending.is_claimed_by_another(sender, now))
            })
    }

    pub fn needs_own_workflow(&self) -> bool {
        self.goes_alone || (self.step().is_some_and(Step::waits) && !self.is_direct())
    }

    pub fn concerns_another_run(&self) -> bool {
        !self.is_handed_over && (self.needs_own_workflow() || self.may_have_run)
    }

    fn is_direct(&self) -> bool {
        self.progress.as_ref().is_some_and(|row| row.is_direct)
    }
}

impl From<Row> for RowResult {
    fn from(row: Row) -> Self {
        let status = row.progress.as_ref().map_or(Status::Pending, Progress::status);
        Self {
            transaction_id: Some(row.request.id().clone()),
            status: row.refused.is_none().then_some(status),
            failure_reason: row.progress.as_ref().and_then(Progress::failure_reason),
            row: row.progress,
            is_abridged: row.is_abridged,
            refused: row.refused,
        }
    }
}
