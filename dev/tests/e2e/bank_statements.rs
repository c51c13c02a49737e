//! `remit reconcile --statement`, and the restore procedure of docs/backups.md.

use std::sync::{Arc, Mutex};

use remit_dev::http::Reply;
use reqwest::Method;

use crate::{
    api_world::ALL,
    books::{RAIL, bank, fields},
    world::{World, finished},
};

const COMPARE: &str = "reconcile --rail napas --statement bank.csv";

/// Each break as `kind ledger subject`.
async fn compare(world: &World<'_>, statement: &str, options: &str) -> Vec<String> {
    world.write("bank.csv", statement).unwrap();
    let ran = world.remit(&format!("{COMPARE} --json {options}")).await;
    let mut lines = ran.json_lines();
    assert_eq!(lines.pop().unwrap_or_else(|| panic!("{ran:#?}"))["breaks"], lines.len());
    assert_eq!(ran.code, if lines.is_empty() { 0 } else { 3 }, "{ran:#?}");
    let mut breaks = fields(&lines, "break ledger subject");
    breaks.sort();
    breaks
}

#[tokio::test]
async fn each_payout_and_return_that_only_one_side_has_is_named() {
    let mut world = World::idle().await;
    let [http] = world.serve(RAIL, [("finance", ALL)]).await;
    let _bank = bank(&world, |_| {}).await;
    for (code, command) in [
        (0, "account open alpha:fees --currency USD"),
        (0, "transfer alpha:alice napas:1 11 USD --id p1 --split alpha:fees=1"),
        (0, "transfer alpha:alice napas:2 20 USD --id p2"),
        (0, "transfer alpha:alice napas:3 3.50 USD --id p3"),
        (0, "return p3 --reference R03"),
        (4, "transfer alpha:alice napas:4 4 USD --id held --hold 1h"),
        (4, "transfer alpha:alice napas:5 5 USD --id stopped --hold 1h"),
        (0, "cancel stopped"),
    ] {
        world.expect(code, command).await;
    }
    let agreed = "reference,amount,type\nalpha:p1,10,\nFT-p2,20.00,\nalpha:p3,3.5,\nFT-p3,3.50,return\n";
    assert_eq!(compare(&world, agreed, "").await, [""; 0]);
    let said = world.expect(0, COMPARE).await.stdout;
    assert!(
        said.contains("4 lines of the statement with 3 payouts") && said.contains("not on it: 1 payout."),
        "{said}"
    );
    for (more, breaks) in [
        (
            "alpha:lost,7,\nFT-lost,7,return",
            &["payout_not_booked napas alpha:lost", "return_not_booked napas FT-lost"][..],
        ),
        ("FT-p2,20,", &["payout_repeated napas FT-p2"]),
        ("alpha:p2,20,return", &["return_not_booked alpha p2"]),
        (
            "alpha:held,4,\nalpha:stopped,5,",
            &["payout_not_booked alpha held", "payout_not_booked alpha stopped"],
        ),
        ("alpha:stopped,5,\nalpha:stopped,5,return", &[]),
    ] {
        assert_eq!(compare(&world, &format!("{agreed}{more}\n"), "").await, breaks, "{more}");
    }
    let wrong = "reference;amount;currency\nalpha:p1;-11,00;USD\nFT-p2;-20,00;EUR\n";
    let all = [
        "amount_differs alpha p1",
        "amount_differs alpha p2",
        "payout_not_at_bank alpha p3",
        "return_not_at_bank alpha p3",
    ];
    assert_eq!(compare(&world, wrong, "--decimal-mark comma").await, all);
    // What happened outside the statement's period need not be on it, but what is on it must agree.
    assert_eq!(compare(&world, wrong, "--decimal-mark comma --until 1h").await, all[..2]);
    let signed = "reference,amount\nalpha:p3,-3.50\nalpha:p3,3.50\n";
    assert_eq!(compare(&world, signed, "--since 0s --payout-sign negative").await, [""; 0]);
    world.complains(2, COMPARE, "--payout-sign").await;
    world.complains(2, &COMPARE.replace("napas", "beta"), "[rails.beta]").await;
    world.complains(2, "reconcile --currency USD", "--statement").await;

    let upload = async |query: &str, file: &'static str| {
        let request = http.request(Method::POST, &format!("/v1/reconcile/statement?rail=napas{query}"));
        Reply::to(request.body(file)).await.unwrap()
    };
    assert_eq!(upload("", agreed).await.body["payouts"], 3);
    assert_eq!(upload("&sinse=2020-01-01T00:00:00Z", agreed).await.status, 400);
    let broken = upload("&decimal-mark=comma&until=2020-01-01T00:00:00Z", wrong).await;
    assert_eq!(broken.status, 422);
    assert_eq!(
        fields(broken.body["breaks"].as_array().unwrap(), "detail")[0],
        "the bank paid 11.00 USD on line 2, but the books have 10.00 USD"
    );
}

