//! `remit account`

mod import;
mod statement;

use remit_domain::{AccountId, AccountStatus, Currency, Invalid, Money, TransferId};
use remit_ledger::{AccountView, Funding};
use serde_json::json;

use crate::{
    arguments::{Signature, operator},
    context::Context,
    exit::Exit,
    identity::new_id,
    output,
};

const PAGE_ROWS: u32 = 5000;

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
    #[command(allow_negative_numbers = true)]
    Fund {
        account: AccountId,
        /// In major units, such as 100.00
        amount: String,
        /// Sending one id again never funds again [default: a new one, printed first]
        #[arg(long)]
        id: Option<TransferId>,
    },
    /// Show what an account can spend and what it has in flight
    Show { account: AccountId },
    /// List the accounts of every ledger
    List,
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
pub struct StatusChange {
    account: AccountId,
    #[command(flatten)]
    signature: Signature,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<Exit> {
    let account = match command {
        Command::Open { account, currency } => {
            context.ledger_of(&account)?.open_account(&account, currency).await??;
            account
        }
        Command::Fund { account, amount, id } => fund(context, account, &amount, id).await?,
        Command::Show { account } => account,
        Command::Freeze(change) => set_status(context, change, AccountStatus::Frozen).await?,
        Command::Unfreeze(change) => set_status(context, change, AccountStatus::Open).await?,
        Command::Close(change) => set_status(context, change, AccountStatus::Closed).await?,
        Command::List => return list(context).await,
        Command::Statement(arguments) => return statement::run(context, arguments).await,
        Command::Import(arguments) => return import::run(context, arguments).await,
    };
    show(context, &account).await
}

async fn find(context: &Context, account: &AccountId) -> anyhow::Result<AccountView> {
    let unknown = || Invalid::new("account", account, "does not exist; open it with `remit account open`");
    Ok(context.ledger_of(account)?.account(account).await?.ok_or_else(unknown)?)
}

async fn fund(
    context: &Context,
    account: AccountId,
    amount: &str,
    id: Option<TransferId>,
) -> anyhow::Result<AccountId> {
    let amount = Money::parse(amount, find(context, &account).await?.currency)?;
    let id = id.unwrap_or_else(|| {
        let id = new_id();
        eprintln!("Funding {id}. If this is interrupted, add --id {id} to send it again safely.");
        id
    });
    let funding = [Funding { id, account: account.clone(), amount }];
    if !context.ledger_of(&account)?.fund(&funding, &operator()).await?.remove(0)? {
        eprintln!("That funding had been made already.");
    }
    Ok(account)
}

async fn set_status(
    context: &Context,
    change: StatusChange,
    status: AccountStatus,
) -> anyhow::Result<AccountId> {
    let StatusChange { account, signature } = change;
    context
        .ledger_of(&account)?
        .set_account_status(&account, status, &signature.by(), &signature.why())
        .await??;
    Ok(account)
}

async fn show(context: &Context, account: &AccountId) -> anyhow::Result<Exit> {
    let view = find(context, account).await?;
    let decisions = context.ledger_of(account)?.account_decisions(account).await?;
    let money = |minor: i64| format!("{} {}", view.currency.format_minor(minor), view.currency);
    let (available, in_flight) = (money(view.balance_minor), money(view.in_flight_minor));
    let mut text = format!("{account} is {}: {available} available, {in_flight} in flight", view.status);
    for decision in &decisions {
        text += format!(
            "\n{}  {}, by {}: {}",
            output::time(decision.at),
            decision.status,
            decision.by,
            decision.why
        )
        .trim_end_matches(": ");
    }
    let mut value = json!(view);
    value["decisions"] = json!(decisions);
    context.output.one(&value, text)?;
    Ok(Exit::Done)
}

async fn list(context: &Context) -> anyhow::Result<Exit> {
    let (mut rows, mut header) = (Vec::new(), Some("ACCOUNT\tSTATUS\tCURRENCY\tAVAILABLE\tIN FLIGHT"));
    let mut write = |rows: Vec<AccountView>| {
        context.output.table(header.take(), &rows, |view| {
            let [available, in_flight] =
                [view.balance_minor, view.in_flight_minor].map(|minor| view.currency.format_minor(minor));
            format!("{}\t{}\t{}\t{available}\t{in_flight}", view.account, view.status, view.currency)
        })
    };
    for ledger in context.ledgers()?.iter() {
        let mut after = None;
        while let page @ [.., last] = &ledger.accounts(after.as_ref(), PAGE_ROWS).await?[..] {
            after = Some(last.account.clone());
            rows.extend_from_slice(page);
            if rows.len() >= PAGE_ROWS as usize {
                write(std::mem::take(&mut rows))?;
            }
        }
    }
    write(rows)?;
    Ok(Exit::Done)
}
