//! `remit account list`, and balances at a past time.

use remit_domain::{AccountId, Time};

use crate::{
    arguments,
    context::Context,
    exit::Exit,
    listing::{Csv, Listing},
    output,
};

const PAGE_ROWS: u32 = 5000;

#[derive(Clone, Copy, clap::Args)]
pub struct Arguments {
    /// Show the balance before this time, such as 2027-02-01 for the end of January
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    at: Option<Time>,
    #[command(flatten)]
    csv: Csv,
}

impl Arguments {
    /// Whether the account is to be shown whole, as it is now.
    pub fn are_unset(self) -> bool {
        self.at.is_none() && !self.csv.is_set
    }
}

pub async fn show(context: &Context, account: &AccountId, arguments: Arguments) -> anyhow::Result<Exit> {
    let Context { service, caller, .. } = context;
    let mut listing = Listing::new(context.output, arguments.csv);
    match arguments.at {
        None => listing.page(&[service.account(caller, account).await?.view])?,
        Some(at) if arguments.csv.is_set => {
            listing.page(&[service.balance_at(caller, account, at).await?])?
        }
        Some(at) => {
            let balance = service.balance_at(caller, account, at).await?;
            let (currency, at) = (balance.currency, output::time(at));
            let amount = currency.format_minor(balance.balance_minor);
            context.output.one(&balance, format_args!("{account} had {amount} {currency} at {at}"))?;
        }
    }
    Ok(Exit::DONE)
}

pub async fn list(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let Context { service, caller, .. } = context;
    let (mut listing, mut after) = (Listing::new(context.output, arguments.csv), None);
    loop {
        after = if let Some(at) = arguments.at {
            let page = service.balances_at(caller, at, after.as_ref(), PAGE_ROWS).await?;
            listing.page(&page.data).map(|()| page.next)?
        } else {
            let page = service.accounts(caller, after.as_ref(), PAGE_ROWS).await?;
            listing.page(&page.data).map(|()| page.next)?
        };
        if after.is_none() {
            return Ok(Exit::DONE);
        }
    }
}
