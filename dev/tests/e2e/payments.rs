//! Splits, partial captures and reversals, returns, withdrawals and overdrafts.

use serde_json::{Value, json};

use crate::{
    api_world::{ALL, decide, send, told},
    world::{World, ending},
};

const HOLD: &str =
    "transfer alpha:alice beta:bob 100.00 USD --id t1 --hold 15m --split alpha:fees=10.00 --meta order=1234";

/// Each entry as `kind reference amount`.
async fn journal(world: &World<'_>, account: &str) -> Vec<String> {
    let entries = world.expect(0, &format!("account statement {account} --json")).await.json_lines();
    let line = |entry: &Value| {
        format!("{} {} {}", entry["kind"], entry["reference"], entry["amount_minor"]).replace('"', "")
    };
    entries.iter().map(line).collect()
}

#[tokio::test]
async fn a_checkout_is_held_captured_for_less_and_reversed_in_parts() {
    let world = World::new().await;
    world.expect(0, "account open alpha:fees --currency USD").await;
    assert!(world.json(4, HOLD).await["sent_by"].as_str().is_some_and(|name| name != "a Temporal client"));
    world.complains(5, &HOLD.replace("1234", "1235"), "metadata").await;
    world.complains(2, "capture t1 --amount 80.00", "what each of them gets").await;
    world.complains(2, "capture t1 --amount 80.00 --split alpha:fees=11.00", "more than the 10.00 USD").await;
    let capture = "capture t1 --amount 80.00 --split alpha:fees=8.00";
    let forecast = world.expect(0, &format!("{capture} --dry-run")).await.stdout;
    assert!(forecast.contains("80.00 USD to beta:bob (72.00), alpha:fees (8.00)"), "{forecast}");
    // With Temporal alone, the signal carries the amounts.
    assert_eq!(world.remit_without_ledgers(capture).await.json()["captured_minor"], 8000);
    world.expect(0, capture).await;
    world.complains(5, "capture t1", "capture").await;

    world.complains(2, "reverse t1 --amount 20.00", "needs an id").await;
    for _ in 0..2 {
        let state = world.json(0, "reverse t1 --id r1 --amount 20.00 --split alpha:fees=2.00").await;
        assert_eq!((ending(&state), &state["reversed_minor"]), ("COMPLETED".into(), &json!(2000)));
    }
    world.complains(5, "reverse t1 --id r1 --amount 21.00", "already used").await;
    world.complains(2, "reverse t1 --id r2 --amount 55.00", "more than the 54.00 USD").await;
    world.expect(0, "account freeze beta:bob").await;
    world.expect(3, "reverse t1 --id r2 --amount 10.00 --dry-run").await;
    world.complains(3, "reverse t1 --id r2 --amount 10.00", "under a new --id").await;
    world.expect(0, "account unfreeze beta:bob").await;
    world.expect(0, "reverse t1 --id r3 --amount 10.00").await;
    // Each keeps its own answer, whatever has happened since.
    world.expect(3, "reverse t1 --id r2 --amount 10.00").await;

    let story = world.expect(0, "status t1").await.stdout;
    for part in [
        "beta:bob got 72.00 of the 90.00 held, gave back 28.00 and keeps 44.00",
        "alpha:fees got 8.00 of the 10.00 held, gave back 2.00 and keeps 6.00",
        "capture 80.00 with alpha:fees=8.00, by",
        "r1 gave 20.00 USD back to alpha:alice",
        "r2 moved nothing: account_frozen",
        "order=1234",
    ] {
        assert!(story.contains(part), "{story}");
    }
    assert_eq!(world.json(0, "list --meta order=1234").await["transaction_id"], "t1");
    world.complains(0, "list --meta order=1", "No transfer matches").await;
    assert_eq!(
        journal(&world, "alpha:alice").await[1..],
        ["debit t1 -10000", "release t1 2000", "refund r1 2000", "refund r3 1000"]
    );
    assert_eq!(
        journal(&world, "beta:bob").await,
        ["credit t1 7200", "take_back r1 -1800", "take_back r3 -1000"]
    );
    assert_eq!(journal(&world, "alpha:fees").await, ["split t1 800", "split_take_back r1 -200"]);
    world.ends_with(50, 44).await;

    for _ in 0..2 {
        assert_eq!(ending(&world.json(0, "reverse t1").await), "COMPENSATED reversed");
    }
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn over_http_a_refused_capture_returns_all_and_racing_reversals_take_no_more_than_was_paid() {
    let mut world = World::idle().await;
    let [shop] = world.serve("", [("shop", ALL)]).await;
    send(&shop, "h1", 100, json!({"hold_seconds": 900, "target_account_id": "beta:nobody"})).await;
    assert_eq!(
        told(&decide(&shop, "h1/capture", json!({"amount_minor": 8000})).await),
        "422 unknown_account"
    );
    assert_eq!(world.balances().await, (100, 0));

    world.expect(0, "account fund beta:bob 100").await;
    send(&shop, "t1", 50, json!({})).await;
    let racing =
        (0..8).map(|n| decide(&shop, "t1/reverse", json!({"id": format!("r{n}"), "amount_minor": 2000})));
    let replies = futures::future::join_all(racing).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 2);
    assert_eq!(replies.iter().filter(|reply| reply.body["refusal"] == "too_much").count(), 6);
    for _ in 0..2 {
        assert_eq!(told(&decide(&shop, "t1/reverse", json!({})).await), "200 COMPENSATED reversed");
    }
    let withdrawing =
        shop.post("/v1/accounts/alpha:alice/withdraw", &json!({"id": "w1", "amount_minor": 10001})).await;
    assert_eq!(told(&withdrawing.unwrap()), "422 insufficient_funds");
    world.ends_with(100, 100).await;
}

