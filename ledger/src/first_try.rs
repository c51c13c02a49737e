//! The first try, which needs no workflow.
//!
//! A debit's row is already a durable intent, so the steps are taken here at once, for all the callers
//! who are waiting together. Nothing is retried: a row that does not end or reach a gate is left to
//! Temporal. Each source ledger has a lane for first commits, and each pair of ledgers one for the
//! steps after them, so a ledger that is down delays only its own callers. So does a locked account,
//! whose callers get a lane of their own, or are left to Temporal.

use std::{collections::HashMap, sync::Arc};

use futures::future::BoxFuture;
use remit_domain::{
    Account, AccountId, Action, Books, Debited, Decision, LedgerName, Origin, Request, Step, Transfer,
    TransferId,
};

use crate::{Cause, Error, Ledger, Ledgers, Ruled, gather::Lanes, step};

const BRIEF_TRIES_MAX: u32 = 5;

/// Asks a fraud service once. `None` is a call that could not be made, or that failed.
pub(crate) type FraudCheck = Box<dyn Fn(Transfer) -> BoxFuture<'static, Option<Decision>> + Send + Sync>;

/// Cheap to clone. A caller that stops waiting does not stop the steps.
#[derive(Clone)]
pub struct FirstTry(Arc<Shared>);

/// A ledger, and the locked account in it that these callers wait for, if any.
type Lane = (LedgerName, Option<AccountId>);

struct Shared {
    ledgers: Arc<Ledgers>,
    finding: Lanes<LedgerName, TransferId, Result<Option<Transfer>, Error>>,
    starting: Lanes<Lane, Arc<Start>, Result<Started, Error>>,
    /// By source, target and step.
    advancing: Lanes<(LedgerName, LedgerName, Step), Transfer, Transfer>,
}

/// A call's first commit.
#[expect(clippy::large_enum_variant, reason = "each is behind an Arc")]
enum Start {
    /// With the splits' accounts that are in the target's ledger.
    Debit(Request, Origin, HashMap<AccountId, Account>),
    Decide(Transfer, Decision),
}

enum Started {
    Debited(Debited),
    Ruled(Ruled),
}

impl Ledgers {
    /// Has every first try on these ledgers check fraud with this. It comes later than the ledgers,
    /// because it needs them itself.
    pub fn check_first_tries_with(&self, check: FraudCheck) {
        assert!(self.fraud_check.set(check).is_ok(), "a worker has one fraud service");
    }
}

impl FirstTry {
    pub fn new(ledgers: Arc<Ledgers>) -> Self {
        let (finding, starting, advancing) = Default::default();
        Self(Arc::new(Shared { ledgers, finding, starting, advancing }))
    }

