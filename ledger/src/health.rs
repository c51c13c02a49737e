//! Whether a ledger's server can take a commit, and keep it.

use sqlx::{Connection, PgConnection};

use crate::{Cause, Error, Ledger};

impl Ledger {
    /// Whether a transfer could be committed now. It asks on a connection of its own, so that a busy
    /// pool does not look like an outage.
    pub async fn health(&self) -> Result<(), Error> {
        let _turn = self.health_check.lock().await;
        let check = async {
            let mut db = self.connect().await?;
            let is_read_only =
                sqlx::query_scalar!(r#"SELECT current_setting('transaction_read_only') = 'on' AS "is!""#)
                    .fetch_one(&mut db)
                    .await?;
            db.close().await?;
            if is_read_only { Err(Cause::ReadOnly) } else { Ok(()) }
        };
        check.await.map_err(|cause| self.error(cause))
    }

    /// Checks the schema, the name and any pooler. Returns warnings about durability.
    pub async fn check(&self) -> Result<Vec<String>, Error> {
        let check = async {
            // Two clients name their statements alike, which shows a pooler that mixes them up.
            let (_first, mut db) = (self.connect().await?, self.connect().await?);
            let server = sqlx::query!(
                r#"SELECT current_setting('fsync') AS "fsync!", current_setting('synchronous_commit') AS "commit!""#
            )
            .fetch_one(&mut db)
            .await?;
            let mut warnings = Vec::new();
            if server.fsync == "off" {
                warnings.push("fsync is off, so a power cut can lose commits; turn it on".into());
            }
            if let setting @ ("off" | "local") = server.commit.as_str() {
                warnings
                    .push(format!("synchronous_commit is {setting}; Remit turns it on for its own commits"));
            }
            Ok::<_, Cause>(warnings)
        };
        check.await.map_err(|cause| self.error(cause))
    }
}

/// Refuses a new connection while commits cannot reach the synchronous standby.
///
/// A commit that waits for the standby keeps its backend after we hang up, so replacing its connection
/// would fill the server. Cancelling it would be worse: it is hidden and holds its locks only while it
/// waits, and afterwards a repeat would find it and call it safe. A restart of the server reveals such
/// commits too, which is why having no standby at all is enough to refuse.
pub(crate) async fn verify_standby(db: &mut PgConnection) -> Result<(), Cause> {
    let is_lost = sqlx::query_scalar!(
        r#"SELECT current_setting('synchronous_standby_names') <> '' AND NOT pg_is_in_recovery() AND (
            NOT EXISTS (SELECT FROM pg_stat_replication) OR EXISTS (
                SELECT FROM pg_stat_activity
                WHERE wait_event = 'SyncRep' AND query_start < now() - interval '2 seconds'
                    AND usename = session_user AND application_name = current_setting('application_name'))
        ) AS "is_lost!""#
    );
    if is_lost.fetch_one(db).await? { Err(Cause::StandbyLost) } else { Ok(()) }
}
