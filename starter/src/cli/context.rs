//! What every command has at hand. Nothing is connected to until a command needs it.

use std::{sync::Once, time::Duration};

use remit_domain::{AccountId, Invalid};
use remit_ledger::{Ledger, Ledgers};
use remit_settings::{Flags, Settings};
use remit_starter::Client;
use tokio::sync::OnceCell;

use crate::output::Output;

pub struct Context {
    pub settings: Settings,
    pub wait: Duration,
    pub output: Output,
    /// Empty when the settings name none.
    pub known_ledgers: Ledgers,
    client: OnceCell<Client>,
    said_no_worker: Once,
}

impl Context {
    pub fn new(flags: &Flags, wait: Duration, output: Output) -> anyhow::Result<Self> {
        let settings = Settings::load(flags)?;
        let options = remit_ledger::Options {
            connections_max: settings.connections_max,
            policy: settings.policy.clone().into(),
            notifies: None,
            observer: None,
        };
        Ok(Self {
            known_ledgers: Ledgers::new(&settings.ledgers, &options)?,
            settings,
            wait,
            output,
            client: OnceCell::new(),
            said_no_worker: Once::new(),
        })
    }

    pub fn ledgers(&self) -> Result<&Ledgers, Invalid> {
        self.settings.require_ledgers().map(|()| &self.known_ledgers)
    }

    pub fn ledger_of(&self, account: &AccountId) -> Result<&Ledger, Invalid> {
        let ledgers = self.ledgers()?;
        ledgers.get(&account.ledger()).map_err(|_| {
            let names = ledgers.iter().map(|ledger| &**ledger.name()).collect::<Vec<_>>().join(", ");
            Invalid::new(
                "account",
                account,
                format!("is in no known ledger; write it as ledger:account, with one of {names}"),
            )
        })
    }

    pub async fn client(&self) -> Result<&Client, remit_starter::Error> {
        self.client.get_or_try_init(|| Client::connect(&self.settings.temporal, self.wait)).await
    }

    /// Says it once, however often it is noticed.
    pub fn say_no_worker(&self) {
        let queue = &self.settings.temporal.task_queue;
        self.said_no_worker.call_once(|| {
            eprintln!("No worker is answering on the task queue {queue:?}. Start `remit-worker`, and the work goes on by itself.");
        });
    }
}
