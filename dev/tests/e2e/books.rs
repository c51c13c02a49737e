//! Statements, past balances, the trial balance and the journal.

use remit_dev::outside::{self, Asked, Background};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    api_world::ALL,
    reconcile::tamper,
    world::{SEND, World},
};

pub const RAIL: &str = "[rails.napas]\ntask_queue = \"outside\"";

/// Pays everything, and gives `alpha:p1` the reference `FT-p1`.
pub async fn bank(world: &World<'_>, on_send: impl Fn(&str) + Send + Sync + 'static) -> Background {
    let script = move |asked| match asked {
        Asked::SendPayout(order) => {
            on_send(&order.key);
            Ok(json!({"outcome": "applied", "reference": order.key.replace("alpha:", "FT-")}))
        }
        _ => Err("not asked"),
    };
    outside::serve(world, script).await.unwrap()
}

/// These fields of each, with a space between them. One that is null is left out.
pub fn fields(rows: &[Value], names: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let row = |row: &Value| {
        let values = names.split(' ').map(|name| &row[name]).filter(|value| !value.is_null());
        values.map(text).collect::<Vec<_>>().join(" ")
    };
    rows.iter().map(row).collect()
}

async fn trial(world: &World<'_>, code: i32, options: &str) -> Vec<String> {
    let trial = world.json(code, &format!("trial-balance {options}")).await;
    fields(trial["lines"].as_array().unwrap(), "ledger kind counterparty balance_minor")
}

#[tokio::test]
async fn every_kind_of_entry_is_told_and_the_books_balance_between_any_two() {
    let mut world = World::idle().await;
    let [http] = world.serve(RAIL, [("finance", ALL)]).await;
    let _bank = bank(&world, |_| {}).await;
    for (code, command) in [
        (0, "account open alpha:fees --currency USD"),
        (
            4,
            "transfer alpha:alice beta:bob 100 USD --id t1 --hold 1h --split alpha:fees=10 --memo '=order 7'",
        ),
        (0, "capture t1 --amount 80 --split alpha:fees=8"),
        (0, "reverse t1 --id r1 --amount 20 --split alpha:fees=2"),
        (0, "reverse t1 --id r2 --amount 10"),
        (0, "transfer alpha:alice napas:0123 30 USD --id p1 --split alpha:fees=1"),
        (0, "return p1 --reference R03"),
        (0, "transfer alpha:alice napas:0123 9 USD --id p2"),
        (0, "account withdraw beta:bob 4 --id w1 --memo 'at the desk'"),
        (4, "transfer alpha:alice beta:bob 5 USD --id t2 --hold 1h"),
    ] {
        world.expect(code, command).await;
    }
    let journal = world.expect(0, "journal --json").await.json_lines();
    let mut lines =
        fields(&journal[1..], "account kind reference reverses counterparty amount_minor balance_minor");
    assert_eq!(
        lines,
        [
            "alpha:alice debit t1 beta -10000 0",
            "alpha:alice release t1 beta 2000 2000",
            "alpha:fees split t1 beta 800 800",
            "alpha:fees split_take_back r1 t1 beta -200 600",
            "alpha:alice refund r1 t1 beta 2000 4000",
            "alpha:alice refund r2 t1 beta 1000 5000",
            "alpha:alice debit p1 napas -3000 2000",
            "alpha:fees split p1 napas 100 700",
            "alpha:alice return p1 napas 2900 4900",
            "alpha:alice debit p2 napas -900 4000",
            "alpha:alice debit t2 beta -500 3500",
            "beta:bob credit t1 alpha 7200 7200",
            "beta:bob take_back r1 t1 alpha -1800 5400",
            "beta:bob take_back r2 t1 alpha -1000 4400",
            "beta:bob withdrawal w1 -400 4000",
        ]
    );
    let bob = world.expect(0, "account statement beta:bob --newest-first --json").await.json_lines();
    assert_eq!(
        fields(&bob, "reference other_party reverses memo"),
        [
            "w1 outside at the desk",
            "r2 alpha:alice t1 =order 7",
            "r1 alpha:alice t1 =order 7",
            "t1 alpha:alice =order 7"
        ]
    );
    let fees = world.expect(0, "account statement alpha:fees --csv --limit 2").await.stdout;
    assert!(fees.ends_with(",split_take_back,r1,beta,-2.00,6.00,USD,t1,alpha:alice,'=order 7\n"), "{fees}");
    let alice = http.get("/v1/accounts/alpha:alice/statement?newest_first=true&limit=2").await.unwrap().body;
    assert_eq!(fields(alice["data"].as_array().unwrap(), "other_party"), ["beta:bob", "napas:0123"]);
    assert_eq!((&alice["opening_minor"], &alice["closing_minor"]), (&json!(4900), &json!(3500)));

    lines = trial(&world, 0, "").await;
    assert_eq!(
        lines,
        [
            "alpha accounts 4200",
            "alpha in_flight beta 500",
            "alpha clearing beta 4400",
            "alpha rail napas 900",
            "alpha outside -10000",
            "beta accounts 4000",
            "beta clearing alpha -4400",
            "beta outside 400",
        ]
    );
    for entry in &journal {
        let at = entry["posted_at"].as_str().unwrap();
        let trial = http.get(&format!("/v1/trial-balance?at={at}")).await.unwrap().body;
        assert_eq!(trial["is_balanced"], true, "before {entry}: {trial:#}");
        let path = format!("/v1/accounts/{}/balance?at={at}", entry["account"].as_str().unwrap());
        let before = entry["balance_minor"].as_i64().unwrap() - entry["amount_minor"].as_i64().unwrap();
        assert_eq!(http.get(&path).await.unwrap().body["balance_minor"], before, "{entry}");
    }
    // The slot has paid bob, and the row has not heard: only the fee is in flight.
    let at = format!("--at {}", journal[3]["posted_at"]);
    assert_eq!(trial(&world, 0, &at).await[1..3], ["alpha in_flight beta 800", "alpha clearing beta 7200"]);
    let balances = world.expect(0, &format!("account list --json {at}")).await.json_lines();
    assert_eq!(
        fields(&balances, "account balance_minor"),
        ["alpha:alice 2000", "alpha:fees 0", "beta:bob 7200"]
    );
    assert!(world.expect(0, &format!("account show beta:bob {at}")).await.stdout.contains("had 72.00 USD"));
    world.complains(2, "trial-balance --at 2999-01-01", "has not come yet").await;

    let (since, until) =
        (journal[4]["posted_at"].as_str().unwrap(), journal[6]["posted_at"].as_str().unwrap());
    let sheet = world.expect(0, &format!("journal --csv --since {since} --until {until}")).await.stdout;
    let served = http.request(Method::GET, &format!("/v1/journal?format=csv&since={since}&until={until}"));
    assert_eq!(served.send().await.unwrap().text().await.unwrap(), sheet);
    assert_eq!(sheet.lines().count(), 1 + 4, "{sheet}");
    let said = world.expect(0, "reconcile").await.stdout;
    assert!(
        said.contains("4 transfers (including 2 payouts) and 2 reversals, with 5.00 USD in flight"),
        "{said}"
    );
    assert!(said.contains("napas were not compared") && !said.contains("sound"), "{said}");

    world.set_url("alpha", format!("postgres://remit@127.0.0.1:{}/alpha", remit_dev::process::free_port()));
    let ran = world.expect(0, "account statement beta:bob --json").await;
    assert_eq!(fields(&ran.json_lines(), "other_party"), ["unknown", "unknown", "unknown", "outside"]);
    assert!(ran.stderr.contains("ledger alpha could not be reached"), "{ran:#?}");
    for command in ["journal --csv", "trial-balance"] {
        assert_eq!(world.expect(1, command).await.stdout, "");
    }
}

