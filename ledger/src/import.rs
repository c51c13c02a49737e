//! Opening accounts together with their opening balances.

use std::collections::HashMap;

use remit_domain::{
    Account, AccountId, Actor, Currency, Funding, FundingKind, Invalid, Money, Reason, TransferId,
};

use crate::{
    Cause, Error, Ledger, Named, accounts, column,
    connection::{Tx, until_unraced},
    fundings,
    step::{Reading, Step},
};

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Opening {
    pub account: AccountId,
    pub currency: Currency,
    pub balance_minor: i64,
    /// The id under which this account's opening balance is funded, in whatever file it comes.
    pub funding_id: TransferId,
}

#[derive(Debug, Clone, Default)]
pub struct Imported {
    pub opened: u64,
    pub funded: u64,
    /// For each opening, why it was passed over.
    pub refusals: Vec<Option<Invalid>>,
}

impl Ledger {
    /// Opens and funds in one commit, so that no transfer comes between the two.
    pub async fn import(&self, openings: &[Opening], by: &Actor) -> Result<Imported, Error> {
        let openings = &self.spell_openings(openings).await?;
        until_unraced(|| {
            self.transact(async |tx| {
                let opened =
                    accounts::insert(tx, &column(openings, |new| (&new.account, new.currency))).await?;
                let (reading, known, refusals) = examine(tx, openings, true).await?;
                let sound = openings.iter().zip(&refusals).filter(|(_, refusal)| refusal.is_none());
                let fundings: Vec<_> = sound.filter_map(|(opening, _)| opening.funding()).collect();
                let answers = fundings::fund(tx, reading, known, &fundings, by).await?;
                let funded = answers.iter().filter(|answer| **answer == Ok(true)).count() as u64;
                Ok(Imported { opened, funded, refusals })
            })
        })
        .await
    }

    /// What [`Ledger::import`] would refuse now. It writes nothing.
    pub async fn rehearse_import(&self, openings: &[Opening]) -> Result<Imported, Error> {
        let openings = &self.spell_openings(openings).await?;
        let (.., refusals) = self.transact(async |tx| examine(tx, openings, false).await).await?;
        Ok(Imported { refusals, ..Imported::default() })
    }

    async fn spell_openings(&self, openings: &[Opening]) -> Result<Vec<Opening>, Error> {
        let accounts = self.spell(Named::Account, &column(openings, |opening| &opening.account)).await?;
        let spelt = openings.iter().zip(accounts);
        Ok(spelt
            .map(|(opening, account)| Opening { account: account.into_owned(), ..opening.clone() })
            .collect())
    }
}

async fn examine(
    tx: &mut Tx<'_>,
    openings: &[Opening],
    locks: bool,
) -> Result<(Reading, HashMap<TransferId, Funding>, Vec<Option<Invalid>>), Cause> {
    let (mut reading, names) = (Reading::default(), column(openings, |opening| &opening.account));
    accounts::read_into(tx.db, &mut reading, &names, &Step::default(), locks).await?;
    let known = fundings::read(tx.db, &column(openings, |opening| &opening.funding_id)).await?;
    let refusals = column(openings, |opening| {
        opening
            .check(reading.books.accounts[&opening.account].as_ref()?, known.get(&opening.funding_id))
            .err()
    });
    Ok((reading, known, refusals))
}

impl Opening {
    /// A balance of zero has none.
    fn funding(&self) -> Option<Funding> {
        let amount = Money::new(self.balance_minor, self.currency).ok()?;
        Some(Funding::new(self.funding_id.clone(), FundingKind::Funding, self.account.clone(), amount))
    }

    fn check(&self, account: &Account, first: Option<&Funding>) -> Result<(), Invalid> {
        account.may_open_as(self.currency)?;
        let cause = match (first, self.funding()) {
            (first, funding) if first == funding.as_ref() => return Ok(()),
            (Some(first), _) => format!("it was imported before with {}", first.amount),
            (None, Some(funding)) if account.entries == 0 => {
                let refused = |reason: Reason| Invalid(reason.explain(&account.id));
                return account.may_receive(funding.amount).map_err(refused);
            }
            // A file of today's balances would otherwise add each to itself.
            (None, _) => "it has moved money already, so it is too late for an opening balance".into(),
        };
        Err(Invalid(format!("{cause}; use `remit account fund` to add more")))
    }
}
