//! One installation of Remit as its users have it: a settings file, the CLI and workers.

use std::{
    env,
    ffi::OsStr,
    fmt::Write as _,
    fs,
    io::Write as _,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::{
    binaries::binaries,
    eventually,
    http::Http,
    process::{Process, Scratch, free_port},
    services::{Postgres, Temporal, temporal},
};

pub const LEDGERS: [&str; 2] = ["alpha", "beta"];

pub struct Site {
    pub folder: Scratch,
    pub temporal_address: String,
    pub namespace: String,
    pub ui_url: String,
    /// Each ledger's name and URL.
    pub ledgers: Vec<(String, String)>,
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub struct Worker {
    pub process: Process,
    pub port: u16,
    /// Listened on only if the settings have a key.
    pub api_port: u16,
    pub log: PathBuf,
}

impl Site {
    /// Makes and migrates [`LEDGERS`], as databases named `prefix` and their name. They go on the
    /// servers in turn.
    pub async fn new(temporal: &Temporal, servers: &[Postgres], prefix: &str) -> Result<Self> {
        let mut ledgers = Vec::new();
        for (name, server) in LEDGERS.into_iter().zip(servers.iter().cycle()) {
            let database = format!("{prefix}{name}");
            server.create_database(&database).await?;
            ledgers.push((name.into(), server.url(&database)));
        }
        let site = Self {
            folder: Scratch::new()?,
            temporal_address: temporal.address(),
            namespace: "default".into(),
            ui_url: temporal.ui_url(),
            ledgers,
        };
        site.configure("")?;
        site.succeed("migrate").await?;
        Ok(site)
    }

    /// Writes the settings file: `toml`, and the ledgers. Workers read it when they start.
    pub fn configure(&self, toml: &str) -> Result<()> {
        self.write_settings(&self.folder.join("remit.toml"), toml)
    }

    pub fn write_settings(&self, path: &Path, toml: &str) -> Result<()> {
        let mut text = format!("{toml}\n[ledgers]\n");
        self.ledgers.iter().try_for_each(|(name, url)| writeln!(text, "{name} = \"{url}\""))?;
        let mut file = fs::File::options().create(true).write(true).truncate(true).mode(0o600).open(path)?;
        Ok(file.write_all(text.as_bytes())?)
    }

    pub fn environment(&self) -> [(&'static str, String); 4] {
        [
            ("REMIT_CONFIG", self.folder.join("remit.toml").display().to_string()),
            ("REMIT_UI_URL", self.ui_url.clone()),
            ("TEMPORAL_ADDRESS", self.temporal_address.clone()),
            ("TEMPORAL_NAMESPACE", self.namespace.clone()),
        ]
    }

    /// A program that sees this site's settings, and none of the developer's own.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let is_setting = |name: &str| {
            name.starts_with("REMIT_") || name.starts_with("TEMPORAL_") || name == "DATABASE_URL"
        };
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_setting)) {
            command.env_remove(name);
        }
        command.envs(self.environment()).env("TEMPORAL_CONFIG_FILE", self.folder.join("temporal.toml"));
        command.env("NO_PROXY", "127.0.0.1").current_dir(self.folder.path());
        command
    }

    /// `remit` with these arguments, split as a shell would.
    pub fn cli(&self, arguments: &str) -> tokio::process::Command {
        let mut cli = tokio::process::Command::from(self.command(&binaries().remit));
        cli.args(shlex::split(arguments).expect("the quotes are closed"))
            .stdin(Stdio::null())
            .kill_on_drop(true);
        cli.stdout(Stdio::piped()).stderr(Stdio::piped());
        cli
    }

    pub async fn remit(&self, arguments: &str) -> Ran {
        self.cli(arguments).output().await.expect("remit can be started").into()
    }

    pub async fn succeed(&self, arguments: &str) -> Result<Ran> {
        let ran = self.remit(arguments).await;
        ensure!(ran.code == 0, "`remit {arguments}` exited {}: {}{}", ran.code, ran.stdout, ran.stderr);
        Ok(ran)
    }

    /// Writes a file for the CLI, which runs in this site's folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.folder.join(name), content)?)
    }

    /// Opens USD accounts, each with a balance in major units.
    pub async fn open_accounts(&self, accounts: impl IntoIterator<Item = (String, u64)>) -> Result<()> {
        let rows: String =
            accounts.into_iter().map(|(account, balance)| format!("{account},USD,{balance}\n")).collect();
        self.write("accounts.csv", format!("account,currency,balance\n{rows}"))?;
        self.succeed("account import accounts.csv").await.map(drop)
    }

    /// Starts a worker, and does not wait for it.
    pub fn spawn_worker(&self) -> Result<Worker> {
        Worker::spawn(self.command(&binaries().worker), self.folder.path())
    }

    pub async fn worker(&self) -> Result<Worker> {
        let worker = self.spawn_worker()?;
        worker.await_ready().await?;
        Ok(worker)
    }

    pub async fn temporal_client(&self) -> Result<temporalio_client::Client> {
        temporal::connect(&self.temporal_address, &self.namespace).await
    }

    /// The client library, connected as an application would be.
    pub async fn client(&self, wait: Duration) -> Result<remit_starter::Client> {
        let settings = remit_settings::Temporal::new(
            temporal::connection_options(&self.temporal_address)?,
            self.namespace.clone(),
            "remit".into(),
            self.ui_url.clone(),
        );
        Ok(remit_starter::Client::connect(&settings, wait).await?)
    }
}

impl Worker {
    pub fn spawn(mut command: Command, folder: &Path) -> Result<Self> {
        let (port, api_port) = (free_port(), free_port());
        command.env("REMIT_API_LISTEN", format!("127.0.0.1:{api_port}"));
        let log = folder.join(format!("worker-{port}.log"));
        let process =
            Process::spawn(command.args(["--listen", &format!("127.0.0.1:{port}")]), &log, Signal::SIGKILL)?;
        Ok(Self { process, port, api_port, log })
    }

    pub async fn await_ready(&self) -> Result<()> {
        let is_ready = async || self.get("readyz").await.ok().filter(|(status, _)| *status == 200);
        eventually("the worker", Duration::from_secs(60), is_ready)
            .await
            .map(drop)
            .with_context(|| self.logged())
    }

    pub async fn get(&self, path: &str) -> Result<(u16, String)> {
        crate::choose_tls_provider();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let response = http.get(format!("http://127.0.0.1:{}/{path}", self.port)).send().await?;
        Ok((response.status().as_u16(), response.text().await?))
    }

    pub fn http(&self, key: &str) -> Result<Http> {
        Http::new(self.api_port, key)
    }

    pub fn logged(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }
}

impl Ran {
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect("each line is JSON")).collect()
    }

    /// The last line, or null if there is none.
    pub fn json(&self) -> Value {
        self.json_lines().pop().unwrap_or_default()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}