#[tokio::test]
async fn clocks_that_differ_or_go_back_unbalance_nothing_and_an_edit_does() {
    let world = World::new().await;
    world.expect(0, SEND).await;
    // Everything happened on 10 January, except that beta's clock was five days ahead, and then behind.
    let dated = |day: &str| {
        format!(
            "UPDATE remit.journal SET posted_at = '{day}'; UPDATE remit.slots SET created_at = '{day}';
            UPDATE remit.fundings SET created_at = '{day}'; UPDATE remit.transfers SET created_at = '{day}', ended_at = '{day}'"
        )
    };
    tamper(&world, "alpha", &dated("2020-01-10Z")).await;
    tamper(&world, "beta", &dated("2020-01-15Z")).await;
    assert_eq!(
        trial(&world, 0, "--at 2020-01-12").await[..2],
        ["alpha accounts 7000", "alpha in_flight beta 3000"]
    );
    tamper(&world, "beta", &dated("2020-01-05Z")).await;
    assert_eq!(
        trial(&world, 0, "--at 2020-01-07").await[1..3],
        ["alpha in_flight beta -3000", "alpha clearing beta 3000"]
    );

    // Bob's last entry was made by a clock that was years ahead, so the next is held at that time.
    tamper(
        &world,
        "beta",
        &format!("{}; UPDATE remit.accounts SET posted_at = '2999-01-01Z'", dated("2999-01-01Z")),
    )
    .await;
    world.expect(0, "account fund beta:bob 5 --id f1").await;
    assert_eq!(world.json(0, "account show beta:bob --at 0s").await["balance_minor"], 500);
    for command in ["account statement beta:bob", "account statement beta:bob --newest-first", "journal"] {
        let entries = world.expect(0, &format!("{command} --json --since 1h --until 0s")).await.json_lines();
        assert_eq!(fields(&entries, "reference"), ["f1"], "{command}");
    }
    assert!(trial(&world, 0, "").await.contains(&"beta accounts 500".into()));

    world.sql("alpha", "UPDATE remit.accounts SET balance_minor = balance_minor + 1").await;
    assert_eq!(world.json(3, "trial-balance").await["totals_minor"], json!({"USD": 1}));
    // Two edits that cancel out leave each ledger unbalanced.
    world.sql("beta", "UPDATE remit.accounts SET balance_minor = balance_minor - 1").await;
    world.complains(3, "trial-balance", "do not balance").await;
}
