//! An upstream controller, built elsewhere, running against the lab as its administrator.

use std::{env, process::Command};

use anyhow::Context;

use super::{must, operator};
use crate::{process::Daemon, sandbox::RunFolder};

/// It is killed when dropped, and so leaves its Lease to expire.
pub struct Upstream {
    _process: Daemon,
}

impl Upstream {
    /// Runs the binary whose path is in `variable`. In its arguments, `{kubeconfig}` stands for the
    /// lab's, and each `{port}` for a free one.
    pub fn start(
        variable: &str,
        namespace: &str,
        arguments: &str,
        environment: &[(&str, &str)],
    ) -> Self {
        let binary = must(
            env::var_os(variable)
                .with_context(|| format!("set {variable} to the path of the controller's binary")),
        );
        let folder = must(RunFolder::current());
        let filled = |word: &str| {
            word.replace("{kubeconfig}", &folder.kubeconfig().display().to_string())
                .replace("{port}", &must(operator::free_port()).to_string())
        };
        let mut command = Command::new(binary);
        command
            .args(arguments.split_whitespace().map(filled))
            .env_clear()
            .current_dir(folder.state(""));
        command.env("KUBECONFIG", folder.kubeconfig()).envs(environment.iter().copied());
        let log = folder.log(&format!("{}upstream", operator::log_prefix(namespace)));
        Self { _process: must(Daemon::start("the upstream controller", &mut command, log)) }
    }
}
