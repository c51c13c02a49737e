//! `remit status` and `remit list`

use remit_dev::proxy::Fault;

use crate::world::{SEND, World};

#[tokio::test]
async fn status_needs_no_worker_and_gives_the_timeline_and_the_next_action() {
    let mut world = World::new().await;
    world.expect(4, &format!("{SEND} --hold 1h --memo 'order 7'")).await;
    world.worker = None;
    let shown = world.expect(0, "status alpha:t1").await.stdout;
    for part in [
        "has left alpha:alice and is held",
        "order 7",
        "debited alpha:alice",
        "the hold will expire",
        "remit capture alpha:t1",
    ] {
        assert!(shown.contains(part), "{shown}");
    }
    world.complains(2, "status t2", "has no row").await;
}

#[tokio::test]
async fn temporal_alone_is_not_trusted_for_a_closed_run() {
    let world = World::new().await;
    world.expect(0, SEND).await;
    world.expect(0, "reverse t1").await;
    let ran = world.remit_without_ledgers("status t1").await;
    assert!(ran.code == 1 && ran.stdout.is_empty() && ran.stderr.contains("REMIT_LEDGER_ALPHA"), "{ran:#?}");
}

#[tokio::test]
async fn list_filters_and_pages_across_ledgers() {
    let world = World::new().await;
    world
        .write("pay.csv", format!("from,to,amount,currency\n{}", "alpha:alice,beta:bob,1,USD\n".repeat(7)))
        .unwrap();
    world.expect(0, "batch pay.csv --id b1 --yes").await;
    world.expect(0, "transfer beta:bob alpha:alice 1 USD --id back").await;
    world.expect(3, "transfer alpha:alice beta:nobody 1 USD --id refunded").await;
    world.expect(4, "transfer alpha:alice beta:bob 1 USD --id held --hold 1h").await;
    let ids = async |options: &str| -> Vec<String> {
        let lines = world.expect(0, &format!("list --json {options}")).await.json_lines();
        lines.iter().map(|line| line["transaction_id"].as_str().unwrap().into()).collect()
    };
    let all = ids("").await;
    assert_eq!((all.len(), &all[..3]), (10, &["held", "refunded", "back"].map(String::from)[..]));
    let mut paged = ids("--limit 4").await;
    while let page @ [_, ..] = &ids(&format!("--limit 4 --after {}", paged.last().unwrap())).await[..] {
        paged.extend_from_slice(page);
    }
    assert_eq!(paged, all);
    assert_eq!(ids("--open").await, ["held"]);
    assert_eq!(ids("--status compensated,pending").await, ["held", "refunded"]);
    assert_eq!(ids("--account beta:nobody").await, ["refunded"]);
    assert_eq!(ids("--account beta:bob --status completed").await, all[2..]);
    assert_eq!(ids("--batch b1 --since 1h").await, all[3..]);
    assert!(ids("--older-than 1h").await.is_empty());
    world.complains(0, "list --limit 1", "--after alpha:held").await;
}

#[tokio::test]
async fn a_name_is_never_guessed_or_misread() {
    let mut world = World::idle().await;
    let beta = world.proxy("beta").await;
    world.start_worker("[rails.napas]\ntask_queue = 'bank'").await;
    world.expect(0, "account fund alpha:alice 1 --id f1").await;
    world.complains(2, "status f1", "a funding of alpha:alice with 1.00 USD").await;
    world.write("pay.csv", "from,to,amount,currency\nalpha:alice,beta:bob,1,USD\n").unwrap();
    world.expect(0, "batch pay.csv --id jan --yes").await;
    world.complains(2, "status jan", "remit status --batch jan").await;
    world.complains(2, "transfer napas:1 beta:bob 1 USD", "can only be paid").await;
    world.complains(2, "account statement alpha:alice --since 1h --until 2h", "is empty").await;
    world.complains(2, "status t1 --\u{9b}2J\u{202e}", "\\u{202e}").await;

    world.expect(4, &format!("{SEND} --hold 1h")).await;
    beta.set(Fault::Down);
    world.complains(1, "capture t1", "name it as alpha:t1").await;
    beta.set(Fault::None);
    assert_eq!(world.json(0, "status t1").await["current_step"], "hold");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let exit = world.cli("status t2").stderr(writer).status().await.unwrap();
    assert_eq!(exit.code(), Some(2));
}
