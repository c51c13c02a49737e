//! Where a transfer's money is and why, in plain words.

use crate::{Reason, State, Status, Step};

impl State {
    /// Where the money is now and why.
    pub fn explain(&self) -> String {
        let mut story = match &self.request.reverses {
            Some(original) if self.failure_reason != Some(Reason::UnknownTransfer) => {
                self.explain_reversal(original)
            }
            _ => self.explain_transfer(),
        };
        let source = &self.request.source_account_id;
        let released = self.request.amount.minor() - self.shares().amount_minor;
        if released > 0 {
            story += &format!(" The other {} of the hold went back at the capture.", self.money(released));
        }
        if self.reversed_minor > 0 && self.failure_reason != Some(Reason::Reversed) {
            story +=
                &format!(" {source} has had {} of it back by reversal.", self.money(self.reversed_minor));
        }
        if self.reversing_minor > 0 {
            story += &format!(" A reversal of {} is under way.", self.money(self.reversing_minor));
        } else if let Some(reason) = self.reversal_failure {
            story += &format!(" The last reversal moved nothing: {}.", self.why(reason));
        }
        story
    }

    fn explain_transfer(&self) -> String {
        let (source, target) = (&self.request.source_account_id, &self.request.target_account_id);
        let shares = self.shares();
        let (amount, to_target) = (self.money(shares.amount_minor), self.money(shares.target_minor()));
        let why = self.failure_reason.map(|reason| self.why(reason)).unwrap_or_default();
        let is_whole = self.reversed_minor + self.reversing_minor == 0;
        match (self.status, self.current_step) {
            (Status::Completed, _) if self.contradicted => {
                format!("The {to_target} is booked as paid, but {target} was later reported not paid.")
            }
            (Status::Compensated, _) if self.failure_reason == Some(Reason::PayoutReturned) => {
                let splits = if shares.splits.is_empty() { "" } else { " The splits stay paid." };
                format!("{source} has the {to_target} back: {why}.{splits}")
            }
            (_, _) if self.contradicted => format!(
                "The {amount} is booked as a refund to {source}, but {target} was later reported paid."
            ),
            (Status::Completed, _) => match &shares.splits[..] {
                [] if is_whole => format!("{target} has the {amount}."),
                [] => format!("{target} was paid {amount}."),
                [only] => {
                    let (payee, minor) = (&only.account_id, self.money(only.amount_minor));
                    format!("{target} was paid {to_target}, and {payee} {minor}.")
                }
                many => {
                    let rest = self.money(shares.amount_minor - shares.target_minor());
                    format!("{target} was paid {to_target}, and {} more accounts {rest}.", many.len())
                }
            },
            (Status::Failed, _) => format!("Nothing moved: {why}."),
            (Status::Compensated, _) => format!("{source} has the {amount} back: {why}."),
            (_, Step::Debit) => format!("The debit of {source} has not answered yet."),
            (_, Step::CheckFraud) => format!("The {amount} has left {source} and awaits the fraud check."),
            (_, Step::Review) => format!("The {amount} has left {source} and awaits an approval."),
            (_, Step::Hold) => format!("The {amount} has left {source} and is held until it is captured."),
            (_, Step::Delay) => format!("The {amount} has left {source} and waits for its delay to end."),
            // The row is claimed before the send, so it cannot tell whether the bank has been reached.
            (_, Step::FencePayout) => {
                format!("The {amount} has left {source}. No bank has said yet whether it paid {target}.")
            }
            (_, Step::Fence) => format!(
                "The transfer is stopping. The ledger of {target} must first say whether it has the {amount}."
            ),
            (_, Step::Refund) => format!("The {amount} is on its way back to {source}: {why}."),
            (_, Step::Credit | Step::SendPayout | Step::TakeBack | Step::Done) => {
                format!("The {amount} has left {source} and is on its way to {target}.")
            }
        }
    }

    fn explain_reversal(&self, original: &str) -> String {
        let (source, amount) = (&self.request.source_account_id, self.request.amount);
        match (self.status.has_ended(), self.failure_reason.map(|reason| self.why(reason))) {
            (true, None) => format!("{source} has {amount} of {original} back."),
            (true, Some(why)) => format!("The reversal of {original} moved nothing: {why}."),
            (false, Some(why)) => format!("The reversal of {original} is being called off: {why}."),
            (false, None) => format!("{amount} of {original} is being taken back for {source}."),
        }
    }

    fn why(&self, reason: Reason) -> String {
        let is_about_source = self.status == Status::Failed && reason != Reason::UnknownLedger;
        let party =
            if is_about_source { &self.request.source_account_id } else { &self.request.target_account_id };
        reason.explain(self.refused_by.as_ref().unwrap_or(party))
    }

    fn money(&self, minor: i64) -> String {
        let currency = self.request.amount.currency();
        format!("{} {currency}", currency.format_minor(minor))
    }
}
