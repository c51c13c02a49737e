//! The transfers that wait for a person, and deciding many of them at once.

use std::{future::pending, time::Duration};

use futures::future::{join_all, try_join_all};
use remit_domain::{Action, Decision, Invalid, LedgerName, Note, Refusal, State, Time, TransferId};

use crate::{Caller, Cursor, Decided, Effect, Order, Page, Permission, Queue, Result, Service, order, page};

pub const REVIEWS_AT_ONCE_MAX: usize = 100;

/// A review as a person saw it. A later review of the same transfer is another one.
#[derive(Debug, Clone)]
pub struct Shown {
    pub transfer: String,
    pub since: Time,
}

impl Service {
    /// Longest waiting first, over all ledgers.
    pub async fn queue(
        &self,
        caller: &Caller,
        queue: Queue,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<State>> {
        caller.require(Permission::Read)?;
        let after: Option<(Time, TransferId, LedgerName)> = page::place(after, limit)?;
        let first = after.as_ref().map_or((Time::UNIX_EPOCH, ""), |(since, id, _)| (*since, &**id));
        // The row at the cursor may be among them.
        let found = try_join_all(self.ledgers()?.iter().map(|ledger| ledger.queue(queue, first, limit + 2)));
        let placed = found.await?.into_iter().flatten();
        let placed =
            placed.map(|(since, row)| ((since, row.request.id().clone(), row.request.ledger()), row));
        let mut rows: Vec<_> = placed.filter(|(place, _)| Some(place) > after.as_ref()).collect();
        rows.sort_by(|(one, _), (other, _)| one.cmp(other));
        let Page { data, next } = Page::of(rows, limit, |(place, _)| place.clone());
        Ok(Page { data: data.into_iter().map(|(_, row)| row.into()).collect(), next })
    }

    /// The states of the transfers that a person has picked.
    pub async fn picked(&self, caller: &Caller, names: &[&str]) -> Result<Vec<State>> {
        check_count(names.len())?;
        try_join_all(names.iter().map(|name| self.stored_transfer(caller, name))).await
    }

    /// Approves or cancels each of these reviews, and no other. Each has an answer of its own, and
    /// asking again changes nothing.
    pub async fn decide_reviews(
        &self,
        caller: &Caller,
        reviews: &[Shown],
        approves: bool,
        why: Note,
        wait: Duration,
    ) -> Result<Vec<Result<Decided>>> {
        check_count(reviews.len())?;
        let order = Order::new(if approves { Action::Approve } else { Action::Cancel }, why);
        let pin = |shown: &Shown| Order { review_since: Some(shown.since), ..order.clone() }.by(caller);
        let decisions = reviews.iter().map(pin).collect::<Result<Vec<_>>>()?;
        let each = reviews.iter().zip(&decisions);
        Ok(join_all(
            each.map(|(shown, decision)| self.decide_review(caller, &shown.transfer, decision, wait)),
        )
        .await)
    }

    async fn decide_review(
        &self,
        caller: &Caller,
        name: &str,
        decision: &Decision,
        wait: Duration,
    ) -> Result<Decided> {
        let row = self.row(name).await?;
        caller.require_to_decide(decision, &row.clone().into())?;
        let decided = self.through_ledger(&row, decision, wait, pending()).await?.value;
        match decided.effect {
            Effect::TooLate => Err(order::refused(decided.state, decision, Refusal::TooLate)),
            _ if decision.action.is_among(&decided.state.decisions) => Ok(decided),
            _ => Err(order::refused(decided.state, decision, Refusal::NoReview)),
        }
    }
}

fn check_count(count: usize) -> Result<(), Invalid> {
    if (1..=REVIEWS_AT_ONCE_MAX).contains(&count) {
        return Ok(());
    }
    Err(Invalid(format!("{count} transfers were picked; pick 1 to {REVIEWS_AT_ONCE_MAX}")))
}
