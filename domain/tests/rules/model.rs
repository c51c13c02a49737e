//! Random sequences of every operation, beside a model that knows only who has what.

use std::collections::BTreeMap;

use proptest::{collection::vec, prelude::*};
use remit_domain::*;

use crate::{
    memory::{Memory, OPENING_MINOR, request, split},
    properties::config,
};

/// The target first, then a split in each ledger.
const PAYEES: [&str; 3] = ["shop", "fees", "tips"];
const NAMES: [&str; 4] = ["alice", "shop", "fees", "tips"];

/// An amount for each of [`PAYEES`].
type Amounts = [i64; 3];

#[derive(Debug, Clone)]
enum Operation {
    Send { id: u8, amounts: Amounts, is_held: bool, is_payout: bool },
    Capture(u8, Amounts),
    Cancel(u8),
    Reverse(u8, Option<Amounts>),
    Return(u8),
    Fund(usize, i64),
    Withdraw(usize, i64),
    Freeze(usize, bool),
    Overdraft(i64),
}

fn operation() -> impl Strategy<Value = Operation> {
    let (id, name) = (|| 0..4u8, || 0..NAMES.len());
    let amounts =
        |most: i64| [0..most * 4, -most..most, -most..most].prop_map(|all| all.map(|minor| minor.max(0)));
    prop_oneof![
        5 => (id(), amounts(150), any::<bool>(), prop::bool::weighted(0.2))
            .prop_map(|(id, amounts, is_held, is_payout)| Operation::Send { id, amounts, is_held, is_payout }),
        4 => (id(), amounts(60)).prop_map(|(id, amounts)| Operation::Capture(id, amounts)),
        1 => id().prop_map(Operation::Cancel),
        6 => (id(), prop::option::weighted(0.8, amounts(30))).prop_map(|(id, part)| Operation::Reverse(id, part)),
        1 => id().prop_map(Operation::Return),
        1 => (name(), 1..300i64).prop_map(|(name, minor)| Operation::Fund(name, minor)),
        2 => (name(), 1..300i64).prop_map(|(name, minor)| Operation::Withdraw(name, minor)),
        1 => (name(), any::<bool>()).prop_map(|(name, is_frozen)| Operation::Freeze(name, is_frozen)),
        1 => (0..500i64).prop_map(Operation::Overdraft),
    ]
}

#[derive(Default)]
struct Model {
    /// For each of [`NAMES`].
    balances: [i64; 4],
    frozen: [bool; 4],
    overdraft: i64,
    payments: BTreeMap<u8, Payment>,
}

#[derive(Default)]
struct Payment {
    is_payout: bool,
    held: Option<Amounts>,
    /// What each payee has from it.
    paid: Amounts,
}

impl Model {
    fn apply(&mut self, operation: &Operation) {
        let sum = |amounts: &Amounts| amounts.iter().sum::<i64>();
        let is_within =
            |part: &Amounts, whole: &Amounts| part.iter().zip(whole).all(|(part, whole)| part <= whole);
        match *operation {
            Operation::Send { id, amounts, is_held, is_payout } => {
                if amounts[0] == 0 || is_payout && amounts[2] > 0 || self.payments.contains_key(&id) {
                    return;
                }
                let can_pay = !self.frozen[0] && sum(&amounts) <= self.balances[0] + self.overdraft;
                let is_taken = can_pay && !(amounts[1] > 0 && self.frozen[2]);
                self.payments
                    .insert(id, Payment { is_payout, held: is_taken.then_some(amounts), paid: [0; 3] });
                self.balances[0] -= if is_taken { sum(&amounts) } else { 0 };
                if !is_held {
                    self.apply(&Operation::Capture(id, amounts));
                }
            }
            Operation::Capture(id, amounts) => {
                let Some(payment) = self.payments.get_mut(&id) else { return };
                let Some(held) = payment.held.take_if(|held| amounts[0] > 0 && is_within(&amounts, held))
                else {
                    return;
                };
                let is_refused = !payment.is_payout && (self.frozen[1] || amounts[2] > 0 && self.frozen[3]);
                payment.paid = if is_refused { [0; 3] } else { amounts };
                self.balances[0] += sum(&held) - sum(&payment.paid);
                (payment.is_payout.into()..3)
                    .for_each(|payee: usize| self.balances[payee + 1] += payment.paid[payee]);
            }
            Operation::Cancel(id) => {
                self.balances[0] +=
                    self.payments.get_mut(&id).and_then(|it| it.held.take()).map_or(0, |held| sum(&held));
            }
            Operation::Reverse(id, part) => {
                let Some(payment) = self.payments.get_mut(&id) else { return };
                let part = part.unwrap_or(payment.paid);
                let can_give = |payee: usize| {
                    part[payee] == 0 || !self.frozen[payee + 1] && part[payee] <= self.balances[payee + 1]
                };
                if is_within(&part, &payment.paid)
                    && (0..3).all(can_give)
                    && !(payment.is_payout && part[0] > 0)
                {
                    for (payee, minor) in part.into_iter().enumerate() {
                        payment.paid[payee] -= minor;
                        self.balances[payee + 1] -= minor;
                        self.balances[0] += minor;
                    }
                }
            }
            Operation::Return(id) => {
                if let Some(payment) = self.payments.get_mut(&id).filter(|payment| payment.is_payout) {
                    self.balances[0] += std::mem::take(&mut payment.paid[0]);
                }
            }
            Operation::Fund(name, minor) if !self.frozen[name] => self.balances[name] += minor,
            Operation::Withdraw(name, minor) if !self.frozen[name] => {
                let spendable = self.balances[name] + if name == 0 { self.overdraft } else { 0 };
                self.balances[name] -= if minor <= spendable { minor } else { 0 };
            }
            Operation::Fund(..) | Operation::Withdraw(..) => {}
            Operation::Freeze(name, is_frozen) => self.frozen[name] = is_frozen,
            Operation::Overdraft(limit) if -limit <= self.balances[0] => self.overdraft = limit,
            Operation::Overdraft(_) => {}
        }
    }
}

