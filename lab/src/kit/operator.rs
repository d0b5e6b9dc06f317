//! The real `penstock` binary, running against the lab.

use std::{
    env, fs,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicU16, Ordering},
};

use anyhow::{Context, Result};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{must, prometheus, rbac};
use crate::{api::Api, cluster::credentials, http, process::Daemon, sandbox::RunFolder, wait};

/// Killed when dropped. Each has its own ServiceAccount, port and log.
pub struct Operator {
    command: Command,
    process: Option<Daemon>,
    user: String,
    port: u16,
    log: PathBuf,
}

impl Operator {
    /// Names the binary that the launcher built.
    pub(crate) const VARIABLE: &str = "PENSTOCK_LAB_OPERATOR";

    /// Its account is created in the namespace of `api`. Returns once `/readyz` answers.
    pub(crate) async fn start(folder: &RunFolder, api: &Api, args: &[&str]) -> Result<Self> {
        let binary = env::var_os(Self::VARIABLE)
            .context("this lab was started without building the operator; use `cargo lab test`")?;
        let port = free_port()?;
        let name = format!("{}{port}", log_prefix(api.namespace()));
        let account = rbac::account(api, &format!("penstock-{port}")).await?;

        let mut command = Command::new(binary);
        command
            .arg("run")
            .args(args)
            .env("KUBECONFIG", credentials::write_kubeconfig(folder, &name, &account.token)?);
        for (flag, value) in [
            ("--mesh-provider", "traefik".to_owned()),
            ("--metrics-server", prometheus::url()),
            // Just above the two seconds for which Traefik batches reloads.
            ("--drain-delay", "3s".to_owned()),
        ] {
            if !args.iter().any(|arg| arg.split('=').next() == Some(flag)) {
                command.args([flag, &value]);
            }
        }
        command.args(["--port", &port.to_string()]);

        let mut operator =
            Self { command, process: None, user: account.user, port, log: folder.log(&name) };
        operator.spawn().await?;
        Ok(operator)
    }

    /// Its name in the audit log.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The process ID, while it runs.
    pub fn id(&self) -> Option<u32> {
        self.process.as_ref().map(Daemon::id)
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(|process| process.check().is_ok())
    }

    /// SIGKILL: it gets no chance to tidy up.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// SIGTERM, and waits for it to exit.
    pub async fn terminate(&mut self) {
        if let Some(id) = self.id().filter(|_| self.is_running()) {
            must(
                kill(Pid::from_raw(id.cast_signed()), Signal::SIGTERM)
                    .context("cannot signal the operator"),
            );
        }
        let ended = async || (!self.is_running()).then_some(()).context("it still runs");
        must(wait::until("the operator to exit", wait::TIMEOUT, ended).await);
        self.process = None;
    }

    /// Kills it if it runs, then starts it with the same account and flags.
    pub async fn restart(&mut self) {
        self.kill();
        must(self.spawn().await);
    }

    /// The text of `/metrics`.
    pub async fn metrics(&self) -> String {
        must(http::get(&self.url("/metrics")).await)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Everything it has logged, across restarts.
    pub fn log(&self) -> String {
        must(fs::read_to_string(&self.log).context("cannot read the operator's log"))
    }

    async fn spawn(&mut self) -> Result<()> {
        let readyz = self.url("/readyz");
        let process = self.process.insert(Daemon::start(
            "the operator",
            &mut self.command,
            self.log.clone(),
        )?);
        // The inner error is an exit, which no amount of waiting cures.
        wait::until("the operator to be ready", wait::TIMEOUT, async || match process.check() {
            Ok(()) => http::get(&readyz).await.map(|_| Ok(())),
            exited => Ok(exited),
        })
        .await?
    }
}

/// How the logs of a namespace's operators start.
pub(super) fn log_prefix(namespace: &str) -> String {
    format!("operator.{namespace}.")
}

/// Stays below the ephemeral range, so that no connection takes the port during a restart.
fn free_port() -> Result<u16> {
    static NEXT: AtomicU16 = AtomicU16::new(20_000);
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .take_while(|port| *port < 30_000)
        .find(|port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).is_ok())
        .context("no port is left for the operator")
}
