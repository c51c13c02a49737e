//! Matching one ledger's rows with another's slots.
//!
//! Two databases have no common instant, so a transfer under way can look wrong in a pair of
//! snapshots. Such a transfer is only a suspect. It is read again in an order that no live traffic
//! can fool: a row is written before its slot, and a slot before the row's news of it. So each
//! slot read *before* the row must be known to it, and each slot that the row reports must be
//! among those read *after* it.

use std::{
    collections::{BTreeMap, HashMap},
    pin::pin,
};

use futures::{StreamExt, TryStreamExt};
use remit_domain::{Action, Answer, Currency, Slot, Transfer, TransferId};

use super::{Audit, BreakKind};
use crate::{Error, Ledger, column, error::stored, slots};

const SUSPECTS_MAX: usize = 1000;

/// One side's view of a slot, in a snapshot.
struct Leg {
    id: String,
    attempt: i32,
    /// The accounts, amounts, currency and answer. Equal on both sides of a settled transfer.
    terms: String,
}

/// A slot's id and attempt.
type Key = (TransferId, i32);

pub(super) async fn check(target: &Ledger, audit: Audit<'_>) -> Result<(), Error> {
    let source = audit.ledger;
    let mut incoming = target.snapshot().await?.db;
    let mut outgoing = source.snapshot().await?.db;
    let mut rows = sqlx::query_as!(
        Leg,
        r#"SELECT coalesce(reverses, id) AS "id!", attempt, concat_ws(' ', target, coalesce(slot_minor, amount_minor),
            currency, slot, CASE WHEN split_accounts IS NOT NULL THEN (
                SELECT string_agg(account || ' ' || minor, ' ' ORDER BY account)
                FROM unnest(split_accounts, coalesce(kept_split_minors, split_minors)) AS split (account, minor)
                WHERE minor > 0 AND starts_with(account, $1 || ':')) END) AS "terms!"
        FROM remit.transfers
        WHERE target > $1 || ':' AND target < $1 || ';' AND debit = 'applied' AND NOT is_payout
            AND slot_minor IS DISTINCT FROM 0 AND (ended_at IS NULL OR ended_at >= $2)
        ORDER BY 1, 2"#,
        &*target.name,
        audit.since,
    )
    .fetch(&mut outgoing)
    .map_err(|error| source.error(error));
    let slots = sqlx::query_as!(
        Leg,
        r#"SELECT id, attempt, concat_ws(' ', account, amount_minor, currency, answer,
            CASE WHEN split_accounts IS NOT NULL THEN (
                SELECT string_agg(account || ' ' || minor, ' ' ORDER BY account)
                FROM unnest(split_accounts, split_minors) AS split (account, minor)) END) AS "terms!"
        FROM remit.slots WHERE source_ledger = $1 AND created_at >= $2 ORDER BY id, attempt"#,
        &*source.name,
        audit.since,
    )
    .fetch(&mut incoming)
    .map_err(|error| target.error(error));
    let mut slots = pin!(slots.fuse());

    // What the two clearing accounts differ by. Each ledger's journal is proved to fit its own side.
    let (mut gaps, mut suspects) = (BTreeMap::<Currency, i128>::new(), Vec::new());
    let (mut next_row, mut next_slot) = (rows.try_next().await?, slots.try_next().await?);
    while let Some((id, attempt)) =
        [&next_row, &next_slot].into_iter().flatten().map(|leg| (&leg.id, leg.attempt)).min()
    {
        let id = id.clone();
        let is_it = |leg: &mut Leg| leg.id == id && leg.attempt == attempt;
        let (row, slot) = (next_row.take_if(is_it), next_slot.take_if(is_it));
        if row.is_some() {
            next_row = rows.try_next().await?;
        }
        if slot.is_some() {
            next_slot = slots.try_next().await?;
        }
        if row.map(|row| row.terms) != slot.map(|slot| slot.terms) {
            suspects.push((stored(&id).map_err(|cause| source.error(cause))?, attempt));
        }
        if suspects.len() == SUSPECTS_MAX || (next_row.is_none() && next_slot.is_none()) {
            examine(&std::mem::take(&mut suspects), target, audit, &mut gaps).await?;
        }
    }
    for (currency, minor) in gaps.into_iter().filter(|(_, minor)| *minor != 0) {
        let amount = currency.format_minor(minor);
        let detail =
            format!("it has sent {amount} {currency} more than {} has received or is in flight", target.name);
        audit.found(BreakKind::ClearingDiffers, &target.name, detail);
    }
    Ok(())
}

