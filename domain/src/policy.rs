//! The operator's rules. A debit copies what it needs of them into the row, so that a later
//! change of settings never lets a transfer skip a gate.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{Currency, LedgerName, Money, Note};

#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub ledgers: BTreeSet<LedgerName>,
    pub rails: BTreeMap<LedgerName, RailPolicy>,
    pub limits: BTreeMap<Currency, Limits>,
    pub fraud: Option<FraudPolicy>,
    pub review: ReviewPolicy,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    pub refuse_above_minor: Option<i64>,
    pub review_above_minor: Option<i64>,
    pub daily_total_minor: Option<i64>,
    /// For one sender's unapproved batches over 24 hours.
    pub batch_review_above_minor: Option<i64>,
}

#[derive(Debug, Clone)]
pub struct FraudPolicy {
    /// With none, it is behind a URL.
    pub task_queue: Option<String>,
    pub timeout: Duration,
    /// A currency that is not listed is always checked.
    pub above_minor: BTreeMap<Currency, i64>,
}

impl FraudPolicy {
    pub fn covers(&self, amount: Money) -> bool {
        self.above_minor.get(&amount.currency()).is_none_or(|above| amount.minor() > *above)
    }
}

#[derive(Debug, Clone)]
pub struct RailPolicy {
    /// With none, it is behind a URL.
    pub task_queue: Option<String>,
    /// For one call.
    pub timeout: Duration,
    /// How long the bank remembers an idempotency key.
    pub key_lifetime: Duration,
}

#[derive(Debug, Clone)]
pub struct ReviewPolicy {
    pub owner: Note,
    pub within: Duration,
}

impl Default for ReviewPolicy {
    fn default() -> Self {
        Self { owner: "operators".into(), within: Duration::from_secs(24 * 3600) }
    }
}
