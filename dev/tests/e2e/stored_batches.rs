//! A batch that is stored: it outlives its sender, and can be watched, paused, approved and stopped.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use remit_dev::{
    http::{Http, Reply},
    outside::{self, Asked},
    outside_http::HttpService,
    proxy::Fault,
};
use remit_domain::{Action, Actor, Decision, Origin, Policy, Reason, Refusal};
use remit_ledger::{BatchAction, Cause};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    api_world::{ALL, post},
    batch_files::{HEADER, PAY, cents, read, rows_stored},
    world::{World, finished, request, until},
};

/// With nobody on its queue, rows stay at their check.
const FRAUD: &str = "[fraud]\ntask_queue = 'outside'\ntimeout = '10m'";

async fn upload(http: &Http, query: &str, rows: &str) -> Reply {
    let request = http.request(Method::POST, &format!("/v1/batches?{query}")).header("prefer", "wait=60");
    Reply::to(request.body(format!("{HEADER}{rows}"))).await.unwrap()
}

async fn order(http: &Http, path: &str, body: Value) -> Reply {
    post(http, &format!("/v1/batches/{path}"), &body).await
}

/// The HTTP status with a problem's code or the batch's status.
fn told(reply: &Reply) -> String {
    format!(
        "{} {}",
        reply.status,
        reply.body["code"].as_str().or(reply.body["status"].as_str()).unwrap_or("-")
    )
}

async fn await_batch(world: &World<'_>, status: &str) -> Value {
    until(status, async || world.remit("status --batch b1 --json").await.json()["status"] == status).await;
    world.json(0, "status --batch b1").await
}

#[tokio::test]
async fn ctrl_c_pauses_and_the_same_command_goes_on_to_the_bank() {
    let world = World::with(&format!("{FRAUD}\n[rails.napas]\ntask_queue = 'outside'")).await;
    world.write("pay.csv", format!("{HEADER}{}", cents(130).concat().replace("beta:", "napas:"))).unwrap();
    let paying = world.cli(&format!("{PAY} --json --wait 5m")).spawn().unwrap();
    until("some debits", async || rows_stored(&world).await > 0).await;
    kill(Pid::from_raw(paying.id().unwrap().cast_signed()), Signal::SIGINT).unwrap();
    let ran = finished(paying).await;
    assert!(ran.code == 4 && ran.stderr.contains("`remit cancel --batch b1` stops it for good"), "{ran:#?}");
    assert_eq!(ran.json()["statuses"], json!({"PENDING": 100, "NOT_SENT": 30}));

    let keys = Arc::new(Mutex::new(Vec::new()));
    let sent = keys.clone();
    let script = move |asked| match asked {
        Asked::CheckFraud(_) => Ok(json!({"decision": "allow"})),
        Asked::SendPayout(order) => {
            sent.lock().unwrap().push(order.key);
            Ok(json!({"outcome": "applied", "reference": "FT27"}))
        }
        Asked::FencePayout(_) => Err("nothing needs a fence"),
    };
    let _serving = outside::serve(&world, script).await.unwrap();
    let open = "SELECT count(*) FROM remit.open_transfers";
    until("the debited rows to be paid", async || world.number("alpha", open).await == 0).await;
    let paused = await_batch(&world, "paused").await;
    assert_eq!(paused["statuses"], json!({"COMPLETED": 100, "NOT_SENT": 30}));
    assert_eq!(world.json(0, PAY).await["paid_minor"], json!({"USD": 130}));
    assert_eq!(keys.lock().unwrap().len(), 130);
}

/// The first hundred rows go to Temporal. They show that the service keeps up, so a turn checks the rest.
#[tokio::test]
async fn each_row_is_checked_once_and_gets_its_own_verdict_whoever_asks() {
    let asked = Arc::new(Mutex::new(0));
    let count = asked.clone();
    let service = HttpService::start(move |asked| {
        *count.lock().unwrap() += 1;
        let Asked::CheckFraud(request) = asked else { panic!("there is no bank") };
        let decision = ["allow", "deny", "review"][request.amount.minor() as usize % 10];
        async move { json!({"decision": decision}).to_string() }
    });
    let service = service.await.unwrap();
    let world = World::with(&service.fraud_settings()).await;
    let rows = ["0.10", "0.11", "0.12"].map(|amount| format!("alpha:alice,beta:bob,{amount},USD,\n"));
    world.write("pay.csv", format!("{HEADER}{}", rows.concat().repeat(50))).unwrap();
    world.expect(4, &format!("{PAY} --no-wait")).await;
    let verdicts = json!({"COMPLETED": 50, "COMPENSATED": 50, "MANUAL_REVIEW": 50});
    until("every verdict", async || world.json(0, "status --batch b1").await["statuses"] == verdicts).await;
    assert_eq!(*asked.lock().unwrap(), 150);
    world.expect(0, "cancel --batch b1").await;
    world.ends_with(95, 5).await;
}

