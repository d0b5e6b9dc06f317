//! Process 1 of a lab.

use std::{
    process::{Command, ExitCode},
    thread,
};

use anyhow::{Context, Result, ensure};
use nix::{
    mount::{MsFlags, mount},
    sched::{CloneFlags, unshare},
    sys::{
        signal::Signal,
        wait::{WaitStatus, wait},
    },
    unistd::Pid,
};

use super::RunFolder;

/// Runs `session` and reaps orphans until it ends or the launcher dies.
pub fn run(mut session: Command) -> Result<ExitCode> {
    ensure!(std::process::id() == 1, "only the lab itself starts this stage");
    let folder = RunFolder::current()?;
    // Only `ps` needs this, and containers that mask parts of /proc refuse it.
    let _ = mount_proc();

    let watched = folder.clone();
    thread::spawn(move || {
        watched.wait_until_abandoned();
        watched.discard();
        std::process::exit(1);
    });

    let session = session.spawn().context("cannot start the lab's session")?.id();
    let session = Pid::from_raw(session.try_into()?);
    loop {
        match wait().context("cannot wait for the lab's session")? {
            WaitStatus::Exited(pid, code) if pid == session => {
                return Ok(u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from));
            }
            WaitStatus::Signaled(pid, signal, _) if pid == session => {
                // These reach the whole process group, so the launcher cannot tidy up.
                if matches!(signal, Signal::SIGINT | Signal::SIGTERM | Signal::SIGHUP) {
                    folder.discard();
                }
                return Ok(ExitCode::from(128 + signal as u8));
            }
            _ => {}
        }
    }
}

fn mount_proc() -> nix::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), flags, None::<&str>)
}
