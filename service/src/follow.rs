//! Waking whatever carries a row, and waiting for the row to change.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use remit_domain::{Progress, Status, Step, Transfer};
use tokio::time::{Instant, sleep, timeout};

use crate::{Error, Notice, Service};

/// Temporal gets this long even from a caller who will not wait.
const WAKE_TIME_MIN: Duration = Duration::from_secs(5);
const FIRST_TRY_TIME_MIN: Duration = Duration::from_millis(500);
/// A change is seen at most this part of the wait after it is made.
const PAUSE_DIVISOR: u32 = 8;
const PAUSE_MIN: Duration = Duration::from_millis(2);
const PAUSE_MAX: Duration = Duration::from_millis(250);

impl Service {
    /// Gives a row that has just been written its first try. If that outlasts the wait it goes on by itself.
    pub(crate) async fn carry(&self, row: Transfer, wait: Duration) -> Transfer {
        timeout(wait.max(FIRST_TRY_TIME_MIN), self.first_try.carry(row.clone())).await.unwrap_or(row)
    }

    /// Has the row's own workflow read it again, if it is meant to have one. Failing that the row
    /// is only later, since it falls due by itself.
    pub(crate) async fn wake(&self, row: &Transfer, wait: Duration) -> Result<(), Notice> {
        if row.progress.is_direct || row.progress.ended_at.is_some() {
            return Ok(());
        }
        let waking = async { Ok::<_, Error>(self.client().await?.wake(&row.request).await?) };
        let wait = wait.max(WAKE_TIME_MIN);
        match timeout(wait, waking).await {
            Ok(woken) => woken.map_err(|error| Notice::NotWoken { outage: error.to_string() }),
            Err(_) => Err(Notice::NotWoken { outage: format!("Temporal did not answer within {wait:?}") }),
        }
    }

    /// Keeps `row` up to date until it `is_enough` or the wait is over. When too many are waiting
    /// already it returns at once, so that a service that is down cannot take up every request.
    pub(crate) async fn follow(
        &self,
        row: &mut Transfer,
        wait: Duration,
        is_enough: impl Fn(&Progress) -> bool,
    ) {
        if is_enough(&row.progress) {
            return;
        }
        let Ok(_place) = self.waiting_room.try_acquire() else { return };
        let following = async {
            let (ledger, began) = (row.request.ledger(), Instant::now());
            while !is_enough(&row.progress) && !self.is_stopping.load(Relaxed) {
                sleep((began.elapsed() / PAUSE_DIVISOR).clamp(PAUSE_MIN, PAUSE_MAX)).await;
                if let Ok(Some(newer)) = self.first_try.find(&ledger, row.request.id().clone()).await {
                    *row = newer;
                }
            }
        };
        timeout(wait, following).await.ok();
    }
}

pub(crate) fn has_ended(progress: &Progress) -> bool {
    progress.ended_at.is_some()
}

/// It has ended, or stays where it is until somebody decides.
pub(crate) fn is_at_rest(progress: &Progress) -> bool {
    has_ended(progress) || progress.status() == Status::ManualReview || progress.step() == Step::Hold
}
