//! What a batch knows of each of its transfers.

use remit_domain::{Controls, Progress, Request, RequestError, Status, Step, Time};

use super::RowResult;
use crate::{
    activities::{INVALID_REQUEST, LEDGER_FAULT, Outcome},
    calls::Unknown,
};

pub(super) struct Row {
    pub place: usize,
    pub request: Request,
    progress: Option<Progress>,
    refused: Option<RequestError>,
    /// The database refused a statement that this row shared. Alone, only the guilty row stays stuck.
    goes_alone: bool,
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
        Ok(outcomes) => {
            for (row, outcome) in rows.iter_mut().zip(outcomes) {
                match outcome {
                    Outcome::Row(progress) => row.progress = Some(progress),
                    Outcome::Conflict(conflict) => row.refused = Some(conflict.into()),
                }
            }
        }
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
        Self { place, request, progress: None, refused: None, goes_alone: false }
    }

    /// The next step, if it is this batch's to take.
    pub fn step(&self) -> Option<Step> {
        let step = self.progress.as_ref().map_or(Step::Debit, Progress::step);
        (self.refused.is_none() && !self.goes_alone).then_some(step)
    }

    pub fn is_unanswered(&self) -> bool {
        self.step() == Some(Step::Debit)
    }

    pub fn is_open_with_controls(&self) -> bool {
        self.progress.as_ref().is_some_and(|row| {
            row.ended_at.is_none() && !row.is_direct && row.controls != Controls::default()
        })
    }

    pub fn has_expired(&self, now: Time) -> bool {
        self.progress.as_ref().and_then(|row| row.expires_at(&self.request)).is_some_and(|at| at <= now)
    }

    pub fn needs_own_workflow(&self) -> bool {
        let is_direct = self.progress.as_ref().is_some_and(|row| row.is_direct);
        self.goes_alone || self.step().is_some_and(|step| step.waits() && !(is_direct && step.rests()))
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
            refused: row.refused,
        }
    }
}
