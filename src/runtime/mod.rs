//! The operator against a real cluster: watches fill a cache, and each object has a task that
//! runs the engine when something that it read changes, a probe answers, or its time comes.

mod account;
mod cache;
mod census;
mod connect;
mod console;
mod crds;
mod exposition;
mod fetch;
mod health;
mod inspect;
mod lease;
mod metrics;
mod mirror;
mod outage;
mod outbox;
mod pace;
mod raw;
mod readiness;
mod rival;
mod server;
mod supervisor;
mod survey;
mod tail;
mod watch;
mod worker;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::io;
use std::num::NonZeroU32;
use std::sync::Arc;

use kube::Client;
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Instant;

pub use self::account::{Account, Failure, Right};
use self::cache::Cache;
pub use self::cache::{Arrival, Extent};
pub use self::connect::Connection;
pub use self::console::{Console, Follower};
use self::crds::Crds;
pub use self::health::Health;
use self::lease::Candidate;
pub use self::lease::{Election, LEASE, VERSION_ANNOTATION, is_held, lease_selector};
use self::metrics::Metrics;
pub use self::mirror::{Mirror, Reader};
use self::outage::Outages;
use self::pace::{Pace, Turn};
use self::raw::Raw;
use self::readiness::Readiness;
pub use self::rival::{Reach, Rival, arguments_of, runs};
pub use self::server::{accept, listen};
pub use self::survey::survey;
pub use self::tail::Sighting;
use self::writer::Writer;
use crate::base::Time;
use crate::engine::{Answer, Probe, Served, Write, WriteError};
use crate::http::egress::Egress;
use crate::object::restarts::Basis;
use crate::object::{Change, Kind};
use crate::outbound::Prober;
use crate::turns::Turns;

pub struct Options {
    pub connection: Connection,
    /// If set, the only namespace that is watched.
    pub namespace: Option<String>,
    pub extent: Extent,
    /// The HTTP ports, each of which serves every endpoint.
    pub ports: BTreeSet<u16>,
    pub election: Option<Election>,
    /// Upstream's controller for each API, by the kind that gates that API.
    pub rivals: BTreeMap<&'static Kind, Rival>,
    pub egress: Egress,
    pub writes_a_second: NonZeroU32,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start the async runtime: {0}")]
    StartRuntime(io::Error),
    #[error(transparent)]
    Connect(#[from] connect::Error),
    #[error(
        "cannot make a client for webhooks and metrics; are CA certificates installed? ({0:?})"
    )]
    MakeProber(reqwest::Error),
    #[error("cannot listen on port {0}: {1}. Choose another with --port")]
    Listen(u16, io::Error),
    #[error("cannot watch for signals: {0}")]
    WatchSignals(io::Error),
    #[error("cannot read {0} from the cluster: check the connection and your rights")]
    Read(String),
    #[error("stopped writing: {0}")]
    Lead(#[from] lease::Lost),
}

/// What the tasks of all kinds share.
struct Shared {
    /// The origin of the monotonic clock.
    began: Instant,
    cache: Cache,
    crds: Crds,
    /// Passes queue here, and not in the runtime, where they would keep all I/O waiting.
    planner: Turns,
    pace: Pace,
    outages: Outages,
    writer: Writer,
    prober: Prober,
    client: Client,
    metrics: Metrics,
    readiness: Readiness,
}

impl Shared {
    /// Each kind is watched from when it is first read.
    fn start(
        client: &Client,
        namespace: Option<String>,
        extent: Extent,
        egress: Egress,
        writes_a_second: NonZeroU32,
        machines: &[Arc<dyn Served>],
    ) -> Result<Arc<Self>, Error> {
        let (cache, wanted_kinds) = Cache::new(extent);
        let shared = Arc::new(Self {
            began: Instant::now(),
            cache,
            crds: Crds::watch(client.clone()),
            planner: Turns::new(1, 1),
            pace: Pace::new(writes_a_second),
            outages: Outages::default(),
            writer: Writer::new(client.clone()),
            prober: Prober::new(egress, Some(client.clone())).map_err(Error::MakeProber)?,
            client: client.clone(),
            metrics: Metrics::new(machines.to_vec()),
            readiness: Readiness::new(),
        });
        tokio::spawn(watch::as_wanted(wanted_kinds, client.clone(), namespace, shared.clone()));
        if extent == Extent::Share {
            tokio::spawn(fetch::keep_sweeping(shared.clone()));
        }
        Ok(shared)
    }

