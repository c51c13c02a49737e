//! Steps that race, in each order. No worker runs meanwhile, so only the two take part.

use std::sync::{Arc, Mutex};

use remit_dev::{outside::Asked, outside_http::HttpService};
use remit_domain::{
    Action, Actor, Answer, Debited, Decision, Origin, Part, Reason, Refusal, Request, Status, Step, Transfer,
};
use remit_ledger::{BatchAction, Ledger, Ledgers, Ruled};

use crate::{
    batch_files::PAY,
    race_world::past_lock_waits,
    world::{World, ending, napas, request},
};

/// A world, and the steps of its transfer `t1`.
struct Race {
    world: World<'static>,
    ledgers: Ledgers,
}

fn origin() -> Origin {
    Origin::direct(Actor::claimed("test"))
}

fn decision(action: Action) -> Decision {
    Decision::new(action, "test", "")
}

fn for_dollars(action: Action, dollars: i64) -> Decision {
    Decision { part: Some(Part { amount_minor: Some(dollars * 100), splits: None }), ..decision(action) }
}

impl Race {
    async fn new() -> Self {
        let world = World::idle().await;
        Self { ledgers: world.open_ledgers(4, napas(None)), world }
    }

    /// With 30.00 held.
    async fn at_hold() -> Self {
        let race = Self::new().await;
        race.debit(Request { hold_seconds: Some(3600), ..request("t1", 30) }).await.unwrap();
        race
    }

    fn alpha(&self) -> &Ledger {
        self.ledgers.get(&"alpha".parse().unwrap()).unwrap()
    }

    async fn debit(&self, request: Request) -> Debited {
        let requests = [request];
        past_lock_waits(async || self.ledgers.debit(self.alpha().name(), &requests, &origin()).await)
            .await
            .remove(0)
    }

    async fn decide(&self, decision: Decision) -> Ruled {
        let ids = ["t1".parse().unwrap()];
        past_lock_waits(async || self.alpha().decide(&ids, &decision, None).await).await.remove(0)
    }

    async fn take(&self, step: Step) -> Transfer {
        let ids = ["t1".parse().unwrap()];
        past_lock_waits(async || self.ledgers.take(step, self.alpha().name(), &ids, None).await)
            .await
            .remove(0)
    }

    async fn finish(&self, row: Transfer) -> Transfer {
        self.ledgers.advance(self.alpha(), vec![row], None).await.remove(0)
    }
}

#[tokio::test]
async fn of_two_requests_under_one_id_the_first_to_commit_applies() {
    for (first, second) in [(30, 40), (40, 30)] {
        let race = Race::new().await;
        let (won, lost) = race
            .world
            .race("alpha", race.debit(request("t1", first)), race.debit(request("t1", second)))
            .await;
        assert_eq!(lost.unwrap_err().field, "amount");
        race.finish(won.unwrap()).await;
        race.world.ends_with(100 - first, first).await;
    }
}

/// `two_undos_overtake_a_late_debit` has the other order.
#[tokio::test]
async fn a_fence_that_loses_to_the_debit_finds_it_applied() {
    let race = Race::new().await;
    let (requests, cancel) = ([request("t1", 30)], decision(Action::Cancel));
    let fence = past_lock_waits(async || {
        race.ledgers.fence_debit(race.alpha().name(), &requests, &origin(), &cancel).await
    });
    let (debited, fenced) = race.world.race("alpha", race.debit(request("t1", 30)), fence).await;
    assert_eq!(fenced[0].as_ref().unwrap().progress.debit, Answer::Applied);
    race.finish(debited.unwrap()).await;
    race.world.ends_with(70, 30).await;
}

/// `no_refund_until_the_slot_has_answered_and_no_credit_after_the_fence` has the other order.
#[tokio::test]
async fn a_cancel_that_loses_to_the_credit_refunds_nothing() {
    let race = Race::new().await;
    race.debit(request("t1", 30)).await.unwrap();
    let cancelling = async {
        assert_eq!(race.decide(decision(Action::Cancel)).await.0.progress.step(), Step::Fence);
        race.take(Step::Fence).await
    };
    let (credited, fenced) = race.world.race("beta", race.take(Step::Credit), cancelling).await;
    assert_eq!([credited, fenced].map(|row| row.progress.status()), [Status::Completed; 2]);
    race.take(Step::Refund).await;
    race.world.ends_with(70, 30).await;
}

#[tokio::test]
async fn of_two_captures_the_first_to_commit_sets_the_amount() {
    for (first, second) in [(10, 20), (20, 10)] {
        let race = Race::at_hold().await;
        let capture = |dollars| race.decide(for_dollars(Action::Capture, dollars));
        let ((_, won), (row, lost)) = race.world.race("alpha", capture(first), capture(second)).await;
        assert!(won.is_ok() && matches!(lost, Err(Refusal::Conflict(_))), "{won:?} {lost:?}");
        race.finish(row).await;
        race.world.ends_with(100 - first, first).await;
    }
}

#[tokio::test]
async fn a_capture_loses_to_a_cancel_and_a_cancel_after_it_refunds_only_what_was_kept() {
    let (capture, cancel) = (for_dollars(Action::Capture, 10), decision(Action::Cancel));
    for (first, second, expected) in [(&cancel, &capture, Err(Refusal::TooLate)), (&capture, &cancel, Ok(()))]
    {
        let race = Race::at_hold().await;
        let ((_, won), (row, ruling)) =
            race.world.race("alpha", race.decide(first.clone()), race.decide(second.clone())).await;
        assert_eq!((won, ruling), (Ok(()), expected));
        assert_eq!(race.finish(row).await.progress.failure_reason(), Some(Reason::Cancelled));
        race.world.ends_with(100, 0).await;
    }
}

