//! `remit batch`: check the whole file, ask, send it, and report on each row.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use indicatif::{ProgressBar, ProgressStyle};
use remit_domain::{AccountId, BatchId, Invalid};
use remit_service::batch::{Files, Paid, Preview, Summary};

use crate::{arguments::FileFormat, context::Context, exit::Exit};

#[derive(clap::Args)]
pub struct Arguments {
    /// CSV, a workbook or JSON Lines, with the columns from, to, amount, currency, and optionally id and memo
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
    let Context { service, caller, .. } = context;
    let options = arguments.format.options(arguments.from, &service.settings);
    let checking =
        service.check_batch(caller, (&arguments.file).into(), arguments.id, &options, arguments.allow_repeat);
    let checked = context.heed(checking.await?);
    let preview = checked.preview();
    if arguments.dry_run {
        context.output.one(&preview, format_args!("Dry run: {}", describe(&preview)))?;
        return Ok(Exit::DONE);
    }
    // Whatever can fail without paying fails now.
    let files = Files::prepare(arguments.report, preview.batch, &arguments.file)?;
    context.mention(service.check_worker().await?);
    say!("{}", describe(&preview));
    if !arguments.yes && !confirm()? {
        say!("Nothing was sent.");
        return Ok(Exit::NOT_PAID);
    }
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} rows, {eta} left")?;
    let bar = ProgressBar::new(preview.rows as u64).with_style(style);
    let stop = async {
        tokio::signal::ctrl_c().await.ok();
        bar.suspend(|| say!("Stopped sending."));
    };
    let paid = service.pay_batch(caller, checked, files, &|| bar.inc(1), stop).await;
    bar.finish_and_clear();
    let Paid { summary, error } = paid?;
    context.output.one(&summary, sum_up(&summary))?;
    if summary.has_more_to_send() {
        say!(
            "Nothing was cancelled. To go on, run the same command again: it sends only the rows with no ending."
        );
    }
    match error {
        Some(error) => Err(error.into()),
        None => Ok(if summary.is_all_paid() { Exit::DONE } else { Exit::NOT_PAID }),
    }
}

fn describe(plan: &Preview) -> String {
    let mut text = format!("Batch {} has {} rows that pay {}.", plan.batch, plan.rows, plan.totals_minor);
    if plan.sent_before == Some(true) {
        text += " It has been sent before, so only its rows with no ending will be.";
    }
    text.extend(plan.file.notes().iter().map(|note| format!("\n{note}")));
    text
}

fn sum_up(summary: &Summary) -> String {
    let counts: Vec<String> =
        summary.statuses.iter().map(|(status, count)| format!("{count} {status}")).collect();
    let mut text = format!("Batch {}: {}. Paid: {}.", summary.batch, counts.join(", "), summary.paid_minor);
    if summary.has_unknown_rows() {
        text += "\nThe UNKNOWN rows were not reached this time, and an earlier run may have paid them.";
    }
    if let count @ 1.. = summary.sent_elsewhere {
        text += &format!("\n{count} rows had been sent before under their own ids, and were not sent again.");
    }
    text += &format!("\nReport: {}", summary.report.display());
    if let Some(retry) = &summary.retry {
        text += &format!("\nRows to correct and send under a new --id: {}", retry.display());
    }
    text
}

fn confirm() -> anyhow::Result<bool> {
    if !io::stdin().is_terminal() {
        return Err(Invalid("there is no terminal to ask on; give --yes to pay, or --dry-run".into()).into());
    }
    crate::output::say("Pay it? [y/N] ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
