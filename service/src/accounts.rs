//! Opening, funding, reading, freezing and closing accounts.

use remit_domain::{
    AccountId, AccountStatus, Currency, Funding, FundingKind, Memo, Metadata, Money, Note, TransferId,
};
use remit_ledger::{AccountChange, AccountDecision, AccountView, FundingRefusal};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Caller, Cursor, Error, Page, Permission, Result, Service, discretion::describe_conflict,
    page::AccountWalk,
};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AccountDetails {
    #[serde(flatten)]
    pub view: AccountView,
    pub decisions: Vec<AccountDecision>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Funded {
    pub account: AccountDetails,
    /// False if this id had been used for the same funding before.
    #[serde(skip)]
    pub is_new: bool,
}

/// A funding or a withdrawal, in the account's own currency.
#[derive(Debug, Clone)]
pub struct FundingOrder {
    pub kind: FundingKind,
    pub id: TransferId,
    pub account: AccountId,
    pub amount_minor: i64,
    pub memo: Option<Memo>,
    pub metadata: Metadata,
}

/// The account may have been there before, so only a caller who may read learns what it holds.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Opened {
    Whole(AccountDetails),
    Brief(AccountBrief),
}

#[derive(Debug, Clone, Serialize, ToSchema)]
// Otherwise a whole account would fit this schema too, and a reply must fit only one.
#[serde(deny_unknown_fields)]
pub struct AccountBrief {
    pub account: AccountId,
    pub currency: Currency,
    pub status: AccountStatus,
}

impl Service {
    /// Opening it again changes nothing.
    pub async fn open_account(&self, caller: &Caller, id: &AccountId, currency: Currency) -> Result<Opened> {
        caller.require(Permission::Send)?;
        let opened = self.ledger_of(id)?.open_account(id, currency).await?;
        let details = self.after_change(id, opened.map_err(Into::into)).await?;
        let AccountView { account, currency, status, .. } = details.view.clone();
        Ok(if caller.may(Permission::Read) {
            Opened::Whole(details)
        } else {
            Opened::Brief(AccountBrief { account, currency, status })
        })
    }

    pub async fn account(&self, caller: &Caller, id: &AccountId) -> Result<AccountDetails> {
        caller.require(Permission::Read)?;
        self.details(id).await
    }

    /// The accounts of every ledger, in order of ledger and name.
    pub async fn accounts(
        &self,
        caller: &Caller,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<AccountView>> {
        caller.require(Permission::Read)?;
        let mut walk = AccountWalk::new(after, limit)?;
        for ledger in self.ledgers()?.iter() {
            if let Some((after, count)) = walk.wants(ledger) {
                walk.rows.extend(ledger.accounts(after.as_ref(), count).await?);
            }
        }
        Ok(walk.finish(|view| view.account.clone()))
    }

    /// Adds money from outside or takes it out, once for each id.
    pub async fn fund(&self, caller: &Caller, order: FundingOrder) -> Result<Funded> {
        caller.require(Permission::Fund)?;
        let FundingOrder { kind, id, account, amount_minor, memo, metadata } = order;
        let amount = Money::new(amount_minor, self.view(&account).await?.currency)?;
        let funding = Funding { id, kind, account: account.clone(), amount, memo, metadata };
        match self.ledger_of(&account)?.fund(&funding, &caller.actor()).await? {
            Ok(is_new) => Ok(Funded { account: self.details(&account).await?, is_new }),
            Err(FundingRefusal::Conflict(conflict)) => {
                Err(Error::IdConflict(describe_conflict(&conflict, caller.may(Permission::Read))))
            }
            Err(FundingRefusal::Rejected(reason)) => {
                Err(Error::FundingRejected { account: account.to_string(), reason })
            }
        }
    }

    /// Freezes, unfreezes or closes.
    pub async fn set_account_status(
        &self,
        caller: &Caller,
        id: &AccountId,
        status: AccountStatus,
        why: &Note,
    ) -> Result<AccountDetails> {
        caller.require(Permission::Operate)?;
        self.change_account(caller, id, AccountChange::Status(status), why).await
    }

    /// Sets how far below zero the balance may go.
    pub async fn set_overdraft(
        &self,
        caller: &Caller,
        id: &AccountId,
        limit_minor: i64,
        why: &Note,
    ) -> Result<AccountDetails> {
        caller.require(Permission::Fund)?;
        self.change_account(caller, id, AccountChange::Overdraft { limit_minor }, why).await
    }

    async fn change_account(
        &self,
        caller: &Caller,
        id: &AccountId,
        change: AccountChange,
        why: &Note,
    ) -> Result<AccountDetails> {
        let changed = self.ledger_of(id)?.change_account(id, change, &caller.actor(), why).await?;
        self.after_change(id, changed.map_err(Into::into)).await
    }

    pub(crate) async fn view(&self, id: &AccountId) -> Result<AccountView> {
        self.ledger_of(id)?.account(id).await?.ok_or_else(|| Error::NoAccount { account: id.to_string() })
    }

    async fn details(&self, id: &AccountId) -> Result<AccountDetails> {
        let found = self.ledger_of(id)?.account_with_decisions(id).await?;
        let (view, decisions) = found.ok_or_else(|| Error::NoAccount { account: id.to_string() })?;
        Ok(AccountDetails { view, decisions })
    }

    /// A refusal by an account that is missing or closed gets that code.
    async fn after_change(&self, id: &AccountId, changed: Result<()>) -> Result<AccountDetails> {
        let details = self.details(id).await?;
        match changed {
            Err(Error::Invalid(_)) if details.view.status == AccountStatus::Closed => {
                Err(Error::AccountClosed { account: id.to_string() })
            }
            changed => changed.map(|()| details),
        }
    }
}
