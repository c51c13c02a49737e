//! What a step makes of look-alike names, a clock that was wrong, locked accounts and closing ones.

use futures::future::join_all;
use remit_dev::clock;
use remit_domain::{Action, Actor, Decision, Origin, Part, Policy, Reason, Request, Split, Status, Step};
use remit_ledger::FirstTry;
use serde_json::json;

use crate::{
    api_world::{ALL, send, told},
    world::{PATIENCE, World, between, ending, request, until},
};

#[tokio::test]
async fn names_that_look_alike_are_one_name_by_every_route() {
    let mut world = World::idle().await;
    let [app] = world.serve("", [("app", ALL)]).await;
    let [composed, decomposed, hidden] = ["lương-1", "lu\u{31b}o\u{31b}ng-1", "\u{200f}lương\u{200b}-1"];
    assert_eq!(world.json(0, "account open beta:b\u{200b}ob --currency USD").await["account"], "beta:bob");
    world.expect(0, &format!("transfer alpha:alice beta:bob\u{200f} 10 USD --id {decomposed}")).await;
    world
        .write("pay.csv", format!("id,from,to,amount,currency\n{decomposed},alpha:alice,beta:bob,10,USD"))
        .unwrap();
    world.expect(0, "batch pay.csv --id b --yes").await;
    assert_eq!(send(&app, hidden, 10, json!({})).await.state()["transaction_id"], composed);
    let client = world.client(PATIENCE).await.unwrap();
    assert_eq!(client.transfer(request(hidden, 10)).await.unwrap().status, Status::Completed);
    for id in [composed, decomposed, hidden] {
        world.expect(0, &format!("status {id}")).await;
        world.expect(0, &format!("account fund alpha:alice 1 --id f-{id}")).await;
    }
    world
        .complains(2, "transfer alpha:alice alpha:alice\u{200b} 1 USD", "both the source and the target")
        .await;
    world.ends_with(91, 10).await;
}

#[tokio::test]
async fn a_clock_that_was_once_ahead_stretches_no_delay_and_lifts_no_limit() {
    let world = World::with("[limits.USD]\ndaily_total = \"50.00\"").await;
    world.expect(0, "transfer alpha:alice beta:bob 40 USD").await;
    for ledger in ["alpha", "beta"] {
        world.sql(ledger, "UPDATE remit.accounts SET posted_at = posted_at + interval '1 year'").await;
    }
    world.open_accounts([("alpha:carol".into(), 10)]).await.unwrap();
    let (ledgers, origin) =
        (world.open_ledgers(2, Policy::default()), Origin::direct(Actor::claimed("test")));
    let (alpha, set) =
        ("alpha".parse().unwrap(), [request("a", 1), between("c", "alpha:carol", "beta:bob", 100)]);
    let rows = ledgers.debit(&alpha, &set, &origin).await.unwrap().into_iter().flatten().collect();
    ledgers.advance(ledgers.get(&alpha).unwrap(), rows, None).await;
    let ahead = "SELECT count(*) FROM remit.accounts WHERE posted_at > now() + interval '1 day'";
    assert_eq!(world.number("alpha", ahead).await, 1);
    assert_eq!(ending(&world.json(3, "transfer alpha:alice beta:bob 10 USD").await), "FAILED daily_limit");
    world.expect(0, "transfer alpha:alice beta:bob 9 USD --delay 1s").await;
    world.expect(0, "reconcile --since 1h").await;
    world.ends_with(50, 51).await;
}

#[tokio::test]
async fn rows_from_when_the_clock_was_ahead_end_by_themselves_and_hurry_no_other() {
    let mut world = World::idle().await;
    world.sql("alpha", &clock::install(&world.database("alpha"))).await;
    let debit = async |request| {
        let first_try = FirstTry::new(world.open_ledgers(2, Policy::default()).into());
        first_try.debit(request, Origin::direct(Actor::claimed("test"))).await.unwrap().unwrap()
    };
    world.sql("alpha", &clock::set(365 * 24 * 3600)).await;
    let (ahead, _orphan) = (
        debit(Request { hold_seconds: Some(900), ..request("ahead", 1) }).await,
        debit(request("orphan", 2)).await,
    );
    world.sql("alpha", &clock::set(0)).await;
    let held = debit(Request { hold_seconds: Some(900), ..request("held", 4) }).await;

    // On this one thread, the two captures share a commit.
    let first_try = FirstTry::new(world.open_ledgers(2, Policy::default()).into());
    first_try.debit(held.request.clone(), Origin::direct(Actor::claimed("test"))).await.unwrap().unwrap();
    let capture = |row| first_try.decide(row, Decision::new(Action::Capture, "test", ""));
    let (ahead, held) = tokio::try_join!(capture(&ahead), capture(&held)).unwrap();
    assert_eq!((ahead.1, held.1), (Ok(()), Ok(())));
    world.start_worker("").await;
    for id in ["orphan", "ahead", "held"] {
        world.await_status(id, "COMPLETED").await;
    }
}

