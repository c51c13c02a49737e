//! `remit transfer`

use remit_domain::{AccountId, Currency, Metadata, Money, Request, Split, TransferId};
use remit_service::{Effect, new_id};

use crate::{arguments, context::Context, dry_run, exit::Exit, status};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// The account that pays, as ledger:account
    source: AccountId,
    /// The account that is paid, as ledger:account or rail:account
    target: AccountId,
    /// In major units, such as 12.50
    amount: String,
    /// An ISO 4217 code, such as USD
    currency: Currency,
    /// Sending one id again never pays again [default: a new one, printed first]
    #[arg(long)]
    id: Option<TransferId>,
    /// Another payee and its part of the amount, such as alpha:fees=1.00. The target has the rest
    #[arg(long = "split", value_name = "ACCOUNT=AMOUNT")]
    splits: Vec<String>,
    #[command(flatten)]
    labels: arguments::Labels,
    /// Wait this long between the debit and the credit, so that it can be cancelled
    #[arg(long, value_parser = arguments::seconds, value_name = "TIME", conflicts_with = "hold")]
    delay: Option<u32>,
    /// Debit now, then wait this long for `remit capture`, and refund if none comes
    #[arg(long, value_parser = arguments::seconds, value_name = "TIME")]
    hold: Option<u32>,
    /// Give up on a ledger that is down for this long, and refund [default: 15m]
    #[arg(long, value_parser = arguments::seconds, value_name = "TIME")]
    deadline: Option<u32>,
    /// Return as soon as Temporal has the transfer
    #[arg(long)]
    no_wait: bool,
    /// Say what would happen, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let amount = Money::parse(&arguments.amount, arguments.currency)?;
    let id = arguments.id.clone().unwrap_or_else(new_id);
    let splits = arguments.splits.iter().map(|text| Split::parse(text, arguments.currency));
    let request = Request {
        splits: splits.collect::<Result<_, _>>()?,
        memo: arguments.labels.memo,
        metadata: Metadata::parse(&arguments.labels.meta)?,
        delay_seconds: arguments.delay,
        hold_seconds: arguments.hold,
        deadline_seconds: arguments.deadline,
        ..Request::new(id, arguments.source, arguments.target, amount)
    };
    request.check()?;
    if arguments.dry_run {
        return dry_run::transfer(context, request).await;
    }
    if arguments.id.is_none() {
        say!("Transfer {0}. If this is interrupted, add --id {0} to send it again safely.", request.id());
    }
    let started = context.service.start(&context.caller, request).await?;
    say!("{}", context.link(&started.workflow_id));
    if arguments.no_wait {
        status::show_briefly(context, &context.heed(started.now().await?))?;
        return Ok(Exit::DONE);
    }
    let mentioning = async {
        context.mention(started.silence().await);
        std::future::pending().await
    };
    let state = tokio::select! {
        state = started.wait() => context.heed(state?),
        never = mentioning => never,
    };
    status::show_briefly(context, &state)?;
    Ok(Effect::from(state.status).into())
}
