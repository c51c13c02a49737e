//! No money was made, lost or left open.

use super::{Audit, books::Row};
use crate::drill::{OPENING_BALANCE, outside::Payout, terms::Shares};

impl Audit<'_> {
    /// Each balance is what its entries make it, and has always been within its overdraft. All of them
    /// together, with what the bank says that it has, are what came in.
    pub(super) fn check_balances(&self) -> Vec<String> {
        let (books, opening) = (&self.books, OPENING_BALANCE as i64 * 100);
        let mut expected: Shares = books.accounts.keys().map(|id| (id.clone(), opening)).collect();
        for entry in books.entries.values().chain(books.fundings.values()).flatten() {
            *expected.entry(entry.account.clone()).or_default() += entry.minor;
        }
        let wrong = books.accounts.iter().filter(|(id, account)| {
            let highest_overdraft = self.record.overdrafts.get(*id).copied().unwrap_or(0);
            account.balance != expected[*id]
                || account.balance < -account.overdraft
                || account.lowest_balance < -highest_overdraft
        });
        let wrong =
            wrong.map(|(id, account)| format!("{id} is {account:?}, and its entries make {}", expected[id]));

        let at_bank =
            self.outside.payouts.values().map(|it| if let Payout::Paid(minor) = it { *minor } else { 0 });
        let funded: i64 = books.fundings.values().flatten().map(|entry| entry.minor).sum();
        let made =
            books.accounts.values().map(|account| account.balance - opening).chain(at_bank).sum::<i64>()
                - funded;
        (made != 0)
            .then(|| format!("money was not conserved: {made:+} minor units"))
            .into_iter()
            .chain(wrong)
            .collect()
    }

    pub(super) fn check_transfers(&self) -> Vec<String> {
        let moved = self.books.entries.keys().chain(self.outside.payouts.keys());
        let strays =
            moved.filter(|id| !self.books.rows.contains_key(*id)).map(|id| format!("{id} has no row"));
        let wrong = self.books.rows.values().filter_map(|row| {
            let (id, fault) = (&row.terms.id, self.check_transfer(row).err()?);
            let (entries, bank) = (self.books.entries_of(id), self.outside.payouts.get(id));
            Some(format!("{id} {fault}: {row:?}, with {entries:?}, and {bank:?} at the bank"))
        });
        strays.chain(wrong).collect()
    }

    /// It has one ending, and has moved what that ending moves. A refund also needs the slot barred,
    /// whether or not a late credit happened to come.
    fn check_transfer(&self, row: &Row) -> Result<(), &'static str> {
        let (terms, entries) = (&row.terms, self.books.entries_of(&row.terms.id));
        let is_open = |row: &Row| !["COMPLETED", "FAILED", "COMPENSATED"].contains(&row.status.as_str());
        if is_open(row) || row.reversals.iter().any(is_open) {
            return Err("is still open");
        }
        let (was_paid, due) = (self.was_paid(row), self.due_to_payees(row));
        if due.values().any(|minor| *minor < 0) {
            return Err("took back more than a payee got");
        }
        let mut moved = Shares::new();
        entries.iter().for_each(|entry| *moved.entry(entry.account.clone()).or_default() += entry.minor);
        if let Some(Payout::Paid(minor)) = self.outside.payouts.get(&terms.id) {
            moved.insert(terms.target.clone(), *minor);
        }
        let cost = -moved.remove(&terms.source).unwrap_or(0);
        moved.retain(|_, minor| *minor != 0);
        if moved != due || cost != due.values().sum::<i64>() {
            return Err("moved other amounts than it should have");
        }
        let status = match entries.iter().filter(|entry| entry.kind == "debit").count() {
            0 => "FAILED",
            1 if due.is_empty() || self.was_returned(row) => "COMPENSATED",
            1 => "COMPLETED",
            _ => return Err("was debited twice"),
        };
        if row.status != status {
            return Err("has a status that is not what its money did");
        }
        if status == "COMPENSATED"
            && !was_paid
            && !terms.is_payout()
            && !self.books.barred.contains(&terms.id)
        {
            return Err("was refunded while its credit could still be made");
        }
        Ok(())
    }

    /// What its payees should have from it in the end.
    fn due_to_payees(&self, row: &Row) -> Shares {
        let mut due = if self.was_paid(row) { row.kept.shares() } else { Shares::new() };
        if self.was_returned(row) {
            due.remove(&row.terms.target);
        }
        for (payee, minor) in row.completed_reversals().flat_map(|reversal| reversal.terms.shares()) {
            *due.entry(payee).or_default() -= minor;
        }
        due.retain(|_, minor| *minor != 0);
        due
    }

    /// Each was asked for and happened once, and each that was confirmed happened.
    pub(super) fn check_fundings(&self) -> Vec<String> {
        let (asked, made) = (&self.record.fundings, &self.books.fundings);
        let is_sound = |id: &String| match (asked.get(id), made.get(id).map(Vec::as_slice)) {
            (Some((account, minor, _)), Some([entry])) => (account, minor) == (&entry.account, &entry.minor),
            (Some((.., is_confirmed)), None) => !is_confirmed,
            _ => false,
        };
        let wrong = asked.keys().chain(made.keys()).filter(|id| !is_sound(id));
        wrong
            .map(|id| format!("{id} was asked as {:?}, and made {:?}", asked.get(id), made.get(id)))
            .collect()
    }
}
