//! `remit trial-balance` and `remit journal`

use remit_domain::Time;
use remit_service::{Entry, Totals};

use crate::{
    arguments::{self, During},
    context::Context,
    exit::Exit,
    listing::{Csv, Listing},
    output,
};

#[derive(clap::Args)]
pub struct TrialBalance {
    /// Count what happened before this time, such as 2027-02-01 for the end of January [default: now]
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    at: Option<Time>,
    #[command(flatten)]
    csv: Csv,
}

#[derive(clap::Args)]
pub struct Journal {
    #[command(flatten)]
    during: During,
    #[command(flatten)]
    csv: Csv,
}

pub async fn trial_balance(context: &Context, arguments: TrialBalance) -> anyhow::Result<Exit> {
    let trial = context.service.trial_balance(&context.caller, arguments.at).await?;
    if context.output.json {
        context.output.one(&trial, "")?;
    } else {
        Listing::new(context.output, arguments.csv).page(&trial.lines)?;
    }
    let (at, totals) = (output::time(trial.at), Totals(trial.totals_minor));
    if trial.is_balanced {
        say!("At {at} the lines sum to {totals}. The books balance.");
        return Ok(Exit::DONE);
    }
    say!(
        "At {at} the lines sum to {totals}, and those of some ledger do not sum to zero. The books do not balance; \
         `remit reconcile` names the breaks."
    );
    Ok(Exit::NOT_PAID)
}

pub async fn journal(context: &Context, arguments: Journal) -> anyhow::Result<Exit> {
    let mut journal = context.service.journal(&context.caller, arguments.during.into()).await?;
    let mut listing = Listing::new(context.output, arguments.csv);
    // A sheet has its header even when it has no rows.
    listing.page::<Entry>(&journal.next_page().await?.unwrap_or_default())?;
    while let Some(entries) = journal.next_page().await? {
        listing.page(&entries)?;
    }
    Ok(Exit::DONE)
}
