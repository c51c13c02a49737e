//! `MoneyTransferBatch`, as any Temporal client would call it.

use std::time::Duration;

use futures::future::join_all;
use remit_domain::{Action, Actor, Decision, Origin, Policy, Request, Status};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::world::{PATIENCE, World, between, ending, request, until};

async fn start(world: &World<'_>, transfers: Vec<Value>) {
    world.write("input.json", json!({"transfers": transfers}).to_string()).unwrap();
    world
        .workflow("start", "b", "--type MoneyTransferBatch --task-queue remit --input-file input.json")
        .await;
}

async fn endings(world: &World<'_>) -> Vec<String> {
    let result = world.result("b").await;
    let rows = result["result"].as_array().unwrap_or_else(|| panic!("{result:#}"));
    rows.iter().map(|row| row["refused"]["error"].as_str().map_or_else(|| ending(row), Into::into)).collect()
}

#[tokio::test]
async fn each_row_gets_its_own_answer() {
    let world = World::new().await;
    let held = Request { hold_seconds: Some(3600), ..request("held", 10) };
    let (refunded, astray) =
        (between("t3", "alpha:alice", "beta:nobody", 100), between("t4", "gamma:a", "beta:bob", 1));
    let rows = json!([
        request("t1", 30),
        request("t1", 30),
        request("t1", 40),
        "nonsense",
        request("t2", 500),
        refunded,
        astray,
        held
    ]);
    start(&world, rows.as_array().unwrap().clone()).await;
    let expected = "COMPLETED,COMPLETED,id_conflict,invalid_request,FAILED insufficient_funds,COMPENSATED unknown_account,invalid_request,PENDING";
    assert_eq!(endings(&world).await.join(","), expected);
    world.replays("batch", "b").await;
    world.workflow("signal", "transfer-held", "--name capture_transaction_signal").await;
    world.await_status("held", "COMPLETED").await;
    world.ends_with(60, 40).await;
}

