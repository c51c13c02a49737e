//! What a name means in a ledger: the name that is stored with those very bytes, or else the one that
//! is stored with the same plain spelling, or else that plain spelling.

use std::{borrow::Cow, collections::HashMap, ops::Deref, str::FromStr};

use remit_domain::{AccountId, Request, TransferId, is_plain, plain};
use sqlx::PgConnection;

use crate::{Cause, Error, Ledger, Ledgers, column};

/// Each of these has names of its own.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Named {
    Transfer,
    Funding,
    Account,
    Batch,
}

/// The stored spellings of each plain name. The plain one is first, if it is among them.
type Spellings = HashMap<String, Vec<String>>;

pub(crate) struct OddSpellings {
    /// Whether ids must be looked up. They may be too many to keep.
    has_ids: bool,
    accounts: Spellings,
}

impl Ledger {
    /// Each name as this ledger stores it, or would.
    pub async fn spell<'a, T>(&self, kind: Named, names: &[&'a T]) -> Result<Vec<Cow<'a, T>>, Error>
    where
        T: Clone + FromStr + Deref<Target = str>,
    {
        let read;
        let odd = self.odd_spellings().await?;
        let stored = match kind {
            Named::Account => &odd.accounts,
            _ if !odd.has_ids => &Spellings::new(),
            _ => {
                let plains = column(names, |name| plain(name).into_owned());
                read = self.transact(async |tx| spellings(tx.db, kind, Some(&plains)).await).await?;
                &read
            }
        };
        let spell = |name: &&'a T| {
            let plain = plain(name);
            let spelt = match stored.get(&*plain) {
                Some(all) => all.iter().find(|it| ***it == ***name).unwrap_or(&all[0]),
                None => &*plain,
            };
            (spelt != &***name).then(|| spelt.parse().ok()).flatten().map_or(Cow::Borrowed(*name), Cow::Owned)
        };
        Ok(names.iter().map(spell).collect())
    }

    pub async fn spell_account(&self, id: &AccountId) -> Result<AccountId, Error> {
        Ok(self.spell(Named::Account, &[id]).await?.remove(0).into_owned())
    }

    pub(crate) async fn spell_id(&self, id: &TransferId) -> Result<TransferId, Error> {
        Ok(self.spell(Named::Transfer, &[id]).await?.remove(0).into_owned())
    }

    /// No odd spelling is stored any more, so this is read once.
    async fn odd_spellings(&self) -> Result<&OddSpellings, Error> {
        if let Some(known) = self.odd_spellings.get() {
            return Ok(known);
        }
        let read = self.on_connection(async |db, _| {
            let any = sqlx::query_scalar!(r#"SELECT EXISTS (SELECT FROM remit.spellings) AS "any!""#);
            let has_ids = any.fetch_one(&mut *db).await?;
            let accounts =
                if has_ids { spellings(db, Named::Account, None).await? } else { Spellings::new() };
            Ok(OddSpellings { has_ids, accounts })
        });
        read.await.map(|read| self.odd_spellings.get_or_init(|| read))
    }
}

async fn spellings(
    db: &mut PgConnection,
    kind: Named,
    plains: Option<&[String]>,
) -> Result<Spellings, Cause> {
    let rows = sqlx::query!(
        "SELECT plain, stored FROM remit.spellings WHERE kind = $1 AND plain = ANY(coalesce($2::text[],
            ARRAY(SELECT plain FROM remit.spellings WHERE kind = $1 AND $2::text[] IS NULL)))
        ORDER BY stored <> plain, stored",
        <&str>::from(kind),
        plains,
    );
    let mut all = Spellings::new();
    rows.fetch_all(db).await?.into_iter().for_each(|row| all.entry(row.plain).or_default().push(row.stored));
    Ok(all)
}

impl Ledgers {
    /// The requests with their ids and accounts as the ledgers store them. A target's ledger that
    /// is down holds up only a name that is not plain.
    pub(crate) async fn spell_requests<'a>(
        &self,
        source: &Ledger,
        requests: &'a [Request],
    ) -> Result<Cow<'a, [Request]>, Error> {
        source.odd_spellings().await?;
        let is_target = |ledger: &&Ledger| requests.iter().any(|it| it.target_account_id.is_in(&ledger.name));
        let unread = self.iter().filter(|ledger| ledger.odd_spellings.get().is_none() && !ledger.is_down());
        for target in Vec::from_iter(unread.filter(is_target)) {
            target.odd_spellings().await.ok();
        }
        let is_odd = |ledger: &Ledger| ledger.odd_spellings.get().is_some_and(|odd| odd.has_ids);
        let is_as_stored =
            |request: &Request| is_plain(request.id()) && request.accounts().all(|id| is_plain(id));
        if !self.iter().any(is_odd) && requests.iter().all(is_as_stored) {
            return Ok(requests.into());
        }
        let mut accounts: HashMap<&AccountId, AccountId> = HashMap::new();
        for ledger in self.iter() {
            let names = requests.iter().flat_map(Request::accounts).filter(|id| id.is_in(ledger.name()));
            let names: Vec<_> = names.filter(|id| is_odd(ledger) || !is_plain(id)).collect();
            if !names.is_empty() {
                let spelt = ledger.spell(Named::Account, &names).await?;
                accounts.extend(names.into_iter().zip(spelt.into_iter().map(Cow::into_owned)));
            }
        }
        let ids = source.spell(Named::Transfer, &column(requests, Request::id)).await?;
        let spell = |(request, id): (&Request, Cow<TransferId>)| {
            let mut request = request.clone();
            *request.idempotency_key.as_mut().unwrap_or(&mut request.transaction_id) = id.into_owned();
            let splits = request.splits.iter_mut().map(|split| &mut split.account_id);
            for account in splits.chain([&mut request.source_account_id, &mut request.target_account_id]) {
                *account = accounts.get(account).cloned().unwrap_or_else(|| account.plain());
            }
            request
        };
        Ok(requests.iter().zip(ids).map(spell).collect())
    }
}
