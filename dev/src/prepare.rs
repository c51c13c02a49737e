//! `remit-dev prepare-sql`: the saved query data is what lets the build do without a database.
//!
//! It has no alias, because `cargo run` would first build the statements that are not yet saved.

use std::fs;

use anyhow::{Result, ensure};
use remit_dev::{
    binaries::{cargo, checkout},
    process::{Scratch, free_port},
    services::{Postgres, Programs},
};
use sqlx::migrate::Migrator;

pub async fn run() -> Result<()> {
    let scratch = Scratch::new()?;
    let server =
        Postgres::start(&Programs::find_or_install().await?, scratch.join("postgres"), free_port()).await?;
    let mut migrator = Migrator::new(checkout().join("migrations")).await?;
    migrator.create_schema("remit");
    migrator.dangerous_set_table_name("remit.migrations");
    migrator.run(&mut server.connect("postgres").await?).await?;

    let (fresh, saved) = (scratch.join("queries"), checkout().join("ledger/.sqlx"));
    fs::create_dir(&fresh)?;
    let mut check = cargo();
    check
        .args(["check", "--package", "remit-ledger"])
        .env("DATABASE_URL", server.url("postgres"))
        .env("SQLX_OFFLINE_DIR", &fresh);
    ensure!(check.status()?.success(), "a statement does not fit the schema");
    fs::remove_dir_all(&saved)?;
    fs::create_dir(&saved)?;
    for file in fs::read_dir(fresh)? {
        let file = file?;
        fs::copy(file.path(), saved.join(file.file_name()))?;
    }
    Ok(())
}
