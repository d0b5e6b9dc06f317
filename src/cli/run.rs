use std::error::Error;
use std::time::Duration;

use clap::Args;
use tracing::Level;

use super::notify;
use crate::analysis_run::AnalysisRuns;
use crate::canary::Canaries;
use crate::daemonset::DaemonSets;
use crate::machines;
use crate::model::Endpoint;
use crate::model::time::parse_duration;
use crate::routing;
use crate::runtime;

#[derive(Args)]
pub struct Flags {
    /// The router of Canaries that set no spec.provider
    #[arg(long, value_name = "NAME", default_value = "istio")]
    mesh_provider: String,
    /// The Prometheus for builtin metrics
    #[arg(long, value_name = "URL", default_value = "http://prometheus:9090", value_parser = Endpoint::parse)]
    metrics_server: Endpoint,
    /// Watch only this namespace [default: all]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The labels by which a target may select its pods, in order of preference
    #[arg(
        long,
        value_name = "LABELS",
        value_delimiter = ',',
        default_value = "app,name,app.kubernetes.io/name"
    )]
    selector_labels: Vec<String>,
    /// The port of /healthz, /readyz and /metrics
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    /// How long pods are kept after their traffic has been routed away
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = parse_duration)]
    drain_delay: Duration,
    /// Release changes to the ConfigMaps and Secrets that a target uses
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, default_value_t = true, num_args = 0..=1, default_missing_value = "true")]
    enable_config_tracking: bool,
    /// The ingress class of generated Contour routes
    #[arg(long, value_name = "NAME")]
    ingress_class: Option<String>,
    /// The prefix of the NGINX controller's annotations
    #[arg(long, value_name = "PREFIX", default_value = "nginx.ingress.kubernetes.io")]
    ingress_annotations_prefix: String,
    /// Refuse references to MetricTemplates and AlertProviders in other namespaces
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, default_value_t = false, num_args = 0..=1, default_missing_value = "true")]
    no_cross_namespace_refs: bool,
    /// The validation mode of ExtendedDaemonSet canaries that name none
    #[arg(long, value_name = "MODE", env = "EDS_VALIDATION_MODE", default_value = "auto", value_parser = ["auto", "manual"])]
    eds_validation_mode: String,
    #[command(flatten)]
    notify: notify::NotifyFlags,
}

pub fn run(flags: Flags) -> Result<(), Box<dyn Error>> {
    let namespace = flags.namespace.filter(|name| !name.is_empty());
    let canaries = Canaries {
        mesh_provider: flags.mesh_provider,
        metrics_server: flags.metrics_server,
        selector_labels: flags
            .selector_labels
            .iter()
            .map(|label| label.trim().to_owned())
            .collect(),
        drain_delay: flags.drain_delay,
        track_configs: flags.enable_config_tracking,
        confined_by: (namespace.is_some().then_some("--namespace"))
            .or(flags.no_cross_namespace_refs.then_some("--no-cross-namespace-refs")),
        notify: flags.notify.resolve(|name| std::env::var(name).ok())?,
        routing: routing::Settings {
            ingress_class: flags.ingress_class.filter(|class| !class.is_empty()),
            ingress_annotations_prefix: flags.ingress_annotations_prefix,
        },
    };
    let runs = AnalysisRuns::configured(own_namespace(), |name| std::env::var(name).ok())?;
    let daemon_sets = DaemonSets {
        metrics_server: canaries.metrics_server.clone(),
        confined_by: canaries.confined_by,
        validates_by_hand: flags.eds_validation_mode == "manual",
    };
    let options = runtime::Options { namespace, port: flags.port, log_level: flags.log_level };
    Ok(runtime::run(options, machines::all(canaries, runs, daemon_sets))?)
}

/// Outside a cluster it is the one that Argo Rollouts is usually installed in.
fn own_namespace() -> String {
    let mounted = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
    let name =
        std::env::var("POD_NAMESPACE").ok().or_else(|| std::fs::read_to_string(mounted).ok());
    name.map_or_else(|| "argo-rollouts".to_owned(), |name| name.trim().to_owned())
}
