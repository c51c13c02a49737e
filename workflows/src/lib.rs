//! Remit's workflows, and the declarations of the activities that they call.
//!
//! PostgreSQL holds the truth and a workflow only drives it to an end: every activity returns the
//! stored row, and the row says what comes next. So any number of runs of one transfer agree.

pub mod activities;
mod batch;
mod calls;
mod json;
mod markdown;
mod names;
pub mod outside;
mod reverse;
mod run;
mod saga;
mod signal;
mod stored_batch;
mod strays;
mod transfer;

pub use batch::{BATCH_BYTES_MAX, BATCH_ROWS_MAX, Batch, MoneyTransferBatch, ReadTransfers, RowResult};
pub use json::Json;
pub use markdown::summary;
pub use names::SENDER_MEMO;
pub use reverse::{Reversal, ReverseTransfer};
pub use stored_batch::{BatchLane, StoredBatch};
pub use transfer::MoneyTransfer;
