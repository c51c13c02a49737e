//! `remit`: the command line. Data goes to standard output and everything else to standard error.

/// Writes a line to standard error.
macro_rules! say {
    ($($text:tt)*) => { $crate::output::say(&format!("{}\n", format_args!($($text)*))) };
}

mod account;
mod arguments;
mod batch;
mod books;
mod context;
mod decide;
mod dry_run;
mod events;
mod exit;
mod key;
mod list;
mod listing;
mod migrate;
mod output;
mod reconcile;
mod recover;
mod reverse;
mod status;
mod stream;
mod transfer;

use std::{process::ExitCode, time::Duration};

use clap::{CommandFactory, Parser};
use remit_domain::Action;

use crate::{context::Context, exit::Exit, output::Output};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Moves money between accounts in PostgreSQL ledgers, as a saga on Temporal.
#[derive(Parser)]
#[command(name = "remit", version, after_help = exit::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Write JSON: one object on each line
    #[arg(long, global = true, help_heading = "Settings")]
    json: bool,
    /// How long to wait for an ending before reporting a transfer as pending
    #[arg(long, global = true, default_value = "30s", value_parser = arguments::wait, value_name = "TIME", help_heading = "Settings")]
    wait: Duration,
    #[command(flatten)]
    settings: remit_settings::Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create or upgrade the schema in every ledger
    Migrate,
    /// Open, fund, inspect, freeze and close accounts
    #[command(subcommand)]
    Account(account::Command),
    /// Move money from one account to another
    Transfer(transfer::Arguments),
    /// Show where a transfer's money is and how it got there, or how a batch stands
    Status(batch::decide::Status),
    /// Stop a transfer or a batch, and refund what has not been paid yet
    Cancel(batch::decide::Cancel),
    /// Complete a transfer that was made with --hold, in full or for less
    Capture(decide::Capture),
    /// Let a transfer that is in review go on, or a batch, or its flagged rows
    Approve(batch::decide::Approve),
    /// Try a stuck step now
    Retry(decide::Arguments),
    /// Record what a bank did with a payout whose outcome is unknown
    Resolve(decide::Resolve),
    /// Undo all or part of a completed transfer
    Reverse(reverse::Arguments),
    /// Book a bank's return of a completed payout
    Return(decide::Return),
    /// List transfers, newest first
    List(list::Arguments),
    /// Sum all the money of all the ledgers, now or at a past time
    TrialBalance(books::TrialBalance),
    /// Export the entries of all the ledgers
    Journal(books::Journal),
    /// Prove the books of all ledgers, or compare them with a bank's statement, and name each break
    Reconcile(reconcile::Arguments),
    /// Record that a missing credit or a contradicted payout has been made good, so that it is no longer a break
    Acknowledge(decide::Arguments),
    /// Run every open transfer again now
    Recover(recover::Arguments),
    /// List the events that have not been delivered, and send them again
    Events(events::Arguments),
    /// Pay every row of a CSV, xlsx or JSON Lines file, once
    Batch(batch::Arguments),
    /// Read a JSON request on each line, and write each state as soon as it is known
    Stream,
    /// Make keys for the HTTP API and the console
    #[command(subcommand)]
    Key(key::Command),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // The parser quotes what it was given, as it was given.
        Err(error) if error.use_stderr() => {
            output::say(&error.to_string());
            return Exit::BAD_INPUT.into();
        }
        Err(help) => help.exit(),
    };
    let output = Output { json: arguments.json };
    run(arguments, output).await.unwrap_or_else(|error| exit::report(&error, output)).into()
}

async fn run(arguments: Arguments, output: Output) -> anyhow::Result<Exit> {
    let context = || Context::new(&arguments.settings, arguments.wait, output);
    match arguments.command {
        Command::Migrate => migrate::run(&context()?).await,
        Command::Account(command) => account::run(&context()?, command).await,
        Command::Transfer(arguments) => transfer::run(&context()?, arguments).await,
        Command::Status(arguments) => batch::decide::status(&context()?, arguments).await,
        Command::Cancel(arguments) => batch::decide::cancel(&context()?, arguments).await,
        Command::Capture(arguments) => decide::capture(&context()?, arguments).await,
        Command::Approve(arguments) => batch::decide::approve(&context()?, arguments).await,
        Command::Retry(arguments) => decide::run(&context()?, Action::Retry, arguments).await,
        Command::Resolve(resolve) => decide::run(&context()?, resolve.action(), resolve.arguments).await,
        Command::Reverse(arguments) => reverse::run(&context()?, arguments).await,
        Command::Return(decide::Return { arguments, reference }) => {
            decide::run(&context()?, Action::Return { reference: reference.into() }, arguments).await
        }
        Command::List(arguments) => list::run(&context()?, arguments).await,
        Command::TrialBalance(arguments) => books::trial_balance(&context()?, arguments).await,
        Command::Journal(arguments) => books::journal(&context()?, arguments).await,
        Command::Reconcile(arguments) => reconcile::run(&context()?, arguments).await,
        Command::Acknowledge(arguments) => decide::run(&context()?, Action::Acknowledge, arguments).await,
        Command::Recover(arguments) => recover::run(&context()?, arguments).await,
        Command::Events(arguments) => events::run(&context()?, arguments).await,
        Command::Batch(arguments) => batch::run(&context()?, arguments).await,
        Command::Stream => stream::run(&context()?).await,
        Command::Key(command) => key::run(command, output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "remit", &mut script);
            output::line(String::from_utf8_lossy(&script))?;
            Ok(Exit::DONE)
        }
    }
}
