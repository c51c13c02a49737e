//! The rows of one ledger against each other.

use futures::TryStreamExt;
use remit_domain::Currency;
use sqlx::PgConnection;

use super::{Audit, BreakKind};
use crate::{Cause, error::stored};

pub(super) async fn check(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    reversed_totals(db, audit).await?;
    reversed_shares(db, audit).await?;
    open_list(db, audit).await?;
    contradictions(db, audit).await
}

/// What a transfer says has been reversed is the sum of its completed reversals.
async fn reversed_totals(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    let mut rows = sqlx::query!(
        r#"SELECT coalesce(reverses, id) AS "id!", min(currency) AS "currency!",
            coalesce(sum(reversed_minor), 0)::text AS "said_minor!",
            coalesce(sum(amount_minor) FILTER (WHERE reverses IS NOT NULL), 0)::text AS "summed_minor!"
        FROM remit.transfers WHERE reversed_minor IS NOT NULL OR reverses IS NOT NULL AND status = 'COMPLETED'
        GROUP BY 1 HAVING sum(reversed_minor) IS DISTINCT FROM sum(amount_minor) FILTER (WHERE reverses IS NOT NULL)"#
    )
    .fetch(db);
    while let Some(row) = rows.try_next().await? {
        let currency: Currency = stored(&row.currency)?;
        let said = currency.format_minor(stored::<i128>(&row.said_minor)?);
        let summed = currency.format_minor(stored::<i128>(&row.summed_minor)?);
        let detail =
            format!("it says that {said} {currency} was reversed but its reversals add up to {summed}");
        audit.found(BreakKind::ReversalsDiffer, row.id, detail);
    }
    Ok(())
}

/// The reversals that have not failed take from no payee more than it got.
async fn reversed_shares(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    let mut rows = sqlx::query!(
        r#"WITH reversals AS (
            SELECT id, reverses FROM remit.transfers WHERE reverses IS NOT NULL AND (ended_at IS NULL OR status = 'COMPLETED')
        ), sides (id, original, sign) AS (
            SELECT id, reverses, 1 FROM reversals UNION ALL SELECT DISTINCT reverses, reverses, -1 FROM reversals
        )
        SELECT original AS "id!", payee AS "payee!", min(currency) AS "currency!", sum(sign * minor)::text AS "excess_minor!"
        FROM sides JOIN remit.transfers USING (id),
            LATERAL (SELECT coalesce(kept_split_minors, split_minors) AS minors) splits,
            unnest(target || split_accounts,
                (coalesce(kept_minor, amount_minor) - (SELECT coalesce(sum(it), 0) FROM unnest(minors) it))::bigint || minors
            ) AS share (payee, minor)
        WHERE sign > 0 OR slot = 'applied' AND NOT (is_payout AND payee = target)
        GROUP BY original, payee HAVING sum(sign * minor) > 0"#
    )
    .fetch(db);
    while let Some(row) = rows.try_next().await? {
        let currency: Currency = stored(&row.currency)?;
        let excess = currency.format_minor(stored::<i128>(&row.excess_minor)?);
        let detail = format!("its reversals take {excess} {currency} more from {} than it got", row.payee);
        audit.found(BreakKind::ReversalsDiffer, row.id, detail);
    }
    Ok(())
}

/// The workers run again only what is listed as open, and accounts show what is listed as in flight.
async fn open_list(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    let mut rows = sqlx::query!(
        r#"SELECT id AS "id!", held_minor IS NOT NULL AS "is_open!", in_flight_minor IS NOT NULL AS "is_listed!"
        FROM remit.open_transfers FULL JOIN (
            SELECT source, id,
                CASE WHEN reverses IS NULL OR slot = 'applied' THEN coalesce(kept_minor, amount_minor) ELSE 0 END AS held_minor
            FROM remit.transfers WHERE ended_at IS NULL
        ) open USING (source, id)
        WHERE held_minor IS DISTINCT FROM in_flight_minor"#
    )
    .fetch(db);
    while let Some(row) = rows.try_next().await? {
        let detail = match (row.is_open, row.is_listed) {
            (true, false) => "it has no ending and is not listed as open, so no worker would run it again",
            (true, true) => "it is listed with another amount in flight than its row has",
            (false, _) => "it is listed as open but has ended, or has no row",
        };
        audit.found(BreakKind::OpenListDiffers, row.id, detail.into());
    }
    Ok(())
}

/// No bank has contradicted a payout's outcome.
async fn contradictions(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    let mut rows = sqlx::query!(
        r#"SELECT id, target, slot = 'applied' AS "is_paid!" FROM remit.transfers
        WHERE is_contradicted AND (
            SELECT max(decided_at) >= $1 AND NOT bool_or(action = 'acknowledge') FROM remit.decisions WHERE transfer = id)"#,
        audit.since
    )
    .fetch(db);
    while let Some(row) = rows.try_next().await? {
        let (stored, later) = if row.is_paid { ("paid", "not paid") } else { ("not paid", "paid") };
        let detail =
            format!("the payout to {} is booked as {stored}, and was later reported {later}", row.target);
        audit.found(BreakKind::PayoutContradicted, row.id, detail);
    }
    Ok(())
}
