//! Every answer and every event was true.

use std::collections::{HashMap, HashSet};

use super::{Audit, books::Row};
use crate::{
    drill::{record::Told, terms::Terms},
    receiver::Delivery,
};

impl Audit<'_> {
    pub(super) fn check_answers(&self) -> Vec<String> {
        let untrue = self.record.answers.iter().filter(|(terms, told)| !self.is_true(terms, told));
        let fault = |(terms, told): &(Terms, Told)| {
            format!(
                "a client was told {told:?} of {terms:?}, but the ledger has {:?}",
                self.books.rows.get(&terms.id)
            )
        };
        untrue.map(fault).collect()
    }

    fn is_true(&self, terms: &Terms, told: &Told) -> bool {
        let stored = self.books.rows.get(&terms.id);
        let own = stored.filter(|row| row.terms == *terms);
        let paid = own.filter(|row| self.was_paid(row));
        match told {
            Told::Status(status) if status == "COMPLETED" => paid.is_some(),
            Told::Status(status) if status == "FAILED" || status == "COMPENSATED" => {
                own.is_some_and(|row| row.status == *status)
            }
            Told::Status(_) => true,
            Told::Conflict => stored.is_some() && own.is_none(),
            Told::Cancelled => own.is_some() && paid.is_none(),
            Told::TooLateToCancel => paid.is_some(),
            Told::Captured(shares) => paid.is_some_and(|row| row.kept.shares() == *shares),
            Told::Reversed => paid.is_some_and(|row| row.status == "COMPENSATED"),
            Told::PartReversed(id, taken) => {
                let reversal =
                    stored.into_iter().flat_map(Row::completed_reversals).find(|it| it.terms.id == *id);
                reversal.map(|reversal| reversal.terms.shares()) == *taken
            }
            Told::Returned => self.books.entries_of(&terms.id).iter().any(|entry| entry.kind == "return"),
        }
    }

    /// Each ending was notified under one event id, and no other ending was.
    pub(super) fn check_events(&self, deliveries: &[Delivery]) -> Vec<String> {
        let mut event_ids = HashMap::<(&str, &str), HashSet<&str>>::new();
        for Delivery { transaction_id, kind, event_id, .. } in deliveries {
            event_ids.entry((transaction_id, kind)).or_default().insert(event_id);
        }
        let mut faults = Vec::new();
        for row in self.books.rows.values() {
            let endings = [
                ("transfer.completed", self.was_paid(row)),
                ("transfer.failed", row.status == "FAILED"),
                ("transfer.compensated", row.status == "COMPENSATED"),
            ];
            for (kind, has_happened) in endings {
                let count = event_ids.get(&(row.terms.id.as_str(), kind)).map_or(0, HashSet::len);
                faults.extend(
                    (count != usize::from(has_happened))
                        .then(|| format!("{} had {count} {kind} events", row.terms.id)),
                );
            }
        }
        faults
    }
}
