//! A batch's rows that wait for an approval. They are passed by name, so that nobody passes a row that
//! was flagged after they looked.

use std::collections::BTreeMap;

use remit_domain::{
    Action, BatchId, Decision, Invalid, LedgerName, Note, Refusal, Seen, State, Time, Transfer, TransferId,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::Batch;
use crate::{Caller, Cursor, Page, Permission, Result, Service, page::place};

pub const FLAGGED_IDS_MAX: usize = 1000;

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Passed {
    /// Rows that have had an approval, by this call or an earlier one.
    pub approved: usize,
    pub refused: Vec<Unpassed>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Unpassed {
    pub id: String,
    /// Such as `too_late` or `no_review`.
    pub code: &'static str,
    pub detail: String,
}

impl Unpassed {
    fn changed(row: &Transfer) -> Self {
        let detail = "the review that was shown is over; look at it again".into();
        Self { id: row.request.key(), code: (&Refusal::NoReview).into(), detail }
    }
}

impl Service {
    /// Each state's `review` says why.
    pub async fn flagged_rows(
        &self,
        caller: &Caller,
        id: &BatchId,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<State>> {
        let after: Option<(LedgerName, TransferId)> = place(after, limit)?;
        let batch = self.batch(caller, id).await?;
        if let Some(outage) = batch.outage {
            return Err(outage.into());
        }
        let mut rows = Vec::new();
        for lane in
            batch.lanes.iter().filter(|lane| after.as_ref().is_none_or(|after| lane.ledger >= after.0))
        {
            let after = after.as_ref().filter(|after| after.0 == lane.ledger).map(|after| &after.1);
            rows.extend(
                self.known_ledgers.get(&lane.ledger)?.flagged_rows(&lane.batch, after, limit + 1).await?,
            );
        }
        let states = rows.into_iter().map(State::from).collect();
        Ok(Page::of(states, limit, |state| (state.request.ledger(), state.request.id().clone())))
    }

    /// Approves the rows named `t1` or `alpha:t1`. If any name is not of a row of the batch, none is approved.
    /// `since` is empty, or has for each name the start of the review that was shown, and then no other is passed.
    pub async fn approve_flagged(
        &self,
        caller: &Caller,
        id: &BatchId,
        names: &[String],
        since: &[Time],
        why: Note,
    ) -> Result<Passed> {
        caller.require(Permission::Approve)?;
        if !(1..=FLAGGED_IDS_MAX).contains(&names.len()) {
            return Err(
                Invalid(format!("{} ids were given; give 1 to {FLAGGED_IDS_MAX}", names.len())).into()
            );
        }
        if !since.is_empty() && since.len() != names.len() {
            let (times, ids) = (since.len(), names.len());
            return Err(Invalid(format!("since has {times} times for {ids} ids; give one for each")).into());
        }
        let batch = self.find_batch(id).await?;
        if let Some(outage) = batch.outage {
            return Err(outage.into());
        }
        batch.bar_sender(caller)?;
        let (decision, mut passed) = (Decision::by(&caller.actor(), Action::Approve, why), Passed::default());
        let is_approved = |row: &Transfer| Action::Approve.is_among(&row.progress.controls.decisions);
        for (name, named) in self.rows_named(&batch, names).await? {
            let (ledger, mut pinned, mut rows) = (self.known_ledgers.get(&name)?, Vec::new(), Vec::new());
            for (place, row) in named {
                let (shown, review) = (since.get(place).copied(), &row.progress.controls.review);
                if !is_approved(&row)
                    && shown.zip(review.as_ref()).is_some_and(|(shown, it)| it.since != shown)
                {
                    passed.refused.push(Unpassed::changed(&row));
                    continue;
                }
                // The ledger checks this under the row's lock, in case a new verdict comes meanwhile.
                pinned.push((
                    row.request.id().clone(),
                    Decision { seen: shown.map(Seen::Review), ..decision.clone() },
                ));
            }
            if pinned.is_empty() {
                continue;
            }
            let pinned: Vec<_> = pinned.iter().map(|(id, decision)| (id, decision)).collect();
            for (row, ruling) in ledger.decide_each(&pinned, None).await? {
                match ruling {
                    Ok(()) if is_approved(&row) => passed.approved += 1,
                    Ok(()) => passed.refused.push(Unpassed::changed(&row)),
                    Err(refusal) => passed.refused.push(Unpassed {
                        id: row.request.key(),
                        code: (&refusal).into(),
                        detail: refusal.to_string(),
                    }),
                }
                rows.push(row);
            }
            self.known_ledgers.advance(ledger, rows, None).await;
        }
        Ok(passed)
    }

    /// Each row comes with the place of its name.
    async fn rows_named(
        &self,
        batch: &Batch,
        names: &[String],
    ) -> Result<BTreeMap<LedgerName, Vec<(usize, Transfer)>>> {
        let mut found: Vec<Vec<Transfer>> = vec![Vec::new(); names.len()];
        for lane in &batch.lanes {
            // An id may hold a colon itself, so a name with one has two readings.
            let (prefix, mut places, mut ids) =
                (format!("{}:", lane.ledger), Vec::new(), Vec::<TransferId>::new());
            for (place, name) in names.iter().enumerate() {
                for id in name.strip_prefix(&prefix).into_iter().chain([&**name]).flat_map(str::parse) {
                    places.push(place);
                    ids.push(id);
                }
            }
            let rows = self.known_ledgers.get(&lane.ledger)?.find(&Vec::from_iter(&ids)).await?;
            for (place, row) in places.into_iter().zip(rows) {
                found[place].extend(row.filter(|row| lane.has_sent(row)));
            }
        }
        let mut by_ledger = BTreeMap::<_, Vec<_>>::new();
        for (place, (name, rows)) in names.iter().zip(found).enumerate() {
            let in_full = rows.iter().find(|row| row.request.key() == *name);
            let Some(row) = in_full.or(rows.first().filter(|_| rows.len() == 1)) else {
                let cause = format!(
                    "is not one row of batch {}, so none was approved; give it as ledger:id",
                    batch.batch
                );
                return Err(Invalid::new("id", name, cause).into());
            };
            by_ledger.entry(row.request.ledger()).or_default().push((place, row.clone()));
        }
        Ok(by_ledger)
    }
}
