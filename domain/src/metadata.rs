//! The caller's own keys and values on a transfer or a funding.

use std::{collections::BTreeMap, fmt, ops::Deref};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Invalid,
    names::{check_name, check_text},
    plain,
};

const KEYS_MAX: usize = 20;
const KEY_BYTES_MAX: usize = 40;
const VALUE_BYTES_MAX: usize = 256;

/// Keys and values are kept in their plain spelling, so that a search finds them however it is typed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Metadata(BTreeMap<String, String>);

impl Metadata {
    pub fn new(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self, Invalid> {
        let mut map = BTreeMap::new();
        for (key, value) in pairs {
            let (key, value) = (plain(&key), plain(&value));
            check_name("metadata key", &key, KEY_BYTES_MAX)?;
            check_text("metadata value", &value, VALUE_BYTES_MAX)?;
            let cause = match map.insert(key.to_string(), value.into_owned()) {
                _ if key.contains('=') => "holds an equals sign; remove it".into(),
                Some(_) => "is given twice; give it once".into(),
                None if map.len() > KEYS_MAX => format!("is one too many; give {KEYS_MAX} keys at most"),
                None => continue,
            };
            return Err(Invalid::new("metadata key", &key, cause));
        }
        Ok(Self(map))
    }

    /// Reads pairs that are written as `order=1234`.
    pub fn parse(pairs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Invalid> {
        let split = |pair: &str| match pair.split_once('=') {
            Some((key, value)) => Ok((key.into(), value.into())),
            None => Err(Invalid::new("metadata", pair, "has no value; write it like order=1234")),
        };
        Self::new(pairs.into_iter().map(|pair| split(pair.as_ref())).collect::<Result<Vec<_>, _>>()?)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl TryFrom<BTreeMap<String, String>> for Metadata {
    type Error = Invalid;

    fn try_from(map: BTreeMap<String, String>) -> Result<Self, Invalid> {
        Self::new(map)
    }
}

impl Deref for Metadata {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl fmt::Display for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self.0.iter().map(|(key, value)| format!("{key}={value}")).collect();
        f.write_str(&pairs.join(", "))
    }
}
