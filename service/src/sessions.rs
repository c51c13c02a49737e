//! Signing in to the console. A session is a random token that stands for a key, so it may do
//! whatever that key may do now, and nothing once the key is gone.

use std::{sync::Arc, time::Duration};

use remit_ledger::Lifetime;

use crate::{Caller, Keys, Result, Service, keys::random_hex};

const SESSION: Lifetime =
    Lifetime { idle: Duration::from_secs(30 * 60), whole: Duration::from_secs(12 * 3600) };

impl Service {
    /// The new session's token, unless the key is not known.
    pub async fn sign_in(&self, keys: &Keys, key: &str) -> Result<Option<String>> {
        let key_hash = Keys::hash(key);
        if keys.caller(&key_hash).is_none() {
            return Ok(None);
        }
        let token = random_hex()?;
        self.first_ledger()?.open_session(&Keys::hash(&token), &key_hash, SESSION).await?;
        Ok(Some(token))
    }

    /// Who has this session. Only a use by a person keeps it from going idle.
    pub async fn signed_in(&self, keys: &Keys, token: &str, is_use: bool) -> Result<Option<Arc<Caller>>> {
        let Some(key_hash) = self.first_ledger()?.session(&Keys::hash(token), SESSION, is_use).await? else {
            return Ok(None);
        };
        let caller = key_hash.try_into().ok().and_then(|key_hash| keys.caller(&key_hash));
        if caller.is_none() {
            self.sign_out(token).await?;
        }
        Ok(caller)
    }

    pub async fn sign_out(&self, token: &str) -> Result<()> {
        Ok(self.first_ledger()?.end_session(&Keys::hash(token)).await?)
    }
}
