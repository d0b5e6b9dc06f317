//! Installing through micromamba, which brings the user's mirrors and credentials.

use std::{
    fs, io,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::pins::{CHANNEL, PACKAGES};

pub fn is_on_path() -> bool {
    Command::new("micromamba").arg("--version").output().is_ok_and(|it| it.status.success())
}

pub fn install(staging: &Path, bin: &Path) -> Result<()> {
    // An orphan of an interrupted install may still be writing to its own prefix.
    let root = staging.join(format!("micromamba-{}", std::process::id()));
    let prefix = root.join("env");
    let status = Command::new("micromamba")
        .args(["create", "--yes", "--no-deps", "--override-channels", "--channel", CHANNEL])
        .arg("--root-prefix")
        .arg(&root)
        .arg("--prefix")
        .arg(&prefix)
        .args(PACKAGES.iter().map(|it| format!("{}={}={}", it.name, it.version, it.build)))
        // Its package cache goes away with the staging folder.
        .env("CONDA_PKGS_DIRS", root.join("pkgs"))
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .status()
        .context("cannot start micromamba")?;
    ensure!(
        status.success(),
        "micromamba could not install the programs; take it off PATH to download them directly"
    );

    for package in &PACKAGES {
        // micromamba checked the download against this record; the record must match the pin.
        let record = prefix.join(format!("conda-meta/{}.json", package.stem()));
        let text =
            fs::read(&record).with_context(|| format!("cannot read {}", record.display()))?;
        let record: Value = serde_json::from_slice(&text)?;
        ensure!(
            record["sha256"] == package.sha256,
            "micromamba installed {} with SHA-256 {}, not the pinned {}; check its mirrors",
            package.name,
            record["sha256"],
            package.sha256
        );
        for program in package.programs {
            fs::copy(prefix.join("bin").join(program), bin.join(program))
                .with_context(|| format!("cannot copy {program} out of {}", package.name))?;
        }
    }
    Ok(())
}
