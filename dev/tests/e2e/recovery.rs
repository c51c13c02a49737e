//! Workflows that are terminated, reset or lost.

use std::time::Instant;

use remit_dev::services::Services;
use remit_domain::{Actor, Origin, Policy, Request};
use serde_json::json;

use crate::world::{MEND, SEND, World, between, break_entries, ending, until};

/// Leaves a transfer stuck at each step that can be held up, and returns the ending due to each.
async fn stick_at_each_step(world: &World<'_>) -> [(&'static str, &'static str); 4] {
    world.sql("alpha", &break_entries("refund")).await;
    world.sql("beta", "ALTER TABLE remit.slots ADD CONSTRAINT broken CHECK (id = 'refund') NOT VALID").await;
    for (step, rest) in [
        ("credit", "beta:bob"),
        ("hold", "beta:bob --hold 1h"),
        ("fence", "beta:bob --hold 1h"),
        ("refund", "beta:nobody"),
    ] {
        world.expect(0, &format!("transfer alpha:alice {rest} 10.00 USD --id {step} --no-wait")).await;
        if step == "fence" {
            world.await_state(step, "current_step", "hold").await;
            world.expect(4, "cancel fence --wait 0s").await;
        }
        world.await_state(step, "current_step", step).await;
    }
    [
        ("credit", "COMPLETED"),
        ("hold", "PENDING"),
        ("fence", "COMPENSATED cancelled"),
        ("refund", "COMPENSATED unknown_account"),
    ]
}

async fn mend(world: &World<'_>) {
    world.sql("alpha", MEND).await;
    world.sql("beta", "ALTER TABLE remit.slots DROP CONSTRAINT broken").await;
}

async fn await_endings(world: &World<'_>, endings: [(&str, &str); 4]) {
    for (id, expected) in endings {
        assert_eq!(ending(&world.await_status(id, expected.split(' ').next().unwrap()).await), expected);
    }
    assert_eq!(world.balances().await, (80, 10));
    world.expect(0, "capture hold").await;
    world.ends_with(80, 20).await;
}

#[tokio::test]
async fn recover_settles_a_run_terminated_at_each_step_once() {
    let world = World::new().await;
    let endings = stick_at_each_step(&world).await;
    for (id, _) in endings {
        world.workflow("terminate", &format!("transfer-{id}"), "").await;
    }
    mend(&world).await;
    assert_eq!(world.json(0, "reconcile").await["in_flight_minor"], json!({"USD": 4000}));
    let (first, second) = tokio::join!(world.json(0, "recover"), world.json(0, "recover"));
    assert_eq!((&first["waiting"], &second["unfinished"]), (&json!(1), &json!(0)));
    await_endings(&world, endings).await;
}

#[tokio::test]
async fn a_run_reset_at_each_step_agrees_with_the_first() {
    let world = World::new().await;
    let endings = stick_at_each_step(&world).await;
    for (id, _) in endings {
        world
            .workflow(
                "reset",
                &format!("transfer-{id}"),
                "--type FirstWorkflowTask --reapply-exclude All --reason test",
            )
            .await;
    }
    mend(&world).await;
    await_endings(&world, endings).await;
    // Now from every point of each finished history.
    for id in ["credit", "hold", "fence", "refund"] {
        let (workflow_id, state) = (format!("transfer-{id}"), world.json(0, &format!("status {id}")).await);
        let closed = world.result(&workflow_id).await;
        let history = world.history(&workflow_id).await;
        for event in history.iter().filter(|event| event["eventType"] == "EVENT_TYPE_WORKFLOW_TASK_COMPLETED")
        {
            let (run, point) = (closed["runId"].as_str().unwrap(), event["eventId"].as_str().unwrap());
            world
                .workflow("reset", &workflow_id, &format!("--run-id {run} --event-id {point} --reason test"))
                .await;
            assert_eq!(
                world.result(&workflow_id).await["status"],
                closed["status"],
                "{id} from event {point}"
            );
        }
        assert_eq!(world.json(0, &format!("status {id}")).await, state);
    }
    world.ends_with(80, 20).await;
}

