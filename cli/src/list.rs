//! `remit list`

use remit_domain::{AccountId, BatchId, Metadata, Status, Time};
use remit_service::{Cursor, Filter, OPEN, reason_or_step};

use crate::{arguments, context::Context, exit::Exit, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// PENDING, MANUAL_REVIEW, COMPLETED, FAILED or COMPENSATED; several with commas
    #[arg(long, value_delimiter = ',', value_parser = status)]
    status: Vec<Status>,
    /// Only those with no ending
    #[arg(long, conflicts_with = "status")]
    open: bool,
    /// Only those from or to this account
    #[arg(long)]
    account: Option<AccountId>,
    /// Only the rows of this batch
    #[arg(long, value_name = "ID")]
    batch: Option<BatchId>,
    /// Only those with this metadata, such as order=1234
    #[arg(long, value_name = "KEY=VALUE")]
    meta: Vec<String>,
    /// Only those made from this time on, such as 2027-01-31 or 24h
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    since: Option<Time>,
    /// Only those made before this time, such as 2027-01-31 or 10m
    #[arg(long, visible_alias = "older-than", value_parser = arguments::time, value_name = "TIME")]
    until: Option<Time>,
    /// How many to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=10_000), value_name = "COUNT")]
    limit: u32,
    /// Go on after this transfer, the last of the page before
    #[arg(long, value_name = "ID")]
    after: Option<String>,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { status, open, account, batch, meta, since, until, limit, after } = arguments;
    let filter = Filter {
        statuses: if open { OPEN.into() } else { status },
        account,
        batch,
        since,
        until,
        metadata: Metadata::parse(meta)?,
    };
    let after = after.as_deref().map(Cursor::after_transfer);
    let page = context.service.transfers(&context.caller, &filter, after.as_ref(), limit).await?;
    context.output.table(
        Some("CREATED\tID\tSTATUS\tAMOUNT\tFROM\tTO\tREASON OR STEP"),
        &page.data,
        |state| {
            let (created, request) = (state.created_at.map(output::time).unwrap_or_default(), &state.request);
            let detail = reason_or_step(state).unwrap_or_default();
            let (source, target) = (&request.source_account_id, &request.target_account_id);
            format!(
                "{created}\t{}\t{}\t{}\t{source}\t{target}\t{detail}",
                state.transaction_id, state.status, request.amount
            )
        },
    )?;
    match page.data.last() {
        None => say!("No transfer matches."),
        Some(last) if page.next.is_some() => {
            say!("For the next page, add --after {}", output::name(&last.request))
        }
        Some(_) => {}
    }
    Ok(Exit::DONE)
}

fn status(text: &str) -> Result<Status, &'static str> {
    text.parse().map_err(|_| "the statuses are PENDING, MANUAL_REVIEW, COMPLETED, FAILED and COMPENSATED")
}
