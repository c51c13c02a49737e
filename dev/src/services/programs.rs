//! Finding the programs, or installing conda-forge's builds of them.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use nix::unistd::Uid;
use rattler::{install::Installer, package_cache::PackageCache};
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo::Solver};
use rattler_virtual_packages::VirtualPackage;

const PACKAGES: [&str; 2] = ["temporalio-cli=1.7", "postgresql=18"];
/// Named after [`PACKAGES`], so that changing them installs afresh.
const PREFIX: &str = "temporal-1.7-postgresql-18";

#[derive(Clone)]
pub struct Programs {
    folders: Vec<PathBuf>,
}

/// Where the programs and the data of `cargo dev` are kept. For root it is outside the home
/// folder, which the user that PostgreSQL then runs as cannot enter.
pub fn home() -> Result<PathBuf> {
    Ok(match env::var_os("REMIT_DEV_HOME") {
        Some(home) => std::path::absolute(home)?,
        None if Uid::effective().is_root() => "/var/lib/remit-dev".into(),
        None => env::home_dir()
            .context("there is no home folder; set REMIT_DEV_HOME")?
            .join(".local/share/remit-dev"),
    })
}

impl Programs {
    pub async fn find_or_install() -> Result<Self> {
        if let Some(folders) = env::var_os("REMIT_DEV_PROGRAMS") {
            return Ok(Self { folders: env::split_paths(&folders).collect() });
        }
        let home = home()?;
        fs::create_dir_all(&home)?;
        let (prefix, lock) = (home.join(PREFIX), File::create(home.join("install.lock"))?);
        lock.lock()?;
        if !prefix.join("installed").exists() {
            eprintln!("Installing Temporal and PostgreSQL into {}, once.", prefix.display());
            let hint = "cannot install them; set REMIT_DEV_PROGRAMS to the folders that hold temporal, postgres and initdb";
            install(&prefix, &home.join("downloads")).await.context(hint)?;
            fs::write(prefix.join("installed"), "")?;
        }
        Ok(Self { folders: vec![prefix.join("bin")] })
    }

    pub fn path(&self, name: &str) -> Result<PathBuf> {
        let found = self.folders.iter().map(|folder| folder.join(name)).find(|path| path.exists());
        found.with_context(|| format!("{name} is in none of {:?}", self.folders))
    }
}

async fn install(prefix: &Path, downloads: &Path) -> Result<()> {
    crate::choose_tls_provider();
    let specs = PACKAGES
        .iter()
        .map(|spec| MatchSpec::from_str(spec, ParseStrictness::Lenient))
        .collect::<Result<Vec<_>, _>>()?;
    let channel = Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(downloads.into()))?;
    let platforms =
        [Subdir::current().context("conda-forge has no builds for this platform")?, Subdir::NoArch];
    let gateway = Gateway::builder().with_cache_dir(downloads.join("index")).finish();
    let index = gateway.query([channel], platforms, specs.clone()).recursive(true).await?;
    let virtual_packages =
        VirtualPackage::detect(&Default::default(), None)?.into_iter().map(Into::into).collect();
    let solved =
        Solver.solve(SolverTask { specs, virtual_packages, ..SolverTask::from_iter(&index.repodata) })?;
    let installer = Installer::new().with_package_cache(PackageCache::new(downloads.join("packages")));
    installer.install(prefix, solved.records).await?;
    Ok(())
}
