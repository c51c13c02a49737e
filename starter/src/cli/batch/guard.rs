//! Refusing a file that would pay what has been paid: different rows under a used id, or much
//! the same rows under a new one.

use std::path::Path;

use futures::future::join_all;
use remit_domain::{Invalid, RequestError};
use remit_files::Faults;
use remit_ledger::{Error, Repeat};

use super::plan::{Plan, Row};
use crate::{arguments::operator, context::Context, output};

const LOOKUP_ROWS: usize = 5000;

/// Which of a plan's sources may pay.
pub struct Sources {
    /// Their places in the plan.
    pub recorded: Vec<usize>,
    /// Why the others may not.
    pub outage: Option<Error>,
}

/// Writes nothing. Returns whether the batch has been sent before, unless an outage hides that.
pub async fn check(
    context: &Context,
    plan: &Plan,
    path: &Path,
    allows_repeat: bool,
) -> anyhow::Result<Option<bool>> {
    let sent_before = check_fingerprint(context, plan).await?;
    for (name, record) in plan.sources.iter().filter(|_| !allows_repeat) {
        match context.known_ledgers.get(name)?.repeated_batch(record).await {
            Ok(Some(repeat)) => return Err(refusal(plan, &repeat).into()),
            Ok(None) => {}
            Err(error) if error.cause.is_outage() => {
                eprintln!("warning: {error}; its rows cannot be sent now")
            }
            Err(error) => return Err(error.into()),
        }
    }
    if plan.has_own_ids && sent_before != Some(true) {
        check_own_ids(context, plan, path, allows_repeat).await?;
    }
    Ok(sent_before)
}

/// Has each source ledger remember the batch. The checks are made again, since another terminal
/// may have been quicker.
pub async fn record(context: &Context, plan: &Plan, allows_repeat: bool) -> anyhow::Result<Sources> {
    let (mut sources, by) = (Sources { recorded: Vec::new(), outage: None }, operator());
    for (place, (name, record)) in plan.sources.iter().enumerate() {
        let ledger = context.known_ledgers.get(name)?;
        let recording = async {
            Ok::<_, Error>((
                ledger.record_batch(record, &by, !allows_repeat).await?,
                ledger.batch_fingerprint(&plan.id).await?,
            ))
        };
        match recording.await {
            Ok((Some(repeat), _)) => return Err(refusal(plan, &repeat).into()),
            Ok((None, stored)) if stored.as_deref() == Some(&record.fingerprint) => {
                sources.recorded.push(place)
            }
            Ok(_) => return Err(used_id(plan).into()),
            Err(error) => sources.outage = Some(error),
        }
    }
    Ok(sources)
}

async fn check_fingerprint(context: &Context, plan: &Plan) -> Result<Option<bool>, RequestError> {
    let stored =
        join_all(context.known_ledgers.iter().map(|ledger| ledger.batch_fingerprint(&plan.id))).await;
    let is_source = |error: &Error| plan.sources.iter().any(|(name, _)| *name == error.ledger);
    let is_hidden = stored.iter().any(|stored| stored.as_ref().is_err_and(is_source));
    let stored: Vec<Vec<u8>> = stored.into_iter().flatten().flatten().collect();
    if stored.iter().any(|stored| *stored != plan.sources[0].1.fingerprint) {
        return Err(used_id(plan));
    }
    Ok(Some(!stored.is_empty()).filter(|is_stored| *is_stored || !is_hidden))
}

/// An id that any ledger has for something else is a fault of the file. So is any used id in a file
/// that is meant to pay again, since its row would pay nothing.
async fn check_own_ids(
    context: &Context,
    plan: &Plan,
    path: &Path,
    allows_repeat: bool,
) -> anyhow::Result<()> {
    let (mut rows, mut faults) = (plan.spool.rows::<Row>(), Faults::default());
    while let some @ [_, ..] = &rows.by_ref().take(LOOKUP_ROWS).collect::<Result<Vec<_>, _>>()?[..] {
        let ids: Vec<_> = some.iter().map(|row| row.request.id()).collect();
        for found in
            join_all(context.known_ledgers.iter().map(|ledger| ledger.find(&ids))).await.into_iter().flatten()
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
    let hint = "If the id column only numbers rows or people, leave it out with --column id=";
    Ok(faults
        .into_result(path)
        .map_err(|Invalid(faults)| RequestError::IdConflict(format!("{faults}\n{hint}")))?)
}

fn used_id(plan: &Plan) -> RequestError {
    RequestError::IdConflict(format!(
        "batch {0} was sent before with different rows, so nothing was done. Send the original file to finish \
         it, or send only the rows that are new or corrected under a new --id. `remit list --batch {1}` shows its rows",
        plan.id,
        output::word(&plan.id),
    ))
}

fn refusal(plan: &Plan, repeat: &Repeat) -> RequestError {
    RequestError::IdConflict(format!(
        "{} of these {} rows repeat payments of the batch {} from {}, which has made them or has yet to, so \
         nothing was done. To finish that batch, use its id; to correct it, send only its retry file. To pay \
         them twice, give --allow-repeat",
        repeat.rows,
        plan.rows(),
        repeat.batch,
        output::time(repeat.created_at),
    ))
}
