//! Stored batches.
//!
//! The rows of a file that one ledger pays are a *lane*, kept there in pages. A batch comes about in
//! two steps: its sender seals each lane (`seal`), and a worker that finds them all sealed accepts the
//! batch (`accept`). Each lane's workflow then debits its pages in order (`carry`).
//!
//! A lane's flags are decided in each ledger in turn (`decide`), so lanes may differ for a while.
//! Every such decision is safe to repeat, and the workers finish those left half done (`spread`).

mod accept;
mod carry;
mod decide;
mod lane;
mod overlap;
mod page;
mod rows;
mod seal;
mod spread;

pub use decide::{BatchAction, BatchDecision};
pub(crate) use decide::{held_batches, stopped_rows};
pub use lane::{Lane, LaneFilter, OpenRows};
pub use overlap::{Overlap, payment_hash};
pub use page::{BatchRow, Page, PageWriter};
pub use rows::{Fate, Tally};
pub use seal::{NewLane, Sealed};

/// Minor units of each currency.
pub type Sums = std::collections::BTreeMap<remit_domain::Currency, i128>;
