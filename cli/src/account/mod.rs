//! `remit account`

mod balances;
mod import;
mod statement;

use remit_domain::{AccountId, AccountStatus, Currency, FundingKind, Metadata, Money, TransferId};
use remit_service::{AccountDetails, FundingOrder, new_id};

use crate::{
    arguments::{Labels, Signature},
    context::Context,
    exit::Exit,
    output,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Open an account. Opening it again changes nothing
    Open {
        /// As ledger:account
        account: AccountId,
        /// The one currency that it holds, such as USD
        #[arg(long, value_name = "CODE")]
        currency: Currency,
    },
    /// Add money from outside
    Fund(Funding),
    /// Take money out to the outside
    Withdraw(Funding),
    /// Set how far below zero an account may go
    #[command(allow_negative_numbers = true)]
    Overdraft {
        account: AccountId,
        /// In major units, such as 50.00. With 0 there is none
        limit: String,
        #[command(flatten)]
        signature: Signature,
    },
    /// Show what an account can spend and what it has in flight
    Show {
        account: AccountId,
        #[command(flatten)]
        options: balances::Arguments,
    },
    /// List the accounts of every ledger
    List(balances::Arguments),
    /// Refuse debits and credits. Refunds still land
    Freeze(StatusChange),
    /// Undo a freeze
    Unfreeze(StatusChange),
    /// Close an empty account for good
    Close(StatusChange),
    /// Show an account's entries, with their running balance
    Statement(statement::Arguments),
    /// Open and fund accounts from a file with the columns account, currency and balance
    Import(import::Arguments),
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Funding {
    account: AccountId,
    /// In major units, such as 100.00
    amount: String,
    /// Sending one id again never moves money again [default: a new one, printed first]
    #[arg(long)]
    id: Option<TransferId>,
    #[command(flatten)]
    labels: Labels,
}

#[derive(clap::Args)]
pub struct StatusChange {
    account: AccountId,
    #[command(flatten)]
    signature: Signature,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<Exit> {
    let Context { service, caller, .. } = context;
    let account = match command {
        Command::Open { account, currency } => {
            service.open_account(caller, &account, currency).await?;
            service.account(caller, &account).await?
        }
        Command::Fund(funding) => fund(context, FundingKind::Funding, funding).await?,
        Command::Withdraw(funding) => fund(context, FundingKind::Withdrawal, funding).await?,
        Command::Overdraft { account, limit, signature } => {
            let limit_minor = service.account(caller, &account).await?.view.currency.parse_minor(&limit)?;
            service.set_overdraft(&signature.caller(), &account, limit_minor, &signature.why()).await?
        }
        Command::Show { account, options } if options.are_unset() => {
            service.account(caller, &account).await?
        }
        Command::Show { account, options } => return balances::show(context, &account, options).await,
        Command::Freeze(change) => set_status(context, change, AccountStatus::Frozen).await?,
        Command::Unfreeze(change) => set_status(context, change, AccountStatus::Open).await?,
        Command::Close(change) => set_status(context, change, AccountStatus::Closed).await?,
        Command::List(options) => return balances::list(context, options).await,
        Command::Statement(arguments) => return statement::run(context, arguments).await,
        Command::Import(arguments) => return import::run(context, arguments).await,
    };
    show(context, &account)
}

async fn fund(context: &Context, kind: FundingKind, funding: Funding) -> anyhow::Result<AccountDetails> {
    let (Context { service, caller, .. }, Funding { account, amount, id, labels }) = (context, funding);
    let amount_minor = Money::parse(&amount, service.account(caller, &account).await?.view.currency)?.minor();
    let metadata = Metadata::parse(labels.meta)?;
    let id = id.unwrap_or_else(|| {
        let (id, what) = (new_id(), if kind == FundingKind::Funding { "Funding" } else { "Withdrawal" });
        say!("{what} {id}. If this is interrupted, add --id {id} to send it again safely.");
        id
    });
    let order = FundingOrder { kind, id, account, amount_minor, memo: labels.memo, metadata };
    let funded = service.fund(caller, order).await?;
    if !funded.is_new {
        say!("That {kind} had been made already.");
    }
    Ok(funded.account)
}

async fn set_status(
    context: &Context,
    change: StatusChange,
    status: AccountStatus,
) -> anyhow::Result<AccountDetails> {
    let StatusChange { account, signature } = change;
    Ok(context.service.set_account_status(&signature.caller(), &account, status, &signature.why()).await?)
}

fn show(context: &Context, details: &AccountDetails) -> anyhow::Result<Exit> {
    let (view, account) = (&details.view, &details.view.account);
    let money = |minor| output::money(view.currency, minor);
    let (available, in_flight) =
        (money(view.balance_minor + view.overdraft_minor), money(view.in_flight_minor));
    let mut text = format!("{account} is {}: {available} available, {in_flight} in flight", view.status);
    if view.overdraft_minor > 0 {
        text += &format!(
            ". Its balance is {}, with an overdraft of up to {}",
            money(view.balance_minor),
            money(view.overdraft_minor)
        );
    }
    for decision in &details.decisions {
        let what = decision
            .overdraft_minor
            .map_or(decision.status.to_string(), |limit| format!("overdraft of up to {}", money(limit)));
        text += format!("\n{}  {what}, by {}: {}", output::time(decision.at), decision.by, decision.why)
            .trim_end_matches(": ");
    }
    context.output.one(details, text)?;
    Ok(Exit::DONE)
}
