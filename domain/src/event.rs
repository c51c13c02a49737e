//! The changes to a transfer that the outside world hears of.

use crate::{Progress, Status};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", prefix = "transfer.")]
pub enum EventKind {
    Completed,
    Failed,
    Compensated,
    /// The transfer stands completed again. It is not announced as a second completion.
    ReversalFailed,
    ReviewOpened,
    ReviewOverdue,
}

impl EventKind {
    /// The event that one commit causes. `before` is `None` for a new row.
    pub fn between(before: Option<&Progress>, after: &Progress) -> Option<Self> {
        if before.is_some_and(|before| before.ended_at.is_some()) {
            return None;
        }
        let review_before = before.and_then(|before| before.controls.review.as_deref());
        match (after.status(), review_before, after.controls.review.as_deref()) {
            (Status::Completed, ..) if after.attempt > 0 => Some(Self::ReversalFailed),
            (Status::Completed, ..) => Some(Self::Completed),
            (Status::Failed, ..) => Some(Self::Failed),
            (Status::Compensated, ..) => Some(Self::Compensated),
            (_, None, Some(_)) => Some(Self::ReviewOpened),
            (_, Some(was), Some(is)) if is.overdue && !was.overdue => Some(Self::ReviewOverdue),
            _ => None,
        }
    }
}
