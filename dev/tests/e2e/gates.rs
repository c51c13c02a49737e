//! Holds, delays, limits and reviews.

use std::time::{Duration, Instant};

use futures::future::join_all;
use remit_domain::{Actor, Origin, Policy, Reason, Request, Status, Transfer};
use serde_json::json;

use crate::world::{PATIENCE, SEND, World, between, ending, request, until};

const REVIEW: &str = "[limits.USD]\nreview_above = \"20.00\"";

#[tokio::test]
async fn a_hold_keeps_the_money_in_flight_until_it_is_captured() {
    let world = World::new().await;
    assert_eq!(world.json(4, &format!("{SEND} --hold 15m")).await["current_step"], "hold");
    let alice = world.json(0, "account show alpha:alice").await;
    assert_eq!((&alice["balance_minor"], &alice["in_flight_minor"]), (&json!(7000), &json!(3000)));
    let captured = world.json(0, "capture t1 --by shop").await;
    assert_eq!(captured["decisions"][0]["by"], "shop");
    assert_eq!(world.json(0, "capture t1").await, captured);
    world.replays("captured", "transfer-t1").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_hold_that_expires_is_refunded_and_cannot_be_captured() {
    let world = World::new().await;
    world.remit(&format!("{SEND} --hold 1s")).await;
    assert_eq!(ending(&world.await_status("t1", "COMPENSATED").await), "COMPENSATED hold_expired");
    world.expect(3, "capture t1").await;
    world.replays("hold-expired", "transfer-t1").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn holds_with_no_workflow_that_expire_together_cost_temporal_nothing() {
    let world = World::new().await;
    let held = |number: usize| Request {
        hold_seconds: Some(1),
        ..between(&format!("h{number}"), "alpha:alice", "beta:bob", 1)
    };
    let (holds, origin) = (Vec::from_iter((0..1200).map(held)), Origin::direct(Actor::claimed("app")));
    world.open_ledgers(1, Policy::default()).debit(&"alpha".parse().unwrap(), &holds, &origin).await.unwrap();
    world.expect(0, SEND).await;
    let refunded =
        "SELECT count(*) FROM remit.transfers WHERE status = 'COMPENSATED' AND stop = 'hold_expired'";
    until("every refund", async || world.number("alpha", refunded).await == 1200).await;
    assert_eq!(world.number("alpha", "SELECT count(workflow) FROM remit.transfers").await, 1);
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_delay_passes_at_its_time_and_the_deadline_starts_then() {
    let world = World::new().await;
    let began = Instant::now();
    world.expect(0, &format!("{SEND} --delay 2s")).await;
    let delay = Duration::from_secs(2);
    assert!(began.elapsed() >= delay);
    let ledgers = world.open_ledgers(1, Policy::default());
    let found = ledgers.iter().next().unwrap().find(&[&"t1".parse().unwrap()]).await;
    let Transfer { request, progress, .. } = found.unwrap().remove(0).unwrap();
    assert!(progress.deadline_at(&request) >= progress.created_at + delay + request.deadline());
    world.replays("delayed", "transfer-t1").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn passing_one_gate_never_passes_another() {
    let world = World::with(REVIEW).await;
    world.expect(4, &format!("{SEND} --hold 1h")).await;
    assert_eq!(world.json(4, "capture t1").await["status"], "MANUAL_REVIEW");
    world.expect(4, "transfer alpha:alice beta:bob 30.00 USD --id t2 --hold 1h").await;
    assert_eq!(world.json(4, "approve t2").await["current_step"], "hold");
    world.expect(4, "transfer alpha:alice beta:bob 30.00 USD --id t3 --delay 1h").await;
    assert_eq!(world.json(4, "approve t3").await["current_step"], "delay");
    world.complains(2, "capture t3", "no hold").await;
    assert_eq!(world.balances().await, (10, 0));
    world.workflow("signal", "transfer-t1", "--name approve_transaction_signal").await;
    world.replays("reviewed", "transfer-t1").await;
    assert_eq!(world.remit_without_ledgers("capture t2").await.code, 0);
    world.expect(0, "cancel t3").await;
    world.ends_with(40, 60).await;
}

/// `races` has such decisions at once.
#[tokio::test]
async fn of_a_pass_and_a_cancel_the_later_is_told_that_it_lost() {
    let world = World::with(REVIEW).await;
    for (pass, gated) in [("capture", "10.00 USD --hold 1h"), ("approve", "30.00 USD")] {
        for (first, second) in [(pass, "cancel"), ("cancel", pass)] {
            world.expect(4, &format!("transfer alpha:alice beta:bob {gated} --id {first}-{second}")).await;
            world.expect(0, &format!("{first} {first}-{second}")).await;
            world.expect(3, &format!("{second} {first}-{second}")).await;
        }
    }
    world.ends_with(60, 40).await;
}

#[tokio::test]
async fn limits_refuse_above_an_amount_and_concurrent_transfers_cannot_beat_the_daily_total() {
    let world = World::with("[limits.USD]\nrefuse_above = \"25.00\"\ndaily_total = \"50.00\"").await;
    assert_eq!(ending(&world.json(3, SEND).await), "FAILED amount_limit");
    // A refund gives its share of the total back.
    world.expect(3, "transfer alpha:alice beta:nobody 25.00 USD").await;
    let client = world.client(PATIENCE).await.unwrap();
    let send = |request: Request| client.transfer_alone(request);
    let states: Vec<_> = join_all((0..20).map(|number| send(request(&format!("d{number}"), 10))))
        .await
        .into_iter()
        .flatten()
        .collect();
    assert_eq!(states.iter().filter(|state| state.status == Status::Completed).count(), 5);
    assert_eq!(states.iter().filter(|state| state.failure_reason == Some(Reason::DailyLimit)).count(), 15);
    world.sql("alpha", "UPDATE remit.accounts SET posted_at = posted_at - interval '1 day'").await;
    world.expect(0, "transfer alpha:alice beta:bob 10.00 USD").await;
    world.ends_with(40, 60).await;
}

#[tokio::test]
async fn a_run_whose_history_grows_long_continues_as_new_at_its_gate() {
    let world = World::new().await;
    world.expect(4, &format!("{SEND} --hold 1h")).await;
    world.write("reason.json", json!("x".repeat(1_500_000)).to_string()).unwrap();
    let signal = async |input: &str| {
        world.workflow("signal", "transfer-t1", &format!("--name retry_transaction_signal {input}")).await
    };
    for _ in 0..3 {
        signal("--input-file reason.json").await;
    }
    let has_continued = async || {
        // Temporal's suggestion can lag a task behind the history, so the run is given more tasks.
        signal("").await;
        world.history("transfer-t1").await[0]["workflowExecutionStartedEventAttributes"]["continuedExecutionRunId"].is_string()
    };
    crate::world::until("a new run", has_continued).await;
    assert_eq!(world.balances().await, (70, 0));
    assert_eq!(world.remit_without_ledgers("capture t1").await.code, 0);
    world.ends_with(70, 30).await;
}
