//! Writing a transfer's row: by its debit, or by the fence that keeps a debit from ever happening.
//!
//! The row's key decides between the two. Locking a missing row would lock nothing, so both
//! insert, and the loser starts again and finds the winner's answer.

use std::collections::HashMap;

use remit_domain::{Account, AccountId, Books, Broken, Debited, Decision, LedgerName, Origin, Request};

use crate::{
    Cause, Error, Ledger, Ledgers, column,
    locks::{ForEach, IfLocked},
    step::Step,
};

impl Ledgers {
    /// Debits each new request in order. A known id gets its stored row.
    pub async fn debit(
        &self,
        source: &LedgerName,
        requests: &[Request],
        origin: &Origin,
    ) -> Result<Vec<Debited>, Error> {
        let answers = self.debit_each(source, requests, origin, IfLocked::Wait).await?;
        Ok(answers.into_iter().map(|answer| answer.expect("none is left out")).collect())
    }

    /// The same, but a request whose account somebody has locked gets no answer, unless all are so.
    pub async fn debit_past_locks(
        &self,
        source: &LedgerName,
        requests: &[Request],
        origin: &Origin,
    ) -> Result<Vec<Option<Debited>>, Error> {
        self.debit_each(source, requests, origin, IfLocked::SkipOrWait).await
    }

    async fn debit_each(
        &self,
        source: &LedgerName,
        requests: &[Request],
        origin: &Origin,
        if_locked: IfLocked,
    ) -> Result<Vec<Option<Debited>>, Error> {
        let source = self.source_of(source, requests)?;
        let requests = self.spell_requests(source, requests).await?;
        let far = self.far_accounts(&requests).await;
        let debit = ForEach {
            accounts: |request: &Request| request.debited_accounts().collect(),
            needs: &|requests| Step { workflow: origin.workflow.as_deref(), ..debiting(requests) },
            rule: &|books, request| books.debit(request, origin, &source.options.policy, &far),
        };
        source.take_past_locks(&Vec::from_iter(&*requests), debit, if_locked).await
    }

    /// Fences each debit that has not answered. A known id gets its stored row.
    pub async fn fence_debit(
        &self,
        source: &LedgerName,
        requests: &[Request],
        origin: &Origin,
        decision: &Decision,
    ) -> Result<Vec<Debited>, Error> {
        let source = self.source_of(source, requests)?;
        let requests = self.spell_requests(source, requests).await?;
        let step = Step { new_ids: column(&*requests, Request::id), ..Step::default() };
        let rules =
            |books: &mut Books| requests.iter().map(|it| books.fence_debit(it, origin, decision)).collect();
        source.take(&step, &rules).await
    }

    /// What [`Ledgers::debit`] would answer now, and whether the row is stored already. It writes nothing.
    pub async fn rehearse_debit(&self, request: &Request, origin: &Origin) -> Result<(Debited, bool), Error> {
        let source = self.get(&request.ledger())?;
        let requests = self.spell_requests(source, std::slice::from_ref(request)).await?;
        let far = self.far_accounts(&requests).await;
        let rules = |books: &mut Books| -> Result<_, Broken> {
            let is_stored = books.stored(requests[0].id()).is_some();
            Ok((books.debit(&requests[0], origin, &source.options.policy, &far)?, is_stored))
        };
        source.rehearse_step(&debiting(&Vec::from_iter(&*requests)), &rules).await
    }

    /// The splits' accounts that are outside the source's ledger, as far as they can be read. One
    /// in another currency is then refused before money moves; otherwise its slot refuses it.
    pub(crate) async fn far_accounts(&self, requests: &[Request]) -> HashMap<AccountId, Account> {
        let mut found = HashMap::new();
        for ledger in self.iter() {
            let splits = requests
                .iter()
                .filter(|it| !it.source_account_id.is_in(ledger.name()))
                .flat_map(|it| &it.splits);
            let names: Vec<_> =
                splits.map(|split| &split.account_id).filter(|id| id.is_in(ledger.name())).collect();
            if !names.is_empty() {
                found.extend(
                    ledger.read_accounts(names).await.into_iter().flatten().map(|it| (it.id.clone(), it)),
                );
            }
        }
        found
    }

    fn source_of(&self, name: &LedgerName, requests: &[Request]) -> Result<&Ledger, Error> {
        let source = self.get(name)?;
        match requests.iter().find(|request| !request.source_account_id.is_in(name)) {
            Some(stray) => {
                Err(source.error(Cause::Fault(format!("{} is in another ledger", stray.source_account_id))))
            }
            None => Ok(source),
        }
    }
}

fn debiting<'a>(requests: &[&'a Request]) -> Step<'a> {
    let accounts = requests.iter().flat_map(|request| request.debited_accounts()).collect();
    Step { accounts, new_ids: requests.iter().map(|request| request.id()).collect(), ..Step::default() }
}
