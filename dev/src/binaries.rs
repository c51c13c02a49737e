//! The shipped binaries, built from this checkout in the profile of the running program.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub struct Binaries {
    pub remit: PathBuf,
    pub worker: PathBuf,
}

pub fn binaries() -> &'static Binaries {
    static BUILT: LazyLock<Binaries> = LazyLock::new(|| build().expect("the binaries build"));
    &BUILT
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is in a workspace")
}

pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // What `cargo run` set for this program would make some build scripts run again.
    for (name, _) in env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(checkout());
    cargo
}

fn build() -> Result<Binaries> {
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let mut cargo = cargo();
    cargo.args(["build", "--quiet", "--bin", "remit", "--bin", "remit-worker", "--profile", profile]);
    let built = cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output()?;
    ensure!(built.status.success(), "cargo build failed");
    let messages: Vec<Value> =
        serde_json::Deserializer::from_slice(&built.stdout).into_iter().collect::<Result<_, _>>()?;
    let find = |name: &str| {
        let mut executables =
            messages.iter().filter_map(|message| message["executable"].as_str()).map(PathBuf::from);
        executables.find(|path| path.ends_with(name)).with_context(|| format!("cargo did not build {name}"))
    };
    Ok(Binaries { remit: find("remit")?, worker: find("remit-worker")? })
}
