//! Who calls, and what they may do.

use remit_domain::{Actor, Note};
use strum::VariantArray;

use crate::{Error, Permission, Result};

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

    pub fn actor(&self) -> Actor {
        Actor { name: self.name.clone(), is_verified: self.is_verified }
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
