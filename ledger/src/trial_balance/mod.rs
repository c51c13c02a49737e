//! Where all the money was at one time, across the ledgers.
//!
//! No line is derived from the others, so their sum is zero only if the records agree:
//!
//! | Line | Is read from |
//! |---|---|
//! | accounts | The balances, less the entries since |
//! | outside | The fundings and withdrawals |
//! | rail | The rows of paid payouts |
//! | clearing, in both ledgers | The slots, in the ledger of the payees |
//! | in flight | The rows that had not ended, less what their slots had taken |
//!
//! A row and its slot are timed by two clocks. So the rows that ended or began near the time have their
//! slots looked up too, and where one side of the crossing had happened and the other had not, the money
//! counts as in flight.

mod cut;

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use futures::future::try_join_all;
use remit_domain::{Currency, LedgerName, Time};
use serde::Serialize;
use utoipa::ToSchema;

use self::cut::Cut;
use crate::{Error, Ledger, Ledgers, error::stored};

/// How far two clocks are taken to differ. Each costs more, and is tried only if the last left a difference.
const CLOCK_GAPS: [TimeDelta; 3] = [TimeDelta::seconds(2), TimeDelta::minutes(1), TimeDelta::days(36_500)];

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct TrialBalance {
    /// It counts what happened before this time.
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub lines: Vec<TrialLine>,
    /// The sum of each currency's lines.
    pub totals_minor: BTreeMap<Currency, i128>,
    /// Whether the lines of each ledger sum to zero in each currency.
    pub is_balanced: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct TrialLine {
    pub currency: Currency,
    pub ledger: LedgerName,
    pub kind: LineKind,
    /// The other ledger or the rail.
    pub counterparty: Option<String>,
    pub balance_minor: i128,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::EnumString, ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LineKind {
    /// What all the ledger's accounts hold.
    Accounts,
    /// Taken from one account, and not yet in another.
    InFlight,
    /// What has crossed to another ledger, less what has come from it.
    Clearing,
    /// What a bank has paid out, less what it has returned.
    Rail,
    /// Credits that the other ledger lost, and that an operator has acknowledged.
    Acknowledged,
    /// What has been withdrawn, less what has been funded.
    Outside,
}

#[derive(Default)]
struct Sums(BTreeMap<(Currency, LedgerName, LineKind, Option<String>), i128>);

impl Ledgers {
    /// At `at`, or now if that is sooner.
    pub async fn trial_balance(&self, at: Option<Time>) -> Result<TrialBalance, Error> {
        let clocks = try_join_all(self.iter().map(Ledger::clock)).await?;
        let times: Vec<Time> = clocks.into_iter().map(|now| at.map_or(now, |at| at.min(now))).collect();
        let mut sums = Sums::default();
        for gap in CLOCK_GAPS {
            sums = self.sum(&times, gap).await?;
            if sums.is_balanced() {
                break;
            }
        }
        Ok(sums.finish(times.into_iter().min().unwrap_or_default()))
    }

    /// The snapshots are taken after each ledger's time has passed. So whatever led to a change that counts,
    /// in whichever ledger, had been committed and is seen.
    async fn sum(&self, times: &[Time], gap: TimeDelta) -> Result<Sums, Error> {
        let snapshots = try_join_all(self.iter().map(Ledger::snapshot)).await?;
        let mut cuts: Vec<Cut> =
            snapshots.into_iter().zip(times).map(|(snapshot, &at)| Cut { snapshot, at }).collect();
        let mut sums = Sums::default();
        for line in try_join_all(cuts.iter_mut().map(Cut::settled)).await?.into_iter().flatten() {
            // The payers' ledger has the other side of each slot.
            let payers = line.counterparty.as_deref().filter(|_| line.kind == LineKind::Clearing);
            if let Some(payers) = self.iter().find(|ledger| Some(&**ledger.name()) == payers) {
                let (ledger, counterparty) = (payers.name.clone(), Some(line.ledger.to_string()));
                sums.add(TrialLine { ledger, counterparty, balance_minor: -line.balance_minor, ..line });
            }
            sums.add(line);
        }
        for source in 0..cuts.len() {
            add_in_flight(&mut cuts, source, gap, &mut sums).await?;
        }
        Ok(sums)
    }
}

async fn add_in_flight(
    cuts: &mut [Cut],
    source: usize,
    gap: TimeDelta,
    sums: &mut Sums,
) -> Result<(), Error> {
    let ledger = cuts[source].snapshot.ledger.clone();
    cuts[source].declare_crossings(gap).await?;
    loop {
        let rows = cuts[source].next_crossings().await?;
        if rows.is_empty() {
            return Ok(());
        }
        let mut has_crossed = HashMap::new();
        for target in &mut *cuts {
            has_crossed.extend(target.applied_slots(&ledger, &rows).await?);
        }
        for (place, row) in rows.into_iter().enumerate() {
            let currency = stored(&row.currency).map_err(|cause| cuts[source].snapshot.error(cause))?;
            let (kind, minor) = match (row.has_ended, has_crossed.get(&place)) {
                (false, Some(true)) => (LineKind::InFlight, row.held_minor - row.crossing_minor),
                (true, Some(false)) => (LineKind::InFlight, row.held_minor + row.crossing_minor),
                (true, None) if row.is_acknowledged => (LineKind::Acknowledged, row.crossing_minor),
                _ => (LineKind::InFlight, row.held_minor),
            };
            let (ledger, counterparty) = (ledger.clone(), Some(row.counterparty));
            sums.add(TrialLine { currency, ledger, kind, counterparty, balance_minor: minor.into() });
        }
    }
}

impl Sums {
    fn add(&mut self, line: TrialLine) {
        *self.0.entry((line.currency, line.ledger, line.kind, line.counterparty)).or_default() +=
            line.balance_minor;
    }

    fn is_balanced(&self) -> bool {
        let mut by_ledger = BTreeMap::<_, i128>::new();
        for ((currency, ledger, ..), minor) in &self.0 {
            *by_ledger.entry((currency, ledger)).or_default() += minor;
        }
        by_ledger.values().all(|minor| *minor == 0)
    }

    fn finish(self, at: Time) -> TrialBalance {
        let is_balanced = self.is_balanced();
        let mut trial = TrialBalance { at, lines: Vec::new(), totals_minor: BTreeMap::new(), is_balanced };
        for ((currency, ledger, kind, counterparty), balance_minor) in self.0 {
            *trial.totals_minor.entry(currency).or_default() += balance_minor;
            if balance_minor != 0 || kind == LineKind::Accounts {
                trial.lines.push(TrialLine { currency, ledger, kind, counterparty, balance_minor });
            }
        }
        trial
    }
}

impl Ledger {
    async fn clock(&self) -> Result<Time, Error> {
        self.transact(async |tx| Ok(tx.now)).await
    }
}
