//! Who is signed in to the console. Times are the database's, so that workers agree on them.

use std::time::Duration;

use crate::{Error, Ledger};

/// How long a session lasts without use, and in all.
#[derive(Debug, Clone, Copy)]
pub struct Lifetime {
    pub idle: Duration,
    pub whole: Duration,
}

impl Ledger {
    /// Also deletes the sessions that have run out.
    pub async fn open_session(
        &self,
        token_hash: &[u8],
        key_hash: &[u8],
        life: Lifetime,
    ) -> Result<(), Error> {
        self.transact(async |tx| {
            let open = sqlx::query!(
                "WITH ended AS (DELETE FROM remit.sessions WHERE used_at <= $4)
                INSERT INTO remit.sessions (token_hash, key_hash, created_at, used_at) VALUES ($1, $2, $3, $3)",
                token_hash,
                key_hash,
                tx.now,
                tx.now - life.idle,
            );
            open.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }

    /// The hash of the key that opened it, if it has not run out. A use is written once a minute at
    /// most, so that few pages wait for a commit.
    pub async fn session(
        &self,
        token_hash: &[u8],
        life: Lifetime,
        is_use: bool,
    ) -> Result<Option<Vec<u8>>, Error> {
        self.transact(async |tx| {
            let key_hash = sqlx::query_scalar!(
                "WITH used AS (
                    UPDATE remit.sessions SET used_at = $2
                    WHERE $5 AND token_hash = $1 AND used_at > $3 AND used_at < $2::timestamptz - interval '1 minute'
                ) SELECT key_hash FROM remit.sessions WHERE token_hash = $1 AND used_at > $3 AND created_at > $4",
                token_hash,
                tx.now,
                tx.now - life.idle,
                tx.now - life.whole,
                is_use,
            );
            Ok(key_hash.fetch_optional(&mut *tx.db).await?)
        })
        .await
    }

    pub async fn end_session(&self, token_hash: &[u8]) -> Result<(), Error> {
        self.transact(async |tx| {
            let end = sqlx::query!("DELETE FROM remit.sessions WHERE token_hash = $1", token_hash);
            end.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }
}
