//! Cursors and signals, as callers may get them wrong.

use remit_domain::*;

#[test]
fn a_cursor_holds_nothing_that_postgresql_would_fail_on() {
    let review =
        |since: &str, id: &str| Cursor::at(&(since, id, "alpha")).place::<(Time, TransferId, LedgerName)>();
    assert!(review("2026-01-02T03:04:05Z", "t1").is_ok());
    for (since, id) in [("-9999-01-02T03:04:05Z", "t1"), ("2026-01-02T03:04:05Z", "t\0")] {
        assert!(review(since, id).unwrap_err().0.contains("is not from this list"));
    }
}

#[test]
fn a_doubtful_payload_lets_no_money_go_on_but_still_stops_it() {
    let action = |kind: SignalKind, json: &str| kind.read(&[json.as_bytes()], Seen::Nothing).0.action;
    // Stored histories are replayed, so a null with a form feed after it must stay a null.
    for json in ["", "null\x0c", r#""why""#, r#"{"amount_minor": 5}"#] {
        assert_eq!(action(SignalKind::Capture, json), Action::Capture, "{json}");
    }
    for json in [
        "5",
        "nul",
        r#"{"amount": 5}"#,
        r#"{"amount_minor": null}"#,
        r#"{"amount_minor": 5, "amount_minor": 6}"#,
    ] {
        std::assert_matches!(action(SignalKind::Capture, json), Action::Ignore { .. }, "{json}");
        assert_eq!(action(SignalKind::Cancel, json), Action::Cancel, "{json}");
    }
}
