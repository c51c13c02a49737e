//! Finding the transfer that a caller names, as `t1` or as `alpha:t1`.

use futures::future::join_all;
use remit_domain::{BatchId, Invalid, LedgerName, Request, Transfer, TransferId};
use remit_starter::Run;

use crate::{Error, Noted, Notice, Result, Service};

pub(crate) enum Found {
    Row(Box<Transfer>),
    /// No row was seen, but Temporal has a run. `has_no_row` says that its ledger was asked.
    Run {
        run: Box<Run>,
        has_no_row: bool,
    },
}

/// What to do when one transfer fits a bare id, and a ledger that is down may have another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InDoubt {
    Assume,
    Refuse,
}

fn qualified(name: &str) -> Option<(LedgerName, TransferId)> {
    let (ledger, id) = name.split_once(':')?;
    Some((ledger.parse().ok()?, id.parse().ok()?))
}

/// An id may hold a colon itself, so a name with one has two readings.
fn readings(name: &str) -> Result<Vec<(Option<LedgerName>, TransferId)>, Invalid> {
    let qualified = qualified(name).map(|(ledger, id)| (Some(ledger), id));
    match name.parse() {
        Ok(id) => Ok(qualified.into_iter().chain([(None, id)]).collect()),
        Err(invalid) => qualified.map(|reading| vec![reading]).ok_or(invalid),
    }
}

impl Service {
    pub(crate) async fn row(&self, name: &str) -> Result<Transfer> {
        self.ledgers()?;
        match self.search(name).await? {
            (Some(row), outages) => weigh(&row.request, outages, InDoubt::Refuse).map(|_| row),
            (None, outages) => Err(self.not_found(name, outages).await),
        }
    }

    pub(crate) async fn row_or_run(&self, name: &str, in_doubt: InDoubt) -> Result<Noted<Found>> {
        let mut outages = match self.search(name).await? {
            (Some(row), outages) => {
                let notices = weigh(&row.request, outages, in_doubt)?;
                return Ok(Noted { value: Found::Row(row.into()), notices });
            }
            (None, outages) => outages,
        };
        for (ledger, id) in readings(name)? {
            let Some(run) = self.client().await?.latest_run(ledger.as_ref(), &id).await? else { continue };
            let source = run.request.ledger();
            if ledger.as_ref().is_none_or(|ledger| *ledger == source) {
                let has_no_row = self.known_ledgers.get(&source).is_ok()
                    && outages.iter().all(|error| error.ledger != source);
                outages.retain(|error| ledger.is_none() && error.ledger != source);
                let notices = weigh(&run.request, outages, in_doubt)?;
                return Ok(Noted { value: Found::Run { run: run.into(), has_no_row }, notices });
            }
        }
        if let Err(Invalid(no_ledger)) = self.ledgers() {
            return Err(Invalid::new(
                "transfer",
                name,
                format!("has no workflow in Temporal, and {no_ledger}"),
            )
            .into());
        }
        Err(self.not_found(name, outages).await)
    }

    /// The row, if a ledger that answers has it, and the errors of those that did not answer. A
    /// full name that has a row troubles no other ledger.
    async fn search(&self, name: &str) -> Result<(Option<Transfer>, Vec<remit_ledger::Error>)> {
        let (mut rows, mut outages) = (Vec::new(), Vec::new());
        if let Some((ledger, id)) = qualified(name)
            && self.known_ledgers.get(&ledger).is_ok()
        {
            match self.first_try.find(&ledger, id).await {
                Ok(Some(row)) => return Ok((Some(row), Vec::new())),
                Ok(None) => {}
                Err(outage) => return Ok((None, vec![outage])),
            }
        }
        let Some((None, id)) = readings(name)?.pop() else { return Ok((None, outages)) };
        let ids = [&id];
        for found in join_all(self.known_ledgers.iter().map(|ledger| ledger.find(&ids))).await {
            match found {
                Ok(found) => rows.extend(found.into_iter().flatten()),
                Err(outage) => outages.push(outage),
            }
        }
        if rows.len() > 1 {
            let candidates = rows.iter().map(|row| row.request.key()).collect();
            return Err(Error::AmbiguousId { name: name.into(), candidates });
        }
        Ok((rows.pop(), outages))
    }

    /// Says what else has this id, if anything does.
    pub(crate) async fn not_found(&self, name: &str, mut outages: Vec<remit_ledger::Error>) -> Error {
        if let Some(outage) = outages.pop() {
            return outage.into();
        }
        for (of, id) in readings(name).unwrap_or_default() {
            for ledger in self.known_ledgers.iter() {
                if of.as_ref().is_some_and(|of| of != ledger.name()) {
                    continue;
                }
                if let Ok(Some(funding)) = ledger.funding(&id).await {
                    let (account, amount) = (funding.account.to_string(), funding.amount.to_string());
                    return Error::IsFunding { id: id.to_string(), kind: funding.kind, account, amount };
                }
                if let Ok(batch) = id.parse::<BatchId>()
                    && let Ok(Some(_)) = ledger.lane(&batch).await
                {
                    return Error::IsBatch { batch };
                }
            }
        }
        Error::NoTransfer { name: name.into() }
    }
}

fn weigh(request: &Request, outages: Vec<remit_ledger::Error>, in_doubt: InDoubt) -> Result<Vec<Notice>> {
    let weigh_one = |outage: remit_ledger::Error| match in_doubt {
        InDoubt::Assume => Ok(Notice::Assumed { transfer: request.key(), outage: outage.to_string() }),
        InDoubt::Refuse => Err(Error::UncertainId { candidate: request.key(), outage }),
    };
    outages.into_iter().map(weigh_one).collect()
}
