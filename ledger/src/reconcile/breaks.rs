//! What can be found wrong, and collecting it in bounded memory.

use std::sync::Mutex;

use remit_domain::LedgerName;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const FIRST_BREAKS_MAX: usize = 1000;

/// The runbook says what each means, and how to mend it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BreakKind {
    // Of an account.
    BalanceDiffers,
    RunningBalanceDiffers,
    Overdrawn,
    ClosedAccountOwed,
    // Within a ledger.
    LedgerUnbalanced,
    JournalDiffers,
    ReversalsDiffer,
    OpenListDiffers,
    PayoutContradicted,
    LedgerUnknown,
    // Between two ledgers.
    ClearingDiffers,
    CreditWithoutDebit,
    CreditMissing,
    LegsDiffer,
    // Against a bank's statement.
    PayoutNotBooked,
    PayoutNotAtBank,
    PayoutRepeated,
    AmountDiffers,
    ReturnNotBooked,
    ReturnNotAtBank,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Break {
    #[serde(rename = "break")]
    pub kind: BreakKind,
    /// Or the rail, for a line of its statement that no ledger knows.
    pub ledger: LedgerName,
    /// The account, transfer, currency, ledger or bank's reference that is wrong.
    pub subject: String,
    pub detail: String,
}

/// Hands each break on as it is found, and keeps only the first thousand.
pub struct Findings<'a> {
    report: &'a (dyn Fn(&Break) + Sync),
    kept: Mutex<(u64, Vec<Break>)>,
}

impl<'a> Findings<'a> {
    pub fn new(report: &'a (dyn Fn(&Break) + Sync)) -> Self {
        Self { report, kept: Mutex::default() }
    }

    pub fn add(&self, kind: BreakKind, ledger: &LedgerName, subject: impl ToString, detail: String) {
        let found = Break { kind, ledger: ledger.clone(), subject: subject.to_string(), detail };
        (self.report)(&found);
        let (count, first) = &mut *self.kept.lock().expect("no holder panics");
        *count += 1;
        if first.len() < FIRST_BREAKS_MAX {
            first.push(found);
        }
    }

    /// How many there were, and the first.
    pub fn finish(self) -> (u64, Vec<Break>) {
        self.kept.into_inner().expect("no holder panics")
    }
}
