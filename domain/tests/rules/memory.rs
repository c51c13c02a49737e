//! Two ledgers and a clock in memory. Each commit runs the real [`Books`], read on demand as a real
//! ledger reads them.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use remit_domain::*;

pub const ACCOUNTS: [&str; 6] =
    ["alpha:alice", "alpha:fees", "alpha:tax", "beta:shop", "beta:tips", "beta:euros"];
pub const OPENING_MINOR: i64 = 1000;

#[derive(Default)]
pub struct Ledger {
    pub accounts: BTreeMap<AccountId, Account>,
    pub transfers: BTreeMap<TransferId, Transfer>,
    pub slots: HashMap<(TransferId, i32), Slot>,
}

pub struct Memory {
    pub alpha: Ledger,
    pub beta: Ledger,
    pub now: Time,
    pub policy: Policy,
    /// Of both ledgers.
    pub journal: Vec<Entry>,
    pub events: Vec<(TransferId, EventKind)>,
}

pub fn usd() -> Currency {
    "USD".parse().unwrap()
}

pub fn account(name: &str) -> AccountId {
    let known = ACCOUNTS.into_iter().find(|id| id.split_once(':').unwrap().1 == name);
    known.unwrap_or(name).parse().unwrap()
}

pub fn split(name: &str, amount_minor: i64) -> Split {
    Split { account_id: account(name), amount_minor }
}

/// From alice.
pub fn request(id: &str, target: &str, minor: i64) -> Request {
    Request::new(id.parse().unwrap(), account("alice"), account(target), Money::new(minor, usd()).unwrap())
}

pub fn origin() -> Origin {
    Origin::direct(Actor::verified("app"))
}

impl Memory {
    /// Alice has [`OPENING_MINOR`], and `bank` is a rail.
    pub fn new() -> Self {
        let now = Time::UNIX_EPOCH;
        let rail = RailPolicy {
            task_queue: None,
            timeout: Duration::from_secs(60),
            key_lifetime: Duration::from_secs(24 * 3600),
        };
        let policy = Policy {
            ledgers: ["alpha", "beta"].map(|name| name.parse().unwrap()).into(),
            rails: [("bank".parse().unwrap(), rail)].into(),
            ..Policy::default()
        };
        let (alpha, beta, journal, events) = Default::default();
        let mut memory = Self { alpha, beta, now, policy, journal, events };
        for id in ACCOUNTS.map(account) {
            let opened = Account {
                id: id.clone(),
                currency: if id.name() == "euros" { "EUR".parse().unwrap() } else { usd() },
                status: AccountStatus::Open,
                balance_minor: if id.name() == "alice" { OPENING_MINOR } else { 0 },
                entries: 0,
                posted_at: now,
                sent_minor: 0,
                sent_on: now.date_naive(),
                overdraft_minor: 0,
            };
            memory.ledger(&id).accounts.insert(id, opened);
        }
        memory
    }

    pub fn check_fraud(&mut self) {
        let (task_queue, timeout) = (None, Duration::from_secs(60));
        self.policy.fraud = Some(FraudPolicy { task_queue, timeout, above_minor: BTreeMap::new() });
    }

    pub fn account(&mut self, name: &str) -> &mut Account {
        let id = account(name);
        self.ledger(&id).accounts.get_mut(&id).unwrap()
    }

    pub fn row(&self, id: &str) -> Transfer {
        self.alpha.transfers[&id.parse().unwrap()].clone()
    }

    pub fn debit(&mut self, request: &Request) -> Debited {
        let (policy, far) = (self.policy.clone(), self.beta.accounts.clone().into_iter().collect());
        self.commit(&request.source_account_id, |books| books.debit(request, &origin(), &policy, &far))
    }

    pub fn decide(&mut self, id: &str, decision: &Decision) -> Result<(), Refusal> {
        let (id, policy) = (id.parse().unwrap(), self.policy.review.clone());
        self.in_alpha(|books| books.decide(&id, decision, &policy)).1
    }

    pub fn reverse(&mut self, of: &str, id: &str, part: Option<Part>) -> Result<Transfer, Refusal> {
        let decision =
            Decision { part, ..Decision::new(Action::Reverse { token: id.into() }, "operator", "") };
        let (of, id) = (of.parse().unwrap(), id.parse().unwrap());
        self.in_alpha(|books| books.reverse(&of, &id, &decision, &origin()))
    }

    pub fn fund(&mut self, kind: FundingKind, name: &str, minor: i64) -> Result<(), Reason> {
        let funding =
            Funding::new("f".parse().unwrap(), kind, account(name), Money::new(minor, usd()).unwrap());
        self.commit(&funding.account, |books| books.fund(&funding))
    }

    /// `row` may be as it was read long ago.
    pub fn fill_slot(&mut self, row: &Transfer) -> Slot {
        self.commit(&row.request.target_account_id, |books| books.fill_slot(row))
    }

    /// Takes the next step, if it needs only the ledgers. Returns whether it did.
    pub fn step(&mut self, id: &str) -> bool {
        let row = self.row(id);
        match row.progress.step() {
            Step::Credit | Step::TakeBack | Step::Fence => {
                let slot = self.fill_slot(&row);
                self.in_alpha(|books| books.see_slot(row.request.id(), &slot));
            }
            Step::Refund => drop(self.in_alpha(|books| books.refund(row.request.id()))),
            _ => return false,
        }
        true
    }

    pub fn finish(&mut self, id: &str) -> Transfer {
        while self.step(id) {}
        self.row(id)
    }

    pub fn in_alpha<T>(&mut self, step: impl Fn(&mut Books) -> Result<T, Broken>) -> T {
        self.commit(&account("alice"), step)
    }

    fn ledger(&mut self, of: &AccountId) -> &mut Ledger {
        if of.starts_with("alpha:") { &mut self.alpha } else { &mut self.beta }
    }

    fn commit<T>(&mut self, of: &AccountId, step: impl Fn(&mut Books) -> Result<T, Broken>) -> T {
        let mut books = Books { now: self.now, ..Books::default() };
        let ledger = self.ledger(of);
        books.slots = std::mem::take(&mut ledger.slots);
        let answer = loop {
            let answer = step(&mut books);
            if books.was_enough() {
                break answer.unwrap();
            }
            books.undo();
            for id in std::mem::take(&mut books.unread_transfers) {
                books.transfers.insert(id.clone(), ledger.transfers.get(&id).cloned());
            }
            for id in std::mem::take(&mut books.unread_accounts) {
                books.accounts.insert(id.clone(), ledger.accounts.get(&id).cloned());
            }
        };
        let events = Vec::from_iter(
            books.changes().filter_map(|it| Some((it.after.request.id().clone(), it.event()?))),
        );
        ledger.slots = books.slots;
        ledger.accounts.extend(books.accounts.into_iter().filter_map(|(id, found)| Some((id, found?))));
        ledger.transfers.extend(books.transfers.into_iter().filter_map(|(id, found)| Some((id, found?))));
        self.journal.extend(books.written.entries);
        self.events.extend(events);
        answer
    }
}
