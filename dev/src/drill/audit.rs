//! The audit. It reads the raw tables, and takes the journal as what the money really did.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;

use super::{
    ACCOUNTS_EACH, OPENING_BALANCE,
    traffic::{Terms, Told},
};
use crate::{receiver::Delivery, services::Postgres, site::LEDGERS};

pub struct Findings {
    pub summary: String,
    pub violations: Vec<String>,
}

/// A journal entry: its kind, account and amount.
type Leg = (String, String, i64);

/// The drill never uses one id in two ledgers, so an id names a transfer.
#[derive(Default)]
struct Books {
    balances: BTreeMap<String, i64>,
    transfers: HashMap<String, (Terms, String)>,
    legs: HashMap<String, Vec<Leg>>,
    /// Those whose credit slot refuses any credit that may still come.
    barred: HashSet<String>,
}

pub async fn audit(
    servers: &[Postgres],
    claims: &[(Terms, Told)],
    deliveries: &[Delivery],
) -> Result<Findings> {
    let books = Books::read(servers).await?;
    let violations = [
        books.check_balances(),
        books.check_endings(),
        books.check_claims(claims),
        books.check_events(deliveries),
    ]
    .concat();
    let mut endings = BTreeMap::<&str, usize>::new();
    books.transfers.values().for_each(|(_, status)| *endings.entry(status).or_default() += 1);
    let told = |wanted: Told| claims.iter().filter(|(_, told)| *told == wanted).count();
    let by_http = books.transfers.keys().filter(|id| id.starts_with('a')).count();
    let summary = format!(
        "{} transfers {endings:?}, {by_http} of them by HTTP; {} answers, of them {} conflicts, {} cancels, {} late cancels and {} reversals; {} deliveries",
        books.transfers.len(),
        claims.len(),
        told(Told::Conflict),
        told(Told::Cancelled),
        told(Told::TooLateToCancel),
        told(Told::Reversed),
        deliveries.len(),
    );
    anyhow::ensure!(
        endings.contains_key("COMPLETED") && by_http > 0,
        "no transfer completed or none came by HTTP, so the drill proves nothing: {summary}"
    );
    Ok(Findings { summary, violations })
}

impl Books {
    async fn read(servers: &[Postgres]) -> Result<Self> {
        let mut books = Self::default();
        for (name, server) in LEDGERS.iter().zip(servers) {
            let db = &mut server.connect(name).await?;
            books.balances.extend(
                sqlx::query_as::<_, (String, i64)>("SELECT id, balance_minor FROM remit.accounts")
                    .fetch_all(&mut *db)
                    .await?,
            );
            let transfers = sqlx::query_as(
                "SELECT id, source, target, amount_minor, status FROM remit.transfers WHERE reverses IS NULL",
            );
            for (id, source, target, minor, status) in transfers.fetch_all(&mut *db).await? {
                books.transfers.insert(String::clone(&id), (Terms { id, source, target, minor }, status));
            }
            let barred = sqlx::query_scalar::<_, String>(
                "SELECT id FROM remit.slots WHERE attempt = 0 AND answer <> 'applied'",
            );
            books.barred.extend(barred.fetch_all(&mut *db).await?);
            let legs = sqlx::query_as(
                "SELECT coalesce(reverses, reference), kind, account, amount_minor FROM remit.journal WHERE kind <> 'funding'",
            );
            for (id, kind, account, minor) in legs.fetch_all(db).await? {
                books.legs.entry(id).or_default().push((kind, account, minor));
            }
        }
        books.legs.values_mut().for_each(|legs| legs.sort());
        Ok(books)
    }

