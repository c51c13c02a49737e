//! `remit-dev`, behind the aliases in `.cargo/config.toml`.

mod demo;
mod prepare;
mod queues;
mod up;

use std::{ffi::OsString, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use remit_dev::{bench, drill};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// Show some transfers on services of its own
    Demo {
        /// Stay up afterwards, as it does on a terminal
        #[arg(long)]
        stay: bool,
    },
    /// Run the services and a worker on their usual ports, and keep their data
    Up,
    /// Run a command with services of its own, and `remit` and `remit-worker` on its PATH
    Exec {
        #[arg(required = true)]
        command: Vec<OsString>,
    },
    /// Send traffic through faults, and audit the books
    Drill(drill::Options),
    /// Time the release binaries
    Benchmark(bench::Options),
    /// Check every SQL statement against the migrations, and save the result in ledger/.sqlx
    PrepareSql,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let work = async {
        match Command::parse() {
            Command::Demo { stay } => demo::run(stay).await?,
            Command::Up => up::run().await?,
            Command::Exec { command } => return up::exec(&command).await,
            Command::Drill(options) => drill::run(&options).await?,
            Command::Benchmark(options) => bench::run(&options).await?,
            Command::PrepareSql => prepare::run().await?,
        }
        Ok(ExitCode::SUCCESS)
    };
    // Dropping the work stops its services.
    tokio::select! {
        result = work => result,
        _ = tokio::signal::ctrl_c() => Ok(ExitCode::from(130)),
    }
}
