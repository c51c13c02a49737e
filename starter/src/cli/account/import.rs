//! `remit account import`. An opening balance is a funding whose id comes from the account alone,
//! so no file, however it is edited or repeated, funds an account twice.

use std::{collections::BTreeMap, path::PathBuf};

use remit_domain::{AccountId, Currency, LedgerName, Money};
use remit_files::{Faults, read_openings};
use remit_ledger::{Funding, Ledger};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    arguments::{FileFormat, operator},
    context::Context,
    exit::Exit,
    identity::{FirstLines, digest_id},
    spool::Spool,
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

#[derive(Serialize, Deserialize)]
struct Row(u64, AccountId, Currency, i64);

/// The rows of one ledger among some thousands of the file.
#[derive(Default)]
struct Chunk {
    lines: Vec<u64>,
    accounts: Vec<(AccountId, Currency)>,
    funded_lines: Vec<u64>,
    fundings: Vec<Funding>,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    context.ledgers()?;
    let (mut spool, mut seen, mut totals) = (Spool::new()?, FirstLines::default(), Totals::default());
    let options = arguments.format.options(None, &context.settings);
    let outline = read_openings(&arguments.file, &options, |line, opening| {
        context.ledger_of(&opening.account)?;
        seen.claim("account", &opening.account, line)?;
        totals.add(opening.currency, opening.balance_minor);
        spool.push(&Row(line, opening.account, opening.currency, opening.balance_minor));
        Ok(())
    })?;
    let spool = spool.finish()?;

    let mut faults = Faults::default();
    each_chunk(context, spool.rows(), async |ledger, chunk| {
        let refusals = chunk.lines.iter().zip(ledger.rehearse_opening(&chunk.accounts).await?);
        refusals
            .filter_map(|(line, refusal)| Some((line, refusal?)))
            .for_each(|(line, why)| faults.add(*line, why));
        let conflicts = chunk.funded_lines.iter().zip(ledger.funding_conflicts(&chunk.fundings).await?);
        for (line, conflict) in conflicts.filter_map(|(line, conflict)| Some((line, conflict?))) {
            faults.add(
                *line,
                format!(
                    "it was imported before with {}; use `remit account fund` to add more",
                    conflict.first
                ),
            );
        }
        Ok(())
    })
    .await?;
    faults.into_result(&arguments.file)?;

    let (mut opened, mut funded) = (0, 0);
    if !arguments.dry_run {
        let by = operator();
        each_chunk(context, spool.rows(), async |ledger, chunk| {
            opened += ledger.open_accounts(&chunk.accounts).await??;
            for is_new in ledger.fund(&chunk.fundings, &by).await? {
                funded += u64::from(is_new?);
            }
            Ok(())
        })
        .await?;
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

async fn each_chunk(
    context: &Context,
    mut rows: impl Iterator<Item = std::io::Result<Row>>,
    mut visit: impl AsyncFnMut(&Ledger, Chunk) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    loop {
        let mut chunks: BTreeMap<LedgerName, Chunk> = BTreeMap::new();
        for row in rows.by_ref().take(CHUNK_ROWS) {
            let Row(line, account, currency, balance_minor) = row?;
            let chunk = chunks.entry(account.ledger()).or_default();
            if let Ok(amount) = Money::new(balance_minor, currency) {
                chunk.funded_lines.push(line);
                chunk.fundings.push(Funding {
                    id: digest_id("opening", &account),
                    account: account.clone(),
                    amount,
                });
            }
            chunk.lines.push(line);
            chunk.accounts.push((account, currency));
        }
        if chunks.is_empty() {
            return Ok(());
        }
        for (name, chunk) in chunks {
            visit(context.known_ledgers.get(&name)?, chunk).await?;
        }
    }
}
