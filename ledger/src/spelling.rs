//! What a name means in a ledger: the name that is stored with those very bytes, or else the one that
//! is stored with the same plain spelling, or else that plain spelling.

use std::{borrow::Cow, collections::HashMap, ops::Deref, str::FromStr};

use remit_domain::{AccountId, Request, TransferId, is_plain, plain};

use crate::{Error, Ledger, Ledgers, column};

/// Each of these has names of its own.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Named {
    Transfer,
    Funding,
    Account,
    Batch,
}

impl Ledger {
    /// Each name as this ledger stores it, or would.
    pub async fn spell<'a, T>(&self, kind: Named, names: &[&'a T]) -> Result<Vec<Cow<'a, T>>, Error>
    where
        T: Clone + FromStr + Deref<Target = str>,
    {
        let mut stored: HashMap<String, Vec<String>> = HashMap::new();
        if self.has_odd_spellings().await? {
            let plains = column(names, |name| plain(name).into_owned());
            let rows = self.transact(async |tx| {
                let query = sqlx::query!(
                    "SELECT plain, stored FROM remit.spellings WHERE kind = $1 AND plain = ANY($2)
                    ORDER BY stored <> plain, stored",
                    <&str>::from(kind),
                    &plains,
                );
                Ok(query.fetch_all(&mut *tx.db).await?)
            });
            rows.await?.into_iter().for_each(|row| stored.entry(row.plain).or_default().push(row.stored));
        }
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

    /// No odd spelling is stored any more, so this is asked once.
    pub(crate) async fn has_odd_spellings(&self) -> Result<bool, Error> {
        let ask = || {
            self.on_connection(async |db, _| {
                let query = sqlx::query_scalar!(r#"SELECT EXISTS (SELECT FROM remit.spellings) AS "any!""#);
                Ok(query.fetch_one(db).await?)
            })
        };
        match self.has_odd_spellings.get() {
            Some(known) => Ok(*known),
            None => ask().await.map(|has| *self.has_odd_spellings.get_or_init(|| has)),
        }
    }
}

impl Ledgers {
    /// The requests with their ids and accounts as the ledgers store them. A target's ledger that
    /// is down holds up only a name that is not plain.
    pub(crate) async fn spell_requests<'a>(
        &self,
        source: &Ledger,
        requests: &'a [Request],
    ) -> Result<Cow<'a, [Request]>, Error> {
        source.has_odd_spellings().await?;
        let is_odd = |ledger: &Ledger| ledger.has_odd_spellings.get() == Some(&true);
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
