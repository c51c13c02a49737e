//! The settings of `remit` and `remit-worker`. A flag beats the environment, which beats
//! `remit.toml`.

mod api;
mod endpoint;
mod file;
mod outside;
mod temporal;

use std::{collections::BTreeMap, env, path::PathBuf};

use clap::{Args, FromArgMatches};
use remit_domain::{Invalid, LedgerName, Policy};
use secrecy::SecretString;

pub use api::{Api, Key, KeyFile, KeyHash, Permission, Tls};
pub use endpoint::Endpoint;
pub use outside::{ServiceUrl, ServiceUrls};
pub use temporal::{Temporal, Unreachable};

const LEDGER_PREFIX: &str = "REMIT_LEDGER_";

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// The settings file [default: remit.toml, if there is one]
    #[arg(long, global = true, env = "REMIT_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Temporal's task queue [default: remit]
    #[arg(long, global = true, env = "REMIT_TASK_QUEUE", value_name = "NAME")]
    pub task_queue: Option<String>,
    /// Where Temporal's UI is, for links [default: http://localhost:8233]
    #[arg(long, global = true, env = "REMIT_UI_URL", value_name = "URL")]
    pub ui_url: Option<String>,
}

impl Flags {
    /// For a program that has no such flags of its own.
    pub fn from_environment() -> Self {
        let matches = Self::augment_args(clap::Command::new("remit")).get_matches_from(["remit"]);
        Self::from_arg_matches(&matches).expect("every flag is optional")
    }
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub temporal: Temporal,
    pub ledgers: BTreeMap<LedgerName, SecretString>,
    /// For each ledger.
    pub connections_max: usize,
    pub policy: Policy,
    pub api: Api,
    pub service_urls: ServiceUrls,
    pub webhook: Option<Endpoint>,
    /// Whether fundings and withdrawals are sent to the webhook too.
    pub account_events: bool,
}

impl Settings {
    pub fn load(flags: &Flags) -> Result<Self, Invalid> {
        let file = file::File::read(flags.config.as_deref())?;
        let ledgers = ledgers(file.ledgers.clone())?;
        let webhook = Endpoint::webhook(&file.webhook);
        let account_events = webhook.is_some() && file.webhook.account_events;
        let (policy, service_urls) = file.policy(ledgers.keys().cloned().collect())?;
        let temporal = Temporal::load(
            flags.task_queue.clone().or(file.task_queue).unwrap_or_else(|| "remit".into()),
            flags.ui_url.clone().or(file.ui_url).unwrap_or_else(|| "http://localhost:8233".into()),
        )?;
        let connections_max = file.connections_max.map_or(10, Into::into);
        api::keys(&file.keys)?;
        Ok(Self {
            api: file.api.with_environment()?,
            temporal,
            ledgers,
            connections_max,
            policy,
            service_urls,
            account_events,
            webhook,
        })
    }

    /// For work that cannot be done through Temporal alone.
    pub fn require_ledgers(&self) -> Result<(), Invalid> {
        if self.ledgers.is_empty() {
            return Err(Invalid(format!(
                "no ledger is set; set {LEDGER_PREFIX}ALPHA (or DATABASE_URL, for a single ledger) to a \
                 postgres:// URL, or list them under [ledgers] in remit.toml"
            )));
        }
        Ok(())
    }
}

fn ledgers(
    mut ledgers: BTreeMap<LedgerName, SecretString>,
) -> Result<BTreeMap<LedgerName, SecretString>, Invalid> {
    for variable in env::vars_os().filter_map(|(variable, _)| variable.into_string().ok()) {
        if let (Some(name), Some(url)) = (variable.strip_prefix(LEDGER_PREFIX), secret(&variable)) {
            ledgers.insert(name.parse()?, url);
        }
    }
    if let (true, Some(url)) = (ledgers.is_empty(), secret("DATABASE_URL")) {
        ledgers.insert(LedgerName::main(), url);
    }
    Ok(ledgers)
}

fn secret(variable: &str) -> Option<SecretString> {
    env::var(variable).ok().filter(|value| !value.is_empty()).map(Into::into)
}
