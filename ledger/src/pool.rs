//! Making connections, and lending them.

use std::time::Duration;

use deadpool::managed::{Manager, Metrics, Object, PoolError, RecycleError, RecycleResult};
use futures::FutureExt;
use remit_domain::LedgerName;
use sqlx::{ConnectOptions, Connection, PgConnection};
use tokio::time::timeout;

use crate::{Cause, health, schema, url::Server};

const POOL_WAIT_MAX: Duration = Duration::from_secs(3);
/// A silent server has each idle connection time out in turn.
const LEASE_TIMEOUT: Duration = Duration::from_secs(15);
const IDLE_WITHOUT_PING: Duration = Duration::from_secs(1);

pub(crate) struct Pool(deadpool::managed::Pool<Connector>);

/// Closes its connection, unless it is given back.
pub(crate) struct Lease(Option<Object<Connector>>);

struct Connector {
    name: LedgerName,
    server: Server,
}

impl Pool {
    pub fn new(name: LedgerName, server: Server, connections_max: usize) -> Self {
        let ping_timeout = server.connect_timeout;
        let pool = deadpool::managed::Pool::builder(Connector { name, server })
            .max_size(connections_max)
            .wait_timeout(Some(POOL_WAIT_MAX))
            .recycle_timeout(Some(ping_timeout))
            .runtime(deadpool::Runtime::Tokio1);
        Self(pool.build().expect("the pool has a runtime"))
    }

    pub async fn lease(&self) -> Result<Lease, Cause> {
        match timeout(LEASE_TIMEOUT, self.0.get()).await.map_err(|_| Cause::Silent(LEASE_TIMEOUT))? {
            Ok(connection) => Ok(Lease(Some(connection))),
            Err(PoolError::Backend(cause)) => Err(cause),
            Err(_) => Err(Cause::Busy(format!("all {} connections are in use", self.0.status().max_size))),
        }
    }

    /// A checked connection that is not the pool's.
    pub async fn connect(&self) -> Result<PgConnection, Cause> {
        self.0.manager().create().await
    }

    pub async fn connect_unchecked(&self) -> Result<PgConnection, Cause> {
        self.0.manager().open().await
    }
}

impl Lease {
    pub fn db(&mut self) -> &mut PgConnection {
        self.0.as_mut().expect("only giving it back empties a lease")
    }

    pub fn give_back(mut self) {
        self.0.take();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

impl Connector {
    async fn open(&self) -> Result<PgConnection, Cause> {
        self.in_time(async { Ok(self.server.options.connect().await?) }).await
    }

    /// Boxed, since connecting has a large state that every step's future would otherwise carry.
    fn in_time<T>(
        &self,
        connecting: impl Future<Output = Result<T, Cause>>,
    ) -> impl Future<Output = Result<T, Cause>> {
        let limit = self.server.connect_timeout;
        Box::pin(timeout(limit, connecting)).map(move |result| result.unwrap_or(Err(Cause::Silent(limit))))
    }
}

impl Manager for Connector {
    type Type = PgConnection;
    type Error = Cause;

    /// Checks each new connection, since a ledger may be down at start or be replaced later.
    async fn create(&self) -> Result<PgConnection, Cause> {
        self.in_time(async {
            let mut db = self.open().await?;
            schema::verify(&mut db, &self.name).await?;
            health::verify_standby(&mut db).await?;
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
