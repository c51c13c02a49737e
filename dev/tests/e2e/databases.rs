//! Databases that are wrongly named, wrongly made, locked or cut off from their standby.

use futures::future::join_all;
use nix::sys::signal::Signal;
use remit_dev::{process::Process, services::Services};
use remit_domain::{Policy, Status};
use remit_ledger::Cause;
use tokio::time::timeout;

use crate::world::{PATIENCE, World, between, until};

#[tokio::test]
async fn a_url_means_what_libpq_means_or_is_refused_and_its_password_is_never_printed() {
    let mut world = World::idle().await;
    let url = world.ledgers[1].1.clone();
    for (rest, message) in [
        ("?ssl_mode=verify-full", "\"ssl_mode\" is not among"),
        ("?sslmode=verify_full", "give sslmode"),
        ("?sslmode=allow", "give sslmode"),
        ("?sslrootcert=remit.toml", "add sslmode=verify-full"),
        ("?sslmode=require&sslrootcert=missing.crt", "names no file"),
        ("?channel_binding=require", "channel_binding"),
        ("?connect_timeout=soon", "connect_timeout"),
        ("?host=127.0.0.1,127.0.0.1", "one host"),
        ("&password=hunter2", "percent-encode"),
        (";password=hunter2", "percent-encode"),
        ("?user=remit?password=hunter2", "percent-encode"),
        ("?password=a&hunter2=b", "one of its parameters"),
        ("?password=a#hunter2", "percent-encode"),
    ] {
        world.set_url("beta", format!("{url}{rest}"));
        let ran = world.expect(2, "account show beta:bob").await;
        assert!(ran.stderr.contains(message) && !ran.stderr.contains("hunter2"), "{rest}: {ran:#?}");
    }
    world.set_url("beta", url.clone());
    let misspelt = world.cli("account show beta:bob").env("PGSSLMODE", "required").output().await.unwrap();
    assert_eq!(misspelt.status.code(), Some(2));

    world.sql("beta", "CREATE ROLE \"a+b\" SUPERUSER LOGIN PASSWORD 'c+d'").await;
    world.set_url("beta", format!("{url}?user=a+b&password=c+d&connect_timeout=30&gssencmode=disable"));
    world.expect(0, "account show beta:bob").await;
}

#[tokio::test]
async fn a_ledger_that_is_not_utf8_is_refused_with_the_way_to_convert_it() {
    let mut world = World::idle().await;
    let latin = world.database("latin");
    world.sql("beta", &format!("CREATE DATABASE {latin} ENCODING LATIN1 TEMPLATE template0")).await;
    world.set_url("beta", world.services.postgres[0].url(&latin));
    world.complains(2, "migrate", "pg_dump --encoding=UTF8").await;
    world.refuses_worker("has the encoding LATIN1").await;
    assert_eq!(world.number("latin", "SELECT count(*) FROM pg_namespace WHERE nspname = 'remit'").await, 0);
}

#[tokio::test]
async fn a_locked_account_holds_up_only_its_own_transfers() {
    let mut world = World::idle().await;
    world.open_accounts([("alpha:ann".into(), 10)]).await.unwrap();
    world.start_worker("connections_max = 4").await;
    let mut lock = world.db("alpha").await;
    let hold = "BEGIN; SELECT FROM remit.accounts WHERE id = 'alpha:alice' FOR UPDATE";
    sqlx::raw_sql(hold).execute(&mut lock).await.unwrap();
    let client = world.client(PATIENCE).await.unwrap();
    let send = |number: usize| client.start(between(&number.to_string(), "alpha:alice", "beta:bob", 50));
    let waiting = join_all((0..60).map(send)).await;
    world.await_lock_wait("alpha").await;
    let worker = world.worker.as_ref().unwrap();
    for number in 0..5 {
        let other = between(&format!("ann-{number}"), "alpha:ann", "beta:bob", 100);
        assert_eq!(client.transfer_alone(other).await.unwrap().status, Status::Completed);
        assert_eq!(worker.get("readyz").await.unwrap().0, 200);
    }
    assert!(!worker.logged().contains("tried again"), "the ledger was taken for down");
    drop(lock);
    for run in waiting {
        assert_eq!(run.unwrap().wait(|_| false).await.unwrap().unwrap().status, Status::Completed);
    }
    world.ends_with(70, 35).await;
}

#[tokio::test]
async fn commits_that_wait_for_a_lost_standby_neither_pile_up_nor_count_as_made() {
    let services = Services::start(1).await.unwrap();
    let (world, server) = (World::on(&services).await, &services.postgres[0]);
    let ledgers = world.open_ledgers(3, Policy::default());
    let alpha = ledgers.iter().next().unwrap();
    world.sql("alpha", "ALTER SYSTEM SET synchronous_standby_names = '*'").await;
    world.sql("alpha", "SELECT pg_reload_conf()").await;
    let is_lost = async || alpha.health().await.is_err_and(|error| matches!(error.cause, Cause::StandbyLost));
    until("the standby to be missed", is_lost).await;

    let mut standby = server.command(services.programs.path("pg_receivewal").unwrap()).unwrap();
    standby.args(["--synchronous", "--directory=.", "--dbname", &server.url("postgres")]);
    let mut standby =
        Process::spawn(&mut standby, &world.folder.join("standby.log"), Signal::SIGKILL).unwrap();
    until("the standby", async || alpha.health().await.is_ok()).await;
    let open = async |name: &str| {
        alpha.open_account(&format!("alpha:{name}").parse().unwrap(), "USD".parse().unwrap()).await
    };
    assert!(open("first").await.is_ok());

    standby.signal(Signal::SIGSTOP);
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let names = ["a", "b", "c"];
    tokio::select! {
        _ = join_all(names.map(open)) => panic!("they ended without the standby"),
        () = until("their commits to wait", is_lost) => {}
    }
    for name in ["a", "b", "c", "d"] {
        let refused = timeout(PATIENCE, open(name)).await.unwrap().unwrap_err();
        std::assert_matches!(refused.cause, Cause::StandbyLost);
    }
    assert!((1..=3).contains(&world.number("alpha", waiting).await));

    standby.signal(Signal::SIGCONT);
    until("the repeat", async || open("a").await.is_ok()).await;
}
