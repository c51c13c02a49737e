//! Making keys, and knowing a caller by one. Only their hashes are kept.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, RwLock},
};

use remit_domain::Invalid;
use remit_settings::{Key, KeyFile, KeyHash};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Caller, Permission, Result};

#[derive(Serialize)]
pub struct NewKey {
    pub name: String,
    /// The bearer string.
    pub key: String,
    pub sha256: String,
    pub may: Vec<Permission>,
}

#[derive(Default)]
pub struct Keys(RwLock<HashMap<KeyHash, Arc<Caller>>>);

impl NewKey {
    pub fn new(name: String, may: Vec<Permission>) -> Result<Self> {
        Key::check_name(&name)?;
        let key = format!("remit_{}", random_hex()?);
        Ok(Self { name, sha256: hex::encode(Keys::hash(&key)), key, may })
    }

    /// Its lines for `remit.toml`.
    pub fn settings(&self) -> String {
        let name =
            if self.name.contains(['.', '@']) { format!("{:?}", self.name) } else { self.name.clone() };
        let may: Vec<_> = self.may.iter().map(ToString::to_string).collect();
        format!("[keys.{name}]\nsha256 = [\"{}\"]\nmay = {may:?}\n", self.sha256)
    }
}

impl Keys {
    /// A key is random and long, so a quick hash is enough, and the time that a lookup takes tells
    /// nothing about any key.
    pub fn hash(key: impl AsRef<[u8]>) -> KeyHash {
        Sha256::digest(key).into()
    }

    pub fn caller(&self, hash: &KeyHash) -> Option<Arc<Caller>> {
        self.0.read().expect("no holder panics").get(hash).cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.0.read().expect("no holder panics").is_empty()
    }

    /// Takes the file's keys. If they cannot be read, a key that was removed still stops working,
    /// and the others go on as they were.
    pub fn follow(&self, file: &KeyFile) -> Result<(), Invalid> {
        let (read, mut callers) = (file.keys(), self.0.write().expect("no holder panics"));
        callers.retain(|hash, _| file.mentions(hash));
        let verified = |key: Key| Arc::new(Caller { name: key.name.into(), is_verified: true, may: key.may });
        *callers = read?.into_iter().map(|(hash, key)| (hash, verified(key))).collect();
        Ok(())
    }
}

/// 256 bits that nobody can guess.
pub(crate) fn random_hex() -> io::Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(random))
}
