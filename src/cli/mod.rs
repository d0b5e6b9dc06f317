//! The command line.

mod controllers;
mod crds;
mod logging;
mod migrate;
mod notify;
mod run;
mod share;
mod upstream;

use std::env;
use std::error::Error;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::api::Api;

/// Progressive delivery for Kubernetes.
#[derive(Parser)]
#[command(name = "penstock", version, propagate_version = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator, against the cluster of KUBECONFIG or the one that it runs in
    Run(Box<run::Flags>),
    /// Report what taking over from upstream would write, and print the commands for it. It only
    /// reads, and takes the flags of `run`
    Migrate(Box<run::Flags>),
    /// Print the CustomResourceDefinitions
    Crds(crds::Flags),
}

/// The operator and the CRDs must agree on it.
#[derive(Args)]
struct GenerationFlag {
    /// The type of a Rollout's observedGeneration. Flux and helm --wait need an integer, and
    /// Argo's kubectl plugin a string
    #[arg(long, value_name = "TYPE", default_value = "string", value_parser = ["string", "integer"])]
    rollout_observed_generation: String,
}

impl GenerationFlag {
    fn is_integer(&self) -> bool {
        self.rollout_observed_generation == "integer"
    }
}

/// Runs `penstock` with the arguments of this process.
pub fn main() -> ExitCode {
    let (arguments, remarks) =
        upstream::translate(env::args_os(), |name| env::var_os(name).is_some());
    let result: Result<(), Box<dyn Error>> = match Cli::parse_from(arguments).command {
        Command::Run(flags) => run::run(*flags, &remarks),
        Command::Migrate(flags) => migrate::migrate(*flags),
        Command::Crds(flags) => crds::print(&flags).map_err(Into::into),
    };
    result.map_or_else(
        |error| {
            // Once there is a log, its readers expect every line in its format.
            if tracing::dispatcher::has_been_set() {
                tracing::error!("{error}")
            } else {
                eprintln!("error: {error}")
            }
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Charts pass an empty value for one that is not set.
fn given(value: Option<String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// As Go reads a boolean.
fn switch(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err("use true or false"),
    }
}

fn api(name: &str) -> Result<Api, &'static str> {
    match name.trim() {
        "canary" => Ok(Api::Canary),
        "rollout" => Ok(Api::Rollout),
        "daemonset" => Ok(Api::DaemonSet),
        _ => Err("use canary, rollout or daemonset"),
    }
}
