//! Comparing a rail's payouts with its bank's statement. This is the only check that can see a payout
//! which a restored ledger has lost.
//!
//! Each payout claims one line that paid it and one that returned it, by its key or else by the bank's
//! reference. Whatever line is left over is one that the books do not have.

mod lines;

use std::fmt;

use remit_domain::{Invalid, LedgerName};
use remit_files::{Input, Options};
use remit_ledger::reconcile::{BookedPayout, BreakKind, Findings, counted};
use serde::Serialize;
use utoipa::ToSchema;

use self::lines::{Line, Lines, Unclaimed};
use crate::{Break, Caller, Period, Permission, Result, Service};

#[derive(Debug, Serialize, ToSchema)]
pub struct Compared {
    pub rail: LedgerName,
    pub breaks: u64,
    /// The statement's payouts and returns.
    pub lines: u64,
    /// The payouts that the books have as paid in the period.
    pub payouts: u64,
    /// The payouts that have not ended, and that the statement does not have.
    pub open_payouts: u64,
    /// How the file was read, in sentences.
    pub notes: Vec<String>,
    /// A thousand at most.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub first_breaks: Vec<Break>,
}

impl Service {
    /// `period` is the statement's: a payout outside it need not be on it. This blocks while it reads the file.
    pub async fn compare_with_bank(
        &self,
        caller: &Caller,
        rail: &LedgerName,
        (statement, options): (Input<'_>, &Options),
        period: Period,
        report: &(dyn Fn(&Break) + Sync),
    ) -> Result<Compared> {
        caller.require(Permission::Operate)?;
        period.check()?;
        if !self.settings.policy.rails.contains_key(rail) {
            let cause = format!("is not in the settings; name one that is, or add [rails.{rail}]");
            return Err(Invalid::new("rail", rail, cause).into());
        }
        let (ledgers, (mut lines, outline)) = (self.ledgers()?, Lines::read(statement, options)?);
        let (findings, mut payouts, mut open_payouts) = (Findings::new(report), 0, 0);
        for ledger in ledgers.iter() {
            let mut booked = ledger.booked_payouts(rail).await?;
            while let page @ [_, ..] = &booked.next_page().await?[..] {
                for payout in page {
                    let [paid, returned] =
                        [false, true].map(|is_return| claim(&mut lines, payout, is_return));
                    payouts +=
                        u64::from(payout.is_paid && payout.ended_at.is_some_and(|at| period.holds(at)));
                    open_payouts += u64::from(payout.is_open && paid.is_none());
                    for (kind, detail) in differences(payout, paid, returned, period) {
                        findings.add(kind, ledger.name(), &payout.id, detail);
                    }
                }
            }
        }
        for unclaimed in lines.unclaimed() {
            let Unclaimed { line, reference, is_repeat } = unclaimed?;
            let (kind, what) = match (line.is_return(), is_repeat) {
                (true, _) => {
                    (BreakKind::ReturnNotBooked, "but no payout of the books is left for it to return")
                }
                (false, true) => (BreakKind::PayoutRepeated, "once more than the books have"),
                (false, false) => (BreakKind::PayoutNotBooked, "but no ledger has this payout"),
            };
            findings.add(kind, rail, reference, format!("{}, {what}", tell(line)));
        }
        let (breaks, first_breaks) = findings.finish();
        let (rail, lines, notes) = (rail.clone(), lines.count(), outline.notes());
        Ok(Compared { rail, breaks, lines, payouts, open_payouts, notes, first_breaks })
    }
}

fn claim(lines: &mut Lines, payout: &BookedPayout, is_return: bool) -> Option<Line> {
    let mut references = [Some(&payout.key), payout.bank_reference.as_ref()].into_iter().flatten();
    references.find_map(|reference| lines.claim(reference, is_return, payout.amount_minor, payout.currency))
}

fn differences(
    payout: &BookedPayout,
    paid: Option<Line>,
    returned: Option<Line>,
    period: Period,
) -> Vec<(BreakKind, String)> {
    let amount = || format!("{} {}", payout.currency.format_minor(payout.amount_minor), payout.currency);
    let is_in_period = |time: Option<_>| time.is_some_and(|time| period.holds(time));
    let mut found = Vec::new();
    for line in paid.into_iter().chain(returned) {
        if !line.is_for(payout.amount_minor, payout.currency) {
            found
                .push((BreakKind::AmountDiffers, format!("{}, but the books have {}", tell(line), amount())));
        }
    }
    match paid {
        _ if payout.is_acknowledged => {}
        None if payout.is_paid && is_in_period(payout.ended_at) => {
            let detail = format!("the books have {} as paid, but the statement does not", amount());
            found.push((BreakKind::PayoutNotAtBank, detail));
        }
        Some(line) if payout.is_open => {
            found.push((BreakKind::PayoutNotBooked, format!("{}, but it is still open", tell(line))));
        }
        // If the bank has sent it back too, the refund was right.
        Some(line) if !payout.is_paid && returned.is_none() => {
            found.push((BreakKind::PayoutNotBooked, format!("{}, but it was refunded", tell(line))));
        }
        _ => {}
    }
    match returned {
        None if is_in_period(payout.returned_at) => {
            let detail = format!("the books have {} as returned, but the statement does not", amount());
            found.push((BreakKind::ReturnNotAtBank, detail));
        }
        Some(line) if payout.returned_at.is_none() && (payout.is_paid || payout.is_open) => {
            found.push((BreakKind::ReturnNotBooked, format!("{}, but no return is booked", tell(line))));
        }
        _ => {}
    }
    found
}

fn tell(line: Line) -> String {
    let verb = if line.is_return() { "returned" } else { "paid" };
    format!("the bank {verb} {} on line {}", line.amount(), line.number)
}

impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rail, breaks, lines, payouts, open_payouts, .. } = self;
        let (lines, payouts) = (counted(*lines, "line"), counted(*payouts, "payout"));
        write!(f, "Compared {lines} of the statement with {payouts} to {rail}. ")?;
        if *breaks == 0 { f.write_str("They agree.") } else { write!(f, "Breaks: {breaks}.") }?;
        if *open_payouts > 0 {
            write!(f, " Still open, and not on it: {}.", counted(*open_payouts, "payout"))?;
        }
        Ok(())
    }
}
