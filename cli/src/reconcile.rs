//! `remit reconcile`

use remit_domain::Time;
use remit_service::{Break, Reconciled};

use crate::{arguments, context::Context, exit::Exit};

#[derive(clap::Args)]
pub struct Arguments {
    /// Check every balance, but only the transfers from this time on, such as 2027-01-31 or 25h
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    since: Option<Time>,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let output = context.output;
    let report = |found: Break| {
        // A row edited by hand may hold anything.
        let (subject, detail) = (found.subject.escape_debug(), found.detail.replace(char::is_control, " "));
        // If standard output is gone, writing the summary says so.
        output.one(&found, format_args!("{} in {}, {subject}: {detail}", found.kind, found.ledger)).ok();
    };
    let summary = context.service.reconcile(&context.caller, arguments.since, &report).await?;
    let Reconciled { breaks, accounts, transfers, in_flight_minor: ref in_flight, .. } = summary;
    if let Some(why) = &summary.not_recorded {
        say!("note: the alerts will not see this run, because {why}");
    }
    let verdict = if breaks == 0 {
        "The books are sound.".into()
    } else {
        format!("Breaks: {breaks}. See docs/runbook.md.")
    };
    output.one(
        &summary,
        format_args!(
            "Checked {accounts} accounts and {transfers} transfers, with {in_flight} in flight. {verdict}"
        ),
    )?;
    Ok(if breaks == 0 { Exit::DONE } else { Exit::NOT_PAID })
}
