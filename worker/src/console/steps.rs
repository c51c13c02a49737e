//! A transfer's steps, as a picture: those behind it, the one that it is at, and those ahead.

use remit_domain::{Action, Gate, Reason, State, Status, Step};
use remit_service::Story;

use super::show::{self, Amount};

/// A class of the stylesheet, and a word for those who cannot see it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Done,
    Now,
    Ahead,
    Stopped,
}

pub struct Stage {
    pub name: &'static str,
    pub detail: String,
    pub mark: Mark,
}

fn stage(mark: Mark, name: &'static str, detail: impl ToString) -> Stage {
    Stage { name, detail: detail.to_string(), mark }
}

pub fn of(story: &Story) -> Vec<Stage> {
    let state = &story.state;
    let (source, target) = (&state.request.source_account_id, &state.request.target_account_id);
    let why = state.failure_reason.map(show::words).unwrap_or_default();
    if state.request.reverses.is_some() {
        let (taking, giving) = match (state.status.has_ended(), state.failure_reason) {
            (_, Some(_)) => return vec![stage(Mark::Stopped, "Nothing taken back", why)],
            (true, None) => (Mark::Done, Mark::Done),
            (false, None) => (Mark::Now, Mark::Ahead),
        };
        return vec![
            stage(taking, "Take back", "from the payees"),
            stage(giving, "Give back", format!("to {source}")),
        ];
    }
    if state.status == Status::Failed {
        return vec![stage(Mark::Stopped, "Refused", why), stage(Mark::Ahead, "Not paid", target)];
    }
    let debit = if state.has_row() { (Mark::Done, "Debited") } else { (Mark::Now, "Debit") };
    let mut stages = vec![stage(debit.0, debit.1, source)];
    stages.extend(gates(state));
    let now_if = |steps: &[Step]| if steps.contains(&state.current_step) { Mark::Now } else { Mark::Ahead };
    if story.paid_at.is_some() {
        stages.push(stage(Mark::Done, "Paid", target));
        let back = Amount::new(state.request.amount.currency(), state.reversed_minor);
        stages.extend(match state.failure_reason {
            Some(Reason::PayoutReturned) => Some(stage(Mark::Done, "Returned", format!("to {source}"))),
            _ if state.reversing_minor > 0 => Some(stage(Mark::Now, "Reversal", format!("to {source}"))),
            _ => (state.reversed_minor > 0)
                .then(|| stage(Mark::Done, "Reversed", format!("{back} to {source}"))),
        });
    } else if state.status == Status::Compensated {
        stages.extend([stage(Mark::Stopped, "Not paid", why), stage(Mark::Done, "Refunded", source)]);
    } else if matches!(state.current_step, Step::Fence | Step::Refund) {
        let stop = if why.is_empty() { Mark::Now } else { Mark::Stopped };
        stages
            .extend([stage(stop, "Stop the payment", why), stage(now_if(&[Step::Refund]), "Refund", source)]);
    } else {
        stages.push(stage(now_if(&[Step::Credit, Step::SendPayout, Step::FencePayout]), "Pay", target));
    }
    stages
}

/// Those that it has passed, and then those that it has yet to.
fn gates(state: &State) -> Vec<Stage> {
    let mut stages: Vec<Stage> = Vec::new();
    for decision in state.decisions.iter().map(|it| &it.decision) {
        let by = format!("by {}", show::person(&decision.by, decision.is_verified));
        stages.extend(match decision.action {
            Action::Fraud(verdict) => Some(stage(Mark::Done, "Fraud check", format!("answer: {verdict}"))),
            Action::Approve => Some(stage(Mark::Done, "Approved", by)),
            Action::Capture => Some(stage(Mark::Done, "Captured", by)),
            _ => None,
        });
    }
    for gate in &state.gates {
        let mark = if gate.step() == state.current_step { Mark::Now } else { Mark::Ahead };
        stages.push(match gate {
            Gate::Fraud { .. } => stage(mark, "Fraud check", ""),
            Gate::Review { .. } => stage(mark, "Approval", "by a second person"),
            Gate::Hold { until } => stage(mark, "Hold", format!("until {}", show::time(until))),
            Gate::Delay { until } => stage(mark, "Delay", format!("until {}", show::time(until))),
        });
    }
    // Of several checks or reviews in a row, the last stands for all.
    stages.reverse();
    stages.dedup_by_key(|stage| stage.name);
    stages.reverse();
    stages
}
