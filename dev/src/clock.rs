//! A ledger's clock that can be made to jump. Its sessions find these functions before PostgreSQL's own.

pub fn install(database: &str) -> String {
    let function = |(name, volatility)| {
        format!(
            "CREATE FUNCTION clock.{name}() RETURNS timestamptz {volatility}
            RETURN pg_catalog.{name}() + (SELECT ahead FROM clock.skew);"
        )
    };
    let functions = [("clock_timestamp", "VOLATILE"), ("statement_timestamp", "STABLE"), ("now", "STABLE")];
    format!(
        "CREATE SCHEMA clock; CREATE TABLE clock.skew AS SELECT interval '0' AS ahead; {}
        ALTER DATABASE {database} SET search_path = clock, pg_catalog",
        functions.map(function).concat()
    )
}

/// It works on a ledger that is read-only, too.
pub fn set(seconds_ahead: i32) -> String {
    format!("BEGIN READ WRITE; UPDATE clock.skew SET ahead = interval '{seconds_ahead} s'; COMMIT")
}
