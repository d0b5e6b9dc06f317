//! The real programs that the lab runs, installed once into a cache folder.

mod archive;
mod download;
mod micromamba;
mod pins;

use std::{
    env,
    fs::{self, File, TryLockError},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use pins::PACKAGES;

/// The folder that holds the programs and the runs.
pub fn cache() -> Result<PathBuf> {
    let var = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let cache = var("PENSTOCK_LAB_CACHE")
        .or_else(|| Some(var("XDG_CACHE_HOME")?.join("penstock-lab")))
        .or_else(|| Some(var("HOME")?.join(".cache/penstock-lab")))
        .context("cannot choose a cache folder without HOME; set PENSTOCK_LAB_CACHE")?;
    Ok(path::absolute(cache)?)
}

/// The folder of the pinned programs. It appears in one rename, so if it exists it is complete.
pub fn folder() -> Result<PathBuf> {
    Ok(cache()?.join(format!("programs-{}", pins::fingerprint())))
}

/// Installs the programs, unless they are there already.
pub async fn install() -> Result<()> {
    ensure!(
        env::consts::ARCH == "x86_64",
        "the lab's programs are pinned for x86-64 Linux only; plain `cargo test` runs anywhere"
    );
    let (cache, folder) = (cache()?, folder()?);
    let _lock = lock(&cache).with_context(|| {
        format!("cannot write to {}; set PENSTOCK_LAB_CACHE to another folder", cache.display())
    })?;
    if folder.exists() {
        return Ok(());
    }

    let staging = cache.join("staging");
    if staging.exists() {
        fs::remove_dir_all(&staging).context("cannot clear an interrupted install")?;
    }
    let bin = staging.join("bin");
    fs::create_dir_all(&bin)?;
    eprintln!("Installing the lab's programs from conda-forge into {}", folder.display());
    let fetched = if micromamba::is_on_path() {
        micromamba::install(&staging, &bin)
    } else {
        download::install(&staging, &bin).await
    };
    let installed = fetched.and_then(|()| publish(&bin, &folder));
    let cleared = fs::remove_dir_all(&staging);
    installed?;
    cleared.with_context(|| format!("cannot remove {}", staging.display()))
}

fn lock(cache: &Path) -> Result<File> {
    fs::create_dir_all(cache)?;
    let lock = File::create(cache.join("install.lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            eprintln!("Waiting for another lab to finish installing the programs");
            lock.lock()?;
        }
        other => other?,
    }
    Ok(lock)
}

fn publish(bin: &Path, folder: &Path) -> Result<()> {
    for package in &PACKAGES {
        for program in package.programs {
            // Flushed first, or a power cut could leave a complete folder of empty files.
            File::open(bin.join(program))
                .and_then(|file| file.sync_all())
                .with_context(|| format!("{} did not provide {program}", package.name))?;
        }
    }
    fs::rename(bin, folder).with_context(|| format!("cannot create {}", folder.display()))
}
