use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::error::Error;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use ipnet::IpNet;

use super::logging::LogFlags;
use super::notify::{NotificationFlags, NotifyFlags};
use super::share::{ShareFlags, own_namespace};
use super::{GenerationFlag, given, switch};
use crate::base::time::parse_duration;
use crate::engine::Served;
use crate::http::Endpoint;
use crate::http::egress::Egress;
use crate::kinds::analysis_run::AnalysisRuns;
use crate::kinds::canary::Canaries;
use crate::kinds::daemonset::DaemonSets;
use crate::kinds::rollout::Rollouts;
use crate::kinds::{Machines, USUAL_NAMESPACE};
use crate::providers;
use crate::routers;
use crate::runtime::{self, Connection, Extent};

/// Where Argo Rollouts is usually installed, for an operator that runs outside the cluster.
const ARGOS_NAMESPACE: &str = "argo-rollouts";

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Flags {
    /// The router of Canaries that set no spec.provider
    #[arg(long, value_name = "NAME", default_value = "istio")]
    mesh_provider: String,
    /// The Prometheus for builtin metrics
    #[arg(long, value_name = "URL", default_value = "http://prometheus:9090", value_parser = Endpoint::parse_trusted)]
    metrics_server: Endpoint,
    /// The labels by which a target may select its pods, in order of preference
    #[arg(long, value_name = "LABELS", default_value = "app,name,app.kubernetes.io/name")]
    selector_labels: String,
    /// Copy the labels with these prefixes, or all with *, to a Canary's primary objects
    #[arg(long, value_name = "PREFIXES", default_value = "", hide_default_value = true)]
    include_label_prefix: String,
    /// How long pods are kept after their traffic has been routed away
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = parse_duration)]
    drain_delay: Duration,
    /// Count a Rollout's route through an ALB as in place only once AWS shows its weights and targets
    #[arg(long, alias = "alb-verify-weight", default_value = "false", value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, value_parser = switch, action = clap::ArgAction::Set)]
    aws_verify_target_group: bool,
    /// The tag by which the AWS Load Balancer Controller marks its target groups
    #[arg(long, value_name = "KEY", default_value = "ingress.k8s.aws/resource")]
    alb_tag_key_resource_id: String,
    /// Release changes to the ConfigMaps and Secrets that a target uses
    #[arg(long, default_value = "true", value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, value_parser = switch, action = clap::ArgAction::Set)]
    enable_config_tracking: bool,
    /// The ingress class of generated Contour routes
    #[arg(long, value_name = "NAME")]
    ingress_class: Option<String>,
    /// The prefix of the NGINX controller's annotations
    #[arg(long, value_name = "PREFIX", default_value = "nginx.ingress.kubernetes.io")]
    ingress_annotations_prefix: String,
    /// The validation mode of ExtendedDaemonSet canaries that name none
    #[arg(long, value_name = "MODE", env = "EDS_VALIDATION_MODE", default_value = "auto", value_parser = validation_mode)]
    eds_validation_mode: String,
    /// Report Ready, Reconciling and Stalled, so that Flux and helm --wait wait for a release
    #[arg(long, default_value = "true", value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, value_parser = switch, action = clap::ArgAction::Set)]
    readiness_conditions: bool,
    #[command(flatten)]
    generation: GenerationFlag,
    /// Address ranges that the URLs in manifests may not reach, besides loopback and link-local ones
    #[arg(long, value_name = "CIDRS", value_delimiter = ',', value_parser = range)]
    egress_deny: Vec<IpNet>,
    /// Exceptions to those. The narrowest range decides
    #[arg(long, value_name = "CIDRS", value_delimiter = ',', value_parser = range)]
    egress_allow: Vec<IpNet>,
    /// The most writes a second to the API server. Aborts and route repairs go first
    #[arg(long, value_name = "NUMBER", default_value = "200", value_parser = rate)]
    write_rate: NonZeroU32,
    /// The port of /healthz, /readyz and /metrics
    #[arg(long, alias = "healthzPort", default_value_t = 8080)]
    port: u16,
    /// A second port that serves the same
    #[arg(long, aliases = ["metricsPort", "metricsport", "metrics-addr"], value_name = "PORT", value_parser = port)]
    metrics_port: Option<u16>,
    /// The kubeconfig file [default: KUBECONFIG, or the pod's ServiceAccount]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The API server's address, in place of the kubeconfig's
    #[arg(long, alias = "master", value_name = "URL")]
    server: Option<String>,
    #[command(flatten)]
    pub share: ShareFlags,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    notifications: NotificationFlags,
    #[command(flatten)]
    notify: NotifyFlags,
}

