//! What runs need of a ledger while their rows wait for a fraud service or a bank.

use std::time::Duration;

use remit_domain::{CLAIM_TIME, Step, Transfer, TransferId};

use crate::{Error, Ledger, column};

impl Ledger {
    /// Keeps the rows that are at `step` from coming due for a while. Returns each other row in its place.
    pub async fn hold(&self, ids: &[TransferId], step: Step) -> Result<Vec<Option<Transfer>>, Error> {
        let is_held = |row: &Transfer| row.progress.step() == step;
        let rows = self.find(&Vec::from_iter(ids)).await?;
        let held = rows.iter().flatten().filter(|row| is_held(row));
        self.postpone(&column(held, |row| row.request.id()), CLAIM_TIME).await?;
        Ok(rows.into_iter().map(|row| row.filter(|row| !is_held(row))).collect())
    }

    /// Notes that the fraud service has just answered, unless that was noted a moment ago.
    pub async fn note_verdict(&self) -> Result<(), Error> {
        self.transact(async |tx| {
            let note = sqlx::query!(
                "UPDATE remit.ledger SET verdict_at = $1
                WHERE verdict_at IS NULL OR verdict_at NOT BETWEEN $1::timestamptz - interval '0.2 s' AND $1 + interval '1 s'",
                tx.now
            );
            note.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }

    pub async fn time_since_verdict(&self) -> Result<Option<Duration>, Error> {
        self.transact(async |tx| {
            let at =
                sqlx::query_scalar!("SELECT verdict_at FROM remit.ledger").fetch_one(&mut *tx.db).await?;
            // A time from a clock that was ahead must not pass for a recent one.
            Ok(at.and_then(|at| (tx.now - at).abs().to_std().ok()))
        })
        .await
    }
}
