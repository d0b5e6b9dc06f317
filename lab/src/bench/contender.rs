//! A controller with its default settings, and what its process uses.

use std::{env, ffi::OsString, path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, Result};

use super::{population, workloads::Workload};
use crate::{
    kit::{Operator, prometheus},
    process::Daemon,
    sandbox::RunFolder,
};

pub struct Contender {
    /// Also its user in the audit log.
    pub name: &'static str,
    pub binary: PathBuf,
    arguments: String,
    environment: Vec<(&'static str, OsString)>,
    log: PathBuf,
    process: Option<Daemon>,
}

impl Contender {
    pub fn penstock(
        folder: &RunFolder,
        workload: Workload,
        binary: Option<PathBuf>,
    ) -> Result<Self> {
        let built = env::var_os(Operator::VARIABLE).map(PathBuf::from);
        let api = format!("{workload:?}").to_lowercase();
        let arguments = format!(
            "run --apis={api} --port=18080 --leader-elect=false --egress-allow=127.0.0.1/32 \
             --metrics-server={}",
            prometheus::url()
        );
        Ok(Self::new(
            folder,
            "penstock",
            binary.or(built).context("no operator was built")?,
            &arguments,
        ))
    }

    /// Its flags say only where things are, and that it has no rival to elect against.
    pub fn upstream(folder: &RunFolder, workload: Workload, binary: PathBuf) -> Self {
        let arguments = match workload {
            Workload::Canary => format!(
                "-kubeconfig={} -mesh-provider=traefik -metrics-server={} -port=18080",
                folder.state("upstream.kubeconfig").display(),
                prometheus::url()
            ),
            Workload::Rollout => "--metricsPort=18080 --healthzPort=18081 --leader-elect=false \
                 --traefik-api-group=traefik.io --traefik-api-version=traefik.io/v1alpha1"
                .to_owned(),
            Workload::Daemonset => "-metrics-addr=:18080 -enable-leader-election=false".to_owned(),
        };
        let mut upstream = Self::new(folder, "upstream", binary, &arguments);
        upstream.environment.extend([
            ("POD_NAMESPACE", "default".into()),
            ("WATCH_NAMESPACE", population::name(0).into()),
            ("EDS_NODEAFFINITYMATCH_SUPPORT", "1".into()),
        ]);
        upstream
    }

    fn new(folder: &RunFolder, name: &'static str, binary: PathBuf, arguments: &str) -> Self {
        let environment = vec![("KUBECONFIG", folder.state(&format!("{name}.kubeconfig")).into())];
        Self {
            name,
            binary,
            arguments: arguments.to_owned(),
            environment,
            log: folder.log(name),
            process: None,
        }
    }

    pub fn is_penstock(&self) -> bool {
        self.name == "penstock"
    }

    /// Lifts its rate limit, for work that is not measured.
    pub fn haste(&self, workload: Workload) -> &'static [&'static str] {
        match workload {
            _ if self.is_penstock() => &["--write-rate=1000"],
            Workload::Canary => &["-kubeconfig-qps=300"],
            Workload::Rollout | Workload::Daemonset => &[],
        }
    }

    pub fn start(&mut self, more: &[&str]) -> Result<()> {
        self.stop();
        let mut command = Command::new(&self.binary);
        command.args(self.arguments.split_whitespace()).args(more);
        command.env_clear().envs(self.environment.clone());
        self.process = Some(Daemon::start(self.name, &mut command, self.log.clone())?);
        Ok(())
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn cpu(&mut self) -> Result<Duration> {
        self.process.as_mut().context("the controller is not running")?.cpu()
    }

    pub fn memory(&mut self, field: &str) -> Result<f64> {
        self.process.as_mut().context("the controller is not running")?.memory(field)
    }
}
