//! `remit transfer`

use std::time::Duration;

use futures::future::join_all;
use remit_domain::{AccountId, Conflict, Currency, Memo, Money, Request, State, TransferId};
use remit_starter::Run;
use remit_workflows::MoneyTransfer;

use crate::{arguments, context::Context, dry_run, exit::Exit, identity::new_id, status};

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
    /// A note that is stored with the transfer
    #[arg(long, value_name = "TEXT")]
    memo: Option<Memo>,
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
    let request = Request {
        memo: arguments.memo,
        delay_seconds: arguments.delay,
        hold_seconds: arguments.hold,
        deadline_seconds: arguments.deadline,
        ..Request::new(id, arguments.source, arguments.target, amount)
    };
    request.check()?;
    let stored = if arguments.id.is_some() { find_stored(context, &request).await? } else { None };
    if arguments.dry_run {
        return dry_run::transfer(context, &request).await;
    }
    let client = context.client().await?;
    if arguments.id.is_none() {
        eprintln!(
            "Transfer {0}. If this is interrupted, add --id {0} to send it again safely.",
            request.id()
        );
    }
    let run = client.start(request.clone()).await?;
    eprintln!("{}", context.settings.temporal.link(&MoneyTransfer::workflow_id(request.id())));
    let state = if arguments.no_wait { None } else { wait(context, &run).await? };
    if state.is_none() && !(arguments.no_wait && client.has_worker().await) {
        context.say_no_worker();
    }
    let state = state.filter(State::has_row).or(stored).unwrap_or_else(|| State::unanswered(request));
    status::show_briefly(context, &state)?;
    Ok(if arguments.no_wait { Exit::Done } else { state.status.into() })
}

/// Temporal lists a worker for a while after it has stopped, so its silence is mentioned early.
async fn wait(context: &Context, run: &Run) -> Result<Option<State>, remit_starter::Error> {
    let mentioning = async {
        tokio::time::sleep(Duration::from_secs(2)).await;
        if run.state().await.is_none() {
            context.say_no_worker();
        }
        std::future::pending().await
    };
    tokio::select! {
        state = run.wait(State::waits_for_a_person) => state,
        never = mentioning => never,
    }
}

/// The row of this id, as far as the ledgers can be seen. The workflow finds a conflict only in the
/// source ledger, and only for a caller that waits.
async fn find_stored(context: &Context, request: &Request) -> Result<Option<State>, Conflict> {
    let ids = [request.id()];
    let found = join_all(context.known_ledgers.iter().map(|ledger| ledger.find(&ids))).await;
    let mut stored = None;
    for first in found.into_iter().flatten().flatten().flatten() {
        request.same_as(&first.request)?;
        stored = Some(first.into());
    }
    Ok(stored)
}
