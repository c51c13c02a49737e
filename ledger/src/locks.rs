//! Finding the accounts that somebody has locked, so that they do not hold up the other rows of a set.

use std::time::{Duration, Instant};

use remit_domain::AccountId;

use crate::{Error, Ledger, column};

/// How long an account that was found locked is taken to be so.
const MEMORY: Duration = Duration::from_secs(2);

impl Ledger {
    /// The first of these accounts that was found locked a moment ago.
    pub(crate) fn locked<'a>(
        &self,
        accounts: impl IntoIterator<Item = &'a AccountId>,
    ) -> Option<&'a AccountId> {
        let locked = self.locked_accounts.lock().expect("no holder panics");
        accounts.into_iter().find(|id| locked.get(*id).is_some_and(|seen| seen.elapsed() < MEMORY))
    }

    pub(crate) async fn find_locked(&self, accounts: &[&AccountId]) -> Result<(), Error> {
        let names = column(accounts, |id| id.to_string());
        let found = self.transact(async |tx| {
            let query = sqlx::query_scalar!(
                r#"SELECT id AS "id!" FROM remit.accounts WHERE id = ANY($1) EXCEPT
                (SELECT id FROM (SELECT id FROM remit.accounts WHERE id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED) free)"#,
                &names
            );
            query.fetch_all(&mut *tx.db).await?.into_iter().map(|id| Ok((id.try_into()?, Instant::now()))).collect()
        });
        let found: Vec<(AccountId, Instant)> = found.await?;
        let mut locked = self.locked_accounts.lock().expect("no holder panics");
        locked.retain(|_, seen| seen.elapsed() < MEMORY);
        locked.extend(found);
        Ok(())
    }
}
