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
    let summary = payouts(db, ledger, audit).await?;
    Ok(Summary { accounts, ..summary })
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
        r#"WITH legs AS NOT MATERIALIZED (
            SELECT reference, kind, account, currency, coalesce(counterparty, '') AS counterparty, amount_minor AS minor
            FROM remit.journal WHERE posted_at >= $1
            UNION ALL SELECT id, 'debit', source, currency, split_part(target, ':', 1), amount_minor
            FROM remit.transfers WHERE debit = 'applied' AND created_at >= $1
            UNION ALL SELECT id, 'refund', source, currency, split_part(target, ':', 1), -amount_minor
            FROM remit.transfers WHERE status = 'COMPENSATED' AND ended_at >= $1
            UNION ALL SELECT id, CASE attempt WHEN 0 THEN 'credit' ELSE 'take_back' END, account, currency,
                source_ledger, CASE attempt WHEN 0 THEN -amount_minor ELSE amount_minor END
            FROM remit.slots WHERE answer = 'applied' AND created_at >= $1
            UNION ALL SELECT id, 'funding', account, currency, '', -amount_minor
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

/// No bank has contradicted a payout's outcome. Returns the money that is with the banks.
async fn payouts(db: &mut PgConnection, ledger: &Ledger, audit: Audit<'_>) -> Result<Summary, Cause> {
    let mut rows = sqlx::query!(
        r#"SELECT id, target, slot = 'applied' AS "is_paid!" FROM remit.transfers
        WHERE controls @> '{"payout": {"contradicted": true}}'
            AND NOT controls @> '{"decisions": [{"action": "acknowledge"}]}'
            AND (controls -> 'decisions' -> -1 ->> 'at')::timestamptz >= $1"#,
        audit.since
    )
    .fetch(&mut *db);
    while let Some(row) = rows.try_next().await? {
        let (stored, later) = if row.is_paid { ("paid", "not paid") } else { ("not paid", "paid") };
        let detail =
            format!("the payout to {} is booked as {stored}, and was later reported {later}", row.target);
        audit.found(BreakKind::PayoutContradicted, ledger, row.id, detail);
    }
    drop(rows);
    let open = sqlx::query!(
        r#"SELECT currency, sum(amount_minor)::text AS "minor!" FROM remit.transfers
        WHERE due_at IS NOT NULL AND controls ? 'payout' GROUP BY currency"#
    );
    let mut summary = Summary::default();
    for row in open.fetch_all(db).await? {
        summary.in_flight_minor.insert(stored(&row.currency)?, stored(&row.minor)?);
    }
    Ok(summary)
}
