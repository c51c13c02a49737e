//! Reading the signals of `MoneyTransfer`.
//!
//! A signal that lets money go on does nothing unless it is wholly understood. One that stops
//! money, or only asks for a look, counts whatever else it holds.

use remit_domain::{Action, Decision, Invalid, LedgerName, Note, Part, Request, Seen, Split};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use temporalio_common::data_converters::RawValue;

use crate::json;

/// The fullest payload of a signal. A bare string is its reason.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    pub by: Option<Note>,
    pub reason: Option<Note>,
    /// Two ledgers may each have a transfer of this id. A run for another ledger passes the signal on.
    pub ledger: Option<LedgerName>,
    /// Only on a capture, as are its splits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount_minor: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub splits: Option<Vec<Split>>,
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
    pub fn read(kind: Kind, payload: RawValue, seen: Seen) -> Self {
        let value: Value = serde_json::from_slice(json::bytes(&payload)).unwrap_or_default();
        let ledger = match kind {
            Kind::Carry => Request::from_json(json::bytes(&payload)).ok().map(|request| request.ledger()),
            _ => read(&value["ledger"]),
        };
        let action = match kind {
            Kind::Cancel => Action::Cancel,
            Kind::Capture => Action::Capture,
            Kind::Approve => Action::Approve,
            Kind::Retry => Action::Retry,
            Kind::Wake | Kind::Carry => Action::Expire,
        };
        let by: Note = read(&value["by"]).unwrap_or_else(|| "a Temporal signal".into());
        let why: Note = read(&value).or_else(|| read(&value["reason"])).unwrap_or_default();
        let mut decision = Decision::new(action, by, why);
        decision.seen = matches!(kind, Kind::Capture | Kind::Approve).then_some(seen);
        let understood = match kind {
            Kind::Capture | Kind::Approve => understand(kind, &payload, &value),
            _ if ledger.is_none() && value["ledger"].is_string() => {
                Err("it names no ledger that can exist".into())
            }
            _ => Ok(None),
        };
        let decision = match understood {
            Ok(part) => Decision { part, ..decision },
            Err(why) => ignored(&decision, why),
        };
        Self { kind, decision, ledger, payload }
    }

    /// Release 0.1 took a signal whose `by` or `reason` was no text as meant for whichever run got
    /// it, and stored it. A replay must store something too.
    pub fn was_kept_as_released(&self) -> bool {
        let value: Value = serde_json::from_slice(json::bytes(&self.payload)).unwrap_or_default();
        self.ledger.is_some()
            && ["by", "reason"].iter().any(|key| read::<Option<Note>>(&value[key]).is_none())
    }
}

/// What the state shows of a signal that did nothing.
pub(crate) fn ignored(signal: &Decision, why: impl Into<Note>) -> Decision {
    match &signal.action {
        Action::Ignore { .. } => signal.clone(),
        action => Decision::new(Action::Ignore { signal: action.to_string().into() }, signal.by.clone(), why),
    }
}

/// The amounts that it gives, or why it must do nothing.
fn understand(kind: Kind, payload: &RawValue, value: &Value) -> Result<Option<Part>, String> {
    let json = json::bytes(payload);
    if payload.payloads.len() > 1 {
        return Err("it has more than one argument; give one object".into());
    }
    if json.is_empty() || json.trim_ascii() == b"null" || value.is_string() {
        return Ok(None);
    }
    let fields = value.as_object().ok_or("its payload is neither a JSON object nor a string")?;
    for key in ["amount_minor", "splits"] {
        match fields.get(key) {
            Some(_) if kind != Kind::Capture => return Err(format!("only a capture takes `{key}`")),
            // A sum that went wrong in its sender, such as NaN, is often written as null.
            Some(Value::Null) => return Err(format!("its `{key}` is null; give it a value or leave it out")),
            _ => {}
        }
    }
    let Signal { amount_minor, splits, .. } =
        serde_json::from_slice(json).map_err(|error| Invalid::from(error).0)?;
    Ok(Some(Part { amount_minor, splits }).filter(|part| *part != Part::default()))
}

fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}
