//! `[api]` and `[keys]`.

use std::{
    collections::{BTreeMap, HashMap},
    env,
    net::SocketAddr,
    num::NonZeroU16,
    path::PathBuf,
};

use remit_domain::Invalid;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use crate::{Flags, file};

const LISTEN_VARIABLE: &str = "REMIT_API_LISTEN";

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    /// `None` means port 8480 on loopback.
    pub listen: Option<SocketAddr>,
    /// In flight at once. Further ones are refused.
    pub requests_max: NonZeroU16,
    pub tls: Option<Tls>,
}

/// Two PEM files.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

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

/// The SHA-256 of a bearer string.
pub type KeyHash = [u8; 32];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    pub name: String,
    pub may: Vec<Permission>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyTable {
    sha256: Vec<String>,
    may: Vec<Permission>,
}

/// The settings file as it is now, for a program that follows its keys without a restart.
#[derive(Clone, Default, PartialEq)]
pub struct KeyFile {
    path: PathBuf,
    text: String,
}

impl Default for Api {
    fn default() -> Self {
        Self { listen: None, requests_max: NonZeroU16::new(4096).expect("it is not zero"), tls: None }
    }
}

impl Api {
    pub(crate) fn with_environment(mut self) -> Result<Self, Invalid> {
        if let Some(text) = env::var(LISTEN_VARIABLE).ok().filter(|text| !text.is_empty()) {
            let invalid =
                |_| Invalid::new(LISTEN_VARIABLE, &text, "is no address; write it like 127.0.0.1:8480");
            self.listen = Some(text.parse().map_err(invalid)?);
        }
        Ok(self)
    }
}

impl Key {
    /// Names are compared, so two that look alike must not both be possible.
    pub fn check_name(name: &str) -> Result<(), Invalid> {
        let is_allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b"_-.@".contains(&b);
        let cause = match name {
            "remit" => "is what Remit signs its own decisions with; choose another",
            _ if (1..=64).contains(&name.len()) && name.bytes().all(is_allowed) => return Ok(()),
            _ => "cannot name a key; use 1 to 64 lower-case letters, digits, _, -, . or @",
        };
        Err(Invalid::new("name", name, cause))
    }
}

impl KeyFile {
    pub fn read(flags: &Flags) -> Result<Self, Invalid> {
        let (path, text) = file::read_text(flags.config.as_deref())?;
        Ok(Self { path: path.into(), text })
    }

    /// Reads `[keys]` alone, so that a mistake in another setting does not keep a key alive.
    pub fn keys(&self) -> Result<HashMap<KeyHash, Key>, Invalid> {
        #[derive(Deserialize)]
        struct OnlyKeys {
            #[serde(default)]
            keys: BTreeMap<String, KeyTable>,
        }
        keys(&file::parse::<OnlyKeys>(&self.path, &self.text)?.keys)
    }

    /// Whether the hash is still written there, outside a comment. This needs no valid TOML.
    pub fn mentions(&self, hash: &KeyHash) -> bool {
        let hash = hex::encode(hash);
        self.text
            .lines()
            .any(|line| line.split('#').next().unwrap_or_default().to_ascii_lowercase().contains(&hash))
    }
}

pub(crate) fn keys(tables: &BTreeMap<String, KeyTable>) -> Result<HashMap<KeyHash, Key>, Invalid> {
    let mut keys = HashMap::new();
    for (name, table) in tables {
        Key::check_name(name)?;
        for text in &table.sha256 {
            let mut hash = KeyHash::default();
            // Not quoted: somebody may have pasted the key itself.
            hex::decode_to_slice(text, &mut hash).map_err(|_| {
                Invalid::new("key", name, "has a sha256 that is not 64 hex digits; give the key's hash")
            })?;
            let key = Key { name: name.clone(), may: table.may.clone() };
            if let Some(other) = keys.insert(hash, key).filter(|other| other.name != *name) {
                return Err(Invalid::new(
                    "key",
                    name,
                    format!("has the same sha256 as {}; make a new one", other.name),
                ));
            }
        }
    }
    Ok(keys)
}
