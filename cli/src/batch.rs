//! `remit batch`: check the whole file, ask, store it, and follow it.

pub mod decide;
mod files;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use indicatif::{ProgressBar, ProgressStyle};
use remit_domain::{AccountId, BatchId, Invalid, Note};
use remit_service::{
    Error,
    batch::{Batch, BatchOrder, BatchStatus, Preview, Summary},
};
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use self::files::{Files, Written};
use crate::{
    arguments::FileFormat,
    context::Context,
    exit::Exit,
    output::{time, word},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// CSV, a workbook or JSON Lines, with the columns from, to, amount, currency, and optionally id and memo
    file: PathBuf,
    /// Names this file for ever. Running it again under its id goes on with it, and pays no row twice
    #[arg(long)]
    id: BatchId,
    /// Do not ask before paying
    #[arg(long, short)]
    yes: bool,
    /// Check the file and show its totals, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Pay it although it repeats an earlier batch, as next month's payroll does
    #[arg(long)]
    allow_repeat: bool,
    /// Return as soon as the batch is stored, with no report
    #[arg(long, conflicts_with = "report")]
    no_wait: bool,
    /// Where to write the report; the retry file goes beside it [default: ID.report.csv]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The account that pays the rows that name none
    #[arg(long, value_name = "ACCOUNT", help_heading = "Reading the file")]
    from: Option<AccountId>,
    #[command(flatten)]
    format: FileFormat,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    #[serde(flatten)]
    files: Option<&'a Written>,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let Context { service, caller, .. } = context;
    let (options, allows_repeat) =
        (arguments.format.options(arguments.from, &service.settings), arguments.allow_repeat);
    let checked =
        service.check_batch(caller, (&arguments.file).into(), arguments.id, &options, allows_repeat).await?;
    let preview = checked.preview();
    if arguments.dry_run {
        context.output.one(&preview, format_args!("Dry run: {}", describe(&preview)))?;
        return Ok(Exit::DONE);
    }
    // Whatever can fail without paying fails now.
    let files =
        (!arguments.no_wait).then(|| Files::prepare(arguments.report, &preview.batch, Some(&arguments.file)));
    let files = files.transpose()?;
    say!("{}", describe(&preview));
    if !arguments.yes && !confirm("Pay it?")? {
        say!("Nothing was sent.");
        return Ok(Exit::NOT_PAID);
    }
    // From here on the batch may be stored, and leaving would not halt it.
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut batch = service.send_batch(caller, checked).await?;
    if batch.is_paused() {
        batch = service
            .decide_batch(caller, &batch.batch, BatchOrder::Resume { allows_repeat }, Note::default())
            .await?;
    }
    let followed = tokio::select! {
        biased;
        _ = interrupts.recv() => None,
        batch = follow(context, batch.clone(), arguments.no_wait) => Some(batch),
    };
    let batch = match followed {
        Some(batch) => batch,
        None => service.decide_batch(caller, &batch.batch, BatchOrder::Pause, "Ctrl-C".into()).await?,
    };
    // The report on a large batch takes a while, and can be had again.
    tokio::select! {
        summary = show(context, batch.clone(), files) => Ok(summary?.effect().into()),
        _ = interrupts.recv(), if batch.is_at_rest() => {
            say!("No report was written; `remit status --batch {}` has the counts.", word(&batch.batch));
            Ok(Exit::PENDING)
        }
    }
}

/// Shows its progress for as long as it moves.
async fn follow(context: &Context, batch: Batch, no_wait: bool) -> Batch {
    if no_wait {
        return batch;
    }
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} rows, {eta} left");
    let bar = ProgressBar::new(batch.rows.unsigned_abs()).with_style(style.expect("the template is valid"));
    let following = context.service.follow_batch(batch, context.service.wait, |batch| {
        bar.set_position((batch.reached - batch.under_way).max(0).unsigned_abs());
        true
    });
    let warning = async {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        if bar.position() == 0 {
            match context.service.check_worker().await {
                Ok(notice) => bar.suspend(|| context.mention(notice)),
                Err(error) => bar.suspend(|| {
                    say!("warning: {error}. The batch is stored, and goes on when Temporal is back.")
                }),
            }
        }
        std::future::pending().await
    };
    let batch = tokio::select! { batch = following => batch, batch = warning => batch };
    bar.finish_and_clear();
    batch
}

