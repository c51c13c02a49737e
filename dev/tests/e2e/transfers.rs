//! One transfer: its endings, its id, and what other clients send.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::world::{PATIENCE, SEND, World, ending, request, until};

const EXECUTE: &str =
    "workflow execute --type MoneyTransfer --task-queue remit --output json --command-timeout 60s";

#[tokio::test]
async fn a_plain_transfer_is_two_activities_and_nothing_else() {
    let world = World::new().await;
    let ran = world.expect(0, &format!("{SEND} --json")).await;
    assert_eq!(ran.json()["executed_steps"], json!(["debit", "credit"]));
    assert!(ran.stderr.contains("/workflows/transfer-t1"));
    assert_eq!(world.result("transfer-t1").await["result"], ran.json());
    assert_eq!(world.json(0, "status t1").await, ran.json());
    let history = world.history("transfer-t1").await;
    let kinds = history.iter().map(|event| event["eventType"].as_str().unwrap());
    let others: Vec<_> = kinds
        .filter(|kind| !kind.contains("WORKFLOW_TASK") && !kind.contains("WORKFLOW_EXECUTION"))
        .collect();
    assert_eq!(
        others,
        ["SCHEDULED", "STARTED", "COMPLETED"]
            .repeat(2)
            .iter()
            .map(|stage| format!("EVENT_TYPE_ACTIVITY_TASK_{stage}"))
            .collect::<Vec<_>>()
    );
    world.replays("completed", "transfer-t1").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn one_id_moves_money_once_however_often_it_is_sent() {
    let world = World::new().await;
    for ran in join_all((0..20).map(|_| world.remit(SEND))).await {
        assert_eq!(ran.code, 0, "{ran:#?}");
    }
    let first = world.json(0, SEND).await;
    world.workflow("delete", "transfer-t1", "").await;
    until("the deletion", async || {
        world.temporal("workflow describe --workflow-id transfer-t1").await.code != 0
    })
    .await;
    assert_eq!(world.json(0, "status t1").await, first);
    assert_eq!(world.json(0, SEND).await, first);
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_changed_field_is_a_conflict_while_running_and_after() {
    let world = World::new().await;
    world.expect(4, &format!("{SEND} --hold 1h")).await;
    world
        .complains(
            5,
            "transfer alpha:alice beta:bob 40.00 USD --id t1 --hold 1h",
            "amount \"30.00 USD\", not \"40.00 USD\"",
        )
        .await;
    // With no ledger to look in, the running workflow tells, and later a new run's debit.
    let conflicts = async |command: &str, field: &str| {
        let ran = world.remit_without_ledgers(command).await;
        assert!(ran.code == 5 && ran.stderr.contains(field), "{ran:#?}");
    };
    conflicts(SEND, "hold_seconds").await;
    world.expect(0, "capture t1").await;
    world.result("transfer-t1").await;
    conflicts(&format!("{SEND} --hold 1h --memo again"), "memo").await;
    assert_eq!(world.failure("transfer-t1").await["applicationFailureInfo"]["type"], "id_conflict");
    world.replays("conflict", "transfer-t1").await;
    world
        .complains(
            5,
            "transfer alpha:alice beta:carol 30.00 USD --id t1 --hold 1h --no-wait",
            "target_account_id",
        )
        .await;
    // An id belongs to its ledger, so beta's use of it changes nothing for alpha.
    world.expect(3, "transfer beta:bob alpha:alice 31.00 USD --id t1").await;
    assert_eq!(ending(&world.json(0, &format!("{SEND} --hold 1h")).await), "COMPLETED");
    world.complains(2, "status t1", "alpha:t1 or beta:t1").await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn of_two_requests_sent_at_once_under_one_id_the_first_applies() {
    let world = World::new().await;
    for (id, first, second) in [("t1", 10, 20), ("t2", 20, 10)] {
        let send = |dollars| format!("transfer alpha:alice beta:bob {dollars} USD --id {id}");
        let (lock, bob) = (world.lock_accounts("alpha").await, world.balances().await.1);
        world.expect(0, &format!("{} --no-wait", send(first))).await;
        world.complains(5, &format!("{} --wait 1s", send(second)), "its debit has not answered").await;
        drop(lock);
        world.await_status(id, "COMPLETED").await;
        world.complains(5, &send(second), "already used").await;
        world.ends_with(100 - bob - first, bob + first).await;
    }
}

#[tokio::test]
async fn a_refused_id_stays_refused() {
    let world = World::new().await;
    let too_much = "transfer alpha:alice beta:bob 150.00 USD --id t1";
    assert_eq!(ending(&world.json(3, too_much).await), "FAILED insufficient_funds");
    world.replays("refused", "transfer-t1").await;
    world.expect(0, "account fund alpha:alice 100.00 --id f2").await;
    assert_eq!(ending(&world.json(3, too_much).await), "FAILED insufficient_funds");
    world.ends_with(200, 0).await;
}

#[tokio::test]
async fn a_refused_credit_is_refunded_and_reported_as_that_everywhere() {
    let world = World::new().await;
    world.expect(0, "account close beta:bob").await;
    let state = world.json(3, SEND).await;
    assert_eq!(
        (ending(&state).as_str(), &state["compensated"]),
        ("COMPENSATED account_closed", &json!(true))
    );
    assert_eq!(state["executed_steps"], json!(["debit", "refund"]));
    let failure = &world.failure("transfer-t1").await["applicationFailureInfo"];
    assert_eq!(failure["type"], "account_closed");
    let client = world.client(PATIENCE).await.unwrap();
    let run = client.latest_run(None, &"t1".parse().unwrap()).await.unwrap().unwrap();
    assert_eq!(json!(run.wait(|_| false).await.unwrap()), state, "the failure's details are the state");
    assert_eq!(world.json(0, "status t1").await, state);
    world.replays("refunded", "transfer-t1").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn bad_amounts_currencies_and_accounts_are_refused_clearly() {
    let world = World::new().await;
    for (rest, message) in [
        ("beta:bob 0 USD", "not above zero"),
        ("beta:bob -5 USD", "negative"),
        ("beta:bob 1.005 USD", "too precise"),
        ("beta:bob 1,000 USD", "not a plain number"),
        ("beta:bob 99999999999999999999 USD", "above the largest amount"),
        ("beta:bob 1 DOLLARS", "ISO 4217"),
        ("alpha:alice 1 USD", "both the source and the target"),
    ] {
        world.complains(2, &format!("transfer alpha:alice {rest}"), message).await;
    }
    world.complains(2, "transfer gamma:alice beta:bob 1 USD", "REMIT_LEDGER_GAMMA").await;
    world.expect(0, "account open beta:euros --currency EUR").await;
    for (arguments, expected) in [
        ("alpha:alice beta:bob 1 EUR", "FAILED currency_mismatch"),
        ("alpha:nobody beta:bob 1 USD", "FAILED unknown_account"),
        ("alpha:alice gamma:bob 1 USD", "FAILED unknown_ledger"),
        ("alpha:alice beta:euros 1 USD", "COMPENSATED currency_mismatch"),
        ("alpha:alice beta:nobody 1 USD", "COMPENSATED unknown_account"),
    ] {
        assert_eq!(ending(&world.json(3, &format!("transfer {arguments}")).await), expected);
    }
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn any_client_can_send_plain_json_and_a_malformed_input_fails_the_run() {
    let world = World::new().await;
    let good = json!(request("t1", 30));
    let with = |field: &str, value: Value| {
        let mut input = good.clone();
        input[field] = value;
        format!("--input '{input}'")
    };
    let amount = |amount: Value| with("amount", json!({"amount": amount, "currency": "USD"}));
    for input in [
        String::new(),
        "--input 7".into(),
        format!("--input '{good}' --input '{good}'"),
        amount(json!(0)),
        amount(json!(-1)),
        amount(json!(12.5)),
        amount(json!("1250")),
        amount(json!(u64::MAX)),
        with("amount", json!({"amount": 1, "currency": "XXX"})),
        with("hold_second", json!(60)),
        with("memo", json!("a\u{0}b")),
    ] {
        let ran = world.temporal(&format!("{EXECUTE} --workflow-id transfer-t1 {input}")).await;
        assert!(ran.stdout.contains(r#""type": "invalid_request""#), "{input}: {ran:#?}");
    }
    world.replays("invalid", "transfer-t1").await;
    world
        .workflow(
            "start",
            "transfer-t1",
            &format!("--type MoneyTransfer --task-queue remit --input '{good}'"),
        )
        .await;
    assert_eq!(world.result("transfer-t1").await["result"]["status"], "COMPLETED");
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn an_idempotency_key_is_the_id_and_the_label_is_not_compared() {
    let world = World::new().await;
    let client = world.client(PATIENCE).await.unwrap();
    for label in ["first", "second"] {
        let keyed = remit_domain::Request { idempotency_key: "key".parse().ok(), ..request(label, 30) };
        assert_eq!(&*client.transfer_alone(keyed).await.unwrap().transaction_id, "key");
    }
    assert_eq!(world.json(0, "status key").await["request"]["transaction_id"], "first");
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn with_no_worker_a_transfer_is_pending_under_the_id_that_was_printed() {
    let mut world = World::idle().await;
    let ran = world.expect(4, "transfer alpha:alice beta:bob 30.00 USD --json").await;
    let id = ran.json()["transaction_id"].as_str().unwrap().to_owned();
    assert!(
        ran.stderr.starts_with(&format!("Transfer {id}")) && ran.stderr.contains("No worker"),
        "{ran:#?}"
    );
    assert_eq!(world.json(0, &format!("status {id}")).await["current_step"], "debit");
    world.start_worker("").await;
    world.await_status(&id, "COMPLETED").await;
    world.expect(4, "transfer alpha:alice beta:bob 1 USD --id t2 --hold 1h").await;
    world.worker = None;
    let again = format!("transfer alpha:alice beta:bob 30.00 USD --id {id} --no-wait");
    assert_eq!(world.json(0, &again).await["status"], "COMPLETED");
    assert_eq!(world.expect(0, "recover --wait 1s --json").await.json_lines()[0]["current_step"], "hold");
    assert_eq!(world.balances().await, (69, 30));
}

#[tokio::test]
async fn with_no_server_the_error_says_how_to_start_one() {
    let mut world = World::idle().await;
    world.site.temporal_address = format!("127.0.0.1:{}", remit_dev::process::free_port());
    world.complains(1, SEND, "temporal server start-dev").await;
}

#[tokio::test]
async fn database_url_alone_is_one_ledger_whose_accounts_need_no_prefix() {
    let mut world = World::idle().await;
    let (server, database) = (&world.services.postgres[0], world.database("main"));
    server.create_database(&database).await.unwrap();
    world.site.ledgers.clear();
    world.configure("").unwrap();
    let remit = async |arguments: &str| {
        let output = world.cli(arguments).env("DATABASE_URL", server.url(&database)).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        remit_dev::site::Ran::from(output)
    };
    remit("migrate").await;
    let mut worker = world.command(&remit_dev::binaries::binaries().worker);
    worker.env("DATABASE_URL", server.url(&database));
    let worker = remit_dev::site::Worker::spawn(worker, world.folder.path()).unwrap();
    worker.await_ready().await.unwrap();
    world.write("accounts.csv", "account,currency,balance\nann,VND,50000\nben,VND,0\n").unwrap();
    remit("account import accounts.csv").await;
    remit("transfer ann ben 20000 VND").await;
    assert_eq!(remit("account show ben --json").await.json()["balance_minor"], 20000);
    remit("reconcile").await;
}

#[tokio::test]
async fn a_dry_run_foretells_the_ending_and_writes_nothing() {
    let world = World::with("[limits.USD]\nreview_above = \"50.00\"").await;
    for (code, rest, expected) in [
        (0, "beta:bob 30.00", "COMPLETED"),
        (0, "beta:bob 60.00", "MANUAL_REVIEW"),
        (3, "beta:bob 500.00", "FAILED insufficient_funds"),
        (3, "beta:nobody 1.00", "COMPENSATED unknown_account"),
    ] {
        assert_eq!(
            ending(&world.json(code, &format!("transfer alpha:alice {rest} USD --id t1 --dry-run")).await),
            expected
        );
    }
    assert_eq!(world.number("alpha", "SELECT count(*) FROM remit.transfers").await, 0);
    world.expect(4, &format!("{SEND} --hold 1h")).await;
    let held = world.json(0, "status t1").await;
    assert_eq!(world.json(0, "cancel t1 --dry-run").await["next_step"], "fence");
    assert_eq!(world.json(0, "capture t1 --dry-run").await["next_step"], "credit");
    assert_eq!(world.json(0, "recover --dry-run").await["open"], 1);
    assert_eq!(world.json(0, "status t1").await, held);
}

#[tokio::test]
async fn users_text_stays_text_in_the_ui_and_long_text_fits_its_summary() {
    let world = World::new().await;
    let name = format!("[x](y)<b>{}", "*\"".repeat(59));
    world.expect(0, &format!("account open 'beta:{name}' --currency USD")).await;
    world.expect(0, &format!("transfer alpha:alice 'beta:{name}' 30.00 USD --id t1")).await;
    let run = world
        .temporal_client()
        .await
        .unwrap()
        .get_workflow_handle::<temporalio_client::UntypedWorkflow>("transfer-t1");
    let description = run.describe(Default::default()).await.unwrap();
    assert!(
        description
            .static_summary()
            .unwrap()
            .starts_with(r#"30.00 USD alpha:alice → beta:\[x\](y)\<b\>\*"\*"#)
    );
}

#[tokio::test]
async fn completions_name_the_commands() {
    let output = std::process::Command::new(&remit_dev::binaries::binaries().remit)
        .args(["completions", "bash"])
        .output();
    assert!(String::from_utf8(output.unwrap().stdout).unwrap().contains("reconcile"));
}
