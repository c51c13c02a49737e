//! What signals may and may not do.

use remit_dev::outside::{self, Asked};
use serde_json::{Value, json};

use crate::world::{World, ending, request, until};

impl World<'_> {
    pub async fn signal(&self, id: &str, verb: &str, input: &str) {
        let input = if input.is_empty() { String::new() } else { format!("--input '{input}'") };
        self.workflow(
            "signal",
            &format!("transfer-{id}"),
            &format!("--name {verb}_transaction_signal {input}"),
        )
        .await;
    }

    /// Waits until the state shows `count` ignored signals, and returns it.
    async fn await_ignored(&self, id: &str, count: usize) -> Value {
        let mut state = Value::Null;
        until("the state to show the signal", async || {
            state = self.json(0, &format!("status {id}")).await;
            let decisions = state["decisions"].as_array().into_iter().flatten();
            decisions.filter(|decision| decision["action"]["ignore"].is_object()).count() >= count
        })
        .await;
        state
    }
}

#[tokio::test]
async fn a_signal_lets_money_go_on_only_if_it_is_wholly_understood() {
    let world = World::with("[limits.USD]\nreview_above = \"50.00\"").await;
    world.expect(0, "account open alpha:fees --currency USD").await;
    let mut held = json!(request("held", 30));
    held["hold_seconds"] = json!(3600);
    held["splits"] = json!([{"account_id": "alpha:fees", "amount_minor": 300}]);
    world
        .workflow(
            "start",
            "transfer-held",
            &format!("--type MoneyTransfer --task-queue remit --input '{held}'"),
        )
        .await;
    let captures = [
        (r#"{"amount": 1000}"#, "unknown field `amount`"),
        (r#"{"amount_minor": null}"#, "is null"),
        (r#"{"amount_minor": 10.5}"#, "expected i64"),
        (r#"{"amount_minor": 1000, "amount_minor": 3000}"#, "duplicate field"),
        ("1000", "neither a JSON object nor a string"),
        (r#"{"amount_minor": 1000}"#, "must say what each"),
        (r#"{"amount_minor": 3001}"#, "more than"),
        (r#"{"ledger": "beta"}"#, "has no workflow"),
    ];
    for (count, (input, why)) in (1..).zip(captures) {
        world.signal("held", "capture", input).await;
        let state = world.await_ignored("held", count).await;
        assert_eq!(state["current_step"], "hold", "{input}");
        assert!(state["decisions"][count - 1]["why"].as_str().unwrap().contains(why), "{input}: {state:#}");
    }
    let part = r#"{"amount_minor": 2000, "splits": [{"account_id": "alpha:fees", "amount_minor": 200}]}"#;
    world.signal("held", "capture", part).await;
    assert_eq!(world.await_status("held", "COMPLETED").await["captured_minor"], 2000);
    world.replays("signals-ignored", "transfer-held").await;

    world.expect(4, "transfer alpha:alice beta:bob 60.00 USD --id big").await;
    let signals = [
        ("approve", r#"{"by": 1042, "ledger": "beta"}"#),
        ("approve", r#"{"amount_minor": 100}"#),
        ("approve", r#"{"by": 1042}"#),
        ("cancel", r#"{"by": 1042, "ledger": "beta"}"#),
    ];
    for (count, (verb, input)) in (1..).zip(signals) {
        world.signal("big", verb, input).await;
        assert_eq!(world.await_ignored("big", count).await["status"], "MANUAL_REVIEW", "{verb} {input}");
    }
    world.signal("big", "cancel", r#"{"by": 1042, "ledger": "alpha", "why": "?"}"#).await;
    assert_eq!(ending(&world.await_status("big", "COMPENSATED").await), "COMPENSATED cancelled");
    world.ends_with(80, 18).await;
}

#[tokio::test]
async fn an_approval_sent_before_the_verdict_does_not_count_even_after_a_reset() {
    let world = World::with("[fraud]\ntask_queue = \"outside\"\n[limits.USD]\nreview_above = \"5.00\"").await;
    world.expect(0, "transfer alpha:alice beta:bob 10.00 USD --id t1 --no-wait").await;
    world.await_state("t1", "current_step", "check_fraud").await;
    world.complains(2, "approve t1", "not waiting for an approval").await;
    world.signal("t1", "approve", r#"{"by": "early"}"#).await;
    world.await_ignored("t1", 1).await;
    let review = |_: Asked| Ok(json!({"decision": "review", "reason": "score 0.7"}));
    let _service = outside::serve(&world, review).await.unwrap();
    let state = world.await_status("t1", "MANUAL_REVIEW").await;
    assert_eq!(state["review"]["detail"], "large_amount, above 5.00 USD; score 0.7");

    // Temporal delivers the signal again, to a run that finds the review open.
    world.workflow("reset", "transfer-t1", "--type FirstWorkflowTask --reason test").await;
    assert_eq!(world.await_ignored("t1", 2).await["status"], "MANUAL_REVIEW");
    world.signal("t1", "approve", "").await;
    world.await_status("t1", "COMPLETED").await;
    world.replays("approval-reset", "transfer-t1").await;
    world.ends_with(90, 10).await;
}

#[tokio::test]
async fn a_run_that_is_handed_a_review_takes_an_approval_before_it_has_read_its_row() {
    let world = World::with("[fraud]\ntask_queue = \"outside\"").await;
    let _service = outside::serve(&world, |_| Ok(json!({"decision": "review"}))).await.unwrap();
    world.write("input.json", json!({"transfers": [request("t1", 10)]}).to_string()).unwrap();
    world
        .workflow("execute", "b", "--type MoneyTransferBatch --task-queue remit --input-file input.json")
        .await;
    until("the run to wait", async || world.history("transfer-t1").await.len() > 8).await;
    // A new run of the same input, whose debit cannot answer until the signal is there.
    let mut lock = world.db("alpha").await;
    sqlx::raw_sql("BEGIN; LOCK remit.transfers").execute(&mut lock).await.unwrap();
    world.workflow("reset", "transfer-t1", "--type FirstWorkflowTask --reason test").await;
    world.signal("t1", "approve", "").await;
    drop(lock);
    world.await_status("t1", "COMPLETED").await;
    world.ends_with(90, 10).await;
}
