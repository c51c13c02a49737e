//! The ledger's steps, called as the activities call them, in orders that no single run would.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use proptest::{collection::vec, prelude::*, strategy::ValueTree, test_runner::TestRunner};
use remit_domain::{
    AMOUNT_MINOR_MAX, Action, Actor, Answer, Decision, Funding, FundingKind, LedgerName, Limits, Origin,
    Policy, Reason, Request, Status, Step, Transfer, TransferId,
};
use remit_ledger::{AccountChange, Ledgers};

use crate::{
    race_world::past_lock_waits,
    world::{World, between, break_entries, request},
};

fn alpha() -> LedgerName {
    "alpha".parse().unwrap()
}

fn cancel() -> Decision {
    Decision::new(Action::Cancel, "test", "")
}

fn origin() -> Origin {
    Origin::direct(Actor::claimed("test"))
}

fn t1() -> ([Request; 1], [TransferId; 1]) {
    ([request("t1", 30)], ["t1".parse().unwrap()])
}

#[tokio::test]
async fn two_undos_overtake_a_late_debit() {
    let world = World::idle().await;
    let (ledgers, (requests, _), cancel) = (world.open_ledgers(5, Policy::default()), t1(), cancel());
    let (alpha, origin, lock) = (alpha(), origin(), world.lock_accounts("alpha").await);
    let undoing = async {
        world.await_lock_wait("alpha").await;
        let fences = join_all((0..2).map(|_| ledgers.fence_debit(&alpha, &requests, &origin, &cancel))).await;
        drop(lock);
        fences
    };
    let debiting = past_lock_waits(async || ledgers.debit(&alpha, &requests, &origin).await);
    let (late, fences) = tokio::join!(debiting, undoing);
    for answer in fences.into_iter().chain([Ok(late)]) {
        assert_eq!(answer.unwrap()[0].as_ref().unwrap().progress.debit, Answer::Fenced);
    }
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn twenty_credits_pay_once_and_none_without_a_debit() {
    let world = World::idle().await;
    let (ledgers, (requests, ids), alpha) = (world.open_ledgers(20, Policy::default()), t1(), alpha());
    let origin = origin();
    assert!(ledgers.take(Step::Credit, &alpha, &ids, None).await.is_err());
    ledgers.debit(&alpha, &requests, &origin).await.unwrap();
    let credit = async || ledgers.take(Step::Credit, &alpha, &ids, None).await;
    for credited in join_all((0..20).map(|_| past_lock_waits(&credit))).await {
        assert_eq!(credited[0].progress.status(), Status::Completed);
    }
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn no_refund_until_the_slot_has_answered_and_no_credit_after_the_fence() {
    let world = World::idle().await;
    let (ledgers, (requests, ids), alpha) = (world.open_ledgers(5, Policy::default()), t1(), alpha());
    let origin = origin();
    let source = ledgers.get(&alpha).unwrap();
    ledgers.debit(&alpha, &requests, &origin).await.unwrap();
    let lock = world.lock_accounts("beta").await;
    let undoing = async {
        world.await_lock_wait("beta").await;
        ledgers.take(Step::Refund, &alpha, &ids, None).await.unwrap();
        source.decide(&ids, &cancel(), None).await.unwrap();
        ledgers.take(Step::Refund, &alpha, &ids, None).await.unwrap();
        assert_eq!(world.balances().await, (70, 0));
        ledgers.take(Step::Fence, &alpha, &ids, None).await.unwrap();
        join_all((0..3).map(|_| ledgers.take(Step::Refund, &alpha, &ids, None))).await;
        drop(lock);
    };
    let crediting = past_lock_waits(async || ledgers.take(Step::Credit, &alpha, &ids, None).await);
    let (late, ()) = tokio::join!(crediting, undoing);
    assert_eq!(late[0].progress.status(), Status::Compensated);
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_step_that_fails_midway_leaves_nothing_and_reports_no_success() {
    let world = World::idle().await;
    let ledgers = world.open_ledgers(1, Policy::default());
    let (alpha, origin) = (alpha(), origin());
    world.sql("alpha", &break_entries("debit")).await;
    assert!(ledgers.debit(&alpha, &t1().0, &origin).await.is_err());
    assert_eq!(world.number("alpha", "SELECT count(*) FROM remit.transfers").await, 0);
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_call_dropped_at_any_point_does_not_poison_the_pool() {
    let mut world = World::idle().await;
    let proxy = world.proxy("alpha").await;
    let ledgers = world.open_ledgers(1, Policy::default());
    let (alpha, origin) = (alpha(), origin());
    for round_trips in 0..4 {
        ledgers.debit(&alpha, &[request(&format!("before{round_trips}"), 1)], &origin).await.unwrap();
        proxy.set(remit_dev::proxy::Fault::Delay(Duration::from_millis(40)));
        let dropped = [between(&format!("dropped{round_trips}"), "alpha:nobody", "beta:bob", 1)];
        tokio::time::timeout(
            Duration::from_millis(20 + 40 * round_trips),
            ledgers.debit(&alpha, &dropped, &origin),
        )
        .await
        .ok();
        proxy.set(remit_dev::proxy::Fault::None);
        ledgers.debit(&alpha, &[request(&format!("after{round_trips}"), 1)], &origin).await.unwrap();
        assert_eq!(world.balances().await.0, 98 - 2 * round_trips as i64);
    }
}

#[tokio::test]
async fn the_database_itself_keeps_the_books_from_being_rewritten() {
    let world = World::new().await;
    world.expect(0, crate::world::SEND).await;
    world.expect(4, "transfer alpha:alice beta:bob 1 USD --id t2 --hold 1h").await;
    for (ledger, statement) in [
        ("alpha", "UPDATE remit.journal SET amount_minor = -1"),
        ("alpha", "DELETE FROM remit.journal"),
        ("alpha", "TRUNCATE remit.journal"),
        ("alpha", "UPDATE remit.accounts SET balance_minor = -1"),
        ("alpha", "UPDATE remit.accounts SET status = 'closed'"),
        ("alpha", "UPDATE remit.transfers SET amount_minor = 1"),
        ("alpha", "UPDATE remit.transfers SET status = 'COMPENSATED', slot = 'fenced' WHERE id = 't1'"),
        ("alpha", "UPDATE remit.transfers SET status = 'COMPENSATED', ended_at = now() WHERE id = 't2'"),
        ("beta", "UPDATE remit.slots SET answer = 'fenced'"),
    ] {
        let error = sqlx::raw_sql(statement).execute(&mut world.db(ledger).await).await.expect_err(statement);
        assert!(error.as_database_error().unwrap().code().unwrap().starts_with("23"), "{statement}: {error}");
    }
    assert_eq!(
        world.number("alpha", "SELECT count(*) + sum(amount_minor)::bigint FROM remit.entries").await,
        6
    );
}

/// An id, a source, a target and an amount, each from a set small enough to collide. The last
/// source and the last two targets do not exist.
type Row = (usize, usize, usize, usize);

const AMOUNTS: [i64; 5] = [1, 40, 70, 101, AMOUNT_MINOR_MAX];
const SOURCES: [&str; 5] = ["alpha:a", "alpha:b", "alpha:rich", "alpha:frozen", "alpha:none"];
const TARGETS: [&str; 6] = ["beta:a", "beta:full", "beta:euros", "alpha:c", "beta:none", "gamma:a"];

async fn open_case(ledgers: &Ledgers, case: &str) {
    let max = AMOUNT_MINOR_MAX;
    let openings = [
        ("alpha:a", vec![100]),
        ("alpha:b", vec![150]),
        ("alpha:c", vec![]),
        ("alpha:rich", vec![max; 3]),
        ("alpha:frozen", vec![100]),
    ];
    for (name, amounts) in openings.into_iter().chain([
        ("beta:a", vec![]),
        ("beta:euros", vec![]),
        ("beta:full", [vec![max; 8], vec![max - 50]].concat()),
    ]) {
        let account: remit_domain::AccountId = format!("{name}{case}").parse().unwrap();
        let (ledger, currency) =
            (ledgers.get(&account.ledger()).unwrap(), if name == "beta:euros" { "EUR" } else { "USD" });
        ledger.open_account(&account, currency.parse().unwrap()).await.unwrap().unwrap();
        let funding = |(number, minor)| {
            let request = between(&format!("{account}-{number}"), "x", "y", minor);
            Funding::new(request.transaction_id, FundingKind::Funding, account.clone(), request.amount)
        };
        for funding in amounts.into_iter().enumerate().map(funding) {
            assert_eq!(ledger.fund(&funding, &origin().sender).await.unwrap(), Ok(true));
        }
        if name == "alpha:frozen" {
            ledger
                .change_account(
                    &account,
                    AccountChange::Status(remit_domain::AccountStatus::Frozen),
                    &origin().sender,
                    &"".into(),
                )
                .await
                .unwrap()
                .unwrap();
        }
    }
}

/// Takes the rows through every step, in sets of `size`. Returns every answer and every balance.
async fn run_case(ledgers: &Ledgers, case: &str, rows: &[Row], size: usize) -> (Vec<String>, Vec<i64>) {
    open_case(ledgers, case).await;
    let (alpha, name) = (alpha(), |name: &str| format!("{name}{case}"));
    let (source, origin) = (ledgers.get(&alpha).unwrap(), origin());
    let requests: Vec<_> = rows
        .iter()
        .map(|(id, from, to, amount)| {
            between(&name(&id.to_string()), &name(SOURCES[*from]), &name(TARGETS[*to]), AMOUNTS[*amount])
        })
        .collect();
    let describe = |row: &Transfer| {
        format!("{} {} {:?}", row.progress.status(), row.progress.step(), row.progress.failure_reason())
    };
    let mut answers = Vec::new();
    for set in requests.chunks(size) {
        let debited = ledgers.debit(&alpha, set, &origin).await.unwrap();
        answers.extend(
            debited
                .iter()
                .map(|answer| answer.as_ref().map_or_else(|conflict| conflict.field.clone(), describe)),
        );
    }
    let ids: Vec<_> = requests.iter().map(|request| request.id().clone()).collect();
    let stopped: Vec<_> = ids.iter().filter(|id| id.starts_with('3')).cloned().collect();
    for set in stopped.chunks(size) {
        answers
            .extend(source.decide(set, &cancel(), None).await.unwrap().iter().map(|(row, _)| describe(row)));
    }
    for step in [Step::Credit, Step::Fence, Step::Refund] {
        for set in ids.chunks(size) {
            answers.extend(ledgers.take(step, &alpha, set, None).await.unwrap().iter().map(describe));
        }
    }
    let mut balances = Vec::new();
    for account in SOURCES[..4]
        .iter()
        .chain(&TARGETS[..4])
        .map(|account| name(account).parse::<remit_domain::AccountId>().unwrap())
    {
        balances.push(
            ledgers.get(&account.ledger()).unwrap().account(&account).await.unwrap().unwrap().balance_minor,
        );
    }
    (answers, balances)
}

#[tokio::test]
async fn a_set_answers_as_its_rows_one_by_one() {
    let world = World::idle().await;
    let limits = Limits { daily_total_minor: Some(2 * AMOUNT_MINOR_MAX), ..Limits::default() };
    let ledgers = world.open_ledgers(
        5,
        Policy { limits: BTreeMap::from([("USD".parse().unwrap(), limits)]), ..Policy::default() },
    );
    let sets = vec((0..24usize, 0..SOURCES.len(), 0..TARGETS.len(), 0..AMOUNTS.len()), 1..40).prop_map(
        |mut rows| {
            rows.extend_from_within(..rows.len() / 4);
            rows
        },
    );
    let (mut runner, mut seen) = (TestRunner::deterministic(), String::new());
    for case in 0..20 {
        let rows = sets.new_tree(&mut runner).unwrap().current();
        let (together, alone) = (format!("-together{case}"), format!("-alone{case}"));
        let (together, alone) = tokio::join!(
            run_case(&ledgers, &together, &rows, rows.len()),
            run_case(&ledgers, &alone, &rows, 1)
        );
        assert_eq!(together, alone, "{rows:?}");
        seen += &together.0.concat();
    }
    use Reason::*;
    for reason in [
        InsufficientFunds,
        UnknownAccount,
        UnknownLedger,
        AccountFrozen,
        CurrencyMismatch,
        BalanceLimit,
        Cancelled,
    ] {
        assert!(seen.contains(&format!("{reason:?}")), "no case reached {reason}");
    }
    assert_eq!(world.json(0, "reconcile").await["in_flight_minor"], serde_json::json!({}));
}

#[test]
fn a_payments_stored_hash_never_changes() {
    assert_eq!(
        remit_ledger::payment_hash(&crate::world::between("t1", "alpha:alice", "beta:bob", 1250)),
        -5379906983960939243
    );
}
