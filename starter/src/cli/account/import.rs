//! `remit account import`. An opening balance is a funding whose id comes from the account alone,
//! so no file, however it is edited or repeated, funds an account twice.

use std::{collections::BTreeMap, path::PathBuf};

use remit_domain::{Invalid, LedgerName};
use remit_files::{Faults, read_openings};
use remit_ledger::{Imported, Ledger, Opening};

use serde_json::json;

use crate::{
    arguments::{FileFormat, operator},
    context::Context,
    exit::Exit,
    identity::{FirstLines, digest_id},
    spool::{Spool, Spooled},
    totals::Totals,
};

const CHUNK_ROWS: usize = 5000;

#[derive(clap::Args)]
pub struct Arguments {
    /// CSV, xlsx or JSON Lines
    file: PathBuf,
    /// Check the file, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: FileFormat,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    context.ledgers()?;
    let (mut spool, mut seen, mut totals) = (Spool::new()?, FirstLines::default(), Totals::default());
    let options = arguments.format.options(None, &context.settings);
    let outline = read_openings(&arguments.file, &options, |line, opening| {
        context.ledger_of(&opening.account)?;
        seen.claim("account", &opening.account, line)?;
        totals.add(opening.currency, opening.balance_minor);
        let remit_files::Opening { account, currency, balance_minor } = opening;
        let funding_id = digest_id("opening", &account);
        spool.push(&(line, Opening { account, currency, balance_minor, funding_id }));
        Ok(())
    })?;
    let spool = spool.finish()?;

    let rehearsal = async |ledger: &Ledger, openings: &[Opening]| ledger.rehearse_import(openings).await;
    let (.., faults) = in_chunks(context, &spool, rehearsal).await?;
    faults.into_result(&arguments.file)?;

    let by = operator();
    let import = async |ledger: &Ledger, openings: &[Opening]| ledger.import(openings, &by).await;
    let (opened, funded, faults) =
        if arguments.dry_run { Default::default() } else { in_chunks(context, &spool, import).await? };
    if faults.into_result(&arguments.file).is_err() {
        let changed =
            "some accounts changed during the import and were passed over; run it again to see which";
        return Err(Invalid(changed.into()).into());
    }
    let rows = outline.rows;
    let story = match arguments.dry_run {
        true => format!("Dry run: {rows} accounts with {totals} can be imported."),
        false => format!(
            "{rows} accounts with {totals}: {opened} opened and {funded} funded now, and the rest before."
        ),
    };
    let summary = json!({"dry_run": arguments.dry_run, "accounts": rows, "opened": opened, "funded": funded, "totals_minor": totals});
    context.output.one(&summary, story)?;
    Ok(Exit::Done)
}

/// Gives each ledger its rows, some thousands at a time. Returns how many accounts were opened and
/// funded, and the refusals.
async fn in_chunks(
    context: &Context,
    spool: &Spooled,
    import: impl AsyncFn(&Ledger, &[Opening]) -> Result<Imported, remit_ledger::Error>,
) -> anyhow::Result<(u64, u64, Faults)> {
    let (mut rows, mut opened, mut funded, mut faults) =
        (spool.rows::<(u64, Opening)>().peekable(), 0, 0, Faults::default());
    while rows.peek().is_some() {
        let mut chunks: BTreeMap<LedgerName, (Vec<u64>, Vec<Opening>)> = BTreeMap::new();
        for row in rows.by_ref().take(CHUNK_ROWS) {
            let row = row?;
            chunks.entry(row.1.account.ledger()).or_default().extend([row]);
        }
        for (name, (lines, openings)) in chunks {
            let imported = import(context.known_ledgers.get(&name)?, &openings).await?;
            (opened, funded) = (opened + imported.opened, funded + imported.funded);
            for (line, refusal) in lines.into_iter().zip(imported.refusals) {
                refusal.into_iter().for_each(|why| faults.add(line, why));
            }
        }
    }
    Ok((opened, funded, faults))
}
