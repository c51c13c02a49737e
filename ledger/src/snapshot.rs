//! Long reads. Each has a connection of its own, outside the pool, and blocks no transfer.

use remit_domain::LedgerName;
use sqlx::{AssertSqlSafe, FromRow, PgConnection, postgres::PgRow};

use crate::{Cause, Error, Ledger};

const PAGE_ROWS: u32 = 5000;

/// A connection on which every statement sees one ledger as it was at one instant.
pub(crate) struct Snapshot {
    pub ledger: LedgerName,
    pub db: PgConnection,
}

impl Ledger {
    pub(crate) async fn snapshot(&self) -> Result<Snapshot, Error> {
        let mut db = self.connect().await.map_err(|cause| self.error(cause))?;
        let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '6h';
            SET LOCAL idle_in_transaction_session_timeout = '6h'; SET LOCAL work_mem = '64MB'; SET LOCAL jit = off;
            SET LOCAL cursor_tuple_fraction = 1; SELECT FROM remit.ledger";
        sqlx::raw_sql(begin).execute(&mut db).await.map_err(|error| self.error(error))?;
        Ok(Snapshot { ledger: self.name.clone(), db })
    }
}

impl Snapshot {
    /// The next rows of a cursor that has been declared here. Empty after the last.
    pub async fn fetch<T>(&mut self, cursor: &'static str) -> Result<Vec<T>, Error>
    where
        T: for<'row> FromRow<'row, PgRow> + Send + Unpin,
    {
        let fetch = sqlx::query_as(AssertSqlSafe(format!("FETCH {PAGE_ROWS} FROM {cursor}")));
        fetch.persistent(false).fetch_all(&mut self.db).await.map_err(|error| self.error(error))
    }

    pub fn error(&self, cause: impl Into<Cause>) -> Error {
        Error { ledger: self.ledger.clone(), cause: cause.into() }
    }
}