#[tokio::test]
async fn a_run_terminated_during_its_debit_leaves_nothing_or_an_orphan_that_heals() {
    let world = World::new().await;
    let lock = world.lock_accounts("alpha").await;
    world.expect(0, &format!("{SEND} --no-wait")).await;
    world.await_lock_wait("alpha").await;
    world.workflow("terminate", "transfer-t1", "").await;
    drop(lock);
    world.expect(0, SEND).await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn transfers_in_flight_heal_by_themselves_after_temporal_loses_everything() {
    let mut services = Services::start(1).await.unwrap();
    let mut world = World::on(&services).await;
    world.start_worker("").await;
    let endings = stick_at_each_step(&world).await;
    let parked = world.park();
    services.temporal.wipe().unwrap();
    services.temporal.restart().await.unwrap();
    let world = World::resume(parked, &services);
    services.temporal.create_namespace(&world.namespace).await.unwrap();
    mend(&world).await;
    world.make_overdue().await;
    await_endings(&world, endings).await;
}

#[tokio::test]
async fn orphans_keep_their_gates_and_can_be_decided() {
    let world = World::with("[limits.USD]\nreview_above = \"20.00\"").await;
    for (id, rest) in [
        ("capture", "10.00 USD --hold 1h"),
        ("approve", "30.00 USD"),
        ("cancel", "30.00 USD"),
        ("expire", "10.00 USD --hold 1h"),
    ] {
        world.expect(4, &format!("transfer alpha:alice beta:bob {rest} --id {id}")).await;
        world.workflow("terminate", &format!("transfer-{id}"), "").await;
    }
    for command in ["capture capture", "approve approve", "cancel cancel"] {
        world.expect(0, command).await;
    }
    world.run_out_hold("expire").await;
    assert_eq!(ending(&world.json(3, "capture expire").await), "COMPENSATED hold_expired");
    world.ends_with(60, 40).await;
}

#[tokio::test]
async fn recovery_does_not_pile_up_during_an_outage() {
    let mut world = World::idle().await;
    let beta = world.proxy("beta").await;
    world.start_worker("").await;
    beta.set(remit_dev::proxy::Fault::Down);
    world
        .write("pay.csv", format!("from,to,amount,currency\n{}", "alpha:alice,beta:bob,1,USD\n".repeat(50)))
        .unwrap();
    let began = Instant::now();
    world.expect(4, "batch pay.csv --id b1 --yes --wait 1s").await;
    let recoveries = async || {
        world
            .temporal("workflow list --output jsonl")
            .await
            .stdout
            .lines()
            .filter(|line| line.contains("MoneyTransferBatch"))
            .count()
    };
    until("a recovery", async || recoveries().await > 0).await;
    let later = "SELECT count(*) FROM remit.open_transfers WHERE due_at > now()";
    until("its rows to be put off", async || world.number("alpha", later).await == 50).await;
    // Each hold that expires shows that the worker has looked for due rows once more.
    let (ledgers, origin) =
        (world.open_ledgers(1, Policy::default()), Origin::direct(Actor::claimed("test")));
    let expired = "SELECT count(*) FROM remit.transfers WHERE stop = 'hold_expired'";
    for count in 1..=3 {
        let hold = Request {
            hold_seconds: Some(1),
            ..between(&format!("h{count}"), "alpha:alice", "alpha:nobody", 100)
        };
        ledgers.debit(&hold.ledger(), &[hold], &origin).await.unwrap();
        until("a hold to expire", async || world.number("alpha", expired).await == count).await;
    }
    // Rows that are claimed are run once in ten seconds at most.
    assert!(recoveries().await as u64 <= 2 + began.elapsed().as_secs() / 10);
    beta.set(remit_dev::proxy::Fault::None);
    until("the rows to end", async || world.remit("recover").await.code == 0).await;
    world.ends_with(50, 50).await;
}
