//! Where a list goes on.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::Datelike;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Invalid, Time};

/// A place in one list. What it holds is not for callers to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cursor(pub String);

impl Cursor {
    /// The place after a transfer, named as `t1` or `alpha:t1`, in a list of transfers.
    pub fn after_transfer(name: &str) -> Self {
        Self::at(&name)
    }

    pub fn at(place: &impl Serialize) -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(place).expect("a place is plain data")))
    }

    pub fn place<P: DeserializeOwned>(&self) -> Result<P, Invalid> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(&self.0).ok();
        let place = json.and_then(|json| serde_json::from_slice::<Value>(&json).ok());
        // A list in order of time has that first, and PostgreSQL fails on one from long enough ago.
        let is_ancient = |place: &Value| Time::deserialize(&place[0]).is_ok_and(|time| time.year() < 1);
        place.filter(|place| !is_ancient(place)).and_then(|place| P::deserialize(place).ok()).ok_or_else(
            || Invalid::new("cursor", &self.0, "is not from this list; give the one that its last page gave"),
        )
    }
}
