//! A row's slot in its target ledger. As with the row, the key decides: the first insert stands, and
//! the loser reads it.

use std::collections::HashMap;

use remit_domain::{AccountId, Books, LedgerName, Shares, Slot, Transfer, TransferId};
use sqlx::PgConnection;

use crate::{Cause, Error, Ledger, column, error::stored, rows, step::Step};

impl Ledger {
    /// What this row's slot would hold if its step were taken now. It writes nothing.
    pub async fn rehearse_slot(&self, row: &Transfer) -> Result<Slot, Error> {
        let source = row.request.ledger();
        self.rehearse_step(&filling(&source, &[row]), &|books: &mut Books| books.fill_slot(row)).await
    }
}

pub(crate) fn filling<'a>(source: &'a LedgerName, rows: &[&'a Transfer]) -> Step<'a> {
    Step {
        accounts: rows.iter().flat_map(|row| slot_accounts(row)).collect(),
        new_ids: rows.iter().map(|row| row.request.reverses.as_ref().unwrap_or(row.request.id())).collect(),
        slots_of: Some(source),
        ..Step::default()
    }
}

/// The accounts that filling this row's slot may post to. A fence has none.
pub(crate) fn slot_accounts(row: &Transfer) -> Vec<&AccountId> {
    let payees = row.request.accounts().skip(1).filter(|payee| row.request.is_in_slot(payee));
    payees.filter(|_| row.progress.stop.is_none()).collect()
}

/// Every slot of these transfers and of their reversals.
pub(crate) async fn read(
    db: &mut PgConnection,
    source: &LedgerName,
    ids: &[&TransferId],
) -> Result<HashMap<(TransferId, i32), Slot>, Cause> {
    let found = sqlx::query!(
        r#"SELECT id AS "id!", attempt AS "attempt!", account AS "account!", amount_minor AS "amount_minor!",
            currency AS "currency!", split_accounts, split_minors, answer AS "answer!", reason, refused_by
        FROM remit.read_slots($1, $2)"#,
        &**source,
        &column(ids, |id| id.to_string()),
    );
    let slots = found.fetch_all(db).await?.into_iter().map(|row| {
        let refused_by = row.refused_by.unwrap_or_else(|| row.account.clone()).try_into()?;
        let splits = rows::splits(row.split_accounts, row.split_minors)?;
        let slot = Slot {
            id: row.id.try_into()?,
            attempt: row.attempt,
            target: row.account.try_into()?,
            shares: Shares { amount_minor: row.amount_minor, splits },
            currency: stored(&row.currency)?,
            answer: stored(&row.answer)?,
            rejection: row.reason.as_deref().map(stored).transpose()?.map(|reason| (reason, refused_by)),
        };
        Ok(((slot.id.clone(), slot.attempt), slot))
    });
    slots.collect()
}

impl Ledger {
    /// Whether a transfer from `source` has ever reached this ledger.
    pub async fn has_heard_from(&self, source: &LedgerName) -> Result<bool, Error> {
        self.transact(async |tx| {
            let query = sqlx::query_scalar!(
                r#"SELECT EXISTS (SELECT FROM remit.slots WHERE source_ledger = $1) AS "exists!""#,
                &**source
            );
            Ok(query.fetch_one(&mut *tx.db).await?)
        })
        .await
    }
}