/// Recovery starts more sets beside one that is held up, and none beside one that is queued.
#[tokio::test]
async fn a_set_that_waits_for_temporal_is_told_from_one_that_waits_for_an_account() {
    let mut world = World::idle().await;
    let lock = world.lock_accounts("beta").await;
    let pack = remit_starter::Pack::all([request("t1", 30)]).remove(0);
    let run = world.client(PATIENCE).await.unwrap().start_batch(None, pack).await.unwrap();
    timeout(Duration::from_secs(4), run.held_up()).await.expect_err("no worker has taken it");
    world.start_worker("").await;
    world.await_lock_wait("beta").await;
    timeout(PATIENCE, run.held_up()).await.expect("it waits for the account");
    drop(lock);
    run.closed().await;
    world.await_status("t1", "COMPLETED").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_batch_over_the_limit_is_refused_whole() {
    let world = World::new().await;
    start(
        &world,
        (0..1001).map(|number| json!(between(&number.to_string(), "alpha:alice", "beta:bob", 1))).collect(),
    )
    .await;
    assert!(world.failure("b").await["message"].as_str().unwrap().contains("split it into 1000"));
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn the_longest_ids_and_memos_fit() {
    let world = World::new().await;
    let name = "\"".repeat(128);
    for ledger in ["alpha", "beta"] {
        world.expect(0, &format!("account open '{ledger}:{name}' --currency USD")).await;
    }
    world.expect(0, &format!("account fund 'alpha:{name}' 100 --id f1")).await;
    let client = world.client(PATIENCE).await.unwrap();
    let send = |number: usize, memo: &str| {
        let plain = between(&name, &format!("alpha:{name}"), &format!("beta:{name}"), 1);
        client.transfer(Request {
            idempotency_key: format!("{number:\"<128}").parse().ok(),
            memo: memo.repeat(512).parse().ok(),
            ..plain
        })
    };
    assert!(
        join_all((0..1200).map(|number| send(number, "\\"))).await.iter().all(|state| state
            .as_ref()
            .unwrap()
            .status
            == Status::Completed)
    );
    assert!(
        join_all((0..1200).map(|number| send(number, "\""))).await.iter().all(|conflict| conflict
            .as_ref()
            .unwrap_err()
            .to_string()
            .contains("memo"))
    );
}

#[tokio::test]
async fn a_row_that_the_database_refuses_holds_up_no_other() {
    let world = World::new().await;
    world.sql("beta", "ALTER TABLE remit.slots ADD CONSTRAINT broken CHECK (id <> 't2') NOT VALID").await;
    start(&world, ["t1", "t2", "t3"].map(|id| json!(request(id, 10))).into()).await;
    until("the sound rows", async || world.balances().await == (70, 20)).await;
    world.replays("batch-fault", "b").await;
    world.sql("beta", "ALTER TABLE remit.slots DROP CONSTRAINT broken").await;
    world.await_status("t2", "COMPLETED").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_rows_deadline_is_its_own_and_temporals_cancel_fences_the_rest() {
    let world = World::new().await;
    let lock = world.lock_accounts("alpha").await;
    start(
        &world,
        vec![json!(Request { deadline_seconds: Some(1), ..request("t1", 10) }), json!(request("t2", 10))],
    )
    .await;
    world.await_status("t1", "FAILED").await;
    world.workflow("cancel", "b", "").await;
    assert_eq!(endings(&world).await, ["FAILED deadline_exceeded", "FAILED cancelled"]);
    drop(lock);
    world.replays("batch-cancelled", "b").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_worker_restarted_with_hundreds_of_handovers_under_way_finishes_them() {
    let mut world = World::new().await;
    let delayed = |number: usize| {
        json!(Request {
            delay_seconds: Some(1),
            ..between(&number.to_string(), "alpha:alice", "beta:bob", 5)
        })
    };
    start(&world, (0..260).map(delayed).collect()).await;
    until("a handover", async || {
        world.temporal("workflow describe --workflow-id transfer-0").await.code == 0
    })
    .await;
    world.start_worker("").await;
    // On a busy machine this takes minutes, so it fails only if it stands still.
    let ended = "SELECT count(*) FROM remit.transfers WHERE ended_at IS NOT NULL";
    for count in (10..=260).step_by(10) {
        until("ten more rows", async || world.number("alpha", ended).await >= count).await;
    }
    assert_eq!(endings(&world).await.len(), 260);
    assert!(!world.worker.as_ref().unwrap().logged().contains("TMPRL1100"));
    world.ends_with(87, 13).await;
}

#[tokio::test]
async fn decisions_that_outgrow_a_payload_still_reach_every_caller() {
    let world = World::new().await;
    let (ledgers, alpha) = (world.open_ledgers(1, Policy::default()), "alpha".parse().unwrap());
    let held = |number: usize| Request { hold_seconds: Some(3600), ..request(&format!("t{number}"), 1) };
    let requests = Vec::from_iter((0..64).map(held));
    ledgers.debit(&alpha, &requests, &Origin::direct(Actor::claimed("app"))).await.unwrap();
    let retries = Vec::from_iter(
        (0..50).map(|number| Decision::new(Action::Retry, "\"".repeat(300), format!("{number:<300}x"))),
    );
    let each = Vec::from_iter(requests.iter().flat_map(|it| retries.iter().map(|retry| (it.id(), retry))));
    ledgers.get(&alpha).unwrap().decide_each(&each, None).await.unwrap();

    start(&world, requests.iter().map(|it| json!(it)).collect()).await;
    let last = world.result("b").await["result"][63].take();
    assert_eq!((&last["status"], &last["abridged"]), (&json!("PENDING"), &json!(true)));
    let client = world.client(PATIENCE).await.unwrap();
    let states =
        client.start_batch(None, remit_starter::Pack::all(requests).remove(0)).await.unwrap().states().await;
    assert!(states.into_iter().map(|state| state.unwrap().decisions.len()).eq([50; 64]));
}
