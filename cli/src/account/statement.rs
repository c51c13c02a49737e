//! `remit account statement`

use std::collections::BTreeSet;

use remit_domain::AccountId;
use remit_service::Period;

use crate::{
    arguments::During,
    context::Context,
    exit::Exit,
    listing::{Csv, Listing},
};

const PAGE_ROWS: u32 = 5000;

#[derive(clap::Args)]
pub struct Arguments {
    account: AccountId,
    #[command(flatten)]
    during: During,
    /// Start with the newest entry
    #[arg(long)]
    newest_first: bool,
    /// Stop after this many entries
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    #[command(flatten)]
    csv: Csv,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { account, during, newest_first, limit, csv } = arguments;
    let period = Period { newest_first, ..during.into() };
    let Context { service, caller, .. } = context;
    let (mut listing, mut left) = (Listing::new(context.output, csv), limit.unwrap_or(u32::MAX));
    let mut statement = service.statement(caller, &account, period, None, left.min(PAGE_ROWS)).await?;
    let (mut opening, mut closing) = (statement.opening_minor, statement.closing_minor);
    let mut warnings = BTreeSet::new();
    loop {
        listing.page(&statement.page.data)?;
        warnings.extend(statement.warnings);
        if newest_first {
            opening = statement.opening_minor;
        } else {
            closing = statement.closing_minor;
        }
        left -= statement.page.data.len() as u32;
        let Some(after) = statement.page.next.as_ref().filter(|_| left > 0) else { break };
        statement = service.statement(caller, &account, period, Some(after), left.min(PAGE_ROWS)).await?;
    }
    warnings.iter().for_each(|warning| say!("warning: {warning}"));
    let currency = statement.currency;
    let [opening, closing] = [opening, closing].map(|minor| currency.format_minor(minor));
    say!("{account} had {opening} {currency} before these entries, and {closing} {currency} after them.");
    Ok(Exit::DONE)
}
