//! One PostgreSQL server, with full durability and a random password.

use std::{
    ffi::OsStr,
    fs::{self, DirBuilder},
    os::unix::{
        fs::{DirBuilderExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::Signal,
    unistd::{Uid, User},
};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::Programs;
use crate::{
    eventually,
    process::{Process, is_free},
};

const SETTINGS: [&str; 4] =
    ["listen_addresses=127.0.0.1", "max_connections=400", "shared_buffers=1GB", "max_wal_size=8GB"];

pub struct Postgres {
    pub port: u16,
    pub folder: PathBuf,
    pub password: String,
    programs: Programs,
    process: Option<Process>,
}

impl Postgres {
    /// Starts on the data in `folder`, which is made if it is not there.
    pub async fn start(programs: &Programs, folder: PathBuf, port: u16) -> Result<Self> {
        ensure!(is_free(port), "port {port} is taken; stop what listens there");
        let password_file = folder.join("password");
        if !password_file.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            fs::write(&password_file, uuid::Uuid::new_v4().simple().to_string())?;
        }
        let mut server = Self {
            port,
            password: fs::read_to_string(&password_file)?,
            folder,
            programs: programs.clone(),
            process: None,
        };
        if !server.folder.join("data/PG_VERSION").exists() {
            server.give(&["", "password"])?;
            let mut initdb = server.command(programs.path("initdb")?)?;
            initdb.args([
                "-D",
                "data",
                "-U",
                "remit",
                "-E",
                "UTF8",
                "--locale=C",
                "--no-sync",
                "--pwfile=password",
            ]);
            // A random password needs no stretching, which the tests would pay for at each connection. The benchmark pays.
            if cfg!(debug_assertions) {
                initdb.args(["-c", "scram_iterations=1"]);
            }
            let made = tokio::process::Command::from(initdb)
                .args(["--auth-local=trust", "--auth-host=password"])
                .output()
                .await?;
            ensure!(made.status.success(), "initdb failed: {}", String::from_utf8_lossy(&made.stderr));
        }
        server.restart().await?;
        Ok(server)
    }

    /// Ends it at once and with no checkpoint, so that the next start must recover.
    pub fn crash(&mut self) {
        self.process = None;
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.crash();
        let mut postgres = self.command(self.programs.path("postgres")?)?;
        postgres.args(["-D", "data", "-p", &self.port.to_string(), "-k"]).arg(&self.folder);
        postgres.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let log = self.folder.join("log");
        self.process = Some(Process::spawn(&mut postgres, &log, Signal::SIGQUIT)?);
        let up =
            eventually("PostgreSQL", Duration::from_secs(60), async || self.connect("postgres").await.ok())
                .await;
        up.map(drop).with_context(|| fs::read_to_string(log).unwrap_or_default())
    }

    /// Lets the user that the server runs as own these files of its folder.
    pub fn give(&self, names: &[&str]) -> Result<()> {
        if let Some(user) = unprivileged_user()? {
            names.iter().try_for_each(|name| chown(self.folder.join(name), Some(user.uid.as_raw()), None))?;
        }
        Ok(())
    }

    pub fn url(&self, database: &str) -> String {
        self.url_on(self.port, database)
    }

    /// The URL of a database through something that listens on another port.
    pub fn url_on(&self, port: u16, database: &str) -> String {
        format!("postgres://remit:{}@127.0.0.1:{port}/{database}", self.password)
    }

    pub async fn connect(&self, database: &str) -> sqlx::Result<PgConnection> {
        PgConnection::connect(&self.url(database)).await
    }

    /// Makes the database unless it is there. `name` must be a plain word.
    pub async fn create_database(&self, name: &str) -> Result<()> {
        let created = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&mut self.connect("postgres").await?)
            .await;
        match created {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some("42P04") => Ok(()),
            created => Ok(created.map(drop)?),
        }
    }

    /// A program that runs in this server's folder, as this server's user.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = Command::new(program);
        if let Some(user) = unprivileged_user()? {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command.current_dir(&self.folder).env("LC_ALL", "C");
        Ok(command)
    }
}

/// PostgreSQL refuses to run as root.
fn unprivileged_user() -> Result<Option<User>> {
    Uid::effective()
        .is_root()
        .then(|| User::from_name("nobody")?.context("there is no user `nobody`"))
        .transpose()
}
