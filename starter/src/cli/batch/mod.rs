//! `remit batch`: check the whole file, ask, send it, and report on each row.

mod guard;
mod plan;
mod report;
mod retry;
mod send;
mod summary;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use remit_domain::{AccountId, BatchId, Invalid};
use serde_json::json;

use self::{
    plan::Plan,
    report::Files,
    summary::{NOT_SENT, UNKNOWN},
};
use crate::{arguments::FileFormat, context::Context, exit::Exit};

#[derive(clap::Args)]
pub struct Arguments {
    /// CSV, xlsx or JSON Lines, with the columns from, to, amount, currency, and optionally id and memo
    file: PathBuf,
    /// Names this file for ever. Running it again under its id sends only the rows with no ending
    #[arg(long)]
    id: BatchId,
    /// Do not ask before paying
    #[arg(long, short)]
    yes: bool,
    /// Check the file and show its totals, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Pay it although it mostly repeats an earlier batch, as next month's payroll does
    #[arg(long)]
    allow_repeat: bool,
    /// Where to write the report; the retry file goes beside it [default: ID.report.csv]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The account that pays the rows that name none
    #[arg(long, value_name = "ACCOUNT", help_heading = "Reading the file")]
    from: Option<AccountId>,
    #[command(flatten)]
    format: FileFormat,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    context.ledgers()?;
    let options = arguments.format.options(arguments.from, &context.settings);
    let plan = Plan::read(context, &arguments.file, arguments.id, &options)?;
    let sent_before = guard::check(context, &plan, &arguments.file, arguments.allow_repeat).await?;
    let preview = preview(&plan, sent_before == Some(true));
    if arguments.dry_run {
        let summary = json!({"dry_run": true, "batch": plan.id, "rows": plan.rows(), "totals_minor": plan.totals, "sent_before": sent_before});
        context.output.one(&summary, format_args!("Dry run: {preview}"))?;
        return Ok(Exit::Done);
    }
    // Whatever can fail without paying fails now.
    let files = Files::prepare(arguments.report, &plan.id, &arguments.file)?;
    let client = context.client().await?;
    eprintln!("{preview}");
    if !arguments.yes && !confirm()? {
        eprintln!("Nothing was sent.");
        return Ok(Exit::NotPaid);
    }
    let sources = guard::record(context, &plan, arguments.allow_repeat).await?;
    let sent = send::send(context, client, &plan, &sources.recorded).await;
    // An earlier run may have paid a row that this one did not reach.
    let unreached = if sent_before == Some(false) { NOT_SENT } else { UNKNOWN };
    let summary = files.write(&plan, &sent.outcomes, unreached)?;
    context.output.one(&summary, &summary)?;
    if summary.has_more_to_send() {
        eprintln!(
            "Nothing was cancelled. To go on, run the same command again: it sends only the rows with no ending."
        );
    }
    match sent.error.or(sources.outage.map(Into::into)) {
        Some(error) => Err(error),
        None => Ok(if summary.is_all_paid() { Exit::Done } else { Exit::NotPaid }),
    }
}

fn preview(plan: &Plan, is_resumed: bool) -> String {
    let mut text = format!("Batch {} has {} rows that pay {}.", plan.id, plan.rows(), plan.totals);
    if !plan.ignored_columns.is_empty() {
        text += &format!(" Columns not used: {:?}.", plan.ignored_columns);
    }
    if is_resumed {
        text += " It has been sent before, so only its rows with no ending will be.";
    }
    text
}

fn confirm() -> anyhow::Result<bool> {
    if !io::stdin().is_terminal() {
        return Err(Invalid("there is no terminal to ask on; give --yes to pay, or --dry-run".into()).into());
    }
    eprint!("Pay it? [y/N] ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
