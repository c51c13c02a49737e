//! Reading the signals of `MoneyTransfer`.

use remit_domain::{Action, Decision, LedgerName, Note, Request};
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::RawValue;

use crate::json;

/// The fullest payload of a signal. A bare string is its reason.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Signal {
    pub by: Option<Note>,
    pub reason: Option<Note>,
    /// Two ledgers may each have a transfer of this id. A run for another ledger passes the signal on.
    pub ledger: Option<LedgerName>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Cancel,
    Capture,
    Approve,
    Retry,
    Wake,
    Carry,
}

#[derive(Clone)]
pub(crate) struct Received {
    pub kind: Kind,
    pub decision: Decision,
    pub ledger: Option<LedgerName>,
    /// As it came, to pass on.
    pub payload: RawValue,
}

impl Received {
    pub fn read(kind: Kind, payload: RawValue) -> Self {
        let json = json::bytes(&payload);
        let Signal { by, reason, ledger } = match kind {
            Kind::Carry => Signal {
                ledger: Request::from_json(json).ok().map(|request| request.ledger()),
                ..Signal::default()
            },
            _ => serde_json::from_slice(json).unwrap_or_else(|_| Signal {
                reason: serde_json::from_slice(json).ok(),
                ..Signal::default()
            }),
        };
        let action = match kind {
            Kind::Cancel => Action::Cancel,
            Kind::Capture => Action::Capture,
            Kind::Approve => Action::Approve,
            Kind::Retry => Action::Retry,
            Kind::Wake | Kind::Carry => Action::Expire,
        };
        let decision =
            Decision::new(action, by.unwrap_or("a Temporal signal".into()), reason.unwrap_or_default());
        Self { kind, decision, ledger, payload }
    }
}
