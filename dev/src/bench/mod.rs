//! The benchmark. It drives the release binaries, counts only transfers that the ledgers confirm,
//! and ends with a clean `reconcile`.

mod baselines;
mod commands;
mod console;
mod http;
mod load;
mod table;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use remit_service::{NewKey, Permission};
use serde_json::Value;

use self::table::Table;
use crate::{
    outside,
    outside_http::HttpService,
    process::memory,
    receiver::Receiver,
    services::Services,
    site::{LEDGERS, Site, Worker},
};

const ACCOUNTS_EACH: u32 = 10_000;
/// A file whose rows each need an activity on a task queue is this much shorter.
const QUEUE_SHARE: u32 = 40;
const QUICK_RUNS: usize = 9;

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// Only the work whose name holds one of these. A full stop stands for the end of the name
    #[arg(value_name = "FILTER")]
    only: Vec<String>,
    /// Each figure is the median of this many
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long each closed loop of callers runs
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    /// The rows of each file
    #[arg(long, default_value_t = 100_000)]
    rows: u32,
    /// Measure again with this many transfers stored; several with commas
    #[arg(long, value_delimiter = ',', value_name = "COUNT")]
    stored: Vec<u32>,
    /// A shell command that times another system in each round, on the same servers. It gets
    /// TEMPORAL_ADDRESS and POSTGRES_URL, and prints a JSON object of figures
    #[arg(long, value_name = "NAME=COMMAND")]
    beside: Vec<String>,
    /// A shell command that times Remit's API in each round, as another language's client would. It
    /// gets REMIT_URL and REMIT_KEY, and prints a JSON object of figures
    #[arg(long, value_name = "NAME=COMMAND")]
    caller: Vec<String>,
}

/// Named figures of one piece of work.
type Figures = Vec<(String, f64)>;

struct Bench<'a> {
    options: &'a Options,
    services: &'a Services,
    site: Site,
    worker: Worker,
    /// The prefix of its databases.
    prefix: String,
    key: NewKey,
    /// A fraud service and a bank that answer at once.
    service: HttpService,
    receiver: Receiver,
}

const WORK: &[&str] = &[
    "http 1",
    "http 8",
    "http 32",
    "http 256",
    "http 1024",
    "http-balance 1",
    "http-status 1",
    "http-fee 256",
    "http-hold 256",
    "http-fraud 1",
    "http-fraud 256",
    "http-workflow 1",
    "stream 32",
    "stream 256",
    "stream 1024",
    "library 1",
    "library 32",
    "library 256",
    "library 1024",
    "own-workflow 1",
    "own-workflow 32",
    "four-activities 1",
    "four-activities 32",
    "empty-workflow 32",
    "file scattered",
    "file payroll",
    "file contended",
    "file refunded",
    "file xlsx",
    "file notified",
    "file checked",
    "file checked-payouts",
    "file queue-checked",
    "file queue-payouts",
    "http-expiry 1",
];

pub async fn run(options: &Options) -> Result<()> {
    ensure!(!cfg!(debug_assertions), "a debug build says nothing of speed; run `cargo benchmark`");
    let services = Services::start(1).await?;
    let is_wanted = |name: &str| {
        options.only.is_empty() || options.only.iter().any(|filter| format!("{name}.").contains(filter))
    };
    let mut table = Table::default();
    // Each round has new ledgers, so that it starts with nothing stored.
    for round in 0..options.rounds {
        let mut bench = Bench::new(options, &services, format!("round{round}_")).await?;
        if is_wanted("import") {
            table.add("import", bench.import().await?);
        }
        for name in WORK.iter().copied().filter(|name| is_wanted(name)) {
            table.add(name, bench.measure(name).await?);
        }
        for (name, command) in options.caller.iter().filter_map(|caller| caller.split_once('=')) {
            bench.restart_worker("").await?;
            let api = bench.worker.http(&bench.key.key)?;
            table.add(name, run_timer(command, [("REMIT_URL", &api.base), ("REMIT_KEY", &api.key)]).await?);
        }
        bench.finish().await?;
        let (temporal, postgres) = (services.temporal.address(), services.postgres[0].url(""));
        for (name, command) in options.beside.iter().filter_map(|peer| peer.split_once('=')) {
            let servers =
                [("TEMPORAL_ADDRESS", &*temporal), ("POSTGRES_URL", postgres.trim_end_matches('/'))];
            table.add(name, run_timer(command, servers).await?);
        }
    }
    let mut bench = Bench::new(options, &services, "stored_".into()).await?;
    for stored in &options.stored {
        table.add(&format!("{stored} stored: filling"), bench.fill(*stored).await?);
        for _ in 0..options.rounds {
            table.add(&format!("{stored} stored: commands"), bench.commands().await?);
            table.add(&format!("{stored} stored: console"), bench.pages().await?);
        }
    }
    if let Some(stored) = options.stored.last() {
        for _ in 0..options.rounds {
            for name in WORK.iter().copied().filter(|name| is_wanted(name) && !is_baseline(name)) {
                table.add(&format!("{stored} stored: {name}"), bench.measure(name).await?);
            }
        }
    }
    bench.finish().await?;
    table.print();
    Ok(())
}

fn is_baseline(name: &str) -> bool {
    name.starts_with("four-activities") || name.starts_with("empty-workflow")
}

