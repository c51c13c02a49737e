//! What `cargo demo` leaves for two people to try in the console.

use anyhow::{Result, ensure};
use remit_dev::{
    http::{Http, Reply},
    site::Site,
};
use reqwest::Method;
use serde_json::{Value, json};

pub const LIMITS: &str = "[limits.USD]\nreview_above = '5000.00'\nbatch_review_above = '10000.00'\n";

const ACCOUNTS: &str = "account,currency,balance
alpha:treasury,USD,2500000.00\nalpha:carol,USD,1800.00\nalpha:fees,USD,0\nalpha:tokyo,JPY,48000000
beta:shop,USD,0\nbeta:steelworks,USD,0\nbeta:newco,USD,0\nbeta:haulage,USD,0\nbeta:osaka,JPY,0\n";
const STAFF: i64 = 40;

/// `dana` may do everything, and `erik` may approve.
pub async fn fill(site: &Site, dana: &Http, erik: &Http) -> Result<()> {
    let staff: String = (1..=STAFF).map(|number| format!("beta:staff-{number},USD,0\n")).collect();
    site.write("more.csv", format!("{ACCOUNTS}{staff}"))?;
    site.succeed("account import more.csv").await?;

    let order = |number: &str, fee_minor: i64| {
        let splits = json!([{"account_id": "alpha:fees", "amount_minor": fee_minor}]);
        json!({"hold_seconds": 86_400, "splits": splits, "metadata": {"order": number}})
    };
    let memo = |text: &str| json!({"memo": text});
    for (id, source, target, minor, more) in [
        ("order-1041", "alpha:carol", "beta:shop", 10_000, order("1041", 1000)),
        ("order-1042", "alpha:carol", "beta:shop", 24_990, order("1042", 2499)),
        ("invoice-7730", "alpha:treasury", "beta:steelworks", 4_825_000, memo("Steel, fourth quarter")),
        ("invoice-7731", "alpha:treasury", "beta:haulage", 761_540, memo("Freight for December")),
        ("invoice-7732", "alpha:treasury", "beta:newco", 94_000, memo("Consulting")),
        ("invoice-7733", "alpha:tokyo", "beta:osaka", 1_250_000, memo("Office rent")),
    ] {
        let amount =
            json!({"amount": minor, "currency": if source == "alpha:tokyo" { "JPY" } else { "USD" }});
        let mut body = more;
        (body["transaction_id"], body["amount"]) = (id.into(), amount);
        (body["source_account_id"], body["target_account_id"]) = (source.into(), target.into());
        post(dana, "transfers", body).await?;
    }
    let part = |minor: i64, fee_minor: i64| json!({"amount_minor": minor, "splits": [{"account_id": "alpha:fees", "amount_minor": fee_minor}]});
    let mut reversal = part(2000, 200);
    (reversal["id"], reversal["reason"]) = ("refund-1041".into(), "one item came back".into());
    post(dana, "transfers/alpha:order-1041/capture", part(8000, 800)).await?;
    post(dana, "transfers/alpha:order-1041/reverse", reversal).await?;

    // A payout that is refunded, and that the bank later says it paid, is a break.
    site.remit("transfer alpha:treasury bank:0012345678 310.00 USD --id payout-88 --memo Expenses").await;
    site.remit("resolve payout-88 --paid --reference R-5521 --by bank-desk").await;
    ensure!(site.remit("reconcile").await.code != 0, "that should have left a break");

    batches(dana, erik).await
}

async fn batches(dana: &Http, erik: &Http) -> Result<()> {
    for (id, dollars) in [("payroll-january", 2400), ("bonuses", 300)] {
        let row = |number| format!("alpha:treasury,beta:staff-{number},{}.00,USD\n", dollars + number * 35);
        let file = format!("from,to,amount,currency\n{}", (1..=STAFF).map(row).collect::<String>());
        check(Reply::to(dana.request(Method::POST, &format!("/v1/batches?id={id}")).body(file)).await?)?;
    }
    post(dana, "batches/bonuses/pause", json!({"reason": "the board has yet to meet"})).await?;
    post(erik, "batches/bonuses/approve", json!({"reason": "the totals match"})).await
}

async fn post(http: &Http, path: &str, body: Value) -> Result<()> {
    check(http.post(&format!("/v1/{path}"), &body).await?)
}

fn check(reply: Reply) -> Result<()> {
    ensure!(reply.status < 300, "the API answered {}: {}", reply.status, reply.body);
    Ok(())
}
