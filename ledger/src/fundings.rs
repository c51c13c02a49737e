//! Money that enters a ledger from outside.

use std::collections::HashMap;

use remit_domain::{AccountId, Conflict, Invalid, Money, Note, Reason, RequestError, TransferId};

use crate::{
    Cause, Error, Ledger,
    books::{Books, Kind, Posting},
    column,
    connection::{Tx, until_unraced},
    error::stored,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Funding {
    pub id: TransferId,
    pub account: AccountId,
    pub amount: Money,
}

impl Ledger {
    pub async fn funding(&self, id: &TransferId) -> Result<Option<Funding>, Error> {
        self.transact(async |tx| Ok(read(tx, vec![id]).await?.remove(id))).await
    }

    /// Funds each account, once for each id. Answers whether that happened now or had before.
    pub async fn fund(
        &self,
        fundings: &[Funding],
        by: &Note,
    ) -> Result<Vec<Result<bool, RequestError>>, Error> {
        until_unraced(|| {
            self.transact(async |tx| {
                let books = Books::lock(tx, column(fundings, |funding| &*funding.account)).await?;
                let known = read(tx, column(fundings, |funding| &*funding.id)).await?;
                fund(tx, books, known, fundings, by).await
            })
        })
        .await
    }
}

impl Funding {
    fn same_as(&self, first: &Self) -> Result<(), Conflict> {
        Conflict::check(&self.id, "account", &first.account, &self.account)?;
        Conflict::check(&self.id, "amount", first.amount, self.amount)
    }
}

/// `books` has the accounts, and `known` what was stored under the ids once they were locked.
pub(crate) async fn fund(
    tx: &mut Tx<'_>,
    mut books: Books,
    mut known: HashMap<TransferId, Funding>,
    fundings: &[Funding],
    by: &Note,
) -> Result<Vec<Result<bool, RequestError>>, Cause> {
    let (mut answers, mut new) = (Vec::with_capacity(fundings.len()), Vec::new());
    for funding @ Funding { id, account, amount } in fundings {
        if let Some(first) = known.get(id) {
            answers.push(funding.same_as(first).map(|()| false).map_err(Into::into));
            continue;
        }
        let found = books.account(account).ok_or(Reason::UnknownAccount);
        if let Err(reason) = found.and_then(|found| found.may_receive(*amount)) {
            let why = reason.explain(account);
            answers
                .push(Err(Invalid(format!("cannot add {amount}: {why}; see `remit account list`")).into()));
            continue;
        }
        books.post(
            Posting { kind: Kind::Funding, account, amount: *amount, counterparty: None, reference: id },
            tx.now,
        )?;
        known.insert(id.clone(), funding.clone());
        new.push(funding);
        answers.push(Ok(true));
    }
    new.sort_unstable_by_key(|funding| &funding.id);
    sqlx::query!(
        "INSERT INTO remit.fundings (created_at, funded_by, id, account, amount_minor, currency)
        SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::bigint[], $6::text[])",
        tx.now,
        &**by,
        column(&new, |funding| &*funding.id) as _,
        column(&new, |funding| &*funding.account) as _,
        &column(&new, |funding| funding.amount.minor()),
        column(&new, |funding| funding.amount.currency().code()) as _,
    )
    .execute(&mut *tx.db)
    .await?;
    books.write(tx).await?;
    Ok(answers)
}

pub(crate) async fn read(tx: &mut Tx<'_>, ids: Vec<&str>) -> Result<HashMap<TransferId, Funding>, Cause> {
    let rows = sqlx::query!(
        "SELECT id, account, amount_minor, currency FROM remit.fundings WHERE id = ANY($1)",
        ids as _
    )
    .fetch_all(&mut *tx.db)
    .await?;
    let known = rows.into_iter().map(|row| {
        let amount = Money::new(row.amount_minor, stored(&row.currency)?)?;
        let funding = Funding { id: row.id.try_into()?, account: row.account.try_into()?, amount };
        Ok((funding.id.clone(), funding))
    });
    known.collect()
}