#[tokio::test]
async fn a_hold_that_has_run_out_is_refunded_once_whoever_notices_first() {
    for actions in [[Action::Expire, Action::Capture], [Action::Capture, Action::Expire]] {
        let race = Race::at_hold().await;
        race.world.run_out_hold("t1").await;
        let [first, second] = actions.clone().map(|action| race.decide(decision(action)));
        let ((_, first), (row, second)) = race.world.race("alpha", first, second).await;
        let expected = |action| if action == Action::Capture { Err(Refusal::TooLate) } else { Ok(()) };
        assert_eq!([first, second], actions.map(expected));
        assert_eq!(race.finish(row).await.progress.failure_reason(), Some(Reason::HoldExpired));
        race.world.ends_with(100, 0).await;
    }
}

#[tokio::test]
async fn a_hold_that_was_captured_in_time_does_not_run_out_before_its_credit() {
    let race = Race::at_hold().await;
    race.decide(decision(Action::Capture)).await.1.unwrap();
    race.world.run_out_hold("t1").await;
    race.finish(race.decide(decision(Action::Expire)).await.0).await;
    race.world.ends_with(70, 30).await;
}

#[tokio::test]
async fn of_two_reversals_that_exceed_the_payment_the_first_to_commit_is_made() {
    for (first, second) in [(20, 25), (25, 20)] {
        let race = Race::new().await;
        // With money of his own, only the claim on the original protects bob.
        race.world.expect(0, "account fund beta:bob 100").await;
        let paid = race.finish(race.debit(request("t1", 30)).await.unwrap()).await;
        let reverse = async |dollars: i64| {
            let reversal = for_dollars(Action::Reverse { token: format!("r{dollars}") }, dollars);
            past_lock_waits(async || {
                race.alpha().open_reversal(paid.request.id(), &reversal, &origin(), false).await
            })
            .await
        };
        let (won, lost) = race.world.race("alpha", reverse(first), reverse(second)).await;
        std::assert_matches!(lost, Err(Refusal::TooMuch { .. }));
        race.finish(won.unwrap().row).await;
        race.world.ends_with(70 + first, 130 - first).await;
    }
}

/// `t1` is a payout of 30.00 that the batch `b1` has debited, and that no run has claimed.
struct BatchPayout {
    race: Race,
    /// Says of any payout that it has paid it.
    bank: HttpService,
    bank_calls: Arc<Mutex<Vec<&'static str>>>,
}

impl BatchPayout {
    async fn new() -> Self {
        let bank_calls = Arc::<Mutex<Vec<_>>>::default();
        let calls = bank_calls.clone();
        let bank = HttpService::start(move |asked| {
            calls.lock().unwrap().push(if matches!(asked, Asked::SendPayout(_)) { "send" } else { "fence" });
            async { r#"{"outcome": "applied"}"# }
        });
        let payout = Self { race: Race::new().await, bank: bank.await.unwrap(), bank_calls };
        let world = &payout.race.world;
        world.configure(&payout.bank.rail_settings("napas")).unwrap();
        world.write("pay.csv", "id,from,to,amount,currency\nt1,alpha:alice,napas:1,30,USD\n").unwrap();
        world.expect(4, &format!("{PAY} --no-wait")).await;
        payout.give_turn().await;
        assert_eq!(world.balances().await, (70, 0));
        payout
    }

    async fn give_turn(&self) {
        self.race
            .ledgers
            .carry_batch(self.race.alpha().name(), &"b1".parse().unwrap(), None, |_| async { None })
            .await
            .unwrap();
    }

    async fn claim(&self) -> Ruled {
        self.race.decide(Decision::automatic(Action::Send { token: "run".into() }, "")).await
    }

    async fn stop(&self) {
        let (batch, dana, why) = ("b1".parse().unwrap(), Actor::claimed("dana"), "typo".into());
        past_lock_waits(async || {
            self.race.alpha().decide_batch(&batch, BatchAction::Cancel, &dana, &why).await
        })
        .await;
    }

    async fn start_worker(&mut self) {
        self.race.world.make_overdue().await;
        self.race.world.start_worker(&self.bank.rail_settings("napas")).await;
    }
}

#[tokio::test]
async fn a_batchs_stop_that_beats_a_payouts_claim_refunds_it_with_no_bank() {
    let mut payout = BatchPayout::new().await;
    let ((), (row, claimed)) = payout.race.world.race("alpha", payout.stop(), payout.claim()).await;
    assert_eq!((claimed, row.progress.sending()), (Err(Refusal::NotThatStep), None));
    payout.start_worker().await;
    assert_eq!(ending(&payout.race.world.await_status("t1", "COMPENSATED").await), "COMPENSATED cancelled");
    assert_eq!(*payout.bank_calls.lock().unwrap(), [""; 0]);
    payout.race.world.ends_with(100, 0).await;
}

#[tokio::test]
async fn a_payouts_claim_that_beats_its_batchs_stop_leaves_the_outcome_to_the_bank() {
    let mut payout = BatchPayout::new().await;
    let ((row, claimed), ()) = payout.race.world.race("alpha", payout.claim(), payout.stop()).await;
    assert!(claimed.is_ok() && row.progress.may_send("run", chrono::Utc::now()), "{row:#?}");
    payout.give_turn().await;
    let (row, _) = payout.claim().await;
    assert!(!row.progress.may_send("run", chrono::Utc::now()), "no send follows the stop: {row:#?}");
    assert_eq!(payout.race.world.balances().await, (70, 0));
    payout.start_worker().await;
    payout.race.world.await_status("t1", "COMPLETED").await;
    assert!(payout.bank_calls.lock().unwrap().iter().all(|call| *call == "fence"));
    payout.race.world.ends_with(70, 0).await;
}
