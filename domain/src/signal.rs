//! Reading the signals of `MoneyTransfer`.
//!
//! A signal that lets money go on does nothing unless it is wholly understood. One that stops
//! money, or only asks for a look, counts whatever else it holds.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Action, Decision, Invalid, LedgerName, Note, Part, Request, Seen, Split};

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
pub enum SignalKind {
    Cancel,
    Capture,
    Approve,
    Retry,
    Wake,
    Carry,
}

impl SignalKind {
    /// What a signal with these arguments decides, and which ledger it names.
    pub fn read(self, arguments: &[&[u8]], seen: Seen) -> (Decision, Option<LedgerName>) {
        let json = if let [only] = arguments { *only } else { &[] };
        let value: Value = serde_json::from_slice(json).unwrap_or_default();
        let ledger = match self {
            Self::Carry => Request::from_json(json).ok().map(|request| request.ledger()),
            _ => read(&value["ledger"]),
        };
        let action = match self {
            Self::Cancel => Action::Cancel,
            Self::Capture => Action::Capture,
            Self::Approve => Action::Approve,
            Self::Retry => Action::Retry,
            Self::Wake | Self::Carry => Action::Expire,
        };
        let by: Note = read(&value["by"]).unwrap_or_else(|| "a Temporal signal".into());
        let why: Note = read(&value).or_else(|| read(&value["reason"])).unwrap_or_default();
        let mut decision = Decision::new(action, by, why);
        decision.seen = matches!(self, Self::Capture | Self::Approve).then_some(seen);
        let understood = match self {
            Self::Capture | Self::Approve if arguments.len() > 1 => {
                Err("it has more than one argument; give one object".into())
            }
            Self::Capture | Self::Approve => understand(self, json, &value),
            _ if ledger.is_none() && value["ledger"].is_string() => {
                Err("it names no ledger that can exist".into())
            }
            _ => Ok(None),
        };
        let decision = match understood {
            Ok(part) => Decision { part, ..decision },
            Err(why) => decision.ignored(why),
        };
        (decision, ledger)
    }
}

/// The amounts that it gives, or why it must do nothing.
fn understand(kind: SignalKind, json: &[u8], value: &Value) -> Result<Option<Part>, String> {
    if json.is_empty() || json.trim_ascii() == b"null" || value.is_string() {
        return Ok(None);
    }
    let fields = value.as_object().ok_or("its payload is neither a JSON object nor a string")?;
    for key in ["amount_minor", "splits"] {
        match fields.get(key) {
            Some(_) if kind != SignalKind::Capture => return Err(format!("only a capture takes `{key}`")),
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
