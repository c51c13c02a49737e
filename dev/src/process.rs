//! Child processes and scratch folders that never outlive this program, even if it is killed.

use std::{
    fs::{self, File},
    io,
    net::Ipv4Addr,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicU16, Ordering::Relaxed},
};

use anyhow::{Context, Result};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::net::TcpSocket;

pub struct Process {
    child: Child,
    /// The signal that ends it at once.
    end: Signal,
    _watchdog: Watchdog,
}

impl Process {
    /// Appends its output to `log`.
    pub fn spawn(command: &mut Command, log: &Path, end: Signal) -> Result<Self> {
        let log = File::options().create(true).append(true).open(log)?;
        Self::spawn_aloud(command.stdout(log.try_clone()?).stderr(log), end)
    }

    /// It gets a process group of its own, so that Ctrl-C reaches only us.
    pub fn spawn_aloud(command: &mut Command, end: Signal) -> Result<Self> {
        let command = command.stdin(Stdio::null()).process_group(0);
        let child = command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let watchdog = Watchdog::new(&format!("kill -{} \"$0\"", end as i32), child.id().to_string())?;
        Ok(Self { child, end, _watchdog: watchdog })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once it has been waited for, its id may be another process's.
        if self.exit_status().is_none() {
            kill(Pid::from_raw(self.child.id().cast_signed()), signal).ok();
        }
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.end);
        self.child.wait().ok();
    }
}

/// A temporary folder that other users can pass through but not list, since PostgreSQL may run as one.
pub struct Scratch {
    folder: tempfile::TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("remit-").tempdir()?;
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o711))?;
        Ok(Self { _watchdog: Watchdog::new("sleep 2; rm -rf -- \"$0\"", folder.path())?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }
}

/// A shell that runs a script when our end of its pipe closes, unless it is dropped first.
struct Watchdog(Child);

impl Watchdog {
    fn new(script: &str, argument: impl AsRef<std::ffi::OsStr>) -> io::Result<Self> {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("read -r _; {script}")).arg(argument).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// A port below the range that outgoing connections take theirs from, so it stays free while its
/// server restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let start = (std::process::id() * 499 % 12_000) as u16;
    let mut ports = std::iter::repeat_with(|| 20_000 + (start + TAKEN.fetch_add(1, Relaxed)) % 12_000);
    ports.find(|port| is_free(*port)).expect("the ports do not run out")
}

/// It must not listen: a child that another thread is starting holds a copy of the socket for a moment,
/// and the port would be taken meanwhile.
pub fn is_free(port: u16) -> bool {
    let probe = |socket: TcpSocket| {
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())
    };
    TcpSocket::new_v4().and_then(probe).is_ok()
}

/// A process's resident memory in bytes, as Linux reports it: `VmRSS` now, or `VmHWM` at its peak.
pub fn memory(process_id: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? * 1024)
}
