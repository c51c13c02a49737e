//! Finding the batches that have paid, or may yet pay, what another would.

use std::{cmp::Ordering, time::Duration};

use futures::TryStreamExt;
use remit_domain::{BatchId, Request, Time, plain};
use sha2::{Digest, Sha256};
use sqlx::PgConnection;

use crate::{Cause, Error, Ledger};

/// Long enough to catch a yearly payment.
const MEMORY: Duration = Duration::from_secs(400 * 24 * 3600);
/// Once this many are named, and the answer is known, older ones are not looked for.
const OVERLAPS_MAX: usize = 10;

/// Another batch that pays some of what this one would.
#[derive(Debug, Clone)]
pub struct Overlap {
    pub batch: BatchId,
    pub created_at: Time,
    pub rows: usize,
    /// It is large enough to be refused.
    pub is_repeat: bool,
}

/// Who pays whom how much. The memo is left out, since next month's payroll has a new one.
pub fn payment_hash(request: &Request) -> i64 {
    let amount = request.amount;
    hash(&request.source_account_id, &request.target_account_id, amount.minor(), amount.currency().code())
}

/// These hashes are stored, so this must never change.
fn hash(source: &str, target: &str, amount_minor: i64, currency: &str) -> i64 {
    let digest = Sha256::digest(format!("{}\n{}\n{amount_minor}\n{currency}", plain(source), plain(target)));
    i64::from_be_bytes(digest[..8].try_into().expect("a digest has 8 bytes and more"))
}

impl Ledger {
    /// The newest overlaps of a lane with these sorted `payments`, or with none given of the stored lane.
    pub async fn overlaps(&self, batch: &BatchId, payments: Option<&[i64]>) -> Result<Vec<Overlap>, Error> {
        let find = async {
            let mut db = self.connect().await?;
            match payments {
                Some(payments) => find(&mut db, batch, payments).await,
                None => {
                    let payments = recorded(&mut db, batch).await?;
                    find(&mut db, batch, &payments).await
                }
            }
        };
        find.await.map_err(|cause| self.error(cause))
    }
}

/// A batch that is stored has been compared with the earlier ones already, so its unsent rows are
/// compared with the later.
pub(super) async fn find(
    db: &mut PgConnection,
    batch: &BatchId,
    payments: &[i64],
) -> Result<Vec<Overlap>, Cause> {
    // What release 0.1 left unsent is compared again if it is resumed. At first it may still be queued,
    // where no stop reaches it.
    let others = sqlx::query!(
        r#"SELECT batch, created_at, has_unusual_names, created_at > now() - interval '7 days' AS "is_recent!",
            stopped_at IS NULL AND has_pages OR is_from_first_release AND created_at > now() - interval '1 day' AS "may_pay_more!"
        FROM remit.batch_lanes WHERE created_at > coalesce(
            (SELECT created_at FROM remit.batch_lanes WHERE batch = $1), now() - $2::bigint * interval '1 second')
        ORDER BY created_at DESC"#,
        &**batch,
        MEMORY.as_secs().cast_signed(),
    );
    let (others, mut overlaps) = (others.fetch_all(&mut *db).await?, Vec::<Overlap>::new());
    if others.is_empty() {
        return Ok(overlaps);
    }
    let unsent = without(payments, &stored(db, batch, None).await?);
    for other in others {
        let listed = recorded(db, &other.batch).await?;
        if count_shared(&listed, &unsent) == 0 && !other.has_unusual_names {
            continue;
        }
        let mut paid = match other.may_pay_more {
            true => without(&listed, &stored(db, &other.batch, Some(false)).await?),
            false => Vec::new(),
        };
        if !other.may_pay_more || other.has_unusual_names {
            let sent = stored(db, &other.batch, Some(true)).await?;
            paid = [without(&paid, &sent), sent].concat();
            paid.sort_unstable();
        }
        // Of several equal rows, those that the other batch will never pay are there to be sent again.
        let rows = count_shared(&paid, &without(&unsent, &without(&listed, &paid)));
        let whole = paid.len().min(unsent.len());
        let is_repeat = 2 * rows > whole || other.is_recent && 10 * rows >= whole;
        if rows > 0 && (is_repeat || overlaps.len() < OVERLAPS_MAX) {
            overlaps.push(Overlap {
                batch: other.batch.try_into()?,
                created_at: other.created_at,
                rows,
                is_repeat,
            });
        }
        if overlaps.len() >= OVERLAPS_MAX && overlaps.iter().any(|overlap| overlap.is_repeat) {
            break;
        }
    }
    Ok(overlaps)
}

async fn recorded(db: &mut PgConnection, batch: &str) -> Result<Vec<i64>, Cause> {
    Ok(sqlx::query_scalar!("SELECT payments FROM remit.batches WHERE id = $1", batch).fetch_one(db).await?)
}

/// The sorted hashes of a batch's rows whose debits have answered: all of them, or by whether they are
/// paid. One that is open counts as paid, since it may yet be.
async fn stored(db: &mut PgConnection, batch: &str, is_paid: Option<bool>) -> Result<Vec<i64>, Cause> {
    let own = sqlx::query!(
        "SELECT source, target, amount_minor, currency FROM remit.transfers
        WHERE batch = $1 AND reverses IS NULL
            AND (is_direct OR (SELECT is_from_first_release FROM remit.batch_lanes WHERE batch = $1))
            AND ($2::boolean IS NULL OR $2 = (status NOT IN ('FAILED', 'COMPENSATED') OR is_contradicted))",
        batch,
        is_paid,
    );
    let own =
        own.fetch(&mut *db).map_ok(|row| hash(&row.source, &row.target, row.amount_minor, &row.currency));
    let mut hashes: Vec<i64> = own.try_collect().await?;
    let strays = sqlx::query_scalar!(
        "SELECT payment FROM remit.batch_strays stray JOIN remit.transfers USING (id)
        WHERE stray.batch = $1 AND ($2::boolean IS NULL
            OR $2 = (NOT is_conflict AND (status NOT IN ('FAILED', 'COMPENSATED') OR is_contradicted)))",
        batch,
        is_paid,
    );
    hashes.extend(strays.fetch_all(db).await?);
    hashes.sort_unstable();
    Ok(hashes)
}

fn count_shared(sorted: &[i64], other: &[i64]) -> usize {
    sorted.len() - without(sorted, other).len()
}

/// `sorted` less one occurrence for each in `removed`, which is sorted too.
fn without(sorted: &[i64], mut removed: &[i64]) -> Vec<i64> {
    let is_kept = |hash: &&i64| loop {
        match removed.first().map(|first| first.cmp(hash)) {
            None | Some(Ordering::Greater) => break true,
            Some(Ordering::Less) => removed = &removed[1..],
            Some(Ordering::Equal) => {
                removed = &removed[1..];
                break false;
            }
        }
    };
    sorted.iter().filter(is_kept).copied().collect()
}