#[tokio::test]
async fn a_withdrawal_mirrors_a_funding_and_may_use_an_overdraft() {
    let world = World::idle().await;
    let withdraw = "account withdraw alpha:alice 120.00 --id w1 --memo cash --meta till=3";
    world.complains(3, withdraw, "does not have enough money").await;
    let allowed = world.json(0, "account overdraft alpha:alice 50.00 --by dana").await;
    assert_eq!((&allowed["overdraft_minor"], &allowed["decisions"][0]["by"]), (&json!(5000), &json!("dana")));
    for _ in 0..2 {
        assert_eq!(world.json(0, withdraw).await["balance_minor"], -2000);
    }
    world.complains(5, &withdraw.replace("cash", "card"), "memo").await;
    world.complains(5, "account fund alpha:alice 120.00 --id w1", "kind").await;
    world.expect(2, "account overdraft alpha:alice 10.00").await;
    world.complains(2, "status w1", "a withdrawal of alpha:alice").await;
    assert!(world.expect(0, "account show alpha:alice").await.stdout.contains("30.00 USD available"));
    world.ends_with(-20, 0).await;
}

#[tokio::test]
async fn a_returned_payout_is_credited_once_and_its_fee_stays_paid() {
    let world = World::with("[rails.napas]\ntask_queue = 'outside'").await;
    let _bank = remit_dev::outside::serve(&world, |_| Ok(json!({"outcome": "applied"}))).await.unwrap();
    world.expect(0, "account open alpha:fees --currency USD").await;
    world.expect(0, "transfer alpha:alice napas:0123 30.00 USD --id p1 --split alpha:fees=1.00").await;
    world.expect(0, "transfer alpha:alice beta:bob 5.00 USD --id t1").await;
    world.complains(2, "return t1 --reference R03", "only a completed payout").await;
    for _ in 0..2 {
        assert_eq!(ending(&world.json(0, "return p1 --reference R03").await), "COMPENSATED payout_returned");
    }
    let story = world.expect(0, "status p1").await.stdout;
    assert!(
        story.contains("napas:0123 got 29.00, gave back 29.00") && story.contains("return R03"),
        "{story}"
    );
    world.ends_with(94, 5).await;
}
