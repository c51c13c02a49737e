//! Taking a lane's stop, pause and approval to the batch's other lanes, which whoever decided may not
//! have reached.

use futures::future::join_all;

use super::{BatchAction, BatchDecision, Lane};
use crate::{Error, Ledgers};

impl Ledgers {
    /// A ledger that is down does not keep it from the others.
    pub(super) async fn spread(&self, lane: &Lane) -> Result<(), Error> {
        // The pause comes first, so that the approval lets no row past it.
        let standing = [
            (BatchAction::Cancel, lane.stopped_at.is_some()),
            (BatchAction::Pause, lane.is_paused),
            (BatchAction::Approve, lane.is_approved),
        ];
        let last = |action| lane.decisions.iter().rfind(|it| it.action == action);
        let standing: Vec<&BatchDecision> =
            standing.into_iter().filter(|it| it.1).filter_map(|it| last(it.0)).collect();
        if standing.is_empty() {
            return Ok(());
        }
        let mut copies = Vec::new();
        for name in lane.ledgers.iter().filter(|name| **name != lane.ledger) {
            let standing = &standing;
            copies.push(async move {
                let ledger = self.get(name)?;
                // Another file may have taken the id there.
                if ledger.lane(&lane.batch).await?.is_some_and(|it| it.fingerprint == lane.fingerprint) {
                    for it in standing {
                        ledger.decide_lane(&lane.batch, it.action, &it.actor(), &it.why, true).await?;
                    }
                }
                Ok::<_, Error>(())
            });
        }
        join_all(copies).await.into_iter().collect()
    }
}