#[tokio::test]
async fn a_wrong_batch_is_stopped_and_its_corrected_rest_needs_no_override() {
    let mut world = World::with(&format!("{FRAUD}\nabove = {{ USD = '0.05' }}")).await;
    let rows =
        ["alpha:alice,beta:bob,0.01,USD,\n".repeat(100), "alpha:alice,beta:bob,0.10,USD,\n".repeat(200)];
    let file = format!("{HEADER}{}alpha:alice,beta:bob,50.00,USD,\n", rows.concat());
    world.write("pay.csv", &file).unwrap();
    world.expect(4, &format!("{PAY} --no-wait")).await;
    until("the rows that need no check", async || {
        world.json(0, "status --batch b1").await["statuses"]
            == json!({"COMPLETED": 100, "PENDING": 100, "NOT_SENT": 101})
    })
    .await;
    world.write("pay.csv", file.replace("50.00", "5.00")).unwrap();
    world.complains(5, PAY, "first stop it with `remit cancel --batch b1`").await;
    let alone =
        format!("cancel {}", world.expect(0, "list --open --limit 1 --json").await.json()["transaction_id"]);
    world.expect(0, &alone).await;

    world.complains(0, "cancel --batch b1 --dry-run", "Dry run").await;
    let stopped = world.json(0, "cancel --batch b1 --reason typo").await;
    assert_eq!(stopped["statuses"], json!({"COMPLETED": 100, "COMPENSATED": 100, "NOT_SENT": 101}));
    assert_eq!((&stopped["status"], &stopped["paid_minor"]), (&json!("stopped"), &json!({"USD": 100})));
    assert_eq!(read(&world, "b1.retry.csv").len(), 200, "the row that was cancelled by itself is left out");
    world.ends_with(99, 1).await;

    world.start_worker("").await;
    world.complains(5, "batch pay.csv --id b2 --yes", "100 of these 301 rows repeat").await;
    world.write("pay.csv", &file).unwrap();
    assert_eq!(world.json(3, PAY).await["status"], "stopped");
    let rest = fs::read_to_string(world.folder.join("b1.retry.csv")).unwrap().replace("50.00", "5.10");
    world.write("rest.csv", rest).unwrap();
    world.expect(0, "batch rest.csv --id b2 --yes").await;
    world.complains(5, "batch rest.csv --id b3 --yes", "the batch b2").await;
    world.complains(3, "cancel --batch b2", "Too late").await;
    world.complains(2, "cancel --batch b9", "is in no ledger").await;
    world.ends_with(74, 26).await;
}

#[tokio::test]
async fn a_stop_holds_in_the_commit_of_each_debit_and_gate() {
    let mut world = World::with("[limits.USD]\nreview_above = '5.00'").await;
    world.write("pay.csv", "id,from,to,amount,currency\nbig,alpha:alice,beta:bob,10,USD\n").unwrap();
    assert_eq!(world.json(4, PAY).await["status"], "waiting");
    // With no worker, nothing tells the row of the stop.
    world.worker = None;
    let (ledgers, batch, dana) =
        (world.open_ledgers(2, Policy::default()), "b1".parse().unwrap(), Actor::claimed("dana"));
    let alpha = ledgers.get(&"alpha".parse().unwrap()).unwrap();
    let origin = Origin { batch: Some(remit_domain::BatchId::clone(&batch)), ..Origin::direct(dana.clone()) };
    for action in [BatchAction::Pause, BatchAction::Cancel] {
        alpha.decide_batch(&batch, action, &dana, &"".into()).await.unwrap();
        let refused = ledgers.debit(alpha.name(), &[request("late", 1)], &origin).await.unwrap_err();
        std::assert_matches!(refused.cause, Cause::BatchHalted);
    }
    let approve = Decision::new(Action::Approve, "erik", "");
    let (row, ruling) = alpha.decide(&["big".parse().unwrap()], &approve, None).await.unwrap().remove(0);
    assert_eq!((ruling, row.progress.stop.unwrap().reason), (Err(Refusal::TooLate), Reason::Cancelled));

    // A row that only has the batch's id as a label is none of its business.
    let labelled = Origin { is_direct: false, ..origin };
    let rows = ledgers.debit(alpha.name(), &[request("label", 1)], &labelled).await.unwrap();
    ledgers.advance(alpha, rows.into_iter().flatten().chain([row]).collect(), None).await;
    assert_eq!(world.json(0, "status --batch b1").await["statuses"], json!({"COMPENSATED": 1}));

    // Unless the batch is of release 0.1, whose queued rows have no more than that.
    world.sql("alpha", "UPDATE remit.batch_lanes SET is_from_first_release = true").await;
    ledgers.debit(alpha.name(), &[request("queued", 1)], &labelled).await.unwrap();
    world.expect(0, "cancel --batch b1").await;
    assert_eq!(
        world.json(0, "status --batch b1").await["statuses"],
        json!({"COMPENSATED": 2, "COMPLETED": 1})
    );
    world.ends_with(99, 1).await;
}

