//! What release 0.1.0 stored, and schemas newer than the program.

use std::{collections::BTreeSet, fs};

use chrono::{NaiveDateTime, TimeDelta, Utc};
use futures::future::join_all;
use remit_dev::{binaries::checkout, receiver::Receiver};
use remit_domain::{Status, Time};
use serde_json::{Value, json};

use crate::world::{PATIENCE, SEND, World, between, ending, until};

const PAY: &str = "batch paid.csv --yes --from alpha:co --currency USD --ledger beta --id";

/// The files of the release, with their times moved on as if it had stopped just now.
struct Release(TimeDelta);

impl Release {
    async fn restore(world: &World<'_>) -> Self {
        let recorded_at: Time = Self::stored("recorded_at").trim().parse().unwrap();
        let release = Self(TimeDelta::seconds((Utc::now() - recorded_at).num_seconds()));
        for ledger in ["alpha", "beta"] {
            world.sql(ledger, "DROP SCHEMA remit CASCADE").await;
            world.sql(ledger, &release.read(&format!("{ledger}.sql"))).await;
        }
        world.configure(&Self::stored("remit.toml")).unwrap();
        release
    }

    fn stored(name: &str) -> String {
        fs::read_to_string(checkout().join("dev/tests/release-0.1").join(name)).unwrap()
    }

    fn read(&self, name: &str) -> String {
        let mut text = Self::stored(name);
        for start in text.match_indices("2027-").map(|(start, _)| start).collect::<Vec<_>>() {
            let span = start..start + "2027-01-04T00:00:00".len();
            let time = NaiveDateTime::parse_from_str(&text[span.clone()].replace(' ', "T"), "%FT%T").unwrap();
            text.replace_range(span, &(time + self.0).format("%FT%T").to_string());
        }
        text
    }

