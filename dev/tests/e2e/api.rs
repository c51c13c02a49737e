//! What an application does over HTTP.

use remit_dev::http::{Http, Reply};
use serde_json::{Value, json};

use crate::{
    api_world::{ALL, decide, send, told, transfer},
    world::{World, ending},
};

#[tokio::test]
async fn sending_holding_and_deciding_need_no_workflow_and_answer_by_status() {
    let mut world = World::idle().await;
    let [shop] = world.serve("", [("shop", ALL)]).await;
    for _ in 0..2 {
        let paid = send(&shop, "t1", 30, json!({})).await;
        assert_eq!(told(&paid), "200 COMPLETED");
        assert_eq!((&paid.body["sent_by"], &paid.body["sender_verified"]), (&json!("shop"), &json!(true)));
        assert_eq!(paid.body, world.json(0, "status t1").await);
    }
    assert_eq!(told(&send(&shop, "t1", 31, json!({})).await), "409 id_conflict");
    assert_eq!(told(&decide(&shop, "t1/cancel", json!({})).await), "422 too_late");
    let refused = send(&shop, "t2", 500, json!({})).await;
    assert_eq!(
        (told(&refused), ending(refused.state())),
        ("422 insufficient_funds".into(), "FAILED insufficient_funds".into())
    );
    let refunded = send(&shop, "t3", 5, json!({"target_account_id": "beta:nobody"})).await;
    assert_eq!(ending(refunded.state()), "COMPENSATED unknown_account");

    for (id, verb, end) in [("h1", "capture", "200 COMPLETED"), ("h2", "cancel", "200 COMPENSATED cancelled")]
    {
        assert_eq!(told(&send(&shop, id, 10, json!({"hold_seconds": 900})).await), "202 PENDING");
        assert_eq!(
            decide(&shop, &format!("{id}/{verb}?dry_run=true"), json!({})).await.body["takes_effect"],
            true
        );
        assert_eq!(told(&decide(&shop, &format!("{id}/{verb}"), json!({})).await), end);
    }
    assert_eq!(told(&decide(&shop, "h2/capture", json!({})).await), "422 cancelled");
    assert_eq!(told(&decide(&shop, "t1/capture", json!({})).await), "400 not_applicable");
    send(&shop, "h4", 10, json!({"hold_seconds": 900, "target_account_id": "beta:nobody"})).await;
    for (verb, answer) in [
        ("h4/capture?dry_run=true", "422 unknown_account"),
        ("h4/capture", "422 unknown_account"),
        ("h4/capture?dry_run=true", "422 too_late"),
    ] {
        assert_eq!(told(&decide(&shop, verb, json!({})).await), answer, "{verb}");
    }
    // The CLI needs no workflow for such a row either.
    send(&shop, "h3", 10, json!({"hold_seconds": 900})).await;
    world.expect(0, "cancel h3").await;
    assert_eq!(
        world.temporal("workflow list --output json").await.stdout.split_whitespace().collect::<String>(),
        "[]"
    );
    assert!(!world.expect(0, "status t1").await.stdout.contains("/workflows/"));

    send(&shop, "expires", 10, json!({"hold_seconds": 1})).await;
    assert_eq!(ending(&world.await_status("expires", "COMPENSATED").await), "COMPENSATED hold_expired");
    let delayed = |wait| {
        shop.posting("/v1/transfers", &transfer("d1", 5, json!({"delay_seconds": 3}))).header("prefer", wait)
    };
    assert_eq!(told(&Reply::to(delayed("wait=0")).await.unwrap()), "202 PENDING");
    assert_eq!(told(&Reply::to(delayed("wait=60")).await.unwrap()), "200 COMPLETED");

    assert_eq!(send(&shop, "w1", 5, json!({"workflow": true})).await.body["workflow_id"], "transfer-w1");
    assert!(world.expect(0, "status w1").await.stdout.contains("/workflows/transfer-w1"));
    assert_eq!(told(&send(&shop, "w1", 5, json!({})).await), "200 COMPLETED");
    world.ends_with(50, 50).await;
}

