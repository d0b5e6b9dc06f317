//! The operator against a real cluster: watches fill a cache, and each object has a task that
//! runs the engine when something that it read changes, a probe answers, or its time comes.

mod cache;
mod crds;
mod fetch;
mod metrics;
mod outbox;
mod raw;
mod server;
mod shelf;
mod supervisor;
mod watch;
mod worker;
mod writer;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::cache::Cache;
use self::crds::Crds;
use self::metrics::Metrics;
use self::server::Readiness;
use self::writer::Writer;
use crate::engine::Served;
use crate::model::{Kind, Time};
use crate::probe::Prober;

pub struct Options {
    pub namespace: Option<String>,
    pub port: u16,
    pub log_level: Level,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start the async runtime: {0}")]
    StartRuntime(io::Error),
    #[error("cannot find a cluster: set KUBECONFIG, or run in a pod with a ServiceAccount ({0})")]
    FindCluster(Box<kube::config::InferConfigError>),
    #[error("cannot make a client for the cluster: {0}")]
    MakeClient(Box<kube::Error>),
    #[error(
        "cannot make a client for webhooks and metrics; are CA certificates installed? ({0:?})"
    )]
    MakeProber(reqwest::Error),
    #[error("cannot listen on port {0}: {1}. Choose another with --port")]
    Listen(u16, io::Error),
    #[error("cannot watch for signals: {0}")]
    WatchSignals(io::Error),
}

/// What the tasks of all kinds share.
struct Shared {
    cache: Cache,
    crds: Crds,
    writer: Writer,
    prober: Prober,
    metrics: Metrics,
    readiness: Readiness,
}

/// Runs until SIGTERM or SIGINT. There is nothing to flush: every decision is in a status.
pub fn run(options: Options, machines: Vec<Arc<dyn Served>>) -> Result<(), Error> {
    // Libraries log whole requests at their lower levels, tokens included.
    let filter = Targets::new()
        .with_default(Level::WARN.min(options.log_level))
        .with_target("penstock", options.log_level);
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(io::stderr);
    tracing_subscriber::registry().with(lines).with(filter).init();
    let runtime = tokio::runtime::Runtime::new().map_err(Error::StartRuntime)?;
    let result = runtime.block_on(serve(options, machines));
    runtime.shutdown_background();
    result
}

async fn serve(options: Options, machines: Vec<Arc<dyn Served>>) -> Result<(), Error> {
    let prober = Prober::new().map_err(Error::MakeProber)?;
    let mut config = kube::Config::infer().await.map_err(|e| Error::FindCluster(e.into()))?;
    // kube would repeat a write for minutes. The next pass, on fresh facts, is the retry.
    config.default_retry = false;
    let client = kube::Client::try_from(config).map_err(|e| Error::MakeClient(e.into()))?;
    let listener =
        server::listen(options.port).await.map_err(|e| Error::Listen(options.port, e))?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::WatchSignals)?;

    let mut apis: BTreeMap<&'static Kind, Vec<Arc<dyn Served>>> = BTreeMap::new();
    for machine in machines {
        apis.entry(machine.gate()).or_default().push(machine);
    }
    let (cache, wanted_kinds) = Cache::new();
    let shared = Arc::new(Shared {
        cache,
        crds: Crds::watch(client.clone()),
        writer: Writer::new(client.clone()),
        prober,
        metrics: Metrics::new(),
        readiness: Readiness::of(apis.keys().copied()),
    });
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        namespace = options.namespace.as_deref().unwrap_or("all"),
        "starting",
    );
    let supervisors =
        apis.into_iter().map(|(gate, machines)| supervisor::serve(gate, machines, shared.clone()));
    tokio::select! {
        () = watch::as_wanted(wanted_kinds, client, options.namespace, shared.clone()) => {}
        _ = futures::future::join_all(supervisors) => {}
        () = server::serve(listener, shared.clone()) => {}
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    tracing::info!("stopping");
    Ok(())
}

fn now() -> Time {
    Time::from_unix_millis(jiff::Timestamp::now().as_millisecond())
}
