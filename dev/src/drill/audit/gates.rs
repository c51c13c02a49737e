//! No gate was skipped, and nobody approved their own.

use super::{Audit, books::Row};
use crate::drill::{
    outside::{CHECKED_ABOVE_MINOR, verdict},
    traffic::REVIEW_ABOVE_MINOR,
};

impl Audit<'_> {
    pub(super) fn check_gates(&self) -> Vec<String> {
        let fault = |row: &Row| Some(format!("{} {}: {row:?}", row.terms.id, self.skipped_gate(row)?));
        self.books.rows.values().filter_map(fault).collect()
    }

    fn skipped_gate(&self, row: &Row) -> Option<&'static str> {
        let (id, minor) = (&row.terms.id, row.terms.minor);
        if row.decisions("approve").any(|approval| Some(&approval.by) == row.sent_by.as_ref()) {
            return Some("was approved by its sender");
        }
        if !self.was_paid(row) {
            return None;
        }
        let is_approved = self.record.approvals.contains(id) && row.decisions("approve").count() == 1;
        let is_allowed = self.outside.checked.contains(id) && verdict(id) == "allow";
        let is_captured =
            self.record.captures.get(id).is_some_and(|asked| asked.contains(&row.kept.shares()));
        let has_waited =
            |seconds| row.decisions("expire").any(|it| it.seconds_after_debit >= f64::from(seconds));
        let faults = [
            (minor > REVIEW_ABOVE_MINOR && !is_approved, "was paid with no review"),
            (minor > CHECKED_ABOVE_MINOR && verdict(id) == "deny", "was paid against the fraud service"),
            (minor > CHECKED_ABOVE_MINOR && !is_allowed && !is_approved, "was paid unchecked"),
            (row.is_held && !is_captured, "was paid with no capture of those amounts"),
            (
                row.delay_seconds.is_some_and(|seconds| !has_waited(seconds)),
                "was paid before its delay was over",
            ),
        ];
        faults.into_iter().find_map(|(is_so, fault)| is_so.then_some(fault))
    }

    /// None moved before its approval or after its stop, and every other has debited all its rows.
    pub(super) fn check_batches(&self) -> Vec<String> {
        let record = self.record;
        let early = record.before_approval.iter().filter(|(_, progress)| **progress != (0, 0));
        let early =
            early.map(|(batch, progress)| format!("{batch} had come to {progress:?} before its approval"));
        let late = record.after_stop.iter().filter(|(batch, progress)| self.stopped[*batch] != **progress);
        let late = late.map(|(batch, progress)| {
            format!("{batch} went on after its stop, from {progress:?} to {:?}", self.stopped[batch])
        });
        let wrong = self.books.lanes.iter().filter(|lane| {
            lane.approved_by_sender || (lane.debited != lane.rows && !self.stopped.contains_key(&lane.batch))
        });
        early.chain(late).chain(wrong.map(|lane| format!("a batch is wrong: {lane:?}"))).collect()
    }
}
