//! What fraud services and banks are asked, and what their replies mean.
//!
//! They are written in any language, so a reply is read with suspicion: nonsense is no answer.

use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Action, Answer, Decision, Gate, Money, Note, Progress, Request, Sending, Step, Time, Verdict};

/// How long a claim on a payout lasts, and a set holds the rows that it has yet to ask about.
pub const CLAIM_TIME: Duration = Duration::from_secs(30);
pub const CLAIM_RENEWAL: Duration = Duration::from_secs(10);
/// How long past its timeout a fraud check is listened to, since a denial still counts.
pub const LATE_VERDICT_TIME: Duration = Duration::from_secs(60);
/// The calls that one question to a bank may take.
pub const FENCE_ATTEMPTS: u32 = 3;
const RELEASED_TIMEOUT_SECONDS: u64 = 60;
const ASK_PAUSE_MAX: Duration = Duration::from_secs(3600);

/// The service that a row's step needs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Service {
    /// With none, it is behind the URL in the worker's settings.
    pub task_queue: Option<String>,
    pub timeout: Duration,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PayoutOrder {
    /// `ledger:id`. The same on every call for this transfer.
    pub key: String,
    /// No send may reach the bank after this.
    pub send_before: Time,
    /// With the amount that the bank is to pay, and so with no splits.
    pub request: Request,
}

impl PayoutOrder {
    /// For a payout that has been claimed.
    pub fn new(request: &Request, row: &Progress) -> Self {
        let (payout, sending) = row.controls.payout.as_ref().zip(row.sending()).expect("it has been claimed");
        let shares = row.controls.kept.as_ref().map_or_else(|| request.shares(), |kept| kept.shares.clone());
        let amount = Money::part(shares.target_minor(), request.amount.currency());
        Self {
            key: payout.key.clone().unwrap_or_else(|| request.key()),
            send_before: sending.until,
            request: Request { amount, splits: Vec::new(), ..request.clone() },
        }
    }
}

impl Progress {
    pub fn service(&self) -> Option<Service> {
        let (task_queue, seconds) = match (self.step(), self.controls.gates.first(), &self.controls.payout) {
            (Step::CheckFraud, Some(Gate::Fraud { task_queue, timeout_seconds, .. }), _) => {
                (task_queue, *timeout_seconds)
            }
            (Step::SendPayout | Step::FencePayout, _, Some(payout)) => {
                (&payout.task_queue, payout.timeout_seconds.unwrap_or(RELEASED_TIMEOUT_SECONDS))
            }
            _ => return None,
        };
        Some(Service { task_queue: task_queue.clone(), timeout: Duration::from_secs(seconds) })
    }

    pub fn is_by_url(&self, step: Step) -> bool {
        self.step() == step && self.service().is_some_and(|service| service.task_queue.is_none())
    }

    /// Whether the holder of `token` may send the payout now.
    pub fn may_send(&self, token: &str, now: Time) -> bool {
        let is_open = self.stop.is_none() && self.slot.is_none();
        is_open && self.sending().is_some_and(|sending| sending.token == token && now < sending.until)
    }
}

impl Sending {
    /// Whether another than the holder of `token` is known to be sending. A fence would be safe,
    /// but it would refund a payout that is about to be paid.
    pub fn is_claimed_by_another(&self, token: &str, now: Time) -> bool {
        // A claim that would last much longer was made by a clock that was ahead.
        let is_live = |until| now < until && until < now + CLAIM_TIME * 10;
        self.token != token && self.claimed_until.is_some_and(is_live)
    }

    /// The longer a payout has been unknown, the less often the bank is asked.
    pub fn ask_pause(&self, now: Time) -> Duration {
        ((now - self.since).to_std().unwrap_or_default() / 2).clamp(Duration::from_secs(1), ASK_PAUSE_MAX)
    }
}

impl Action {
    pub fn is_denial(&self) -> bool {
        *self == Self::Fraud(Verdict::Deny)
    }
}

impl Decision {
    /// What follows from the fraud service's reply.
    pub fn verdict(reply: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Reply {
            decision: Verdict,
            reason: Option<Note>,
        }
        match object(reply) {
            None | Some(Reply { decision: Verdict::Unavailable, .. }) => {
                Self::unavailable("the fraud service's answer was not allow, review or deny")
            }
            Some(Reply { decision, reason }) => {
                Self::new(Action::Fraud(decision), "fraud service", reason.unwrap_or_default())
            }
        }
    }

    pub fn no_verdict() -> Self {
        Self::unavailable("the fraud service did not answer in time")
    }

    pub fn unavailable(why: impl Into<Note>) -> Self {
        Self::automatic(Action::Fraud(Verdict::Unavailable), why)
    }

    /// What follows from a bank's reply, unless the outcome is still unknown.
    pub fn payout_outcome(reply: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Reply {
            outcome: Answer,
            reference: Option<Note>,
            reason: Option<Note>,
        }
        let Reply { outcome, reference, reason } = object(reply)?;
        let action = Action::Payout { answer: outcome, reference: reference.unwrap_or_default() };
        Some(Self::new(action, "bank", reason.unwrap_or_default()))
    }

    pub fn payout_unknown() -> Self {
        Self::automatic(Action::Stuck, "the bank cannot say whether it paid")
    }
}

/// Serde would also read a struct from an array.
fn object<T: DeserializeOwned>(json: &[u8]) -> Option<T> {
    serde_json::from_slice(json).ok().filter(|_| json.trim_ascii_start().starts_with(b"{"))
}
