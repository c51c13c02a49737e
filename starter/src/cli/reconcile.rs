//! `remit reconcile`

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use remit_domain::Time;
use remit_ledger::reconcile::Break;
use serde_json::json;

use crate::{arguments, context::Context, exit::Exit, totals::Totals};

#[derive(clap::Args)]
pub struct Arguments {
    /// Check every balance, but only the transfers from this time on, such as 2027-01-31 or 25h
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    since: Option<Time>,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let (breaks, output) = (AtomicU64::new(0), context.output);
    let report = |found: Break| {
        breaks.fetch_add(1, Relaxed);
        // A row edited by hand may hold anything.
        let (subject, detail) = (found.subject.escape_debug(), found.detail.replace(char::is_control, " "));
        // If standard output is gone, writing the summary says so.
        output.one(&found, format_args!("{} in {}, {subject}: {detail}", found.kind, found.ledger)).ok();
    };
    let summary = context.ledgers()?.reconcile(arguments.since, &report).await?;
    let breaks = breaks.load(Relaxed);
    let in_flight = Totals(summary.in_flight_minor);
    let verdict = if breaks == 0 {
        "The books are sound.".into()
    } else {
        format!("Breaks: {breaks}. See docs/runbook.md.")
    };
    let (accounts, transfers) = (summary.accounts, summary.transfers);
    output.one(
        &json!({"breaks": breaks, "accounts": accounts, "transfers": transfers, "in_flight_minor": in_flight}),
        format_args!("Checked {accounts} accounts and {transfers} transfers, with {in_flight} in flight. {verdict}"),
    )?;
    Ok(if breaks == 0 { Exit::Done } else { Exit::NotPaid })
}
