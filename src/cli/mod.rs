//! The command line.

mod crds;
mod notify;
mod run;

use std::error::Error;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Progressive delivery for Kubernetes.
#[derive(Parser)]
#[command(name = "penstock", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator, against the cluster of KUBECONFIG or the one that it runs in
    Run(Box<run::Flags>),
    /// Print the CustomResourceDefinitions
    Crds,
}

/// Runs `penstock` with the arguments of this process.
pub fn main() -> ExitCode {
    let result: Result<(), Box<dyn Error>> = match Cli::parse().command {
        Command::Run(flags) => run::run(*flags),
        Command::Crds => crds::print().map_err(Into::into),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
