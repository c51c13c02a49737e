//! Ledgers and workers that go away at the worst moment.

use remit_dev::proxy::Fault;
use remit_domain::{Policy, Request, State, Step};
use serde_json::json;

use crate::world::{MEND, PATIENCE, SEND, World, break_entries, ending, request, until};

/// As `SEND` with `--deadline 2s`.
fn hurried() -> Request {
    Request { deadline_seconds: Some(2), ..request("t1", 30) }
}

#[tokio::test]
async fn a_credit_whose_reply_is_lost_past_the_deadline_completes_and_is_never_refunded() {
    let mut world = World::idle().await;
    let beta = world.proxy("beta").await;
    world.start_worker("").await;
    beta.set(Fault::DownAfterStep);
    world.debit_ahead(&hurried(), Policy::default()).await;
    world.put_off_deadline("t1").await;
    let client = world.client(PATIENCE).await.unwrap();
    client.start(hurried()).await.unwrap();
    until("the credit", async || world.balances().await == (70, 30)).await;
    world.set_time("t1", "ready_at", "-1 minute").await;
    client.wake(&hurried()).await.unwrap();
    let state = world.await_status("t1", "MANUAL_REVIEW").await;
    assert_eq!(
        (&state["current_step"], &state["review"]["reason"]),
        (&json!("fence"), &json!("compensation_stuck"))
    );
    assert_eq!(world.balances().await, (70, 30));
    beta.set(Fault::None);
    assert_eq!(ending(&world.json(0, "retry t1").await), "COMPLETED");
    world.replays("credit-reply-lost", "transfer-t1").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_debit_whose_reply_is_lost_is_made_once() {
    let mut world = World::idle().await;
    let alpha = world.proxy("alpha").await;
    world.start_worker("").await;
    alpha.set(Fault::DownAfterStep);
    world.remit_without_ledgers(&format!("{SEND} --no-wait")).await;
    until("the debit", async || world.balances().await == (70, 0)).await;
    alpha.set(Fault::None);
    world.await_status("t1", "COMPLETED").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_debit_that_outlasts_its_deadline_is_fenced() {
    let world = World::new().await;
    let lock = world.lock_accounts("alpha").await;
    assert_eq!(ending(&world.json(3, &format!("{SEND} --deadline 2s")).await), "FAILED deadline_exceeded");
    drop(lock);
    world.replays("debit-deadline", "transfer-t1").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_credit_that_outlasts_its_deadline_is_fenced_and_refunded() {
    let world = World::new().await;
    let lock = world.lock_accounts("beta").await;
    world.debit_ahead(&hurried(), Policy::default()).await;
    assert_eq!(
        ending(&world.json(3, &format!("{SEND} --deadline 2s")).await),
        "COMPENSATED deadline_exceeded"
    );
    drop(lock);
    world.replays("credit-deadline", "transfer-t1").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_waiting_step_heartbeats_and_another_worker_takes_over_when_its_own_is_killed() {
    let mut world = World::new().await;
    let lock = world.lock_accounts("beta").await;
    world.expect(0, &format!("{SEND} --no-wait")).await;
    let describe = async || world.workflow("describe", "transfer-t1", "--output json").await.stdout;
    until("a heartbeat", async || describe().await.contains("waiting for an answer")).await;
    world.worker = None;
    assert_eq!(world.json(0, "reconcile").await["in_flight_minor"], json!({"USD": 3000}));
    drop(lock);
    world.start_worker("").await;
    world.await_status("t1", "COMPLETED").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_refund_that_keeps_failing_goes_to_review_and_ends_by_itself() {
    let world = World::with("[review]\nowner = \"payments desk\"\nwithin = \"4h\"").await;
    world.sql("alpha", &break_entries("refund")).await;
    let astray = Request { target_account_id: "beta:nobody".parse().unwrap(), ..hurried() };
    world.debit_ahead(&astray, Policy::default()).await;
    world.put_off_deadline("t1").await;
    let state =
        world.json(4, "transfer alpha:alice beta:nobody 30.00 USD --id t1 --deadline 2s --wait 3m").await;
    assert_eq!(ending(&state), "MANUAL_REVIEW unknown_account");
    let shown = world.expect(0, "status t1").await.stdout;
    for part in [
        "compensation_stuck",
        "broken",
        "open for",
        "owner payments desk",
        "deadline",
        "remit retry alpha:t1",
    ] {
        assert!(shown.contains(part), "{shown}");
    }
    assert_eq!(world.balances().await, (70, 0));
    world.complains(2, "approve t1", "not waiting for an approval").await;
    world.expect(0, "account freeze alpha:alice").await;
    world.sql("alpha", MEND).await;
    world.await_status("t1", "COMPENSATED").await;
    world.replays("refund-stuck", "transfer-t1").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn the_query_shows_review_when_the_source_ledger_cannot() {
    let mut world = World::idle().await;
    let alpha = world.proxy("alpha").await;
    world.start_worker("").await;
    let held = Request { hold_seconds: Some(3600), ..hurried() };
    world.debit_ahead(&held, Policy::default()).await;
    let run = world.client(PATIENCE).await.unwrap().start(held).await.unwrap();
    assert_eq!(run.wait(State::has_row).await.unwrap().unwrap().current_step, Step::Hold);
    alpha.set(Fault::Down);
    world.expect(4, "cancel t1 --wait 1s").await;
    world.await_status("t1", "MANUAL_REVIEW").await;
    alpha.set(Fault::None);
    assert_eq!(ending(&world.await_status("t1", "COMPENSATED").await), "COMPENSATED cancelled");
    world.replays("source-down", "transfer-t1").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn after_a_debit_a_ledger_missing_from_the_settings_is_an_outage() {
    let mut world = World::new().await;
    world.expect(4, &format!("{SEND} --hold 1h")).await;
    let beta = world.site.ledgers.pop().unwrap();
    world.start_worker("").await;
    assert_eq!(world.json(4, "capture t1 --wait 4s").await["current_step"], "credit");
    world.site.ledgers.push(beta);
    world.start_worker("").await;
    world.await_status("t1", "COMPLETED").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_worker_that_lacks_the_source_ledger_does_not_call_a_paid_id_invalid() {
    let mut world = World::new().await;
    world.expect(0, SEND).await;
    world.worker = None;
    // A ledger that nobody has heard of is invalid, even with a cancel before its debit.
    world.remit_without_ledgers("transfer gamma:a beta:bob 1 USD --id t2 --no-wait").await;
    world.signal("t2", "cancel", "").await;
    let alpha = world.site.ledgers.remove(0);
    world.start_worker("").await;
    assert_eq!(world.failure("transfer-t2").await["applicationFailureInfo"]["type"], "invalid_request");

    world.remit_without_ledgers(&format!("{SEND} --no-wait")).await;
    let is_outage =
        async || world.worker.as_ref().unwrap().logged().contains("ledger alpha is not in the settings");
    until("the debit to fail as an outage", is_outage).await;
    world.site.ledgers.insert(0, alpha);
    world.start_worker("").await;
    assert_eq!(world.result("transfer-t1").await["status"], "COMPLETED");
    world.ends_with(70, 30).await;
}
