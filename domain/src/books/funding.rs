//! Money that enters a ledger from outside, or leaves it.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use super::{Books, Broken, EntryKind, posting::Purpose};
use crate::{AccountId, Conflict, Memo, Metadata, Money, Reason, TransferId, plain};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FundingKind {
    Funding,
    Withdrawal,
}

/// A funding or a withdrawal. They share their ids, and each id moves money once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Funding {
    pub id: TransferId,
    pub kind: FundingKind,
    pub account: AccountId,
    pub amount: Money,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memo: Option<Memo>,
    #[serde(skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
}

impl Funding {
    pub fn new(id: TransferId, kind: FundingKind, account: AccountId, amount: Money) -> Self {
        Self { id, kind, account, amount, memo: None, metadata: Metadata::default() }
    }

    pub fn same_as(&self, first: &Self) -> Result<(), Conflict> {
        let (id, memo) = (&self.id, |it: &Self| plain(it.memo.as_deref().unwrap_or_default()).into_owned());
        Conflict::check(id, "kind", first.kind, self.kind)?;
        Conflict::check(id, "account", &first.account, &self.account)?;
        Conflict::check(id, "amount", first.amount, self.amount)?;
        Conflict::check(id, "memo", memo(first), memo(self))?;
        Conflict::check(id, "metadata", &first.metadata, &self.metadata)
    }
}

impl Books {
    /// Posts one whose id is new.
    pub fn fund(&mut self, funding: &Funding) -> Result<Result<(), Reason>, Broken> {
        let Funding { id, account, amount, .. } = funding;
        let found = self.account(account).ok_or(Reason::UnknownAccount);
        let (kind, minor, allowed) = match funding.kind {
            FundingKind::Funding => {
                (EntryKind::Funding, amount.minor(), found.and_then(|it| it.may_receive(*amount)))
            }
            FundingKind::Withdrawal => {
                (EntryKind::Withdrawal, -amount.minor(), found.and_then(|it| it.may_pay(*amount)))
            }
        };
        if allowed.is_ok() {
            self.post(
                kind,
                account,
                minor,
                Purpose { reference: id, reverses: None, counterparty: None, sent_at: None },
            )?;
        }
        Ok(allowed)
    }
}
