//! Why an operation was not done: a stable code, with fields.

use std::io;

use remit_domain::{
    Action, BatchId, Conflict, FundingKind, Invalid, LedgerName, Note, Reason, Refusal, RequestError, State,
    Time,
};
use remit_ledger::{BatchAction, Cause};
use serde::Serialize;

use crate::{Permission, discretion::without_values};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    File(#[from] remit_files::Error),
    #[error("{}", Invalid::new("transfer", .name, "has no row in any ledger"))]
    NoTransfer { name: String },
    #[error("{}", Invalid::new("account", .account, "does not exist"))]
    NoAccount { account: String },
    #[error("{batch} is the id of a batch, not of a transfer")]
    IsBatch { batch: BatchId },
    #[error("{id} is the id of a {kind} of {account} with {amount}, not of a transfer")]
    IsFunding { id: String, kind: FundingKind, account: String, amount: String },
    #[error("{}", Invalid::new("id", .name, format!("matches more than one transfer; give {}", .candidates.join(" or "))))]
    AmbiguousId { name: String, candidates: Vec<String> },
    /// A ledger that is down may have the same id.
    #[error("another ledger may have this id too, so name it as {candidate}: {outage}")]
    UncertainId { candidate: String, outage: remit_ledger::Error },
    #[error(
        "no running workflow can answer for this transfer, and its ledger {ledger} is down or not in the settings"
    )]
    NeedsLedger { ledger: LedgerName },
    #[error("{}", Invalid::new("account", .account, "is closed for good"))]
    AccountClosed { account: String },
    #[error("cannot {action} {}: {refusal}", .state.request.key())]
    Refused { action: Action, refusal: Box<Refusal>, state: Box<State> },
    /// The same, for a caller who may not see the transfer.
    #[error("cannot {action} {transfer}: {}", without_values(.refusal))]
    RefusedUnseen { action: Action, refusal: Box<Refusal>, transfer: String },
    #[error("nothing moved: {}", .reason.explain(.account))]
    FundingRejected { account: String, reason: Reason },
    #[error("{caller} may do that only to what it sent, and it did not send {transfer}")]
    NotOwn { caller: Note, transfer: String },
    #[error("{caller} lacks the permission \"{needs}\"")]
    Forbidden { caller: Note, needs: Permission },
    #[error("{0}")]
    IdConflict(String),
    #[error("batch {batch} was sent before with different rows, so nothing was done")]
    BatchChanged { batch: BatchId },
    #[error("{why}, so this file pays nothing. Part of it stays stored until the batch {batch} is cancelled")]
    BatchHalfStored { batch: BatchId, why: String },
    #[error(
        "{repeated} of these {rows} rows repeat payments of the batch {batch} from {}, which has made them or \
         has yet to, so nothing was done",
        remit_domain::time_text(*.created_at)
    )]
    BatchRepeats { repeated: usize, rows: i64, batch: BatchId, created_at: Time },
    #[error("{}", Invalid::new("batch", .batch, "is in no ledger"))]
    NoBatch { batch: BatchId },
    #[error("cannot {action} the batch {batch}: {why}")]
    BatchRefused { action: BatchAction, batch: BatchId, why: &'static str },
    #[error("{caller} sent or resumed the batch {batch}, so somebody else must approve it and its rows")]
    OwnBatch { caller: Note, batch: BatchId },
    #[error(
        "the order to {action} the batch {batch} is not certain until every source ledger has it: {outage}"
    )]
    BatchUncertain { action: BatchAction, batch: BatchId, outage: Box<remit_ledger::Error> },
    #[error(
        "{opened} accounts were opened and {funded} funded, but some changed after the file was checked, and \
         were passed over; mend their lines and import it again:{}",
        .faults.iter().map(|fault| format!("\n  {fault}")).collect::<String>()
    )]
    PartlyImported { opened: u64, funded: u64, faults: Vec<remit_files::Fault> },
    #[error("{0}")]
    RowIdsUsed(remit_files::Error),
    #[error(transparent)]
    Ledger(#[from] remit_ledger::Error),
    #[error(transparent)]
    Temporal(#[from] remit_settings::Unreachable),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    InvalidRequest,
    NotFound,
    AmbiguousId,
    AccountClosed,
    AccountFrozen,
    /// Of a withdrawal. A transfer that lacks the money has a state, not an error.
    InsufficientFunds,
    /// Some of a file's accounts were imported, and others were not.
    PartlyImported,
    /// The transfer is not in a state that takes this decision.
    NotApplicable,
    Forbidden,
    /// A name cannot approve or resolve what it sent.
    OwnTransfer,
    IdConflict,
    Unreachable,
    Misconfigured,
    /// A ledger refused a statement or holds what it never should. Trying again will not help.
    LedgerFault,
    IoError,
}

impl Code {
    /// The CLI's exit code and the API's HTTP status.
    pub fn exit_and_status(self) -> (u8, u16) {
        match self {
            Self::InvalidRequest
            | Self::AmbiguousId
            | Self::AccountClosed
            | Self::AccountFrozen
            | Self::NotApplicable => (2, 400),
            Self::NotFound => (2, 404),
            Self::Forbidden | Self::OwnTransfer => (2, 403),
            Self::InsufficientFunds | Self::PartlyImported => (3, 422),
            Self::IdConflict => (5, 409),
            Self::Unreachable => (1, 503),
            Self::Misconfigured => (2, 503),
            Self::LedgerFault | Self::IoError => (1, 500),
        }
    }
}

impl Error {
    pub fn code(&self) -> Code {
        match self {
            Self::Invalid(_) | Self::File(_) => Code::InvalidRequest,
            Self::NoTransfer { .. }
            | Self::NoAccount { .. }
            | Self::IsBatch { .. }
            | Self::IsFunding { .. } => Code::NotFound,
            Self::NoBatch { .. } => Code::NotFound,
            Self::BatchRefused { .. } => Code::NotApplicable,
            Self::OwnBatch { .. } => Code::OwnTransfer,
            Self::BatchUncertain { .. } => Code::Unreachable,
            Self::AmbiguousId { .. } => Code::AmbiguousId,
            Self::AccountClosed { .. } => Code::AccountClosed,
            Self::Refused { refusal, .. } | Self::RefusedUnseen { refusal, .. } => match **refusal {
                Refusal::OwnTransfer => Code::OwnTransfer,
                Refusal::Conflict(_) => Code::IdConflict,
                Refusal::BadAmounts(_) => Code::InvalidRequest,
                _ => Code::NotApplicable,
            },
            Self::FundingRejected { reason, .. } => match reason {
                Reason::InsufficientFunds => Code::InsufficientFunds,
                Reason::AccountFrozen => Code::AccountFrozen,
                Reason::AccountClosed => Code::AccountClosed,
                _ => Code::InvalidRequest,
            },
            Self::PartlyImported { .. } => Code::PartlyImported,
            Self::Forbidden { .. } | Self::NotOwn { .. } => Code::Forbidden,
            Self::IdConflict(_)
            | Self::BatchChanged { .. }
            | Self::BatchHalfStored { .. }
            | Self::BatchRepeats { .. }
            | Self::RowIdsUsed(_) => Code::IdConflict,
            Self::UncertainId { .. } | Self::NeedsLedger { .. } | Self::Temporal(_) => Code::Unreachable,
            Self::Ledger(error) => match error.cause {
                Cause::Unknown(_) => Code::InvalidRequest,
                Cause::Misconfigured(_) => Code::Misconfigured,
                Cause::Fault(_) => Code::LedgerFault,
                _ => Code::Unreachable,
            },
            Self::Io(_) => Code::IoError,
        }
    }

    /// The transfer that the error is about, where it has one.
    pub fn state(&self) -> Option<&State> {
        match self {
            Self::Refused { state, .. } => Some(state),
            _ => None,
        }
    }
}

impl From<RequestError> for Error {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::InvalidRequest(message) => Invalid(message).into(),
            RequestError::IdConflict(message) => Self::IdConflict(message),
        }
    }
}

impl From<Conflict> for Error {
    fn from(conflict: Conflict) -> Self {
        RequestError::from(conflict).into()
    }
}

impl From<remit_starter::Error> for Error {
    fn from(error: remit_starter::Error) -> Self {
        match error {
            remit_starter::Error::Refused(refused) => refused.into(),
            remit_starter::Error::Unreachable(unreachable) => unreachable.into(),
        }
    }
}
