//! The ledgers' raw tables. The drill never uses one id in two ledgers, so an id names a transfer.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use sqlx::{Connection, PgConnection, Row as _, postgres::PgRow};

use crate::drill::terms::{Shares, Terms};

#[derive(Debug)]
pub struct Row {
    pub terms: Terms,
    /// As it was captured, or else as it was sent.
    pub kept: Terms,
    pub status: String,
    pub is_held: bool,
    pub delay_seconds: Option<i32>,
    pub sent_by: Option<String>,
    pub decisions: Vec<Decision>,
    pub reversals: Vec<Row>,
}

#[derive(Debug)]
pub struct Decision {
    pub action: String,
    pub by: String,
    pub seconds_after_debit: f64,
}

#[derive(Debug)]
pub struct Entry {
    pub kind: String,
    pub account: String,
    pub minor: i64,
}

#[derive(Debug)]
pub struct Account {
    pub balance: i64,
    pub overdraft: i64,
    pub lowest_balance: i64,
}

/// A batch's share of one ledger.
#[derive(Debug)]
pub struct Lane {
    pub batch: String,
    pub rows: i64,
    pub debited: i64,
    pub approved_by_sender: bool,
}

#[derive(Default)]
pub struct Books {
    pub accounts: BTreeMap<String, Account>,
    pub rows: HashMap<String, Row>,
    /// By the id of a transfer, with those of its reversals.
    pub entries: HashMap<String, Vec<Entry>>,
    /// By id, without the opening balances.
    pub fundings: HashMap<String, Vec<Entry>>,
    /// The transfers whose slot refuses any credit that may still come.
    pub barred: HashSet<String>,
    pub lanes: Vec<Lane>,
}

impl Books {
    pub async fn read(ledger_urls: &[String]) -> Result<Self> {
        let mut books = Self::default();
        for url in ledger_urls {
            let db = &mut PgConnection::connect(url).await?;
            books.read_rows(db).await?;
            books.read_money(db).await?;
            let barred = sqlx::query_scalar::<_, String>(
                "SELECT id FROM remit.slots WHERE attempt = 0 AND answer <> 'applied'",
            );
            books.barred.extend(barred.fetch_all(&mut *db).await?);
            let lanes = sqlx::query_as(
                "SELECT batch, rows, (SELECT count(*) FROM remit.transfers WHERE batch = lane.batch),
                    EXISTS (SELECT FROM remit.batch_decisions sent JOIN remit.batch_decisions approved USING (batch, decided_by)
                        WHERE batch = lane.batch AND sent.action IN ('send', 'resume') AND approved.action = 'approve')
                FROM remit.batch_lanes lane",
            );
            let lane = |(batch, rows, debited, approved_by_sender)| Lane {
                batch,
                rows,
                debited,
                approved_by_sender,
            };
            books.lanes.extend(lanes.fetch_all(db).await?.into_iter().map(lane));
        }
        Ok(books)
    }

    async fn read_rows(&mut self, db: &mut PgConnection) -> Result<()> {
        for found in sqlx::query("SELECT * FROM remit.transfers ORDER BY attempt").fetch_all(&mut *db).await?
        {
            let row = Row::new(&found);
            match found.get::<Option<&str>, _>("reverses").and_then(|id| self.rows.get_mut(id)) {
                Some(original) => original.reversals.push(row),
                None => _ = self.rows.insert(row.terms.id.clone(), row),
            }
        }
        let decisions = sqlx::query_as::<_, (String, _, _, _)>(
            "SELECT id, action, decided_by, extract(epoch FROM decided_at - created_at)::float8
            FROM remit.decisions JOIN remit.transfers ON id = transfer",
        );
        for (id, action, by, seconds_after_debit) in decisions.fetch_all(db).await? {
            if let Some(row) = self.rows.get_mut(&id) {
                row.decisions.push(Decision { action, by, seconds_after_debit });
            }
        }
        Ok(())
    }

    async fn read_money(&mut self, db: &mut PgConnection) -> Result<()> {
        let accounts = sqlx::query_as(
            "SELECT id, balance_minor, overdraft_minor, (SELECT min(balance_minor) FROM remit.journal WHERE account = id)
            FROM remit.accounts",
        );
        for (id, balance, overdraft, lowest_balance) in accounts.fetch_all(&mut *db).await? {
            self.accounts.insert(id, Account { balance, overdraft, lowest_balance });
        }
        let entries = sqlx::query_as(
            "SELECT counterparty IS NULL, coalesce(reverses, reference), kind, account, amount_minor
            FROM remit.journal WHERE number > 1",
        );
        for (is_funding, id, kind, account, minor) in entries.fetch_all(db).await? {
            let entries = if is_funding { &mut self.fundings } else { &mut self.entries };
            entries.entry(id).or_default().push(Entry { kind, account, minor });
        }
        Ok(())
    }

    pub fn entries_of(&self, id: &str) -> &[Entry] {
        self.entries.get(id).map_or(&[], Vec::as_slice)
    }
}

impl Row {
    fn new(found: &PgRow) -> Self {
        let payees = found.get::<Option<Vec<String>>, _>("split_accounts").unwrap_or_default();
        let splits = |column: &str| -> Shares {
            let minors = found.get::<Option<Vec<i64>>, _>(column).unwrap_or_default();
            payees.iter().cloned().zip(minors).collect()
        };
        let terms = Terms {
            id: found.get("id"),
            source: found.get("source"),
            target: found.get("target"),
            minor: found.get("amount_minor"),
            splits: splits("split_minors"),
        };
        let kept = |minor| Terms { minor, splits: splits("kept_split_minors"), ..terms.clone() };
        Self {
            kept: found.get::<Option<i64>, _>("kept_minor").map_or_else(|| terms.clone(), kept),
            terms,
            status: found.get("status"),
            is_held: found.get::<Option<i32>, _>("hold_seconds").is_some(),
            delay_seconds: found.get("delay_seconds"),
            sent_by: found.get("sent_by"),
            decisions: Vec::new(),
            reversals: Vec::new(),
        }
    }

    pub fn decisions(&self, action: &str) -> impl Iterator<Item = &Decision> {
        self.decisions.iter().filter(move |decision| decision.action == action)
    }

    pub fn completed_reversals(&self) -> impl Iterator<Item = &Row> {
        self.reversals.iter().filter(|reversal| reversal.status == "COMPLETED")
    }
}
