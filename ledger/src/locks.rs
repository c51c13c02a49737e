//! Finding the accounts that somebody has locked, so that they do not hold up the other rows of a set.

use std::time::{Duration, Instant};

use remit_domain::{AccountId, Books, Broken};

use crate::{Cause, Error, Ledger, column, step::Step};

/// How long an account that was found locked is taken to be so.
const MEMORY: Duration = Duration::from_secs(2);

/// What to do about the rows of a set that have a locked account.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfLocked {
    Wait,
    /// Leave them out, and wait only if no other row is left.
    SkipOrWait,
    Skip,
}

/// A step that is taken for each row of a set.
pub(crate) struct ForEach<'a, Row, T> {
    /// The accounts that it may post to for a row.
    pub accounts: for<'r> fn(&'r Row) -> Vec<&'r AccountId>,
    pub needs: &'a (dyn Fn(&[&'a Row]) -> Step<'a> + Sync),
    pub rule: &'a (dyn Fn(&mut Books, &Row) -> Result<T, Broken> + Sync),
}

impl Ledger {
    /// Answers each row in its place. One that was left out for a locked account has no answer.
    pub(crate) async fn take_past_locks<'a, Row: Sync, T>(
        &self,
        rows: &[&'a Row],
        each: ForEach<'a, Row, T>,
        if_locked: IfLocked,
    ) -> Result<Vec<Option<T>>, Error> {
        let mut has_looked = false;
        loop {
            let skips = if_locked != IfLocked::Wait && self.has_locked();
            let mut is_taken = column(rows, |row| !skips || self.locked((each.accounts)(row)).is_none());
            let are_all_locked = !is_taken.contains(&true);
            let waits = match if_locked {
                IfLocked::Wait => true,
                IfLocked::SkipOrWait => are_all_locked || has_looked || rows.len() == 1,
                IfLocked::Skip if are_all_locked => return Err(self.error(Cause::Locked)),
                IfLocked::Skip => false,
            };
            if are_all_locked {
                is_taken.fill(true);
            }
            let taken =
                Vec::from_iter(rows.iter().zip(is_taken).map(|(row, is_taken)| is_taken.then_some(*row)));
            let set = Vec::from_iter(taken.iter().flatten().copied());
            let rules = |books: &mut Books| {
                taken.iter().map(|row| row.map(|row| (each.rule)(books, row)).transpose()).collect()
            };
            match self.take(&Step { is_brief: !waits, ..(each.needs)(&set) }, &rules).await {
                Err(Error { cause: Cause::Locked, .. }) if !waits && !has_looked => {
                    self.find_locked(&Vec::from_iter(set.iter().flat_map(|row| (each.accounts)(row))))
                        .await?;
                    has_looked = true;
                }
                answers => return answers,
            }
        }
    }

    fn has_locked(&self) -> bool {
        self.locked_accounts.lock().expect("no holder panics").values().any(|seen| seen.elapsed() < MEMORY)
    }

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
