//! `remit reconcile`

use std::path::PathBuf;

use remit_domain::{LedgerName, Note, Time};
use remit_files::Sign;
use remit_service::{Break, Period};

use crate::{
    arguments::{self, FileFormat},
    context::Context,
    exit::Exit,
};

#[derive(clap::Args)]
#[command(mut_group("FileFormat", |group| group.requires("statement")))]
pub struct Arguments {
    /// Check every balance, but only the transfers from this time on, such as 2027-01-31 or 25h. With
    /// --statement, the start of its period
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    since: Option<Time>,
    /// Compare this rail's payouts with its bank's statement, in place of checking the ledgers
    #[arg(long, requires = "statement", value_name = "NAME")]
    rail: Option<LedgerName>,
    /// The bank's statement, with the columns reference and amount, and perhaps currency and type
    #[arg(long, requires = "rail", value_name = "FILE")]
    statement: Option<PathBuf>,
    /// The end of the statement's period, which is not part of it
    #[arg(long, requires = "statement", value_parser = arguments::time, value_name = "TIME")]
    until: Option<Time>,
    /// The sign of the statement's payouts: positive or negative. Amounts of the other sign are returns
    #[arg(long, requires = "statement", value_name = "SIGN")]
    payout_sign: Option<Sign>,
    #[command(flatten)]
    format: FileFormat,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { since, rail, statement, until, payout_sign, format } = arguments;
    let Context { service, caller, output, .. } = context;
    let report = |found: &Break| {
        // A row edited by hand may hold anything.
        let (subject, detail) = (Note::from(&*found.subject), found.detail.replace(char::is_control, " "));
        // If standard output is gone, writing the summary says so.
        output.one(found, format_args!("{} in {}, {subject}: {detail}", found.kind, found.ledger)).ok();
    };
    // Each break has had a line of its own, so the summary lists none.
    let breaks = if let Some((rail, path)) = rail.zip(statement) {
        let options = remit_files::Options { payout_sign, ..format.options(None, &service.settings) };
        let period = Period { since, until, ..Period::default() };
        let mut compared =
            service.compare_with_bank(caller, &rail, ((&path).into(), &options), period, &report).await?;
        compared.first_breaks.clear();
        compared.notes.iter().for_each(|note| say!("{note}"));
        output.one(&compared, &compared).map(|()| compared.breaks)?
    } else {
        let mut reconciled = service.reconcile(caller, since, &report).await?;
        reconciled.run.first_breaks.clear();
        if let Some(why) = &reconciled.not_recorded {
            say!("note: the alerts will not see this run, because {why}");
        }
        output.one(&reconciled, &reconciled.run).map(|()| reconciled.run.breaks)?
    };
    if breaks == 0 {
        return Ok(Exit::DONE);
    }
    say!("docs/runbook.md says how to mend each kind of break.");
    Ok(Exit::NOT_PAID)
}
