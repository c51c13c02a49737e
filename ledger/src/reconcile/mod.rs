//! Proving the books, within each ledger and between each pair, while transfers go on.
//!
//! The databases do the sorting and summing, and breaks are handed on as they are found, so
//! memory does not grow with the ledgers.

mod between;
mod daily;
mod within;

use std::collections::BTreeMap;

use futures::future::try_join_all;
use remit_domain::{Currency, LedgerName, Time};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

pub use daily::DailyRun;

use crate::{Cause, Error, Ledger, Ledgers};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BreakKind {
    BalanceDiffers,
    LedgerUnbalanced,
    JournalDiffers,
    ClearingDiffers,
    CreditWithoutDebit,
    CreditMissing,
    LegsDiffer,
    PayoutContradicted,
    LedgerUnknown,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Break {
    #[serde(rename = "break")]
    pub kind: BreakKind,
    pub ledger: LedgerName,
    /// The account, transfer, currency or ledger that is wrong.
    pub subject: String,
    pub detail: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Summary {
    pub accounts: u64,
    pub transfers: u64,
    /// Money that has left a source and has not reached a target or come back.
    pub in_flight_minor: BTreeMap<Currency, i128>,
}

/// What to check, and where breaks go.
#[derive(Clone, Copy)]
struct Audit<'a> {
    since: Time,
    report: &'a (dyn Fn(Break) + Sync),
}

impl Audit<'_> {
    fn found(self, kind: BreakKind, ledger: &Ledger, subject: impl ToString, detail: String) {
        (self.report)(Break { kind, ledger: ledger.name.clone(), subject: subject.to_string(), detail });
    }
}

impl Ledgers {
    /// Checks every balance, and everything that happened from `since` on.
    pub async fn reconcile(
        &self,
        since: Option<Time>,
        report: &(dyn Fn(Break) + Sync),
    ) -> Result<Summary, Error> {
        let audit = Audit { since: since.unwrap_or(Time::UNIX_EPOCH), report };
        let parts = try_join_all(self.iter().map(|source| async move {
            let summary = within::check(source, audit).await.map_err(|cause| source.error(cause))?;
            for target in self.iter() {
                between::check(source, target, audit).await?;
            }
            Ok::<_, Error>(summary)
        }));
        let mut total = Summary::default();
        parts.await?.into_iter().for_each(|part| total.add(part));
        total.in_flight_minor.retain(|_, minor| *minor != 0);
        Ok(total)
    }
}

impl Summary {
    fn add(&mut self, part: Self) {
        self.accounts += part.accounts;
        self.transfers += part.transfers;
        for (currency, minor) in part.in_flight_minor {
            *self.in_flight_minor.entry(currency).or_default() += minor;
        }
    }
}

impl Ledger {
    /// A connection on which every statement sees the ledger as it is at this instant.
    async fn snapshot(&self) -> Result<PgConnection, Cause> {
        let mut db = self.connect().await?;
        let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '6h';
            SET LOCAL idle_in_transaction_session_timeout = '6h'; SET LOCAL work_mem = '64MB'; SET LOCAL jit = off;
            SELECT FROM remit.ledger";
        sqlx::raw_sql(begin).execute(&mut db).await?;
        Ok(db)
    }
}
