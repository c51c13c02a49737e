//! Pausing, resuming, approving and cancelling a batch.

use futures::future::join_all;
use remit_domain::{BatchId, Note};
use remit_ledger::{BatchAction, Lane};

use super::{Batch, BatchStatus, guard};
use crate::{Caller, Error, Permission, Result, Service};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BatchOrder {
    /// Halts new debits.
    Pause,
    Resume {
        allows_repeat: bool,
    },
    /// Lets a batch start that is above the limit. It passes no row's review.
    Approve,
    /// Stops it for good, and refunds the rows that can still be stopped.
    Cancel,
}

impl BatchOrder {
    fn action(self) -> BatchAction {
        match self {
            Self::Pause => BatchAction::Pause,
            Self::Resume { .. } => BatchAction::Resume,
            Self::Approve => BatchAction::Approve,
            Self::Cancel => BatchAction::Cancel,
        }
    }

    /// The permissions of which a caller needs one, whoever sent the batch.
    fn permissions(self) -> &'static [Permission] {
        match self {
            Self::Pause | Self::Resume { .. } => &[Permission::Send, Permission::Operate],
            Self::Approve => &[Permission::Approve],
            Self::Cancel => &[Permission::Send, Permission::Approve, Permission::Operate],
        }
    }
}

impl Batch {
    /// Whether this caller may give this order, and it applies.
    pub fn check(&self, caller: &Caller, order: BatchOrder) -> Result<()> {
        let has_sent =
            |lane: &Lane| lane.decisions.iter().any(|it| it.action.sends() && it.by == caller.name);
        // The order reaches every file that has this id.
        let is_own = !self.lanes.is_empty()
            && self
                .lanes
                .iter()
                .all(|lane| self.lanes.iter().any(|it| it.fingerprint == lane.fingerprint && has_sent(it)));
        let may = |permission: &Permission| match permission {
            Permission::Send => is_own,
            Permission::Approve => order == BatchOrder::Approve || !is_own,
            _ => true,
        };
        if !order.permissions().iter().any(|permission| caller.may(*permission) && may(permission)) {
            return Err(caller.lacks(if order == BatchOrder::Approve {
                Permission::Approve
            } else {
                Permission::Operate
            }));
        }
        let refused =
            |why| Err(Error::BatchRefused { action: order.action(), batch: self.batch.clone(), why });
        match order {
            BatchOrder::Cancel | BatchOrder::Pause => Ok(()),
            // A ledger that is down may know of another sender, or of a repeat.
            _ if self.outage.is_some() => Err(self.outage.clone().expect("it was just seen").into()),
            _ if self.lanes.iter().any(|lane| lane.stopped_at.is_some()) => {
                refused("it has been cancelled for good")
            }
            _ if self.is_mixed() => {
                refused("two different files have this id; cancel it, and send what is left under new ids")
            }
            _ if self.status == BatchStatus::Incomplete => {
                refused("not all its rows are stored; send its file again")
            }
            BatchOrder::Approve => {
                self.bar_sender(caller)?;
                let is_exempt =
                    self.lanes.iter().any(|lane| lane.needs_approval == Some(false) && !lane.is_approved);
                if is_exempt { refused("it needs no approval") } else { Ok(()) }
            }
            BatchOrder::Resume { allows_repeat: true } if self.is_paused() && self.is_approved_by(caller) => {
                refused("you approved it, so somebody else must allow it to repeat another batch")
            }
            BatchOrder::Resume { .. } => Ok(()),
        }
    }

    /// The orders that this caller may give, and that would change it.
    pub fn offers(&self, caller: &Caller) -> Vec<BatchOrder> {
        let may_send_more = self.reached < self.rows && !self.is_stopped();
        let orders = [
            (BatchOrder::Approve, self.status == BatchStatus::AwaitsApproval),
            (BatchOrder::Resume { allows_repeat: false }, self.is_paused()),
            (BatchOrder::Pause, may_send_more && !self.is_paused() && !self.is_at_rest()),
            (BatchOrder::Cancel, self.status != BatchStatus::Finished && !self.is_stopped()),
        ];
        let offered = orders.into_iter().filter(|(order, fits)| *fits && self.check(caller, *order).is_ok());
        offered.map(|(order, _)| order).collect()
    }

    pub fn is_sent_by(&self, caller: &Caller) -> bool {
        self.bar_sender(caller).is_err()
    }

    pub fn is_paused(&self) -> bool {
        self.lanes.iter().any(|lane| lane.is_paused)
            && self.lanes.iter().all(|lane| lane.stopped_at.is_none())
    }

    fn is_approved_by(&self, caller: &Caller) -> bool {
        let mut decisions = self.lanes.iter().flat_map(|lane| &lane.decisions);
        decisions.any(|it| it.action == BatchAction::Approve && it.actor().is_barred_by(&caller.actor()))
    }

    pub(super) fn bar_sender(&self, caller: &Caller) -> Result<()> {
        if self.lanes.iter().any(|lane| lane.bars(&caller.actor())) {
            return Err(Error::OwnBatch { caller: caller.name.clone(), batch: self.batch.clone() });
        }
        Ok(())
    }
}

impl Service {
    /// The batch as it is, if [`Service::decide_batch`] would take this order. It writes nothing.
    pub async fn check_batch_order(&self, caller: &Caller, id: &BatchId, order: BatchOrder) -> Result<Batch> {
        if !order.permissions().iter().any(|permission| caller.may(*permission)) {
            return Err(caller.lacks(order.permissions()[0]));
        }
        let batch = self.find_batch(id).await?;
        batch.check(caller, order)?;
        if order == (BatchOrder::Resume { allows_repeat: false }) && batch.is_paused() {
            let mut found = Vec::new();
            for lane in &batch.lanes {
                found.extend(self.known_ledgers.get(&lane.ledger)?.overlaps(&lane.batch, None).await?);
            }
            guard::judge(found, batch.rows, false)?;
        }
        Ok(batch)
    }

    /// Stores the order in each source ledger. If one is down the others still get it, and the error says
    /// that it is not certain. Giving it again is safe.
    pub async fn decide_batch(
        &self,
        caller: &Caller,
        id: &BatchId,
        order: BatchOrder,
        why: Note,
    ) -> Result<Batch> {
        let batch = self.check_batch_order(caller, id, order).await?;
        let (changes_it, why) = match order {
            BatchOrder::Pause => (batch.reached < batch.rows, why),
            BatchOrder::Resume { allows_repeat } => {
                (batch.is_paused(), BatchAction::why_sent(allows_repeat, why))
            }
            BatchOrder::Approve => (true, why),
            BatchOrder::Cancel => (batch.status != BatchStatus::Finished, why),
        };
        if !changes_it {
            return Ok(batch);
        }
        let (action, actor, why, id) = (order.action(), &caller.actor(), &why, &batch.batch);
        let decide =
            |name| async move { self.known_ledgers.get(name)?.decide_batch(id, action, actor, why).await };
        let outage = join_all(batch.ledgers.iter().map(decide)).await.into_iter().find_map(Result::err);
        let mut decided = self.reread_batch(&batch).await;
        if order == BatchOrder::Cancel {
            // The workers do the same, so they take over whatever this leaves.
            join_all(decided.lanes.iter().map(|lane| self.known_ledgers.stop_rows(lane, None))).await;
            decided = self.reread_batch(&batch).await;
        }
        match outage.or(batch.outage.clone().filter(|outage| !batch.ledgers.contains(&outage.ledger))) {
            Some(outage) => Err(Error::BatchUncertain { action, batch: id.clone(), outage: outage.into() }),
            None => Ok(decided),
        }
    }
}
