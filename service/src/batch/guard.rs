//! Refusing a file that would pay what has been paid: different rows under a used id, or much
//! the same rows under a new one.

use futures::future::join_all;
use remit_domain::Note;
use remit_files::{Faults, Input};
use remit_ledger::Repeat;

use super::plan::{Plan, Row};
use crate::{Error, Noted, Notice, Result, Service};

const LOOKUP_ROWS: usize = 5000;

/// Which of a plan's sources may pay.
pub struct Sources {
    /// Their places in the plan.
    pub recorded: Vec<usize>,
    /// Why the others may not.
    pub outage: Option<remit_ledger::Error>,
}

/// Writes nothing. Returns whether the batch has been sent before, unless an outage hides that.
pub async fn check(
    service: &Service,
    plan: &Plan,
    file: Input<'_>,
    allows_repeat: bool,
) -> Result<Noted<Option<bool>>> {
    let mut notices = Vec::new();
    let sent_before = check_fingerprint(service, plan).await?;
    for (name, record) in plan.sources.iter().filter(|_| !allows_repeat) {
        match service.known_ledgers.get(name)?.repeated_batch(record).await {
            Ok(Some(repeat)) => return Err(refusal(plan, &repeat)),
            Ok(None) => {}
            Err(error) if error.cause.is_outage() => {
                notices.push(Notice::SourceDown { outage: error.to_string() });
            }
            Err(error) => return Err(error.into()),
        }
    }
    if plan.has_own_ids && sent_before != Some(true) {
        check_own_ids(service, plan, file, allows_repeat).await?;
    }
    Ok(Noted { value: sent_before, notices })
}

/// Has each source ledger remember the batch. The checks are made again, since another terminal
/// may have been quicker.
pub async fn record(service: &Service, plan: &Plan, by: &Note, allows_repeat: bool) -> Result<Sources> {
    let mut sources = Sources { recorded: Vec::new(), outage: None };
    for (place, (name, record)) in plan.sources.iter().enumerate() {
        let ledger = service.known_ledgers.get(name)?;
        let recording = async {
            Ok::<_, remit_ledger::Error>((
                ledger.record_batch(record, by, !allows_repeat).await?,
                ledger.batch_fingerprint(&plan.id).await?,
            ))
        };
        match recording.await {
            Ok((Some(repeat), _)) => return Err(refusal(plan, &repeat)),
            Ok((None, stored)) if stored.as_deref() == Some(&record.fingerprint) => {
                sources.recorded.push(place)
            }
            Ok(_) => return Err(used_id(plan)),
            Err(error) => sources.outage = Some(error),
        }
    }
    Ok(sources)
}

async fn check_fingerprint(service: &Service, plan: &Plan) -> Result<Option<bool>> {
    let stored =
        join_all(service.known_ledgers.iter().map(|ledger| ledger.batch_fingerprint(&plan.id))).await;
    let is_source = |error: &remit_ledger::Error| plan.sources.iter().any(|(name, _)| *name == error.ledger);
    let is_hidden = stored.iter().any(|stored| stored.as_ref().is_err_and(is_source));
    let stored: Vec<Vec<u8>> = stored.into_iter().flatten().flatten().collect();
    if stored.iter().any(|stored| *stored != plan.sources[0].1.fingerprint) {
        return Err(used_id(plan));
    }
    Ok(Some(!stored.is_empty()).filter(|is_stored| *is_stored || !is_hidden))
}

/// An id that any ledger has for something else is a fault of the file. So is any used id in a file
/// that is meant to pay again, since its row would pay nothing.
async fn check_own_ids(service: &Service, plan: &Plan, file: Input<'_>, allows_repeat: bool) -> Result<()> {
    let (mut rows, mut faults) = (plan.spool.rows::<Row>(), Faults::default());
    while let some @ [_, ..] = &rows.by_ref().take(LOOKUP_ROWS).collect::<Result<Vec<_>, _>>()?[..] {
        let ids: Vec<_> = some.iter().map(|row| row.request.id()).collect();
        for found in
            join_all(service.known_ledgers.iter().map(|ledger| ledger.find(&ids))).await.into_iter().flatten()
        {
            for (row, first) in some.iter().zip(found) {
                match first.map(|first| row.request.same_as(&first.request)) {
                    Some(Err(conflict)) => faults.add(row.line, conflict),
                    Some(Ok(())) if allows_repeat => faults.add(
                        row.line,
                        format!("id {} was sent before, and would not pay again", row.request.id()),
                    ),
                    _ => {}
                }
            }
        }
    }
    faults.into_result(file).map_err(Error::RowIdsUsed)
}

fn used_id(plan: &Plan) -> Error {
    Error::BatchChanged { batch: plan.id.clone() }
}

fn refusal(plan: &Plan, repeat: &Repeat) -> Error {
    Error::BatchRepeats {
        repeated: repeat.rows,
        rows: plan.rows(),
        batch: repeat.batch.clone(),
        created_at: repeat.created_at,
    }
}