    /// Takes the steps of a row that has just been debited or decided.
    pub async fn carry(&self, row: Transfer) -> Transfer {
        if !needs_a_step(&row) {
            return row;
        }
        let this = self.clone();
        tokio::spawn(async move { this.advance(row).await }).await.expect("the steps do not panic")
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

    /// After an error it is unknown whether there is a row.
    pub async fn debit(&self, request: Request, origin: Origin) -> Result<Debited, Error> {
        let ledgers = &self.0.ledgers;
        let source = ledgers.get(&request.ledger())?;
        // What needs the target's ledger is done before the lane, which must not wait for it.
        let request = match ledgers.spell_requests(source, std::slice::from_ref(&request)).await? {
            std::borrow::Cow::Owned(mut spelt) => spelt.remove(0),
            std::borrow::Cow::Borrowed(_) => request,
        };
        let far = ledgers.far_accounts(std::slice::from_ref(&request)).await;
        match self.start(source, Start::Debit(request, origin, far)).await? {
            Started::Debited(debited) => Ok(debited),
            Started::Ruled(_) => unreachable!("a debit is answered as one"),
        }
    }

    /// `row` is as the caller has just read it.
    pub async fn decide(&self, row: &Transfer, decision: Decision) -> Result<Ruled, Error> {
        let source = self.0.ledgers.get(&row.request.ledger())?;
        if row.batch.is_some()
            && let Err(refusal) = source.bar_batch_senders(&[(row.request.id(), &decision)]).await?.remove(0)
        {
            return Ok((row.clone(), Err(refusal)));
        }
        match self.start(source, Start::Decide(row.clone(), decision)).await? {
            Started::Ruled(ruled) => Ok(ruled),
            Started::Debited(_) => unreachable!("a decision is answered as one"),
        }
    }

    async fn start(&self, source: &Ledger, start: Start) -> Result<Started, Error> {
        let (start, mut brief_tries) = (Arc::new(start), 0..BRIEF_TRIES_MAX);
        loop {
            // After its brief tries it waits aside anyway, since what is locked may be no account.
            let payer = brief_tries.next().is_none().then_some(&start.request().source_account_id);
            let aside = source.locked(start.accounts()).or(payer).cloned();
            let (ledgers, name, is_brief) = (self.0.ledgers.clone(), source.name.clone(), aside.is_none());
            let serve = move |starts: Vec<Arc<Start>>| {
                let (ledgers, name) = (ledgers.clone(), name.clone());
                async move {
                    each(
                        starts.len(),
                        async { start_all(ledgers.get(&name)?, &starts, is_brief).await }.await,
                    )
                }
            };
            match self.0.starting.join((source.name.clone(), aside), start.clone(), serve).await {
                Err(Error { cause: Cause::Locked, .. }) if is_brief => {}
                answer => return answer,
            }
        }
    }

    /// A row whose id has been sent again may be old, and past its deadline.
    async fn expire(&self, row: &Transfer) -> Result<Option<Transfer>, Error> {
        let glance = self.0.ledgers.get(&row.request.ledger())?.glance();
        if glance.is_some_and(|glance| row.progress.expires_at(&row.request).is_none_or(|at| glance.now < at))
        {
            return Ok(None);
        }
        Ok(Some(self.decide(row, Decision::automatic(Action::Expire, "")).await?.0))
    }

    /// A row that gets no verdict, or whose verdict is not stored, is left to Temporal.
    async fn check_fraud(&self, row: Transfer) -> Transfer {
        let is_to_check = row.progress.is_direct && row.progress.is_by_url(Step::CheckFraud);
        let Some(check) = self.0.ledgers.fraud_check.get().filter(|_| is_to_check) else { return row };
        let Some(verdict) = check(row.clone()).await else { return row };
        self.decide(&row, verdict).await.map_or(row, |(checked, _)| checked)
    }

    async fn advance(&self, row: Transfer) -> Transfer {
        // Without a fresh look at the clock, it is left to Temporal.
        let row = match self.expire(&row).await {
            Ok(expired) => self.check_fraud(expired.unwrap_or(row)).await,
            Err(_) => return row,
        };
        let (step, ledgers) = (row.progress.step(), self.0.ledgers.clone());
        if !needs_a_step(&row) {
            return row;
        }
        let (source, target) = (row.request.ledger(), row.request.target_account_id.ledger());
        let key = (source.clone(), target, step);
        let serve = move |rows: Vec<Transfer>| {
            let (ledgers, source) = (ledgers.clone(), source.clone());
            async move { ledgers.advance(ledgers.get(&source).expect("it holds these rows"), rows, None).await }
        };
        self.0.advancing.join(key, row, serve).await
    }
}

impl Start {
    fn request(&self) -> &Request {
        match self {
            Self::Debit(request, ..) | Self::Decide(Transfer { request, .. }, _) => request,
        }
    }

    /// The accounts that it may post to.
    fn accounts(&self) -> impl Iterator<Item = &AccountId> {
        let posts = match self {
            Self::Debit(..) => true,
            Self::Decide(row, decision) => decision.part.is_some() || row.progress.sending().is_some(),
        };
        self.request().debited_accounts().filter(move |_| posts)
    }
}

async fn start_all(source: &Ledger, starts: &[Arc<Start>], is_brief: bool) -> Result<Vec<Started>, Error> {
    let mut step = step::Step { is_brief, ..step::Step::default() };
    for start in starts {
        step.accounts.extend(start.accounts());
        match &**start {
            Start::Debit(request, ..) => step.new_ids.push(request.id()),
            Start::Decide(row, _) => step.seen.push(row),
        }
    }
    let policy = &source.options.policy;
    let rule = |books: &mut Books, start: &Start| match start {
        Start::Debit(request, origin, far) => books.debit(request, origin, policy, far).map(Started::Debited),
        Start::Decide(row, decision) => {
            books.decide(row.request.id(), decision, &policy.review).map(Started::Ruled)
        }
    };
    let started = source
        .take(&step, &|books: &mut Books| starts.iter().map(|start| rule(books, start)).collect())
        .await;
    if matches!(started, Err(Error { cause: Cause::Locked, .. })) {
        source.find_locked(&step.accounts).await?;
    }
    started
}

/// A set's error is each of its callers'.
fn each<T>(count: usize, answers: Result<Vec<T>, Error>) -> Vec<Result<T, Error>> {
    match answers {
        Ok(answers) => answers.into_iter().map(Ok).collect(),
        Err(error) => (0..count).map(|_| Err(error.clone())).collect(),
    }
}

/// A row with a workflow of its own is left to it.
fn needs_a_step(row: &Transfer) -> bool {
    row.progress.is_direct && row.progress.ended_at.is_none() && !row.progress.step().rests()
}
