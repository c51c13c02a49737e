//! Matching one ledger's rows with another's slots.
//!
//! Two databases have no common instant, so a transfer under way can look wrong in a pair of
//! snapshots. Such a transfer is only a suspect. It is read again in an order that no live traffic
//! can fool: a row is written before its slot, and a slot before the row's news of it. So each
//! slot read *before* the row must be known to it, and each slot that the row reports must be
//! among those read *after* it.

use std::{collections::BTreeMap, pin::pin};

use futures::{StreamExt, TryStreamExt};
use remit_domain::{Action, Answer, Currency, Time, Transfer, TransferId};
use sqlx::PgConnection;

use super::{Audit, BreakKind, Summary};
use crate::{
    Cause, Error, Ledger, column,
    error::stored,
    rows,
    slots::{self, Slot},
};

const SUSPECTS_MAX: usize = 1000;

/// One side's view of a transfer's current attempt, in a snapshot.
struct Leg {
    id: String,
    /// The account, amount, currency, attempt and answer. Equal on both sides of a settled transfer.
    terms: String,
    currency: String,
    /// What it moved through the clearing account in the period.
    cleared_minor: i64,
    open_minor: i64,
}

struct Suspect {
    id: TransferId,
    currency: Currency,
    /// Sent and not received, in the snapshots.
    gap_minor: i128,
}

pub(super) async fn check(source: &Ledger, target: &Ledger, audit: Audit<'_>) -> Result<Summary, Error> {
    let mut incoming = target.snapshot().await.map_err(|cause| target.error(cause))?;
    let mut outgoing = source.snapshot().await.map_err(|cause| source.error(cause))?;
    let (sent, received) = tokio::join!(
        cleared(&mut outgoing, &target.name, ["debit", "refund"], audit.since),
        cleared(&mut incoming, &source.name, ["credit", "take_back"], audit.since),
    );
    // What the two clearing accounts differ by, less each sound transfer that accounts for it.
    let mut unexplained = BTreeMap::<Currency, i128>::new();
    let sent = sent.map_err(|cause| source.error(cause))?;
    for (currency, minor) in sent.into_iter().chain(received.map_err(|cause| target.error(cause))?) {
        *unexplained.entry(currency).or_default() -= minor;
    }

    let mut rows = sqlx::query_as!(
        Leg,
        r#"SELECT id, currency, concat_ws(' ', target, amount_minor, currency, attempt, slot) AS "terms!",
            amount_minor * ((created_at >= $2)::int - (status = 'COMPENSATED' AND ended_at >= $2)::int) AS "cleared_minor!",
            amount_minor * (ended_at IS NULL AND (attempt = 0 OR slot IS NOT DISTINCT FROM 'applied'))::int AS "open_minor!"
        FROM remit.transfers
        WHERE target > $1 || ':' AND target < $1 || ';' AND debit = 'applied' AND (controls ? 'payout') IS NOT TRUE
            AND (created_at >= $2 OR due_at IS NOT NULL OR status = 'COMPENSATED' AND ended_at >= $2)
        ORDER BY id"#,
        &*target.name,
        audit.since,
    )
    .fetch(&mut outgoing)
    .map_err(|error| source.error(error));
    let slots = sqlx::query_as!(
        Leg,
        r#"SELECT id, currency, concat_ws(' ', account, amount_minor, currency, attempt, answer) AS "terms!",
            amount_minor * (answer = 'applied')::int * CASE attempt WHEN 0 THEN 1 ELSE -1 END AS "cleared_minor!",
            0::bigint AS "open_minor!"
        FROM remit.slots WHERE source_ledger = $1 AND created_at >= $2 ORDER BY id, attempt"#,
        &*source.name,
        audit.since,
    )
    .fetch(&mut incoming)
    .map_err(|error| target.error(error));
    let mut slots = pin!(slots.fuse());

    let (mut summary, mut suspects) = (Summary::default(), Vec::new());
    let (mut next_row, mut next_slot) = (rows.try_next().await?, slots.try_next().await?);
    while let Some(first) = [&next_row, &next_slot].into_iter().flatten().min_by_key(|leg| &leg.id) {
        let (id, currency) =
            (first.id.clone(), stored(&first.currency).map_err(|cause| source.error(cause))?);
        let row = next_row.take_if(|row| row.id == id);
        let (mut gap_minor, mut agrees, mut slot_count) = (0, false, 0);
        while let Some(slot) = next_slot.take_if(|slot| slot.id == id) {
            gap_minor -= i128::from(slot.cleared_minor);
            agrees = row.as_ref().is_some_and(|row| row.terms == slot.terms);
            slot_count += 1;
            next_slot = slots.try_next().await?;
        }
        if let Some(row) = row {
            gap_minor += i128::from(row.cleared_minor);
            summary.transfers += 1;
            *summary.in_flight_minor.entry(currency).or_default() += i128::from(row.open_minor);
            next_row = rows.try_next().await?;
        }
        if !(agrees && slot_count == 1 && gap_minor == 0) {
            suspects.push(Suspect {
                id: id.try_into().map_err(|invalid| source.error(invalid))?,
                currency,
                gap_minor,
            });
        }
        if suspects.len() == SUSPECTS_MAX || (next_row.is_none() && next_slot.is_none()) {
            for sound in examine(std::mem::take(&mut suspects), source, target, audit).await? {
                *unexplained.entry(sound.currency).or_default() -= sound.gap_minor;
            }
        }
    }
    for (currency, minor) in unexplained.into_iter().filter(|(_, minor)| *minor != 0) {
        let amount = currency.format_minor(minor);
        let detail =
            format!("it has sent {amount} {currency} more than {} has received or is in flight", target.name);
        audit.found(BreakKind::ClearingDiffers, source, &target.name, detail);
    }
    Ok(summary)
}

