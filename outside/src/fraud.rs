//! Asking the fraud service, for a set of rows or within a first try.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use backon::Retryable;
use remit_domain::{
    CLAIM_RENEWAL, CLAIM_TIME, Decision, LATE_VERDICT_TIME, LedgerName, Request, Step, Transfer,
};
use remit_ledger::{LEDGER_STEPS, Ledgers};
use tokio::{
    sync::Notify,
    time::{self, Instant, sleep, timeout_at},
};

use crate::{
    Error, Outside,
    service::{Service, Turn, pauses, timeout},
    set::Set,
};

const GATHERING: Duration = Duration::from_millis(10);
/// How long a row that has its verdict waits for the rest of its set.
const MEANWHILE: Duration = Duration::from_secs(1);
/// A backlog belongs in the ledger and in Temporal, not in the API's memory.
const FIRST_TURN_WAIT_MAX: Duration = Duration::from_secs(2);
/// With the wait for a turn, this is sooner than a first try's row is due.
const FIRST_HOLD: Duration = Duration::from_secs(5);

impl Outside {
    /// Stores a verdict for each row that awaits one from behind the URL. If that takes long, rows
    /// are credited or refunded meanwhile.
    pub async fn check_fraud(
        &self,
        source: &LedgerName,
        rows: Vec<Transfer>,
        workflow: Option<&str>,
    ) -> Result<Vec<Transfer>, Error> {
        let service = self.fraud.as_ref().ok_or_else(|| Error::NoUrl("fraud".into()))?;
        let (ledger, began) = (self.ledgers.get(source)?, Instant::now());
        let set = &Set::new(ledger, workflow, Step::CheckFraud, GATHERING, rows);
        let turn = |row: &Transfer| service.turn_unless_silent(began, timeout(row));
        let (movable, has_ended) = (&Mutex::new(Vec::new()), Notify::new());
        let check = |row: Transfer, turn: Option<Turn>| async move {
            let verdict = match turn {
                Some(turn) => self.verdict(service, &row, turn, pauses()).await.unwrap_or_else(|why| {
                    Decision::unavailable(format!("the fraud service could not be asked: {why}"))
                }),
                None => Decision::no_verdict(),
            };
            let row = set.decide(&row, verdict).await;
            if LEDGER_STEPS.contains(&row.progress.step()) {
                movable.lock().expect("no holder panics").push(row);
            }
        };
        let checking = async {
            let rows = set.run(|row| row.progress.is_by_url(Step::CheckFraud), turn, check).await;
            has_ended.notify_one();
            rows
        };
        let meanwhile = async {
            while time::timeout(MEANWHILE, has_ended.notified()).await.is_err() {
                let rows = std::mem::take(&mut *movable.lock().expect("no holder panics"));
                self.ledgers.advance(ledger, rows, workflow).await;
            }
        };
        Ok(tokio::join!(checking, meanwhile).0?)
    }

    /// Has the first tries on its ledgers ask the fraud service, if that is behind a URL.
    pub fn serve_first_tries(self: &Arc<Self>) {
        let this = self.clone();
        self.ledgers.check_first_tries_with(Box::new(move |row| Box::pin(this.clone().first_verdict(row))));
    }

    /// One call, since all retrying is Temporal's.
    async fn first_verdict(self: Arc<Self>, row: Transfer) -> Option<Decision> {
        let (service, ledger) = (self.fraud.as_ref()?, self.ledgers.get(&row.request.ledger()).ok()?);
        let turn = time::timeout(FIRST_TURN_WAIT_MAX, service.turn()).await.ok()?;
        let holding = async {
            sleep(FIRST_HOLD).await;
            loop {
                ledger.postpone(&[row.request.id()], CLAIM_TIME).await.ok();
                sleep(CLAIM_RENEWAL).await;
            }
        };
        tokio::select! {
            verdict = self.verdict(service, &row, turn, std::iter::empty()) => verdict.ok(),
            never = holding => never,
        }
    }

    /// Calls again after each of the `pauses`, until the row's timeout. The error is the last call's.
    async fn verdict(
        &self,
        service: &Arc<Service>,
        row: &Transfer,
        turn: Turn,
        pauses: impl Iterator<Item = Duration> + Send + 'static,
    ) -> Result<Decision, String> {
        let give_up_at = Instant::now() + timeout(row);
        let mut asking = Box::pin(ask(service.clone(), row.request.clone(), turn, pauses, give_up_at));
        timeout_at(give_up_at, &mut asking).await.unwrap_or_else(|_| {
            tokio::spawn(hear_late(self.ledgers.clone(), row.request.clone(), asking));
            Ok(Decision::no_verdict())
        })
    }
}

async fn ask(
    service: Arc<Service>,
    request: Request,
    mut turn: Turn,
    mut pauses: impl Iterator<Item = Duration>,
    give_up_at: Instant,
) -> Result<Decision, String> {
    loop {
        let why = match service.call(None, &request, give_up_at + LATE_VERDICT_TIME).await {
            Ok(reply) => return Ok(Decision::verdict(&reply)),
            Err(why) => why,
        };
        // A request that the service always fails on must not keep the others from it.
        drop(turn);
        let Some(pause) = pauses.next().filter(|pause| Instant::now() + *pause < give_up_at) else {
            return Err(why);
        };
        sleep(pause).await;
        turn = timeout_at(give_up_at, service.turn()).await.map_err(|_| why)?;
    }
}

/// The row has gone to review, where a denial still stops it. Recovery then refunds it.
async fn hear_late(
    ledgers: Arc<Ledgers>,
    request: Request,
    asking: impl Future<Output = Result<Decision, String>>,
) {
    let Some(denial) = asking.await.ok().filter(|verdict| verdict.action.is_denial()) else { return };
    let id = request.id();
    let store = || async {
        let ledger = ledgers.get(&request.ledger())?;
        ledger.decide_each(&[(id, &denial)], None).await?;
        ledger.postpone(&[id], Duration::ZERO).await
    };
    let warn = |error: &remit_ledger::Error, _| tracing::warn!(transaction_id = %id, "a late denial is not stored yet: {error}");
    store.retry(pauses()).notify(warn).await.ok();
}
