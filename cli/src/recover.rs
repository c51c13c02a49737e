//! `remit recover`

use remit_domain::State;
use remit_service::Recovered;

use crate::{context::Context, exit::Exit};

#[derive(clap::Args)]
pub struct Arguments {
    /// List the transfers that would be run, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    // If standard output is gone, writing the summary says so.
    let output = context.output;
    let report = |state: &State| drop(output.state(state));
    let summary = context.service.recover(&context.caller, arguments.dry_run, &report).await?;
    let Recovered { open, ended, waiting, unfinished, .. } = summary;
    let story = match arguments.dry_run {
        true => format!("Dry run: {open} open transfers would be run again."),
        false => format!(
            "Ran {open} open transfers: {ended} ended, {waiting} wait at a gate or a bank, {unfinished} could not go on."
        ),
    };
    context.output.one(&summary, story)?;
    context.mention(summary.notices);
    match summary.outage {
        Some(error) => Err(error.into()),
        None if unfinished == 0 || arguments.dry_run => Ok(Exit::DONE),
        None => Ok(Exit::PENDING),
    }
}
