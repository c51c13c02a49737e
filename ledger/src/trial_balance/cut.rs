//! What one ledger had come to at the trial balance's time.

use chrono::TimeDelta;
use remit_domain::{LedgerName, Time};

use super::TrialLine;
use crate::{Cause, Error, column, error::stored, snapshot::Snapshot};

/// One ledger, as far as it had come at `at` by its own clock.
pub(super) struct Cut {
    pub snapshot: Snapshot,
    pub at: Time,
}

/// A row that had not ended, or that its slot may not agree with about that.
#[derive(sqlx::FromRow)]
pub(super) struct Crossing {
    slot_id: String,
    attempt: i32,
    pub counterparty: String,
    pub currency: String,
    /// What it had taken from this ledger's accounts and not yet settled.
    pub held_minor: i64,
    /// What its slot takes out of this ledger if it is applied. Negative for a reversal.
    pub crossing_minor: i64,
    pub has_ended: bool,
    pub is_acknowledged: bool,
}

impl Cut {
    /// Every line but those in flight, and the clearing accounts only for the slots that are here.
    pub async fn settled(&mut self) -> Result<Vec<TrialLine>, Error> {
        let Self { snapshot, at } = self;
        let rows = sqlx::query!(
            r#"SELECT 'accounts' AS "kind!", NULL AS counterparty, currency AS "currency!",
                sum(balance_minor)::text AS "minor!"
            FROM remit.accounts GROUP BY currency
            UNION ALL SELECT 'accounts', NULL, currency, sum(-amount_minor)::text
            FROM remit.dated_journal WHERE posted_at >= $1 AND dated_at >= $1 GROUP BY currency
            UNION ALL SELECT 'outside', NULL, currency,
                sum(CASE kind WHEN 'funding' THEN -amount_minor ELSE amount_minor END)::text
            FROM remit.fundings WHERE created_at < $1 GROUP BY currency
            UNION ALL SELECT 'clearing', source_ledger, currency,
                sum(CASE attempt WHEN 0 THEN -amount_minor ELSE amount_minor END)::text
            FROM remit.slots WHERE answer = 'applied' AND created_at < $1 GROUP BY source_ledger, currency
            UNION ALL SELECT 'rail', split_part(target, ':', 1), currency,
                sum(coalesce(slot_minor, amount_minor) * (
                    (ended_at < $1)::int - ((stop = 'payout_returned' AND stopped_at < $1) IS TRUE)::int))::text
            FROM remit.transfers WHERE is_payout AND slot = 'applied' AND ended_at IS NOT NULL GROUP BY 2, currency"#,
            *at,
        );
        let rows = rows.fetch_all(&mut snapshot.db).await.map_err(|error| snapshot.error(error))?;
        let lines = rows.into_iter().map(|row| {
            Ok(TrialLine {
                currency: stored(&row.currency)?,
                ledger: snapshot.ledger.clone(),
                kind: stored(&row.kind)?,
                counterparty: row.counterparty,
                balance_minor: stored(&row.minor)?,
            })
        });
        lines.collect::<Result<_, Cause>>().map_err(|cause| snapshot.error(cause))
    }

    pub async fn declare_crossings(&mut self, gap: TimeDelta) -> Result<(), Error> {
        let Self { snapshot, at } = self;
        let declare = sqlx::query!(
            "DECLARE crossings NO SCROLL CURSOR FOR
            SELECT coalesce(reverses, id) AS slot_id, attempt, split_part(target, ':', 1) AS counterparty, currency,
                CASE WHEN reverses IS NULL
                    THEN amount_minor * has_begun::int - (amount_minor - share_minor) * is_kept::int
                        - share_minor * has_ended::int
                    ELSE (amount_minor - through_minor) * (has_begun::int - has_ended::int) END AS held_minor,
                CASE WHEN is_payout OR slot <> 'applied' THEN 0 WHEN reverses IS NULL THEN through_minor
                    ELSE -through_minor END AS crossing_minor,
                has_ended, is_acknowledged
            FROM remit.transfers, LATERAL (SELECT
                coalesce(kept_minor, amount_minor) AS share_minor, coalesce(slot_minor, amount_minor) AS through_minor,
                created_at < $1 AS has_begun, (kept_at < $1) IS TRUE AS is_kept, (ended_at < $1) IS TRUE AS has_ended,
                (decisions > 0 OR reverses IS NOT NULL) IS TRUE AND coalesce(reverses, id) IN (
                    SELECT transfer FROM remit.decisions WHERE action = 'acknowledge') AS is_acknowledged) by_then
            WHERE debit = 'applied' AND (
                least(created_at, ended_at) < $3 AND (ended_at IS NULL OR greatest(created_at, ended_at) >= $2)
                OR is_acknowledged)",
            *at,
            *at - gap,
            *at + gap,
        );
        declare.execute(&mut snapshot.db).await.map(drop).map_err(|error| snapshot.error(error))
    }

    /// Empty after the last.
    pub async fn next_crossings(&mut self) -> Result<Vec<Crossing>, Error> {
        self.snapshot.fetch("crossings").await
    }

    /// For each of `rows` whose slot is applied here, its place, and whether that was before the cut.
    pub async fn applied_slots(
        &mut self,
        source: &LedgerName,
        rows: &[Crossing],
    ) -> Result<Vec<(usize, bool)>, Error> {
        let Self { snapshot, at } = self;
        let is_here = |row: &Crossing| row.crossing_minor != 0 && row.counterparty == *snapshot.ledger;
        let (places, here): (Vec<usize>, Vec<&Crossing>) =
            rows.iter().enumerate().filter(|(_, row)| is_here(row)).unzip();
        let slots = sqlx::query_scalar!(
            "SELECT (SELECT created_at < $4 FROM remit.slots
                WHERE source_ledger = $1 AND id = wanted.id AND attempt = wanted.attempt AND answer = 'applied')
            FROM unnest($2::text[], $3::integer[]) WITH ORDINALITY AS wanted (id, attempt, place) ORDER BY place",
            &**source,
            &column(&here, |row| row.slot_id.clone()),
            &column(&here, |row| row.attempt),
            *at,
        );
        let slots = slots.fetch_all(&mut snapshot.db).await.map_err(|error| snapshot.error(error))?;
        Ok(places.into_iter().zip(slots).filter_map(|(place, is_before)| Some((place, is_before?))).collect())
    }
}
