//! The stable codes that say why a transfer did not complete, or why it waits for a person.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};
use utoipa::ToSchema;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    InsufficientFunds,
    UnknownAccount,
    AccountFrozen,
    AccountClosed,
    CurrencyMismatch,
    BalanceLimit,
    UnknownLedger,
    AmountLimit,
    DailyLimit,
    Cancelled,
    HoldExpired,
    DeadlineExceeded,
    FraudDenied,
    PayoutRejected,
    Reversed,
    PayoutReturned,
    UnknownTransfer,
}

impl Reason {
    /// The reason as a clause, about the `account` that refused.
    pub fn explain(self, account: &str) -> String {
        match self {
            Self::InsufficientFunds => format!("{account} does not have enough money"),
            Self::UnknownAccount => format!("there is no account {account}"),
            Self::AccountFrozen => format!("{account} is frozen"),
            Self::AccountClosed => format!("{account} is closed"),
            Self::CurrencyMismatch => format!("{account} holds another currency"),
            Self::BalanceLimit => format!("{account} would go above the largest balance"),
            Self::UnknownLedger => format!("the worker knows no ledger or rail for {account}"),
            Self::AmountLimit => "the amount is above the limit for one transfer".into(),
            Self::DailyLimit => format!("{account} would go above its daily total"),
            Self::Cancelled => "it was cancelled".into(),
            Self::HoldExpired => "the hold expired before it was captured".into(),
            Self::DeadlineExceeded => "it could not be done before its deadline".into(),
            Self::FraudDenied => "the fraud check denied it".into(),
            Self::PayoutRejected => format!("the bank did not pay {account}"),
            Self::Reversed => "it was reversed".into(),
            Self::PayoutReturned => "the bank sent the payout back".into(),
            Self::UnknownTransfer => "it names a reversal that was never opened".into(),
        }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr, VariantArray, ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReviewReason {
    LargeAmount,
    FraudReview,
    FraudUnavailable,
    CompensationStuck,
    PayoutUnknown,
}
