//! The first answer: the debit is applied with its gates, rejected, or fenced.

use std::time::Duration;

use crate::{
    Account, Action, Answer, BatchId, Controls, Decision, Gate, Payout, Policy, Progress, Reason, Request,
    ReviewReason, Stop, Time, Transfer,
};

/// How long a fraud check may wait for a run to ask, beyond the service's own timeout.
const FRAUD_BACKLOG_MAX: Duration = Duration::from_secs(3600);

impl Transfer {
    /// Decides a new request. The caller posts the money exactly when the debit is applied.
    pub fn debit(
        request: Request,
        batch: Option<BatchId>,
        source: Option<&Account>,
        policy: &Policy,
        now: Time,
    ) -> Self {
        if let Err(reason) = admit(&request, source, policy, now) {
            return Self::refused(request, batch, Answer::Rejected, reason, now);
        }
        let payout = policy.rails.get(&request.target_account_id.ledger()).map(|rail| Payout {
            task_queue: rail.task_queue.clone(),
            key_lifetime_seconds: rail.key_lifetime.as_secs(),
            sending: None,
            reference: None,
            contradicted: false,
        });
        let mut transfer = Self::new(request, batch, Answer::Applied, now);
        transfer.progress.controls.gates = gates(&transfer.request, policy, now);
        transfer.progress.controls.payout = payout.map(Box::new);
        transfer.review_if_flagged(&policy.review, now);
        transfer
    }

    /// Takes the place of a debit that has not answered, so that it never will.
    pub fn fenced(request: Request, batch: Option<BatchId>, decision: &Decision, now: Time) -> Self {
        let reason = match decision.action {
            Action::Cancel => Reason::Cancelled,
            _ => Reason::DeadlineExceeded,
        };
        let mut transfer = Self::refused(request, batch, Answer::Fenced, reason, now);
        transfer.record(decision.clone(), now);
        transfer
    }

    fn refused(request: Request, batch: Option<BatchId>, debit: Answer, reason: Reason, now: Time) -> Self {
        let mut transfer = Self::new(request, batch, debit, now);
        transfer.progress.stop = Some(Stop { reason, at: now });
        transfer.end(now);
        transfer
    }

    fn new(request: Request, batch: Option<BatchId>, debit: Answer, now: Time) -> Self {
        let progress = Progress {
            debit,
            created_at: now,
            attempt: 0,
            slot: None,
            stop: None,
            ended_at: None,
            controls: Controls::default(),
        };
        Self { request, batch, progress }
    }
}

fn admit(request: &Request, source: Option<&Account>, policy: &Policy, now: Time) -> Result<(), Reason> {
    let target = request.target_account_id.ledger();
    if !policy.ledgers.contains(&target) && !policy.rails.contains_key(&target) {
        return Err(Reason::UnknownLedger);
    }
    let source = source.ok_or(Reason::UnknownAccount)?;
    source.may_pay(request.amount)?;
    let limits = policy.limits.get(&request.amount.currency()).copied().unwrap_or_default();
    let minor = request.amount.minor();
    if limits.refuse_above_minor.is_some_and(|limit| minor > limit) {
        return Err(Reason::AmountLimit);
    }
    if limits.daily_total_minor.is_some_and(|limit| source.sent_minor_on(now) > limit - minor) {
        return Err(Reason::DailyLimit);
    }
    Ok(())
}

/// In the order in which they are shown. The fraud check comes first, so that whoever approves a
/// review has seen its verdict.
fn gates(request: &Request, policy: &Policy, now: Time) -> Vec<Gate> {
    let amount = request.amount;
    let fraud = policy.fraud.as_ref().filter(|fraud| fraud.covers(amount)).map(|fraud| Gate::Fraud {
        task_queue: fraud.task_queue.clone(),
        timeout_seconds: fraud.timeout.as_secs(),
        until: now + fraud.timeout + FRAUD_BACKLOG_MAX,
    });
    let review_above = policy.limits.get(&amount.currency()).and_then(|limits| limits.review_above_minor);
    let review = review_above.filter(|limit| amount.minor() > *limit).map(|limit| Gate::Review {
        reason: ReviewReason::LargeAmount,
        detail: format!("above {} {}", amount.currency().format_minor(limit), amount.currency()).into(),
    });
    let hold = request.hold().map(|hold| Gate::Hold { until: now + hold });
    let delay = request.delay().map(|delay| Gate::Delay { until: now + delay });
    [fraud, review, hold, delay].into_iter().flatten().collect()
}
