//! Proving the books while transfers go on.
//!
//! Each ledger is read in one snapshot: its `accounts` must fit its journal, its journal must hold
//! exactly the `entries` that its rows, slots and fundings call for, and its `rows` must fit each other.
//! Then its rows are matched with each other ledger's slots (`between`).
//!
//! The databases do the sorting and summing, and breaks are handed on as they are found, so
//! memory does not grow with the ledgers.

mod accounts;
mod between;
mod breaks;
mod entries;
mod payouts;
mod record;
mod rows;

use std::{collections::BTreeMap, fmt};

use futures::future::try_join_all;
use remit_domain::{Currency, LedgerName, Time};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::ToSchema;

pub use breaks::{Break, BreakKind, Findings};
pub use payouts::{BookedPayout, BookedPayouts};
pub use record::DailyRun;

use crate::{Cause, Error, Ledger, Ledgers, error::stored};

/// What one run checked, and what it found.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Reconciliation {
    #[schema(value_type = String, format = DateTime)]
    pub began_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Time>,
    pub breaks: u64,
    pub accounts: u64,
    /// With the payouts, and without the reversals.
    pub transfers: u64,
    pub payouts: u64,
    pub reversals: u64,
    /// Money that has left a source and has not reached a target or come back.
    pub in_flight_minor: BTreeMap<Currency, i128>,
    /// What this run could not see, in sentences.
    pub not_checked: Vec<String>,
    /// A thousand at most.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub first_breaks: Vec<Break>,
}

/// What to check in one ledger, and where breaks go.
#[derive(Clone, Copy)]
struct Audit<'a> {
    ledger: &'a Ledger,
    since: Time,
    findings: &'a Findings<'a>,
}

/// How much there was to check, in one currency of one ledger.
struct Count {
    currency: Currency,
    transfers: u64,
    payouts: u64,
    reversals: u64,
    left_out: u64,
    in_flight_minor: i128,
}

impl Ledgers {
    /// Checks every balance, and everything that happened from `since` on.
    async fn check(
        &self,
        began_at: Time,
        since: Option<Time>,
        report: &(dyn Fn(&Break) + Sync),
    ) -> Result<Reconciliation, Error> {
        let findings = Findings::new(report);
        let mut checks = Vec::new();
        for ledger in self.iter() {
            checks.push(Audit { ledger, since: since.unwrap_or_default(), findings: &findings }.run(self));
        }
        let (mut run, mut left_out) = (Reconciliation { began_at, since, ..Reconciliation::default() }, 0);
        for (accounts, counts) in try_join_all(checks).await? {
            run.accounts += accounts;
            for count in counts {
                run.transfers += count.transfers;
                run.payouts += count.payouts;
                run.reversals += count.reversals;
                left_out += count.left_out;
                *run.in_flight_minor.entry(count.currency).or_default() += count.in_flight_minor;
            }
        }
        run.in_flight_minor.retain(|_, minor| *minor != 0);
        if let Some(since) = since {
            let since = remit_domain::time_text(since);
            run.not_checked.push(format!(
                "The entries before {since} were left out, and the {} that had ended by then.",
                counted(left_out, "transfer")
            ));
        }
        // A ledger that has lost all its payouts counts none, so this goes by the settings.
        let rails = self.iter().take(1).flat_map(|ledger| ledger.options.policy.rails.keys());
        run.not_checked.extend(
            rails.map(|rail| format!("Payouts to {rail} were not compared with the bank's statement.")),
        );
        (run.breaks, run.first_breaks) = findings.finish();
        Ok(run)
    }
}

impl Audit<'_> {
    /// Returns how many accounts and transfers it checked.
    async fn run(self, ledgers: &Ledgers) -> Result<(u64, Vec<Count>), Error> {
        let mut snapshot = self.ledger.snapshot().await?;
        let counted = self.within(&mut snapshot.db).await.map_err(|cause| self.ledger.error(cause))?;
        drop(snapshot);
        for target in ledgers.iter() {
            between::check(target, self).await?;
        }
        Ok(counted)
    }

    async fn within(self, db: &mut PgConnection) -> Result<(u64, Vec<Count>), Cause> {
        let accounts = accounts::check(db, self).await?;
        entries::check(db, self).await?;
        rows::check(db, self).await?;
        Ok((accounts, self.count(db).await?))
    }

    async fn count(self, db: &mut PgConnection) -> Result<Vec<Count>, Cause> {
        let rows = sqlx::query!(
            r#"SELECT currency, count(*) FILTER (WHERE is_checked AND reverses IS NULL) AS "transfers!",
                count(*) FILTER (WHERE is_checked AND is_payout) AS "payouts!",
                count(*) FILTER (WHERE is_checked AND reverses IS NOT NULL) AS "reversals!",
                count(*) FILTER (WHERE NOT is_checked AND reverses IS NULL) AS "left_out!",
                -- Until its slot is applied, a reversal has taken only from the payees in this ledger.
                coalesce(sum(CASE WHEN reverses IS NULL OR slot = 'applied' THEN coalesce(kept_minor, amount_minor)
                    ELSE amount_minor - slot_minor END) FILTER (WHERE ended_at IS NULL), 0)::text AS "in_flight_minor!"
            FROM remit.transfers, LATERAL (SELECT ended_at IS NULL OR greatest(ended_at, stopped_at) >= $1 AS is_checked) run
            WHERE debit = 'applied' GROUP BY currency"#,
            self.since
        );
        let counts = rows.fetch_all(db).await?.into_iter().map(|row| {
            Ok(Count {
                currency: stored(&row.currency)?,
                transfers: row.transfers.unsigned_abs(),
                payouts: row.payouts.unsigned_abs(),
                reversals: row.reversals.unsigned_abs(),
                left_out: row.left_out.unsigned_abs(),
                in_flight_minor: stored(&row.in_flight_minor)?,
            })
        });
        counts.collect()
    }

    fn found(self, kind: BreakKind, subject: impl ToString, detail: String) {
        self.findings.add(kind, &self.ledger.name, subject, detail);
    }

    fn knows(self, name: &LedgerName) -> bool {
        let policy = &self.ledger.options.policy;
        policy.ledgers.contains(name) || policy.rails.contains_key(name)
    }
}

/// The verdict, which calls the books sound only if nothing was out of sight.
impl fmt::Display for Reconciliation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amounts = self.in_flight_minor.iter();
        let amounts =
            amounts.map(|(currency, minor)| format!("{} {currency}", currency.format_minor(*minor)));
        let in_flight = amounts.reduce(|all, next| format!("{all} and {next}"));
        let payouts = match self.payouts {
            0 => String::new(),
            payouts => format!(" (including {})", counted(payouts, "payout")),
        };
        write!(
            f,
            "Checked {}, {}{payouts} and {}, with {} in flight. ",
            counted(self.accounts, "account"),
            counted(self.transfers, "transfer"),
            counted(self.reversals, "reversal"),
            in_flight.as_deref().unwrap_or("nothing")
        )?;
        match self.breaks {
            0 if self.not_checked.is_empty() => f.write_str("The books are sound.")?,
            0 => f.write_str("No break was found.")?,
            breaks => write!(f, "Breaks: {breaks}.")?,
        }
        self.not_checked.iter().try_for_each(|sentence| write!(f, " {sentence}"))
    }
}

/// Such as `1 payout` or `2 payouts`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
