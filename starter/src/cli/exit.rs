//! Exit codes, and the code and message of each kind of error.

use std::{io, process::ExitCode};

use remit_domain::{Conflict, Invalid, RequestError, Status};
use remit_ledger::Cause;
use serde_json::json;

use crate::output::Output;

pub const HELP: &str = "Exit codes: 0 done, 1 a service could not be reached, 2 bad input, 3 not paid (or \
too late, or a break), 4 under way or waiting for a person, 5 an id conflict.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Unreachable = 1,
    BadInput = 2,
    NotPaid = 3,
    Pending = 4,
    Conflict = 5,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Done,
            Status::Failed | Status::Compensated => Self::NotPaid,
            Status::Pending | Status::ManualReview => Self::Pending,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub fn report(error: &anyhow::Error, output: Output) -> Exit {
    // The reader has what it wanted, as with `remit list | head`.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Unreachable;
    }
    let (exit, code) = classify(error);
    if output.json {
        eprintln!("{}", json!({"error": code, "message": format!("{error:#}")}));
    } else {
        eprintln!("error: {error:#}");
    }
    exit
}

pub fn classify(error: &anyhow::Error) -> (Exit, &'static str) {
    let refused = match error.downcast_ref() {
        Some(remit_starter::Error::Refused(refused)) => Some(refused),
        _ => error.downcast_ref(),
    };
    let cause = error.downcast_ref::<remit_ledger::Error>().map(|error| &error.cause);
    if matches!(refused, Some(RequestError::IdConflict(_))) || error.is::<Conflict>() {
        (Exit::Conflict, "id_conflict")
    } else if refused.is_some()
        || error.is::<Invalid>()
        || matches!(cause, Some(Cause::Unknown(_) | Cause::Misconfigured(_)))
    {
        (Exit::BadInput, "invalid_request")
    } else {
        (Exit::Unreachable, "unreachable")
    }
}
