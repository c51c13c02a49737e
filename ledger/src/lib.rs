//! Every SQL statement of Remit.
//!
//! A [`Ledger`] is one database, and [`Ledgers`] runs the steps that span two. Each step takes a
//! set of transfers and answers as if they had come one by one. `step.rs` says how.
//!
//! Locks are always taken in one order: transfer rows by id, then accounts by id, then the keys
//! of new rows by id. No transaction is open in two ledgers at once.

mod accounts;
mod attention;
mod balances;
mod batches;
mod connection;
mod debit;
mod decide;
mod error;
mod events;
mod first_try;
mod fundings;
mod gather;
mod health;
mod import;
mod journal;
mod ledgers;
mod locks;
mod migrate;
mod outside;
mod pool;
pub mod reconcile;
mod recovery;
mod rows;
mod schema;
mod search;
mod sessions;
mod slots;
mod snapshot;
mod spelling;
mod statement;
mod step;
mod store;
mod trial_balance;
mod uploads;
mod url;
mod volumes;

pub use accounts::{AccountChange, AccountDecision, AccountView};
pub use attention::{Attention, EVENTS_COUNTED_MAX, Queue, STUCK_AFTER};
pub use balances::Balance;
pub use batches::{
    BatchAction, BatchDecision, BatchRow, Fate, Lane, LaneFilter, NewLane, OpenRows, Overlap, Page,
    PageWriter, Sealed, Sums, Tally, payment_hash,
};
pub use connection::{Ledger, Observer, Options};
pub use decide::{Reversal, Ruled};
pub use error::{Cause, Error, Misconfiguration};
pub use events::{Event, Failure, Pause, Undelivered};
pub use first_try::FirstTry;
pub use fundings::{Funded, FundingRefusal};
pub use import::{Imported, Opening};
pub use journal::{Entry, Journal};
pub use ledgers::{LEDGER_STEPS, Ledgers};
pub use recovery::Backlog;
pub use search::Filter;
pub use sessions::Lifetime;
pub use spelling::Named;
pub use statement::{EntryRange, StatementEntry};
pub use trial_balance::{LineKind, TrialBalance, TrialLine};
pub use uploads::UploadPart;
pub use volumes::Volume;

/// One array of a set-based statement.
fn column<'a, Row: 'a, Cell>(
    rows: impl IntoIterator<Item = &'a Row>,
    cell: impl Fn(&'a Row) -> Cell,
) -> Vec<Cell> {
    rows.into_iter().map(cell).collect()
}
