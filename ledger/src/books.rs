//! The one way in which money moves: lock the accounts, post to them in order, write it all.

use std::collections::HashMap;

use remit_domain::{Account, AccountId, LedgerName, Money, Time, TransferId};

use crate::{Cause, column, connection::Tx, error::stored};

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Funding,
    Debit,
    Credit,
    TakeBack,
    /// Gives back the daily allowance too, if the debit was on the same day.
    Refund {
        debited_at: Time,
    },
}

pub(crate) struct Posting<'a> {
    pub kind: Kind,
    pub account: &'a AccountId,
    pub amount: Money,
    /// `None` is the outside account.
    pub counterparty: Option<LedgerName>,
    pub reference: &'a TransferId,
}

/// Locked accounts, with the postings made to them so far.
#[derive(Default)]
pub(crate) struct Books {
    accounts: HashMap<AccountId, Account>,
    entries: Vec<NewEntry>,
}

struct NewEntry {
    account: AccountId,
    number: i64,
    amount_minor: i64,
    balance_minor: i64,
    currency: &'static str,
    kind: &'static str,
    counterparty: Option<LedgerName>,
    reference: TransferId,
}

impl Books {
    /// Locks those of `ids` that exist. It moves the transaction's clock up to their last
    /// postings, so that an account's entries are in the same order by time as by number.
    pub async fn lock(tx: &mut Tx<'_>, mut ids: Vec<&str>) -> Result<Self, Cause> {
        ids.sort_unstable();
        ids.dedup();
        if ids.is_empty() {
            return Ok(Self::default());
        }
        let rows = sqlx::query!(
            "SELECT * FROM remit.accounts WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE",
            &ids as &[&str]
        )
        .fetch_all(&mut *tx.db)
        .await?;
        let mut accounts = HashMap::with_capacity(rows.len());
        for row in rows {
            tx.now = tx.now.max(row.posted_at);
            let account = Account {
                id: row.id.try_into()?,
                currency: stored(&row.currency)?,
                status: stored(&row.status)?,
                balance_minor: row.balance_minor,
                entries: row.entries,
                posted_at: row.posted_at,
                sent_minor: row.sent_minor,
            };
            accounts.insert(account.id.clone(), account);
        }
        Ok(Self { accounts, entries: Vec::new() })
    }

    pub fn account(&self, id: &AccountId) -> Option<&Account> {
        self.accounts.get(id)
    }

    pub fn post(&mut self, posting: Posting<'_>, now: Time) -> Result<(), Cause> {
        let fault = || Cause::Fault(format!("account {} cannot take {}", posting.account, posting.amount));
        let account = self.accounts.get_mut(posting.account).ok_or_else(fault)?;
        let minor = posting.amount.minor();
        let (kind, amount_minor, sent_minor) = match posting.kind {
            Kind::Funding => ("funding", minor, 0),
            Kind::Debit => ("debit", -minor, minor),
            Kind::Credit => ("credit", minor, 0),
            Kind::TakeBack => ("take_back", -minor, 0),
            Kind::Refund { debited_at } if debited_at.date_naive() == now.date_naive() => {
                ("refund", minor, -minor)
            }
            Kind::Refund { .. } => ("refund", minor, 0),
        };
        account.balance_minor = account.balance_minor.checked_add(amount_minor).ok_or_else(fault)?;
        account.sent_minor = account.sent_minor_on(now).saturating_add(sent_minor);
        account.entries += 1;
        account.posted_at = now;
        self.entries.push(NewEntry {
            account: account.id.clone(),
            number: account.entries,
            amount_minor,
            balance_minor: account.balance_minor,
            currency: posting.amount.currency().code(),
            kind,
            counterparty: posting.counterparty,
            reference: posting.reference.clone(),
        });
        Ok(())
    }

    pub async fn write(self, tx: &mut Tx<'_>) -> Result<(), Cause> {
        let Self { accounts, entries } = &self;
        if entries.is_empty() {
            return Ok(());
        }
        let is_last = |entry: &&NewEntry| accounts[&entry.account].entries == entry.number;
        let changed: Vec<&Account> =
            entries.iter().filter(is_last).map(|entry| &accounts[&entry.account]).collect();
        sqlx::query!(
            "WITH balances AS (
                UPDATE remit.accounts
                SET balance_minor = new.balance_minor, entries = new.entries, sent_minor = new.sent_minor,
                    posted_at = $1
                FROM unnest($2::text[], $3::bigint[], $4::bigint[], $5::bigint[])
                    AS new (id, balance_minor, entries, sent_minor)
                WHERE accounts.id = new.id
            )
            INSERT INTO remit.journal
                (posted_at, account, number, amount_minor, balance_minor, currency, kind, counterparty, reference)
            SELECT $1, unnest($6::text[]), unnest($7::bigint[]), unnest($8::bigint[]), unnest($9::bigint[]),
                unnest($10::text[]), unnest($11::text[]), unnest($12::text[]), unnest($13::text[])",
            tx.now,
            column(&changed, |account| &*account.id) as _,
            &column(&changed, |account| account.balance_minor),
            &column(&changed, |account| account.entries),
            &column(&changed, |account| account.sent_minor),
            column(entries, |entry| &*entry.account) as _,
            &column(entries, |entry| entry.number),
            &column(entries, |entry| entry.amount_minor),
            &column(entries, |entry| entry.balance_minor),
            column(entries, |entry| entry.currency) as _,
            column(entries, |entry| entry.kind) as _,
            column(entries, |entry| entry.counterparty.as_deref()) as _,
            column(entries, |entry| &*entry.reference) as _,
        )
        .execute(&mut *tx.db)
        .await?;
        Ok(())
    }
}
