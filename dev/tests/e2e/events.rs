//! The outbox and its relay.

use remit_dev::receiver::{Mood, Receiver, SECRET};

use crate::world::{SEND, World, until};

/// Waits for the outbox to empty, and returns each delivery as `id type status`.
async fn delivered(world: &World<'_>, receiver: &Receiver) -> Vec<String> {
    until("an empty outbox", async || world.number("alpha", "SELECT count(*) FROM remit.events").await == 0)
        .await;
    let mut all: Vec<_> = receiver
        .inbox()
        .deliveries
        .iter()
        .map(|d| format!("{} {} {}", d.transaction_id, d.kind, d.status))
        .collect();
    all.sort();
    all
}

#[tokio::test]
async fn each_ending_and_review_is_delivered_once_by_two_workers() {
    let receiver = Receiver::start().await.unwrap();
    let world = World::with(&format!(
        "{}[limits.USD]\nreview_above = \"50.00\"\n[review]\nwithin = \"1s\"",
        receiver.settings()
    ))
    .await;
    let _second = world.site.worker().await.unwrap();
    world.expect(0, SEND).await;
    world.expect(0, SEND).await;
    world.expect(3, "transfer alpha:alice beta:bob 500 USD --id t2").await;
    world.expect(3, "transfer alpha:alice beta:nobody 1 USD --id t3").await;
    world.expect(4, "transfer alpha:alice beta:bob 60 USD --id t4").await;
    until("the review to be overdue", async || world.json(0, "status t4").await["review"]["overdue"] == true)
        .await;
    world.expect(0, "cancel t4").await;
    world.replays("review-overdue", "transfer-t4").await;
    world.expect(0, "account freeze beta:bob").await;
    world.expect(3, "reverse t1").await;
    let expected = [
        "t1 transfer.completed COMPLETED",
        "t1 transfer.reversal_failed COMPLETED",
        "t2 transfer.failed FAILED",
        "t3 transfer.compensated COMPENSATED",
        "t4 transfer.compensated COMPENSATED",
        "t4 transfer.review_opened MANUAL_REVIEW",
        "t4 transfer.review_overdue MANUAL_REVIEW",
    ];
    assert_eq!(delivered(&world, &receiver).await, expected);
}

#[tokio::test]
async fn with_no_webhook_nothing_piles_up() {
    let world = World::new().await;
    world.expect(0, SEND).await;
    assert_eq!(world.number("alpha", "SELECT count(*) FROM remit.events").await, 0);
}

#[tokio::test]
async fn an_ending_made_by_an_operator_with_no_webhook_setting_is_delivered() {
    let receiver = Receiver::start().await.unwrap();
    let world = World::with(&format!("{}[rails.napas]\ntask_queue = \"nobody\"", receiver.settings())).await;
    world.configure("").unwrap();
    world.expect(0, "transfer alpha:alice napas:1 30 USD --id t1 --no-wait").await;
    world.await_state("t1", "current_step", "fence_payout").await;
    world.expect(0, "resolve t1 --paid --reference FT1").await;
    assert_eq!(delivered(&world, &receiver).await, ["t1 transfer.completed COMPLETED"]);
}

#[tokio::test]
async fn a_dead_endpoint_stops_no_transfer_and_its_events_can_be_sent_again() {
    let receiver = Receiver::start().await.unwrap();
    receiver.inbox().mood = Mood::Refuses;
    let world = World::with(&receiver.settings()).await;
    world.expect(0, SEND).await;
    until("a failed attempt", async || {
        world.json(0, "events").await["last_error"].as_str().is_some_and(|error| error.contains("503"))
    })
    .await;
    let id = world.json(0, "events").await["id"].clone();
    world.sql("alpha", "UPDATE remit.events SET due_at = now() + interval '1 hour', attempts = 40").await;
    receiver.inbox().mood = Mood::Accepts;
    world.expect(0, "events --resend").await;
    assert_eq!(delivered(&world, &receiver).await.len(), 1);
    assert_eq!(id, receiver.inbox().deliveries[0].event_id);
}

#[tokio::test]
async fn a_relay_killed_between_sending_and_marking_repeats_the_same_event() {
    let receiver = Receiver::start().await.unwrap();
    receiver.inbox().mood = Mood::Hangs;
    let mut world = World::with(&receiver.settings()).await;
    world.expect(0, SEND).await;
    until("the first delivery", async || receiver.inbox().deliveries.len() == 1).await;
    receiver.inbox().mood = Mood::Accepts;
    world.expect(0, &SEND.replace("t1", "t2")).await;
    until("the next to overtake it", async || {
        world.number("alpha", "SELECT count(*) FROM remit.events").await == 1
    })
    .await;
    world.start_worker(&receiver.settings()).await;
    world.sql("alpha", "UPDATE remit.events SET due_at = due_at - interval '30 seconds'").await;
    assert_eq!(delivered(&world, &receiver).await.len(), 3);
    let deliveries = &receiver.inbox().deliveries;
    assert_eq!(deliveries.iter().filter(|delivery| **delivery == deliveries[0]).count(), 2);
}

