//! What a refusal may tell a caller without `read`: nothing that is stored of what another name sent.

use remit_domain::{Conflict, Refusal, Request, State};

use crate::{Caller, Error, Permission, Service};

impl Caller {
    pub fn may_see(&self, state: &State) -> bool {
        self.may(Permission::Read) || state.sent_by.as_ref() == Some(&self.name)
    }
}

impl Service {
    /// The error for a request whose id is another transfer's.
    pub(crate) async fn id_conflict(&self, caller: &Caller, request: &Request, conflict: Conflict) -> Error {
        let may_see = caller.may(Permission::Read)
            || self.row(&request.key()).await.is_ok_and(|first| caller.may_see(&first.into()));
        Error::IdConflict(describe_conflict(&conflict, may_see))
    }
}

impl Error {
    /// The error of a decision, less what this caller may not see.
    pub fn shown_to(self, caller: &Caller) -> Self {
        match self {
            _ if caller.may(Permission::Read) => self,
            Self::IsFunding { id, .. } => Self::NoTransfer { name: id },
            Self::Refused { action, refusal, state }
                if !caller.may_see(&state) || is_about_another(&refusal) =>
            {
                Self::RefusedUnseen { action, refusal, transfer: state.request.key() }
            }
            _ => self,
        }
    }
}

pub(crate) fn describe_conflict(conflict: &Conflict, may_see: bool) -> String {
    if may_see {
        return conflict.to_string();
    }
    format!("id {} is already used, and differs in {}; use a new id", conflict.id, conflict.field)
}

pub(crate) fn without_values(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Conflict(conflict) => describe_conflict(conflict, false),
        Refusal::TooMuch { .. } | Refusal::NotAPayee(_) => "that is more than a payee has from it".into(),
        _ => refusal.to_string(),
    }
}

/// The id that is given for a reversal may be that of anybody's transfer.
fn is_about_another(refusal: &Refusal) -> bool {
    matches!(refusal, Refusal::Conflict(conflict) if conflict.field == "kind")
}
