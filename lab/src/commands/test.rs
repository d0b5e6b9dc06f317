//! `cargo lab test`.

use std::{env, ffi::OsString, process::ExitCode};

use anyhow::{Context, Result};

use crate::{process, sandbox::RunFolder, workspace};

/// More than there may be cores, since cluster tests mostly wait.
const THREADS: &str = "6";

#[derive(clap::Args)]
pub struct Args {
    /// Passed on to every test binary: name filters, and flags such as --nocapture
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

pub async fn run(folder: &RunFolder, Args { args }: Args) -> Result<ExitCode> {
    let mut cargo = workspace::cargo();
    cargo
        .args(["test", "--workspace", "--offline", "--no-fail-fast", "--"])
        .args(args.iter().filter(|arg| *arg != "--"))
        .envs(super::client_environment(folder)?)
        .env("RUST_TEST_THREADS", env::var_os("RUST_TEST_THREADS").unwrap_or(THREADS.into()));
    let status =
        tokio::process::Command::from(cargo).status().await.context("cannot start cargo")?;
    Ok(process::exit_code(status))
}
