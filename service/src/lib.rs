//! Every operation of Remit, once, for the CLI, the HTTP API and the console.
//!
//! An operation is a method of [`Service`]. It takes a [`Caller`], checks what that caller may do,
//! and returns a typed result or an [`Error`]. It prints nothing and gives no advice about
//! commands or routes: each front end words its own.

mod accounts;
mod bank;
pub mod batch;
mod books;
mod caller;
mod closing;
mod decide;
mod discretion;
mod error;
mod events;
mod export;
mod follow;
mod forecast;
mod identity;
mod import;
mod keys;
mod locate;
mod notice;
mod offers;
mod order;
mod overview;
mod page;
mod recover;
mod reverse;
mod reviews;
mod search;
mod send;
mod sessions;
mod spool;
mod statement;
mod story;
mod totals;
mod transfers;
mod uploads;

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use remit_domain::{AccountId, Invalid, Note};
use remit_ledger::{FirstTry, Ledger, Ledgers};
use remit_settings::Settings;
use remit_starter::Client;
use tokio::sync::{OnceCell, Semaphore};

pub use accounts::{AccountBrief, AccountDetails, Funded, FundingOrder, Opened};
pub use bank::Compared;
pub use books::{Migrated, Reconciled};
pub use caller::Caller;
pub use error::{Code, Error};
pub use export::{Format, Tabular};
pub use forecast::{DecisionForecast, Prospect, TransferForecast};
pub use identity::new_id;
pub use import::ImportSummary;
pub use keys::{Keys, NewKey};
pub use notice::{Noted, Notice};
pub use offers::{Involvement, Offers, Verb};
pub use order::{Decided, Effect, Order};
pub use overview::{BATCHES_COUNTED_MAX, Endings, Outage, Overview};
pub use page::{PAGE_ROWS_MAX, Page};
pub use recover::Recovered;
pub use remit_domain::Cursor;
pub use remit_ledger::{
    AccountView, Balance, EVENTS_COUNTED_MAX, Entry, Filter, Journal, LineKind, Queue, StatementEntry,
    TrialBalance, TrialLine, Undelivered,
    reconcile::{Break, Reconciliation},
};
pub use remit_settings::Permission;
pub use reverse::Reversing;
pub use reviews::Shown;
pub use search::Matches;
pub use send::Carrier;
pub use statement::{Period, Statement};
pub use story::{CONTRADICTED, Happening, Moment, Next, Payee, Story, reason, reason_or_step};
pub use totals::Totals;
pub use transfers::{OPEN, Started};
pub use uploads::{UPLOAD_BYTES_MAX, Upload};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Nothing is connected to until an operation needs it.
pub struct Service {
    pub settings: Settings,
    /// How long an operation waits for an ending.
    pub wait: Duration,
    /// Empty when the settings name none.
    known_ledgers: Arc<Ledgers>,
    first_try: FirstTry,
    /// One permit for each caller that may be waiting for a row to change.
    waiting_room: Semaphore,
    client: OnceCell<Client>,
    sender: Option<Note>,
    is_stopping: AtomicBool,
    /// As it was last seen, for the overview.
    temporal_outage: Mutex<Option<Outage>>,
}

impl Service {
    /// With connections of its own, as a command has. What it sends through Temporal is stored as `sender`'s.
    pub fn open(settings: Settings, wait: Duration, sender: &Caller) -> Result<Self> {
        let options = remit_ledger::Options {
            connections_max: settings.connections_max,
            policy: settings.policy.clone().into(),
            has_webhook: false,
            observer: None,
        };
        let ledgers = Ledgers::new(&settings.ledgers, &options)?;
        Ok(Self { sender: Some(sender.name.clone()), ..Self::new(settings, ledgers.into(), wait) })
    }

    pub fn new(settings: Settings, ledgers: Arc<Ledgers>, wait: Duration) -> Self {
        Self {
            first_try: FirstTry::new(ledgers.clone()),
            waiting_room: Semaphore::new(settings.api.requests_max.get().div_ceil(2).into()),
            settings,
            wait,
            known_ledgers: ledgers,
            client: OnceCell::new(),
            sender: None,
            is_stopping: false.into(),
            temporal_outage: Mutex::default(),
        }
    }

    /// From now on, whoever waits for an ending is told how things stand.
    pub fn stop_waiting(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    /// Connects to Temporal, and says so if no worker has polled lately.
    pub async fn check_worker(&self) -> Result<Option<Notice>> {
        Ok((!self.client().await?.has_worker().await).then(|| self.no_worker()))
    }

    fn ledgers(&self) -> Result<&Ledgers, Invalid> {
        self.settings.require_ledgers().map(|()| &*self.known_ledgers)
    }

    /// The one that keeps what belongs to no ledger.
    fn first_ledger(&self) -> Result<&Ledger, Invalid> {
        Ok(self.ledgers()?.iter().next().expect("there is one at least"))
    }

    fn ledger_of(&self, account: &AccountId) -> Result<&Ledger, Invalid> {
        self.refuse_rail(account)?;
        let ledgers = self.ledgers()?;
        ledgers.get(&account.ledger()).map_err(|_| {
            let names = ledgers.iter().map(|ledger| &**ledger.name()).collect::<Vec<_>>().join(", ");
            let cause = format!("is in no known ledger; write it as ledger:account, with one of {names}");
            Invalid::new("account", account, cause)
        })
    }

    fn refuse_rail(&self, account: &AccountId) -> Result<(), Invalid> {
        if self.settings.policy.rails.keys().any(|rail| account.is_in(rail)) {
            let cause = "is at a bank's rail, which can only be paid; name an account in a ledger";
            return Err(Invalid::new("account", account, cause));
        }
        Ok(())
    }

    async fn client(&self) -> Result<&Client> {
        let connect = async || {
            let client = Client::connect(&self.settings.temporal, self.wait).await?;
            Ok(self.sender.clone().into_iter().fold(client, Client::sent_by))
        };
        self.client.get_or_try_init(connect).await
    }

    fn no_worker(&self) -> Notice {
        Notice::NoWorker { task_queue: self.settings.temporal.task_queue.clone() }
    }
}
