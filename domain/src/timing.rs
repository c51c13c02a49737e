//! Where a transfer's time went, for the metrics.

use std::time::Duration;

use crate::{Action, Answer, Progress, Request, Step};

impl Progress {
    /// How long a row that has just ended spent at each step. Gates run side by side from
    /// the debit on, and the time at `Refund` takes in the fence.
    pub fn time_by_step(&self, request: &Request) -> Vec<(Step, Duration)> {
        let Some(ended_at) = self.ended_at.filter(|_| self.debit == Answer::Applied) else {
            return Vec::new();
        };
        let (controls, stopped_at) = (&self.controls, self.stop.map_or(ended_at, |stop| stop.at));
        let passed = controls.decisions.iter().filter_map(|decided| match decided.decision.action {
            Action::Fraud(_) => Some((Step::CheckFraud, decided.at - self.created_at)),
            Action::Approve => Some((Step::Review, decided.at - self.created_at)),
            Action::Capture => Some((Step::Hold, decided.at - self.created_at)),
            _ => None,
        });
        let unpassed = controls.gates.iter().map(|gate| (gate.step(), stopped_at - self.created_at));
        let mut spans: Vec<_> = passed.chain(unpassed).collect();
        if controls.gates.is_empty() {
            let forward = if controls.payout.is_some() { Step::SendPayout } else { Step::Credit };
            let step = if self.attempt > 0 { Step::TakeBack } else { forward };
            spans.push((step, stopped_at - controls.ready_at.unwrap_or(self.created_at)));
        }
        spans.extend(self.stop.map(|stop| (Step::Refund, ended_at - stop.at)));
        let has_waited_out_delay = controls.gates.iter().all(|gate| gate.step() != Step::Delay);
        let delay = request.delay().filter(|_| has_waited_out_delay).map(|delay| (Step::Delay, delay));
        spans.into_iter().map(|(step, span)| (step, span.to_std().unwrap_or_default())).chain(delay).collect()
    }
}
