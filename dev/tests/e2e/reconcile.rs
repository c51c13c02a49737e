//! Each kind of break is planted, and `reconcile` must name it.

use futures::future::join_all;

use crate::{
    api_world::ALL,
    books::fields,
    world::{PATIENCE, SEND, World, between},
};

/// As a restore or a superuser would, past the triggers.
pub async fn tamper(world: &World<'_>, ledger: &str, statements: &str) {
    world.sql(ledger, &format!("SET session_replication_role = replica; {statements}")).await;
}

/// Each break as `kind ledger subject`.
async fn breaks(world: &World<'_>, options: &str) -> Vec<String> {
    let lines = world.expect(3, &format!("reconcile --json {options}")).await.json_lines();
    let mut breaks = fields(&lines[..lines.len() - 1], "break ledger subject");
    breaks.sort();
    breaks
}

/// Returns statements that put the ledger back to how it is now.
async fn back_up(world: &World<'_>, ledger: &str) -> String {
    let tables = ["accounts", "journal", "transfers", "slots", "open_transfers"];
    world
        .sql(
            ledger,
            &tables.map(|table| format!("CREATE TABLE public.{table} AS TABLE remit.{table};")).concat(),
        )
        .await;
    tables
        .map(|table| format!("DELETE FROM remit.{table}; INSERT INTO remit.{table} TABLE public.{table};"))
        .concat()
}

#[tokio::test]
async fn a_balance_edited_by_hand_is_named_however_old_its_entries() {
    let world = World::idle().await;
    world.sql("alpha", "UPDATE remit.accounts SET balance_minor = balance_minor + 1").await;
    for options in ["", "--since 0s"] {
        assert_eq!(
            breaks(&world, options).await,
            ["balance_differs alpha alpha:alice", "ledger_unbalanced alpha USD"]
        );
    }
}

