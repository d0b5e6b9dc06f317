//! The checkout that the lab was built from, and cargo in it.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// A path relative to the top of the checkout.
pub fn path(relative: &str) -> PathBuf {
    let lab = Path::new(env!("CARGO_MANIFEST_DIR"));
    lab.parent().unwrap_or(lab).join(relative)
}

/// Cargo as the user would run it.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(path(""));
    forget_cargo_run(&mut cargo);
    cargo
}

/// `cargo run` describes the lab's package in variables. Build scripts such as ring's watch
/// those, so passing them on to another cargo would rebuild half the dependencies every time.
pub fn forget_cargo_run(command: &mut Command) {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
}

/// Builds the given targets and returns the operator's binary.
pub fn build(targets: &[&str]) -> Result<PathBuf> {
    let output = cargo()
        .args(["build", "--message-format=json-render-diagnostics"])
        .args(targets)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    ensure!(output.status.success(), "the workspace does not build");
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|built| built["target"]["name"] == "penstock" && built["profile"]["test"] == false)
        .find_map(|built| built["executable"].as_str().map(PathBuf::from))
        .context("cargo built no `penstock` binary")
}