/// What these kinds of entry added to the accounts, through one clearing account.
async fn cleared(
    db: &mut PgConnection,
    counterparty: &str,
    kinds: [&str; 2],
    since: Time,
) -> Result<Vec<(Currency, i128)>, Cause> {
    let sums = sqlx::query!(
        r#"SELECT currency, sum(amount_minor)::text AS "minor!" FROM remit.journal
        WHERE counterparty = $1 AND kind IN ($2, $3) AND posted_at >= $4 GROUP BY currency"#,
        counterparty,
        kinds[0],
        kinds[1],
        since,
    );
    sums.fetch_all(db).await?.iter().map(|row| Ok((stored(&row.currency)?, stored(&row.minor)?))).collect()
}

/// Reports the suspects that are broken, and returns the rest.
async fn examine(
    suspects: Vec<Suspect>,
    source: &Ledger,
    target: &Ledger,
    audit: Audit<'_>,
) -> Result<Vec<Suspect>, Error> {
    let ids = || column(&suspects, |suspect| &*suspect.id);
    let before = target.transact(async |tx| slots::read(tx, &source.name, ids()).await).await?;
    let rows = source.transact(async |tx| rows::read(tx, ids()).await).await?;
    let after = target.transact(async |tx| slots::read(tx, &source.name, ids()).await).await?;
    let of = |slots: &'_ [Slot], id: &TransferId| {
        slots.partition_point(|slot| slot.id < *id)..slots.partition_point(|slot| slot.id <= *id)
    };
    let is_sound = |Suspect { id, .. }: &Suspect| {
        let Some((kind, detail)) =
            find_break(rows.get(id), &before[of(&before, id)], &after[of(&after, id)], target)
        else {
            return true;
        };
        audit.found(kind, source, id, detail);
        false
    };
    Ok(suspects.into_iter().filter(is_sound).collect())
}

fn find_break(
    row: Option<&Transfer>,
    before: &[Slot],
    after: &[Slot],
    target: &Ledger,
) -> Option<(BreakKind, String)> {
    let target = &target.name;
    let describe = |slot: &Slot| {
        let step = if slot.attempt == 0 { "credit" } else { "take-back" };
        format!("{target} holds its {step} of {} for {} as {}", slot.amount, slot.account, slot.answer)
    };
    let Some(Transfer { request, progress, .. }) = row.filter(|row| row.progress.debit == Answer::Applied)
    else {
        let detail = format!(
            "{}, but it has no debit; was this ledger restored from an older backup?",
            describe(before.first()?)
        );
        return Some((BreakKind::CreditWithoutDebit, detail));
    };
    if let Some(slot) = before.iter().find(|slot| slot.attempt > progress.attempt) {
        let detail = format!(
            "{}, which its row does not know of; was this ledger restored from an older backup?",
            describe(slot)
        );
        return Some((BreakKind::LegsDiffer, detail));
    }
    if let Some(slot) =
        after.iter().find(|slot| slot.account != request.target_account_id || slot.amount != request.amount)
    {
        return Some((BreakKind::LegsDiffer, format!("{}, but its row is {request}", describe(slot))));
    }
    // A reversal follows only an applied credit, and only take-backs that were not applied.
    let earlier = (0..progress.attempt).map(|attempt| (attempt, attempt == 0));
    let current = progress.slot.map(|answer| (progress.attempt, answer == Answer::Applied));
    earlier.chain(current).find_map(|(attempt, was_applied)| match after.iter().find(|slot| slot.attempt == attempt) {
        Some(slot) if (slot.answer == Answer::Applied) == was_applied => None,
        Some(slot) => Some((BreakKind::LegsDiffer, format!("{}, but its row is {}", describe(slot), progress.status()))),
        None if Action::Acknowledge.is_among(&progress.controls.decisions) => None,
        None => {
            let detail = format!("{request} is {} but {target} has no record of it; was {target} restored from an older backup?", progress.status());
            Some((BreakKind::CreditMissing, detail))
        }
    })
}
