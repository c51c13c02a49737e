//! The fraud service.

use remit_dev::outside::{self, Asked, Background};
use remit_domain::{Policy, Reason};
use serde_json::json;

use crate::world::{PATIENCE, SEND, World, ending, request};

const FRAUD: &str = "[fraud]\ntask_queue = \"outside\"\n";

/// Decides by the transfer's id.
async fn serve(world: &World<'_>) -> Background {
    let script = |asked| match asked {
        Asked::CheckFraud(request) => match request.id().split('-').next().unwrap() {
            "nonsense" => Ok(json!({"decision": "sure"})),
            "failing" => Err("the model is not loaded"),
            decision => Ok(json!({"decision": decision, "reason": "score 0.7"})),
        },
        _ => Err("this is no rail"),
    };
    outside::serve(world, script).await.unwrap()
}

fn send(id: &str) -> String {
    format!("transfer alpha:alice beta:bob 10.00 USD --id {id}")
}

#[tokio::test]
async fn allow_goes_on_deny_refunds_and_review_waits_for_a_person() {
    let world = World::with(&format!("{FRAUD}above = {{ USD = \"5.00\" }}")).await;
    let _service = serve(&world).await;
    assert_eq!(
        world.json(0, &send("allow")).await["executed_steps"],
        json!(["debit", "check_fraud", "credit"])
    );
    assert_eq!(ending(&world.json(3, &send("deny")).await), "COMPENSATED fraud_denied");
    let review = &world.json(4, &send("review")).await["review"];
    assert_eq!((&review["reason"], &review["detail"]), (&json!("fraud_review"), &json!("score 0.7")));
    world.expect(0, "approve review").await;
    assert_eq!(
        world.json(0, "transfer alpha:alice beta:bob 5.00 USD --id deny-small").await["executed_steps"],
        json!(["debit", "credit"])
    );
    for id in ["allow", "deny", "review"] {
        world.replays(&format!("fraud-{id}"), &format!("transfer-{id}")).await;
    }
    world.ends_with(75, 25).await;
}

#[tokio::test]
async fn a_service_that_is_down_fails_or_talks_nonsense_leads_to_review() {
    let world = World::with(&format!("{FRAUD}timeout = \"2s\"")).await;
    assert_eq!(world.json(4, &send("allow-down")).await["review"]["reason"], "fraud_unavailable");
    let _service = serve(&world).await;
    for id in ["nonsense", "failing"] {
        assert_eq!(world.json(4, &send(id)).await["review"]["reason"], "fraud_unavailable");
        world.expect(0, &format!("cancel {id}")).await;
    }
    assert_eq!(world.balances().await, (90, 0));
    world.expect(0, "approve allow-down").await;
    world.replays("fraud-unavailable", "transfer-allow-down").await;
    world.ends_with(90, 10).await;
}

#[tokio::test]
async fn no_route_reaches_the_credit_unchecked() {
    let mut world = World::with(FRAUD).await;
    world.expect(0, &format!("{} --no-wait", send("deny-orphan"))).await;
    world.await_state("deny-orphan", "current_step", "check_fraud").await;
    world.workflow("terminate", "transfer-deny-orphan", "").await;
    let ledgers = world.open_ledgers(1, Policy::default());
    let credited = ledgers
        .take(remit_domain::Step::Credit, &"alpha".parse().unwrap(), &["deny-orphan".parse().unwrap()], None)
        .await
        .unwrap();
    assert_eq!(credited[0].progress.step(), remit_domain::Step::CheckFraud);

    let _service = serve(&world).await;
    let client = world.client(PATIENCE).await.unwrap();
    assert_eq!(
        client.transfer(request("deny-stream", 10)).await.unwrap().failure_reason,
        Some(Reason::FraudDenied)
    );
    world.write("pay.csv", "id,from,to,amount,currency\ndeny-row,alpha:alice,beta:bob,1,USD\nallow-row,alpha:alice,beta:bob,1,USD\n").unwrap();
    assert_eq!(
        world.json(3, "batch pay.csv --id b1 --yes").await["statuses"],
        json!({"COMPLETED": 1, "COMPENSATED": 1})
    );
    // The gate is on the row, so even a worker with no fraud setting asks.
    world.start_worker("").await;
    world.expect(0, "recover").await;
    assert_eq!(ending(&world.await_status("deny-orphan", "COMPENSATED").await), "COMPENSATED fraud_denied");
    world.expect(0, SEND).await;
    world.ends_with(69, 31).await;
}
