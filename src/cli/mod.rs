//! The command line.

mod completion;
mod controllers;
mod crds;
mod dashboard;
mod files;
mod freeze;
mod logging;
mod migrate;
mod notify;
mod plugin;
#[cfg(test)]
mod reference;
mod releases;
mod run;
mod screen;
mod share;
mod upstream;
mod version;

use std::collections::BTreeSet;
use std::env;
use std::error::Error;
use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};

use self::files::{check, simulate};
use self::releases::{
    approve, command, diff, explain, finalizers, history, list, restart, set_image, status,
    test_message, undo,
};
use crate::api::Api;
use crate::engine::command::Verb;

/// As a shell reports a program that SIGPIPE has ended.
const BROKEN_PIPE: u8 = 141;

/// Progressive delivery for Kubernetes.
#[derive(Parser)]
#[command(name = "penstock", version, propagate_version = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List Canaries, Rollouts, ExtendedDaemonSets and ReleaseGroups
    List(list::Flags),
    /// Show a release's steps, traffic, pods and metrics, or wait for its result
    Status(status::Flags),
    /// Say what a release is waiting for or why it failed, and what moves it on
    Explain(explain::Flags),
    /// List the last ten releases, or show one with its timeline and measurements
    History(history::Flags),
    /// Show what differs between the live revision and the new one, or any two
    Diff(diff::Flags),
    /// End the current step now, whatever gate, pause or check holds it
    Promote {
        #[command(flatten)]
        flags: command::Flags,
        /// Skip all the steps and checks that are left
        #[arg(long)]
        full: bool,
    },
    /// Roll a release back
    Abort(command::Flags),
    /// Hold a release at its step. Its checks go on, and can still roll it back
    Pause(command::Flags),
    /// End a pause
    Resume(command::Flags),
    /// Try a revision that was rolled back again, from its first step
    Retry(command::Flags),
    /// Go back to a revision that was promoted before, with no steps and no analysis
    Undo(undo::Flags),
    /// Approve the revision that is under way, as a ReleasePolicy may ask
    Approve(approve::Flags),
    /// Keep every release in the cluster from starting or taking more traffic
    Freeze(freeze::Flags),
    /// End that freeze
    Unfreeze(freeze::Unfreeze),
    /// Replace a release's pods with new ones of the same template
    Restart(restart::Flags),
    /// Change a release's pod template
    #[command(subcommand)]
    Set(Setting),
    /// Have the operator send a test message to everyone who is told of a release
    Notify(test_message::Flags),
    /// Serve a live page of every release, on this machine or for a team
    Dashboard(Box<dashboard::Flags>),
    /// Check manifests by the operator's own rules, with no cluster
    Check(check::Flags),
    /// Print the timeline that a release of these manifests would have, with no cluster
    Simulate(simulate::Flags),
    /// Run the operator, against the cluster of KUBECONFIG or the one that it runs in
    Run(Box<run::Flags>),
    /// Report what taking over from upstream would write, and print the commands for it. It takes
    /// the flags of `run`, and only reads unless given --back
    Migrate(Box<migrate::Flags>),
    /// After an uninstall, let releases and their namespaces be deleted with no operator
    RemoveFinalizers(finalizers::Flags),
    /// Print the CustomResourceDefinitions
    Crds(crds::Flags),
    /// Print the versions of this program and of the operator
    Version(version::Flags),
    /// Print a shell's completion script
    Completion { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum Setting {
    /// Change the images of containers, which starts a release
    Image(set_image::Flags),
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

/// An error is printed, and makes the code 1.
type Exit = Result<ExitCode, Box<dyn Error>>;

/// Runs `penstock` with the arguments of this process.
pub fn main() -> ExitCode {
    if completion::answer(Cli::command) {
        return ExitCode::SUCCESS;
    }
    let (arguments, remarks) = match plugin::arguments(env::args_os().collect(), &Cli::command()) {
        Ok(arguments) => (arguments, BTreeSet::new()),
        Err(others) => upstream::translate(others.into_iter(), |name| env::var_os(name).is_some()),
    };
    dispatch(Cli::parse_from(&arguments).command, &arguments, &remarks).unwrap_or_else(|error| {
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::from(BROKEN_PIPE);
        }
        // Once there is a log, its readers expect every line in its format.
        if tracing::dispatcher::has_been_set() {
            tracing::error!("{error}")
        } else {
            eprintln!("error: {}", error.to_string().replace(char::is_control, " "))
        }
        ExitCode::FAILURE
    })
}

fn dispatch(command: Command, arguments: &[OsString], remarks: &BTreeSet<String>) -> Exit {
    let done = |()| ExitCode::SUCCESS;
    match command {
        Command::List(flags) => list::list(&flags),
        Command::Status(flags) => status::status(&flags),
        Command::Explain(flags) => explain::explain(&flags),
        Command::Promote { flags, full: false } => command::give(Verb::Promote, &flags),
        Command::Promote { flags, full: true } => command::give(Verb::PromoteFully, &flags),
        Command::Abort(flags) => command::give(Verb::Abort, &flags),
        Command::Pause(flags) => command::give(Verb::Pause, &flags),
        Command::Resume(flags) => command::give(Verb::Resume, &flags),
        Command::Retry(flags) => command::give(Verb::Retry, &flags),
        Command::Undo(flags) => undo::undo(&flags),
        Command::Approve(flags) => approve::approve(&flags),
        Command::Freeze(flags) => freeze::freeze(&flags),
        Command::Unfreeze(flags) => freeze::unfreeze(&flags),
        Command::History(flags) => history::history(&flags),
        Command::Diff(flags) => diff::diff(&flags),
        Command::Restart(flags) => restart::restart(&flags),
        Command::Set(Setting::Image(flags)) => set_image::set(&flags),
        Command::Notify(flags) => test_message::send(&flags),
        Command::Dashboard(flags) => dashboard::serve(*flags).map(done),
        Command::Check(flags) => check::check(&flags),
        Command::Simulate(flags) => simulate::simulate(&flags),
        Command::Run(flags) => run::run(*flags, remarks).map(done),
        Command::Migrate(flags) => migrate::migrate(*flags, arguments).map(done),
        Command::Version(flags) => version::version(&flags),
        Command::RemoveFinalizers(flags) => finalizers::remove(&flags),
        Command::Crds(flags) => Ok(crds::print(&flags).map(done)?),
        Command::Completion { shell } => completion::print_script(shell),
    }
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
