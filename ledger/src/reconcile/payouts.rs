//! What the books say of a rail's payouts, to compare with its bank's statement.

use remit_domain::{Currency, LedgerName, Time};

use crate::{Error, Ledger, snapshot::Snapshot};

/// A payout's row. Or a withdrawal with the id `RAIL:REFERENCE`, by which an operator has booked a payout
/// that the bank made and the books had lost.
#[derive(Debug, sqlx::FromRow)]
pub struct BookedPayout {
    pub id: String,
    /// What the bank knows it by.
    pub key: String,
    pub bank_reference: Option<String>,
    /// The bank's part, without the splits.
    pub amount_minor: i64,
    #[sqlx(try_from = "String")]
    pub currency: Currency,
    pub is_open: bool,
    pub is_paid: bool,
    /// `None` in a withdrawal, which is booked long after the bank paid.
    pub ended_at: Option<Time>,
    pub returned_at: Option<Time>,
    /// An operator has recorded that the bank's word differs, and that this has been made good.
    pub is_acknowledged: bool,
}

pub struct BookedPayouts(Snapshot);

impl Ledger {
    /// All that there have ever been, since a bank may return an old one. The withdrawals come first.
    pub async fn booked_payouts(&self, rail: &LedgerName) -> Result<BookedPayouts, Error> {
        let mut snapshot = self.snapshot().await?;
        let declare = sqlx::query!(
            "DECLARE payouts NO SCROLL CURSOR FOR
            SELECT id, substr(id, length($1) + 2) AS key, NULL AS bank_reference, amount_minor, currency,
                false AS is_open, true AS is_paid, NULL::timestamptz AS ended_at, NULL::timestamptz AS returned_at,
                false AS is_acknowledged
            FROM remit.fundings WHERE kind = 'withdrawal' AND id > $1 || ':' AND id < $1 || ';'
            UNION ALL SELECT id, $2 || ':' || id, bank_reference, coalesce(slot_minor, amount_minor), currency,
                ended_at IS NULL, (slot = 'applied') IS TRUE, ended_at, CASE stop WHEN 'payout_returned' THEN stopped_at END,
                is_contradicted AND (SELECT bool_or(action = 'acknowledge') FROM remit.decisions WHERE transfer = id) IS TRUE
            FROM remit.transfers WHERE is_payout AND debit = 'applied' AND target > $1 || ':' AND target < $1 || ';'",
            &**rail,
            &*self.name,
        );
        declare.execute(&mut snapshot.db).await.map_err(|error| self.error(error))?;
        Ok(BookedPayouts(snapshot))
    }
}

impl BookedPayouts {
    /// Empty after the last.
    pub async fn next_page(&mut self) -> Result<Vec<BookedPayout>, Error> {
        self.0.fetch("payouts").await
    }
}
