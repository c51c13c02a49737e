//! Finding the transfer that an operator names, as `t1` or as `alpha:t1`.

use futures::future::join_all;
use remit_domain::{Invalid, LedgerName, Transfer, TransferId};
use remit_starter::Run;

use crate::{context::Context, output::word};

pub enum Found {
    Row(Box<Transfer>),
    /// No row was seen, but Temporal has a run. `has_no_row` says that its ledger was asked.
    Run {
        run: Box<Run>,
        has_no_row: bool,
    },
}

/// The transfer's name that no other has.
pub fn full_name(request: &remit_domain::Request) -> String {
    word(&format!("{}:{}", request.ledger(), request.id()))
}

/// An id may hold a colon itself, so a name with one has two readings.
fn readings(name: &str) -> Result<Vec<(Option<LedgerName>, TransferId)>, Invalid> {
    let qualified =
        name.split_once(':').and_then(|(ledger, id)| Some((Some(ledger.parse().ok()?), id.parse().ok()?)));
    match name.parse() {
        Ok(id) => Ok(qualified.into_iter().chain([(None, id)]).collect()),
        Err(invalid) => qualified.map(|reading| vec![reading]).ok_or(invalid),
    }
}

/// The row, if a ledger that answers has it, and the errors of those that did not answer.
async fn search(
    context: &Context,
    name: &str,
) -> anyhow::Result<(Option<Transfer>, Vec<remit_ledger::Error>)> {
    let readings = readings(name)?;
    let searches = context.known_ledgers.iter().map(|ledger| {
        let ids = readings.iter().filter(|(of, _)| of.as_ref().is_none_or(|of| of == ledger.name()));
        let ids: Vec<_> = ids.map(|(_, id)| id).collect();
        async move { ledger.find(&ids).await }
    });
    let (mut rows, mut errors) = (Vec::new(), Vec::new());
    for found in join_all(searches).await {
        match found {
            Ok(found) => rows.extend(found.into_iter().flatten()),
            Err(error) => errors.push(error),
        }
    }
    if let Some(exact) =
        rows.iter().position(|row| format!("{}:{}", row.request.ledger(), row.request.id()) == name)
    {
        return Ok((Some(rows.swap_remove(exact)), Vec::new()));
    }
    if rows.len() > 1 {
        let names: Vec<_> = rows.iter().map(|row| full_name(&row.request)).collect();
        return Err(Invalid::new(
            "id",
            name,
            format!("matches more than one transfer; give {}", names.join(" or ")),
        )
        .into());
    }

    Ok((rows.pop(), errors))
}

pub async fn row(context: &Context, name: &str) -> anyhow::Result<Transfer> {
    context.ledgers()?;
    match search(context, name).await? {
        (Some(row), errors) if errors.is_empty() => Ok(row),
        (Some(row), errors) => Err(not_found(name, errors).context(format!(
            "another ledger may have this id too, so name it as {}",
            full_name(&row.request)
        ))),
        (None, errors) => Err(not_found(name, errors)),
    }
}

pub async fn row_or_run(context: &Context, name: &str) -> anyhow::Result<Found> {
    let errors = match search(context, name).await? {
        (Some(row), errors) => {
            errors.iter().for_each(|error| {
                eprintln!("warning: {error}; taking this to mean {}", full_name(&row.request))
            });
            return Ok(Found::Row(row.into()));
        }
        (None, errors) => errors,
    };
    for (ledger, id) in readings(name)? {
        let Some(run) = context.client().await?.latest_run(&id).await? else { continue };
        let source = run.request.ledger();
        let has_no_row =
            context.known_ledgers.get(&source).is_ok() && errors.iter().all(|error| error.ledger != source);
        if ledger.is_none_or(|ledger| ledger == source) {
            return Ok(Found::Run { run: run.into(), has_no_row });
        }
    }
    if let Err(Invalid(no_ledger)) = context.ledgers() {
        return Err(
            Invalid::new("transfer", name, format!("has no workflow in Temporal, and {no_ledger}")).into()
        );
    }
    Err(not_found(name, errors))
}

pub fn not_found(name: &str, mut errors: Vec<remit_ledger::Error>) -> anyhow::Error {
    let unknown = || {
        Invalid::new("transfer", name, "has no row in any ledger. If it was just sent in a batch or a stream it may still be queued, so send it again only under the same id").into()
    };
    errors.pop().map_or_else(unknown, Into::into)
}
