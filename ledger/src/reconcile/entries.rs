//! The journal against what caused it.

use futures::TryStreamExt;
use remit_domain::{Currency, LedgerName};
use sqlx::PgConnection;

use super::{Audit, BreakKind};
use crate::{Cause, error::stored};

pub(super) async fn check(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    causes(db, audit).await?;
    counterparties(db, audit).await
}

/// The journal holds exactly the entries that the rows, slots and fundings call for. This says again,
/// in SQL and on purpose, what the domain's postings say.
async fn causes(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    let mut rows = sqlx::query!(
        r#"WITH debited AS NOT MATERIALIZED (
            SELECT coalesce(reverses, id) AS id, reverses IS NOT NULL AS is_reversal, source, currency,
                split_part(target, ':', 1) AS counterparty, amount_minor, kept_minor, slot_minor, split_accounts,
                coalesce(kept_split_minors, split_minors) AS split_minors, slot = 'applied' AS is_paid, stop,
                created_at, kept_at, ended_at, stopped_at
            FROM remit.transfers WHERE debit = 'applied'
        ), legs AS NOT MATERIALIZED (
            -- What was posted. Each part below has what should have been, with the other sign.
            SELECT coalesce(reverses, reference) AS reference, kind, account, currency,
                coalesce(counterparty, '') AS counterparty, amount_minor AS minor
            FROM remit.journal WHERE posted_at >= $1 AND coalesce(clock_at, posted_at) >= $1
            -- A transfer's debit.
            UNION ALL SELECT id, 'debit', source, currency, counterparty, amount_minor
            FROM debited WHERE NOT is_reversal AND created_at >= $1
            -- What comes back to its payer, and its splits in this ledger. A reversal does these backwards.
            UNION ALL SELECT id, kind, account, currency, counterparty, -minor FROM debited, LATERAL (
                VALUES (kept_at, 'release', source, amount_minor - kept_minor),
                    (CASE WHEN is_paid = is_reversal THEN ended_at END, 'refund', source, coalesce(kept_minor, amount_minor)),
                    (CASE stop WHEN 'payout_returned' THEN stopped_at END, 'return', source, coalesce(slot_minor, amount_minor))
                UNION ALL SELECT at, kind, account, sign * minor
                FROM unnest(split_accounts, split_minors) AS split (account, minor), (VALUES
                    (CASE WHEN is_paid <> is_reversal THEN ended_at END, 'split', 1),
                    (CASE WHEN is_reversal THEN created_at END, 'split_take_back', -1)) AS side (at, kind, sign)
                WHERE minor > 0 AND NOT starts_with(account, counterparty || ':')
            ) AS leg (at, kind, account, minor)
            WHERE (is_reversal OR stop IS NOT NULL OR slot_minor IS NOT NULL) AND at >= $1
            -- A slot with one payee, and one with several.
            UNION ALL SELECT id, CASE attempt WHEN 0 THEN 'credit' ELSE 'take_back' END, account, currency,
                source_ledger, CASE attempt WHEN 0 THEN -amount_minor ELSE amount_minor END
            FROM remit.slots WHERE answer = 'applied' AND created_at >= $1 AND split_accounts IS NULL
            UNION ALL SELECT id, CASE attempt WHEN 0 THEN 'credit' ELSE 'take_back' END, payee, currency,
                source_ledger, CASE attempt WHEN 0 THEN -minor ELSE minor END
            FROM remit.slots, unnest(account || split_accounts,
                (amount_minor - (SELECT sum(minor) FROM unnest(split_minors) minor))::bigint || split_minors) AS payee (payee, minor)
            WHERE answer = 'applied' AND created_at >= $1 AND split_accounts IS NOT NULL AND minor > 0
            -- A funding or a withdrawal.
            UNION ALL SELECT id, kind, account, currency, '', CASE kind WHEN 'funding' THEN -amount_minor ELSE amount_minor END
            FROM remit.fundings WHERE created_at >= $1
        )
        SELECT reference AS "reference!", kind AS "kind!", account AS "account!", currency AS "currency!",
            sum(minor)::text AS "excess_minor!"
        FROM legs
        -- Grouping is slow, so it is done only if the legs' 64-bit hashes do not cancel out.
        WHERE (SELECT sum(CASE WHEN minor < 0 THEN -1 ELSE 1 END * (hashtextextended(
            reference || E'\n' || kind || account || E'\n' || currency || counterparty, abs(minor)) >> 1)) FROM legs) <> 0
        GROUP BY reference, kind, account, currency, counterparty HAVING sum(minor) <> 0"#,
        audit.since
    )
    .fetch(db);
    while let Some(row) = rows.try_next().await? {
        let currency: Currency = stored(&row.currency)?;
        let excess = currency.format_minor(stored::<i128>(&row.excess_minor)?);
        let detail = format!("its {} entries for {} are off by {excess} {currency}", row.kind, row.account);
        audit.found(BreakKind::JournalDiffers, row.reference, detail);
    }
    Ok(())
}

/// A ledger that the settings lack cannot be checked, and is not taken on trust.
async fn counterparties(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    let names = sqlx::query_scalar!(
        r#"SELECT DISTINCT counterparty AS "name!" FROM remit.journal WHERE posted_at >= $1 AND counterparty IS NOT NULL"#,
        audit.since
    );
    for name in names.fetch_all(db).await? {
        let name: LedgerName = name.try_into()?;
        if !audit.knows(&name) {
            let detail = "money has moved to or from it, but the settings have no such ledger or rail".into();
            audit.found(BreakKind::LedgerUnknown, name, detail);
        }
    }
    Ok(())
}
