//! Reading and writing the rows of `remit.transfers`.

use std::collections::HashMap;

use remit_domain::{Controls, Money, Progress, Request, Stop, Time, Transfer, TransferId};
use sqlx::types::Json;

use crate::{Cause, column, connection::Tx, error::stored};

pub(crate) type ById = HashMap<TransferId, Transfer>;

pub(crate) struct Row {
    pub created_at: Time,
    pub amount_minor: i64,
    pub id: String,
    pub source: String,
    pub target: String,
    pub currency: String,
    pub label: Option<String>,
    pub memo: Option<String>,
    pub delay_seconds: Option<i32>,
    pub hold_seconds: Option<i32>,
    pub deadline_seconds: Option<i32>,
    pub batch: Option<String>,
    pub debit: String,
    #[expect(dead_code, reason = "derived from the others, and stored for indexes and constraints")]
    pub status: String,
    pub attempt: i32,
    pub slot: Option<String>,
    pub stop: Option<String>,
    pub stopped_at: Option<Time>,
    pub ended_at: Option<Time>,
    #[expect(dead_code, reason = "derived from the others, and stored for recovery")]
    pub due_at: Option<Time>,
    pub controls: Option<serde_json::Value>,
}

impl TryFrom<Row> for Transfer {
    type Error = Cause;

    fn try_from(row: Row) -> Result<Self, Cause> {
        let id: TransferId = row.id.try_into()?;
        let controls = row.controls.map(serde_json::from_value).transpose();
        let controls = controls.map_err(|error| Cause::Fault(format!("the controls of {id}: {error}")))?;
        let (transaction_id, idempotency_key) = match row.label {
            Some(label) => (label.try_into()?, Some(id)),
            None => (id, None),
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
        };
        let stop = row.stop.as_deref().map(stored).transpose()?;
        let progress = Progress {
            debit: stored(&row.debit)?,
            created_at: row.created_at,
            attempt: row.attempt,
            slot: row.slot.as_deref().map(stored).transpose()?,
            stop: stop.zip(row.stopped_at).map(|(reason, at)| Stop { reason, at }),
            ended_at: row.ended_at,
            controls: controls.unwrap_or_default(),
        };
        Ok(Self { request, batch: row.batch.map(TryInto::try_into).transpose()?, progress })
    }
}

pub(crate) fn transfers(rows: Vec<Row>) -> Result<Vec<Transfer>, Cause> {
    rows.into_iter().map(Transfer::try_from).collect()
}

fn by_id(rows: Vec<Row>) -> Result<ById, Cause> {
    Ok(transfers(rows)?.into_iter().map(|transfer| (transfer.request.id().clone(), transfer)).collect())
}

/// The rows of `ids`, in that order and as often as they are named.
pub(crate) fn in_order(rows: &ById, ids: &[TransferId]) -> Result<Vec<Transfer>, Cause> {
    ids.iter().map(|id| rows.get(id).cloned().ok_or_else(|| missing(id))).collect()
}

pub(crate) fn missing(id: &TransferId) -> Cause {
    Cause::Fault(format!("transfer {id} has no row; was the ledger restored from a backup?"))
}

pub(crate) async fn read(tx: &mut Tx<'_>, ids: Vec<&str>) -> Result<ById, Cause> {
    let query = sqlx::query_as!(Row, "SELECT * FROM remit.transfers WHERE id = ANY($1)", ids as _);
    by_id(query.fetch_all(&mut *tx.db).await?)
}

pub(crate) async fn lock(tx: &mut Tx<'_>, ids: Vec<&str>) -> Result<ById, Cause> {
    let query = sqlx::query_as!(
        Row,
        "SELECT * FROM remit.transfers WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE",
        ids as _
    );
    by_id(query.fetch_all(&mut *tx.db).await?)
}

