//! Refusing a database that is another ledger, or whose schema this program cannot serve.

use remit_domain::LedgerName;
use sqlx::{PgConnection, migrate::Migrator};

use crate::{Cause, Misconfiguration};

pub(crate) static MIGRATIONS: Migrator = sqlx::migrate!("./migrations");

/// A newer schema will do, for as long as it says that programs of this one can serve it.
pub(crate) async fn verify(db: &mut PgConnection, name: &LedgerName) -> Result<(), Cause> {
    let encoding = sqlx::query_scalar!(r#"SELECT current_setting('server_encoding') AS "encoding!""#);
    let encoding = encoding.fetch_one(&mut *db).await?;
    if encoding != "UTF8" {
        return Err(Misconfiguration::Encoding(encoding).into());
    }
    // Schema 1 has no column `served_from`.
    let ledger = sqlx::query!(
        r#"SELECT name, (SELECT max(version) FROM remit.migrations) AS "version!",
            coalesce((to_jsonb(ledger) ->> 'served_from')::bigint, 1) AS "served_from!"
        FROM remit.ledger"#
    );
    let ledger = match ledger.fetch_optional(db).await {
        Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some("42P01") => None,
        ledger => ledger?,
    };
    let ledger = ledger.ok_or(Misconfiguration::NoSchema)?;
    let (found, served_from) = (ledger.version, ledger.served_from);
    let known = MIGRATIONS.iter().map(|migration| migration.version).max().unwrap_or_default();
    let wrong = if ledger.name != **name {
        Misconfiguration::OtherLedger(ledger.name)
    } else if found < known {
        Misconfiguration::OldSchema { found, known }
    } else if served_from > known {
        Misconfiguration::NewSchema { found, known, served_from }
    } else {
        return Ok(());
    };
    Err(wrong.into())
}
