//! Writing a transfer's row: by its debit, or by the fence that keeps a debit from ever happening.
//!
//! The row's key decides between the two. Locking a missing row would lock nothing, so both
//! insert, and the loser starts again and finds the winner's answer.

use remit_domain::{Answer, BatchId, Conflict, Decision, Request, Transfer};

use crate::{
    Cause, Change, Error, Ledger,
    books::{Books, Kind, Posting},
    column,
    connection::{Tx, until_unraced},
    events,
    rows::{self, ById},
};

/// The row of a request's id, unless that is another transfer's.
pub type Debited = Result<Transfer, Conflict>;

enum FirstAnswer<'a> {
    Debit,
    Fence(&'a Decision),
}

impl Ledger {
    /// Debits each new request in order. A known id gets its stored row.
    pub async fn debit(&self, requests: &[Request], batch: Option<&BatchId>) -> Result<Vec<Debited>, Error> {
        until_unraced(|| self.write_rows(requests, batch, FirstAnswer::Debit)).await
    }

    /// Fences each debit that has not answered. A known id gets its stored row.
    pub async fn fence_debit(
        &self,
        requests: &[Request],
        batch: Option<&BatchId>,
        decision: &Decision,
    ) -> Result<Vec<Debited>, Error> {
        until_unraced(|| self.write_rows(requests, batch, FirstAnswer::Fence(decision))).await
    }

    /// What [`Ledger::debit`] would answer now, and whether the row is stored already. It writes
    /// nothing.
    pub async fn rehearse(&self, request: &Request) -> Result<(Debited, bool), Error> {
        let requests = std::slice::from_ref(request);
        self.transact(async |tx| {
            let (rows, new, _) = self.answer(tx, requests, None, &FirstAnswer::Debit).await?;
            Ok((answer_to(request, &rows), new.is_empty()))
        })
        .await
    }

    async fn write_rows(
        &self,
        requests: &[Request],
        batch: Option<&BatchId>,
        first: FirstAnswer<'_>,
    ) -> Result<Vec<Debited>, Error> {
        let (rows, new) = self
            .transact(async |tx| {
                let (rows, new, books) = self.answer(tx, requests, batch, &first).await?;
                rows::insert(tx, column(&new, |request| &rows[request.id()])).await?;
                books.write(tx).await?;
                events::write(tx, self.options.notifies, &creations(&new, &rows)).await?;
                Ok((rows, new))
            })
            .await?;
        self.observe(&creations(&new, &rows));
        Ok(requests.iter().map(|request| answer_to(request, &rows)).collect())
    }

    /// Decides in memory. Returns a row for every id, the requests that made a new one, and the
    /// postings.
    async fn answer<'a>(
        &self,
        tx: &mut Tx<'_>,
        requests: &'a [Request],
        batch: Option<&BatchId>,
        first: &FirstAnswer<'_>,
    ) -> Result<(ById, Vec<&'a Request>, Books), Cause> {
        if let Some(stray) = requests.iter().find(|request| !request.source_account_id.is_in(&self.name)) {
            return Err(Cause::Fault(format!("{} is in another ledger", stray.source_account_id)));
        }
        let mut books = match first {
            FirstAnswer::Debit => {
                Books::lock(tx, column(requests, |request| &*request.source_account_id)).await?
            }
            FirstAnswer::Fence(_) => Books::default(),
        };
        let mut rows = rows::read(tx, column(requests, |request| &**request.id())).await?;
        let mut new = Vec::new();
        for request in requests {
            if rows.contains_key(request.id()) {
                continue;
            }
            let transfer = match first {
                FirstAnswer::Debit => {
                    let source = books.account(&request.source_account_id);
                    Transfer::debit(request.clone(), batch.cloned(), source, &self.options.policy, tx.now)
                }
                FirstAnswer::Fence(decision) => {
                    Transfer::fenced(request.clone(), batch.cloned(), decision, tx.now)
                }
            };
            if transfer.progress.debit == Answer::Applied {
                books.post(Posting::in_source(Kind::Debit, request), tx.now)?;
            }
            rows.insert(request.id().clone(), transfer);
            new.push(request);
        }
        Ok((rows, new, books))
    }
}

impl<'a> Posting<'a> {
    pub(crate) fn in_source(kind: Kind, request: &'a Request) -> Self {
        Self {
            kind,
            account: &request.source_account_id,
            amount: request.amount,
            counterparty: Some(request.target_account_id.ledger()),
            reference: request.id(),
        }
    }
}

fn answer_to(request: &Request, rows: &ById) -> Debited {
    let transfer = &rows[request.id()];
    request.same_as(&transfer.request).map(|()| transfer.clone())
}

fn creations<'a>(new: &[&Request], rows: &'a ById) -> Vec<Change<'a>> {
    column(new, |request| Change { before: None, after: &rows[request.id()] })
}
