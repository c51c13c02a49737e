//! What can go wrong with a ledger. A rejected transfer is not here: that is an answer.

use std::time::Duration;

use remit_domain::{Broken, Invalid, LedgerName};

#[derive(Debug, Clone, thiserror::Error)]
#[error("ledger {ledger} {cause}")]
pub struct Error {
    pub ledger: LedgerName,
    pub cause: Cause,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Cause {
    #[error("could not be reached: {0}")]
    Unreachable(String),
    #[error("did not answer within {0:?}")]
    Silent(Duration),
    #[error("has lost its synchronous standby, so no commit can end")]
    StandbyLost,
    #[error("is read-only")]
    ReadOnly,
    /// The database is up but cannot do this now: every connection is in use, or the disk is full.
    #[error("is busy: {0}")]
    Busy(String),
    /// Another transaction holds a row or a table that this one needs. Nothing was written.
    #[error("is busy: another transaction holds a lock")]
    Locked,
    /// Trying the same rows again will fail again, until somebody mends the database.
    #[error("refused a statement: {0}")]
    Fault(String),
    #[error("is not in the settings; set REMIT_LEDGER_{0} to its postgres:// URL")]
    Unknown(String),
    #[error(transparent)]
    Misconfigured(#[from] Misconfiguration),
    /// Another transaction wrote one of our keys first, or changed what was read. The work is done again and sees it.
    #[error("lost a race for a key")]
    Raced,
    #[error("has the batch as paused or stopped")]
    BatchHalted,
}

/// Why this program must not use a database.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Misconfiguration {
    #[error("has a URL that cannot be read: {0}")]
    Url(String),
    #[error(
        "is behind a pooler that loses prepared statements ({0}); in PgBouncer 1.21 or later, set \
         max_prepared_statements = 200"
    )]
    Pooler(String),
    #[error(
        "has the encoding {0}, which cannot hold every name; stop the workers, copy it with `createdb \
         --encoding=UTF8 --locale=C --template=template0 NEW` and `pg_dump --encoding=UTF8 OLD | psql NEW`, \
         and point its URL at the copy"
    )]
    Encoding(String),
    #[error("points at the database of ledger {}; correct its URL", .0.escape_debug())]
    OtherLedger(String),
    #[error("has no Remit schema; run `remit migrate`")]
    NoSchema,
    #[error("has schema {found}, older than {known}; run `remit migrate`")]
    OldSchema { found: i64, known: i64 },
    #[error(
        "has schema {found}, newer than this program knows ({known}), and needs one that knows \
         {served_from}; install the release that ran `remit migrate`"
    )]
    NewSchema { found: i64, known: i64, served_from: i64 },
}

impl Cause {
    /// Whether the database as a whole is out of use.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Silent(_) | Self::StandbyLost)
    }
}

impl From<sqlx::Error> for Cause {
    fn from(error: sqlx::Error) -> Self {
        let Some(database) = error.as_database_error() else {
            return match error {
                sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) => Self::Fault(error.to_string()),
                _ => Self::Unreachable(error.to_string()),
            };
        };
        let message = database.message().to_owned();
        let code = database.code().unwrap_or_default();
        let is_first_answer =
            matches!(database.constraint(), Some("transfers_pkey" | "slots_pkey" | "fundings_pkey"));
        match (&*code, code.get(..2).unwrap_or_default()) {
            ("23505", _) if is_first_answer => Self::Raced,
            ("40001", _) => Self::Raced,
            ("RB001", _) => Self::BatchHalted,
            ("42P05" | "26000", _) => Misconfiguration::Pooler(message).into(),
            ("55P03" | "40P01", _) => Self::Locked,
            ("25006", _) => Self::ReadOnly,
            ("57014", _) | (_, "25" | "40" | "53" | "55") => Self::Busy(message),
            (_, "08" | "28" | "3D" | "57" | "58") => Self::Unreachable(message),
            _ => Self::Fault(message),
        }
    }
}

impl From<Broken> for Cause {
    fn from(Broken(why): Broken) -> Self {
        Self::Fault(why)
    }
}

impl From<Invalid> for Cause {
    fn from(invalid: Invalid) -> Self {
        Self::Fault(format!("a stored {invalid}"))
    }
}

/// Reads a stored name or code.
pub(crate) fn stored<T: std::str::FromStr>(text: &str) -> Result<T, Cause> {
    text.parse().map_err(|_| Cause::Fault(format!("{text:?} is not a value that Remit stores")))
}
