//! Storing all that a step has done, in one statement. Each record here is a type of the schema.

use std::{collections::BTreeSet, time::Duration};

use remit_domain::{Change, Controls, Entry, LedgerName, Metadata, Part, Slot, Split, State, Time, Transfer};
use sqlx::{
    Encode, PgConnection, Postgres, Type,
    postgres::{PgHasArrayType, PgTypeInfo},
    types::Json,
};

use crate::{Cause, batches::held_batches, column, step::Reading};

/// sqlx derives this only for records that own their fields, and these borrow theirs.
macro_rules! record {
    ($type_name:literal, struct $name:ident<$a:lifetime> { $($field:ident: $type:ty,)* }) => {
        struct $name<$a> { $($field: $type,)* }

        impl Type<Postgres> for $name<'_> {
            fn type_info() -> PgTypeInfo {
                PgTypeInfo::with_name($type_name)
            }
        }

        impl PgHasArrayType for $name<'_> {
            fn array_type_info() -> PgTypeInfo {
                PgTypeInfo::array_of($type_name)
            }
        }

        impl Encode<'_, Postgres> for $name<'_> {
            fn encode_by_ref(
                &self,
                buffer: &mut sqlx::postgres::PgArgumentBuffer,
            ) -> Result<sqlx::encode::IsNull, sqlx::error::BoxDynError> {
                let mut record = sqlx::postgres::types::PgRecordEncoder::new(buffer);
                $(record.encode(&self.$field)?;)*
                record.finish();
                Ok(sqlx::encode::IsNull::No)
            }
        }
    };
}

record!(
    "remit.new_row",
    struct NewRow<'a> {
        label: Option<&'a str>,
        target: &'a str,
        amount_minor: i64,
        currency: &'a str,
        memo: Option<&'a str>,
        delay_seconds: Option<i32>,
        hold_seconds: Option<i32>,
        deadline_seconds: Option<i32>,
        split_accounts: Option<Vec<&'a str>>,
        split_minors: Option<Vec<i64>>,
        metadata: Option<Json<&'a Metadata>>,
        reverses: Option<&'a str>,
        batch: Option<&'a str>,
        debit: &'a str,
        attempt: i32,
        sent_by: Option<&'a str>,
        is_verified: bool,
        is_direct: bool,
        is_payout: bool,
    }
);
record!(
    "remit.progress",
    struct Progress<'a> {
        id: &'a str,
        source: &'a str,
        revision: i32,
        status: &'a str,
        slot: Option<&'a str>,
        stop: Option<&'a str>,
        stopped_at: Option<Time>,
        ended_at: Option<Time>,
        controls: Option<Json<Controls>>,
        decisions: Option<i32>,
        workflow: Option<&'a str>,
        kept_at: Option<Time>,
        kept_minor: Option<i64>,
        kept_split_minors: Option<Vec<i64>>,
        slot_minor: Option<i64>,
        reversed_minor: Option<i64>,
        bank_reference: Option<&'a str>,
        is_contradicted: bool,
        due_at: Option<Time>,
        in_flight_minor: i64,
        moving_since: Option<Time>,
        review_since: Option<Time>,
        awaits: Option<String>,
    }
);
record!(
    "remit.balance",
    struct Balance<'a> {
        id: &'a str,
        version: i64,
        balance_minor: i64,
        entries: i64,
        posted_at: Time,
        sent_minor: i64,
    }
);
record!(
    "remit.new_entry",
    struct NewEntry<'a> {
        account: &'a str,
        number: i64,
        posted_at: Time,
        kind: &'a str,
        amount_minor: i64,
        balance_minor: i64,
        currency: &'a str,
        counterparty: Option<&'a str>,
        reference: &'a str,
        reverses: Option<&'a str>,
    }
);
record!(
    "remit.new_slot",
    struct NewSlot<'a> {
        id: &'a str,
        attempt: i32,
        account: &'a str,
        amount_minor: i64,
        currency: &'a str,
        split_accounts: Option<Vec<&'a str>>,
        split_minors: Option<Vec<i64>>,
        answer: &'a str,
        reason: Option<&'a str>,
        refused_by: Option<&'a str>,
    }
);
record!(
    "remit.new_decision",
    struct NewDecision<'a> {
        transfer: &'a str,
        number: i32,
        action: &'a str,
        detail: Option<serde_json::Value>,
        part: Option<Json<&'a Part>>,
        decided_by: &'a str,
        is_verified: bool,
        why: &'a str,
    }
);
record!(
    "remit.new_event",
    struct NewEvent<'a> {
        kind: &'a str,
        transfer: &'a str,
        state: String,
    }
);

