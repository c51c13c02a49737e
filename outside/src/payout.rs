//! Sending payouts, and asking a bank to stop or confirm them.

use std::time::Duration;

use backon::Retryable;
use chrono::Utc;
use remit_domain::{
    Action, CLAIM_RENEWAL, Decision, FENCE_ATTEMPTS, LedgerName, PayoutOrder, Step, Transfer,
};
use tokio::time::{Instant, sleep};

use crate::{
    Error, Outside,
    service::{Service, Turn, pauses, timeout},
    set::Set,
};

/// Short, because a row keeps its turn while its claim is stored.
const GATHERING: Duration = Duration::from_millis(2);

impl Outside {
    /// Claims and sends each payout, which all go to one rail. A row is claimed only when a call is
    /// free for it, so that a crash leaves few in doubt and a stop leaves none queued. A repeat with
    /// the same `token` sends its unanswered rows again.
    pub async fn send_payouts(
        &self,
        source: &LedgerName,
        rows: Vec<Transfer>,
        token: &str,
        workflow: Option<&str>,
    ) -> Result<Vec<Transfer>, Error> {
        let Some(bank) = self.bank(&rows)? else { return Ok(rows) };
        let set = &Set::new(self.ledgers.get(source)?, workflow, Step::SendPayout, GATHERING, rows);
        let wanted = |row: &Transfer| {
            row.progress.is_by_url(Step::SendPayout)
                || (row.progress.is_by_url(Step::FencePayout) && row.progress.may_send(token, Utc::now()))
        };
        let pay = |row: Transfer, turn: Turn| async move {
            let claim = || set.decide(&row, Decision::automatic(Action::Send { token: token.into() }, ""));
            let renewing = async {
                loop {
                    sleep(CLAIM_RENEWAL).await;
                    claim().await;
                }
            };
            let outcome = tokio::select! {
                outcome = send(bank, token, claim) => outcome,
                never = renewing => never,
            };
            drop(turn);
            if let Some(outcome) = outcome {
                set.decide(&row, outcome).await;
            }
        };
        Ok(set.run(wanted, |_| bank.turn(), pay).await?)
    }

    /// Asks once about each payout whose outcome is unknown, and stores what the bank can say.
    pub async fn fence_payouts(
        &self,
        source: &LedgerName,
        rows: Vec<Transfer>,
        workflow: Option<&str>,
    ) -> Result<Vec<Transfer>, Error> {
        let Some(bank) = self.bank(&rows)? else { return Ok(rows) };
        let set = &Set::new(self.ledgers.get(source)?, workflow, Step::FencePayout, GATHERING, rows);
        let ask = |row: Transfer, turn: Turn| async move {
            let order = PayoutOrder::new(&row.request, &row.progress);
            let asking = || bank.call(Some("fence"), &order, Instant::now() + timeout(&row));
            let reply = asking.retry(pauses().take(FENCE_ATTEMPTS as usize - 1)).await;
            drop(turn);
            let reply = reply
                .inspect_err(|why| tracing::warn!(key = order.key, "the bank could not be asked: {why}"));
            if let Some(outcome) = reply.ok().and_then(|reply| Decision::payout_outcome(&reply)) {
                set.decide(&row, outcome).await;
            }
        };
        Ok(set.run(|row| row.progress.is_by_url(Step::FencePayout), |_| bank.turn(), ask).await?)
    }

    fn bank(&self, rows: &[Transfer]) -> Result<Option<&Service>, Error> {
        let rail = rows.first().map(|row| row.request.target_account_id.ledger());
        rail.map(|rail| self.rails.get(&rail).ok_or_else(|| Error::NoUrl(format!("rails.{rail}"))))
            .transpose()
    }
}

/// Each call follows a commit that shows the row as this sender's, and not stopped.
async fn send<F>(bank: &Service, token: &str, claim: impl Fn() -> F) -> Option<Decision>
where
    F: Future<Output = Transfer>,
{
    for pause in pauses() {
        let row = Some(claim().await).filter(|row| row.progress.may_send(token, Utc::now()))?;
        let order = PayoutOrder::new(&row.request, &row.progress);
        let time_left = || (order.send_before - Utc::now()).to_std().unwrap_or_default();
        match bank.call(Some("send"), &order, Instant::now() + timeout(&row).min(time_left())).await {
            Ok(reply) => return Decision::payout_outcome(&reply),
            Err(why) => tracing::warn!(key = order.key, "a payout's outcome is unknown so far: {why}"),
        }
        sleep(pause.min(time_left())).await;
    }
    None
}
