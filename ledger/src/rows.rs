//! Reading the rows of `remit.transfers`.

use remit_domain::{
    Action, Actor, Controls, Decided, Decision, Money, Note, Part, Progress, Request, Split, Stop, Time,
    Transfer, TransferId,
};
use sqlx::{PgConnection, types::Json};

use crate::{Cause, column, error::stored, step::Reading};

/// When, the action, its amounts, who, whether that name is verified, and why.
type StoredDecision = (Time, Action, Option<Part>, Note, bool, Note);

/// The rows of ids that a statement has just found, in their order.
pub(crate) async fn read_found(db: &mut PgConnection, ids: Vec<String>) -> Result<Vec<Transfer>, Cause> {
    let ids = ids.into_iter().map(TransferId::try_from).collect::<Result<Vec<_>, _>>()?;
    let mut reading = Reading::default();
    read_into(db, &mut reading, &Vec::from_iter(&ids), false).await?;
    Ok(ids.iter().filter_map(|id| reading.books.transfers.remove(id)?).collect())
}

pub(crate) async fn read_into(
    db: &mut PgConnection,
    reading: &mut Reading,
    ids: &[&TransferId],
    locks: bool,
) -> Result<(), Cause> {
    if ids.is_empty() {
        return Ok(());
    }
    let rows = sqlx::query!(
        r#"SELECT now AS "now!", notifies AS "notifies!", revision AS "revision!", id AS "id!", label,
            source AS "source!", target AS "target!", amount_minor AS "amount_minor!", currency AS "currency!",
            memo, delay_seconds, hold_seconds, deadline_seconds, split_accounts, split_minors,
            metadata AS "metadata: Json<remit_domain::Metadata>", reverses, batch, debit AS "debit!",
            created_at AS "created_at!", attempt AS "attempt!", slot, stop, stopped_at, ended_at,
            controls AS "controls: Json<Controls>", decisions AS "decisions: Json<Vec<StoredDecision>>", sent_by,
            is_verified AS "is_verified!", workflow, is_direct AS "is_direct!"
        FROM remit.read_transfers($1, $2)"#,
        &column(ids, |id| id.to_string()),
        locks,
    );
    for row in rows.fetch_all(db).await? {
        let id: TransferId = row.id.try_into()?;
        let (transaction_id, idempotency_key) = match row.label {
            Some(label) => (label.try_into()?, Some(id.clone())),
            None => (id.clone(), None),
        };
        let request = Request {
            transaction_id,
            source_account_id: row.source.try_into()?,
            target_account_id: row.target.try_into()?,
            amount: Money::new(row.amount_minor, stored(&row.currency)?)?,
            memo: row.memo.map(TryInto::try_into).transpose()?,
            delay_seconds: row.delay_seconds.map(i32::cast_unsigned),
            hold_seconds: row.hold_seconds.map(i32::cast_unsigned),
            deadline_seconds: row.deadline_seconds.map(i32::cast_unsigned),
            idempotency_key,
            splits: splits(row.split_accounts, row.split_minors)?,
            metadata: row.metadata.unwrap_or_default().0,
            reverses: row.reverses.map(TryInto::try_into).transpose()?,
        };
        let mut controls = row.controls.unwrap_or_default().0;
        controls.decisions = row.decisions.unwrap_or_default().0.into_iter().map(decided).collect();
        if let Some(payout) = &mut controls.payout {
            payout.key = Some(request.key());
        }
        let stop = row.stop.as_deref().map(stored).transpose()?;
        let progress = Progress {
            debit: stored(&row.debit)?,
            created_at: row.created_at,
            attempt: row.attempt,
            slot: row.slot.as_deref().map(stored).transpose()?,
            stop: stop.zip(row.stopped_at).map(|(reason, at)| Stop { reason, at }),
            ended_at: row.ended_at,
            controls,
            sender: row.sent_by.map(|name| Actor { name: name.into(), is_verified: row.is_verified }),
            workflow: row.workflow,
            is_direct: row.is_direct,
        };
        let batch = row.batch.map(TryInto::try_into).transpose()?;
        (reading.books.now, reading.notifies) = (row.now, row.notifies);
        reading
            .books
            .transfers
            .insert(id, Some(Transfer { request, batch, progress, revision: row.revision }));
    }
    for id in ids {
        if !reading.books.transfers.contains_key(*id) {
            reading.books.transfers.insert((*id).clone(), None);
        }
    }
    Ok(())
}

pub(crate) fn splits(accounts: Option<Vec<String>>, minors: Option<Vec<i64>>) -> Result<Vec<Split>, Cause> {
    let pairs = accounts.into_iter().flatten().zip(minors.into_iter().flatten());
    pairs.map(|(account, amount_minor)| Ok(Split { account_id: account.try_into()?, amount_minor })).collect()
}

fn decided((at, action, part, by, is_verified, why): StoredDecision) -> Decided {
    Decided { at, decision: Decision { action, by, is_verified, why, part, seen: None } }
}
