//! Undoing a completed transfer.

use futures::future::join_all;
use remit_domain::{Policy, Request};
use serde_json::json;

use crate::world::{MEND, SEND, World, break_entries, ending, request, until};

#[tokio::test]
async fn a_reversal_succeeds_at_most_once() {
    let world = World::new().await;
    world.expect(0, "account fund beta:bob 100.00 --id f1").await;
    world.expect(0, SEND).await;
    assert_eq!(world.json(0, "reverse t1 --dry-run").await["takes_effect"], true);
    let state = world.json(0, "reverse t1 --by dana --reason 'sent twice'").await;
    assert_eq!(ending(&state), "COMPENSATED reversed");
    assert_eq!(state["executed_steps"], json!(["debit", "credit", "take_back", "refund"]));
    assert_eq!(state["decisions"][0]["why"], "sent twice");
    world.replays("reversed", "reverse-alpha:t1").await;
    join_all((0..5).map(|_| world.expect(0, "reverse t1"))).await;
    assert_eq!(ending(&world.json(3, SEND).await), "COMPENSATED reversed");
    world.ends_with(100, 100).await;
}

#[tokio::test]
async fn spent_money_is_not_taken_back_and_it_can_be_tried_again() {
    let world = World::new().await;
    world.expect(0, SEND).await;
    world.expect(0, "transfer beta:bob alpha:alice 10.00 USD --id spent").await;
    assert_eq!(world.json(3, "reverse t1 --dry-run").await["takes_effect"], false);
    let state = world.json(3, "reverse t1").await;
    assert_eq!(
        (ending(&state).as_str(), &state["reversal_failure"]),
        ("COMPLETED", &json!("insufficient_funds"))
    );
    world.replays("reversal-refused", "reverse-alpha:t1").await;
    world.ends_with(80, 20).await;
    world.expect(0, "account fund beta:bob 10.00 --id f1").await;
    world.expect(0, "reverse t1").await;
    world.ends_with(110, 0).await;
}

#[tokio::test]
async fn only_a_completed_transfer_with_a_source_to_return_to_is_reversed() {
    let world = World::new().await;
    world.expect(4, &format!("{SEND} --hold 1h")).await;
    world.complains(2, "reverse t1", "only a completed transfer").await;
    world.expect(0, "cancel t1").await;
    world.complains(2, "reverse t1", "only a completed transfer").await;
    world.expect(0, "transfer alpha:alice beta:bob 100.00 USD --id t2").await;
    world.expect(0, "account close alpha:alice").await;
    world.complains(2, "reverse t2", "source account is closed").await;
    world.ends_with(0, 100).await;
}

#[tokio::test]
async fn a_reversal_killed_between_its_steps_is_finished_by_recovery() {
    let mut world = World::new().await;
    world.expect(0, SEND).await;
    world.sql("alpha", &break_entries("refund")).await;
    world.expect(4, "reverse t1 --wait 1s").await;
    let taken_back = "SELECT count(*) FROM remit.transfers WHERE reverses = 't1' AND slot = 'applied'";
    until("the take-back", async || world.number("alpha", taken_back).await == 1).await;
    assert_eq!(world.json(0, "status t1").await["reversing_minor"], 3000);
    world.worker = None;
    world.workflow("terminate", "reverse-alpha:t1", "").await;
    world.sql("alpha", MEND).await;
    assert_eq!(world.balances().await, (70, 0));
    assert_eq!(world.json(0, "reconcile").await["in_flight_minor"], json!({"USD": 3000}));
    world.make_overdue().await;
    world.start_worker("").await;
    assert_eq!(ending(&world.await_status("t1", "COMPENSATED").await), "COMPENSATED reversed");
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_take_back_that_outlasts_the_deadline_is_fenced() {
    let world = World::new().await;
    world.debit_ahead(&Request { deadline_seconds: Some(2), ..request("t1", 30) }, Policy::default()).await;
    world.put_off_deadline("t1").await;
    world.expect(0, &format!("{SEND} --deadline 2s")).await;
    let lock = world.lock_accounts("beta").await;
    assert_eq!(world.json(3, "reverse t1").await["reversal_failure"], "deadline_exceeded");
    drop(lock);
    world.replays("reversal-fenced", "reverse-alpha:t1").await;
    world.ends_with(70, 30).await;
}