fn apply(memory: &mut Memory, operation: &Operation, turn: usize) {
    let splits = |amounts: Amounts| {
        Vec::from_iter(
            PAYEES
                .into_iter()
                .zip(amounts)
                .skip(1)
                .filter(|it| it.1 > 0)
                .map(|(name, minor)| split(name, minor)),
        )
    };
    let part =
        |amounts: Amounts| Part { amount_minor: Some(amounts.iter().sum()), splits: Some(splits(amounts)) };
    let decide = |memory: &mut Memory, id: &str, action, part| {
        memory.decide(id, &Decision { part, ..Decision::new(action, "test", "") }).ok();
        if memory.finish(id).progress.step() == Step::SendPayout {
            for action in [
                Action::Send { token: "a".into() },
                Action::Payout { answer: Answer::Applied, reference: "".into() },
            ] {
                memory.decide(id, &Decision::automatic(action, "")).unwrap();
            }
        }
    };
    let is_known = |id: u8| memory.alpha.transfers.contains_key(&id.to_string().parse().unwrap());
    match *operation {
        Operation::Send { id, amounts, is_held, is_payout } => {
            let (id, total) = (id.to_string(), amounts.iter().sum::<i64>());
            let plain = request(&id, if is_payout { "bank:1" } else { "shop" }, total.max(1));
            let request = Request { splits: splits(amounts), hold_seconds: is_held.then_some(60), ..plain };
            if total > 0 && request.check().is_ok() && memory.debit(&request).is_ok() {
                decide(memory, &id, Action::Expire, None);
            }
        }
        Operation::Capture(id, amounts) if is_known(id) => {
            decide(memory, &id.to_string(), Action::Capture, Some(part(amounts)))
        }
        Operation::Cancel(id) if is_known(id) => decide(memory, &id.to_string(), Action::Cancel, None),
        Operation::Return(id) if is_known(id) => {
            decide(memory, &id.to_string(), Action::Return { reference: "".into() }, None)
        }
        Operation::Reverse(id, amounts) if is_known(id) => {
            if let Ok(row) = memory.reverse(&id.to_string(), &format!("r{turn}"), amounts.map(part)) {
                memory.finish(row.request.id());
            }
        }
        Operation::Fund(name, minor) => drop(memory.fund(FundingKind::Funding, NAMES[name], minor)),
        Operation::Withdraw(name, minor) => drop(memory.fund(FundingKind::Withdrawal, NAMES[name], minor)),
        Operation::Freeze(name, is_frozen) => {
            memory.account(NAMES[name]).status =
                if is_frozen { AccountStatus::Frozen } else { AccountStatus::Open };
        }
        Operation::Overdraft(limit) => {
            let alice = memory.account("alice");
            if alice.may_become(alice.status, limit).is_ok() {
                alice.overdraft_minor = limit;
            }
        }
        _ => {}
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_balance_is_the_models(operations in vec(operation(), 0..40)) {
        let (mut memory, mut model) = (Memory::new(), Model { balances: [OPENING_MINOR, 0, 0, 0], ..Model::default() });
        for (turn, operation) in operations.iter().enumerate() {
            apply(&mut memory, operation, turn);
            model.apply(operation);
            prop_assert_eq!(NAMES.map(|name| memory.account(name).balance_minor), model.balances, "after {:?}", operation);
        }
    }
}
