//! Keys, and what the HTTP API refuses.

use remit_dev::http::Http;
use serde_json::json;

use crate::{
    api_world::{ALL, HalfSent, decide, send, told, transfer},
    world::{SEND, World, until},
};

#[tokio::test]
async fn keys_come_and_go_with_no_restart_and_stay_out_of_the_log() {
    let world = World::new().await;
    let worker = world.worker.as_ref().unwrap();
    let new = async |name| {
        let printed = world.expect(0, &format!("key new {name} --may read,send")).await.stdout;
        let (key, lines) = printed.split_once("\n\n").unwrap();
        (worker.http(key).unwrap(), lines.to_owned())
    };
    let ((shop, shop_lines), (dana, dana_lines)) = (new("shop").await, new("dana@example.com").await);
    let status =
        async |http: &Http| http.get("/v1/accounts/alpha:alice").await.ok().map(|reply| reply.status);
    assert_eq!(status(&shop).await, None, "with no key, nothing listens");

    world.configure(&format!("{shop_lines}{dana_lines}")).unwrap();
    until("the keys to work", async || status(&shop).await == Some(200)).await;
    let refused = shop.with_key(&shop.key[1..]).get("/v1/accounts/alpha:alice").await.unwrap();
    assert_eq!((refused.status, refused.body["code"].as_str()), (401, Some("unauthorized")));
    assert_eq!(refused.headers["content-type"], "application/problem+json");

    let start = async |path, body| {
        HalfSent::start(&shop, path, &format!("authorization: Bearer {}", shop.key), body).await
    };
    let file =
        start("/v1/batches?id=b1", "from,to,amount,currency\nalpha:alice,beta:bob,1,USD\n".into()).await;
    let object = start("/v1/transfers", transfer("t1", 1, json!({})).to_string()).await;

    // Even a file that is no longer TOML takes a key away, and only that key.
    world.configure(&format!("{dana_lines}[")).unwrap();
    until("the key to stop working", async || status(&shop).await == Some(401)).await;
    assert_eq!(file.finish().await, "HTTP/1.1 401 Unauthorized\r\n");
    object.finish().await;
    assert_eq!(world.balances().await, (100, 0), "a body that comes after its key has gone moves nothing");
    assert_eq!(status(&dana).await, Some(200));
    world.configure(&dana_lines.replace("\"read\", ", "")).unwrap();
    until("the permission to go", async || status(&dana).await == Some(403)).await;
    assert!(!worker.logged().contains(&shop.key[6..]));
    world.complains(2, "key new Dana --may read", "lower-case").await;
}

/// Each route, and the permissions that let a key use it on what another name sent.
const ROUTES: &[(&str, &str)] = &[
    ("post /v1/transfers", "send"),
    ("post /v1/transfers/{transfer}/capture", "operate"),
    ("post /v1/transfers/{transfer}/cancel", "operate"),
    ("post /v1/transfers/{transfer}/reverse", "operate"),
    ("post /v1/transfers/{transfer}/approve", "approve"),
    ("post /v1/transfers/{transfer}/return", "fund"),
    ("post /v1/transfers/{transfer}/retry", "operate"),
    ("post /v1/transfers/{transfer}/resolve", "operate"),
    ("post /v1/transfers/{transfer}/acknowledge", "operate"),
    ("post /v1/accounts", "send"),
    ("post /v1/accounts/{account}/fund", "fund"),
    ("post /v1/accounts/{account}/withdraw", "fund"),
    ("post /v1/accounts/{account}/overdraft", "fund"),
    ("post /v1/accounts/{account}/freeze", "operate"),
    ("post /v1/accounts/{account}/unfreeze", "operate"),
    ("post /v1/accounts/{account}/close", "operate"),
    ("post /v1/batches", "send"),
    ("post /v1/batches/{batch}/approve", "approve"),
    ("post /v1/batches/{batch}/flagged/approve", "approve"),
    ("post /v1/batches/{batch}/cancel", "approve operate"),
    ("post /v1/batches/{batch}/pause", "operate"),
    ("post /v1/batches/{batch}/resume", "operate"),
    ("post /v1/imports", "fund"),
    ("post /v1/reconcile", "operate"),
    ("post /v1/reconcile/statement", "operate"),
    ("post /v1/recover", "operate"),
    ("post /v1/events/resend", "operate"),
    ("post /v1/events/stop", "operate"),
];

