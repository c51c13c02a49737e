//! `remit account statement`

use std::io;

use remit_domain::{AccountId, Currency, Time};
use remit_files::SheetWriter;
use remit_service::{Entry, Period};

use crate::{arguments, context::Context, exit::Exit, output};

const PAGE_ROWS: u32 = 5000;
const COLUMNS: [&str; 8] =
    ["number", "posted_at", "kind", "reference", "counterparty", "amount", "balance", "currency"];

#[derive(clap::Args)]
pub struct Arguments {
    account: AccountId,
    /// The start of the period, such as 2027-01-01 or 7d
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    since: Option<Time>,
    /// The end of the period, which is not part of it
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    until: Option<Time>,
    /// Stop after this many entries
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Start with the latest entry
    #[arg(long)]
    newest_first: bool,
    /// Write CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { account, since, until, limit, newest_first, csv } = arguments;
    let (period, mut left) = (Period { since, until, newest_first }, limit.unwrap_or(u32::MAX));
    let mut statement =
        context.service.statement(&context.caller, &account, period, None, left.min(PAGE_ROWS)).await?;
    let (currency, opening, closing) = (statement.currency, statement.opening_minor, statement.closing_minor);
    let mut header = Some(COLUMNS.join("\t").to_uppercase());
    let mut sheet = csv.then(|| SheetWriter::new(io::stdout(), COLUMNS)).transpose()?;
    loop {
        let entries = &statement.page.data;
        match &mut sheet {
            Some(sheet) => entries.iter().try_for_each(|entry| sheet.row(cells(entry, currency)))?,
            None => context
                .output
                .table(header.take().as_deref(), entries, |entry| cells(entry, currency).join("\t"))?,
        }
        left -= entries.len() as u32;
        let Some(after) = statement.page.next.as_ref().filter(|_| left > 0) else { break };
        statement = context
            .service
            .statement(&context.caller, &account, period, Some(after), left.min(PAGE_ROWS))
            .await?;
    }
    sheet.map(SheetWriter::finish).transpose()?;
    let balances =
        if newest_first { [statement.opening_minor, closing] } else { [opening, statement.closing_minor] };
    let [opening, closing] = balances.map(|minor| currency.format_minor(minor));
    say!("{account} had {opening} {currency} before these entries, and {closing} {currency} after them.");
    Ok(Exit::DONE)
}

fn cells(entry: &Entry, currency: Currency) -> [String; 8] {
    [
        entry.number.to_string(),
        output::time(entry.posted_at),
        entry.kind.clone(),
        entry.reference.clone(),
        entry.counterparty.clone().unwrap_or_else(|| "outside".into()),
        currency.format_minor(entry.amount_minor),
        currency.format_minor(entry.balance_minor),
        currency.to_string(),
    ]
}