/// Says how it stands and what to do next, and writes its report if there are `files`.
async fn show(context: &Context, batch: Batch, files: Option<Files>) -> anyhow::Result<Summary> {
    let (summary, written) = match files.filter(|_| batch.outage.is_none()) {
        Some(files) => {
            files.write(&context.service, batch).await.map(|(summary, written)| (summary, Some(written)))?
        }
        None => (context.service.summarize_batch(batch).await, None),
    };
    context
        .output
        .one(&Shown { summary: &summary, files: written.as_ref() }, sum_up(&summary, written.as_ref()))?;
    if let Some(outage) = summary.batch.outage {
        return Err(Error::from(outage).into());
    }
    if let Some(next) = next_action(&summary.batch) {
        say!("{next}");
    }
    Ok(summary)
}

fn describe(plan: &Preview) -> String {
    let mut text = format!("Batch {} has {} rows that pay {}.", plan.batch, plan.rows, plan.totals_minor);
    if plan.sent_before {
        text += " It has been sent before, and no row is paid twice.";
    }
    text.extend(plan.overlaps.iter().map(|other| {
        format!(
            "\n{} of them repeat payments of the batch {} from {}.",
            other.rows,
            other.batch,
            time(other.created_at)
        )
    }));
    text.extend(plan.file.notes().iter().map(|note| format!("\n{note}")));
    text
}

fn sum_up(summary: &Summary, files: Option<&Written>) -> String {
    let counts: Vec<String> =
        summary.statuses.iter().map(|(status, count)| format!("{count} {status}")).collect();
    let status = match summary.batch.status {
        BatchStatus::AwaitsApproval => "awaits approval".into(),
        BatchStatus::Unknown => "cannot be read whole".into(),
        status => format!("is {status}"),
    };
    let paid = match summary.batch.status {
        BatchStatus::Finished | BatchStatus::Stopped => "Paid",
        BatchStatus::Unknown => "Known to be paid",
        _ => "Paid so far",
    };
    let mut text = format!(
        "Batch {} {status}: {}. {paid}: {}.",
        summary.batch.batch,
        counts.join(", "),
        summary.paid_minor
    );
    if summary.batch.is_mixed() {
        text += "\nTwo different files were sent under this id, and these figures are of both.";
    }
    if let count @ 1.. = summary.sent_elsewhere {
        text += &format!("\n{count} rows had been sent before under their own ids, and were not sent again.");
    }
    if let Some(Written { report, retry }) = files {
        text += &format!("\nReport: {}", report.display());
        text.extend(
            retry
                .iter()
                .map(|retry| format!("\nRows to correct and send under a new --id: {}", retry.display())),
        );
    }
    text
}

fn next_action(batch: &Batch) -> Option<String> {
    let [status, cancel, approve] =
        ["status", "cancel", "approve"].map(|verb| format!("remit {verb} --batch {}", word(&batch.batch)));
    let stop = format!("`{cancel}` stops it for good. Do that before you send any corrected row.");
    let list = format!("remit list --open --batch {}", word(&batch.batch));
    Some(match batch.status {
        BatchStatus::Stopping | BatchStatus::Stopped if batch.may_have_queued_rows() => format!(
            "Not certain: no stop reaches rows that release 0.1 left queued in Temporal, so those may still be paid. \
             Once its MoneyTransferBatch workflows have ended, see `{status}`."
        ),
        BatchStatus::Mixed => {
            format!(
                "It cannot be approved or resumed. Stop it with `{cancel}`, and send what is left under new ids."
            )
        }
        BatchStatus::Finished | BatchStatus::Stopped | BatchStatus::Unknown => return None,
        BatchStatus::Incomplete => format!("Send its file again under this id to go on. {stop}"),
        BatchStatus::AwaitsApproval => {
            format!("It is above batch_review_above. Somebody else lets it start with `{approve}`. {stop}")
        }
        BatchStatus::Paused => format!(
            "No more rows are debited, but those that have been still go on. To resume, run the same command again. {stop}"
        ),
        BatchStatus::Stopping => {
            format!("Not certain yet: the open rows may be paid or refunded. See `{status}`.")
        }
        _ if batch.in_review > 0 => {
            format!(
                "`{approve} --flagged` shows the rows that wait for an approval, and passes them. A payout whose \
                 outcome is unknown needs `remit resolve`; `{list}` finds those. {stop}"
            )
        }
        _ => format!("It goes on by itself; see `{status}`. {stop}"),
    })
}

fn confirm(question: &str) -> anyhow::Result<bool> {
    if !io::stdin().is_terminal() {
        return Err(
            Invalid("there is no terminal to ask on; give --yes to go ahead, or --dry-run".into()).into()
        );
    }
    crate::output::say(&format!("{question} [y/N] "));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
