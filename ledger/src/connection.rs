//! Running work on a ledger's connections.
//!
//! A connection goes back to the pool only after the server has answered and no transaction is
//! open. After any other error, timeout or cancellation it is dropped, so none is left inside a
//! transaction, on a demoted primary or on a silent one. Nothing is set for a session, so a pooler
//! may share them.
//!
//! Work first waits only briefly for a lock. If that is not enough it is done again with a long
//! wait, on a small share of the pool, so one locked account cannot take every connection.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use remit_domain::{AccountId, Change, LedgerName, Policy, Time};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{AssertSqlSafe, PgConnection, Row};
use tokio::{
    sync::{Mutex, Notify, Semaphore},
    time::timeout,
};

use crate::{Cause, Error, Misconfiguration, pool::Pool, spelling::OddSpellings, step::Glance, url::Server};

const SHORT_LOCK_WAIT: Duration = Duration::from_millis(100);
const LONG_LOCK_WAIT: Duration = Duration::from_secs(5);
/// Whoever waits for a turn at a long wait holds one of the worker's slots.
const TURN_WAIT_MAX: Duration = Duration::from_secs(2);
/// Longer than the server's own limits, so that it is reached only when the server is silent.
const WORK_TIMEOUT: Duration = Duration::from_secs(15);

/// Makes this transaction's commit wait for the disk, and for the synchronous standby if there is one.
pub(crate) const DURABLE: &str = "set_config('synchronous_commit',
    replace(replace(current_setting('synchronous_commit'), 'off', 'on'), 'local', 'on'), true)";

/// Every statement here finds its rows by key. The planner is told so, because a plan cached
/// while a table was small would go on scanning it as it grows.
const LIMITS_AND_PLANS: &str = "set_config('statement_timeout', '10s', true),
    set_config('idle_in_transaction_session_timeout', '10s', true),
    set_config('plan_cache_mode', 'force_generic_plan', true),
    set_config('enable_seqscan', 'off', true),
    set_config('enable_hashjoin', 'off', true),
    set_config('enable_mergejoin', 'off', true),
    set_config('jit', 'off', true)";

/// Told of each change to a transfer once it is committed.
pub type Observer = Arc<dyn Fn(&Change) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub connections_max: usize,
    pub policy: Arc<Policy>,
    /// Writes events even before the ledger has been told to.
    pub has_webhook: bool,
    pub observer: Option<Observer>,
}

/// One named PostgreSQL database. It connects when it is first used.
pub struct Ledger {
    pub(crate) name: LedgerName,
    pub(crate) options: Options,
    pub(crate) pool: Pool,
    /// Checks of health take turns, so they cost one connection at most.
    pub(crate) health_check: Mutex<()>,
    is_down: AtomicBool,
    /// While the ledger is down one caller tries it and the rest fail at once, so that its outage
    /// does not hold the worker's slots.
    probe: Semaphore,
    long_lock_waits: Semaphore,
    /// How many more steps lock before they read.
    pub(crate) locking_steps: AtomicU32,
    /// When each account was last found locked.
    pub(crate) locked_accounts: std::sync::Mutex<HashMap<AccountId, Instant>>,
    pub(crate) glance: std::sync::Mutex<Option<Glance>>,
    pub(crate) odd_spellings: OnceLock<OddSpellings>,
    pub(crate) rows_left: Notify,
}

/// An open transaction, and the database's clock at its start.
pub(crate) struct Tx<'a> {
    pub db: &'a mut PgConnection,
    pub now: Time,
}

impl Ledger {
    pub fn new(name: LedgerName, url: &SecretString, options: Options) -> Result<Self, Error> {
        let server = Server::parse(url.expose_secret())
            .map_err(|why| Error { ledger: name.clone(), cause: Misconfiguration::Url(why).into() })?;
        Ok(Self {
            pool: Pool::new(name.clone(), server, options.connections_max),
            health_check: Mutex::new(()),
            is_down: false.into(),
            probe: Semaphore::new(1),
            long_lock_waits: Semaphore::new(options.connections_max.div_ceil(4)),
            locking_steps: 0.into(),
            locked_accounts: Default::default(),
            glance: None.into(),
            odd_spellings: OnceLock::new(),
            rows_left: Notify::new(),
            name,
            options,
        })
    }

    pub fn name(&self) -> &LedgerName {
        &self.name
    }

