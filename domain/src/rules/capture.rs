//! A capture happens once. It may lower what each payee gets and never raise it, so that it cannot get
//! round a check that saw the whole.

use crate::{Conflict, Kept, Part, Refusal, Shares, Step, Time, Transfer};

impl Transfer {
    pub(super) fn capture(&mut self, part: Option<&Part>, is_repeat: bool, now: Time) -> Result<(), Refusal> {
        if !is_repeat {
            self.may_pass(Step::Hold, Refusal::NoHold)?;
        }
        let shares = self.captured_shares(part.unwrap_or(&Part::default()))?;
        if is_repeat {
            let [first, given] =
                [self.shares(), shares].map(|all| all.describe(self.request.amount.currency()));
            return Ok(Conflict::check(self.request.id(), "capture", first, given).map_err(Box::new)?);
        }
        self.remove_gate(Step::Hold, now);
        if shares.amount_minor < self.request.amount.minor() {
            self.progress.controls.kept = Some(Kept { at: now, shares }.into());
        }
        Ok(())
    }

    fn captured_shares(&self, part: &Part) -> Result<Shares, Refusal> {
        let held = self.request.shares();
        let amount_minor = part.amount_minor.unwrap_or(held.amount_minor);
        let splits = match &part.splits {
            Some(splits) => splits,
            None if amount_minor >= held.amount_minor || held.splits.is_empty() => &held.splits,
            None => {
                let cause = "it has splits, so a smaller capture must say what each of them gets";
                return Err(Refusal::BadAmounts(cause.into()));
            }
        };
        match held.carve(amount_minor, splits, &self.request)? {
            shares if shares.target_minor() > 0 => Ok(shares),
            _ => Err(Refusal::BadAmounts("its target would get nothing".into())),
        }
    }
}