pub(crate) async fn store(
    db: &mut PgConnection,
    reading: &Reading,
    slots_of: Option<&LedgerName>,
    notifies: bool,
    lock_wait: Duration,
) -> Result<(), Cause> {
    let (books, written) = (&reading.books, &reading.books.written);
    if written.befores.is_empty() && written.slots.is_empty() && written.entries.is_empty() {
        return Ok(());
    }
    let changes: Vec<Change> = books.changes().collect();
    let (created, changed): (Vec<&Change>, Vec<_>) =
        changes.iter().partition(|change| change.before.is_none());

    let posted: BTreeSet<_> = written.entries.iter().map(|entry| &entry.account).collect();
    let balances = posted.into_iter().filter_map(|id| books.accounts[id].as_ref()).map(|account| Balance {
        id: &account.id,
        version: reading.account_versions[&account.id],
        balance_minor: account.balance_minor,
        entries: account.entries,
        posted_at: account.posted_at,
        sent_minor: account.sent_minor,
    });
    let mut slots = column(&written.slots, new_slot);
    slots.sort_unstable_by_key(|slot| (slot.id, slot.attempt));
    let (batches, debits) = held_batches(&changes);
    sqlx::query!(
        "SELECT remit.hold_batches($13, $14) FROM remit.store($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        books.now,
        i32::try_from(lock_wait.as_millis()).unwrap_or(i32::MAX),
        column(&changed, |change| progress(change.after, books.now)) as Vec<Progress>,
        balances.collect::<Vec<_>>() as Vec<Balance>,
        &column(&written.promised, ToString::to_string),
        column(&created, |change| new_row(change.after)) as Vec<NewRow>,
        column(&created, |change| progress(change.after, books.now)) as Vec<Progress>,
        slots_of.map(|source| &**source),
        slots as Vec<NewSlot>,
        column(&written.entries, new_entry) as Vec<NewEntry>,
        changes.iter().flat_map(new_decisions).collect::<Vec<_>>() as Vec<NewDecision>,
        changes.iter().filter(|_| notifies).filter_map(new_event).collect::<Vec<_>>() as Vec<NewEvent>,
        batches.as_deref(),
        debits,
    )
    .execute(db)
    .await?;
    Ok(())
}

fn new_row(Transfer { request, batch, progress, .. }: &Transfer) -> NewRow<'_> {
    let (split_accounts, split_minors) = split_columns(&request.splits);
    NewRow {
        label: request.idempotency_key.as_ref().map(|_| &*request.transaction_id),
        target: &request.target_account_id,
        amount_minor: request.amount.minor(),
        currency: request.amount.currency().code(),
        memo: request.memo.as_deref(),
        delay_seconds: request.delay_seconds.map(u32::cast_signed),
        hold_seconds: request.hold_seconds.map(u32::cast_signed),
        deadline_seconds: request.deadline_seconds.map(u32::cast_signed),
        split_accounts,
        split_minors,
        metadata: (!request.metadata.is_empty()).then_some(Json(&request.metadata)),
        reverses: request.reverses.as_deref(),
        batch: batch.as_deref(),
        debit: progress.debit.into(),
        attempt: progress.attempt,
        sent_by: progress.sender.as_ref().map(|sender| &*sender.name),
        is_verified: progress.sender.as_ref().is_some_and(|sender| sender.is_verified),
        is_direct: progress.is_direct,
        is_payout: progress.controls.payout.is_some(),
    }
}

