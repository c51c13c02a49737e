//! The transfers that the drill asks for.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::site::LEDGERS;

pub const ACCOUNTS_EACH: u32 = 200;
pub const RAIL: &str = "bank";
pub const AMOUNT_MINOR_MAX: i64 = 5000;

/// What each payee gets.
pub type Shares = BTreeMap<String, i64>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Terms {
    pub id: String,
    pub source: String,
    pub target: String,
    pub minor: i64,
    pub splits: Shares,
}

impl Terms {
    /// A few targets are at the bank, and a few do not exist.
    pub fn random(id: String, rng: &mut Rng) -> Self {
        let source = account(ACCOUNTS_EACH, rng);
        let mut target = source.clone();
        while target == source {
            target = if rng.u8(..16) == 0 { bank_account(rng) } else { account(ACCOUNTS_EACH + 10, rng) };
        }
        Self { id, source, target, minor: rng.i64(10..AMOUNT_MINOR_MAX), splits: Shares::new() }
    }

    /// With up to two splits, in the source's ledger or the target's.
    pub fn split(mut self, rng: &mut Rng) -> Self {
        for _ in 0..rng.u8(..3) {
            let beside = if rng.bool() || self.is_payout() { &self.source } else { &self.target };
            let payee = format!("{}:{}", ledger_of(beside), rng.u32(..ACCOUNTS_EACH));
            if payee != self.source && payee != self.target {
                self.splits.insert(payee, rng.i64(2..=self.minor / 4));
            }
        }
        self
    }

    /// A part of it, for a capture or a reversal: from half to all of what each payee gets.
    pub fn part(&self, rng: &mut Rng) -> Self {
        let mut part: Shares =
            self.shares().into_iter().map(|(payee, minor)| (payee, rng.i64(minor / 2..=minor))).collect();
        let minor = part.values().sum();
        part.remove(&self.target);
        Self { minor, splits: part, ..self.clone() }
    }

    pub fn of_state(state: &Value) -> Option<Self> {
        let (request, text) = (&state["request"], |value: &Value| value.as_str().map(str::to_owned));
        let split = |split: &Value| text(&split["account_id"]).zip(split["amount_minor"].as_i64());
        Some(Self {
            id: text(&state["transaction_id"])?,
            source: text(&request["source_account_id"])?,
            target: text(&request["target_account_id"])?,
            minor: request["amount"]["amount"].as_i64()?,
            splits: request["splits"].as_array().into_iter().flatten().filter_map(split).collect(),
        })
    }

    pub fn is_payout(&self) -> bool {
        ledger_of(&self.target) == RAIL
    }

    pub fn shares(&self) -> Shares {
        let rest = (self.target.clone(), self.minor - self.splits.values().sum::<i64>());
        self.splits.clone().into_iter().chain([rest]).filter(|(_, minor)| *minor != 0).collect()
    }

    pub fn request(&self) -> Value {
        json!({"transaction_id": self.id, "source_account_id": self.source, "target_account_id": self.target,
            "amount": {"amount": self.minor, "currency": "USD"}, "splits": self.amounts()["splits"]})
    }

    /// As a capture or a reversal gives them.
    pub fn amounts(&self) -> Value {
        let split = |(payee, minor)| json!({"account_id": payee, "amount_minor": minor});
        json!({"amount_minor": self.minor, "splits": Vec::from_iter(self.splits.iter().map(split))})
    }

    pub fn path(&self, verb: &str) -> String {
        format!("/v1/transfers/{}:{}/{verb}", ledger_of(&self.source), self.id)
    }
}

/// A third of the time, one of two hot accounts.
pub fn account(count: u32, rng: &mut Rng) -> String {
    format!("{}:{}", LEDGERS[rng.usize(..2)], if rng.u8(..3) == 0 { 0 } else { rng.u32(..count) })
}

pub fn bank_account(rng: &mut Rng) -> String {
    format!("{RAIL}:{}", rng.u32(..1000))
}

pub fn major(minor: i64) -> String {
    format!("{}.{:02}", minor / 100, minor % 100)
}

fn ledger_of(account: &str) -> &str {
    account.split(':').next().unwrap_or_default()
}
