//! A ledger's connections and transactions.
//!
//! A connection goes back to the pool only after a commit has been answered. After any error,
//! timeout or cancellation it is dropped, so none is left inside a transaction, on a demoted
//! primary or on a silent one. Nothing is set for a session, so a pooler may share them.

use std::{
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use deadpool::managed::{Manager, Metrics, Object, Pool, PoolError, RecycleError, RecycleResult};
use remit_domain::{LedgerName, Policy, Time};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{ConnectOptions, Connection, PgConnection, Row, postgres::PgConnectOptions};
use tokio::{sync::Semaphore, time::timeout};

use crate::{Cause, Change, Error, schema};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const POOL_WAIT_MAX: Duration = Duration::from_secs(3);
/// Longer than the server's own limits, so that it is reached only when the server is silent.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(15);
const IDLE_WITHOUT_PING: Duration = Duration::from_secs(1);

/// Every statement here finds its rows by key. The planner is told so, because a plan cached
/// while a table was small would go on scanning it as it grows.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT clock_timestamp(),
    set_config('lock_timeout', '5s', true),
    set_config('statement_timeout', '10s', true),
    set_config('idle_in_transaction_session_timeout', '10s', true),
    set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true),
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
    /// Whether events are written. `None` does as the workers do, which suits an operator's
    /// command: its own settings may know nothing of the webhook.
    pub notifies: Option<bool>,
    pub observer: Option<Observer>,
}

/// One named PostgreSQL database. It connects when it is first used.
pub struct Ledger {
    pub(crate) name: LedgerName,
    pub(crate) options: Options,
    pool: Pool<Connector>,
    is_down: AtomicBool,
    /// While the ledger is down one caller tries it and the rest fail at once, so that its outage
    /// does not hold the worker's slots.
    probe: Semaphore,
}

/// An open transaction, and the database's clock at its start.
pub(crate) struct Tx<'a> {
    pub db: &'a mut PgConnection,
    pub now: Time,
}

impl Ledger {
    pub fn new(name: LedgerName, url: &SecretString, options: Options) -> Result<Self, Error> {
        let url = url.expose_secret();
        // The parser's own error may quote the URL, and with it the password.
        let Some(server) = PgConnectOptions::from_str(url).ok().filter(|_| url.starts_with("postgres"))
        else {
            let cause =
                "has a URL that cannot be read; write it as postgres://user:password@host:5432/database";
            return Err(Error { ledger: name, cause: Cause::Misconfigured(cause.into()) });
        };
        // PgBouncer refuses a client that sets extra_float_digits.
        let server = server.extra_float_digits(None).application_name("remit").disable_statement_logging();
        let pool = Pool::builder(Connector { name: name.clone(), server })
            .max_size(options.connections_max)
            .wait_timeout(Some(POOL_WAIT_MAX))
            .recycle_timeout(Some(CONNECT_TIMEOUT))
            .runtime(deadpool::Runtime::Tokio1)
            .build()
            .expect("the pool has a runtime");
        Ok(Self { name, options, pool, is_down: false.into(), probe: Semaphore::new(1) })
    }

    pub fn name(&self) -> &LedgerName {
        &self.name
    }

    /// Runs `work` in one durable transaction.
    pub(crate) async fn transact<T>(
        &self,
        work: impl AsyncFnOnce(&mut Tx<'_>) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        let _probe = match self.is_down.load(Relaxed).then(|| self.probe.try_acquire()) {
            Some(Err(_)) => return Err(self.error(Cause::Unreachable("it is being tried again".into()))),
            permit => permit,
        };
        let attempt = async {
            let mut lease = Lease(Some(self.pool.get().await?));
            let db = &mut **lease.0.as_mut().expect("the lease was just taken");
            let now = sqlx::raw_sql(BEGIN).fetch_all(&mut *db).await?[0].try_get(0)?;
            let result = work(&mut Tx { db, now }).await?;
            sqlx::raw_sql("COMMIT").execute(db).await?;
            lease.0.take();
            Ok(result)
        };
        let result =
            timeout(TRANSACTION_TIMEOUT, attempt).await.unwrap_or(Err(Cause::Silent(TRANSACTION_TIMEOUT)));
        self.is_down.store(result.as_ref().is_err_and(Cause::is_outage), Relaxed);
        result.map_err(|cause| self.error(cause))
    }

    /// A checked connection outside the pool, for long reads.
    pub(crate) async fn connect(&self) -> Result<PgConnection, Cause> {
        self.pool.manager().create().await
    }

    pub(crate) async fn connect_unchecked(&self) -> Result<PgConnection, Cause> {
        within_connect_timeout(self.pool.manager().open()).await
    }

    pub(crate) fn error(&self, cause: impl Into<Cause>) -> Error {
        Error { ledger: self.name.clone(), cause: cause.into() }
    }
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
    /// For a statement whose best index depends on which of its filters are given.
    pub async fn plan_for_values(&mut self) -> Result<(), Cause> {
        sqlx::raw_sql("SET LOCAL plan_cache_mode = force_custom_plan").execute(&mut *self.db).await?;
        Ok(())
    }
}

/// Takes its connection out of the pool for good, unless it is emptied first.
struct Lease(Option<Object<Connector>>);

impl Drop for Lease {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

struct Connector {
    name: LedgerName,
    server: PgConnectOptions,
}

impl Connector {
    async fn open(&self) -> Result<PgConnection, Cause> {
        Ok(self.server.connect().await?)
    }
}

impl Manager for Connector {
    type Type = PgConnection;
    type Error = Cause;

    async fn create(&self) -> Result<PgConnection, Cause> {
        within_connect_timeout(async {
            let mut db = self.open().await?;
            schema::verify(&mut db, &self.name).await?;
            Ok(db)
        })
        .await
    }

    async fn recycle(&self, db: &mut PgConnection, metrics: &Metrics) -> RecycleResult<Cause> {
        if metrics.last_used() > IDLE_WITHOUT_PING {
            db.ping().await.map_err(|error| RecycleError::Backend(error.into()))?;
        }
        Ok(())
    }
}

async fn within_connect_timeout<T>(connecting: impl Future<Output = Result<T, Cause>>) -> Result<T, Cause> {
    timeout(CONNECT_TIMEOUT, connecting).await.unwrap_or(Err(Cause::Silent(CONNECT_TIMEOUT)))
}

impl From<PoolError<Cause>> for Cause {
    fn from(error: PoolError<Cause>) -> Self {
        match error {
            PoolError::Backend(cause) => cause,
            _ => Self::Silent(POOL_WAIT_MAX),
        }
    }
}
