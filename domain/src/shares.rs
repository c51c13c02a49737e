//! How an amount is shared among payees.
//!
//! An amount is the total, splits are carved out of it, and the target has the rest. That holds for a
//! transfer, a capture and a reversal alike, and nothing is prorated or rounded.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AMOUNT_MINOR_MAX, AccountId, Currency, Invalid, Money, Refusal, Request, plain};

pub const SPLITS_MAX: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a split such as {"account_id": "alpha:fees", "amount_minor": 100}"#
)]
pub struct Split {
    pub account_id: AccountId,
    pub amount_minor: i64,
}

/// A total and its splits, each of which is above zero.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shares {
    pub amount_minor: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub splits: Vec<Split>,
}

/// The amounts of a capture or a reversal, as its caller gave them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Part {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount_minor: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub splits: Option<Vec<Split>>,
}

impl Split {
    /// Reads `alpha:fees=10.00`.
    pub fn parse(text: &str, currency: Currency) -> Result<Self, Invalid> {
        let malformed = || Invalid::new("split", text, "has no amount; write it like alpha:fees=10.00");
        let (account, amount) = text.rsplit_once('=').ok_or_else(malformed)?;
        Ok(Self { account_id: account.parse()?, amount_minor: currency.parse_minor(amount)? })
    }
}

impl Shares {
    pub fn target_minor(&self) -> i64 {
        self.amount_minor - self.splits.iter().map(|split| split.amount_minor).sum::<i64>()
    }

    /// Each payee that has something, with how much. The target comes first.
    pub fn payees<'a>(&'a self, target: &'a AccountId) -> impl Iterator<Item = (&'a AccountId, i64)> {
        let splits = self.splits.iter().map(|split| (&split.account_id, split.amount_minor));
        [(target, self.target_minor())].into_iter().chain(splits).filter(|(_, minor)| *minor > 0)
    }

    /// The same for the same splits, in whatever order and spelling they were given.
    pub fn describe_splits(&self, currency: Currency) -> String {
        let describe = |split: &Split| {
            format!("{}={}", plain(&split.account_id), currency.format_minor(split.amount_minor))
        };
        self.splits.iter().map(describe).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
    }

    pub fn describe(&self, currency: Currency) -> String {
        let total = currency.format_minor(self.amount_minor);
        if self.splits.is_empty() {
            total
        } else {
            format!("{total} with {}", self.describe_splits(currency))
        }
    }

    /// With each payee's part of `other` added, or with `sign` at -1 taken away.
    pub(crate) fn plus(&self, other: &Self, sign: i64) -> Self {
        let mut splits = self.splits.clone();
        for Split { account_id, amount_minor } in &other.splits {
            match splits.iter_mut().find(|split| split.account_id == *account_id) {
                Some(split) => split.amount_minor += sign * amount_minor,
                None => {
                    splits.push(Split { account_id: account_id.clone(), amount_minor: sign * amount_minor })
                }
            }
        }
        splits.retain(|split| split.amount_minor != 0);
        Self { amount_minor: self.amount_minor + sign * other.amount_minor, splits }
    }

    /// A part of these shares, of which no payee has more than it has here. A split that is not
    /// named has nothing.
    pub(crate) fn carve(
        &self,
        amount_minor: i64,
        splits: &[Split],
        request: &Request,
    ) -> Result<Self, Refusal> {
        let part = Self::of_payees(amount_minor, splits, request)?;
        let target = &request.target_account_id;
        for (payee, minor) in part.payees(target) {
            match self.payees(target).find(|(own, _)| *own == payee) {
                Some((_, most)) if minor <= most => {}
                Some((_, most)) => {
                    let most = Money::part(most, request.amount.currency());
                    return Err(Refusal::TooMuch { payee: payee.clone(), most });
                }
                None => return Err(Refusal::NotAPayee(payee.clone())),
            }
        }
        Ok(part)
    }

    /// Checks a caller's amounts, and spells each split as the request does.
    pub(crate) fn of_payees(amount_minor: i64, splits: &[Split], request: &Request) -> Result<Self, Refusal> {
        let bad = |invalid: Invalid| Refusal::BadAmounts(invalid.0);
        let total = Money::new(amount_minor, request.amount.currency()).map_err(bad)?;
        check_amounts(total, splits, 0).map_err(bad)?;
        let own = |given: &Split| {
            let is_same = |own: &&Split| plain(&own.account_id) == plain(&given.account_id);
            match request.splits.iter().find(is_same) {
                Some(own) => Ok(Split { account_id: own.account_id.clone(), ..*given }),
                None => Err(bad(Invalid::new("split", &given.account_id, "is not one of its splits"))),
            }
        };
        let mut splits = splits.iter().map(own).collect::<Result<Vec<_>, _>>()?;
        splits.retain(|split| split.amount_minor > 0);
        Ok(Self { amount_minor, splits })
    }
}

/// What can be said of a new request's splits without a ledger.
pub(crate) fn check_splits(request: &Request) -> Result<(), Invalid> {
    let Request { source_account_id: source, target_account_id: target, amount, splits, .. } = request;
    if check_amounts(*amount, splits, 1)? == 0 {
        return Err(Invalid::new(
            "target",
            target,
            "would get nothing; the splits must be less than the amount",
        ));
    }
    for payee in splits.iter().map(|split| &split.account_id) {
        let cause = match plain(payee) {
            name if name == plain(source) => "is the account that pays; name another",
            name if name == plain(target) => "is the target, which has the rest anyway; leave it out",
            _ if payee.shares_ledger_with(source) || payee.shares_ledger_with(target) => continue,
            _ => "is in a third ledger; a split must be in the source's ledger or the target's",
        };
        return Err(Invalid::new("split", payee, cause));
    }
    Ok(())
}

/// Returns what is left for the target.
pub(crate) fn check_amounts(total: Money, splits: &[Split], least_minor: i64) -> Result<i64, Invalid> {
    if splits.len() > SPLITS_MAX {
        return Err(Invalid(format!("there are {} splits; give {SPLITS_MAX} at most", splits.len())));
    }
    let (mut seen, mut rest) = (BTreeSet::new(), total.minor());
    for Split { account_id, amount_minor } in splits {
        let invalid = |cause: &str| Err(Invalid::new("split", account_id, cause));
        if !(least_minor..=AMOUNT_MINOR_MAX).contains(amount_minor) {
            return invalid(&format!("has {amount_minor} minor units; give a positive part of the amount"));
        }
        if !seen.insert(plain(account_id)) {
            return invalid("is given twice; add its amounts up");
        }
        rest -= amount_minor;
        if rest < 0 {
            return invalid(&format!("takes the splits above the amount, {total}, which is their total"));
        }
    }
    Ok(rest)
}
