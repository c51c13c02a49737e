//! The coalescing client, as a library and as `remit stream`.

use std::{process::Stdio, time::Duration};

use futures::future::join_all;
use remit_dev::proxy::Fault;
use remit_domain::{Request, Status};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::world::{PATIENCE, World, between, ending, request, until};

#[tokio::test]
async fn each_line_is_answered_before_the_next_is_sent_and_a_bad_one_stops_nothing() {
    let world = World::new().await;
    let mut stream = world.cli("stream").stdin(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (stream.stdin.take().unwrap(), BufReader::new(stream.stdout.take().unwrap()).lines());
    let mut ask = async |line: &[u8]| -> Value {
        input.write_all(&[line, b"\r\n"].concat()).await.unwrap();
        serde_json::from_str(&output.next_line().await.unwrap().unwrap()).unwrap()
    };
    let line = |request: Request| json!(request).to_string().into_bytes();
    let paid = ask(&line(request("t1", 30))).await;
    assert_eq!(paid, world.json(0, "status t1").await);
    for (number, bad) in (2..).zip([&b"{"[..], b"\xff\xfe", &[b'['; 200_000], &[b'['; 1000]]) {
        let answer = ask(bad).await;
        assert_eq!((&answer["line"], &answer["error"]), (&json!(number), &json!("invalid_request")));
    }
    assert_eq!(ask(br#"{"transaction_id": "t9"}"#).await["transaction_id"], "t9");
    assert_eq!(ask(&line(request("t1", 40))).await["error"], "id_conflict");
    assert_eq!(ending(&ask(&line(request("t2", 500))).await), "FAILED insufficient_funds");
    assert_eq!(
        ask(&line(Request { hold_seconds: Some(3600), ..request("t3", 1) })).await["current_step"],
        "hold"
    );
    assert_eq!(ask(&line(request("t1", 30))).await, paid);
    drop(input);
    assert!(stream.wait().await.unwrap().success());
    assert_eq!(world.balances().await, (69, 30));
}

#[tokio::test]
async fn crossing_transfers_and_a_payroll_settle_on_a_small_pool_and_share_workflows() {
    let world = World::with("connections_max = 5").await;
    world.open_accounts([("alpha:ann".into(), 100)]).await.unwrap();
    world.expect(0, "account fund beta:bob 100 --id f1").await;
    let client = world.client(PATIENCE).await.unwrap();
    let routes = [
        ("alpha:alice", "beta:bob"),
        ("beta:bob", "alpha:alice"),
        ("alpha:alice", "alpha:ann"),
        ("alpha:ann", "alpha:alice"),
    ];
    let crossing =
        |number: usize| between(&format!("x{number}"), routes[number % 4].0, routes[number % 4].1, 1);
    let payroll = |number: usize| between(&format!("p{number}"), "alpha:alice", "beta:bob", 1);
    let shared = join_all(
        (0..800).map(crossing).chain((0..1000).map(payroll)).map(|request| client.transfer(request)),
    );
    let alone = join_all((800..840).map(|number| client.transfer_alone(crossing(number))));
    let (shared, alone) = tokio::join!(shared, alone);
    assert!(shared.into_iter().chain(alone).all(|state| state.unwrap().status == Status::Completed));
    let batches = async || {
        world.temporal("workflow list --output jsonl").await.stdout.matches("MoneyTransferBatch").count()
    };
    until("the batches to be listed", async || batches().await > 0).await;
    assert!(batches().await < 20);
    world.ends_with(90, 110).await;
}

#[tokio::test]
async fn a_caller_is_answered_while_anothers_ledger_is_down_and_that_one_when_it_returns() {
    let mut world = World::idle().await;
    world.open_accounts([("alpha:ann".into(), 0)]).await.unwrap();
    let beta = world.proxy("beta").await;
    world.start_worker("").await;
    beta.set(Fault::Down);
    let client = world.client(PATIENCE).await.unwrap();
    let unaffected = async {
        let state = client.transfer(between("t2", "alpha:alice", "alpha:ann", 100)).await;
        beta.set(Fault::None);
        state
    };
    let (held_up, from_down, unaffected) = tokio::join!(
        client.transfer(request("t1", 30)),
        client.transfer(between("t3", "beta:nobody", "alpha:ann", 1)),
        unaffected
    );
    assert_eq!(
        [held_up, unaffected, from_down].map(|state| state.unwrap().status),
        [Status::Completed, Status::Completed, Status::Failed]
    );
    world.ends_with(69, 30).await;
}

#[tokio::test]
async fn with_no_worker_a_caller_is_told_pending_and_the_transfer_goes_on() {
    let mut world = World::idle().await;
    let client = world.client(Duration::from_secs(1)).await.unwrap();
    assert_eq!(client.transfer(request("t1", 30)).await.unwrap().status, Status::Pending);
    world.start_worker("").await;
    world.await_status("t1", "COMPLETED").await;
}
