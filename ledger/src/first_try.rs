//! The first try, which needs no workflow.
//!
//! A debit's row is already a durable intent, so the steps are taken here at once, for all the callers
//! who are waiting together. Nothing is retried: a row that does not end or reach a gate is left to
//! Temporal. Each source ledger has a lane for first commits, and each pair of ledgers one for the
//! steps after them, so a ledger that is down delays only its own callers. So does a locked account,
//! whose callers get a lane of their own.

use std::{collections::HashMap, sync::Arc};

use remit_domain::{
    Account, AccountId, Books, Debited, Decision, LedgerName, Origin, Request, Step, Transfer, TransferId,
};

use crate::{
    Cause, Error, Ledger, Ledgers, Ruled, debit::debiting, gather::Lanes, slots::slot_accounts, step,
};

const BRIEF_TRIES_MAX: u32 = 5;

/// Cheap to clone. A caller that stops waiting does not stop the steps.
#[derive(Clone)]
pub struct FirstTry(Arc<Shared>);

/// A ledger, and the locked account in it that these callers wait for, if any.
type Lane = (LedgerName, Option<AccountId>);

struct Shared {
    ledgers: Arc<Ledgers>,
    finding: Lanes<LedgerName, TransferId, Result<Option<Transfer>, Error>>,
    debiting: Lanes<Lane, Arc<Debit>, Result<Debited, Error>>,
    deciding: Lanes<Lane, (TransferId, Decision), Result<Ruled, Error>>,
    advancing: Lanes<(Lane, LedgerName, Step), Transfer, Transfer>,
}

struct Debit {
    request: Request,
    origin: Origin,
    far: HashMap<AccountId, Account>,
}

impl FirstTry {
    pub fn new(ledgers: Arc<Ledgers>) -> Self {
        let (finding, debiting, deciding, advancing) = Default::default();
        Self(Arc::new(Shared { ledgers, finding, debiting, deciding, advancing }))
    }

    /// Debits, and takes the steps that follow. After an error it is unknown whether there is a row.
    pub async fn send(&self, request: Request, origin: Origin) -> Result<Debited, Error> {
        let this = self.clone();
        to_the_end(async move {
            Ok(match this.debit(request, origin).await? {
                Ok(row) => Ok(this.advance(row).await),
                conflict => conflict,
            })
        })
        .await
    }

    /// Stores a decision about `row`, and takes the steps that follow.
    pub async fn decide(&self, row: &Transfer, decision: Decision) -> Result<Ruled, Error> {
        let (this, row) = (self.clone(), row.clone());
        to_the_end(async move {
            let (row, ruling) = this.store_decision(&row, decision).await?;
            Ok((this.advance(row).await, ruling))
        })
        .await
    }

    /// Takes the steps of a row that has just been written, such as a reversal's.
    pub async fn carry(&self, row: Transfer) -> Transfer {
        let this = self.clone();
        to_the_end(async move { this.advance(row).await }).await
    }

    /// The row as it is now.
    pub async fn find(&self, ledger: &LedgerName, id: TransferId) -> Result<Option<Transfer>, Error> {
        let (ledgers, name) = (self.0.ledgers.clone(), ledger.clone());
        let serve = move |ids: Vec<TransferId>| {
            let (ledgers, name) = (ledgers.clone(), name.clone());
            async move { each(ids.len(), async { ledgers.get(&name)?.find(&Vec::from_iter(&ids)).await }.await) }
        };
        self.0.finding.join(ledger.clone(), id, serve).await
    }

