//! What one ledger can prove by itself.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use remit_domain::{Currency, LedgerName};
use sqlx::PgConnection;

use super::{Audit, BreakKind, Summary};
use crate::{Cause, Ledger, error::stored};

pub(super) async fn check(ledger: &Ledger, audit: Audit<'_>) -> Result<Summary, Cause> {
    let db = &mut ledger.snapshot().await?;
    let accounts = balances(db, ledger, audit).await?;
    legs(db, ledger, audit).await?;
    payouts(db, ledger, audit).await?;
    Ok(Summary { accounts, ..count(db, audit).await? })
}

/// Each balance equals its journal, and with the derived accounts each currency sums to zero.
async fn balances(db: &mut PgConnection, ledger: &Ledger, audit: Audit<'_>) -> Result<u64, Cause> {
    let mut rows = sqlx::query!(
        r#"SELECT coalesce(id, account) AS "account!", coalesce(accounts.currency, posted.currency) AS "currency!",
            coalesce(accounts.balance_minor, 0) AS "balance_minor!",
            -- An entry's running balance only saves work. Where it disagrees, the whole journal decides.
            CASE WHEN coalesce(opening.balance_minor, 0) + coalesce(posted.minor, 0) = accounts.balance_minor
                THEN accounts.balance_minor
                ELSE (SELECT coalesce(sum(amount_minor), 0) FROM remit.journal WHERE account = coalesce(id, posted.account))
            END::text AS "journal_minor!",
            coalesce(accounts.entries, 0) - coalesce(opening.number, 0) - coalesce(posted.entries, 0) AS "entries_lost!"
        FROM remit.accounts
        FULL JOIN (
            SELECT account, min(currency) AS currency, sum(amount_minor) AS minor, count(*) AS entries
            FROM remit.journal WHERE posted_at >= $1 GROUP BY account
        ) posted ON account = id
        LEFT JOIN LATERAL (
            SELECT number, balance_minor FROM remit.journal WHERE account = id AND posted_at < $1
            ORDER BY posted_at DESC, number DESC LIMIT 1
        ) opening ON true"#,
        audit.since
    )
    .fetch(db);
    let (mut accounts, mut sums) = (0, BTreeMap::<Currency, i128>::new());
    while let Some(row) = rows.try_next().await? {
        accounts += 1;
        let (currency, journal_minor): (Currency, i128) =
            (stored(&row.currency)?, stored(&row.journal_minor)?);
        // The other side of every entry is in a clearing or the outside account.
        *sums.entry(currency).or_default() += i128::from(row.balance_minor) - journal_minor;
        if journal_minor != row.balance_minor.into() {
            let (balance, journal) =
                (currency.format_minor(row.balance_minor), currency.format_minor(journal_minor));
            let detail = format!("its balance is {balance} {currency} but its journal adds up to {journal}");
            audit.found(BreakKind::BalanceDiffers, ledger, &row.account, detail);
        } else if row.entries_lost != 0 {
            let detail = format!("its journal is {} entries short of its count", row.entries_lost);
            audit.found(BreakKind::BalanceDiffers, ledger, &row.account, detail);
        }
    }
    for (currency, sum) in sums.into_iter().filter(|(_, sum)| *sum != 0) {
        let detail = format!("the ledger sums to {} {currency}, not to zero", currency.format_minor(sum));
        audit.found(BreakKind::LedgerUnbalanced, ledger, currency, detail);
    }
    Ok(accounts)
}