impl<'a> Bench<'a> {
    async fn new(options: &'a Options, services: &'a Services, prefix: String) -> Result<Self> {
        let site = Site::new(&services.temporal, &services.postgres, &prefix).await?;
        let accounts = LEDGERS
            .iter()
            .flat_map(|ledger| (0..ACCOUNTS_EACH).map(move |number| format!("{ledger}:{number}")));
        let accounts = accounts.chain(["alpha:fees".into()]);
        site.open_accounts(accounts.map(|account| (account, 1_000_000_000_000))).await?;
        let key = NewKey::new("benchmark".into(), vec![Permission::Read, Permission::Send])?;
        let (service, receiver) = (HttpService::obliging().await?, Receiver::start().await?);
        Ok(Self { options, services, worker: site.worker().await?, site, prefix, key, service, receiver })
    }

    /// A new worker for each piece of work, with the settings that it needs, so that its peak memory is
    /// that work's.
    async fn restart_worker(&mut self, work: &str) -> Result<()> {
        let on_queue = |table: &str| format!("[{table}]\ntask_queue = \"{}\"\n", outside::TASK_QUEUE);
        let settings = match work {
            "file notified" => self.receiver.settings(),
            "file checked-payouts" => self.service.fraud_settings() + &self.service.rail_settings("bank"),
            "file queue-checked" => on_queue("fraud"),
            "file queue-payouts" => on_queue("rails.bank"),
            _ if work == "file checked" || work.starts_with("http-fraud") => self.service.fraud_settings(),
            _ => String::new(),
        };
        // A rail that has been paid must stay in the settings, or `reconcile` names it.
        let rail =
            if settings.contains("rails.") { String::new() } else { self.service.rail_settings("bank") };
        self.site.configure(&[self.key.settings(), settings, rail].concat())?;
        self.worker = self.site.worker().await?;
        Ok(())
    }

    async fn measure(&mut self, name: &str) -> Result<Figures> {
        let (kind, variant) = name.split_once(' ').unwrap_or((name, ""));
        if is_baseline(name) {
            return baselines::measure(self, kind, variant.parse()?).await;
        }
        self.restart_worker(name).await?;
        let before = self.completed().await?;
        let (completed, mut figures) = match kind {
            "file" if variant.starts_with("queue") => {
                let _service = outside::serve(&self.site, |_| {
                    Ok(serde_json::json!({"decision": "allow", "outcome": "applied"}))
                })
                .await?;
                self.file(variant, self.options.rows / QUEUE_SHARE).await?
            }
            "file" => self.file(variant, self.options.rows).await?,
            _ if kind.starts_with("http") => http::measure(self, kind, variant.parse()?).await?,
            _ => load::measure(self, kind, variant.parse()?).await?,
        };
        let after = self.completed().await?;
        ensure!(
            after
                == (
                    before.0 + completed,
                    before.1 + if variant.ends_with("payouts") { 0 } else { completed }
                ),
            "{name}: the ledgers do not confirm {completed} transfers"
        );
        figures.extend(
            memory(self.worker.process.id(), "VmHWM").map(|bytes| ("worker_mb".into(), megabytes(bytes))),
        );
        Ok(figures)
    }

    /// How many rows are completed in the source, and how many credits are applied in the target.
    async fn completed(&self) -> Result<(i64, i64)> {
        let rows =
            self.number("alpha", "SELECT count(*) FROM remit.transfers WHERE status = 'COMPLETED'").await?;
        Ok((rows, self.number("beta", "SELECT count(*) FROM remit.slots WHERE answer = 'applied'").await?))
    }

    async fn number(&self, ledger: &str, query: &'static str) -> Result<i64> {
        let mut db = self.services.postgres[0].connect(&format!("{}{ledger}", self.prefix)).await?;
        Ok(sqlx::query_scalar(query).fetch_one(&mut db).await?)
    }

    fn duration(&self) -> Duration {
        Duration::from_secs(self.options.seconds)
    }

    /// Proves the books and drops them, so that their upkeep does not slow what comes next.
    async fn finish(self) -> Result<()> {
        self.site.succeed("reconcile").await?;
        drop(self.worker);
        let mut db = self.services.postgres[0].connect("postgres").await?;
        for ledger in LEDGERS {
            sqlx::raw_sql(sqlx::AssertSqlSafe(format!("DROP DATABASE {}{ledger} WITH (FORCE)", self.prefix)))
                .execute(&mut db)
                .await?;
        }
        Ok(())
    }
}

async fn run_timer(command: &str, variables: [(&str, &str); 2]) -> Result<Figures> {
    let mut shell = tokio::process::Command::new("sh");
    let output = shell.args(["-c", command]).envs(variables).kill_on_drop(true).output().await?;
    ensure!(output.status.success(), "{command} failed: {}", String::from_utf8_lossy(&output.stderr));
    let figures: BTreeMap<String, Value> = serde_json::from_slice(&output.stdout)?;
    Ok(figures.into_iter().filter_map(|(name, value)| Some((name, value.as_f64()?))).collect())
}

async fn median_ms(run: impl AsyncFn() -> Result<Duration>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..QUICK_RUNS {
        times.push(run().await?);
    }
    times.sort_unstable();
    Ok(times[QUICK_RUNS / 2].as_secs_f64() * 1e3)
}

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}