/// Reports the suspects that are broken, and adds what they leave in the clearing accounts to `gaps`.
async fn examine(
    suspects: &[Key],
    target: &Ledger,
    audit: Audit<'_>,
    gaps: &mut BTreeMap<Currency, i128>,
) -> Result<(), Error> {
    let (source, ids) = (audit.ledger, column(suspects, |(id, _)| id));
    let read_slots = || target.on_connection(async |db, _| slots::read(db, &source.name, &ids).await);
    let before = read_slots().await?;
    let rows = source.find(&ids).await?.into_iter().flatten().chain(source.reversals(&ids).await?);
    let rows: HashMap<Key, Transfer> = rows.map(|row| (row.slot_key(), row)).collect();
    let after = read_slots().await?;
    for key @ (id, attempt) in suspects {
        let row = rows.get(key).filter(|row| row.progress.debit == Answer::Applied);
        let original = rows.get(&(id.clone(), 0));
        let Some((kind, detail)) = find_break(row, original, before.get(key), after.get(key), &target.name)
        else {
            continue;
        };
        audit.found(kind, id, detail);
        let sign = if *attempt == 0 { 1 } else { -1 };
        if let Some(row) = row.filter(|row| row.progress.slot == Some(Answer::Applied)) {
            *gaps.entry(row.request.amount.currency()).or_default() +=
                sign * i128::from(row.slot_shares().amount_minor);
        }
        if let Some(slot) = after.get(key).filter(|slot| slot.answer == Answer::Applied) {
            *gaps.entry(slot.currency).or_default() -= sign * i128::from(slot.shares.amount_minor);
        }
    }
    Ok(())
}

fn find_break(
    row: Option<&Transfer>,
    original: Option<&Transfer>,
    before: Option<&Slot>,
    after: Option<&Slot>,
    target: &str,
) -> Option<(BreakKind, String)> {
    const RESTORED: &str = "was this ledger restored from an older backup?";
    let describe = |slot: &Slot| {
        let step = if slot.attempt == 0 { "credit" } else { "take-back" };
        let amount = format!("{} {}", slot.shares.describe(slot.currency), slot.currency);
        format!("{target} holds its {step} of {amount} for {} as {}", slot.target, slot.answer)
    };
    let controls = original.map(|original| &original.progress.controls);
    let Some(row @ Transfer { request, progress, .. }) = row else {
        let slot = before?;
        // Release 0.1 kept only the last of the reversals that failed.
        let is_counted =
            controls.and_then(|it| it.reversals.as_ref()).is_some_and(|all| slot.attempt <= all.count);
        return match original.filter(|_| slot.attempt > 0) {
            Some(_) if is_counted && slot.answer != Answer::Applied => None,
            Some(_) => Some((
                BreakKind::LegsDiffer,
                format!("{}, which it does not know of; {RESTORED}", describe(slot)),
            )),
            None => Some((
                BreakKind::CreditWithoutDebit,
                format!("{}, but it has no debit; {RESTORED}", describe(slot)),
            )),
        };
    };
    match (after, progress.slot) {
        // A hold may have been captured for less since its row was read.
        (Some(slot), _) if !slot.is_for(row) && (before.is_some() || progress.slot.is_some()) => {
            Some((BreakKind::LegsDiffer, format!("{}, but its row is {request}", describe(slot))))
        }
        (Some(slot), Some(seen)) if (slot.answer == Answer::Applied) != (seen == Answer::Applied) => {
            Some((BreakKind::LegsDiffer, format!("{}, but its row is {}", describe(slot), progress.status())))
        }
        (None, Some(_)) if !controls.is_some_and(|it| Action::Acknowledge.is_among(&it.decisions)) => {
            let status = progress.status();
            let detail = format!(
                "{request} is {status} but {target} has no record of it; was {target} restored from an older backup?"
            );
            Some((BreakKind::CreditMissing, detail))
        }
        _ => None,
    }
}