/// The journal holds exactly the entries that the rows, slots and fundings call for, and each of
/// its counterparties can be checked.
async fn legs(db: &mut PgConnection, ledger: &Ledger, audit: Audit<'_>) -> Result<(), Cause> {
    let mut rows = sqlx::query!(
        r#"WITH debited AS NOT MATERIALIZED (
            SELECT coalesce(reverses, id) AS id, reverses IS NOT NULL AS is_reversal, source, currency,
                split_part(target, ':', 1) AS counterparty, amount_minor, kept_minor, slot_minor, split_accounts,
                coalesce(kept_split_minors, split_minors) AS split_minors, slot = 'applied' AS is_paid, stop,
                created_at, kept_at, ended_at, stopped_at
            FROM remit.transfers WHERE debit = 'applied'
        ), legs AS NOT MATERIALIZED (
            SELECT coalesce(reverses, reference) AS reference, kind, account, currency,
                coalesce(counterparty, '') AS counterparty, amount_minor AS minor
            FROM remit.journal WHERE posted_at >= $1 AND coalesce(clock_at, posted_at) >= $1
            UNION ALL SELECT id, 'debit', source, currency, counterparty, amount_minor
            FROM debited WHERE NOT is_reversal AND created_at >= $1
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
            UNION ALL SELECT id, CASE attempt WHEN 0 THEN 'credit' ELSE 'take_back' END, account, currency,
                source_ledger, CASE attempt WHEN 0 THEN -amount_minor ELSE amount_minor END
            FROM remit.slots WHERE answer = 'applied' AND created_at >= $1 AND split_accounts IS NULL
            UNION ALL SELECT id, CASE attempt WHEN 0 THEN 'credit' ELSE 'take_back' END, payee, currency,
                source_ledger, CASE attempt WHEN 0 THEN -minor ELSE minor END
            FROM remit.slots, unnest(account || split_accounts,
                (amount_minor - (SELECT sum(minor) FROM unnest(split_minors) minor))::bigint || split_minors) AS payee (payee, minor)
            WHERE answer = 'applied' AND created_at >= $1 AND split_accounts IS NOT NULL AND minor > 0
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
    .fetch(&mut *db);
    while let Some(row) = rows.try_next().await? {
        let currency: Currency = stored(&row.currency)?;
        let excess = currency.format_minor(stored::<i128>(&row.excess_minor)?);
        let detail = format!("its {} entries for {} are off by {excess} {currency}", row.kind, row.account);
        audit.found(BreakKind::JournalDiffers, ledger, row.reference, detail);
    }
    drop(rows);
    let counterparties = sqlx::query_scalar!(
        r#"SELECT DISTINCT counterparty AS "name!" FROM remit.journal WHERE posted_at >= $1 AND counterparty IS NOT NULL"#,
        audit.since
    );
    let policy = &ledger.options.policy;
    for name in counterparties.fetch_all(db).await? {
        let name: LedgerName = name.try_into()?;
        if !policy.ledgers.contains(&name) && !policy.rails.contains_key(&name) {
            let detail = "money has moved to or from it, but the settings have no such ledger or rail".into();
            audit.found(BreakKind::LedgerUnknown, ledger, name, detail);
        }
    }
    Ok(())
}

/// No bank has contradicted a payout's outcome.
async fn payouts(db: &mut PgConnection, ledger: &Ledger, audit: Audit<'_>) -> Result<(), Cause> {
    let mut rows = sqlx::query!(
        r#"SELECT id, target, slot = 'applied' AS "is_paid!" FROM remit.transfers
        WHERE is_contradicted AND (
            SELECT max(decided_at) >= $1 AND NOT bool_or(action = 'acknowledge') FROM remit.decisions WHERE transfer = id)"#,
        audit.since
    )
    .fetch(&mut *db);
    while let Some(row) = rows.try_next().await? {
        let (stored, later) = if row.is_paid { ("paid", "not paid") } else { ("not paid", "paid") };
        let detail =
            format!("the payout to {} is booked as {stored}, and was later reported {later}", row.target);
        audit.found(BreakKind::PayoutContradicted, ledger, row.id, detail);
    }
    Ok(())
}

/// How many transfers there are to check, and the money that is in flight.
async fn count(db: &mut PgConnection, audit: Audit<'_>) -> Result<Summary, Cause> {
    let transfers = sqlx::query_scalar!(
        r#"SELECT count(*) AS "count!" FROM remit.transfers
        WHERE debit = 'applied' AND reverses IS NULL AND (ended_at IS NULL OR greatest(ended_at, stopped_at) >= $1)"#,
        audit.since
    );
    let mut summary =
        Summary { transfers: transfers.fetch_one(&mut *db).await?.unsigned_abs(), ..Summary::default() };
    let open = sqlx::query!(
        r#"SELECT currency, sum(in_flight_minor)::text AS "minor!"
        FROM remit.open_transfers JOIN remit.accounts ON accounts.id = source GROUP BY currency"#
    );
    for row in open.fetch_all(db).await? {
        summary.in_flight_minor.insert(stored(&row.currency)?, stored(&row.minor)?);
    }
    Ok(summary)
}
