//! The files of one run of the lab.

use std::{
    env,
    fs::{self, DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::programs;

/// How many ended runs keep their logs.
const KEPT: usize = 5;

/// `state/` holds data and credentials, `logs/` what is worth keeping after a failure.
/// The launcher locks the folder for as long as it lives.
#[derive(Clone)]
pub struct RunFolder(PathBuf);

impl RunFolder {
    pub const VARIABLE: &str = "PENSTOCK_LAB";

    /// A new folder, and the lock that marks it as in use.
    pub fn create() -> Result<(Self, File)> {
        let runs = programs::cache()?.join("runs");
        let started = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6f");
        let folder = Self(runs.join(format!("{started}-{}", std::process::id())));
        let create = || {
            let mut private = DirBuilder::new();
            private.recursive(true).mode(0o700).create(&runs)?;
            // Keeps another lab's sweep away from this folder until it is locked.
            let turn = File::open(&runs)?;
            turn.lock()?;
            sweep(&runs)?;
            private.create(folder.state(""))?;
            private.create(folder.logs())?;
            let lock = File::open(&folder.0)?;
            lock.lock().map(|()| lock)
        };
        let lock = create().with_context(|| {
            format!(
                "cannot create {}; set PENSTOCK_LAB_CACHE to another folder",
                folder.0.display()
            )
        })?;
        Ok((folder, lock))
    }

    /// The folder of the lab that this process runs in.
    pub fn current() -> Result<Self> {
        let folder = env::var_os(Self::VARIABLE).map(|path| Self(path.into()));
        folder
            .filter(|folder| folder.state("").exists())
            .context("no lab is running here: run cluster tests with `cargo lab test`")
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.0.join("state").join(name)
    }

    /// Writes a file under `state/` and returns its path.
    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.state(name);
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.logs().join(format!("{name}.log"))
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.state("admin.kubeconfig")
    }

    /// The API server's self-signed certificate, with the authority that signed it.
    pub fn certificate(&self) -> PathBuf {
        self.state("apiserver.crt")
    }

    /// Blocks until the launcher is gone.
    pub fn wait_until_abandoned(&self) {
        // Failing to open the folder means the same.
        let _ = File::open(&self.0).and_then(|folder| folder.lock_shared());
    }

    /// Removes everything. The next run's sweep deals with whatever this misses.
    pub fn discard(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }

    /// Removes all but the logs, and says where those are.
    pub fn keep_logs(&self) -> Option<PathBuf> {
        let _ = fs::remove_dir_all(self.state(""));
        Some(self.logs()).filter(|logs| logs.exists())
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }
}

/// Leaves of the ended runs only the logs of the newest few.
fn sweep(runs: &Path) -> std::io::Result<()> {
    let mut ended: Vec<_> = fs::read_dir(runs)?
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|path| File::open(path).is_ok_and(|folder| folder.try_lock_shared().is_ok()))
        .collect();
    ended.sort();
    for (newer, folder) in ended.into_iter().rev().map(RunFolder).enumerate() {
        if newer >= KEPT || folder.keep_logs().is_none() {
            folder.discard();
        }
    }
    Ok(())
}