#[tokio::test]
async fn an_id_that_is_sent_again_after_its_deadline_is_refunded() {
    let world = World::idle().await;
    world.sql("alpha", &clock::install(&world.database("alpha"))).await;
    let first_try = FirstTry::new(world.open_ledgers(2, Policy::default()).into());
    let debit =
        async || first_try.debit(request("t1", 30), Origin::direct(Actor::claimed("test"))).await.unwrap();
    debit().await.unwrap();
    world.sql("alpha", &clock::set(901)).await;
    let row = first_try.carry(debit().await.unwrap()).await;
    assert_eq!(row.progress.failure_reason(), Some(Reason::DeadlineExceeded));
    world.ends_with(100, 0).await;
}

/// No worker runs until the end, so each pause is also a crash that only the due rows recover from.
#[tokio::test]
async fn at_no_step_of_a_split_or_its_reversal_can_an_account_close_or_the_books_break() {
    let mut world = World::idle().await;
    world.open_accounts([("alpha:fees".into(), 0), ("beta:tips".into(), 0)]).await.unwrap();
    let (ledgers, origin) =
        (world.open_ledgers(2, Policy::default()), Origin::direct(Actor::claimed("test")));
    let (alpha, t1, r1) = ("alpha".parse().unwrap(), ["t1".parse().unwrap()], ["r1".parse().unwrap()]);
    let source = ledgers.get(&alpha).unwrap();
    let part = |amount_minor, fees, tips| {
        let split =
            |(name, amount_minor): (&str, i64)| Split { account_id: name.parse().unwrap(), amount_minor };
        Part {
            amount_minor: Some(amount_minor),
            splits: Some([("alpha:fees", fees), ("beta:tips", tips)].map(split).into()),
        }
    };
    let pause = async |in_flight_minor: Option<i64>| {
        world.complains(2, "account close alpha:fees", "in flight").await;
        assert_eq!(world.json(0, "reconcile").await["in_flight_minor"]["USD"], json!(in_flight_minor));
    };

    let held =
        Request { hold_seconds: Some(900), splits: part(0, 1000, 500).splits.unwrap(), ..request("t1", 100) };
    ledgers.debit(&alpha, &[held], &origin).await.unwrap();
    pause(Some(10_000)).await;
    let capture = Decision { part: Some(part(8000, 800, 200)), ..Decision::new(Action::Capture, "test", "") };
    source.decide(&t1, &capture, None).await.unwrap();
    pause(Some(8000)).await;
    world.expect(0, "account freeze alpha:fees").await;
    ledgers.take(Step::Credit, &alpha, &t1, None).await.unwrap();
    world.expect(0, "account unfreeze alpha:fees").await;

    let reverse = Decision {
        part: Some(part(3000, 800, 200)),
        ..Decision::new(Action::Reverse { token: "r1".into() }, "test", "")
    };
    source.open_reversal(&t1[0], &reverse, &origin, false).await.unwrap().unwrap();
    pause(Some(800)).await;
    ledgers.take(Step::TakeBack, &alpha, &r1, None).await.unwrap();
    pause(Some(3000)).await;
    world.expect(0, "account close beta:tips").await;
    world.make_overdue().await;
    world.start_worker("").await;
    world.await_status("r1", "COMPLETED").await;
    world.expect(0, "account close alpha:fees").await;
    world.ends_with(50, 50).await;
}

#[tokio::test]
async fn a_locked_account_holds_up_no_other_row_of_its_set() {
    let mut world = World::idle().await;
    world.open_accounts([("alpha:locked".into(), 10)]).await.unwrap();
    let [app] = world.serve("", [("app", ALL)]).await;
    let from_locked = |hold: Option<u32>| json!({"source_account_id": "alpha:locked", "hold_seconds": hold});
    assert_eq!(send(&app, "locked-hold", 1, from_locked(Some(900))).await.status, 202);
    assert_eq!(send(&app, "free-hold", 1, json!({"hold_seconds": 900})).await.status, 202);
    let mut lock = world.db("alpha").await;
    sqlx::raw_sql("BEGIN; SELECT FROM remit.accounts WHERE id = 'alpha:locked' FOR UPDATE")
        .execute(&mut lock)
        .await
        .unwrap();

    let expire = r#"UPDATE remit.transfers SET controls = jsonb_set(controls, '{gates,0,until}', to_jsonb(now()));
        UPDATE remit.open_transfers SET due_at = now()"#;
    world.sql("alpha", expire).await;
    assert_eq!(ending(&world.await_status("free-hold", "COMPENSATED").await), "COMPENSATED hold_expired");

    let mut pack = remit_starter::Pack::default();
    pack.push(between("locked-row", "alpha:locked", "beta:bob", 100));
    pack.push(request("free-row", 1));
    let client = world.client(PATIENCE).await.unwrap();
    client.start_batch(None, pack).await.unwrap();
    world.await_status("free-row", "COMPLETED").await;

    let free = async {
        world.await_lock_wait("alpha").await;
        for reply in join_all(["a", "b", "c"].map(|id| send(&app, id, 1, json!({})))).await {
            assert_eq!(told(&reply), "200 COMPLETED");
        }
        drop(lock);
    };
    tokio::join!(send(&app, "locked-call", 1, from_locked(None)), free);
    assert_eq!(told(&send(&app, "locked-call", 1, from_locked(None)).await), "200 COMPLETED");
    let open = "SELECT count(*) FROM remit.open_transfers";
    world.await_status("locked-row", "COMPLETED").await;
    until("the last refund", async || world.number("alpha", open).await == 0).await;
    world.ends_with(96, 6).await;
}
