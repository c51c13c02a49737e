//! `cargo dev` and `cargo with-services`.

use std::{env, ffi::OsString, fs, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use nix::sys::signal::Signal;
use remit_dev::{
    binaries::{binaries, checkout},
    eventually,
    process::Process,
    services::{Postgres, Programs, Services, Temporal, home},
    site::Site,
};
use remit_service::{
    NewKey,
    Permission::{Approve, Fund, Operate, Read, Send},
};

const MARK: &str = "# Written by `cargo dev`. Delete this line to keep your own changes.";

pub async fn run() -> Result<()> {
    let (programs, data) = (Programs::find_or_install().await?, home()?.join("data"));
    fs::create_dir_all(&data)?;
    let (temporal, alpha, beta) = tokio::try_join!(
        Temporal::start(&programs, data.join("temporal"), 7233, 8233),
        Postgres::start(&programs, data.join("alpha"), 5433),
        Postgres::start(&programs, data.join("beta"), 5434),
    )?;
    let servers = [alpha, beta];
    let site = Site::new(&temporal, &servers, "").await?;
    let settings = checkout().join("remit.toml");
    let is_ours = fs::read_to_string(&settings).map_or(true, |text| text.starts_with(MARK));
    let keys = [
        NewKey::new("developer".into(), vec![Read, Send, Fund, Approve, Operate])?,
        NewKey::new("approver".into(), vec![Read, Approve])?,
    ];
    if is_ours {
        site.write_settings(
            &settings,
            &format!("{MARK}\n{}", keys.iter().map(NewKey::settings).collect::<String>()),
        )?;
    }
    eprintln!("Temporal's UI is at {}, and the data is in {}.", site.ui_url, data.display());
    eprintln!(
        "In another terminal, in {}:\n\n    export PATH={}:$PATH\n    remit --help\n",
        checkout().display(),
        folder()?.display()
    );
    if is_ours {
        let [developer, approver] = keys.map(|new| new.key);
        eprintln!(
            "The HTTP API has two keys, which are new at each start:\n\n    export KEY={developer}\n    \
             export APPROVER_KEY={approver}\n    curl -H \"Authorization: Bearer $KEY\" http://127.0.0.1:8480/v1/accounts\n\n\
             The console is at http://127.0.0.1:8480/console. Sign in with either key.\n"
        );
    }
    let mut worker = site.command(&binaries().worker);
    let mut worker = Process::spawn_aloud(worker.env("REMIT_CONFIG", settings), Signal::SIGKILL)?;
    let status = eventually("the worker's end", Duration::MAX, async || worker.exit_status()).await?;
    bail!("the worker has stopped: {status}")
}

pub async fn exec(command: &[OsString]) -> Result<ExitCode> {
    let services = Services::start(1).await?;
    let site = Site::new(&services.temporal, &services.postgres, "").await?;
    let path = env::join_paths(
        [folder()?].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())),
    )?;
    let mut program = tokio::process::Command::from(site.command(&command[0]));
    program.args(&command[1..]).env("PATH", path).current_dir(env::current_dir()?).kill_on_drop(true);
    let status = program.status().await.with_context(|| format!("cannot start {:?}", command[0]))?;
    Ok(status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

pub fn folder() -> Result<PathBuf> {
    Ok(binaries().remit.parent().context("a binary is in a folder")?.into())
}
