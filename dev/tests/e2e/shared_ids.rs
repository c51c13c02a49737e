//! Two ledgers that each have a transfer of one id.

use remit_domain::{Request, Status, Step};
use serde_json::json;

use crate::world::{PATIENCE, World, between, ending, request, until};

fn held(request: Request) -> Request {
    Request { hold_seconds: Some(3600), ..request }
}

#[tokio::test]
async fn each_ledgers_transfer_of_an_id_has_its_own_run_signals_and_answer() {
    let world = World::new().await;
    world.expect(0, "account fund beta:bob 30.00 --id f1").await;
    let client = world.client(PATIENCE).await.unwrap();
    let of_beta = |id| held(between(id, "beta:bob", "alpha:alice", 1000));
    for id in ["t1", "t2", "t3"] {
        assert_eq!(client.transfer(held(request(id, 20))).await.unwrap().current_step, Step::Hold);
    }

    // Started and joined by the library, and signalled through the id that alpha's transfer holds.
    assert_eq!(client.transfer(of_beta("t1")).await.unwrap().request, of_beta("t1"));
    let run = client.start(of_beta("t1")).await.unwrap();
    assert_eq!(run.workflow_id, "transfer:beta:t1");
    let cancel = r#"--name cancel_transaction_signal --input '{"ledger": "beta"}'"#;
    world.workflow("signal", "transfer-t1", cancel).await;
    assert_eq!(run.wait(|_| false).await.unwrap().unwrap().status, Status::Compensated);
    let found = client.latest_run(Some(&"beta".parse().unwrap()), &"t1".parse().unwrap()).await.unwrap();
    assert_eq!(found.unwrap().workflow_id, "transfer:beta:t1");

    // Handed over by a batch.
    world.write("input.json", json!({"transfers": [of_beta("t2")]}).to_string()).unwrap();
    world
        .workflow("execute", "b", "--type MoneyTransferBatch --task-queue remit --input-file input.json")
        .await;
    let capture = "workflow signal --workflow-id transfer:beta:t2 --name capture_transaction_signal";
    until("the handover", async || world.temporal(capture).await.code == 0).await;
    assert_eq!(world.result("transfer:beta:t2").await["status"], "COMPLETED");

    // Woken after a decision in the ledger, with no run left.
    client.transfer(of_beta("t3")).await.unwrap();
    world.workflow("terminate", "transfer:beta:t3", "").await;
    assert_eq!(ending(&world.json(0, "cancel beta:t3").await), "COMPENSATED cancelled");

    for id in ["t1", "t2", "t3"] {
        let state = world.json(0, &format!("capture alpha:{id}")).await;
        assert_eq!(state["decisions"].as_array().unwrap().len(), 1, "a wake is no decision: {state:#}");
    }
    world.replays("stray-signal", "transfer-t1").await;
    world.replays("stray-handover", "transfer-t2").await;
    world.replays("batch-id-held", "b").await;
    world.ends_with(50, 80).await;
}
