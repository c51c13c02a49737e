//! Money that enters a ledger from outside, or leaves it.

use std::{collections::HashMap, time::Duration};

use remit_domain::{Actor, Conflict, Funding, FundingKind, Metadata, Money, Reason, TransferId};
use serde_json::json;
use sqlx::{PgConnection, types::Json};

use crate::{
    Cause, Error, Ledger, Named, accounts, column,
    connection::{Tx, until_unraced},
    error::stored,
    step::Reading,
    store,
};

/// Whether money moved now, and not under this id before.
pub type Funded = Result<bool, FundingRefusal>;

/// Neither is stored, so the id stays as it was.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FundingRefusal {
    Rejected(Reason),
    Conflict(Conflict),
}

impl Ledger {
    pub async fn funding(&self, id: &TransferId) -> Result<Option<Funding>, Error> {
        Ok(self.fundings(&[id]).await?.into_values().next())
    }

    /// Those of these ids that have been used.
    pub async fn fundings(&self, ids: &[&TransferId]) -> Result<HashMap<TransferId, Funding>, Error> {
        let ids = self.spell(Named::Funding, ids).await?;
        self.transact(async |tx| read(tx.db, &column(&ids, AsRef::as_ref)).await).await
    }

    /// Funds an account or withdraws from it, once for each id.
    pub async fn fund(&self, funding: &Funding, by: &Actor) -> Result<Funded, Error> {
        let id = self.spell(Named::Funding, &[&funding.id]).await?.remove(0).into_owned();
        let funding =
            &Funding { id, account: self.spell_account(&funding.account).await?, ..funding.clone() };
        until_unraced(|| {
            self.transact(async |tx| {
                let reading = accounts::lock(tx, &[&funding.account]).await?;
                let known = read(tx.db, &[&funding.id]).await?;
                Ok(fund(tx, reading, known, std::slice::from_ref(funding), by).await?.remove(0))
            })
        })
        .await
    }
}

/// `reading` has the accounts, and `known` what was stored under the ids once they were locked.
pub(crate) async fn fund(
    tx: &mut Tx<'_>,
    mut reading: Reading,
    mut known: HashMap<TransferId, Funding>,
    fundings: &[Funding],
    by: &Actor,
) -> Result<Vec<Funded>, Cause> {
    let (mut answers, mut new) = (Vec::with_capacity(fundings.len()), Vec::new());
    for funding in fundings {
        let answer = match known.get(&funding.id) {
            Some(first) => funding.same_as(first).map(|()| false).map_err(FundingRefusal::Conflict),
            None => reading.books.fund(funding)?.map(|()| true).map_err(FundingRefusal::Rejected),
        };
        if answer == Ok(true) {
            known.insert(funding.id.clone(), funding.clone());
            new.push(funding);
        }
        answers.push(answer);
    }
    // Each new one has posted one entry, in this order.
    let entries = new.iter().zip(&reading.books.written.entries);
    let data = entries.map(|(funding, entry)| {
        let mut data = json!(funding);
        data["balance_minor"] = entry.balance_minor.into();
        data["sent_by"] = json!(by.name);
        data.to_string()
    });
    sqlx::query!(
        "WITH new AS (
            SELECT id, kind, account, amount_minor, currency, memo, metadata, event, data
            FROM unnest($4::text[], $5::text[], $6::text[], $7::bigint[], $8::text[], $9::text[], $10::jsonb[],
                $11::text[], $12::text[]) AS new (id, kind, account, amount_minor, currency, memo, metadata, event, data)
        ), events AS (
            INSERT INTO remit.events (created_at, due_at, kind, transfer, state)
            SELECT $1, $1, event, id, data FROM new WHERE (SELECT notifies_accounts FROM remit.ledger)
        )
        INSERT INTO remit.fundings
            (created_at, funded_by, is_verified, id, kind, account, amount_minor, currency, memo, metadata)
        SELECT $1, $2, $3, id, kind, account, amount_minor, currency, nullif(memo, ''), nullif(metadata, '{}')
        FROM new ORDER BY id",
        reading.books.now,
        &*by.name,
        by.is_verified,
        &column(&new, |funding| funding.id.to_string()),
        &column(&new, |funding| funding.kind.to_string()),
        &column(&new, |funding| funding.account.to_string()),
        &column(&new, |funding| funding.amount.minor()),
        &column(&new, |funding| funding.amount.currency().to_string()),
        &column(&new, |funding| funding.memo.as_deref().unwrap_or_default().to_owned()),
        &column(&new, |funding| json!(funding.metadata)),
        &column(&new, |funding| event_kind(funding.kind).to_owned()),
        &data.collect::<Vec<_>>(),
    )
    .execute(&mut *tx.db)
    .await?;
    // The accounts are locked already, so this waits for nothing.
    store::store(tx.db, &reading, None, false, Duration::from_secs(1)).await?;
    Ok(answers)
}

fn event_kind(kind: FundingKind) -> &'static str {
    match kind {
        FundingKind::Funding => "account.funded",
        FundingKind::Withdrawal => "account.withdrawn",
    }
}

pub(crate) async fn read(
    db: &mut PgConnection,
    ids: &[&TransferId],
) -> Result<HashMap<TransferId, Funding>, Cause> {
    let rows = sqlx::query!(
        r#"SELECT id, kind, account, amount_minor, currency, memo, metadata AS "metadata: Json<Metadata>"
        FROM remit.fundings WHERE id = ANY($1)"#,
        &column(ids, |id| id.to_string())
    );
    let known = rows.fetch_all(db).await?.into_iter().map(|row| {
        let funding = Funding {
            id: row.id.try_into()?,
            kind: stored(&row.kind)?,
            account: row.account.try_into()?,
            amount: Money::new(row.amount_minor, stored(&row.currency)?)?,
            memo: row.memo.map(TryInto::try_into).transpose()?,
            metadata: row.metadata.unwrap_or_default().0,
        };
        Ok((funding.id.clone(), funding))
    });
    known.collect()
}
