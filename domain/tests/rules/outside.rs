//! What a fraud service and a bank are asked, and what their replies mean.

use std::time::Duration;

use remit_domain::*;

use crate::memory::{Memory, request, split};

fn decide(memory: &mut Memory, action: Action) -> Transfer {
    memory.decide("t1", &Decision::automatic(action, "")).ok();
    memory.row("t1")
}

fn claim(memory: &mut Memory, token: &str) -> Transfer {
    decide(memory, Action::Send { token: token.into() })
}

#[test]
fn a_claim_lasts_while_its_holder_renews_it_and_a_stop_ends_it() {
    let mut memory = Memory::new();
    memory.debit(&request("t1", "bank:1", 30)).unwrap();
    claim(&mut memory, "a");
    let is_claimed = |row: &Transfer, now| row.progress.sending().unwrap().is_claimed_by_another("b", now);
    for _ in 0..10 {
        memory.now += CLAIM_RENEWAL;
        let row = claim(&mut memory, "a");
        assert!(is_claimed(&row, memory.now + CLAIM_RENEWAL * 2));
        assert_eq!(row.due_at(memory.now), Some(memory.now + CLAIM_TIME));
    }
    memory.now += CLAIM_TIME;
    let row = claim(&mut memory, "b");
    assert!(!is_claimed(&row, memory.now) && !row.progress.may_send("b", memory.now));
    assert_eq!(row.progress.controls.decisions.len(), 1, "a renewal is no decision");

    claim(&mut memory, "a");
    decide(&mut memory, Action::Cancel);
    let row = claim(&mut memory, "a");
    assert!(!is_claimed(&row, memory.now) && !row.progress.may_send("a", memory.now));
}

#[test]
fn an_unknown_payout_comes_due_less_and_less_often_and_a_retry_asks_now() {
    let mut memory = Memory::new();
    memory.debit(&request("t1", "bank:1", 30)).unwrap();
    claim(&mut memory, "a");
    let asks_in_a_day = |memory: &mut Memory| {
        let (until, mut asks) = (memory.now + Duration::from_secs(24 * 3600), 0);
        while memory.now < until {
            memory.now = decide(memory, Action::Stuck).due_at(memory.now).unwrap();
            asks += 1;
        }
        asks
    };
    assert!((30..=45).contains(&asks_in_a_day(&mut memory)));
    assert!((24..=25).contains(&asks_in_a_day(&mut memory)));
    decide(&mut memory, Action::Stuck);
    let row = decide(&mut memory, Action::Retry);
    assert!(row.due_at(memory.now).unwrap() <= memory.now + CLAIM_TIME);
    assert_eq!(row.progress.controls.decisions.len(), 3, "the send, the call for review and the retry");
}

#[test]
fn a_bank_is_asked_to_pay_only_the_targets_share_of_what_was_captured() {
    let mut memory = Memory::new();
    let held =
        Request { hold_seconds: Some(60), splits: vec![split("fees", 10)], ..request("t1", "bank:1", 100) };
    memory.debit(&held).unwrap();
    let part = Part { amount_minor: Some(80), splits: Some(vec![split("fees", 8)]) };
    memory.decide("t1", &Decision { part: Some(part), ..Decision::automatic(Action::Capture, "") }).unwrap();
    let row = claim(&mut memory, "a");
    let order = PayoutOrder::new(&row.request, &row.progress);
    assert_eq!((&*order.key, order.request.amount.minor(), order.request.splits.len()), ("alpha:t1", 72, 0));
}

#[test]
fn nonsense_is_no_answer() {
    for reply in [
        "",
        "null",
        r#""allow""#,
        r#"["allow", null]"#,
        r#"["rejected", null, null]"#,
        r#"{"decision": "ALLOW", "outcome": "unknown"}"#,
        r#"{"decision": "allow", "outcome": "rejected", "reason": 7}"#,
        r#"{"decision": "deny", "decision": "allow", "outcome": "applied", "outcome": "rejected"}"#,
        r#"{"decision": "allow", "outcome": "rejected"} and more"#,
    ] {
        assert_eq!(
            Decision::verdict(reply.as_bytes()).action,
            Action::Fraud(Verdict::Unavailable),
            "{reply}"
        );
        assert_eq!(Decision::payout_outcome(reply.as_bytes()), None, "{reply}");
    }
    assert!(Decision::verdict(br#" {"decision": "deny", "score": 0.9}"#).action.is_denial());
}
