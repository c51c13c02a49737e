//! The HTTP API through crashes, hang-ups, outages and overload.

use std::process::Stdio;

use futures::future::join_all;
use nix::sys::signal::Signal;
use remit_dev::{
    http::{Http, Reply},
    proxy::Fault,
    services::Services,
};
use serde_json::json;
use tokio::{io::AsyncWriteExt, task::JoinHandle};

use crate::{
    api_world::{ALL, decide, send, told, transfer},
    world::{World, ending, finished, request, until},
};

/// Sends 10.00 in the background. Aborting the task hangs up.
fn spawn_send(http: &Http, id: &str) -> JoinHandle<anyhow::Result<Reply>> {
    tokio::spawn(Reply::to(
        http.posting("/v1/transfers", &transfer(id, 10, json!({}))).header("prefer", "wait=60"),
    ))
}

#[tokio::test]
async fn neither_hanging_up_nor_a_dead_worker_stops_a_transfer() {
    let mut world = World::idle().await;
    let [shop] = world.serve("", [("shop", ALL)]).await;
    for (id, ledger) in [("at-debit", "alpha"), ("at-credit", "beta")] {
        let lock = world.lock_accounts(ledger).await;
        let sending = spawn_send(&shop, id);
        world.await_lock_wait(ledger).await;
        sending.abort();
        assert!(sending.await.is_err());
        drop(lock);
        world.await_status(id, "COMPLETED").await;
    }

    let other = world.site.worker().await.unwrap();
    let lock = world.lock_accounts("beta").await;
    let sending = spawn_send(&shop, "killed");
    world.await_lock_wait("beta").await;
    world.worker = Some(other);
    assert!(sending.await.unwrap().is_err());
    drop(lock);
    world.make_overdue().await;
    world.await_status("killed", "COMPLETED").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_lost_reply_is_503_and_a_target_that_is_down_is_202_until_temporal_finishes_it() {
    let mut world = World::idle().await;
    let (alpha, beta) = (world.proxy("alpha").await, world.proxy("beta").await);
    let [shop] = world.serve("", [("shop", ALL)]).await;
    alpha.set(Fault::DropCommitReplies);
    let unknown =
        shop.posting("/v1/transfers", &transfer("t1", 30, json!({}))).header("x-request-id", "order-7");
    let unknown = Reply::to(unknown).await.unwrap();
    assert_eq!(
        (told(&unknown), unknown.headers.contains_key("retry-after")),
        ("503 unreachable".into(), true)
    );
    assert!(world.worker.as_ref().unwrap().logged().contains(r#""request_id":"order-7""#));
    alpha.set(Fault::None);
    until("the same id to be answered", async || send(&shop, "t1", 30, json!({})).await.status == 200).await;

    world.expect(0, "account open alpha:carol --currency USD").await;
    beta.set(Fault::Down);
    let waiting = shop.posting("/v1/transfers", &transfer("t2", 10, json!({}))).header("prefer", "wait=0");
    let waiting = Reply::to(waiting).await.unwrap();
    assert_eq!((told(&waiting), &waiting.body["executed_steps"]), ("202 PENDING".into(), &json!(["debit"])));
    assert_eq!(
        told(&send(&shop, "t3", 5, json!({"target_account_id": "alpha:carol"})).await),
        "200 COMPLETED"
    );
    assert_eq!(shop.get("/v1/transfers/alpha:t3").await.unwrap().status, 200);
    assert_eq!(told(&shop.get("/v1/transfers/t3").await.unwrap()), "503 unreachable");
    beta.set(Fault::None);
    assert!(world.await_status("alpha:t2", "COMPLETED").await["workflow_id"].is_string());
    world.ends_with(55, 40).await;
}

#[tokio::test]
async fn one_id_sent_every_way_at_once_pays_once_whichever_way_is_first() {
    let mut world = World::idle().await;
    let [shop, till] = world.serve("", [("shop", ALL), ("till", ALL)]).await;
    let other = world.site.worker().await.unwrap();
    let till = other.http(&till.key).unwrap();
    // Each way sends under its own name, so the row tells which has won.
    let send_by = async |way: &str, id: &str| match way {
        "shop" => send(&shop, id, 10, json!({})).await.body,
        "till" => send(&till, id, 10, json!({})).await.body,
        "cli" => {
            let mut cli =
                world.cli(&format!("transfer alpha:alice beta:bob 10 USD --id {id} --json --wait 3m"));
            finished(cli.env("REMIT_OPERATOR", way).spawn().unwrap()).await.json()
        }
        _ => {
            let mut cli = world.cli("stream --wait 3m");
            let mut stream = cli.env("REMIT_OPERATOR", way).stdin(Stdio::piped()).spawn().unwrap();
            stream
                .stdin
                .take()
                .unwrap()
                .write_all(json!(request(id, 10)).to_string().as_bytes())
                .await
                .unwrap();
            finished(stream).await.json()
        }
    };
    let ways = ["shop", "till", "cli", "stream"];
    for winner in ways {
        let losers = join_all(ways.iter().filter(|way| **way != winner).map(|way| send_by(way, winner)));
        let (won, lost) = world.race("alpha", send_by(winner, winner), losers).await;
        for state in lost.iter().chain([&won]) {
            assert_eq!(
                (ending(state).as_str(), &state["sent_by"]),
                ("COMPLETED", &json!(winner)),
                "{state:#}"
            );
        }
    }
    world.ends_with(60, 40).await;
}

#[tokio::test]
async fn with_temporal_down_it_goes_on_paying() {
    let mut services = Services::start(1).await.unwrap();
    let mut world = World::on(&services).await;
    let [shop] = world.serve("", [("shop", ALL)]).await;
    let parked = world.park();
    services.temporal.crash();
    let world = World::resume(parked, &services);
    assert_eq!(told(&send(&shop, "t1", 30, json!({})).await), "200 COMPLETED");
    for (id, verb) in [("h1", "capture"), ("h2", "cancel")] {
        assert_eq!(send(&shop, id, 10, json!({"hold_seconds": 900})).await.status, 202);
        assert_eq!(decide(&shop, &format!("{id}/{verb}"), json!({})).await.status, 200);
    }
    assert_eq!(decide(&shop, "t1/reverse", json!({"id": "r1", "amount_minor": 500})).await.status, 200);
    assert_eq!(told(&shop.get("/v1/transfers/alpha:t9").await.unwrap()), "404 not_found");
    world.ends_with(65, 35).await;
}

#[tokio::test]
async fn past_capacity_it_refuses_and_on_sigterm_it_answers_what_it_has_taken() {
    let mut world = World::idle().await;
    let [shop] = world.serve("[api]\nrequests_max = 1", [("shop", ALL)]).await;
    let lock = world.lock_accounts("alpha").await;
    let taken = spawn_send(&shop, "t1");
    world.await_lock_wait("alpha").await;
    let refused = send(&shop, "t2", 10, json!({})).await;
    assert_eq!(
        (told(&refused), refused.headers["retry-after"].to_str().unwrap()),
        ("503 overloaded".into(), "1")
    );

    let mut worker = world.worker.take().unwrap();
    worker.process.signal(Signal::SIGTERM);
    until("it to stop listening", async || shop.get("/openapi.json").await.is_err()).await;
    drop(lock);
    assert_eq!(told(&taken.await.unwrap().unwrap()), "200 COMPLETED");
    until("the worker to end", async || worker.process.exit_status().is_some()).await;
    assert!(worker.process.exit_status().unwrap().success());
    world.ends_with(90, 10).await;
}
