//! A cancel at each step, by each route.

use remit_dev::proxy::Fault;
use serde_json::json;

use crate::world::{MEND, SEND, World, break_entries, ending, finished, until};

const SIGNAL: &str = "--name cancel_transaction_signal";

#[tokio::test]
async fn a_cancel_before_the_debit_moves_nothing() {
    let mut world = World::idle().await;
    world.expect(0, &format!("{SEND} --no-wait")).await;
    world.complains(4, "cancel t1", "Not certain yet").await;
    world.start_worker("").await;
    assert_eq!(ending(&world.await_status("t1", "FAILED").await), "FAILED cancelled");
    world.replays("cancelled-before-debit", "transfer-t1").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_cancel_overtakes_a_debit_that_is_under_way() {
    let world = World::new().await;
    let lock = world.lock_accounts("alpha").await;
    world.expect(0, &format!("{SEND} --no-wait")).await;
    world.await_lock_wait("alpha").await;
    assert_eq!(world.json(0, "cancel t1").await["executed_steps"], json!(["fence"]));
    drop(lock);
    world.replays("cancelled-during-debit", "transfer-t1").await;
    assert_eq!(ending(&world.json(3, SEND).await), "FAILED cancelled");
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_cancel_during_the_delay_needs_only_temporal() {
    let world = World::new().await;
    let sending = world.cli(&format!("{SEND} --delay 1h --json")).spawn().unwrap();
    world.await_state("t1", "current_step", "delay").await;
    assert_eq!(world.remit_without_ledgers("status t1").await.json(), world.json(0, "status t1").await);
    let ran = world.remit_without_ledgers("cancel t1 --by dana --reason 'wrong payee'").await;
    assert_eq!((ran.code, ending(&ran.json()).as_str()), (0, "COMPENSATED cancelled"));
    assert_eq!(
        (&ran.json()["decisions"][0]["by"], &ran.json()["decisions"][0]["why"]),
        (&json!("dana"), &json!("wrong payee"))
    );
    assert_eq!(finished(sending).await.code, 3);
    world.replays("cancelled-at-delay", "transfer-t1").await;
    world.expect(0, "cancel t1").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_cancel_overtakes_a_credit_that_is_under_way() {
    let world = World::new().await;
    let lock = world.lock_accounts("beta").await;
    world.expect(0, &format!("{SEND} --no-wait")).await;
    world.await_lock_wait("beta").await;
    assert_eq!(world.json(0, "cancel t1").await["executed_steps"], json!(["debit", "fence", "refund"]));
    drop(lock);
    world.replays("cancelled-during-credit", "transfer-t1").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_cancel_after_the_credit_is_too_late() {
    let world = World::new().await;
    world.expect(0, SEND).await;
    world.complains(3, "cancel t1", "Too late").await;
    // Only the ledger knows whether it has been reversed since its workflow closed.
    world.result("transfer-t1").await;
    let unsure = world.remit_without_ledgers("cancel t1").await;
    assert!(unsure.code == 1 && unsure.stderr.contains("REMIT_LEDGER_ALPHA"), "{}", unsure.stderr);
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_cancel_is_not_called_done_until_the_fence_has_held() {
    let mut world = World::idle().await;
    let beta = world.proxy("beta").await;
    world.start_worker("").await;
    beta.set(Fault::DownAfterStep);
    world.expect(0, &format!("{SEND} --no-wait")).await;
    until("the credit", async || world.balances().await == (70, 30)).await;
    world.complains(4, "cancel alpha:t1 --wait 1s", "Not certain yet").await;
    beta.set(Fault::None);
    world.complains(3, "cancel t1", "Too late").await;
    world.replays("cancelled-too-late", "transfer-t1").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn temporals_own_cancel_is_safe_at_each_step() {
    let world = World::new().await;
    for (id, locked, expected) in
        [("t1", "alpha", "FAILED"), ("t2", "beta", "COMPENSATED"), ("t3", "", "COMPENSATED")]
    {
        let lock = if locked.is_empty() { None } else { Some(world.lock_accounts(locked).await) };
        let delay = if lock.is_none() { "--delay 1h" } else { "" };
        world
            .expect(0, &format!("transfer alpha:alice beta:bob 30.00 USD --id {id} --no-wait {delay}"))
            .await;
        match lock {
            Some(_) => world.await_lock_wait(locked).await,
            None => drop(world.await_state(id, "current_step", "delay").await),
        }
        let workflow_id = format!("transfer-{id}");
        world.workflow("cancel", &workflow_id, "").await;
        assert_eq!(world.result(&workflow_id).await["status"], "CANCELED");
        assert_eq!(ending(&world.json(0, &format!("status {id}")).await), format!("{expected} cancelled"));
        world.replays(&format!("temporal-cancel-{id}"), &workflow_id).await;
    }
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn temporals_own_cancel_does_not_cancel_a_refund() {
    let world = World::new().await;
    world.sql("alpha", &break_entries("refund")).await;
    world.expect(0, "transfer alpha:alice beta:nobody 30.00 USD --id t1 --no-wait").await;
    world.await_state("t1", "current_step", "refund").await;
    world.workflow("cancel", "transfer-t1", "").await;
    world.sql("alpha", MEND).await;
    assert_eq!(ending(&world.await_status("t1", "COMPENSATED").await), "COMPENSATED unknown_account");
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_cancel_outlives_its_run() {
    let mut world = World::idle().await;
    let beta = world.proxy("beta").await;
    world.start_worker("").await;
    beta.set(Fault::Down);
    world.expect(0, &format!("{SEND} --no-wait")).await;
    world.await_state("t1", "current_step", "credit").await;
    world.workflow("signal", "transfer-t1", SIGNAL).await;
    world.await_state("t1", "current_step", "fence").await;
    world.workflow("terminate", "transfer-t1", "").await;
    beta.set(Fault::None);
    assert_eq!(ending(&world.json(3, SEND).await), "COMPENSATED cancelled");
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn odd_signals_never_wedge_a_run() {
    let world = World::new().await;
    for (number, input) in
        ["", "--input '\"why\"'", "--input 7", "--input '{\"reason\": [1]}'", "--input 1 --input 2"]
            .iter()
            .enumerate()
    {
        world.expect(4, &format!("transfer alpha:alice beta:bob 30.00 USD --id t{number} --hold 1h")).await;
        for name in [
            "--name unheard_of",
            "--name approve_transaction_signal",
            "--name retry_transaction_signal",
            SIGNAL,
        ] {
            world.workflow("signal", &format!("transfer-t{number}"), &format!("{name} {input}")).await;
        }
        assert_eq!(
            ending(&world.await_status(&format!("t{number}"), "COMPENSATED").await),
            "COMPENSATED cancelled"
        );
    }
    world.ends_with(100, 0).await;
}