    async fn write(&self, write: &Write, manager: &str, turn: &Turn) -> Result<Raw, WriteError> {
        let (_pending, started) = (self.metrics.occupy("penstock_writes_pending"), Instant::now());
        self.pace.until_next_write(turn).await;
        let result = self.writer.write(write, manager).await;
        let (kind, error) = (write.key.kind, result.as_ref().err());
        if let Change::Confirm { .. } = write.change {
            self.metrics.read(kind, "get", !matches!(error, Some(WriteError::Failed(_))));
        } else {
            self.metrics.write(kind, error, started.elapsed());
        }
        result
    }

    async fn probe(&self, namespace: &str, probe: &Probe) -> Answer {
        let take = async |it| Answer::Restarts(Box::pin(census::take(&self.client, it)).await);
        // A watch is open for as long as all is well, so it is neither pending nor slow.
        if let Probe::Restarts(census) = probe
            && matches!(census.basis, Basis::ChangeOf(_))
        {
            return take(census).await;
        }
        let (_pending, started) = (self.metrics.occupy("penstock_probes_pending"), Instant::now());
        let answer = match probe {
            Probe::Pods(pods) => Answer::Pods(Box::pin(inspect::inspect(&self.client, pods)).await),
            Probe::Restarts(census) => take(census).await,
            _ => self.prober.perform(namespace, probe).await,
        };
        self.metrics.probe(probe, &answer, started.elapsed());
        answer
    }
}

/// Runs until SIGTERM, SIGINT or the loss of the Lease. There is nothing to flush: every decision
/// is in a status.
pub fn run(options: Options, machines: Vec<Arc<dyn Served>>) -> Result<(), Error> {
    // The allocator would keep what a list or a burst has freed, and only look again at the next.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    // Passes run one at a time, so more threads would only hand work back and forth.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Error::StartRuntime)?;
    let result = runtime.block_on(serve(options, machines));
    runtime.shutdown_background();
    result
}

async fn serve(options: Options, machines: Vec<Arc<dyn Served>>) -> Result<(), Error> {
    let client = options.connection.client().await?;
    let stopped = stop_signal()?;
    let shared = Shared::start(
        &client,
        options.namespace.clone(),
        options.extent,
        options.egress,
        options.writes_a_second,
        &machines,
    )?;
    for port in options.ports {
        let listener = server::listen(port).await.map_err(|error| Error::Listen(port, error))?;
        tokio::spawn(server::serve(listener, shared.clone()));
    }
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        namespace = options.namespace.as_deref().unwrap_or("all"),
        "starting",
    );
    let mut candidate = options.election.map(|election| Candidate::new(election, client.clone()));
    let result = tokio::select! {
        result = lead(candidate.as_mut(), machines, options.rivals, &client, &shared) => result,
        () = stopped => Ok(()),
    };
    shared.writer.stop_at(Instant::now());
    tracing::info!("stopping");
    if let (Ok(()), Some(candidate)) = (&result, candidate) {
        candidate.release().await;
    }
    result
}

/// Completes at SIGTERM or SIGINT.
pub fn stop_signal() -> Result<impl Future<Output = ()>, Error> {
    #[cfg(unix)]
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::WatchSignals)?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_shutdown().map_err(Error::WatchSignals)?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    })
}

/// Waits for its turn, if there is an election, and then runs the machines.
async fn lead(
    candidate: Option<&mut Candidate>,
    machines: Vec<Arc<dyn Served>>,
    mut rivals: BTreeMap<&'static Kind, Rival>,
    client: &Client,
    shared: &Arc<Shared>,
) -> Result<(), Error> {
    let mut tenure = None;
    if let Some(candidate) = candidate {
        let until = candidate.campaign(shared).await;
        tracing::info!("leading");
        shared.writer.stop_at(until);
        tenure = Some((candidate, until));
    }
    let lost = async {
        match tenure {
            Some((candidate, until)) => candidate.hold(until, shared).await,
            None => pending().await,
        }
    };
    let mut apis: BTreeMap<&'static Kind, Vec<Arc<dyn Served>>> = BTreeMap::new();
    for machine in machines {
        apis.entry(machine.gate()).or_default().push(machine);
    }
    shared.readiness.lead(apis.keys().copied().filter(|gate| !gate.is_optional()));
    let supervisors = apis.into_iter().map(|(gate, machines)| {
        supervisor::serve(
            gate,
            machines,
            Rival::watch(rivals.remove(gate), client.clone()),
            shared.clone(),
        )
    });
    tokio::select! {
        lost = lost => Err(lost.into()),
        _ = futures::future::join_all(supervisors) => Ok(()),
    }
}

pub fn now() -> Time {
    Time::from_unix_millis(jiff::Timestamp::now().as_millisecond())
}
