//! Each account against its journal, its limit and its status.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use remit_domain::Currency;
use sqlx::PgConnection;

use super::{Audit, BreakKind};
use crate::{Cause, error::stored};

/// Returns how many accounts there are.
pub(super) async fn check(db: &mut PgConnection, audit: Audit<'_>) -> Result<u64, Cause> {
    let accounts = balances(db, audit).await?;
    limits(db, audit).await?;
    closed_accounts(db, audit).await?;
    Ok(accounts)
}

/// Each balance is the sum of its journal, and each entry follows from the one before it.
///
/// An entry leads from one number and balance to the next. Summing the hash of where each leads, less the
/// hash of where it starts, leaves only the two ends of an unbroken chain. So the journal needs no sorting,
/// and only an account whose chain is broken is walked entry by entry.
async fn balances(db: &mut PgConnection, audit: Audit<'_>) -> Result<u64, Cause> {
    let mut rows = sqlx::query!(
        r#"SELECT account AS "account!", currency AS "currency!", balance_minor AS "balance_minor!", entries AS "entries!",
            is_chained AS "is_chained!",
            CASE WHEN is_chained THEN balance_minor
                ELSE (SELECT coalesce(sum(amount_minor), 0) FROM remit.journal WHERE account = checked.account)
            END::text AS "journal_minor!",
            CASE WHEN NOT is_chained THEN (
                SELECT min(number) FROM (
                    SELECT number, (number - 1, balance_minor - amount_minor)
                        = (lag(number, 1, 0) OVER chain, lag(balance_minor, 1, 0) OVER chain) AS follows
                    FROM remit.journal WHERE account = checked.account WINDOW chain AS (ORDER BY posted_at, number)) walk
                WHERE NOT follows) END AS first_astray
        FROM (
            SELECT coalesce(id, account) AS account, coalesce(accounts.currency, posted.currency) AS currency,
                coalesce(accounts.balance_minor, 0) AS balance_minor, coalesce(entries, 0) AS entries,
                (coalesce(posted.links, 0) = (hashint8extended(accounts.balance_minor, entries) >> 1)
                    - (hashint8extended(coalesce(opening.balance_minor, 0), coalesce(opening.number, 0)) >> 1)
                    AND coalesce(opening.balance_minor, 0) + coalesce(posted.minor, 0) = accounts.balance_minor
                ) IS TRUE AS is_chained
            FROM remit.accounts
            FULL JOIN (
                SELECT account, min(currency) AS currency, sum(amount_minor) AS minor,
                    sum((hashint8extended(balance_minor, number) >> 1)
                        - (hashint8extended(balance_minor - amount_minor, number - 1) >> 1)) AS links
                FROM remit.journal WHERE posted_at >= $1 GROUP BY account
            ) posted ON account = id
            LEFT JOIN LATERAL (
                SELECT number, balance_minor FROM remit.journal WHERE account = id AND posted_at < $1
                ORDER BY posted_at DESC, number DESC LIMIT 1
            ) opening ON true
        ) checked"#,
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
        if journal_minor != i128::from(row.balance_minor) {
            let (balance, journal) =
                (currency.format_minor(row.balance_minor), currency.format_minor(journal_minor));
            let detail = format!("its balance is {balance} {currency} but its journal adds up to {journal}");
            audit.found(BreakKind::BalanceDiffers, &row.account, detail);
        } else if !row.is_chained {
            let detail = match row.first_astray {
                Some(number) => {
                    format!("the number or the balance of entry {number} does not follow from the one before")
                }
                None => format!(
                    "its journal does not end with entry {}, as the account says it does",
                    row.entries
                ),
            };
            audit.found(BreakKind::RunningBalanceDiffers, &row.account, detail);
        }
    }
    for (currency, sum) in sums.into_iter().filter(|(_, sum)| *sum != 0) {
        let detail = format!("the ledger sums to {} {currency}, not to zero", currency.format_minor(sum));
        audit.found(BreakKind::LedgerUnbalanced, currency, detail);
    }
    Ok(accounts)
}

/// Constraints hold these too, for as long as nobody drops them.
async fn limits(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    let mut rows = sqlx::query!(
        "SELECT id, currency, balance_minor, overdraft_minor FROM remit.accounts
        WHERE balance_minor < -overdraft_minor OR status = 'closed' AND balance_minor <> 0"
    )
    .fetch(db);
    while let Some(row) = rows.try_next().await? {
        let currency: Currency = stored(&row.currency)?;
        let [balance, limit] =
            [row.balance_minor, row.overdraft_minor].map(|minor| currency.format_minor(minor));
        if row.balance_minor < -row.overdraft_minor {
            let detail = format!("its balance is {balance} {currency} but its overdraft limit is {limit}");
            audit.found(BreakKind::Overdrawn, row.id, detail);
        } else {
            let detail = format!("it is closed but its balance is {balance} {currency}");
            audit.found(BreakKind::ClosedAccountOwed, row.id, detail);
        }
    }
    Ok(())
}

/// An open row may yet post to its payer, and to the splits that do not go through its slot.
async fn closed_accounts(db: &mut PgConnection, audit: Audit<'_>) -> Result<(), Cause> {
    let mut rows = sqlx::query!(
        r#"SELECT accounts.id AS account, transfers.id AS transfer
        FROM remit.open_transfers JOIN remit.transfers USING (source, id)
        CROSS JOIN unnest(source || split_accounts) AS owed (account)
        JOIN remit.accounts ON accounts.id = owed.account
        WHERE accounts.status = 'closed'
            AND (account = source OR split_part(account, ':', 1) <> split_part(target, ':', 1))"#
    )
    .fetch(db);
    while let Some(row) = rows.try_next().await? {
        let detail = format!("it is closed but {} is open and may yet pay it", row.transfer);
        audit.found(BreakKind::ClosedAccountOwed, row.account, detail);
    }
    Ok(())
}
