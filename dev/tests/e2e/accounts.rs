//! `remit account`

use serde_json::json;

use crate::world::{SEND, World, ending};

#[tokio::test]
async fn opening_and_funding_are_safe_to_repeat() {
    let world = World::idle().await;
    world.expect(0, "account open alpha:alice --currency usd").await;
    world.complains(2, "account open alpha:alice --currency EUR", "holds USD").await;
    for _ in 0..2 {
        assert_eq!(world.json(0, "account fund alpha:alice 5.00 --id f1").await["balance_minor"], 10500);
    }
    world.complains(5, "account fund alpha:alice 6.00 --id f1", "amount").await;
    world.complains(2, "account fund alpha:alice -5 --id f2", "negative").await;
    world.complains(2, "account fund alpha:nobody 5 --id f2", "does not exist").await;
    world.complains(2, "account show alice", "one of alpha, beta").await;
    let listed = world.expect(0, "account list --json").await.json_lines();
    let balances: Vec<_> =
        listed.iter().map(|line| json!([line["account"], line["balance_minor"]])).collect();
    assert_eq!(balances, [json!(["alpha:alice", 10500]), json!(["beta:bob", 0])]);
    world.expect(0, "migrate").await;
    world.ends_with(105, 0).await;
}

#[tokio::test]
async fn a_frozen_account_takes_only_refunds_and_one_with_money_in_flight_cannot_close() {
    let world = World::new().await;
    world.complains(2, "account close alpha:alice", "still holds money").await;
    world.expect(4, "transfer alpha:alice beta:bob 100.00 USD --id all --hold 1h").await;
    world.complains(2, "account close alpha:alice", "in flight").await;
    let frozen = world.json(0, "account freeze alpha:alice --by dana --reason 'court order'").await;
    assert_eq!(
        (&frozen["decisions"][0]["by"], &frozen["decisions"][0]["why"]),
        (&json!("dana"), &json!("court order"))
    );
    world.expect(0, "cancel all").await;
    assert_eq!(ending(&world.json(3, SEND).await), "FAILED account_frozen");
    world.expect(0, "account unfreeze alpha:alice").await;
    world.expect(0, "transfer alpha:alice beta:bob 100.00 USD").await;
    world.expect(0, "account close alpha:alice").await;
    world.complains(2, "account unfreeze alpha:alice", "closed for good").await;
    world.ends_with(0, 100).await;
}

#[tokio::test]
async fn a_statement_has_running_balances_for_a_period() {
    let world = World::new().await;
    world.expect(0, "transfer alpha:alice beta:bob 30.00 USD --id '=SUM(A1)'").await;
    world.expect(3, "transfer alpha:alice beta:nobody 5.00 USD --id t2").await;
    let entries = world.expect(0, "account statement alpha:alice --json").await.json_lines();
    let running: Vec<_> = entries
        .iter()
        .map(|entry| json!([entry["kind"], entry["amount_minor"], entry["balance_minor"]]))
        .collect();
    assert_eq!(
        running,
        [
            json!(["funding", 10000, 10000]),
            json!(["debit", -3000, 7000]),
            json!(["debit", -500, 6500]),
            json!(["refund", 500, 7000])
        ]
    );
    let period = format!("--since {} --until {}", entries[1]["posted_at"], entries[2]["posted_at"]);
    let ran = world.expect(0, &format!("account statement alpha:alice --csv {period}")).await;
    assert_eq!(ran.stdout.lines().count(), 2);
    assert!(ran.stdout.ends_with(",debit,'=SUM(A1),beta,-30.00,70.00,USD,,beta:bob,\n"), "{ran:#?}");
    assert!(ran.stderr.contains("had 100.00 USD before these entries, and 70.00 USD after"), "{ran:#?}");
    assert_eq!(world.expect(0, "account statement alpha:alice --limit 2").await.stdout.lines().count(), 3);
}

#[tokio::test]
async fn an_import_is_checked_whole_and_never_funds_twice() {
    let world = World::idle().await;
    world
        .write("a.csv", "Customers\n\nAccount;Balance;Name\n0012;1.250,50;An\n0013;0;Bo\nTotal;1.250,50;\n")
        .unwrap();
    let import = "account import a.csv --ledger beta --currency USD";
    let notes = "Columns not used: [\"Name\"].\nChecked as a control total: line 6.";
    world.complains(0, &format!("{import} --dry-run"), notes).await;
    for (opened, funded) in [(2, 1), (0, 0)] {
        let summary = world.json(0, import).await;
        assert_eq!((&summary["opened"], &summary["funded"]), (&json!(opened), &json!(funded)));
    }
    assert_eq!(world.json(0, "account show beta:0012").await["balance_minor"], 125_050);
    world.write("a.csv", "account,balance\n0014,1.00\n0012,7.00\n").unwrap();
    world.complains(2, import, "line 3: it was imported before with 1250.50 USD").await;
    world.expect(0, "account fund beta:0013 5.00").await;
    world.expect(0, "account freeze beta:bob").await;
    world.write("a.csv", "account,balance\n0014,1.00\n0012,0\n0013,5.00\nbob,1.00\n").unwrap();
    for fault in
        ["line 3: it was imported before", "line 4: it has moved money already", "line 5: beta:bob is frozen"]
    {
        world.complains(2, import, fault).await;
    }
    world.write("a.csv", "account,balance\n0014,1.00\n0014,1.00\n").unwrap();
    world.complains(2, import, "is on line 2 too").await;
    world.expect(2, "account show beta:0014").await;

    // As if somebody opened one in another currency between the check and the write.
    let race = "CREATE FUNCTION race() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.currency = ''EUR''; RETURN NEW; END';
        CREATE TRIGGER race BEFORE INSERT ON remit.accounts FOR EACH ROW WHEN (NEW.id = 'beta:0015') EXECUTE FUNCTION race()";
    world.sql("beta", race).await;
    world.write("a.csv", "account,balance\n0014,1.00\n0015,1.00\n").unwrap();
    let ran = world.expect(3, import).await;
    assert!(ran.stderr.contains("and 1 funded, but") && ran.stderr.contains("line 3: "), "{ran:#?}");
    assert_eq!(world.json(0, "account show beta:0014").await["balance_minor"], 100);
    world.expect(0, "reconcile").await;
}
