//! Many runs of each transfer at once, through the real rules. Every call between a run and a ledger or
//! the bank may be lost, repeated or delivered much later, while people decide and the clock jumps.
//!
//! A seed repeats exactly. `REMIT_HISTORIES=10000000` runs that many, and `REMIT_SEED` gives the first.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use fastrand::Rng;
use remit_domain::*;

use crate::memory::{ACCOUNTS, Memory, OPENING_MINOR, origin, request, split, usd};

const TURNS: usize = 150;

/// A call that is on its way. A row in one is as its run last saw it.
#[derive(Debug, Clone)]
enum Call {
    Debit(Request),
    FenceDebit(Request),
    FillSlot(Box<Transfer>),
    SeeSlot(TransferId, Slot),
    Refund(TransferId),
    Decide(TransferId, Decision),
    SendPayout(TransferId, Time, i64),
    FencePayout(TransferId),
}

struct Simulation {
    memory: Memory,
    random: Rng,
    calls: Vec<Call>,
    /// What the bank has paid under each key. Zero is a fence.
    bank: BTreeMap<TransferId, i64>,
    /// Every ending that anybody has seen.
    seen: BTreeMap<TransferId, (Answer, Option<Answer>)>,
}

#[test]
fn no_history_makes_loses_or_strands_money() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |number: String| number.parse::<u64>().unwrap());
    let (first, mut endings) = (setting("REMIT_SEED", 0), BTreeSet::new());
    for seed in first..first + setting("REMIT_HISTORIES", 1000) {
        let rows = std::panic::catch_unwind(|| Simulation::run(seed).memory.alpha.transfers);
        let rows = rows.unwrap_or_else(|_| panic!("REMIT_SEED={seed} REMIT_HISTORIES=1 repeats this"));
        endings.extend(
            rows.values()
                .map(|row| (row.progress.attempt > 0, row.progress.status(), row.progress.failure_reason())),
        );
    }
    if first == 0 {
        assert!(endings.len() >= 16, "too few kinds of ending were reached: {endings:?}");
    }
}

#[test]
fn a_seed_repeats_exactly() {
    assert_eq!(Simulation::run(7).memory.journal, Simulation::run(7).memory.journal);
}

impl Simulation {
    fn run(seed: u64) -> Self {
        let (calls, bank, seen) = Default::default();
        let mut this = Self { memory: Memory::new(), random: Rng::with_seed(seed), calls, bank, seen };
        if this.random.u8(..3) == 0 {
            this.memory.check_fraud();
        }
        this.memory.policy.limits.entry(usd()).or_default().review_above_minor = Some(350);
        for turn in 0..TURNS {
            match this.random.u8(..100) {
                0..8 => this.send(),
                8..33 => this.pick().into_iter().for_each(|row| this.go_on(&row)),
                33..50 => this.pick().into_iter().for_each(|row| this.meddle(&row, turn)),
                50..52 => this.memory.now += Duration::from_secs(this.random.u64(..1000)),
                52..54 => this.trouble_an_account(),
                _ => this.deliver(true),
            }
        }
        this.settle();
        this.audit();
        this
    }

    fn send(&mut self) {
        let (random, is_payout) = (&mut self.random.fork(), self.random.u8(..4) == 0);
        let splits =
            [("fees", true), ("tips", !is_payout)].into_iter().filter(|(_, may)| *may && random.bool());
        let splits = Vec::from_iter(splits.map(|(name, _)| split(name, 10)));
        let plain = request(
            &format!("t{}", random.u8(..4)),
            if is_payout { "bank:1" } else { "shop" },
            random.i64(30..420),
        );
        let (hold_seconds, delay_seconds) =
            (random.bool().then_some(600), (random.u8(..6) == 0).then_some(100));
        let request = Request { splits, hold_seconds, delay_seconds, ..plain };
        self.calls.extend((random.u8(..8) == 0).then(|| Call::FenceDebit(request.clone())));
        self.calls.push(Call::Debit(request));
    }

    fn pick(&mut self) -> Option<Transfer> {
        self.random.choice(self.memory.alpha.transfers.values()).cloned()
    }

