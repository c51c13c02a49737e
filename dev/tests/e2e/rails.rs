//! Payouts through a bank that software cannot take money back from.

use std::sync::{Arc, Mutex};

use remit_dev::outside::{self, Asked, Background};
use remit_domain::Request;
use serde_json::{Value, json};

use crate::world::{World, between, ending, napas, until};

const RAIL: &str = "[rails.napas]\ntask_queue = \"outside\"";
const PAY: &str = "transfer alpha:alice napas:0123456789 30.00 USD --id t1";

type Reply = Result<Value, &'static str>;

/// What the bank answers, the key of each send that it got, and how many fences.
struct Bank {
    send: Reply,
    fence: Reply,
    sends: Vec<String>,
    fences: usize,
}

fn outcome(outcome: &str) -> Reply {
    Ok(json!({"outcome": outcome, "reference": "FT27"}))
}

async fn bank(world: &World<'_>, send: Reply, fence: Reply) -> (Arc<Mutex<Bank>>, Background) {
    let bank = Arc::new(Mutex::new(Bank { send, fence, sends: Vec::new(), fences: 0 }));
    let shared = bank.clone();
    let script = move |asked| {
        let mut bank = shared.lock().unwrap();
        match asked {
            Asked::SendPayout(order) => {
                bank.sends.push(order.key);
                bank.send.clone()
            }
            _ => {
                bank.fences += 1;
                bank.fence.clone()
            }
        }
    };
    (bank, outside::serve(world, script).await.unwrap())
}

/// Sends `t1`, whose deadline is put off, and returns its state once it has called for a person.
async fn pay_until_review(world: &World<'_>) -> Value {
    let payout =
        Request { deadline_seconds: Some(2), ..between("t1", "alpha:alice", "napas:0123456789", 3000) };
    world.debit_ahead(&payout, napas(Some("outside"))).await;
    world.put_off_deadline("t1").await;
    world.json(4, &format!("{PAY} --deadline 2s --wait 3m")).await
}

#[tokio::test]
async fn a_payout_completes_or_is_refunded_and_cannot_be_reversed() {
    let world = World::with(RAIL).await;
    let (bank, _serving) = bank(&world, outcome("applied"), Err("not asked")).await;
    assert_eq!(world.json(0, PAY).await["bank_reference"], "FT27");
    world.replays("payout", "transfer-t1").await;
    world.expect(0, PAY).await;
    world.complains(2, "reverse t1", "cannot be taken back").await;
    bank.lock().unwrap().send = outcome("rejected");
    world.write("pay.csv", "id,to,amount\nt2,0123,5.00\n").unwrap();
    world.expect(3, "batch pay.csv --id b1 --yes --from alpha:alice --currency USD --ledger napas").await;
    assert_eq!(ending(&world.json(0, "status t2").await), "COMPENSATED payout_rejected");
    world.expect(3, &PAY.replace("t1", "t3")).await;
    world.replays("payout-rejected", "transfer-t3").await;
    assert_eq!(bank.lock().unwrap().sends, ["alpha:t1", "alpha:t2", "alpha:t3"]);
    world.ends_with(70, 0).await;
}

#[tokio::test]
async fn a_bank_that_pays_and_loses_its_replies_is_sent_one_key_and_never_refunded() {
    let world = World::with(RAIL).await;
    let (bank, _serving) = bank(&world, Err("the reply was lost"), outcome("applied")).await;
    assert_eq!(ending(&world.json(0, &format!("{PAY} --deadline 20s")).await), "COMPLETED");
    let sends = bank.lock().unwrap().sends.clone();
    assert!(sends.len() > 1 && sends.iter().all(|key| key == "alpha:t1"), "{sends:?}");
    world.replays("payout-reply-lost", "transfer-t1").await;
    world.ends_with(70, 0).await;
}

#[tokio::test]
async fn a_bank_that_answers_late_is_asked_by_any_run_and_paid_by_none() {
    let world = World::with(RAIL).await;
    let (bank, _serving) = bank(&world, outcome("unknown"), Ok(json!("not found"))).await;
    assert_eq!(pay_until_review(&world).await["review"]["reason"], "payout_unknown");
    assert_eq!(world.json(0, "reconcile").await["in_flight_minor"], json!({"USD": 3000}));
    world.workflow("terminate", "transfer-t1", "").await;
    world.complains(4, "cancel t1 --wait 2s", "Not certain yet").await;
    assert_eq!(world.balances().await, (70, 0));
    bank.lock().unwrap().fence = outcome("applied");
    world.await_status("t1", "COMPLETED").await;
    assert_eq!(bank.lock().unwrap().sends.len(), 1);
    world.replays("payout-late", "transfer-t1").await;
    world.ends_with(70, 0).await;
}

