//! The first answer: the debit is applied with its gates, rejected, or fenced.

use crate::{
    Account, AccountId, AccountStatus, Action, Actor, Answer, BatchId, Controls, Decision, Gate, LaterFields,
    Money, Payout, Policy, Progress, Reason, Request, ReviewReason, Stop, Time, Transfer,
};

/// Where new rows come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub sender: Actor,
    pub batch: Option<BatchId>,
    /// The workflow that takes this step, if one does.
    pub workflow: Option<String>,
    /// See [`Progress::is_direct`].
    pub is_direct: bool,
}

impl Origin {
    /// A caller with no workflow.
    pub fn direct(sender: Actor) -> Self {
        Self { sender, batch: None, workflow: None, is_direct: true }
    }
}

/// Why a step is rejected, and the account that this is about.
pub(crate) type Rejection = (Reason, AccountId);

impl Transfer {
    /// Decides a new request. `account` gives the accounts of the source's ledger, and those of
    /// the other splits that could be read.
    pub fn debit<'a>(
        request: Request,
        origin: &Origin,
        account: impl Fn(&AccountId) -> Option<&'a Account>,
        policy: &Policy,
        now: Time,
    ) -> Self {
        let admitted = admit(&request, account, policy, now);
        let mut transfer = Self::new(request, origin, now);
        if let Err((reason, account)) = admitted {
            transfer.refuse(Answer::Rejected, reason, now);
            transfer.blame(account);
            return transfer;
        }
        let request = &transfer.request;
        let payout = policy.rails.get(&request.target_account_id.ledger()).map(|rail| Payout {
            key: Some(request.key()),
            task_queue: rail.task_queue.clone(),
            timeout_seconds: Some(rail.timeout.as_secs()),
            key_lifetime_seconds: rail.key_lifetime.as_secs(),
            sending: None,
            reference: None,
            contradicted: false,
            later: LaterFields::new(),
        });
        transfer.progress.controls.gates = gates(request, policy, now);
        transfer.progress.controls.payout = payout.map(Box::new);
        transfer.review_if_flagged(&policy.review, now);
        transfer
    }

    /// Takes the place of a debit that has not answered, so that it never will.
    pub fn fenced(request: Request, origin: &Origin, decision: &Decision, now: Time) -> Self {
        let reason = match decision.action {
            Action::Cancel => Reason::Cancelled,
            _ => Reason::DeadlineExceeded,
        };
        let mut transfer = Self::new(request, origin, now);
        transfer.refuse(Answer::Fenced, reason, now);
        transfer.record(decision.clone(), now);
        transfer
    }

    pub(super) fn refuse(&mut self, debit: Answer, reason: Reason, now: Time) {
        self.progress.debit = debit;
        self.progress.stop = Some(Stop { reason, at: now });
        self.end(now);
    }

    pub(super) fn new(request: Request, origin: &Origin, now: Time) -> Self {
        let Origin { sender, batch, workflow, is_direct } = origin.clone();
        let progress = Progress {
            debit: Answer::Applied,
            created_at: now,
            attempt: 0,
            slot: None,
            stop: None,
            ended_at: None,
            controls: Controls::default(),
            sender: Some(sender),
            workflow,
            is_direct,
        };
        Self { request, batch, progress, revision: 0 }
    }
}

fn admit<'a>(
    request: &Request,
    account: impl Fn(&AccountId) -> Option<&'a Account>,
    policy: &Policy,
    now: Time,
) -> Result<(), Rejection> {
    let (source, target, currency) =
        (&request.source_account_id, &request.target_account_id, request.amount.currency());
    let is_rail = policy.rails.contains_key(&target.ledger());
    if !is_rail && !policy.ledgers.contains(&target.ledger()) {
        return Err((Reason::UnknownLedger, target.clone()));
    }
    admit_source(request, account(source), policy, now).map_err(|reason| (reason, source.clone()))?;
    request.splits.iter().try_for_each(|split| {
        let payee = &split.account_id;
        let admitted = match (request.is_in_slot(payee), account(payee)) {
            // A bank pays one account under a key.
            (true, _) if is_rail => Err(Reason::UnknownAccount),
            // Nothing else about it is certain to last until the credit.
            (true, Some(found)) if found.currency != currency && found.status == AccountStatus::Open => {
                Err(Reason::CurrencyMismatch)
            }
            (true, _) => Ok(()),
            (false, None) => Err(Reason::UnknownAccount),
            (false, Some(found)) => found.may_receive(Money::part(split.amount_minor, currency)),
        };
        admitted.map_err(|reason| (reason, payee.clone()))
    })
}

fn admit_source(
    request: &Request,
    source: Option<&Account>,
    policy: &Policy,
    now: Time,
) -> Result<(), Reason> {
    if request.reverses.is_some() {
        return Err(Reason::UnknownTransfer);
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
    let fraud = policy
        .fraud
        .as_ref()
        .filter(|fraud| fraud.covers(amount))
        .map(|fraud| Gate::fraud(fraud.task_queue.clone(), fraud.timeout.as_secs(), now));
    let review_above = policy.limits.get(&amount.currency()).and_then(|limits| limits.review_above_minor);
    let review = review_above.filter(|limit| amount.minor() > *limit).map(|limit| Gate::Review {
        reason: ReviewReason::LargeAmount,
        detail: format!("above {} {}", amount.currency().format_minor(limit), amount.currency()).into(),
    });
    let hold = request.hold().map(|hold| Gate::Hold { until: now + hold });
    let delay = request.delay().map(|delay| Gate::Delay { until: now + delay });
    [fraud, review, hold, delay].into_iter().flatten().collect()
}
