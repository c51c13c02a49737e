//! Requests, which may have no row yet and may name a ledger that this worker lacks.

use std::time::Duration;

use futures::future::join_all;
use remit_domain::{LedgerName, Request};
use remit_workflows::activities::{INVALID_REQUEST, LEDGER_UNAVAILABLE, Outcome, Outcomes};
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};

use crate::{Activities, fitted};

/// With one worker in two that has the ledger, this many miss it once in a thousand times.
const LACKING_ATTEMPTS_MAX: u32 = 10;
const LACKING_PAUSE: Duration = Duration::from_millis(50);

impl Activities {
    /// Another worker may have the ledger, and may have debited this very id. So the request is
    /// invalid only if every attempt so far has lacked it, and no ledger here has heard from it.
    pub(crate) async fn require_source(
        &self,
        ctx: &ActivityContext,
        source: &LedgerName,
    ) -> Result<(), ActivityError> {
        let Err(error) = self.ledgers.get(source) else { return Ok(()) };
        let lacking = 1 + ctx.heartbeat_details().deserialize::<u32>().ok().flatten().unwrap_or(0);
        ctx.record_heartbeat(lacking).await?;
        let failure = |text: String, kind: &str| ApplicationFailure::builder(text).type_name(kind.into());
        if lacking < LACKING_ATTEMPTS_MAX {
            return Err(failure(error.to_string(), LEDGER_UNAVAILABLE)
                .next_retry_delay(LACKING_PAUSE)
                .build()
                .into());
        }
        let heard = join_all(self.ledgers.iter().map(|ledger| ledger.has_heard_from(source))).await;
        if lacking < ctx.info().attempt || heard.into_iter().any(|heard| heard.unwrap_or(true)) {
            return Ok(());
        }
        let text =
            format!("{error}. This call moved nothing, and says nothing of an earlier one under its id");
        Err(failure(text, INVALID_REQUEST).non_retryable(true).build().into())
    }

    /// A ledger that does not answer has no news of its rows.
    pub(crate) async fn read_rows(&self, requests: &[Request]) -> Outcomes {
        let mut outcomes = vec![Outcome::NoNews; requests.len()];
        let reads = self.ledgers.iter().map(async |ledger| {
            let is_its = |(_, request): &(usize, &Request)| request.source_account_id.is_in(ledger.name());
            let its: Vec<_> = requests.iter().enumerate().filter(is_its).collect();
            let ids = Vec::from_iter(its.iter().map(|(_, request)| request.id()));
            let rows = if ids.is_empty() { Vec::new() } else { ledger.find(&ids).await.unwrap_or_default() };
            its.into_iter().zip(rows).collect::<Vec<_>>()
        });
        for ((place, request), row) in join_all(Vec::from_iter(reads)).await.into_iter().flatten() {
            if let Some(row) = row {
                outcomes[place] = request
                    .same_as(&row.request)
                    .map_or_else(Outcome::Conflict, |()| Outcome::Row(row.progress));
            }
        }
        fitted(outcomes)
    }
}
