//! Making the schema, and refusing a database that has the wrong one or is another ledger.

use remit_domain::LedgerName;
use sqlx::{Connection, PgConnection, migrate::Migrator};

use crate::{Cause, Error, Ledger};

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!("./migrations");
    migrator.dangerous_set_table_name("remit.migrations");
    // Its lock belongs to the session, which a pooler may hand to somebody else.
    migrator.set_locking(false);
    migrator
}

impl Ledger {
    /// Brings the schema up to date and names the database, all in one transaction.
    pub async fn migrate(&self) -> Result<(), Error> {
        let migrate = async {
            let mut db = self.connect_unchecked().await?;
            let mut tx = db.begin().await?;
            let prepare = "SET LOCAL synchronous_commit = on; SET LOCAL client_min_messages = error;
                SELECT pg_advisory_xact_lock(hashtext('remit.migrations'));
                DO $$ BEGIN IF to_regnamespace('remit') IS NULL THEN CREATE SCHEMA remit; END IF; END $$";
            sqlx::raw_sql(prepare).execute(&mut *tx).await?;
            migrator().run(&mut *tx).await.map_err(|error| match error {
                sqlx::migrate::MigrateError::VersionMissing(version) => too_new(version),
                sqlx::migrate::MigrateError::Execute(error) => error.into(),
                error => Cause::Fault(error.to_string()),
            })?;
            sqlx::query!("INSERT INTO remit.ledger (name) VALUES ($1) ON CONFLICT DO NOTHING", &*self.name)
                .execute(&mut *tx)
                .await?;
            verify(&mut tx, &self.name).await?;
            Ok::<_, Cause>(tx.commit().await?)
        };
        migrate.await.map_err(|cause| self.error(cause))
    }

    /// Checks the schema, the name and any pooler. Returns warnings about durability.
    pub async fn check(&self) -> Result<Vec<String>, Error> {
        let check = async {
            // Two clients name their statements alike, which shows a pooler that mixes them up.
            let (_first, mut db) = (self.connect().await?, self.connect().await?);
            let server = sqlx::query!(
                r#"SELECT current_setting('fsync') = 'off' AS "has_no_fsync!",
                          current_setting('synchronous_commit') = 'off' AS "commits_lazily!""#
            )
            .fetch_one(&mut db)
            .await?;
            let warnings = [
                (server.has_no_fsync, "fsync is off, so a power cut can lose commits; turn it on"),
                (server.commits_lazily, "synchronous_commit is off; Remit turns it on for its own commits"),
            ];
            Ok::<_, Cause>(
                warnings.iter().filter(|(applies, _)| *applies).map(|(_, text)| (*text).into()).collect(),
            )
        };
        check.await.map_err(|cause| self.error(cause))
    }
}

/// Runs on each new connection, since a ledger may be down at start or be replaced later.
pub(crate) async fn verify(db: &mut PgConnection, name: &LedgerName) -> Result<(), Cause> {
    let misconfigured = |text: String| Err(Cause::Misconfigured(text));
    let found = sqlx::query!(
        r#"SELECT name, (SELECT max(version) FROM remit.migrations) AS "version!" FROM remit.ledger"#
    )
    .fetch_one(db)
    .await;
    let found = match found {
        Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some("42P01") => {
            return misconfigured("has no Remit schema; run `remit migrate`".into());
        }
        found => found?,
    };
    let known = migrator().iter().map(|migration| migration.version).max().unwrap_or_default();
    if found.name != **name {
        let other = found.name.escape_debug();
        return misconfigured(format!("points at the database of ledger {other}; correct its URL"));
    }
    if found.version < known {
        return misconfigured(format!(
            "has schema {}, older than {known}; run `remit migrate`",
            found.version
        ));
    }
    if found.version > known { Err(too_new(found.version)) } else { Ok(()) }
}

fn too_new(version: i64) -> Cause {
    Cause::Misconfigured(format!(
        "has schema {version}, newer than this program knows; upgrade it: `cargo install` remit-worker \
         and remit-starter from the release that ran `remit migrate`"
    ))
}