pub(crate) async fn insert(tx: &mut Tx<'_>, mut new: Vec<&Transfer>) -> Result<(), Cause> {
    if new.is_empty() {
        return Ok(());
    }
    new.sort_unstable_by_key(|transfer| transfer.request.id());
    let requests = column(&new, |transfer| &transfer.request);
    let progress = ProgressColumns::new(&new, tx.now);
    sqlx::query!(
        "INSERT INTO remit.transfers (
            created_at, id, source, target, amount_minor, currency, label, memo, delay_seconds, hold_seconds,
            deadline_seconds, batch, debit, status, attempt, slot, stop, stopped_at, ended_at, due_at, controls)
        SELECT $1, unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), unnest($5::bigint[]),
            unnest($6::text[]), unnest($7::text[]), unnest($8::text[]), unnest($9::int[]), unnest($10::int[]),
            unnest($11::int[]), unnest($12::text[]), unnest($13::text[]), unnest($14::text[]), unnest($15::int[]),
            unnest($16::text[]), unnest($17::text[]), unnest($18::timestamptz[]), unnest($19::timestamptz[]),
            unnest($20::timestamptz[]), unnest($21::jsonb[])",
        tx.now,
        column(&requests, |request| &**request.id()) as _,
        column(&requests, |request| &*request.source_account_id) as _,
        column(&requests, |request| &*request.target_account_id) as _,
        column(&requests, |request| request.amount.minor()) as _,
        column(&requests, |request| request.amount.currency().code()) as _,
        column(&requests, |request| request.idempotency_key.as_ref().map(|_| &*request.transaction_id)) as _,
        column(&requests, |request| request.memo.as_deref()) as _,
        column(&requests, |request| request.delay_seconds.map(u32::cast_signed)) as _,
        column(&requests, |request| request.hold_seconds.map(u32::cast_signed)) as _,
        column(&requests, |request| request.deadline_seconds.map(u32::cast_signed)) as _,
        column(&new, |transfer| transfer.batch.as_deref()) as _,
        column(&new, |transfer| <&str>::from(transfer.progress.debit)) as _,
        progress.status as _,
        progress.attempt as _,
        progress.slot as _,
        progress.stop as _,
        progress.stopped_at as _,
        progress.ended_at as _,
        progress.due_at as _,
        progress.controls as _,
    )
    .execute(&mut *tx.db)
    .await?;
    Ok(())
}

pub(crate) async fn update(tx: &mut Tx<'_>, changed: &[&Transfer]) -> Result<(), Cause> {
    if changed.is_empty() {
        return Ok(());
    }
    let progress = ProgressColumns::new(changed, tx.now);
    sqlx::query!(
        "UPDATE remit.transfers
        SET (status, attempt, slot, stop, stopped_at, ended_at, due_at, controls)
            = (new.status, new.attempt, new.slot, new.stop, new.stopped_at, new.ended_at, new.due_at, new.controls)
        FROM (SELECT unnest($1::text[]), unnest($2::text[]), unnest($3::int[]), unnest($4::text[]),
                unnest($5::text[]), unnest($6::timestamptz[]), unnest($7::timestamptz[]),
                unnest($8::timestamptz[]), unnest($9::jsonb[]))
            AS new (id, status, attempt, slot, stop, stopped_at, ended_at, due_at, controls)
        WHERE transfers.id = new.id",
        column(changed, |transfer| &**transfer.request.id()) as _,
        progress.status as _,
        progress.attempt as _,
        progress.slot as _,
        progress.stop as _,
        progress.stopped_at as _,
        progress.ended_at as _,
        progress.due_at as _,
        progress.controls as _,
    )
    .execute(&mut *tx.db)
    .await?;
    Ok(())
}

/// The columns that change after the debit.
struct ProgressColumns<'a> {
    status: Vec<&'static str>,
    attempt: Vec<i32>,
    slot: Vec<Option<&'static str>>,
    stop: Vec<Option<&'static str>>,
    stopped_at: Vec<Option<Time>>,
    ended_at: Vec<Option<Time>>,
    due_at: Vec<Option<Time>>,
    controls: Vec<Option<Json<&'a Controls>>>,
}

impl<'a> ProgressColumns<'a> {
    fn new(transfers: &[&'a Transfer], now: Time) -> Self {
        let rows: Vec<&'a Progress> = transfers.iter().map(|transfer| &transfer.progress).collect();
        let controls =
            |row: &&'a Progress| Some(Json(&row.controls)).filter(|json| *json.0 != Controls::default());
        Self {
            status: column(&rows, |row| row.status().into()),
            attempt: column(&rows, |row| row.attempt),
            slot: column(&rows, |row| row.slot.map(Into::into)),
            stop: column(&rows, |row| row.stop.map(|stop| stop.reason.into())),
            stopped_at: column(&rows, |row| row.stop.map(|stop| stop.at)),
            ended_at: column(&rows, |row| row.ended_at),
            due_at: column(transfers, |transfer| transfer.due_at(now)),
            controls: rows.iter().map(controls).collect(),
        }
    }
}