#[tokio::test]
async fn a_source_restored_from_an_older_backup_shows_a_credit_with_no_debit() {
    let world = World::new().await;
    let restore = back_up(&world, "alpha").await;
    world.expect(0, SEND).await;
    tamper(&world, "alpha", &restore).await;
    for options in ["", "--since 1h"] {
        assert_eq!(
            breaks(&world, options).await,
            ["clearing_differs alpha beta", "credit_without_debit alpha t1"]
        );
    }
    world.expect(0, "reconcile --since 0s").await;
    // The runbook's cure: the same request debits again, and finds its credit made.
    world.expect(0, SEND).await;
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_target_restored_from_an_older_backup_shows_a_missing_credit() {
    let world = World::new().await;
    let restore = back_up(&world, "beta").await;
    world.expect(0, SEND).await;
    tamper(&world, "beta", &restore).await;
    assert_eq!(breaks(&world, "").await, ["clearing_differs alpha beta", "credit_missing alpha t1"]);
    world.expect(0, "account fund beta:bob 30.00 --id t1-again").await;
    assert_eq!(world.json(3, "trial-balance").await["totals_minor"]["USD"], -3000);
    world.expect(0, "acknowledge t1 --by ann --reason 'funded as t1-again'").await;
    assert_eq!(world.json(0, "status t1").await["decisions"][0]["by"], "ann");
    assert!(
        world.expect(0, "trial-balance --csv").await.stdout.contains("USD,alpha,acknowledged,beta,30.00")
    );
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn a_source_that_has_forgotten_a_reversal_is_named() {
    let world = World::new().await;
    world.expect(0, SEND).await;
    let restore = back_up(&world, "alpha").await;
    world.expect(0, "reverse t1").await;
    tamper(&world, "alpha", &restore).await;
    assert_eq!(breaks(&world, "").await, ["clearing_differs alpha beta", "legs_differ alpha t1"]);
}

#[tokio::test]
async fn legs_that_differ_and_entries_with_no_cause_are_named() {
    let world = World::new().await;
    world.expect(0, SEND).await;
    let inflate =
        "UPDATE remit.slots SET amount_minor = 4000; UPDATE remit.accounts SET balance_minor = 4000;
        UPDATE remit.journal SET amount_minor = 4000, balance_minor = 4000";
    tamper(&world, "beta", inflate).await;
    assert_eq!(breaks(&world, "").await, ["clearing_differs alpha beta", "legs_differ alpha t1"]);
    tamper(&world, "beta", &inflate.replace("4000", "3000")).await;
    world.expect(0, "reconcile").await;
    tamper(&world, "alpha", "UPDATE remit.journal SET reference = 'forged' WHERE kind = 'debit'").await;
    assert_eq!(breaks(&world, "").await, ["journal_differs alpha forged", "journal_differs alpha t1"]);
}

#[tokio::test]
async fn running_balances_reversals_limits_and_the_open_list_are_checked_and_the_breaks_are_kept() {
    let mut world = World::idle().await;
    let [http] = world.serve("", [("finance", ALL)]).await;
    for (code, command) in [
        (0, "account open alpha:fees --currency USD"),
        (0, "account overdraft alpha:alice 50"),
        (0, "transfer alpha:alice beta:bob 30 USD --id t1 --split alpha:fees=3"),
        (0, "reverse t1 --id r1 --amount 3 --split alpha:fees=3"),
        (4, "transfer alpha:alice beta:bob 90 USD --id held --hold 1h --split alpha:fees=1"),
    ] {
        world.expect(code, command).await;
    }
    world.sql("alpha", "ALTER TABLE remit.accounts DROP CONSTRAINT within_overdraft").await;
    let restore = back_up(&world, "alpha").await;
    for (edit, expected) in [
        ("journal SET balance_minor = 1 WHERE number = 2", "running_balance_differs alpha alpha:fees"),
        ("journal SET number = 9 WHERE number = 3", "running_balance_differs alpha alpha:alice"),
        ("accounts SET entries = entries + 1", "running_balance_differs alpha alpha:alice"),
        ("accounts SET overdraft_minor = 0", "overdrawn alpha alpha:alice"),
        ("accounts SET status = 'closed' WHERE id = 'alpha:fees'", "closed_account_owed alpha alpha:fees"),
        ("transfers SET reversed_minor = NULL", "reversals_differ alpha t1"),
        ("transfers SET split_minors = '{200}' WHERE id = 't1'", "reversals_differ alpha t1"),
        ("open_transfers SET in_flight_minor = 1", "open_list_differs alpha held"),
        ("open_transfers SET id = 't1'", "open_list_differs alpha held"),
        ("open_transfers SET id = 't1'", "open_list_differs alpha t1"),
    ] {
        tamper(&world, "alpha", &format!("{restore} UPDATE remit.{edit}")).await;
        let found = breaks(&world, "").await;
        assert!(found.iter().any(|found| found == expected), "{edit}: {found:?}");
    }
    tamper(&world, "alpha", &restore).await;
    // A clean run that does not reach back to them leaves the breaks in view.
    let said = world.expect(0, "reconcile --since 0s").await.stdout;
    assert!(said.contains("left out, and the 1 transfer that") && !said.contains("sound"), "{said}");
    let last = async || http.get("/v1/reconcile").await.unwrap().body;
    assert_eq!(fields(last().await["first_breaks"].as_array().unwrap(), "break"), ["open_list_differs"; 2]);
    assert!(world.expect(0, "reconcile").await.stdout.contains("The books are sound."));
    assert_eq!(last().await["breaks"], 0);
}

#[tokio::test]
async fn a_ledger_left_out_of_the_settings_is_not_taken_on_trust() {
    let mut world = World::new().await;
    world.expect(0, SEND).await;
    world.site.ledgers.pop();
    world.configure("").unwrap();
    assert_eq!(breaks(&world, "").await, ["ledger_unknown alpha beta"]);
}

#[tokio::test]
async fn live_traffic_raises_no_false_alarm() {
    let world = World::new().await;
    world.expect(0, "account fund beta:bob 100.00 --id f1").await;
    world.expect(0, "account open alpha:ann --currency USD").await;
    let client = world.client(PATIENCE).await.unwrap();
    let routes = [
        ("alpha:alice", "beta:bob"),
        ("beta:bob", "alpha:alice"),
        ("alpha:alice", "beta:nobody"),
        ("alpha:alice", "alpha:ann"),
    ];
    let caller = async |caller: usize| {
        for number in 0..usize::MAX {
            let (id, (source, target)) =
                (format!("{caller}-{number}"), routes[(caller + number) % routes.len()]);
            client.transfer(between(&id, source, target, 1)).await.unwrap();
            if caller == 0 {
                world.remit(&format!("reverse {id}")).await;
            }
        }
    };
    let checking = async {
        let mut checked = Vec::new();
        for round in 0..24 {
            world.expect(0, if round % 2 == 0 { "trial-balance" } else { "trial-balance --at 300ms" }).await;
            checked.push(world.json(0, if round % 2 == 0 { "reconcile" } else { "reconcile --since 1s" }).await["transfers"].as_u64());
        }
        assert!(checked[22] > checked[0], "there was no traffic: {checked:?}");
    };
    tokio::select! {
        _ = join_all((0..24).map(caller)) => unreachable!(),
        () = checking => {}
    }
}