    /// A run has read this row, and makes the call that it asks for.
    fn go_on(&mut self, row: &Transfer) {
        let id = row.request.id().clone();
        let decide = |action| Call::Decide(id.clone(), Decision::automatic(action, ""));
        let verdicts = [
            Verdict::Allow,
            Verdict::Allow,
            Verdict::Allow,
            Verdict::Review,
            Verdict::Deny,
            Verdict::Unavailable,
        ];
        self.calls.push(match row.progress.step() {
            Step::Credit | Step::TakeBack if row.progress.deadline_at(&row.request) <= self.memory.now => {
                decide(Action::Expire)
            }
            Step::Credit | Step::TakeBack | Step::Fence => Call::FillSlot(row.clone().into()),
            Step::Refund => Call::Refund(id),
            Step::CheckFraud => decide(Action::Fraud(self.random.choice(verdicts).unwrap())),
            Step::SendPayout => decide(Action::Send { token: self.random.u64(..).to_string() }),
            Step::FencePayout => Call::FencePayout(id),
            Step::Review | Step::Hold | Step::Delay | Step::Done | Step::Debit => decide(Action::Expire),
        });
    }

    fn meddle(&mut self, row: &Transfer, turn: usize) {
        let (id, random) = (row.request.id(), &mut self.random);
        let splits =
            row.request.splits.iter().map(|it| Split { amount_minor: random.i64(0..8), ..it.clone() });
        let part = Part { splits: Some(splits.collect()), amount_minor: Some(random.i64(10..200)) };
        let part = (random.u8(..3) > 0).then_some(part);
        let approver = Actor::verified(if random.bool() { "app" } else { "dana" });
        let decision = match random.u8(..12) {
            0 => Decision::new(Action::Cancel, "dana", ""),
            1..4 => Decision { part, ..Decision::new(Action::Capture, "app", "") },
            4..6 => Decision::by(&approver, Action::Approve, ""),
            6 => Decision::new(Action::Retry, "dana", ""),
            7 => Decision::new(Action::Return { reference: "R03".into() }, "dana", ""),
            _ => return drop(self.memory.reverse(id, &format!("r{}", turn % 7), part)),
        };
        self.calls.push(Call::Decide(id.clone(), decision));
    }

    fn trouble_an_account(&mut self) {
        let name = self.random.choice(["alice", "shop", "fees", "tips"]).unwrap();
        let balance_minor = self.memory.account(name).balance_minor;
        if self.random.bool() && balance_minor > 0 {
            self.memory.fund(FundingKind::Withdrawal, name, balance_minor).ok();
        } else {
            let status = &mut self.memory.account(name).status;
            *status =
                if *status == AccountStatus::Open { AccountStatus::Frozen } else { AccountStatus::Open };
        }
    }

    fn deliver(&mut self, has_faults: bool) {
        let Some(place) = self.random.choice(0..self.calls.len()) else { return };
        let call = match self.random.u8(..10) {
            0 if has_faults => return drop(self.calls.swap_remove(place)),
            1 if has_faults => self.calls[place].clone(),
            _ => self.calls.swap_remove(place),
        };
        let (memory, expire) = (&mut self.memory, Decision::automatic(Action::Expire, ""));
        let from_bank = |id: TransferId, paid_minor: i64| {
            let answer = if paid_minor > 0 { Answer::Applied } else { Answer::Fenced };
            Call::Decide(id, Decision::new(Action::Payout { answer, reference: "".into() }, "bank", ""))
        };
        match call {
            Call::Debit(request) => drop(memory.debit(&request)),
            Call::FenceDebit(request) => {
                drop(memory.in_alpha(|books| books.fence_debit(&request, &origin(), &expire)))
            }
            Call::FillSlot(row) => {
                self.calls.push(Call::SeeSlot(row.request.id().clone(), memory.fill_slot(&row)))
            }
            Call::SeeSlot(id, slot) => drop(memory.in_alpha(|books| books.see_slot(&id, &slot))),
            Call::Refund(id) => drop(memory.in_alpha(|books| books.refund(&id))),
            Call::Decide(id, decision) => {
                memory.decide(&id, &decision).ok();
                let row = memory.row(&id);
                // Only the run whose claim the row holds sends.
                if let (Action::Send { token }, Some(sending)) = (&decision.action, row.progress.sending())
                    && sending.token == *token
                {
                    self.calls.push(Call::SendPayout(id, sending.until, row.shares().target_minor()));
                }
            }
            Call::SendPayout(id, until, minor) if memory.now < until => {
                self.calls.push(from_bank(id.clone(), *self.bank.entry(id).or_insert(minor)));
            }
            Call::SendPayout(..) => {}
            Call::FencePayout(id) => {
                self.calls.push(from_bank(id.clone(), *self.bank.entry(id).or_default()))
            }
        }
        for (id, row) in self.memory.alpha.transfers.iter().filter(|(_, row)| row.progress.ended_at.is_some())
        {
            let answers = (row.progress.debit, row.progress.slot);
            assert_eq!(
                *self.seen.entry(id.clone()).or_insert(answers),
                answers,
                "the answer of {id} has changed"
            );
        }
    }

