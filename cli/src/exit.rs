//! Exit codes, and what the command line says about each kind of error.

use std::{io, process::ExitCode};

use remit_domain::Invalid;
use remit_service::{Code, Effect, Error};
use serde_json::json;

use crate::output::{self, Output, word};

pub const HELP: &str = "Exit codes: 0 done, 1 a service could not be reached, 2 bad input, 3 not paid (or \
too late, or a break), 4 under way or waiting for a person, 5 an id conflict.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exit(u8);

impl Exit {
    pub const DONE: Self = Self(0);
    pub const BAD_INPUT: Self = Self(2);
    pub const NOT_PAID: Self = Self(3);
    pub const PENDING: Self = Self(4);
}

impl From<Effect> for Exit {
    fn from(effect: Effect) -> Self {
        Self(effect.exit_and_status().0)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit.0)
    }
}

pub fn report(error: &anyhow::Error, output: Output) -> Exit {
    let (code, hint) = match error.downcast_ref::<Error>() {
        Some(error) => (error.code(), hint(error)),
        None if error.is::<Invalid>() => (Code::InvalidRequest, String::new()),
        None => (Code::IoError, String::new()),
    };
    match error.downcast_ref::<io::Error>() {
        // The reader has what it wanted, as with `remit list | head`.
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        _ if output.json => say!("{}", json!({"error": code, "message": format!("{error}{hint}")})),
        _ => say!("error: {error}{hint}"),
    }
    Exit(code.exit_and_status().0)
}

/// The next step, as the rest of the error's message.
fn hint(error: &Error) -> String {
    match error {
        Error::NoTransfer { .. } => ". If it was just sent in a batch or a stream it may still be queued, so send it again only under the same id".into(),
        Error::NoAccount { .. } => "; open it with `remit account open`".into(),
        Error::AccountClosed { .. } => "; open another".into(),
        Error::IsBatch { batch } => format!("; see `remit status --batch {}`", word(batch)),
        Error::IsFunding { account, .. } => format!("; `remit account statement {}` shows it", word(account)),
        Error::NeedsLedger { ledger } => format!("; set REMIT_LEDGER_{} and ask again", ledger.to_ascii_uppercase()),
        Error::Refused { state, .. } => format!(". See `remit status {}`", output::name(&state.request)),
        Error::BatchChanged { batch } => format!(
            ". To correct it, first stop it with `remit cancel --batch {}`. That says what was paid, and writes the \
             rest to a retry file, which you correct and send under a new --id",
            word(batch)
        ),
        Error::BatchRepeats { batch, .. } => format!(
            ". To finish that batch, use its id. To correct it, run `remit cancel --batch {}` and send only its \
             retry file. To pay them twice, give --allow-repeat",
            word(batch)
        ),
        Error::BatchRefused { batch, .. } | Error::BatchHalfStored { batch, .. } => format!(". See `remit status --batch {}`", word(batch)),
        Error::BatchUncertain { .. } => ". Give it again when that ledger is back".into(),
        Error::RowIdsUsed(_) => "\nIf the id column only numbers rows or people, leave it out with --column id=".into(),
        _ => String::new(),
    }
}
