//! Services behind a URL: what counts as their answer, and who may call them when.

use std::sync::{Arc, Mutex};

use axum::{
    http::{StatusCode, header::LOCATION},
    response::IntoResponse,
};
use futures::future::join_all;
use remit_dev::{outside::Asked, outside_http::HttpService};
use remit_domain::{Actor, Origin, Request, Split};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::{
    api_world::{ALL, send, told},
    world::{PATIENCE, World, between, ending, napas, until},
};

type Calls = Arc<Mutex<Vec<String>>>;

fn count(calls: &Calls, call: &str) -> usize {
    calls.lock().unwrap().iter().filter(|made| made.starts_with(call)).count()
}

/// Debits payouts of a dollar as the API does, and leaves them to the workers.
async fn debit_directly(world: &World<'_>, requests: &[Request]) {
    let ledgers = world.open_ledgers(1, napas(None));
    ledgers.debit(&"alpha".parse().unwrap(), requests, &Origin::direct(Actor::claimed("app"))).await.unwrap();
    world.sql("alpha", "UPDATE remit.open_transfers SET due_at = now()").await;
}

fn payout(id: &str) -> Request {
    between(id, "alpha:alice", "napas:1", 100)
}

#[tokio::test]
async fn only_a_well_formed_2xx_reply_is_an_answer() {
    const NO: &str = r#"{"decision": "deny", "outcome": "rejected"}"#;
    let elsewhere = HttpService::obliging().await.unwrap();
    let port = elsewhere.port;
    let service = HttpService::start(move |asked| async move {
        let (path, request) = match asked {
            Asked::CheckFraud(request) => ("check", request),
            Asked::SendPayout(order) | Asked::FencePayout(order) => ("send", order.request),
        };
        match request.id().split('-').next().unwrap() {
            "refusal" => (StatusCode::UNPROCESSABLE_ENTITY, NO).into_response(),
            "redirect" => {
                (StatusCode::TEMPORARY_REDIRECT, [(LOCATION, format!("http://127.0.0.1:{port}/{path}"))])
                    .into_response()
            }
            "huge" => format!("{NO}{}", " ".repeat(70_000)).into_response(),
            _ => StatusCode::NO_CONTENT.into_response(),
        }
    });
    let service = service.await.unwrap();
    let fraud = format!("{}timeout = \"2s\"\nabove = {{ USD = \"1.00\" }}", service.fraud_settings());
    let world = World::with(&format!("{}{fraud}", service.rail_settings("napas"))).await;
    let client = world.client(PATIENCE).await.unwrap();
    let case = async |case| {
        let checked = client.transfer(between(case, "alpha:alice", "beta:bob", 200));
        let paid =
            client.transfer(Request { deadline_seconds: Some(20), ..payout(&format!("{case}-payout")) });
        let (checked, paid) = tokio::join!(checked, paid);
        [checked, paid].map(|state| state.unwrap().review.unwrap().reason.to_string())
    };
    for reasons in join_all(["refusal", "redirect", "huge", "empty"].map(case)).await {
        assert_eq!(reasons, ["fraud_unavailable", "payout_unknown"]);
    }
    assert_eq!(world.balances().await, (88, 0));
}

#[tokio::test]
async fn a_payout_is_claimed_only_when_a_call_is_free_and_only_its_claimer_sends_it() {
    let (calls, replies) = (Calls::default(), Arc::new(Semaphore::new(0)));
    let (log, gate) = (calls.clone(), replies.clone());
    let bank = HttpService::start(move |asked| {
        let gate = gate.clone();
        log.lock().unwrap().push(match asked {
            Asked::SendPayout(order) => format!("send {} {}", order.key, order.request.amount),
            _ => "fence".into(),
        });
        async move {
            gate.acquire().await.ok();
            r#"{"outcome": "applied"}"#
        }
    });
    let bank = bank.await.unwrap();
    let settings = format!("{}concurrency = 2", bank.rail_settings("napas"));
    let mut world = World::with(&settings).await;
    world.expect(0, "account open alpha:fees --currency USD").await;
    let mut payouts = Vec::from_iter((0..6).map(|number| payout(&format!("p{number}"))));
    let fee = Split { account_id: "alpha:fees".parse().unwrap(), amount_minor: 100 };
    payouts[0] = Request { splits: vec![fee], ..between("p0", "alpha:alice", "napas:1", 300) };
    debit_directly(&world, &payouts).await;
    until("two sends", async || count(&calls, "send") == 2).await;
    let claims = "SELECT count(*) FROM remit.decisions WHERE action = 'send'";
    assert_eq!(world.number("alpha", claims).await, 2);

    // One that is still queued can be stopped with no bank.
    let is_sent = |number: usize| count(&calls, &format!("send alpha:p{number} ")) > 0;
    let (sent, queued): (Vec<usize>, Vec<usize>) = (0..6).partition(|number| is_sent(*number));
    let stopped = *queued.last().unwrap();
    assert_eq!(ending(&world.json(0, &format!("cancel p{stopped}")).await), "COMPENSATED cancelled");

    // Other runs leave a healthy send alone, and its own goes on under the same key after a crash.
    let client = world.client(PATIENCE).await.unwrap();
    let mut pack = remit_starter::Pack::default();
    pack.push(payouts[sent[0]].clone());
    client.start_batch(None, pack).await.unwrap().closed().await;
    assert_eq!((count(&calls, "send"), count(&calls, "fence")), (2, 0));
    world.start_worker(&settings).await;
    until("the sends to be repeated", async || count(&calls, "send") == 4).await;
    replies.close();
    let open = "SELECT count(*) FROM remit.open_transfers";
    until("every row", async || world.number("alpha", open).await == 0).await;
    assert!(!is_sent(stopped));
    assert!(count(&calls, "send alpha:p0 2.00 USD") > 0, "the bank pays what is not split off: {calls:?}");
    assert_eq!(
        world.temporal(&format!("workflow describe --workflow-id transfer-p{}", queued[0])).await.code,
        1
    );
    world.ends_with(93, 0).await;
}

