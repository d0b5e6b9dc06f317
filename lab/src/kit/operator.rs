//! The real `penstock` binary, running against the lab.

use std::{
    env, fs,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicU16, Ordering},
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use serde_json::Value;

use super::{Dashboard, must, release::Release};
use crate::{api::Api, cluster::credentials, http, process::Daemon, sandbox::RunFolder, wait};

/// One replica of a release of the chart. It has its own port and log, and is killed when dropped.
pub struct Operator {
    folder: RunFolder,
    release: Release,
    command: Command,
    process: Option<Daemon>,
    pod: String,
    port: u16,
    log: PathBuf,
}

impl Operator {
    /// Names the binary that the launcher built.
    pub(crate) const VARIABLE: &str = "PENSTOCK_LAB_OPERATOR";

    /// Installs a release with these values in the namespace of `api`. Nothing runs yet.
    pub(crate) async fn install(folder: &RunFolder, api: &Api, values: &Value) -> Result<Self> {
        let name = format!("penstock-{:.6}", credentials::random_hex()?);
        Self::of(folder, Release::install(api, &name, values).await?)
    }

    /// The same, but returns once it leads and `/readyz` answers.
    pub(crate) async fn start(folder: &RunFolder, api: &Api, values: &Value) -> Result<Self> {
        let mut operator = Self::install(folder, api, values).await?;
        operator.spawn(true).await?;
        Ok(operator)
    }

    pub(crate) fn binary() -> Result<PathBuf> {
        let cure = "this lab was started without building the operator; use `cargo lab test`";
        env::var_os(Self::VARIABLE).map(PathBuf::from).context(cure)
    }

    fn of(folder: &RunFolder, release: Release) -> Result<Self> {
        let port = free_port()?;
        let (name, pod) = (
            format!("{}{port}", log_prefix(release.namespace())),
            format!("{}-{port}", release.name),
        );
        let mut command = Command::new(Self::binary()?);
        command
            .args(release.args())
            .args(["--port", &port.to_string()])
            .envs(release.environment(&pod))
            .env("KUBECONFIG", credentials::write_kubeconfig(folder, &name, &release.token)?);
        Ok(Self {
            folder: folder.clone(),
            log: folder.log(&name),
            release,
            command,
            process: None,
            pod,
            port,
        })
    }

    /// Starts another replica of the same release, and returns once that is ready.
    pub async fn standby(&self) -> Self {
        let mut standby = must(Self::of(&self.folder, self.release.clone()));
        must(standby.spawn(false).await);
        standby
    }

    /// The same release with this one of the chart's arguments left out. Nothing runs yet.
    pub fn without(&self, argument: &str) -> Self {
        must(Self::of(&self.folder, self.release.without(argument)))
    }

    /// Starts the dashboard that its values have switched on, with that Deployment's arguments and rights.
    pub async fn dashboard(&self) -> Dashboard {
        must(Dashboard::of_release(&self.folder, &must(self.release.dashboard().await)).await)
    }

    /// Starts it without waiting for anything.
    pub fn launch(&mut self) {
        self.process =
            Some(must(Daemon::start("the operator", &mut self.command, self.log.clone())));
    }

    /// Its name in the audit log, which all replicas share.
    pub fn user(&self) -> &str {
        &self.release.user
    }

    /// The name of its release, and of the objects in that.
    pub fn release(&self) -> &str {
        &self.release.name
    }

    pub async fn is_leading(&self) -> bool {
        http::get(&self.url("/metrics")).await.is_ok_and(|text| text.contains("penstock_leader 1"))
    }

    /// The process ID, while it runs.
    pub fn id(&self) -> Option<u32> {
        self.process.as_ref().map(Daemon::id)
    }

    /// The most that has been resident, in MiB, less the program's own code, which is far larger in a
    /// build for tests.
    pub fn peak_memory(&self) -> u64 {
        let path = format!("/proc/{}/status", must(self.id().context("the operator does not run")));
        let status = must(fs::read_to_string(path).context("cannot read the operator's memory"));
        let kib =
            |name: &str| status.split(name).nth(1)?.split_whitespace().next()?.parse::<u64>().ok();
        let (peak, code) =
            must(kib("VmHWM:").zip(kib("RssFile:")).context("the operator has ended"));
        (peak - code) / 1024
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(|process| process.check().is_ok())
    }

    /// SIGKILL: it gets no chance to tidy up.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// SIGSTOP or SIGCONT.
    pub fn freeze(&mut self, frozen: bool) {
        self.signal(if frozen { Signal::SIGSTOP } else { Signal::SIGCONT });
    }

    fn signal(&mut self, signal: Signal) {
        if let Some(id) = self.id().filter(|_| self.is_running()) {
            must(
                kill(Pid::from_raw(id.cast_signed()), signal).context("cannot signal the operator"),
            );
        }
    }

    /// SIGTERM, and waits for it to exit.
    pub async fn terminate(&mut self) {
        self.signal(Signal::SIGTERM);
        self.exits().await;
    }

    pub async fn exits(&mut self) {
        let ended = async || (!self.is_running()).then_some(()).context("it still runs");
        must(wait::until("the operator to exit", wait::TIMEOUT, ended).await);
        self.process = None;
    }

    /// Kills it if it runs, then starts it with the same account and flags.
    pub async fn restart(&mut self) {
        self.kill();
        must(self.release.evict(&self.pod).await);
        must(self.spawn(true).await);
    }

    /// After an outage: waits until it has renewed its Lease, or has exited and been started again.
    pub async fn renews_or_restarts(&mut self) {
        let since = jiff::Timestamp::now();
        let decided = async || {
            ensure!(
                !self.is_running() || self.release.is_renewed_since(since).await?,
                "it has done neither"
            );
            Ok(())
        };
        must(wait::until("the operator to renew its Lease or exit", wait::TIMEOUT, decided).await);
        // As a kubelet would, with its Lease left to expire.
        if !self.is_running() {
            must(self.spawn(true).await);
        }
    }

    /// The text of `/metrics`.
    pub async fn metrics(&self) -> String {
        must(http::get(&self.url("/metrics")).await)
    }

    /// The text of `/readyz`, or why there is none.
    pub async fn readiness(&self) -> String {
        http::get(&self.url("/readyz")).await.unwrap_or_else(|error| error.to_string())
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Everything it has logged, across restarts.
    pub fn log(&self) -> String {
        must(fs::read_to_string(&self.log).context("cannot read the operator's log"))
    }

    async fn spawn(&mut self, to_lead: bool) -> Result<()> {
        self.launch();
        // The inner error is an exit, which no amount of waiting cures.
        wait::until("the operator to be ready", wait::TIMEOUT, async || {
            if let Some(Err(exit)) = self.process.as_mut().map(Daemon::check) {
                return Ok(Err(exit));
            }
            ensure!(!to_lead || self.is_leading().await, "it does not lead");
            http::get(&self.url("/readyz")).await.map(|_| Ok(()))
        })
        .await?
    }
}

/// How the logs of a namespace's operators start.
pub(super) fn log_prefix(namespace: &str) -> String {
    format!("operator.{namespace}.")
}

/// Stays below the ephemeral range, so that no connection takes the port during a restart.
pub(super) fn free_port() -> Result<u16> {
    static NEXT: AtomicU16 = AtomicU16::new(20_000);
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .take_while(|port| *port < 30_000)
        .find(|port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).is_ok())
        .context("no port is left for the operator")
}