#[tokio::test]
async fn a_batch_finishes_though_its_worker_dies_and_temporal_loses_its_workflow() {
    let mut world = World::new().await;
    world.write("pay.csv", format!("{HEADER}{}", cents(1500).concat())).unwrap();
    let lock = world.lock_accounts("alpha").await;
    world.expect(4, &format!("{PAY} --no-wait")).await;
    world.await_lock_wait("alpha").await;
    world.worker = None;
    let lane = remit_workflows::BatchLane { ledger: "alpha".parse().unwrap(), batch: "b1".parse().unwrap() };
    world.workflow("terminate", &lane.workflow_id(), "").await;
    drop(lock);
    world.sql("alpha", "UPDATE remit.batch_lanes SET due_at = now()").await;
    world.start_worker("").await;
    await_batch(&world, "finished").await;
    world.json(0, "status --batch b1 --report later.csv").await;
    assert_eq!(read(&world, "later.csv").iter().filter(|row| row[7] == "COMPLETED").count(), 1500);
    world.replays("stored-batch", &lane.workflow_id()).await;
    assert!(!json!(world.history(&lane.workflow_id()).await).to_string().contains("bob"));
    world.ends_with(85, 15).await;
}

#[tokio::test]
async fn nothing_runs_until_every_source_ledger_has_the_batch_and_a_stop_reaches_them_all() {
    let mut world = World::idle().await;
    world.open_accounts([("beta:ben".into(), 5)]).await.unwrap();
    let beta = world.proxy("beta").await;
    world.start_worker("[limits.USD]\nreview_above = '2.00'").await;
    let rows = "beta:ben,beta:bob,3,USD,\nalpha:alice,beta:bob,1,USD,\nbeta:ben,beta:bob,1,USD,\n";
    world.write("pay.csv", format!("{HEADER}{rows}")).unwrap();
    world.sql("beta", "ALTER TABLE remit.batch_pages ADD CONSTRAINT broken CHECK (false)").await;
    world.expect(1, PAY).await;
    let due = "SELECT count(due_at) FROM remit.batch_lanes";
    until("the worker to look at it", async || world.number("alpha", due).await == 0).await;
    assert_eq!(await_batch(&world, "incomplete").await["statuses"], json!({"NOT_SENT": 3}));

    world.sql("beta", "ALTER TABLE remit.batch_pages DROP CONSTRAINT broken").await;
    assert_eq!(world.json(4, PAY).await["statuses"], json!({"COMPLETED": 2, "MANUAL_REVIEW": 1}));
    assert_eq!(read(&world, "b1.report.csv").iter().map(|row| &*row[0]).collect::<String>(), "234");
    beta.set(Fault::Down);
    assert_eq!(world.json(1, "status --batch b1").await["statuses"], json!({"COMPLETED": 1, "UNKNOWN": 2}));
    world.complains(1, "cancel --batch b1", "not certain").await;
    beta.set(Fault::None);
    assert_eq!(await_batch(&world, "stopped").await["statuses"], json!({"COMPLETED": 2, "COMPENSATED": 1}));
    world.ends_with(99, 2).await;
}