    /// Money is conserved, no balance is negative, and each is what the completed transfers make it.
    fn check_balances(&self) -> Vec<String> {
        let opening = OPENING_BALANCE as i64 * 100;
        let mut expected: BTreeMap<&str, i64> =
            self.balances.keys().map(|account| (account.as_str(), opening)).collect();
        for (terms, _) in self.transfers.values().filter(|(_, status)| status == "COMPLETED") {
            *expected.entry(&terms.source).or_default() -= terms.minor;
            *expected.entry(&terms.target).or_default() += terms.minor;
        }
        let made =
            self.balances.values().sum::<i64>() - opening * i64::from(ACCOUNTS_EACH) * LEDGERS.len() as i64;
        let wrong = self
            .balances
            .iter()
            .filter(|(account, balance)| **balance < 0 || expected[account.as_str()] != **balance);
        let wrong = wrong.map(|(account, balance)| {
            format!("{account} has {balance}, and should have {}", expected[account.as_str()])
        });
        (made != 0)
            .then(|| format!("money was not conserved: {made:+} minor units"))
            .into_iter()
            .chain(wrong)
            .collect()
    }

    /// Each transfer has exactly one ending, with exactly that ending's entries. A refund with no
    /// take-back also needs its slot barred, whether or not a late credit happened to come.
    fn check_endings(&self) -> Vec<String> {
        let strays = self
            .legs
            .keys()
            .filter(|id| !self.transfers.contains_key(*id))
            .map(|id| format!("{id} has entries and no row"));
        let wrong = self.transfers.values().filter_map(|(terms, status)| {
            let leg = |kind: &str, account: &str, sign: i64| {
                (kind.to_owned(), account.to_owned(), sign * terms.minor)
            };
            let (debit, refund) = (leg("debit", &terms.source, -1), leg("refund", &terms.source, 1));
            let (credit, take_back) = (leg("credit", &terms.target, 1), leg("take_back", &terms.target, -1));
            let legs = self.legs_of(&terms.id);
            let is_sound = match status.as_str() {
                "COMPLETED" => legs == [credit, debit],
                "FAILED" => legs.is_empty(),
                "COMPENSATED" if self.barred.contains(&terms.id) => legs == [debit, refund],
                "COMPENSATED" => legs == [credit, debit, refund, take_back],
                _ => false,
            };
            (!is_sound).then(|| format!("{} is {status} with the entries {legs:?}", terms.id))
        });
        strays.chain(wrong).collect()
    }

    /// Every answer that a client was given is true.
    fn check_claims(&self, claims: &[(Terms, Told)]) -> Vec<String> {
        let untrue = claims.iter().filter(|(terms, told)| {
            let stored = self.transfers.get(&terms.id);
            let ending = stored.filter(|(stored, _)| stored == terms).map(|(_, status)| status.as_str());
            let was_paid =
                ending.is_some() && self.legs_of(&terms.id).iter().any(|(kind, ..)| kind == "credit");
            let is_true = match told {
                Told::Status(status) if status == "COMPLETED" => was_paid,
                Told::Status(status) if status == "FAILED" || status == "COMPENSATED" => {
                    ending == Some(status)
                }
                Told::Status(_) => true,
                Told::Conflict => stored.is_some() && ending.is_none(),
                Told::Cancelled => ending.is_some() && !was_paid,
                Told::TooLateToCancel => was_paid,
                Told::Reversed => was_paid && ending == Some("COMPENSATED"),
            };
            !is_true
        });
        untrue
            .map(|(terms, told)| {
                format!(
                    "a client was told {told:?} of {terms:?}, but the ledger has {:?}",
                    self.transfers.get(&terms.id)
                )
            })
            .collect()
    }

    /// Each ending was notified, and under one event id.
    fn check_events(&self, deliveries: &[Delivery]) -> Vec<String> {
        let mut event_ids = HashMap::<(&str, &str), HashSet<&str>>::new();
        for delivery in deliveries {
            event_ids
                .entry((&delivery.transaction_id, &delivery.kind))
                .or_default()
                .insert(&delivery.event_id);
        }
        let wrong = self.transfers.values().filter_map(|(terms, status)| {
            let kind = format!("transfer.{}", status.to_lowercase());
            let count = event_ids.get(&(terms.id.as_str(), kind.as_str())).map_or(0, HashSet::len);
            (count != 1).then(|| format!("{} had {count} {kind} events", terms.id))
        });
        wrong.collect()
    }

    fn legs_of(&self, id: &str) -> &[Leg] {
        self.legs.get(id).map_or(&[], Vec::as_slice)
    }
}
