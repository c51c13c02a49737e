//! Who calls, and what they may do.

use remit_domain::Note;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Permission {
    Read,
    /// Open accounts and send. Capture, cancel and reverse what its own name sent.
    Send,
    /// Change how much money there is to spend.
    Fund,
    /// Approve or cancel a review that another name sent.
    Approve,
    /// Capture, cancel and reverse anybody's, and look after accounts, books and events.
    Operate,
}

#[derive(Debug, Clone)]
pub struct Caller {
    pub name: Note,
    /// A key proved the name. Otherwise it is only claimed.
    pub is_verified: bool,
    pub may: Vec<Permission>,
}

impl Caller {
    /// Somebody who holds the ledgers' passwords, and so may do anything.
    pub fn claimed(name: impl Into<Note>) -> Self {
        Self { name: name.into(), is_verified: false, may: Permission::VARIANTS.into() }
    }

    pub fn may(&self, permission: Permission) -> bool {
        self.may.contains(&permission)
    }

    pub fn require(&self, permission: Permission) -> Result<()> {
        if self.may(permission) { Ok(()) } else { Err(self.lacks(permission)) }
    }

    pub(crate) fn lacks(&self, needs: Permission) -> Error {
        Error::Forbidden { caller: self.name.clone(), needs }
    }
}
