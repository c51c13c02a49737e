//! The worker as a service: starting, stopping, and what it shows of itself.

use std::fs;

use futures::future::join_all;
use nix::sys::signal::Signal;
use remit_dev::{binaries::checkout, proxy::Fault, services::Services};
use remit_domain::Status;
use serde_json::Value;

use crate::world::{PATIENCE, SEND, World, between, request, until};

impl World<'_> {
    /// A worker must refuse to start, and say this.
    pub async fn refuses_worker(&self, message: &str) {
        let mut worker = self.spawn_worker().unwrap();
        until("the worker to exit", async || worker.process.exit_status().is_some()).await;
        assert_eq!(worker.process.exit_status().unwrap().code(), Some(2));
        assert!(worker.logged().contains(message), "{}", worker.logged());
    }
}

#[tokio::test]
async fn on_sigterm_it_finishes_the_step_under_way() {
    let mut world = World::new().await;
    let lock = world.lock_accounts("beta").await;
    world.expect(0, &format!("{SEND} --no-wait")).await;
    world.await_lock_wait("beta").await;
    let mut worker = world.worker.take().unwrap();
    worker.process.signal(Signal::SIGTERM);
    until("it to be unready", async || worker.get("readyz").await.unwrap().0 == 503).await;
    drop(lock);
    until("it to exit", async || worker.process.exit_status().is_some()).await;
    assert!(worker.process.exit_status().unwrap().success(), "{}", worker.logged());
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn it_outlives_temporal_and_a_ledger_being_down_at_start_and_later() {
    let mut services = Services::start(1).await.unwrap();
    let parked = World::on(&services).await.park();
    services.temporal.crash();
    services.postgres[0].crash();
    let worker = parked.0.spawn_worker().unwrap();
    for id in ["t1", "t2"] {
        let is_unready = async || {
            worker.get("readyz").await.ok()
                == Some((503, "ledger alpha: down\nledger beta: down\ntemporal: down\n".into()))
        };
        until("it to say what is down", is_unready).await;
        assert_eq!(worker.get("healthz").await.unwrap().0, 200);
        assert!(worker.get("metrics").await.unwrap().1.contains("remit_temporal_up 0"));
        services.temporal.restart().await.unwrap();
        services.postgres[0].restart().await.unwrap();
        worker.await_ready().await.unwrap();
        let send = SEND.replace("t1", id);
        until("a transfer", async || parked.0.remit(&send).await.code == 0).await;
        services.temporal.crash();
        services.postgres[0].crash();
    }
}

#[tokio::test]
async fn it_refuses_the_wrong_schema_and_a_swapped_or_doubled_url() {
    let mut world = World::idle().await;
    world.sql("beta", "UPDATE remit.migrations SET version = version + 1000").await;
    world.sql("beta", "UPDATE remit.ledger SET served_from = 1000").await;
    world.refuses_worker("newer than this program knows").await;
    world.complains(2, "migrate", "newer than this program knows").await;
    world.sql("beta", "UPDATE remit.migrations SET version = version - 2000").await;
    world.refuses_worker("run `remit migrate`").await;
    world.sql("beta", "DROP SCHEMA remit CASCADE").await;
    world.refuses_worker("has no Remit schema; run `remit migrate`").await;
    world.set_url("beta", world.ledgers[0].1.clone());
    world.refuses_worker("ledger beta points at the database of ledger alpha").await;
    world.complains(2, "migrate", "points at the database of ledger alpha").await;
}

#[tokio::test]
async fn a_ledger_shares_a_database_with_other_tables_and_migrations() {
    let world = World::idle().await;
    let theirs =
        "CREATE TABLE accounts (id int); CREATE TABLE _sqlx_migrations AS SELECT 99::bigint AS version";
    world.sql("beta", &format!("DROP SCHEMA remit CASCADE; {theirs}")).await;
    join_all((0..3).map(|_| world.expect(0, "migrate"))).await;
    assert_eq!(world.number("beta", "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await, 2);
}

#[tokio::test]
async fn its_commits_are_durable_where_the_database_defaults_to_lazy_ones() {
    let mut world = World::idle().await;
    for (ledger, lazy) in [("alpha", "off"), ("beta", "local")] {
        let durable =
            "ALTER TABLE remit.journal ADD CHECK (current_setting('synchronous_commit') = 'on') NOT VALID";
        world
            .sql(
                ledger,
                &format!(
                    "ALTER DATABASE {} SET synchronous_commit = {lazy}; {durable}",
                    world.database(ledger)
                ),
            )
            .await;
    }
    world.start_worker("").await;
    world.expect(0, SEND).await;
    let log = world.worker.as_ref().unwrap().logged();
    assert!(log.contains("synchronous_commit is off") && log.contains("synchronous_commit is local"));
}

#[tokio::test]
async fn it_leaves_a_primary_that_has_become_read_only() {
    let mut world = World::idle().await;
    let read_only = |setting| {
        format!("ALTER DATABASE {} SET default_transaction_read_only = {setting}", world.database("beta"))
    };
    let (on, off) = (read_only("on"), read_only("off"));
    world.sql("alpha", &on).await;
    let worker = world.worker.insert(world.site.spawn_worker().unwrap());
    let unready = Some((503, "ledger alpha: up\nledger beta: down\ntemporal: up\n".into()));
    until("it to say which", async || worker.get("readyz").await.ok() == unready).await;
    assert!(worker.get("metrics").await.unwrap().1.contains("remit_ledger_up{ledger=\"beta\"} 0"));
    world.expect(0, &format!("{SEND} --no-wait")).await;
    let is_refused = |line: &str| line.contains("read-only") && line.contains("Credit");
    until("a refused credit", async || world.worker.as_ref().unwrap().logged().lines().any(is_refused)).await;
    // Sessions that are open stay read-only, so only new connections can succeed.
    world.sql("alpha", &off).await;
    world.await_status("t1", "COMPLETED").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_silent_ledger_takes_neither_the_others_slots_nor_all_connections() {
    let mut world = World::idle().await;
    world.open_accounts([("alpha:ann".into(), 0)]).await.unwrap();
    let beta = world.proxy("beta").await;
    world.start_worker("connections_max = 4").await;
    beta.set(Fault::Stalled);
    let client = world.client(PATIENCE).await.unwrap();
    // More than the worker has slots.
    let stuck = join_all(
        (0..120).map(|number| client.start(between(&number.to_string(), "alpha:alice", "beta:bob", 25))),
    )
    .await;
    until("their debits", async || {
        world.number("alpha", "SELECT count(*) FROM remit.transfers").await == 120
    })
    .await;
    assert_eq!(
        client.transfer_alone(between("t1", "alpha:alice", "alpha:ann", 100)).await.unwrap().status,
        Status::Completed
    );
    let connections = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'remit'";
    assert!(world.number("alpha", connections).await <= 5);
    beta.set(Fault::None);
    for run in stuck {
        assert_eq!(run.unwrap().wait(|_| false).await.unwrap().unwrap().status, Status::Completed);
    }
    world.ends_with(69, 30).await;
}

#[tokio::test]
async fn metrics_and_logs_count_each_transfer_once_and_hold_no_secret() {
    let mut world = World::with("[limits.USD]\nreview_above = \"50.00\"").await;
    let client = world.client(PATIENCE).await.unwrap();
    world.expect(4, "transfer alpha:alice beta:bob 60 USD --id t0").await;
    let first_log = world.worker.as_ref().unwrap().logged();
    world.start_worker("[limits.USD]\nreview_above = \"50.00\"").await;
    world.expect(0, "cancel t0").await;
    for _ in 0..2 {
        client.transfer_alone(request("t1", 30)).await.unwrap();
    }
    world.expect(4, "transfer alpha:alice beta:bob 60 USD --id t2").await;
    let worker = world.worker.as_ref().unwrap();
    let metrics = worker.get("metrics").await.unwrap().1;
    for line in [
        "remit_transfers_total{status=\"COMPLETED\"} 1",
        "remit_compensations_total{reason=\"cancelled\"} 1",
        "remit_reviews_total{reason=\"large_amount\"} 1",
        "remit_reviews_total{reason=\"payout_unknown\"} 0",
        "remit_oldest_moving_transfer_seconds{ledger=\"alpha\"} 0",
        "remit_state_seconds_count{step=\"review\"} 1",
        "remit_attempt_seconds_count{result=\"answered\",step=\"Credit\"} 1",
        "remit_open_reviews{ledger=\"alpha\"} 1",
        "remit_reconciliation_breaks{ledger=\"alpha\"} 0",
        "remit_temporal_up 1",
        "temporal_workflow_completed",
    ] {
        assert!(metrics.contains(line), "{line} is missing");
    }
    let alerts = fs::read_to_string(checkout().join("deploy/alerts.yml")).unwrap();
    for name in
        alerts.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.starts_with("remit_"))
    {
        assert!(metrics.contains(name), "an alert uses {name}, which is not a metric");
    }
    let read = |name| fs::read_to_string(checkout().join(name)).unwrap();
    for (_, alert) in alerts.lines().filter_map(|line| line.split_once("alert: ")) {
        assert!(
            read("docs/runbook.md").contains(alert) && read("deploy/alerts.test.yml").contains(alert),
            "{alert}"
        );
    }
    let log = first_log + &worker.logged();
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|line| line["target"] == "remit::transfers");
    let told: Vec<_> = lines
        .map(|line| {
            format!("{} {}", line["transaction_id"].as_str().unwrap(), line["message"].as_str().unwrap())
        })
        .collect();
    assert_eq!(
        told,
        [
            "t0 transfer.review_opened",
            "t0 transfer.compensated",
            "t1 transfer.completed",
            "t2 transfer.review_opened"
        ]
    );
    assert!(!log.contains(&world.services.postgres[0].password));
}

#[tokio::test]
async fn the_gauge_of_breaks_follows_daily_and_manual_reconciliations() {
    let mut world = World::idle().await;
    world.sql("beta", "UPDATE remit.accounts SET balance_minor = 1").await;
    world.start_worker("").await;
    let worker = world.worker.as_ref().unwrap();
    until("the breaks", async || {
        worker.get("metrics").await.unwrap().1.contains("remit_reconciliation_breaks{ledger=\"alpha\"} 2")
    })
    .await;
    assert!(worker.logged().contains("beta:bob"));

    let shows = async |breaks: u32| {
        let metrics = worker.get("metrics").await.unwrap().1;
        for ledger in ["alpha", "beta"] {
            assert!(
                metrics.contains(&format!("reconciliation_breaks{{ledger=\"{ledger}\"}} {breaks}")),
                "{metrics}"
            );
        }
    };
    world.sql("beta", "UPDATE remit.accounts SET balance_minor = 0").await;
    // It has not looked at all that the broken run looked at.
    world.expect(0, "reconcile --since 1s").await;
    shows(2).await;
    world.expect(0, "reconcile").await;
    shows(0).await;
    world.sql("beta", "UPDATE remit.accounts SET balance_minor = 1").await;
    world.expect(3, "reconcile --since 1s").await;
    shows(2).await;
}

#[tokio::test]
async fn bad_settings_are_refused_without_quoting_a_secret() {
    let world = World::idle().await;
    for (toml, message) in [
        ("[ledgers]\nalpha = \"postgres://u:hunter2@127.0.0.1:port/db\"", "URL that cannot be read"),
        ("[ledgers]\nalpha = postgres://u:hunter2@127.0.0.1/db", "line 2"),
        ("ledgers = \"postgres://u:hunter2@127.0.0.1/db\"", "line 1"),
        ("[limits.USD]\nrefuse_abov = \"1\"", "refuse_abov"),
        ("[limits.USD]\nrefuse_above = 10.5", "expected a string"),
        ("[fraud]\ntask_queue = \"q\"\nurl = \"http://127.0.0.1/hunter2\"", "give one of them"),
        ("[rails.napas]\ntask_queue = \"q\"\nsecret = \"hunter2\"", "takes no secret"),
        ("[fraud]\nurl = \"http://127.0.0.1/hunter2\"\nconcurrency = 0", "out of range"),
        ("", "no ledger is set"),
    ] {
        world.write("bad.toml", toml).unwrap();
        let ran = world.expect(2, "migrate --config bad.toml").await;
        assert!(ran.stderr.contains(message) && !ran.stderr.contains("hunter2"), "{ran:#?}");
    }
    world.configure("[webhook]\nurl = \"http://127.0.0.1:1/hunter2\"\nsecret = \"short\"").unwrap();
    world.refuses_worker("openssl rand").await;
    world.configure("[rails.napas]\nurl = \"http://127.0.0.1:1/hunter2\"").unwrap();
    world.refuses_worker("the rail napas's secret").await;
}