#[tokio::test]
async fn what_is_not_wholly_understood_moves_nothing() {
    let mut world = World::idle().await;
    let [shop] = world.serve("", [("shop", ALL)]).await;
    send(&shop, "h1", 10, json!({"hold_seconds": 900})).await;
    let plain = transfer("t1", 1, json!({}));
    for (path, body, answer) in [
        ("/v1/transfers", transfer("t1", 1, json!({"hold_second": 900})), "400 invalid_request"),
        ("/v1/transfers", transfer("t1", 1, json!({"transaction_id": null})), "400 invalid_request"),
        ("/v1/transfers", transfer("t1", 1, json!({"source_account_id": "gamma:x"})), "400 invalid_request"),
        ("/v1/transfers", transfer("t1", 1, json!({"memo": "x".repeat(70_000)})), "413 too_large"),
        ("/v1/transfers?dryrun=true", plain.clone(), "400 invalid_request"),
        ("/v1/transfers?dry_run=true", plain.clone(), "200 COMPLETED"),
        ("/v1/transfers?dry_run=true", transfer("t1", 500, json!({})), "422 insufficient_funds"),
        ("/v1/transfers/alpha:h1/capture", json!({"amount": 500}), "400 invalid_request"),
        ("/v1/transfers/alpha:h1/capture", json!({"amount_minor": null}), "400 invalid_request"),
        ("/v1/transfers/alpha:h1/capture", json!([]), "400 invalid_request"),
        ("/v1/transfers/alpha:h2/capture", json!({}), "404 not_found"),
        ("/v1/transfers/alpha:h1/complete", json!({}), "404 not_found"),
        ("/v1/transfers/alpha:h1", json!({}), "405 method_not_allowed"),
        ("/v1/accounts/alpha:alice/fund", json!({"amount_minor": 1}), "400 invalid_request"),
        (
            "/v1/accounts/alpha:alice/fund?dry_run=true",
            json!({"id": "f", "amount_minor": 1}),
            "400 invalid_request",
        ),
    ] {
        assert_eq!(told(&shop.post(path, &body).await.unwrap()), answer, "{path} {body}");
    }
    let two_ids = transfer("t1", 1, json!({"idempotency_key": "a"}));
    let two_ids =
        Reply::to(shop.posting("/v1/transfers", &two_ids).header("idempotency-key", "b")).await.unwrap();
    assert_eq!(told(&two_ids), "400 invalid_request");
    assert_eq!(told(&decide(&shop, "h1/cancel", json!({})).await), "200 COMPENSATED cancelled");
    world.ends_with(100, 0).await;
}

/// One field of every row of a list, read two rows at a time.
async fn paged(http: &Http, path: &str, field: &str) -> Vec<Value> {
    let (mut rows, mut after) = (Vec::new(), String::new());
    loop {
        let page = http.get(&format!("{path}limit=2{after}")).await.unwrap().body;
        rows.extend(page["data"].as_array().unwrap().iter().map(|row| row[field].clone()));
        let Some(next) = page["next"].as_str() else { return rows };
        after = format!("&after={next}");
    }
}

#[tokio::test]
async fn accounts_lists_and_any_id_work_in_paths() {
    let mut world = World::idle().await;
    let [shop] = world.serve("", [("shop", ALL)]).await;
    let (name, path) = ("beta:đơn/5%:x", "/v1/accounts/beta:%C4%91%C6%A1n%2F5%25:x");
    let post = async |path: &str, body| shop.post(path, &body).await.unwrap();
    assert_eq!(post("/v1/accounts", json!({"account": name, "currency": "USD"})).await.status, 200);
    for _ in 0..2 {
        let funding = shop
            .posting(&format!("{path}/fund"), &json!({"amount_minor": 700}))
            .header("idempotency-key", "f1");
        assert_eq!(Reply::to(funding).await.unwrap().body["balance_minor"], 700);
    }
    let frozen = post(&format!("{path}/freeze"), json!({"reason": "court order"})).await.body;
    assert_eq!(frozen["decisions"][0]["by"], "shop");
    assert_eq!(shop.get(path).await.unwrap().body, world.json(0, &format!("account show {name}")).await);
    assert_eq!(told(&shop.get("/v1/accounts/beta:nobody").await.unwrap()), "404 not_found");

    let importing = |query| shop.request(reqwest::Method::POST, query).body("account;balance\ncarol;1,50\n");
    for (query, opened) in [
        ("/v1/imports?ledger=alpha&currency=USD&dry_run=true", 0),
        ("/v1/imports?ledger=alpha&currency=USD", 1),
    ] {
        assert_eq!(Reply::to(importing(query)).await.unwrap().body["opened"], opened);
    }
    assert_eq!(
        paged(&shop, "/v1/accounts?", "account").await,
        ["alpha:alice", "alpha:carol", "beta:bob", name]
    );

    for id in ["a/b", "100%", "x:y", "lương"] {
        send(&shop, id, 1, json!({"metadata": {"order": id}})).await;
    }
    for (id, path) in [("a/b", "a%2Fb"), ("100%", "100%25"), ("x:y", "x:y"), ("lương", "l%C6%B0%C6%A1ng")] {
        assert_eq!(
            shop.get(&format!("/v1/transfers/alpha:{path}")).await.unwrap().body["transaction_id"],
            id
        );
        assert_eq!(paged(&shop, &format!("/v1/transfers?meta=order={path}&"), "transaction_id").await, [id]);
    }
    assert_eq!(
        paged(&shop, "/v1/transfers?status=completed&", "transaction_id").await,
        ["lương", "x:y", "100%", "a/b"]
    );
    let mut balances = paged(&shop, "/v1/accounts/alpha:alice/statement?", "balance_minor").await;
    assert_eq!(balances, [10000, 9900, 9800, 9700, 9600]);
    balances.reverse();
    assert_eq!(
        paged(&shop, "/v1/accounts/alpha:alice/statement?newest_first=true&", "balance_minor").await,
        balances
    );
    assert_eq!(told(&shop.get("/v1/transfers?after=nonsense").await.unwrap()), "400 invalid_request");
    assert_eq!(shop.get("/v1/transfers?since=-9000-01-01T00:00:00Z").await.unwrap().status, 200);
    assert_eq!(post("/v1/reconcile", json!({})).await.body["breaks"], 0);

    let metrics = world.worker.as_ref().unwrap().get("metrics").await.unwrap().1;
    assert!(
        metrics
            .contains(r#"remit_request_seconds_count{method="POST",route="/v1/transfers",status="200"} 4"#),
        "{metrics}"
    );
}
