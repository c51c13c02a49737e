//! A signal of `MoneyTransfer`, as it came and as it was read.

use remit_domain::{Decision, LedgerName, Seen, SignalKind};
use serde_json::Value;
use temporalio_common::data_converters::RawValue;

use crate::json;

#[derive(Clone)]
pub(crate) struct Received {
    pub kind: SignalKind,
    pub decision: Decision,
    pub ledger: Option<LedgerName>,
    /// As it came, to pass on.
    pub payload: RawValue,
}

impl Received {
    pub fn read(kind: SignalKind, payload: RawValue, seen: Seen) -> Self {
        let arguments: Vec<&[u8]> = payload.payloads.iter().map(|argument| &argument.data[..]).collect();
        let (decision, ledger) = kind.read(&arguments, seen);
        Self { kind, decision, ledger, payload }
    }

    /// Release 0.1 took a signal whose `by` or `reason` was no text as meant for whichever run got
    /// it, and stored it. A replay must store something too.
    pub fn was_kept_as_released(&self) -> bool {
        let value: Value = serde_json::from_slice(json::bytes(&self.payload)).unwrap_or_default();
        self.ledger.is_some()
            && ["by", "reason"].iter().any(|key| !value[key].is_string() && !value[key].is_null())
    }
}
