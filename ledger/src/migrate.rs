//! Bringing a schema up to date, beside traffic.
//!
//! Each file is one transaction with its record, and gives up on a lock that it cannot soon have. A
//! file that starts `-- no-transaction` is one statement, recorded after it ends, so it must be safe to
//! repeat. Either way a run that was killed is carried on by the next.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use sqlx::{
    AssertSqlSafe, Connection, PgConnection,
    migrate::{Migrate, MigrateError, Migration},
};

use crate::{
    Cause, Error, Ledger, Misconfiguration,
    connection::DURABLE,
    health,
    schema::{self, MIGRATIONS},
};

const TABLE: &str = "remit.migrations";
/// Traffic queues behind a migration that waits for a lock. It is over a second because autovacuum
/// gives way only after that.
const LOCK_WAIT: &str = "1200ms";
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(3);
const TURN_PAUSE: Duration = Duration::from_millis(200);

impl Ledger {
    /// Brings the schema up to date, and names a new database.
    pub async fn migrate(&self) -> Result<(), Error> {
        let migrate = async {
            let _turn = self.take_turn().await?;
            let mut db = self.pool.connect_unchecked().await?;
            match schema::verify(&mut db, &self.name).await {
                Err(Cause::Misconfigured(
                    Misconfiguration::NoSchema | Misconfiguration::OldSchema { .. },
                )) => {}
                verified => return verified,
            }
            health::verify_standby(&mut db).await?;
            for migration in pending(&mut db).await? {
                let apply = || self.apply(migration);
                apply.retry(RETRIES).when(|cause| matches!(cause, Cause::Locked)).await?;
            }
            schema::verify(&mut db, &self.name).await
        };
        migrate.await.map_err(|cause| self.error(cause))
    }

    /// Keeps other runs out until the connection is dropped. The lock is a transaction's, since a pooler
    /// may hand a session to somebody else. It is polled for, since an index that is being built waits
    /// for every running statement, and so would wait for the run that waits for it.
    async fn take_turn(&self) -> Result<PgConnection, Cause> {
        let mut db = self.pool.connect_unchecked().await?;
        let take = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0;
            SELECT WHERE pg_try_advisory_xact_lock(hashtext('remit.migrations'))";
        while sqlx::raw_sql(take).fetch_all(&mut db).await?.is_empty() {
            sqlx::raw_sql("ROLLBACK").execute(&mut db).await?;
            tokio::time::sleep(TURN_PAUSE).await;
        }
        Ok(db)
    }

    async fn apply(&self, migration: &Migration) -> Result<(), Cause> {
        let mut db = self.pool.connect_unchecked().await?;
        if migration.no_tx {
            drop_unfinished_indexes(&mut db).await?;
            sqlx::raw_sql(migration.sql.clone()).execute(&mut db).await?;
        }
        let mut tx = db.begin().await?;
        let settings = format!("SELECT set_config('lock_timeout', '{LOCK_WAIT}', true), {DURABLE}");
        sqlx::raw_sql(AssertSqlSafe(settings)).execute(&mut *tx).await?;
        if !migration.no_tx {
            sqlx::raw_sql(migration.sql.clone()).execute(&mut *tx).await?;
        }
        tx.skip(TABLE, migration).await?;
        sqlx::query!("INSERT INTO remit.ledger (name) VALUES ($1) ON CONFLICT DO NOTHING", &*self.name)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }
}

async fn pending(db: &mut PgConnection) -> Result<Vec<&'static Migration>, Cause> {
    // `IF NOT EXISTS` would need the right to make schemas even where this one was made for us.
    let make = "DO $$ BEGIN IF to_regnamespace('remit') IS NULL THEN CREATE SCHEMA remit; END IF; END $$";
    sqlx::raw_sql(make).execute(&mut *db).await?;
    db.ensure_migrations_table(TABLE).await?;
    let applied = db.list_applied_migrations(TABLE).await?;
    let mut pending = Vec::new();
    for migration in MIGRATIONS.iter() {
        match applied.iter().find(|applied| applied.version == migration.version) {
            None => pending.push(migration),
            Some(applied) if applied.checksum == migration.checksum => {}
            Some(_) => return Err(MigrateError::VersionMismatch(migration.version).into()),
        }
    }
    Ok(pending)
}

/// A concurrent build that was cut short leaves an index that `IF NOT EXISTS` would take for finished.
async fn drop_unfinished_indexes(db: &mut PgConnection) -> Result<(), Cause> {
    let unfinished = sqlx::query_scalar!(
        r#"SELECT format('DROP INDEX CONCURRENTLY IF EXISTS remit.%I', relname) AS "drop!"
        FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
        WHERE relnamespace = 'remit'::regnamespace AND NOT indisvalid"#
    );
    for drop in unfinished.fetch_all(&mut *db).await? {
        sqlx::raw_sql(AssertSqlSafe(drop)).execute(&mut *db).await?;
    }
    Ok(())
}

impl From<MigrateError> for Cause {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error.into(),
            error => Self::Fault(error.to_string()),
        }
    }
}
