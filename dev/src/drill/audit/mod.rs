//! The audit. It takes the journals and the bank's own book as what the money really did.

mod answers;
mod books;
mod gates;
mod money;

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};

use self::books::{Books, Row};
use super::{
    outside::{Outside, OutsideBooks, Payout},
    record::{BatchProgress, Record},
    traffic::Traffic,
};
use crate::receiver::Delivery;

pub struct Findings {
    pub summary: String,
    pub violations: Vec<String>,
}

struct Audit<'a> {
    books: Books,
    record: &'a Record,
    outside: &'a OutsideBooks,
    /// How far each stopped batch has come in the end.
    stopped: HashMap<String, BatchProgress>,
}

pub async fn audit(
    ledger_urls: &[String],
    traffic: &Traffic<'_>,
    outside: &Outside,
    deliveries: &[Delivery],
) -> Result<Findings> {
    let (record, mut stopped) = (std::mem::take(&mut *traffic.record()), HashMap::new());
    for batch in record.after_stop.keys() {
        stopped.insert(batch.clone(), traffic.progress(batch).await?);
    }
    let books = Books::read(ledger_urls).await?;
    let audit = Audit { books, record: &record, outside: &outside.books(), stopped };
    let violations = [
        audit.check_balances(),
        audit.check_transfers(),
        audit.check_fundings(),
        audit.check_gates(),
        audit.check_batches(),
        audit.check_answers(),
        audit.check_events(deliveries),
    ];
    Ok(Findings { summary: audit.summarize()?, violations: violations.concat() })
}

impl Audit<'_> {
    /// Whether its target ever had the money.
    fn was_paid(&self, row: &Row) -> bool {
        let id = &row.terms.id;
        matches!(self.outside.payouts.get(id), Some(Payout::Paid(_) | Payout::Returned(_)))
            || self.books.entries_of(id).iter().any(|entry| entry.kind == "credit")
    }

    fn was_returned(&self, row: &Row) -> bool {
        matches!(self.outside.payouts.get(&row.terms.id), Some(Payout::Returned(_)))
    }

    fn summarize(&self) -> Result<String> {
        let rows = || self.books.rows.values();
        let mut endings = BTreeMap::<&str, usize>::new();
        rows().for_each(|row| *endings.entry(&row.status).or_default() += 1);
        let paid = |has: &dyn Fn(&Row) -> bool| rows().filter(|row| self.was_paid(row) && has(row)).count();
        let by_http = paid(&|row| row.terms.id.starts_with('a'));
        let counts = [
            (by_http, "paid by HTTP"),
            (paid(&|row| !row.terms.splits.is_empty()), "with splits"),
            (paid(&|row| row.kept != row.terms), "captured in part"),
            (paid(&|row| row.completed_reversals().count() > 0), "reversed wholly or in part"),
            (paid(&|row| row.terms.is_payout()), "paid to the bank"),
            (paid(&|row| self.was_returned(row)), "returned"),
            (paid(&|row| self.outside.checked.contains(&row.terms.id)), "checked for fraud"),
            (paid(&|row| row.decisions("approve").count() > 0), "approved"),
            (self.record.own_approvals_refused, "own approvals refused"),
            (self.record.before_approval.len(), "batches approved"),
            (self.stopped.len(), "batches stopped"),
            (self.books.fundings.len(), "fundings and withdrawals"),
            (self.books.accounts.values().filter(|it| it.lowest_balance < 0).count(), "accounts overdrawn"),
            (self.record.answers.len(), "answers checked"),
        ];
        let counts = counts.map(|(count, what)| format!("{count} {what}")).join(", ");
        let summary = format!("{} transfers {endings:?}; {counts}", self.books.rows.len());
        ensure!(by_http > 0, "no transfer by HTTP was paid, so the drill proves nothing: {summary}");
        Ok(summary)
    }
}
