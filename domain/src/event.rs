//! The changes to a transfer that the outside world hears of.

use crate::{Progress, Status};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", prefix = "transfer.")]
pub enum EventKind {
    Completed,
    Failed,
    Compensated,
    /// A reversal has ended, and some of the transfer is left.
    PartlyReversed,
    ReversalFailed,
    ReviewOpened,
    ReviewOverdue,
}

impl EventKind {
    /// The event that one commit causes. `before` is `None` for a new row.
    pub fn between(before: Option<&Progress>, after: &Progress) -> Option<Self> {
        if let Some(before) = before.filter(|before| before.ended_at.is_some()) {
            return Self::after_ending(before, after);
        }
        let review_before = before.and_then(|before| before.controls.review.as_deref());
        match (after.status(), review_before, after.controls.review.as_deref()) {
            // A reversal's ending is told by the transfer that it reverses.
            (status, ..) if status.has_ended() && after.attempt > 0 => None,
            (Status::Completed, ..) => Some(Self::Completed),
            (Status::Failed, ..) => Some(Self::Failed),
            (Status::Compensated, ..) => Some(Self::Compensated),
            (_, None, Some(_)) => Some(Self::ReviewOpened),
            (_, Some(was), Some(is)) if is.overdue && !was.overdue => Some(Self::ReviewOverdue),
            _ => None,
        }
    }

    fn after_ending(before: &Progress, after: &Progress) -> Option<Self> {
        let failed = |row: &Progress| row.controls.reversals.as_ref().map_or(0, |reversals| reversals.failed);
        if before.status() != after.status() {
            Some(Self::Compensated)
        } else if before.reversed_minor() < after.reversed_minor() {
            Some(Self::PartlyReversed)
        } else {
            (failed(before) < failed(after)).then_some(Self::ReversalFailed)
        }
    }
}