#[tokio::test]
async fn an_endpoint_can_pause_or_end_deliveries_and_either_of_two_secrets_verifies() {
    let (receiver, mut world) = (Receiver::start().await.unwrap(), World::idle().await);
    world.write("secrets", format!("{}\n{SECRET}\n", "A".repeat(44))).unwrap();
    let settings =
        receiver.settings().replace(&format!("secret = \"{SECRET}\""), "secret_file = \"secrets\"");
    world.start_worker(&settings).await;
    let add = |count: u32| {
        format!(
            r#"INSERT INTO remit.events (created_at, due_at, kind, transfer, state, attempts)
            SELECT now(), now(), 'transfer.failed', 't0', '{{"transaction_id": "t0", "status": "FAILED"}}', 20
            FROM generate_series(1, {count})"#
        )
    };
    let count = async |which: &str| {
        world.number("alpha", &format!("SELECT count(*) FROM remit.events WHERE {which}")).await
    };

    receiver.inbox().mood = Mood::Refuses;
    world.sql("alpha", &add(20)).await;
    until("their attempts", async || count("attempts = 21").await == 20).await;
    assert_eq!(count("due_at - created_at BETWEEN '30 minutes' AND '64 minutes'").await, 20);
    let spread = "SELECT extract(epoch FROM max(due_at) - min(due_at))::bigint FROM remit.events";
    assert!(world.number("alpha", spread).await > 300, "there is no jitter");
    world.sql("alpha", "DELETE FROM remit.events").await;

    let (ledgers, url) = (world.open_ledgers(1, Default::default()), settings.split('"').nth(1).unwrap());
    let alpha = ledgers.iter().next().unwrap();
    for (mood, pause) in [
        (Mood::Answers(429, "7200"), "BETWEEN now() + '110 minutes' AND now() + '2 hours'"),
        (
            Mood::Answers(503, "Fri, 01 Jan 2100 00:00:00 GMT"),
            "BETWEEN now() + '23 hours' AND now() + '24 hours'",
        ),
        (Mood::Answers(410, ""), "= 'infinity'"),
    ] {
        receiver.inbox().mood = mood;
        world.sql("alpha", &add(1)).await;
        let paused = format!("SELECT count(*) FROM remit.ledger WHERE paused_until {pause}");
        until("a pause", async || world.number("alpha", &paused).await == 1).await;
        receiver.inbox().mood = Mood::Accepts;
        world.sql("alpha", &add(1)).await;
        assert!(alpha.claim_events(url, 10, Default::default()).await.unwrap().is_empty());
        assert!(!alpha.claim_events("another", 10, Default::default()).await.unwrap().is_empty());
        assert_eq!(count("true").await, 2);
        world.expect(0, "events --resend").await;
        delivered(&world, &receiver).await;
    }
    assert_eq!(receiver.inbox().deliveries.len(), 6);
}

#[tokio::test]
async fn a_late_commit_is_not_skipped() {
    let receiver = Receiver::start().await.unwrap();
    let world = World::with(&receiver.settings()).await;
    let mut late = world.db("alpha").await;
    let insert = r#"BEGIN; INSERT INTO remit.events (created_at, due_at, kind, transfer, state)
        VALUES (now(), now(), 'transfer.failed', 't0', '{"transaction_id": "t0", "status": "FAILED"}')"#;
    sqlx::raw_sql(insert).execute(&mut late).await.unwrap();
    world.expect(0, SEND).await;
    assert_eq!(delivered(&world, &receiver).await.len(), 1);
    sqlx::raw_sql("COMMIT").execute(&mut late).await.unwrap();
    assert_eq!(
        delivered(&world, &receiver).await,
        ["t0 transfer.failed FAILED", "t1 transfer.completed COMPLETED"]
    );
}

#[tokio::test]
async fn an_ending_and_its_event_share_one_commit() {
    let receiver = Receiver::start().await.unwrap();
    let world = World::with(&receiver.settings()).await;
    world.sql("alpha", "ALTER TABLE remit.events ADD CONSTRAINT broken CHECK (false) NOT VALID").await;
    world.expect(0, "transfer alpha:alice beta:nobody 30 USD --id t1 --no-wait").await;
    until("a failed refund", async || world.worker.as_ref().unwrap().logged().contains("broken")).await;
    assert_eq!(world.balances().await, (70, 0));
    world.sql("alpha", "ALTER TABLE remit.events DROP CONSTRAINT broken").await;
    world.await_status("t1", "COMPENSATED").await;
    assert_eq!(delivered(&world, &receiver).await, ["t1 transfer.compensated COMPENSATED"]);
}
