//! What lets money go on is wholly understood, and what stops it counts whatever else it holds.

#![no_main]

use remit_domain::{Action, Decision, Request, Seen, SignalKind, plain};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // No JSON holds this byte.
    let arguments: Vec<&[u8]> = data.split(|byte| *byte == 0xff).collect();
    let read = |kind: SignalKind| {
        let (decision, ledger) = kind.read(&arguments, Seen::Nothing);
        let stored = serde_json::to_string(&decision).unwrap();
        assert_eq!(serde_json::from_str::<Decision>(&stored).unwrap(), decision);
        assert!(
            !decision.is_verified && !format!("{}{}", decision.by, decision.why).contains(char::is_control)
        );
        Some((decision, ledger)).filter(|(decision, _)| !matches!(decision.action, Action::Ignore { .. }))
    };
    let given = serde_json::from_slice::<Value>(data.trim_ascii());

    for kind in [SignalKind::Capture, SignalKind::Approve] {
        let Some((decision, ledger)) = read(kind).filter(|_| !data.is_empty()) else { continue };
        assert!(kind == SignalKind::Capture || decision.part.is_none());
        let given = given.as_ref().unwrap();
        if given.is_null() || given.is_string() {
            assert_eq!((decision.part, ledger), (None, None));
            continue;
        }
        let mut understood = json!({"by": given["by"], "reason": given["reason"], "ledger": ledger});
        if let Value::Object(part) = json!(decision.part) {
            understood.as_object_mut().unwrap().extend(part);
        }
        assert!(["amount_minor", "splits"].iter().all(|key| given.get(key) != Some(&Value::Null)));
        check_understood(data, given, &understood);
    }

    let names_a_ledger = given.as_ref().is_ok_and(|given| given["ledger"].is_string());
    for kind in [SignalKind::Cancel, SignalKind::Retry, SignalKind::Wake, SignalKind::Carry] {
        assert!(read(kind).is_some() || names_a_ledger, "{kind:?}");
    }

    if let Ok(request) = Request::from_json(data) {
        let written = serde_json::to_vec(&request).unwrap();
        assert_eq!(Request::from_json(&written).as_ref(), Ok(&request));
        assert!((0..=request.amount.minor()).contains(&request.shares().target_minor()));
        check_understood(data, &given.unwrap(), &json!(request));
    }
});

fn check_understood(json: &[u8], given: &Value, understood: &Value) {
    // A `Value` keeps only the last of two members of one name.
    let members = |json: &[u8]| {
        let text = str::from_utf8(json).unwrap().replace(r"\\", "").replace(r#"\""#, "");
        text.split('"').step_by(2).map(|outside| outside.matches(':').count()).sum::<usize>()
    };
    let lost = members(json) - members(given.to_string().as_bytes());
    // So does metadata, which moves no money.
    assert!(lost == 0 || understood["metadata"].is_object(), "a name is given twice");
    assert!(is_kept(given, understood), "{given} was read as {understood}");
}

fn is_kept(given: &Value, understood: &Value) -> bool {
    match (given, understood) {
        (Value::Object(members), Value::Object(_)) => {
            members.iter().all(|(name, value)| is_kept(value, &understood[&*plain(name)]))
        }
        (Value::Array(given), Value::Array(understood)) => {
            given.len() == understood.len() && given.iter().zip(understood).all(|(a, b)| is_kept(a, b))
        }
        // serde takes a struct's fields in their order too.
        (Value::Array(_), Value::Object(_)) => true,
        // Names may be respelt, as `a` is to `main:a`.
        (Value::String(given), Value::String(understood)) => {
            plain(&understood.to_ascii_lowercase()).ends_with(&*plain(&given.to_ascii_lowercase()))
                || *understood == plain(given)
        }
        (_, Value::Null) => [json!(null), json!([]), json!({})].contains(given),
        _ => given == understood,
    }
}
