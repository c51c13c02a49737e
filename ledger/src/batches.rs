//! What a ledger remembers of the files paid from it, so that none is paid twice.

use std::{cmp::Ordering, time::Duration};

use futures::TryStreamExt;
use remit_domain::{BatchId, Note, Time};
use sha2::{Digest, Sha256};
use sqlx::PgConnection;

use crate::{Cause, Error, Ledger};

/// Long enough to catch a yearly payment.
const MEMORY: Duration = Duration::from_secs(400 * 24 * 3600);

/// A file, as far as it concerns one source ledger.
pub struct BatchRecord {
    pub id: BatchId,
    pub fingerprint: [u8; 16],
    /// The [`payment_hash`] of each row, sorted.
    pub payments: Vec<i64>,
}

/// Another batch that pays much of what this one would.
#[derive(Debug, Clone)]
pub struct Repeat {
    pub batch: BatchId,
    pub created_at: Time,
    pub rows: usize,
}

/// Who pays whom how much. The memo is left out, since next month's payroll has a new one.
/// These hashes are stored, so this must never change.
pub fn payment_hash(source: &str, target: &str, amount_minor: i64, currency: &str) -> i64 {
    let digest = Sha256::digest(format!("{source}\n{target}\n{amount_minor}\n{currency}"));
    i64::from_be_bytes(digest[..8].try_into().expect("a digest has 8 bytes and more"))
}

impl Ledger {
    /// The fingerprint of the file that was sent under this id, if any.
    pub async fn batch_fingerprint(&self, id: &BatchId) -> Result<Option<Vec<u8>>, Error> {
        self.transact(async |tx| {
            let query = sqlx::query_scalar!("SELECT fingerprint FROM remit.batches WHERE id = $1", &**id);
            Ok(query.fetch_optional(&mut *tx.db).await?)
        })
        .await
    }

    /// Remembers a batch, unless its id is known or `refuse_repeats` finds one that it repeats.
    /// Two at once take turns, so the second sees the first.
    pub async fn record_batch(
        &self,
        batch: &BatchRecord,
        by: &Note,
        refuse_repeats: bool,
    ) -> Result<Option<Repeat>, Error> {
        let record = async {
            let mut db = self.connect().await?;
            let begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on;
                SET LOCAL lock_timeout = '1min'; SET LOCAL idle_in_transaction_session_timeout = '1min';
                SELECT pg_advisory_xact_lock(hashtext('remit.batches'))";
            sqlx::raw_sql(begin).execute(&mut db).await?;
            if refuse_repeats && let Some(repeat) = find_repeat(&mut db, batch).await? {
                return Ok(Some(repeat));
            }
            sqlx::query!(
                "INSERT INTO remit.batches (id, fingerprint, payments, created_at, sent_by) VALUES ($1, $2, $3, now(), $4) ON CONFLICT DO NOTHING",
                &*batch.id,
                &batch.fingerprint[..],
                &batch.payments,
                &**by,
            )
            .execute(&mut db)
            .await?;
            sqlx::raw_sql("COMMIT").execute(&mut db).await?;
            Ok::<_, Cause>(None)
        };
        record.await.map_err(|cause| self.error(cause))
    }

    /// The batch that [`Ledger::record_batch`] would name. It writes nothing.
    pub async fn repeated_batch(&self, batch: &BatchRecord) -> Result<Option<Repeat>, Error> {
        let find = async { find_repeat(&mut self.connect().await?, batch).await };
        find.await.map_err(|cause| self.error(cause))
    }
}

/// The newest other batch whose paid rows are more than half of this one's unsent rows, or more
/// than half of whose paid rows are among them. A row that is open or unsent counts as paid, since
/// it may yet be. A batch that is being resumed has been compared with the earlier ones already.
async fn find_repeat(db: &mut PgConnection, batch: &BatchRecord) -> Result<Option<Repeat>, Cause> {
    let others = sqlx::query!(
        "SELECT id, created_at FROM remit.batches WHERE created_at > coalesce(
            (SELECT created_at FROM remit.batches WHERE id = $1), now() - $2::bigint * interval '1 second')
        ORDER BY created_at DESC",
        &*batch.id,
        MEMORY.as_secs().cast_signed(),
    )
    .fetch_all(&mut *db)
    .await?;
    if others.is_empty() {
        return Ok(None);
    }
    let unsent = without(&batch.payments, &stored_payments(db, &batch.id, false).await?);
    for other in others {
        let payments = sqlx::query_scalar!("SELECT payments FROM remit.batches WHERE id = $1", other.id);
        let payments = payments.fetch_one(&mut *db).await?;
        if count_shared(&payments, &unsent) == 0 {
            continue;
        }
        let paid = without(&payments, &stored_payments(db, &other.id, true).await?);
        let rows = count_shared(&paid, &unsent);
        if 2 * rows > paid.len().min(unsent.len()) {
            return Ok(Some(Repeat { batch: other.id.try_into()?, created_at: other.created_at, rows }));
        }
    }
    Ok(None)
}

/// The sorted hashes of a batch's stored rows.
async fn stored_payments(db: &mut PgConnection, batch: &str, only_unpaid: bool) -> Result<Vec<i64>, Cause> {
    let mut hashes: Vec<i64> = sqlx::query!(
        r#"SELECT source, target, amount_minor, currency FROM remit.transfers WHERE batch = $1 AND (NOT $2
            OR status IN ('FAILED', 'COMPENSATED') AND NOT is_contradicted)"#,
        batch,
        only_unpaid,
    )
    .fetch(db)
    .map_ok(|row| payment_hash(&row.source, &row.target, row.amount_minor, &row.currency))
    .try_collect()
    .await?;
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
