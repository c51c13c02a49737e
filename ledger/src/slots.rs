//! Filling a transfer's slot in its target ledger: by a credit, a take-back or a fence.
//!
//! As with the row, the key decides: the first insert stands, and the loser reads it.

use std::collections::HashMap;

use remit_domain::{Account, AccountId, Answer, LedgerName, Money, Reason, Step, Time, Transfer, TransferId};

use crate::{
    Cause, Error, Ledger,
    books::{Books, Kind, Posting},
    column,
    connection::{Tx, until_unraced},
    error::stored,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Slot {
    pub id: TransferId,
    pub attempt: i32,
    pub account: AccountId,
    pub amount: Money,
    pub answer: Answer,
    pub rejection: Option<Reason>,
}

struct SlotRow {
    id: String,
    attempt: i32,
    account: String,
    amount_minor: i64,
    currency: String,
    answer: String,
    reason: Option<String>,
}

impl TryFrom<SlotRow> for Slot {
    type Error = Cause;

    fn try_from(row: SlotRow) -> Result<Self, Cause> {
        Ok(Self {
            id: row.id.try_into()?,
            attempt: row.attempt,
            account: row.account.try_into()?,
            amount: Money::new(row.amount_minor, stored(&row.currency)?)?,
            answer: stored(&row.answer)?,
            rejection: row.reason.as_deref().map(stored).transpose()?,
        })
    }
}

impl Ledger {
    /// What a credit to this account would be answered now. It writes nothing.
    pub async fn rehearse_credit(
        &self,
        account: &AccountId,
        amount: Money,
    ) -> Result<Result<(), Reason>, Error> {
        Ok(self.read_account(account).await?.and_then(|account| account.may_receive(amount)))
    }

    /// What a take-back from this account would be answered now. It writes nothing.
    pub async fn rehearse_take_back(
        &self,
        account: &AccountId,
        amount: Money,
    ) -> Result<Result<(), Reason>, Error> {
        Ok(self.read_account(account).await?.and_then(|account| account.may_pay(amount)))
    }

    async fn read_account(&self, id: &AccountId) -> Result<Result<Account, Reason>, Error> {
        self.transact(async |tx| {
            Ok(Books::lock(tx, vec![id]).await?.account(id).cloned().ok_or(Reason::UnknownAccount))
        })
        .await
    }

    /// Does the next step of each of `transfers`, which have distinct ids and are all at
    /// [`Step::Credit`], [`Step::TakeBack`] or [`Step::Fence`]. Returns what each slot holds.
    pub(crate) async fn fill_slots(
        &self,
        source: &LedgerName,
        transfers: &[&Transfer],
    ) -> Result<Vec<Slot>, Error> {
        until_unraced(|| self.transact(async |tx| fill(tx, source, transfers).await)).await
    }
}

async fn fill(tx: &mut Tx<'_>, source: &LedgerName, transfers: &[&Transfer]) -> Result<Vec<Slot>, Cause> {
    // A fence takes no account's lock, so it gets past a credit that waits for one.
    let moving = transfers.iter().filter(|transfer| transfer.progress.step() != Step::Fence);
    let mut books = Books::lock(tx, column(moving, |transfer| &*transfer.request.target_account_id)).await?;
    let filled = read(tx, source, column(transfers, |transfer| &**transfer.request.id())).await?;
    let filled: HashMap<_, _> = filled.iter().map(|slot| ((&slot.id, slot.attempt), slot)).collect();
    let (mut slots, mut new) = (Vec::with_capacity(transfers.len()), Vec::new());
    for transfer in transfers {
        let request = &transfer.request;
        match filled.get(&(request.id(), transfer.progress.attempt)) {
            Some(&slot) if slot.account == request.target_account_id && slot.amount == request.amount => {
                slots.push(slot.clone());
            }
            Some(slot) => {
                let id = &slot.id;
                return Err(Cause::Fault(format!(
                    "the slot of {source}:{id} is another transfer's; run `remit reconcile`"
                )));
            }
            None => {
                new.push(slots.len());
                slots.push(answer(transfer, source, &mut books, tx.now)?);
            }
        }
    }
    insert(tx, source, column(&new, |index| &slots[*index])).await?;
    books.write(tx).await?;
    Ok(slots)
}

fn answer(transfer: &Transfer, source: &LedgerName, books: &mut Books, now: Time) -> Result<Slot, Cause> {
    let (id, account, amount) =
        (transfer.request.id(), &transfer.request.target_account_id, transfer.request.amount);
    let target = books.account(account).ok_or(Reason::UnknownAccount);
    let allowed = match transfer.progress.step() {
        Step::Credit => Some(target.and_then(|target| target.may_receive(amount)).map(|()| Kind::Credit)),
        Step::TakeBack => Some(target.and_then(|target| target.may_pay(amount)).map(|()| Kind::TakeBack)),
        _ => None,
    };
    let (answer, rejection) = match allowed {
        Some(Ok(kind)) => {
            books.post(
                Posting { kind, account, amount, counterparty: Some(source.clone()), reference: id },
                now,
            )?;
            (Answer::Applied, None)
        }
        Some(Err(reason)) => (Answer::Rejected, Some(reason)),
        None => (Answer::Fenced, None),
    };
    Ok(Slot {
        id: id.clone(),
        attempt: transfer.progress.attempt,
        account: account.clone(),
        amount,
        answer,
        rejection,
    })
}

/// Every slot of these transfers, in order of id.
pub(crate) async fn read(tx: &mut Tx<'_>, source: &LedgerName, ids: Vec<&str>) -> Result<Vec<Slot>, Cause> {
    // The lateral join makes one descent of the index for each id, whatever the statistics say.
    let rows = sqlx::query_as!(
        SlotRow,
        "SELECT slot.* FROM unnest($2::text[]) AS wanted (id), LATERAL (
            SELECT id, attempt, account, amount_minor, currency, answer, reason FROM remit.slots
            WHERE source_ledger = $1 AND id = wanted.id ORDER BY attempt
        ) slot",
        &**source,
        ids as _
    )
    .fetch_all(&mut *tx.db)
    .await?;
    let mut slots: Vec<Slot> = rows.into_iter().map(Slot::try_from).collect::<Result<_, _>>()?;
    slots.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(slots)
}

async fn insert(tx: &mut Tx<'_>, source: &LedgerName, mut new: Vec<&Slot>) -> Result<(), Cause> {
    if new.is_empty() {
        return Ok(());
    }
    new.sort_unstable_by_key(|slot| &slot.id);
    sqlx::query!(
        "INSERT INTO remit.slots (created_at, source_ledger, id, attempt, account, amount_minor, currency, answer, reason)
        SELECT $1, $2, unnest($3::text[]), unnest($4::int[]), unnest($5::text[]), unnest($6::bigint[]),
            unnest($7::text[]), unnest($8::text[]), unnest($9::text[])",
        tx.now,
        &**source,
        column(&new, |slot| &*slot.id) as _,
        &column(&new, |slot| slot.attempt),
        column(&new, |slot| &*slot.account) as _,
        &column(&new, |slot| slot.amount.minor()),
        column(&new, |slot| slot.amount.currency().code()) as _,
        column(&new, |slot| <&str>::from(slot.answer)) as _,
        column(&new, |slot| slot.rejection.map(<&str>::from)) as _,
    )
    .execute(&mut *tx.db)
    .await?;
    Ok(())
}
