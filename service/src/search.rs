//! One text, looked for as everything that it could name. Each lookup is by index.

use futures::future::join_all;
use remit_domain::{AccountId, BatchId, Metadata, State, TransferId, plain};
use remit_ledger::Ledger;

use crate::{AccountView, Caller, Permission, Result, Service};

const ACCOUNTS_MAX: u32 = 10;

#[derive(Debug, Default)]
pub struct Matches {
    pub transfers: Vec<State>,
    pub batches: Vec<BatchId>,
    /// The first few of each ledger whose names start with the text.
    pub accounts: Vec<AccountView>,
    /// Pairs to list transfers by.
    pub metadata: Vec<Metadata>,
    /// The ledgers that could not be searched.
    pub outages: Vec<String>,
}

impl Service {
    pub async fn look_for(&self, caller: &Caller, text: &str) -> Result<Matches> {
        caller.require(Permission::Read)?;
        let (text, mut all) = (text.trim(), Matches::default());
        all.metadata.extend(Metadata::parse([text]));
        for found in join_all(self.ledgers()?.iter().map(|ledger| look_in(ledger, text))).await {
            let found = found
                .unwrap_or_else(|outage| Matches { outages: vec![outage.to_string()], ..Matches::default() });
            all.transfers.extend(found.transfers);
            all.batches.extend(found.batches);
            all.accounts.extend(found.accounts);
            all.metadata.extend(found.metadata);
            all.outages.extend(found.outages);
        }
        all.batches.dedup();
        all.metadata.sort_by_cached_key(ToString::to_string);
        all.metadata.dedup();
        Ok(all)
    }
}

async fn look_in(ledger: &Ledger, text: &str) -> Result<Matches, remit_ledger::Error> {
    let is_here = |(prefix, _): &(&str, &str)| prefix.eq_ignore_ascii_case(ledger.name());
    let without_prefix = text.split_once(':').filter(is_here).map(|(_, name)| name);
    let ids: Vec<TransferId> = [text].into_iter().chain(without_prefix).flat_map(str::parse).collect();
    let transfers =
        ledger.find(&Vec::from_iter(&ids)).await?.into_iter().flatten().map(State::from).collect();
    let mut found = Matches { transfers, ..Matches::default() };
    if let Ok(start) = AccountId::new(ledger.name(), without_prefix.unwrap_or(text)) {
        found.accounts = ledger.accounts_like(&start, ACCOUNTS_MAX).await?;
    }
    if let Ok(batch) = text.parse()
        && ledger.lane(&batch).await?.is_some()
    {
        found.batches.push(batch);
    }
    let pair = |key: String| Metadata::new([(key, text.into())]);
    // What cannot be a value cannot be asked of the database either.
    if pair("key".into()).is_ok() {
        found.metadata = ledger.metadata_keys_of(&plain(text)).await?.into_iter().flat_map(pair).collect();
    }
    Ok(found)
}