#[tokio::test]
async fn an_old_unknown_payout_is_left_alone_for_an_hour_unless_somebody_asks() {
    let calls = Calls::default();
    let log = calls.clone();
    let bank = HttpService::start(move |asked| {
        log.lock().unwrap().push(if matches!(asked, Asked::SendPayout(_)) { "send" } else { "fence" }.into());
        async { r#"{"outcome": "unknown"}"# }
    });
    let bank = bank.await.unwrap();
    let world = World::with(&bank.rail_settings("napas")).await;
    debit_directly(&world, &[payout("p1")]).await;
    let was_asked = "SELECT count(*) FROM remit.transfers WHERE controls #> '{payout,sending}' ? 'ask_at'";
    until("a fence", async || world.number("alpha", was_asked).await == 1).await;
    world.set_time("p1", "payout,sending,since", "-1 day").await;
    world.sql("alpha", "UPDATE remit.open_transfers SET due_at = now()").await;
    assert_eq!(world.await_status("p1", "MANUAL_REVIEW").await["review"]["reason"], "payout_unknown");
    let rests = "SELECT count(*) FROM remit.open_transfers WHERE due_at > now() + interval '55 minutes'";
    assert_eq!(world.number("alpha", rests).await, 1);
    assert_eq!(world.temporal("workflow describe --workflow-id transfer-p1").await.code, 1);
    let fences = count(&calls, "fence");
    world.remit("retry p1 --wait 0s").await;
    until("another fence", async || count(&calls, "fence") > fences).await;
    assert_eq!(count(&calls, "send"), 1);
}

#[tokio::test]
async fn the_api_asks_within_its_first_try_and_leaves_an_error_to_temporal() {
    let calls = Calls::default();
    let log = calls.clone();
    let service = HttpService::start(move |asked| {
        let Asked::CheckFraud(request) = asked else { unreachable!("this is no rail") };
        log.lock().unwrap().push(request.id().to_string());
        let reply = match &**request.id() {
            "flaky" if count(&log, "flaky") == 1 => Err(StatusCode::BAD_GATEWAY),
            "flaky" => Ok(json!({"decision": "allow"})),
            decision => Ok(json!({"decision": decision})),
        };
        async move { reply.map(axum::Json) }
    });
    let service = service.await.unwrap();
    let mut world = World::idle().await;
    let [shop] = world.serve(&service.fraud_settings(), [("shop", ALL)]).await;
    for (id, expected) in
        [("allow", "200 COMPLETED"), ("deny", "422 fraud_denied"), ("review", "202 MANUAL_REVIEW")]
    {
        assert_eq!(told(&send(&shop, id, 10, json!({})).await), expected);
    }
    let through_temporal = "SELECT count(*) FROM remit.transfers WHERE workflow IS NOT NULL";
    assert_eq!(world.number("alpha", through_temporal).await, 0);
    send(&shop, "flaky", 10, json!({})).await;
    world.await_status("flaky", "COMPLETED").await;
    assert_eq!(world.number("alpha", through_temporal).await, 1);
    assert_eq!(*calls.lock().unwrap(), ["allow", "deny", "review", "flaky", "flaky"]);
    world.expect(0, "cancel review").await;
    world.ends_with(80, 20).await;
}
