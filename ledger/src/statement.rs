//! An account's entries, as its holder reads them.
//!
//! The journal does not repeat the other party or the memo. Both are looked up where they are stored:
//! in the row of the transfer, which for a payee is in the payer's ledger, or with the funding.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use futures::future::join_all;
use remit_domain::{AccountId, Time};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Cause, Entry, Error, Ledger, Ledgers, journal::StoredEntry};

/// A statement is still of use without the names that a silent ledger has.
const LOOK_UP_WAIT: Duration = Duration::from_secs(5);

/// Which of an account's entries to read.
#[derive(Debug, Clone, Copy)]
pub struct EntryRange {
    pub since: Time,
    pub until: Option<Time>,
    pub is_newest_first: bool,
    /// The `sorted_at` and the number of the entry to go on from.
    pub after: Option<(Time, i64)>,
    pub count: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct StatementEntry {
    #[serde(flatten)]
    pub entry: Entry,
    /// An account, `outside`, or `unknown` if the ledger that has it could not say.
    pub other_party: String,
    /// In a reversal's entries, that of the transfer which it reverses.
    pub memo: Option<String>,
}

/// A transfer, or with no accounts a funding.
struct Payment {
    id: String,
    source: Option<String>,
    target: Option<String>,
    memo: Option<String>,
}

/// Where the payments of some entries are stored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place<'a> {
    Fundings,
    OwnTransfers,
    TransfersOf(&'a str),
}

impl Entry {
    fn payment(&self) -> (Place<'_>, &str) {
        let place = match self.counterparty.as_deref() {
            None => Place::Fundings,
            Some(payers) if matches!(&*self.kind, "credit" | "take_back") => Place::TransfersOf(payers),
            Some(_) => Place::OwnTransfers,
        };
        (place, self.reverses.as_deref().unwrap_or(&self.reference))
    }
}

impl Ledgers {
    /// Adds the other party and the memo to entries of `own`. The errors say why any are unknown.
    pub async fn describe(&self, own: &Ledger, entries: Vec<Entry>) -> (Vec<StatementEntry>, Vec<Error>) {
        let mut wanted = BTreeMap::<Place, Vec<String>>::new();
        for (place, id) in entries.iter().map(Entry::payment) {
            wanted.entry(place).or_default().push(id.into());
        }
        let mut look_ups = Vec::new();
        for (place, ids) in &wanted {
            look_ups.push(self.payments(own, *place, ids));
        }
        let (mut found, mut errors) = (BTreeMap::new(), Vec::new());
        for (place, payments) in wanted.keys().zip(join_all(look_ups).await) {
            found.insert(*place, payments.map_err(|error| errors.push(error)).unwrap_or_default());
        }
        let describe = |entry: &Entry| {
            let (place, id) = entry.payment();
            let payment = found[&place].get(id);
            let other_party = match payment {
                _ if place == Place::Fundings => "outside",
                Some(Payment { source: Some(source), target: Some(target), .. }) => {
                    if *source == entry.account { target } else { source }
                }
                _ => "unknown",
            };
            let memo = payment.and_then(|payment| payment.memo.clone());
            StatementEntry { entry: entry.clone(), other_party: other_party.into(), memo }
        };
        (entries.iter().map(describe).collect(), errors)
    }

    async fn payments(
        &self,
        own: &Ledger,
        place: Place<'_>,
        ids: &[String],
    ) -> Result<HashMap<String, Payment>, Error> {
        let ledger = match place {
            Place::TransfersOf(name) => self.get(&name.parse().map_err(|invalid| own.error(invalid))?)?,
            Place::Fundings | Place::OwnTransfers => own,
        };
        let is_funding = place == Place::Fundings;
        let read = ledger.transact(async |tx| {
            let payments = sqlx::query_as!(
                Payment,
                r#"SELECT id AS "id!", source, target, memo FROM remit.transfers WHERE id = ANY($1) AND NOT $2
                UNION ALL SELECT id, NULL, NULL, memo FROM remit.fundings WHERE id = ANY($1) AND $2"#,
                ids,
                is_funding,
            );
            Ok(payments.fetch_all(&mut *tx.db).await?)
        });
        let payments = tokio::time::timeout(LOOK_UP_WAIT, read).await;
        let payments = payments.map_err(|_| ledger.error(Cause::Silent(LOOK_UP_WAIT)))??;
        Ok(payments.into_iter().map(|payment| (payment.id.clone(), payment)).collect())
    }
}

impl Ledger {
    /// `account` is spelt as it is stored.
    pub async fn entries(&self, account: &AccountId, range: EntryRange) -> Result<Vec<Entry>, Error> {
        self.transact(async |tx| {
            // An entry made while the clock was behind is sorted after its time, perhaps after the period.
            let end = sqlx::query_scalar!(
                r#"SELECT greatest($3, max(posted_at)) FROM (
                    SELECT posted_at FROM remit.journal WHERE account = $1 AND clock_at >= $2 AND clock_at < $3 OFFSET 0) late"#,
                &**account,
                range.since,
                range.until.unwrap_or(Time::MAX_UTC),
            );
            let end = end.fetch_one(&mut *tx.db).await?.unwrap_or(Time::MAX_UTC);
            let (mut first, mut last) = ((range.since, 0), (end, i64::MAX));
            match range.after {
                Some(after) if range.is_newest_first => last = last.min(after),
                Some(after) => first = first.max(after),
                None => {}
            }
            let entries = sqlx::query_as!(
                StoredEntry,
                r#"WITH period AS NOT MATERIALIZED (
                    SELECT account, number, posted_at, dated_at, kind, reference, reverses, counterparty, amount_minor,
                        balance_minor, currency
                    FROM remit.dated_journal
                    WHERE account = $1 AND (posted_at, number) > ($2, $3) AND (posted_at, number) < ($4, $5)
                        AND dated_at >= $6 AND dated_at < $7
                )
                SELECT account AS "account!", number AS "number!", posted_at AS "posted_at!", dated_at AS "dated_at!",
                    kind AS "kind!", reference AS "reference!", reverses, counterparty, amount_minor AS "amount_minor!",
                    balance_minor AS "balance_minor!", currency AS "currency!"
                FROM ((TABLE period ORDER BY posted_at, number LIMIT CASE WHEN $8 THEN 0 ELSE $9::bigint END)
                    UNION ALL (TABLE period ORDER BY posted_at DESC, number DESC LIMIT CASE WHEN $8 THEN $9 ELSE 0 END)) page"#,
                &**account,
                first.0,
                first.1,
                last.0,
                last.1,
                range.since,
                range.until.unwrap_or(Time::MAX_UTC),
                range.is_newest_first,
                i64::from(range.count),
            );
            entries.fetch_all(&mut *tx.db).await?.into_iter().map(StoredEntry::read).collect()
        })
        .await
    }
}