#[tokio::test]
async fn every_route_needs_a_key_and_its_own_permission() {
    let mut world = World::idle().await;
    let names = ["none", "read", "send", "fund", "approve", "operate"];
    let keys = world.serve("", names.map(|name| (name, name))).await;
    world.expect(0, SEND).await;
    world.write("pay.csv", "from,to,amount,currency\nalpha:alice,beta:bob,1,USD\n").unwrap();
    world.expect(0, "batch pay.csv --id b1 --yes").await;
    let stranger = keys[0].with_key("");
    let document = stranger.get("/openapi.json").await.unwrap().body;
    assert_eq!(document["openapi"], "3.1.0");
    assert_eq!(stranger.get("/v1/nothing").await.unwrap().status, 401);
    for (pattern, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let route = format!("{method} {pattern}");
            let listed = ROUTES.iter().find(|(listed, _)| *listed == route).map(|(_, may)| *may);
            let allowed =
                listed.or((method == "get").then_some("read")).unwrap_or_else(|| panic!("add {route}"));
            let schema = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str();
            let example = schema.and_then(|schema| document.pointer(&format!("{}/examples/0", &schema[1..])));
            let path = pattern
                .replace("{transfer}", "alpha:t1")
                .replace("{account}", "alpha:alice")
                .replace("{batch}", "b1");
            let call = async |http: &Http| match &**method {
                "get" => http.get(&path).await.unwrap(),
                _ => http.post(&path, example.unwrap_or(&json!({}))).await.unwrap(),
            };
            assert_eq!(call(&stranger).await.status, 401, "{route}");
            for (name, http) in names.iter().zip(&keys) {
                let reply = call(http).await;
                assert!(reply.status != 401 && reply.status < 500, "{route} with {name}: {reply:?}");
                assert_eq!(reply.status != 403, allowed.contains(name), "{route} with {name}: {reply:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_name_decides_on_its_own_transfers_and_never_approves_them() {
    let mut world = World::idle().await;
    let names = [("shop", "send"), ("rival", "send"), ("dana", ALL), ("erik", "approve")];
    let [shop, rival, dana, erik] = world.serve("[limits.USD]\nreview_above = '20.00'", names).await;
    send(&shop, "h1", 10, json!({"hold_seconds": 900})).await;
    // Sending another's request again does not make it one's own.
    send(&rival, "h1", 10, json!({"hold_seconds": 900})).await;
    for (http, verb, answer) in [
        (&rival, "capture", "403 forbidden"),
        (&rival, "cancel?dry_run=true", "403 forbidden"),
        (&erik, "cancel", "403 forbidden"),
        (&shop, "capture", "200 COMPLETED"),
        (&rival, "reverse", "403 forbidden"),
        (&shop, "reverse", "200 COMPENSATED reversed"),
    ] {
        assert_eq!(told(&decide(http, &format!("h1/{verb}"), json!({})).await), answer, "{verb}");
    }

    for id in ["big1", "big2"] {
        assert_eq!(told(&send(&dana, id, 30, json!({})).await), "202 MANUAL_REVIEW");
    }
    assert_eq!(told(&decide(&dana, "big1/approve", json!({})).await), "403 own_transfer");
    world.complains(2, "approve big1 --by dana", "other than its sender").await;
    for path in ["big1/approve?dry_run=true", "big1/approve"] {
        let refused = decide(&erik, path, json!({"since": "2020-01-01T00:00:00Z"})).await;
        assert_eq!(refused.body["refusal"], "no_review");
    }
    let since = &world.await_status("big1", "MANUAL_REVIEW").await["review"]["since"];
    let approved = decide(&erik, "big1/approve", json!({"reason": "known payee", "since": since})).await;
    assert_eq!(told(&approved), "200 COMPLETED");
    assert_eq!(
        (&approved.body["decisions"][0]["by"], &approved.body["decisions"][0]["verified"]),
        (&json!("erik"), &json!(true))
    );
    for _ in 0..2 {
        assert_eq!(told(&decide(&erik, "big2/cancel", json!({})).await), "200 COMPENSATED cancelled");
    }

    // Its review is open when the row is read, and has ended with its hold when the rules are applied.
    send(&dana, "big3", 30, json!({"hold_seconds": 900})).await;
    let age = r#"UPDATE remit.transfers SET controls = regexp_replace(controls::text, '"until": "\d+', '"until": "2000')::jsonb
        WHERE id = 'big3'"#;
    world.sql("alpha", age).await;
    assert_eq!(decide(&erik, "big3/cancel", json!({})).await.body["refusal"], "no_review");
    world.await_status("big3", "COMPENSATED").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn without_read_a_refusal_tells_nothing_of_what_another_name_sent() {
    let mut world = World::idle().await;
    let names = [("shop", "send"), ("reader", ALL), ("rival", "send,fund,approve,operate")];
    let [shop, reader, rival] = world.serve("", names).await;
    send(&shop, "t1", 37, json!({})).await;
    world.await_status("t1", "COMPLETED").await;
    world.expect(0, "account fund alpha:alice 37.00 --id f1").await;
    let one_dollar = transfer("t1", 1, json!({}));
    for (path, body, answer, is_the_shops) in [
        ("/v1/transfers", one_dollar.clone(), "409 id_conflict", true),
        ("/v1/transfers?dry_run=true", one_dollar.clone(), "409 id_conflict", true),
        ("/v1/batches?id=b1", one_dollar, "409 id_conflict", true),
        ("/v1/transfers/alpha:t1/cancel", json!({}), "422 too_late", true),
        (
            "/v1/transfers/alpha:t1/reverse",
            json!({"id": "r1", "amount_minor": 9900}),
            "400 not_applicable",
            true,
        ),
        ("/v1/transfers/alpha:t1/approve", json!({}), "400 not_applicable", false),
        (
            "/v1/transfers/alpha:t1/return?dry_run=true",
            json!({"reference": "R03"}),
            "400 not_applicable",
            false,
        ),
        ("/v1/transfers/alpha:f1/cancel", json!({}), "404 not_found", false),
        ("/v1/accounts/alpha:alice/fund", json!({"id": "f1", "amount_minor": 1}), "409 id_conflict", false),
    ] {
        for (http, is_told) in
            [(&rival, false), (&reader, true)].into_iter().chain(is_the_shops.then_some((&shop, true)))
        {
            let reply = http.post(path, &body).await.unwrap();
            let tells = reply.body.get("state").is_some() || reply.body.to_string().contains("37.00");
            assert_eq!((&*told(&reply), tells), (answer, is_told), "{path}: {reply:?}");
        }
    }
}

#[tokio::test]
async fn tls_is_served_from_the_settings() {
    let mut world = World::idle().await;
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    world.write("api.crt", certified.cert.pem()).unwrap();
    world.write("api.key", certified.signing_key.serialize_pem()).unwrap();
    let [plain] = world.serve("[api.tls]\ncertificate = 'api.crt'\nkey = 'api.key'", [("shop", ALL)]).await;
    assert!(plain.get("/v1/accounts").await.is_err());
    let root = reqwest::Certificate::from_der(certified.cert.der()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
    let secure = Http { client, base: plain.base.replace("http", "https"), ..plain };
    assert_eq!(told(&send(&secure, "t1", 30, json!({})).await), "200 COMPLETED");
}
