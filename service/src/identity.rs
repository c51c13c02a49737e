//! Ids that follow from content, so that the same row has the same id however its file is saved.
//!
//! These ids are stored for ever. Changing how they are made would pay old files again.

use std::collections::{HashMap, hash_map::Entry};

use remit_domain::{Invalid, TransferId};
use sha2::{Digest, Sha256};

pub fn new_id() -> TransferId {
    uuid::Uuid::now_v7().to_string().try_into().expect("a UUID is a valid id")
}

pub fn digest(content: &str) -> u128 {
    u128::from_be_bytes(Sha256::digest(content)[..16].try_into().expect("a digest has 16 bytes and more"))
}

/// `prefix`, which is at most a batch id long, and 96 bits of the digest of `content`.
pub fn digest_id(prefix: &str, content: &str) -> TransferId {
    format!("{prefix}-{:024x}", digest(content) >> 32).try_into().expect("the prefix is a valid, short id")
}

/// The line on which each name was first seen. Only digests are kept, so a long name costs no more.
#[derive(Default)]
pub struct FirstLines(HashMap<[u8; 16], u32>);

impl FirstLines {
    pub fn claim(&mut self, what: &str, name: &str, line: u64) -> Result<(), Invalid> {
        match self.0.entry(digest(name).to_be_bytes()) {
            Entry::Occupied(first) => Err(Invalid::new(
                what,
                name,
                format!("is on line {} too; each must be there once", first.get()),
            )),
            Entry::Vacant(entry) => {
                entry.insert(line.try_into().unwrap_or(u32::MAX));
                Ok(())
            }
        }
    }
}

/// Counts how often each content has come, to tell identical rows apart.
#[derive(Default)]
pub struct Occurrences(HashMap<[u8; 16], u32>);

impl Occurrences {
    /// 1 the first time, then 2, and so on.
    pub fn next(&mut self, content: &str) -> u32 {
        let count = self.0.entry(digest(content).to_be_bytes()).or_default();
        *count += 1;
        *count
    }
}