#[tokio::test]
async fn a_large_batch_and_its_flagged_rows_each_wait_for_another_name() {
    let mut world = World::idle().await;
    let limits = "[limits.USD]\nbatch_review_above = '10.00'\nreview_above = '6.50'";
    let names = [("dana", ALL), ("erik", ALL), ("fay", "read,approve"), ("shop", "send")];
    let [dana, erik, fay, shop] = world.serve(limits, names).await;
    let pay = |amounts: &[u32]| {
        amounts.iter().map(|it| format!("alpha:alice,beta:bob,{it},USD,\n")).collect::<String>()
    };
    assert_eq!(
        upload(&dana, "id=b0&dry_run=true", &pay(&[6])).await.body["totals_minor"],
        json!({"USD": 600})
    );
    assert_eq!(told(&upload(&dana, "id=b0&dry-rum=true", &pay(&[6])).await), "400 invalid_request");
    assert_eq!(told(&upload(&dana, "id=b0", &pay(&[6])).await), "200 finished");
    assert_eq!(told(&upload(&dana, "id=b0", &pay(&[5])).await), "409 id_conflict");
    // Small by itself, but not with the one before. Another sender has an allowance of their own.
    assert_eq!(told(&upload(&dana, "id=small", &pay(&[5])).await), "202 awaits_approval");
    assert_eq!(told(&upload(&shop, "id=other", &pay(&[4, 2])).await), "200 finished");
    assert_eq!(told(&order(&shop, "small/cancel", json!({})).await), "403 forbidden");
    assert_eq!(told(&order(&fay, "small/cancel", json!({})).await), "200 stopped");
    assert_eq!(told(&order(&fay, "small/approve", json!({})).await), "400 not_applicable");

    let rows = pay(&[7, 8, 9, 1]);
    assert_eq!(told(&upload(&dana, "id=b1", &rows).await), "202 awaits_approval");
    let listed = fay.get("/v1/batches?status=awaits_approval").await.unwrap().body;
    assert_eq!((listed["data"].as_array().unwrap().len(), &listed["data"][0]["batch"]), (1, &json!("b1")));
    let next = fay.get("/v1/batches?limit=3").await.unwrap().body["next"].take();
    let last = fay.get(&format!("/v1/batches?after={}", next.as_str().unwrap())).await.unwrap().body;
    assert_eq!((&last["data"][0]["batch"], &last["next"]), (&json!("b0"), &Value::Null));
    world.ends_with(88, 12).await;
    order(&dana, "b1/pause", json!({})).await;
    assert_eq!(told(&order(&dana, "b1/approve", json!({})).await), "403 own_transfer");
    world.complains(2, "approve --batch b1 --by dana", "somebody else must approve").await;
    assert_eq!(told(&order(&fay, "b1/approve", json!({})).await), "202 paused");
    assert_eq!(told(&upload(&dana, "id=b1", &rows).await), "202 paused");
    let resumed = order(&erik, "b1/resume", json!({})).await;
    assert_eq!(resumed.body["statuses"], json!({"COMPLETED": 1, "MANUAL_REVIEW": 3}));

    let flagged = fay.get("/v1/batches/b1/flagged?limit=1").await.unwrap().body["data"][0].take();
    assert_eq!((&flagged["review"]["reason"], &flagged["sent_by"]), (&json!("large_amount"), &json!("dana")));
    let id = flagged["transaction_id"].as_str().unwrap();
    for sender in [&dana, &erik] {
        assert_eq!(
            told(&order(sender, "b1/flagged/approve", json!({"ids": [id]})).await),
            "403 own_transfer"
        );
        assert_eq!(
            sender.post(&format!("/v1/transfers/alpha:{id}/approve"), &json!({})).await.unwrap().status,
            403
        );
    }
    assert_eq!(order(&fay, "b1/flagged/approve", json!({"ids": [id, "nobody"]})).await.status, 400);
    let earlier = json!({"ids": [id], "since": ["2020-01-01T00:00:00Z"]});
    assert_eq!(told(&order(&fay, "b1/flagged/approve", earlier).await), "422 no_review");
    world.await_status(id, "MANUAL_REVIEW").await;
    for _ in 0..2 {
        assert_eq!(order(&fay, "b1/flagged/approve", json!({"ids": [id]})).await.body["approved"], 1);
    }
    assert_eq!(fay.get("/v1/batches/b1").await.unwrap().body["in_review"], 2);
    world.complains(2, "approve --batch b1 --flagged", "--yes").await;
    let ran = world.expect(0, "approve --batch b1 --flagged --yes").await;
    assert_eq!(ran.stdout.matches("large_amount: above 6.50 USD").count(), 2, "{ran:#?}");
    world.ends_with(63, 37).await;

    let failed = upload(&shop, "id=typo", "alpha:alice,beta:bbo,1,USD,\n").await;
    assert_eq!(
        (told(&failed), &failed.body["batch"]["statuses"]),
        ("422 not_paid".into(), &json!({"COMPENSATED": 1}))
    );
    for (sheet, line) in
        [("report", "1.00,USD,,COMPENSATED,unknown_account,,,\n"), ("retry", "-retry,alpha:alice,beta:bbo")]
    {
        let text = fay
            .request(Method::GET, &format!("/v1/batches/typo/{sheet}"))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        assert!(text.contains(line), "{text}");
    }

    // A lane that is sealed late, and by another name, gets the pause. Both lanes get both senders.
    let both = "alpha:alice,beta:bob,0.11,USD,\nbeta:bob,alpha:alice,0.12,USD,\n";
    world.sql("beta", "ALTER TABLE remit.batch_pages ADD CONSTRAINT broken CHECK (false)").await;
    upload(&erik, "id=two", both).await;
    assert_eq!(told(&order(&erik, "two/pause", json!({})).await), "200 incomplete");
    world.sql("beta", "ALTER TABLE remit.batch_pages DROP CONSTRAINT broken").await;
    assert_eq!(told(&upload(&dana, "id=two", both).await), "202 paused");
    let unweighed = "SELECT count(*) FROM remit.batch_lanes WHERE needs_approval IS NULL";
    for ledger in ["alpha", "beta"] {
        until("it to be accepted", async || world.number(ledger, unweighed).await == 0).await;
        let senders = "SELECT count(*) FROM remit.batch_decisions JOIN remit.batch_lanes USING (batch)
            WHERE batch = 'two' AND is_paused AND action = 'send'";
        assert_eq!(world.number(ledger, senders).await, 2);
    }

    // A batch that is weighed days late counts those sent with it, and a paused one counts at any age.
    assert_eq!(
        told(&upload(&dana, "id=late", "alpha:alice,beta:bob,4.50,USD,\n").await),
        "202 awaits_approval"
    );
    world.sql("alpha", "UPDATE remit.batch_lanes SET created_at = created_at - interval '2 days'").await;
    world
        .sql(
            "alpha",
            "UPDATE remit.batch_lanes SET needs_approval = NULL, due_at = now() WHERE batch = 'late'",
        )
        .await;
    until("it to be weighed again", async || {
        world.sql("alpha", "UPDATE remit.batch_lanes SET due_at = now() WHERE needs_approval IS NULL").await;
        world.number("alpha", unweighed).await == 0
    })
    .await;
    assert_eq!(told(&fay.get("/v1/batches/late").await.unwrap()), "200 awaits_approval");
    assert_eq!(
        told(&upload(&erik, "id=more", "alpha:alice,beta:bob,9.90,USD,\n").await),
        "202 awaits_approval"
    );

    order(&dana, "late/pause", json!({})).await;
    assert_eq!(told(&order(&erik, "late/approve", json!({})).await), "202 paused");
    assert_eq!(told(&order(&erik, "late/resume", json!({"allow_repeat": true})).await), "400 not_applicable");

    // A second file gets the id while the first cannot be seen.
    world.sql("alpha", "UPDATE remit.batch_lanes SET batch = 'unseen' WHERE batch = 'more'").await;
    assert_eq!(
        told(&upload(&shop, "id=more", "beta:bob,alpha:alice,20,USD,\n").await),
        "202 awaits_approval"
    );
    world.sql("alpha", "UPDATE remit.batch_lanes SET batch = 'more' WHERE batch = 'unseen'").await;
    let mixed = fay.get("/v1/batches/more").await.unwrap();
    assert_eq!((told(&mixed), &mixed.body["totals_minor"]), ("200 mixed".into(), &json!({"USD": 2990})));
    assert_eq!(told(&order(&fay, "more/approve", json!({})).await), "400 not_applicable");
    assert_eq!(told(&order(&shop, "more/cancel", json!({})).await), "403 forbidden");
    world.ends_with(63, 37).await;
}
