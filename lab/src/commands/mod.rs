//! The command line, and the way from it into a running lab.

mod demo;
mod shell;
mod test;

use std::{env, fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand, ValueEnum};
use tokio::runtime::Runtime;

use crate::{
    bench,
    cluster::{Cluster, Crds},
    kit::Operator,
    process, programs,
    sandbox::{self, RunFolder},
    workspace,
};

/// A real local Kubernetes cluster with simulated nodes, Traefik and Prometheus.
#[derive(Parser)]
#[command(name = "cargo lab", bin_name = "cargo lab")]
struct Cli {
    #[arg(long, hide = true, value_enum, default_value_t)]
    stage: Stage,
    #[command(subcommand)]
    command: Command,
}

/// The program runs three times over with the same arguments; [`sandbox`] says why.
#[derive(Clone, Copy, Default, ValueEnum)]
enum Stage {
    #[default]
    Launcher,
    Init,
    Session,
}

#[derive(Subcommand)]
enum Command {
    /// Promote good releases and roll back bad ones, of all three kinds
    Demo(demo::Args),
    /// Run every test of the workspace inside a lab
    Test(test::Args),
    /// Open a shell in a lab, with kubectl, helm and penstock ready and the operator running
    Shell(shell::Args),
    /// Measure a release build, side by side with an upstream controller if one is given
    Bench(bench::Args),
    /// Fetch the lab's programs, which the other commands do when they need to
    Install,
}

pub fn run() -> Result<ExitCode> {
    let Cli { stage, command } = Cli::parse();
    match (stage, command) {
        (_, Command::Install) => {
            Runtime::new()?.block_on(programs::install())?;
            Ok(ExitCode::SUCCESS)
        }
        (Stage::Launcher, command) => launch(&command),
        (Stage::Init, _) => sandbox::init::run(again("session")),
        (Stage::Session, Command::Demo(args)) => {
            in_cluster(Crds::All, async |folder| demo::run(folder, args).await)
        }
        (Stage::Session, Command::Test(args)) => {
            in_cluster(Crds::All, async |folder| test::run(folder, args).await)
        }
        (Stage::Session, Command::Bench(args)) => {
            in_cluster(Crds::All, async |folder| bench::run(folder, args).await)
        }
        (Stage::Session, Command::Shell(args)) => {
            let crds = if args.no_crds { Crds::RoutersOnly } else { Crds::All };
            in_cluster(crds, async |folder| shell::run(folder, args).await)
        }
    }
}

/// Does all that needs the network, then enters the sandbox.
fn launch(command: &Command) -> Result<ExitCode> {
    if !programs::folder()?.exists() {
        // In a process of its own, because downloading starts threads.
        let status = sandbox::this_program()
            .arg("install")
            .status()
            .context("cannot start the installer")?;
        if !status.success() {
            return Ok(process::exit_code(status));
        }
    }
    let mut init = again("init");
    if let Some(operator) = build(command)? {
        init.env(Operator::VARIABLE, operator);
    }
    let door = if let Command::Demo(args) = command { args.door(&mut init)? } else { None };
    sandbox::launch(init, door)
}

/// Builds what `command` needs, and returns the operator's binary if that is part of it.
fn build(command: &Command) -> Result<Option<PathBuf>> {
    match command {
        Command::Install | Command::Shell(shell::Args { no_operator: true, .. }) => Ok(None),
        Command::Bench(bench::Args { operator: Some(_), .. }) => Ok(None),
        Command::Bench(_) => workspace::build(&["--release", "--bin", "penstock"]).map(Some),
        // It is built once and never debugged, which saves a third of the operator's compile time.
        Command::Demo(_) => workspace::build(&[
            "--workspace",
            "--bins",
            "--config=profile.dev.package.penstock.debug=false",
            "--config=profile.dev.package.penstock.incremental=false",
        ])
        .map(Some),
        Command::Shell(_) => workspace::build(&["--workspace", "--bins"]).map(Some),
        Command::Test(_) => workspace::build(&["--workspace", "--bins", "--tests"]).map(Some),
    }
}

/// This program with the user's arguments, at another stage.
fn again(stage: &str) -> std::process::Command {
    let given =
        env::args_os().skip(1).skip_while(|arg| arg.to_string_lossy().starts_with("--stage="));
    let mut command = sandbox::this_program();
    command.arg(format!("--stage={stage}")).args(given);
    command
}

fn own_programs(folder: &RunFolder) -> Result<PathBuf> {
    let programs = folder.state("bin");
    fs::create_dir_all(&programs).context("cannot make a folder for programs")?;
    if let Some(binary) = env::var_os(Operator::VARIABLE) {
        for name in ["penstock", "kubectl-penstock"] {
            std::os::unix::fs::symlink(&binary, programs.join(name))
                .with_context(|| format!("cannot put {name} on the PATH"))?;
        }
    }
    Ok(programs)
}

/// What makes kubectl, helm and penstock available, and points them at the lab.
fn client_environment(folder: &RunFolder) -> Result<[(&'static str, std::ffi::OsString); 3]> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = [own_programs(folder)?, programs::folder()?]
        .into_iter()
        .chain(env::split_paths(&inherited));
    Ok([
        ("PATH", env::join_paths(path)?),
        ("KUBECONFIG", folder.kubeconfig().into()),
        ("KUBECACHEDIR", folder.state("kubectl").into()),
    ])
}

fn in_cluster(
    crds: Crds,
    work: impl AsyncFnOnce(&RunFolder) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let folder = RunFolder::current()?;
    let runtime = Runtime::new()?;
    let outcome = runtime.block_on(async {
        eprintln!("Starting etcd, Kubernetes, Traefik and Prometheus");
        let started = std::time::Instant::now();
        let mut cluster = Cluster::start(folder.clone(), crds).await?;
        eprintln!("The lab is up after {:.1?}", started.elapsed());
        anyhow::Ok((cluster.watching(work(&folder)).await, cluster))
    });
    // The simulated nodes go first, or they would complain about the cluster going away.
    drop(runtime);
    outcome?.0
}