fn validation_mode(mode: &str) -> Result<String, &'static str> {
    ["", "auto", "manual"].contains(&mode).then(|| mode.to_owned()).ok_or("use auto or manual")
}

fn rate(text: &str) -> Result<NonZeroU32, &'static str> {
    text.parse().map_err(|_| "use a whole number of writes a second, 1 or more")
}

fn range(text: &str) -> Result<IpNet, &'static str> {
    let single = || text.trim().parse::<IpAddr>().map(IpNet::from);
    text.trim()
        .parse()
        .or_else(|_| single())
        .map_err(|_| "use an address, or a range such as 10.0.0.0/8")
}

/// Upstream also writes it as an address, such as `:8080`.
fn port(text: &str) -> Result<u16, &'static str> {
    text.rsplit(':').next().and_then(|port| port.parse().ok()).ok_or("use a port, such as 8090")
}

fn list(text: &str) -> Vec<String> {
    text.split(',').filter_map(|item| given(Some(item.to_owned()))).collect()
}

/// The `remarks` are about settings that have no effect.
pub fn run(flags: Flags, remarks: &BTreeSet<String>) -> Result<(), Box<dyn Error>> {
    flags.log.start();
    remarks.iter().for_each(|remark| tracing::warn!("{remark}"));
    let (options, machines) = flags.resolve()?;
    Ok(runtime::run(options, machines)?)
}

type Setup = (runtime::Options, Vec<Arc<dyn Served>>);

impl Flags {
    pub fn connection(&self) -> Result<Connection, String> {
        let server = given(self.server.clone()).map(|url| url.parse()).transpose();
        Ok(Connection {
            kubeconfig: given(self.kubeconfig.clone()).map(PathBuf::from),
            context: given(self.context.clone()),
            server: server.map_err(|error| format!("--server is no URL: {error}"))?,
        })
    }

    pub fn resolve(self) -> Result<Setup, Box<dyn Error>> {
        let (scope, reports_readiness) = (self.share.scope()?, self.readiness_conditions);
        let mut options = runtime::Options {
            connection: self.connection()?,
            // One watch cannot cover several, so then it covers all.
            namespace: scope.namespaces.first().filter(|_| scope.namespaces.len() == 1).cloned(),
            extent: if self.share.serves_a_part()? { Extent::Share } else { Extent::All },
            ports: self
                .metrics_port
                .filter(|port| *port != 0)
                .into_iter()
                .chain([self.port])
                .collect(),
            election: self.share.election()?,
            rivals: BTreeMap::new(),
            egress: Egress::new(&self.egress_allow, &self.egress_deny),
            writes_a_second: self.write_rate,
        };
        let namespace = own_namespace().unwrap_or_else(|| USUAL_NAMESPACE.to_owned());
        let argos = own_namespace().unwrap_or_else(|| ARGOS_NAMESPACE.to_owned());
        let notifications = self.notifications.resolve(&namespace, &argos);
        let mut defaults = providers::Defaults::new(argos, |name| env::var(name).ok())?;
        defaults.keeps_keys_to_itself = self.share.no_cross_namespace_refs;
        let machines = Machines {
            daemon_sets: DaemonSets {
                namespace: namespace.clone(),
                metrics_server: self.metrics_server.clone(),
                reports_readiness,
                validates_by_hand: self.eds_validation_mode == "manual",
                notifications: notifications.clone(),
            },
            canaries: Canaries {
                namespace,
                mesh_provider: self.mesh_provider,
                metrics_server: self.metrics_server,
                selector_labels: list(&self.selector_labels),
                label_prefixes: list(&self.include_label_prefix),
                drain_delay: self.drain_delay,
                track_configs: self.enable_config_tracking,
                reports_readiness,
                notify: self.notify.resolve(|name| env::var(name).ok())?,
                notifications: notifications.clone(),
                routing: routers::Settings {
                    ingress_class: given(self.ingress_class),
                    ingress_annotations_prefix: self.ingress_annotations_prefix,
                },
            },
            rollouts: Rollouts {
                drain_delay: self.drain_delay,
                reports_readiness,
                verification: self
                    .aws_verify_target_group
                    .then_some(routers::Verification { tag: self.alb_tag_key_resource_id }),
                integer_generation: self.generation.is_integer(),
                notifications,
            },
            runs: AnalysisRuns { defaults },
            instance_id: self.share.instance_id(),
            scope,
        };
        let machines = machines.serving(&self.share.apis);
        options.rivals = machines
            .iter()
            .filter_map(|machine| Some((machine.gate(), self.share.rival(machine.gate())?)))
            .collect();
        Ok((options, machines))
    }
}