    /// The faults end, and the workers and a person see to whatever is open.
    fn settle(&mut self) {
        for _ in 0..8 {
            while !self.calls.is_empty() {
                self.deliver(false);
            }
            let open = self.memory.alpha.transfers.values().filter(|row| row.progress.ended_at.is_none());
            for row in Vec::from_iter(open.cloned()) {
                if row.progress.step() == Step::Review {
                    self.calls.push(Call::Decide(
                        row.request.id().clone(),
                        Decision::new(Action::Cancel, "dana", ""),
                    ));
                }
                self.go_on(&row);
            }
            self.memory.now += Duration::from_secs(300);
        }
    }

    /// Takes the journal and the bank's book as what the money really did.
    fn audit(&mut self) {
        let Memory { alpha, journal, events, .. } = &self.memory;
        for (id, row) in alpha.transfers.iter().filter(|(_, row)| row.request.reverses.is_none()) {
            let (request, progress, state) = (&row.request, &row.progress, State::from(row.clone()));
            let mut gained = BTreeMap::<&AccountId, i64>::new();
            for entry in journal.iter().filter(|it| it.reverses.as_ref().unwrap_or(&it.reference) == id) {
                *gained.entry(&entry.account).or_default() += entry.amount_minor;
            }
            let bank_paid = self.bank.get(id).copied().unwrap_or_default();
            let is_returned = state.failure_reason == Some(Reason::PayoutReturned);
            let at_bank = if is_returned { 0 } else { bank_paid };
            assert_eq!(gained.values().sum::<i64>() + at_bank, 0, "{id} made or lost money: {row:#?}");
            let spent = -gained.remove(&request.source_account_id).unwrap_or_default();
            let kept = if progress.was_paid() { row.shares().amount_minor } else { 0 };
            assert_eq!(
                spent,
                kept - state.reversed_minor - (bank_paid - at_bank),
                "{id} tells a false story: {row:#?}"
            );
            assert_eq!(state.status == Status::Completed, spent > 0 && !is_returned, "{row:#?}");
            for (payee, minor) in gained {
                let most =
                    request.shares().payees(&request.target_account_id).find(|it| it.0 == payee).unwrap().1;
                assert!((0..=most).contains(&minor), "{payee} has {minor} of {id}");
            }
            let decided =
                |action: Action| progress.controls.decisions.iter().find(|it| it.decision.action == action);
            if progress.was_paid() {
                let approver = decided(Action::Approve).map(|it| &*it.decision.by);
                let is_cleared =
                    self.memory.policy.fraud.is_none() || decided(Action::Fraud(Verdict::Allow)).is_some();
                assert!(
                    approver == Some("dana")
                        || approver.is_none() && is_cleared && request.amount.minor() <= 350
                );
                let in_time = |it: &Decided| it.at < progress.created_at + request.hold().unwrap();
                assert!(request.hold().is_none() || decided(Action::Capture).is_some_and(in_time));
                assert!(progress.ended_at >= Some(progress.created_at + request.delay().unwrap_or_default()));
            }
            let told = format!("transfer.{}", state.status).to_lowercase();
            assert_eq!(
                events.iter().filter(|(of, kind)| of == id && kind.to_string() == told).count(),
                1,
                "{id}"
            );
        }
        assert!(
            alpha.transfers.values().all(|row| row.progress.ended_at.is_some()),
            "stuck: {:#?}",
            alpha.transfers
        );
        assert!(journal.iter().all(|entry| entry.balance_minor >= 0));
        let withdrawn: i64 =
            journal.iter().filter(|it| it.counterparty.is_none()).map(|it| -it.amount_minor).sum();
        let returned: i64 =
            journal.iter().filter(|it| it.kind == EntryKind::Return).map(|it| it.amount_minor).sum();
        let held: i64 = ACCOUNTS.map(|name| self.memory.account(name).balance_minor).iter().sum();
        assert_eq!(held + withdrawn + self.bank.values().sum::<i64>() - returned, OPENING_MINOR);
    }
}
