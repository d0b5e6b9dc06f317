//! The namespaces that a lab lives in.
//!
//! ```text
//! launcher        holds the run folder's lock, makes the namespaces, waits
//! └─ init         process 1: exits when the session ends or the lock comes free
//!    └─ session   runs the cluster and the command
//! ```
//!
//! When process 1 of a PID namespace exits the kernel ends everything in it. The lock comes free
//! however the launcher dies, so nothing outlives it.

pub mod init;
mod network;
mod run_folder;

use std::{
    env, fs,
    net::TcpListener,
    os::unix::process::CommandExt,
    process::{Command, ExitCode, ExitStatus},
};

use anyhow::{Context, Result};
use nix::{
    sched::{CloneFlags, unshare},
    unistd::{getegid, geteuid},
};

pub use run_folder::RunFolder;

use crate::{addresses::DASHBOARD, kit::Tunnel, process};

const FORBIDDEN: &str =
    "this machine does not let the lab make its own user and network namespaces.
  Ubuntu 23.10 and later:  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
  Debian:                  sudo sysctl kernel.unprivileged_userns_clone=1
  Others:                  sudo sysctl user.max_user_namespaces=15000
  In a Docker container:   --security-opt seccomp=unconfined --security-opt apparmor=unconfined
Plain `cargo test` needs none of this. The cause";

/// This program again. The path stays valid even if cargo replaces the file.
pub fn this_program() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("penstock-lab");
    command
}

/// Runs `init`, a command that reaches [`init::run`], as process 1 of new namespaces.
///
/// The caller must never have started a thread: the kernel gives a user namespace only to a
/// process that has just one. Connections to `door`, a socket of the machine's own network, lead to
/// [`DASHBOARD`] in the lab's.
pub fn launch(mut init: Command, door: Option<TcpListener>) -> Result<ExitCode> {
    let (folder, _lock) = RunFolder::create()?;
    if let Err(error) = enter_namespaces() {
        folder.discard();
        return Err(error.context(FORBIDDEN));
    }
    // There is no way out of the lab, so a proxy would only swallow requests meant for it.
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
            init.env_remove(name);
        }
    }
    init.env(RunFolder::VARIABLE, folder.path());
    let status = run(init, door).context("cannot start the lab")?;
    if status.success() {
        folder.discard();
    } else if let Some(logs) = folder.keep_logs() {
        eprintln!("The lab's logs are in {}", logs.display());
    }
    Ok(process::exit_code(status))
}

fn run(mut init: Command, door: Option<TcpListener>) -> Result<ExitStatus> {
    let Some(door) = door else { return Ok(init.status()?) };
    door.set_nonblocking(true)?;
    // A process that has made a PID namespace can start no thread.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let _tunnel = Tunnel::of(door.try_into()?, DASHBOARD.into());
        Ok(tokio::process::Command::from(init).status().await?)
    })
}

fn enter_namespaces() -> Result<()> {
    let (user, group) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID)
        .context("unshare")?;
    // Being root inside lets pods listen on port 80, and grants nothing outside.
    for (file, content) in [
        ("/proc/self/setgroups", "deny".to_owned()),
        ("/proc/self/uid_map", format!("0 {user} 1")),
        ("/proc/self/gid_map", format!("0 {group} 1")),
    ] {
        fs::write(file, content).with_context(|| format!("writing {file}"))?;
    }
    network::set_up()
}
