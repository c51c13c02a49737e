//! Every SQL statement of Remit.
//!
//! A [`Ledger`] is one database, and [`Ledgers`] runs the steps that span two. Each step takes a
//! set of transfers and answers as if they had come one by one.
//!
//! Locks are always taken in one order: transfer rows by id, then accounts by id, then the keys
//! of new rows by id. No transaction is open in two ledgers at once.

mod accounts;
mod batches;
mod books;
mod change;
mod connection;
mod debit;
mod error;
mod events;
mod fundings;
mod health;
mod import;
mod ledgers;
mod migrate;
mod pool;
pub mod reconcile;
mod recovery;
mod rows;
mod schema;
mod search;
mod slots;
mod statement;
mod url;

pub use accounts::{AccountDecision, AccountView};
pub use batches::{BatchRecord, Repeat, payment_hash};
pub use change::Change;
pub use connection::{Ledger, Observer, Options};
pub use debit::Debited;
pub use error::{Cause, Error, Misconfiguration};
pub use events::{Event, Failure, Pause, Undelivered};
pub use fundings::Funding;
pub use import::{Imported, Opening};
pub use ledgers::Ledgers;
pub use recovery::Backlog;
pub use search::Filter;
pub use statement::Entry;

/// One array of a set-based statement.
fn column<'a, Row: 'a, Cell>(
    rows: impl IntoIterator<Item = &'a Row>,
    cell: impl Fn(&'a Row) -> Cell,
) -> Vec<Cell> {
    rows.into_iter().map(cell).collect()
}
