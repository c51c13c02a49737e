//! What has become of a lane's rows.

use remit_domain::{BatchId, Conflict, Currency, Status, Transfer, TransferId};

use sqlx::PgConnection;

use super::{BatchRow, Lane};
use crate::{Error, Ledger, Named, column, error::stored, rows};

/// Counting more may take longer than work on a pooled connection is given.
const POOLED_COUNT_ROWS_MAX: i64 = 200_000;

/// The rows that agree in these fields, and what their payees have.
#[derive(Debug, Clone)]
pub struct Tally {
    /// `None` for rows whose id is a different transfer's.
    pub status: Option<Status>,
    /// Their own ids had been sent outside the batch.
    pub is_from_elsewhere: bool,
    pub currency: Currency,
    pub rows: i64,
    pub paid_minor: i128,
}

#[derive(Debug, Clone)]
pub enum Fate {
    /// The batch has paid all of it, and nothing has happened since.
    Paid,
    NotSent,
    Sent(Box<Transfer>),
    /// Its id was sent outside the batch, before the batch came to it.
    Elsewhere(Box<Transfer>),
    /// The same, but the batch has not come to it.
    Overtaken,
    Refused(Box<Conflict>),
}

impl Ledger {
    /// Counts, at one instant, every row whose debit has answered.
    pub async fn tally(&self, lane: &Lane) -> Result<Vec<Tally>, Error> {
        let count = async |db: &mut PgConnection| {
            let query = sqlx::query!(
                r#"SELECT status, is_stray AS "is_stray!", currency AS "currency!", count(*) AS "rows!",
                    coalesce(sum(paid_minor) FILTER (WHERE status = 'COMPLETED'), 0)::text AS "paid_minor!"
                FROM (
                    SELECT status, false AS is_stray, currency,
                        coalesce(kept_minor, amount_minor) - coalesce(reversed_minor, 0) AS paid_minor
                    FROM remit.transfers WHERE batch = $1 AND (is_direct OR $2) AND reverses IS NULL
                    UNION ALL SELECT CASE WHEN NOT is_conflict THEN status END, true, currency, 0
                    FROM remit.batch_strays stray JOIN remit.transfers USING (id) WHERE stray.batch = $1
                ) answered GROUP BY status, is_stray, currency"#,
                &*lane.batch,
                lane.is_from_first_release,
            );
            let tallies = query.fetch_all(db).await?.into_iter().map(|row| {
                Ok(Tally {
                    status: row.status.as_deref().map(stored).transpose()?,
                    is_from_elsewhere: row.is_stray && row.status.is_some(),
                    currency: stored(&row.currency)?,
                    rows: row.rows,
                    paid_minor: stored(&row.paid_minor)?,
                })
            });
            tallies.collect::<Result<_, crate::Cause>>()
        };
        if lane.rows <= POOLED_COUNT_ROWS_MAX {
            return self.on_connection(async |db, _| count(db).await).await;
        }
        async { count(&mut self.connect().await?).await }.await.map_err(|cause| self.error(cause))
    }

    /// The lane's rows from the place `from` to the end of its page. Only those that are not simply paid
    /// are read whole.
    pub async fn fates(&self, lane: &Lane, from: i64) -> Result<Vec<(BatchRow, Fate)>, Error> {
        let page = self.read_page(lane, from).await?;
        let ids = self.spell(Named::Transfer, &column(&page, |row| row.1.id())).await?;
        let ids = column(&ids, |id| id.to_string());
        let are_paid = self.transact(async |tx| {
            let query = sqlx::query_scalar!(
                "SELECT (SELECT status = 'COMPLETED' AND batch IS NOT DISTINCT FROM $2 AND is_direct AND NOT is_contradicted
                        AND kept_minor IS NULL AND reversed_minor IS NULL FROM remit.transfers WHERE id = wanted)
                FROM unnest($1::text[]) WITH ORDINALITY page (wanted, place) ORDER BY place",
                &ids,
                &*lane.batch,
            );
            Ok(query.fetch_all(&mut *tx.db).await?)
        });
        let are_paid: Vec<Option<bool>> = are_paid.await?;
        let others = page.iter().zip(&are_paid).filter(|(_, is_paid)| **is_paid == Some(false));
        let others: Vec<_> = others.map(|(row, _)| row.1.id()).collect();
        let mut others = if others.is_empty() { Vec::new() } else { self.find(&others).await? }.into_iter();
        let fate = |((place, row), is_paid): ((i64, BatchRow), Option<bool>)| {
            let fate = match (is_paid == Some(false)).then(|| others.next().flatten()).flatten() {
                None if is_paid == Some(true) => Fate::Paid,
                None => Fate::NotSent,
                Some(stored) if lane.has_sent(&stored) => Fate::Sent(stored.into()),
                Some(_) if place >= lane.debited => Fate::Overtaken,
                Some(stored) => match row.1.same_as(&stored.request) {
                    Ok(()) => Fate::Elsewhere(stored.into()),
                    Err(conflict) => Fate::Refused(conflict.into()),
                },
            };
            (row, fate)
        };
        Ok((from..).zip(page).zip(are_paid).map(fate).collect())
    }

    /// Up to `count` of the batch's rows that wait for an approval, in order of id.
    pub async fn flagged_rows(
        &self,
        batch: &BatchId,
        after: Option<&TransferId>,
        count: u32,
    ) -> Result<Vec<Transfer>, Error> {
        self.transact(async |tx| {
            let query = sqlx::query_scalar!(
                "SELECT id FROM remit.open_transfers
                WHERE batch = $1 AND (awaits = 'clock') = true AND review_since IS NOT NULL AND id > $2 ORDER BY id LIMIT $3",
                &**batch,
                after.map_or("", |id| id),
                i64::from(count),
            );
            let found = query.fetch_all(&mut *tx.db).await?;
            rows::read_found(tx.db, found).await
        })
        .await
    }
}