    /// Only the debit, for a transfer that a workflow is to carry on.
    pub async fn debit(&self, request: Request, origin: Origin) -> Result<Debited, Error> {
        let ledgers = &self.0.ledgers;
        let source = ledgers.get(&request.ledger())?;
        // What needs the target's ledger is done before the lane, which must not wait for it.
        let request = match ledgers.spell_requests(source, std::slice::from_ref(&request)).await? {
            std::borrow::Cow::Owned(mut spelt) => spelt.remove(0),
            std::borrow::Cow::Borrowed(_) => request,
        };
        let far = ledgers.far_accounts(std::slice::from_ref(&request)).await;
        let debit = Arc::new(Debit { request, origin, far });
        let mut brief_tries = 0..BRIEF_TRIES_MAX;
        loop {
            // After its brief tries it waits aside anyway, since what is locked may be no account.
            let locked = source.locked(debit.request.debited_accounts());
            let aside =
                locked.or(brief_tries.next().is_none().then_some(&debit.request.source_account_id)).cloned();
            let (ledgers, name, is_brief) = (ledgers.clone(), source.name.clone(), aside.is_none());
            let serve = move |debits: Vec<Arc<Debit>>| {
                let (ledgers, name) = (ledgers.clone(), name.clone());
                async move {
                    each(
                        debits.len(),
                        async { debit_all(ledgers.get(&name)?, &debits, is_brief).await }.await,
                    )
                }
            };
            match self.0.debiting.join((source.name.clone(), aside), debit.clone(), serve).await {
                Err(Error { cause: Cause::Locked, .. }) if is_brief => {}
                answer => return answer,
            }
        }
    }

    /// Only the decision. One that may post to the payer waits for that account in a lane of its own.
    pub async fn store_decision(&self, row: &Transfer, decision: Decision) -> Result<Ruled, Error> {
        let (ledgers, name) = (self.0.ledgers.clone(), row.request.ledger());
        let payer = ledgers.get(&name)?.locked([&row.request.source_account_id]).cloned();
        let key = (name.clone(), payer);
        let serve = move |jobs: Vec<(TransferId, Decision)>| {
            let (ledgers, name) = (ledgers.clone(), name.clone());
            async move {
                let decisions: Vec<_> = jobs.iter().map(|(id, decision)| (id, decision)).collect();
                each(jobs.len(), async { ledgers.get(&name)?.decide_each(&decisions, None).await }.await)
            }
        };
        self.0.deciding.join(key, (row.request.id().clone(), decision), serve).await
    }

    async fn advance(&self, row: Transfer) -> Transfer {
        let (step, ledgers) = (row.progress.step(), self.0.ledgers.clone());
        // A row with a workflow of its own is left to it.
        if !row.progress.is_direct || step == Step::Done || step.rests() {
            return row;
        }
        let (source, target) = (row.request.ledger(), row.request.target_account_id.ledger());
        let locked = ledgers.get(&target).ok().and_then(|target| target.locked(slot_accounts(&row))).cloned();
        let key = ((target, locked), source.clone(), step);
        let serve = move |rows: Vec<Transfer>| {
            let (ledgers, source) = (ledgers.clone(), source.clone());
            async move { ledgers.advance(ledgers.get(&source).expect("it holds these rows"), rows, None).await }
        };
        self.0.advancing.join(key, row, serve).await
    }
}

async fn debit_all(source: &Ledger, debits: &[Arc<Debit>], is_brief: bool) -> Result<Vec<Debited>, Error> {
    let step = step::Step { is_brief, ..debiting(debits.iter().map(|debit| &debit.request)) };
    let policy = &source.options.policy;
    let rules = |books: &mut Books| {
        debits.iter().map(|it| books.debit(&it.request, &it.origin, policy, &it.far)).collect()
    };
    let debited = source.take(&step, &rules).await;
    if matches!(debited, Err(Error { cause: Cause::Locked, .. })) {
        source.find_locked(&step.accounts).await?;
    }
    debited
}

/// A set's error is each of its callers'.
fn each<T>(count: usize, answers: Result<Vec<T>, Error>) -> Vec<Result<T, Error>> {
    match answers {
        Ok(answers) => answers.into_iter().map(Ok).collect(),
        Err(error) => (0..count).map(|_| Err(error.clone())).collect(),
    }
}

async fn to_the_end<T: Send + 'static>(steps: impl Future<Output = T> + Send + 'static) -> T {
    tokio::spawn(steps).await.expect("the steps do not panic")
}