fn progress(row: &Transfer, now: Time) -> Progress<'_> {
    let Transfer { request, progress, .. } = row;
    let (controls, kept) = (&progress.controls, progress.controls.kept.as_deref());
    let kept_by = |split: &Split| {
        let kept =
            kept.and_then(|kept| kept.shares.splits.iter().find(|own| own.account_id == split.account_id));
        kept.map_or(0, |kept| kept.amount_minor)
    };
    let undecided = Controls { decisions: Vec::new(), ..controls.clone() };
    Progress {
        id: request.id(),
        source: &request.source_account_id,
        revision: row.revision,
        status: progress.status().into(),
        slot: progress.slot.map(Into::into),
        stop: progress.stop.map(|stop| stop.reason.into()),
        stopped_at: progress.stop.map(|stop| stop.at),
        ended_at: progress.ended_at,
        controls: (undecided != Controls::default()).then_some(Json(undecided)),
        decisions: i32::try_from(controls.decisions.len()).ok().filter(|count| *count > 0),
        workflow: progress.workflow.as_deref(),
        kept_at: kept.map(|kept| kept.at),
        kept_minor: kept.map(|kept| kept.shares.amount_minor),
        kept_split_minors: kept
            .filter(|_| !request.splits.is_empty())
            .map(|_| column(&request.splits, kept_by)),
        slot_minor: Some(row.slot_shares().amount_minor).filter(|minor| *minor != request.amount.minor()),
        reversed_minor: Some(progress.reversed_minor()).filter(|minor| *minor > 0),
        bank_reference: controls.payout.as_ref().and_then(|payout| payout.reference.as_deref()),
        is_contradicted: progress.is_contradicted(),
        due_at: row.due_at(now),
        in_flight_minor: row.in_flight_minor(),
        moving_since: row.moving_since(),
        review_since: controls.review.as_ref().map(|review| review.since),
        awaits: progress.ended_at.is_none().then(|| row.awaits()),
    }
}

fn new_entry(entry: &Entry) -> NewEntry<'_> {
    NewEntry {
        account: &entry.account,
        number: entry.number,
        posted_at: entry.posted_at,
        kind: entry.kind.into(),
        amount_minor: entry.amount_minor,
        balance_minor: entry.balance_minor,
        currency: entry.currency.code(),
        counterparty: entry.counterparty.as_deref(),
        reference: &entry.reference,
        reverses: entry.reverses.as_deref(),
    }
}

fn new_slot(slot: &Slot) -> NewSlot<'_> {
    let (split_accounts, split_minors) = split_columns(&slot.shares.splits);
    let refused_by = slot.rejection.as_ref().map(|(_, account)| account);
    NewSlot {
        id: &slot.id,
        attempt: slot.attempt,
        account: &slot.target,
        amount_minor: slot.shares.amount_minor,
        currency: slot.currency.code(),
        split_accounts,
        split_minors,
        answer: slot.answer.into(),
        reason: slot.rejection.as_ref().map(|(reason, _)| reason.into()),
        refused_by: refused_by.filter(|account| **account != slot.target).map(|account| &**account),
    }
}

fn new_decisions<'a>(change: &Change<'a>) -> impl Iterator<Item = NewDecision<'a>> + use<'a> {
    let (row, known) = (change.after, change.before.map_or(0, |before| before.controls.decisions.len()));
    (1..).zip(&row.progress.controls.decisions).skip(known).map(|(number, decided)| {
        let decision = &decided.decision;
        NewDecision {
            transfer: row.request.id(),
            number,
            action: (&decision.action).into(),
            detail: Some(serde_json::json!(decision.action)).filter(serde_json::Value::is_object),
            part: decision.part.as_ref().map(Json),
            decided_by: &decision.by,
            is_verified: decision.is_verified,
            why: &decision.why,
        }
    })
}

fn new_event<'a>(change: &Change<'a>) -> Option<NewEvent<'a>> {
    let kind = change.event()?.into();
    let state = serde_json::to_string(&State::from(change.after.clone())).expect("a state is plain data");
    Some(NewEvent { kind, transfer: change.after.request.id(), state })
}

fn split_columns(splits: &[Split]) -> (Option<Vec<&str>>, Option<Vec<i64>>) {
    let columns = || splits.iter().map(|split| (&*split.account_id, split.amount_minor)).unzip();
    (!splits.is_empty()).then(columns).unzip()
}
