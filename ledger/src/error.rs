//! What can go wrong with a ledger. A rejected transfer is not here: that is an answer.

use std::time::Duration;

use remit_domain::{Invalid, LedgerName};

#[derive(Debug, thiserror::Error)]
#[error("ledger {ledger} {cause}")]
pub struct Error {
    pub ledger: LedgerName,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("could not be reached: {0}")]
    Unreachable(String),
    #[error("did not answer within {0:?}")]
    Silent(Duration),
    /// The database is up but cannot do this now: a lock, a read-only session, a full disk.
    #[error("is busy: {0}")]
    Busy(String),
    /// Trying the same rows again will fail again, until somebody mends the database.
    #[error("refused a statement: {0}")]
    Fault(String),
    #[error("is not in the settings; set REMIT_LEDGER_{0} to its postgres:// URL")]
    Unknown(String),
    #[error("{0}")]
    Misconfigured(String),
    /// Another transaction wrote one of our keys first. The work is done again and sees it.
    #[error("lost a race for a key")]
    Raced,
}

impl Cause {
    /// Whether the database as a whole is out of reach.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Silent(_))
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
            ("42P05" | "26000", _) => Self::Misconfigured(format!(
                "is behind a pooler that loses prepared statements ({message}); in PgBouncer 1.21 or \
                 later, set max_prepared_statements = 200"
            )),
            ("57014", _) | (_, "25" | "40" | "53" | "55") => Self::Busy(message),
            (_, "08" | "28" | "3D" | "57" | "58") => Self::Unreachable(message),
            _ => Self::Fault(message),
        }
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