    /// Whether its last answer was an outage.
    pub(crate) fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }

    /// Runs `work` in one durable transaction. After a short wait for a lock, it is run once more.
    pub(crate) async fn transact<T>(
        &self,
        work: impl AsyncFnOnce(&mut Tx<'_>) -> Result<T, Cause> + Clone,
    ) -> Result<T, Error> {
        self.on_connection(async move |db, lock_wait| in_transaction(db, lock_wait, work).await).await
    }

    /// Runs `work` on a pooled connection, and tells it how long it may wait for a lock. If it
    /// succeeds, or fails as `Locked` or `Raced`, it must leave no transaction open.
    pub(crate) async fn on_connection<T>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection, Duration) -> Result<T, Cause> + Clone,
    ) -> Result<T, Error> {
        let mut result = self.attempt(work.clone(), SHORT_LOCK_WAIT).await;
        if matches!(result, Err(Cause::Locked))
            && let Ok(_turn) = timeout(TURN_WAIT_MAX, self.long_lock_waits.acquire()).await
        {
            result = self.attempt(work, LONG_LOCK_WAIT).await;
        }
        result.map_err(|cause| self.error(cause))
    }

    /// The same, with only the short wait for a lock.
    pub(crate) async fn on_connection_briefly<T>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection, Duration) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        self.attempt(work, SHORT_LOCK_WAIT).await.map_err(|cause| self.error(cause))
    }

    async fn attempt<T>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection, Duration) -> Result<T, Cause>,
        lock_wait: Duration,
    ) -> Result<T, Cause> {
        let _probe = match self.is_down.load(Relaxed).then(|| self.probe.try_acquire()) {
            Some(Err(_)) => return Err(Cause::Unreachable("it is being tried again".into())),
            permit => permit,
        };
        // A pool with no connection to spare says nothing of the server, either way.
        let mut lease = self.pool.lease().await.inspect_err(|cause| {
            self.is_down.fetch_or(cause.is_outage(), Relaxed);
        })?;
        let result = timeout(WORK_TIMEOUT, work(lease.db(), lock_wait))
            .await
            .unwrap_or(Err(Cause::Silent(WORK_TIMEOUT)));
        if matches!(result, Ok(_) | Err(Cause::Locked | Cause::Raced)) {
            lease.give_back();
        }
        self.is_down.store(result.as_ref().is_err_and(Cause::is_outage), Relaxed);
        result
    }

    /// A checked connection outside the pool, for long reads.
    pub(crate) async fn connect(&self) -> Result<PgConnection, Cause> {
        self.pool.connect().await
    }

    pub(crate) fn error(&self, cause: impl Into<Cause>) -> Error {
        Error { ledger: self.name.clone(), cause: cause.into() }
    }
}

pub(crate) async fn in_transaction<T>(
    db: &mut PgConnection,
    lock_wait: Duration,
    work: impl AsyncFnOnce(&mut Tx<'_>) -> Result<T, Cause>,
) -> Result<T, Cause> {
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT clock_timestamp(),
                    set_config('lock_timeout', '{}', true), {DURABLE}, {LIMITS_AND_PLANS}",
        lock_wait.as_millis()
    );
    let now = sqlx::raw_sql(AssertSqlSafe(begin)).fetch_all(&mut *db).await?[0].try_get(0)?;
    let result = work(&mut Tx { db, now }).await;
    let end = match result {
        Ok(_) => "COMMIT",
        Err(Cause::Locked | Cause::Raced) => "ROLLBACK",
        Err(_) => return result,
    };
    sqlx::raw_sql(end).execute(db).await?;
    result
}

/// Does `attempt` again for as long as it loses the race for a key. Each loss means that one more
/// of its keys is stored for good, so this ends.
pub(crate) async fn until_unraced<T, F>(attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    loop {
        match attempt().await {
            Err(Error { cause: Cause::Raced, .. }) => {}
            result => return result,
        }
    }
}

impl Tx<'_> {
    /// For counting open rows. Most index entries there are dead, and a bitmap scan never marks them so.
    pub async fn plan_for_churn(&mut self) -> Result<(), Cause> {
        sqlx::raw_sql("SET LOCAL enable_bitmapscan = off").execute(&mut *self.db).await?;
        Ok(())
    }

    /// For a statement whose best index depends on which of its filters are given.
    pub async fn plan_for_values(&mut self) -> Result<(), Cause> {
        sqlx::raw_sql("SET LOCAL plan_cache_mode = force_custom_plan").execute(&mut *self.db).await?;
        Ok(())
    }
}