#[tokio::test]
async fn a_ledger_is_restored_from_a_dump_and_made_whole_with_no_second_payment() {
    let mut world = World::with(RAIL).await;
    let sent = Arc::new(Mutex::new(Vec::<String>::new()));
    let keys = sent.clone();
    let _bank = bank(&world, move |key| keys.lock().unwrap().push(key.into())).await;
    let server = &world.services.postgres[0];
    let postgres = async |world: &World<'_>, program: &str, arguments: &[&str]| {
        let mut command =
            tokio::process::Command::from(world.command(world.services.programs.path(program).unwrap()));
        let ran = finished(command.args(arguments).spawn().unwrap()).await;
        assert_eq!(ran.code, 0, "{ran:#?}");
    };
    let pay = |id: &str, dollars: u32| format!("transfer alpha:alice napas:0123 {dollars} USD --id {id}");
    let transfer = "transfer alpha:alice beta:bob 8 USD --id t1";

    world.expect(0, &pay("p1", 1)).await;
    let url = server.url(&world.database("alpha"));
    postgres(&world, "pg_dump", &["--format=custom", "--file=alpha.dump", &url]).await;
    for command in [&pay("p2", 2), &pay("p3", 4), transfer] {
        world.expect(0, command).await;
    }

    world.worker = None;
    let restored = world.database("alpha_restored");
    server.create_database(&restored).await.unwrap();
    let url = server.url(&restored);
    postgres(&world, "pg_restore", &["--single-transaction", "--dbname", &url, "alpha.dump"]).await;
    world.set_url("alpha", url);
    world.configure(RAIL).unwrap();
    world.expect(0, "migrate").await;

    // The other ledger shows the lost transfer. Only the bank shows the lost payouts.
    let found = world.expect(3, "reconcile --json").await.json_lines();
    assert_eq!(
        fields(&found[..found.len() - 1], "break subject"),
        ["credit_without_debit t1", "clearing_differs beta"]
    );
    assert_eq!(world.json(3, "trial-balance").await["totals_minor"]["USD"], 800);
    let statement = "reference,amount\nFT-p1,1.00\nalpha:p2,2.00\nFT-p3,4.00\n";
    assert_eq!(
        compare(&world, statement, "").await,
        ["payout_not_booked napas FT-p3", "payout_not_booked napas alpha:p2"]
    );

    // One is booked without the bank, as after its key's lifetime. The other is sent again under its key.
    world.expect(0, "account withdraw alpha:alice 4.00 --id napas:FT-p3").await;
    world.start_worker(RAIL).await;
    for command in [transfer, &pay("p2", 2), "reconcile", "trial-balance"] {
        world.expect(0, command).await;
    }
    assert_eq!(compare(&world, statement, "").await, [""; 0]);
    assert_eq!(*sent.lock().unwrap(), ["alpha:p1", "alpha:p2", "alpha:p3", "alpha:p2"]);
    let balances = world.expect(0, "account list --json").await.json_lines();
    assert_eq!(fields(&balances, "balance_minor"), ["8500", "800"]);
}