    fn lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Whether `new` says all that `old` said. It may say more.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => old.iter().all(|(key, old)| keeps(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

/// The one change of meaning: a reversal reopened its transfer, and is now a row beside it.
fn with_reversal_apart(mut old: Value) -> Value {
    let id = old["transaction_id"].as_str().unwrap().to_owned();
    if id.ends_with("-take-back") {
        (old["status"], old["current_step"]) = (json!("COMPLETED"), json!("done"));
        (old["executed_steps"], old["failure_reason"]) = (json!(["debit", "credit"]), Value::Null);
        old["reversing_minor"] = old["request"]["amount"]["amount"].clone();
    } else if id == "reversal-failed" {
        old["ended_at"] = old["decisions"][0]["at"].clone();
    }
    old
}

#[tokio::test]
async fn what_the_first_release_stored_opens_whole_and_is_not_paid_again() {
    let (receiver, mut world) = (Receiver::start().await.unwrap(), World::idle().await);
    let release = Release::restore(&world).await;
    let settings = Release::stored("remit.toml") + &receiver.settings();
    world.refuses_worker("run `remit migrate`").await;
    world.expect(0, "migrate").await;

    let mut changed = Vec::new();
    for old in release.lines("states.jsonl").into_iter().map(with_reversal_apart) {
        let (ledger, _) = old["request"]["source_account_id"].as_str().unwrap().split_once(':').unwrap();
        let new =
            world.json(0, &format!("status {ledger}:{}", old["transaction_id"].as_str().unwrap())).await;
        if !keeps(&new, &old) {
            changed.push(format!("was {old}\n is {new}"));
        }
    }
    assert!(changed.is_empty(), "{}", changed.join("\n\n"));
    let accounts = async |world: &World<'_>| json!(world.expect(0, "account list --json").await.json_lines());
    let opened = accounts(&world).await;
    assert!(keeps(&opened, &json!(release.lines("accounts.jsonl"))), "{opened:#}");
    assert_eq!(world.json(0, "reconcile").await["in_flight_minor"], json!({"USD": 274_400}));
    let mut reversing = 0;
    for entry in world.expect(0, "journal --json").await.json_lines() {
        if entry["reverses"] == entry["reference"] {
            reversing += 1;
            world.expect(0, &format!("trial-balance --at {}", entry["posted_at"])).await;
        }
    }
    assert!(reversing >= 2, "the take-back and the refund of a reversal name what they reverse");
    world.expect(0, "trial-balance").await;
    let undelivered = world.expect(0, "events --resend --json").await.json_lines();
    assert_eq!(
        undelivered.len(),
        (Release::stored("alpha.sql") + &Release::stored("beta.sql")).matches("'transfer.").count()
    );

    world.start_worker(&settings).await;
    world.remit("recover").await;
    for command in [
        "capture held",
        "approve in-review",
        "cancel fraud-unavailable",
        "cancel delayed",
        "resolve payout-unknown --paid --reference FT3",
    ] {
        world.expect(0, command).await;
    }
    for (id, expected) in [
        ("before-credit", "COMPLETED"),
        ("before-refund", "COMPENSATED unknown_account"),
        ("before-take-back", "COMPENSATED reversed"),
        ("after-take-back", "COMPENSATED reversed"),
    ] {
        let status = expected.split(' ').next().unwrap();
        assert_eq!(ending(&world.await_status(id, status).await), expected, "{id}");
    }
    until("the old events", async || {
        let arrived: BTreeSet<_> =
            receiver.inbox().deliveries.iter().map(|event| event.event_id.clone()).collect();
        undelivered.iter().all(|event| arrived.contains(event["id"].as_str().unwrap()))
    })
    .await;
    // Alice has back what was cancelled, refunded and reversed, and bob has what went on.
    assert_eq!(
        world.json(0, "account show alpha:alice").await["balance_minor"],
        651_800 + 200_000 + 2000 + 2700 + 2500 + 2600
    );

    let settled = accounts(&world).await;
    world.write("paid.csv", Release::stored("paid.csv")).unwrap();
    let old = world.json(0, "status --batch payroll --report old.csv").await;
    assert_eq!((&old["status"], &old["statuses"]["COMPLETED"]), (&json!("finished"), &old["rows"]));
    world.complains(5, &format!("{PAY} again"), "payroll").await;
    // As if the release had left rows unsent, so that the workers go through them all again.
    world.sql("alpha", "UPDATE remit.batch_lanes SET debited = 1").await;
    assert_eq!(world.json(0, &format!("{PAY} payroll")).await["paid_minor"], old["paid_minor"]);
    world.complains(5, &format!("{PAY} again"), "payroll").await;
    world.expect(0, "account fund alpha:alice 10000.00 --id funding").await;
    world.write("accounts.csv", "account,currency,balance\nalpha:co,USD,1000.00\n").unwrap();
    world.expect(0, "account import accounts.csv").await;
    world.expect(0, "reverse reversed").await;
    let (decomposed, composed, spaced) = ("lu\u{31b}o\u{31b}ng", "l\u{1b0}\u{1a1}ng", "zero\u{200b}width");
    for (name, amount) in [(decomposed, 14), (spaced, 15)] {
        world.expect(0, &format!("account show beta:{name}")).await;
        world.expect(0, &format!("transfer alpha:alice beta:{name} {amount} USD --id {name}-1")).await;
    }
    // The other spelling may be answered or refused, and must not pay.
    world.remit(&format!("transfer alpha:alice beta:{decomposed} 14 USD --id {composed}-1")).await;
    assert_eq!(accounts(&world).await, settled);

    world.expect(0, "account fund beta:spender 22.00 --id more").await;
    assert_eq!(ending(&world.json(0, "reverse reversal-failed").await), "COMPENSATED reversed");
    assert_eq!(world.json(0, "reconcile").await["in_flight_minor"], json!({}));
}

#[tokio::test]
async fn a_migration_gives_up_on_a_lock_and_carries_on_after_a_kill() {
    let world = World::idle().await;
    Release::restore(&world).await;
    let mut reader = world.db("alpha").await;
    let read = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM remit.ledger";
    sqlx::raw_sql(read).execute(&mut reader).await.unwrap();
    world.complains(1, "migrate", "holds a lock").await;
    assert_eq!(world.number("alpha", "SELECT max(version) FROM remit.migrations").await, 1);

    // An old snapshot holds up only the building of an index, which is then cut short.
    sqlx::raw_sql("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .execute(&mut reader)
        .await
        .unwrap();
    let mut killed = world.cli("migrate").spawn().unwrap();
    let building = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'virtualxid'";
    until("an index", async || world.number("alpha", &format!("SELECT count(*) {building}")).await == 1)
        .await;
    killed.kill().await.unwrap();
    world.sql("alpha", &format!("SELECT pg_terminate_backend(pid, 60000) {building}")).await;
    let unfinished = "SELECT count(*) FROM pg_index WHERE NOT indisvalid";
    assert_eq!(world.number("alpha", unfinished).await, 1);
    drop(reader);
    join_all((0..2).map(|_| world.expect(0, "migrate"))).await;
    assert_eq!(world.number("alpha", unfinished).await, 0);
    assert_eq!(world.json(0, "reconcile").await["in_flight_minor"], json!({"USD": 274_400}));
}

#[tokio::test]
async fn a_worker_serves_a_newer_schema_that_only_adds_and_erases_nothing() {
    let mut world = World::new().await;
    world.expect(4, &format!("{SEND} --hold 1h")).await;
    let client = world.client(PATIENCE).await.unwrap();
    let traffic = join_all((0..8).map(async |caller| {
        for number in 0..25 {
            let request = between(&format!("{caller}-{number}"), "alpha:alice", "beta:bob", 10);
            assert_eq!(client.transfer(request).await.unwrap().status, Status::Completed);
        }
    }));
    let migration = async {
        until("traffic", async || world.number("alpha", "SELECT count(*) FROM remit.transfers").await > 8)
            .await;
        let add = "DO $$ DECLARE name text; BEGIN
            FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'remit' LOOP
                EXECUTE format('ALTER TABLE remit.%I ADD later text', name); COMMIT;
            END LOOP;
            INSERT INTO remit.migrations (version, description, success, checksum, execution_time)
            VALUES (1000, 'later', true, '', 0); END $$";
        tokio::join!(world.sql("alpha", add), world.sql("beta", add));
    };
    tokio::join!(traffic, migration);
    assert!(!world.worker.as_ref().unwrap().logged().contains("refused a statement"));

    let newer = r#"UPDATE remit.transfers SET later = 'kept', controls = controls || '{"later": "kept"}' WHERE id = 't1'"#;
    world.sql("alpha", newer).await;
    world.start_worker("").await;
    world.expect(0, "migrate").await;
    world.expect(0, "capture t1").await;
    let kept = "SELECT count(*) FROM remit.transfers WHERE later = 'kept' AND controls ->> 'later' = 'kept'";
    assert_eq!(world.number("alpha", kept).await, 1);
    world.ends_with(50, 50).await;
}