#[tokio::test]
async fn a_stop_before_the_first_send_needs_no_bank_and_one_after_it_needs_the_fence() {
    let world = World::with(RAIL).await;
    world.expect(4, &format!("{PAY} --hold 1h")).await;
    world.complains(2, "resolve t1 --paid --reference x", "not a payout that has been sent").await;
    world.expect(0, "cancel t1").await;
    let (bank, _serving) = bank(&world, Err("busy"), outcome("fenced")).await;
    world.expect(0, &format!("{} --no-wait", PAY.replace("t1", "t2"))).await;
    until("a send", async || !bank.lock().unwrap().sends.is_empty()).await;
    assert_eq!(world.json(4, "retry t2 --wait 1s").await["status"], "PENDING");
    assert_eq!(ending(&world.json(0, "cancel t2").await), "COMPENSATED cancelled");
    assert!(!bank.lock().unwrap().sends.contains(&"alpha:t1".into()));
    world.replays("payout-fenced", "transfer-t2").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_capture_whose_signal_is_lost_is_still_paid() {
    let mut world = World::with(RAIL).await;
    let (_bank, _serving) = bank(&world, outcome("applied"), Err("not asked")).await;
    world.expect(4, &format!("{PAY} --hold 1h")).await;
    world.expect(4, "transfer alpha:alice beta:bob 1 USD --id t2 --hold 1h").await;
    let address = std::mem::replace(
        &mut world.site.temporal_address,
        format!("127.0.0.1:{}", remit_dev::process::free_port()),
    );
    for id in ["t1", "t2"] {
        world.complains(4, &format!("capture {id}"), "The decision is stored").await;
    }
    world.site.temporal_address = address;
    world.make_overdue().await;
    for id in ["transfer-t1", "transfer-t2"] {
        assert_eq!(world.result(id).await["status"], "COMPLETED");
    }
    world.ends_with(69, 1).await;
}

#[tokio::test]
async fn an_operator_resolves_it_once_sends_have_ended_and_a_later_payment_is_a_break() {
    let world = World::with(RAIL).await;
    let (_bank, _serving) = bank(&world, outcome("unknown"), outcome("unknown")).await;
    world.expect(0, &format!("{} --no-wait", PAY.replace("t1", "t2"))).await;
    world.await_state("t2", "current_step", "fence_payout").await;
    world.complains(2, "resolve t2 --not-paid --reference call-1", "a send may reach the bank until").await;
    assert_eq!(world.json(0, "resolve t2 --paid --reference FT28").await["bank_reference"], "FT28");
    assert_eq!(world.result("transfer-t2").await["status"], "COMPLETED");

    pay_until_review(&world).await;
    world.set_time("t1", "payout,sending,until", "-1 minute").await;
    let not_paid = "resolve t1 --not-paid --reference call-2";
    world.expect(0, not_paid).await;
    assert_eq!(ending(&world.json(0, not_paid).await), "COMPENSATED payout_rejected");
    world.replays("payout-resolved", "transfer-t1").await;
    world.ends_with(70, 0).await;
    let forecast = world.expect(3, "resolve t1 --paid --reference FT29 --dry-run").await.stdout;
    assert!(forecast.contains("would contradict"), "{forecast}");
    world.complains(3, "resolve t1 --paid --reference FT29", "contradicts").await;
    assert_eq!(world.expect(3, "reconcile --json").await.json_lines()[0]["break"], "payout_contradicted");
    let status = world.expect(0, "status t1").await.stdout;
    assert!(status.contains("later reported paid") && status.contains("do not send it again"), "{status}");
    world.complains(2, "acknowledge t2", "contradicted payout").await;
    world.expect(0, "acknowledge t1 --reason 'the customer paid it back'").await;
    world.ends_with(70, 0).await;
}

#[tokio::test]
async fn a_row_that_the_bank_paid_after_all_is_not_offered_again() {
    let world = World::with(RAIL).await;
    let (_bank, _serving) = bank(&world, outcome("rejected"), Err("not asked")).await;
    world.write("pay.csv", "id,from,to,amount,currency\nt1,alpha:alice,napas:0123,5.00,USD\n").unwrap();
    assert_eq!(world.json(3, "batch pay.csv --id b1 --yes").await["retry"], "b1.retry.csv");
    world.expect(3, "resolve t1 --paid --reference FT29").await;
    assert_eq!(world.json(3, "batch pay.csv --id b1 --yes").await["retry"], Value::Null);
    world.complains(5, "batch b1.retry.csv --id b2 --yes", "the batch b1").await;
}

#[tokio::test]
async fn a_fence_on_a_key_that_the_bank_has_forgotten_refunds_nothing() {
    let world = World::with(&format!("{RAIL}\nkey_lifetime = \"1m\"")).await;
    let (bank, _serving) = bank(&world, outcome("unknown"), outcome("unknown")).await;
    world.expect(0, &format!("{PAY} --no-wait")).await;
    until("a send", async || !bank.lock().unwrap().sends.is_empty()).await;
    world.set_time("t1", "payout,sending,since", "-2 minutes").await;
    bank.lock().unwrap().fence = outcome("fenced");
    let asked = bank.lock().unwrap().fences;
    until("the bank to be asked twice more", async || {
        world.remit("retry t1 --wait 0s").await;
        bank.lock().unwrap().fences >= asked + 2
    })
    .await;
    assert_eq!(world.json(0, "status t1").await["review"]["reason"], "payout_unknown");
    world.expect(0, "resolve t1 --paid --reference FT30").await;
    world.result("transfer-t1").await;
    world.replays("payout-key-forgotten", "transfer-t1").await;
    world.ends_with(70, 0).await;
}
