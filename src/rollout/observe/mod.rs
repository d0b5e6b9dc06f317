//! Reads what one pass needs, and refuses what cannot be acted on.

mod analyses;
mod network;
mod review;
mod revisions;
mod template;

use std::time::Duration;

pub use self::analyses::Recipes;
pub use self::network::{Network, Service};
pub use self::review::review;
pub use self::template::{Source, workload_key};
use super::progress::{State, VERSION, seal};
use super::replica_set::ReplicaSet;
use super::spec::Spec;
use crate::api::argo::RolloutStatus;
use crate::model::kind::{ANALYSIS_RUN, EXPERIMENT, POD};
use crate::model::{Cluster, Object, Obstacle, Refusal, Time, stored};

pub struct Observed {
    pub owner: Object,
    pub scene: Result<Scene, Refusal>,
}

pub struct Scene {
    pub owner: Object,
    pub spec: Spec,
    pub drain_delay: Duration,
    pub status: RolloutStatus,
    /// None until Penstock has first acted on the Rollout.
    pub state: Option<State>,
    pub source: Source,
    pub current: ReplicaSet,
    /// The number of the current revision. One that comes back gets a new number.
    pub revision: u64,
    /// All the others, oldest first.
    pub others: Vec<ReplicaSet>,
    pub collisions: Option<u32>,
    pub network: Network,
    /// Without them an update stands still, but it can be aborted and scaled.
    pub recipes: Result<Recipes, Refusal>,
    pub runs: Vec<Object>,
    pub experiments: Vec<Object>,
    /// Read only for a restart or for role metadata, so that pods are not watched otherwise.
    pub pods: Vec<Object>,
}

impl Scene {
    pub fn sets(&self) -> impl Iterator<Item = &ReplicaSet> {
        self.others.iter().chain([&self.current])
    }

    pub fn set(&self, hash: Option<&str>) -> Option<&ReplicaSet> {
        self.sets().find(|set| Some(set.hash.as_str()) == hash)
    }

    pub fn available(&self, hash: Option<&str>) -> u32 {
        self.set(hash).map_or(0, ReplicaSet::available)
    }
}

pub fn observe(owner: &Object, cluster: &dyn Cluster, drain_delay: Duration) -> Option<Observed> {
    let scene = Obstacle::once_loaded(scene(owner, cluster, drain_delay)).ok()?;
    Some(Observed { owner: owner.clone(), scene })
}

fn scene(owner: &Object, cluster: &dyn Cluster, drain_delay: Duration) -> Result<Scene, Obstacle> {
    let spec = Spec::parse(owner)?;
    let status: RolloutStatus = owner.decode::<Option<_>>("status")?.unwrap_or_default();
    let state = stored::load(owner.at("/status/state"), "status.state", VERSION)?;
    let is_ours = owner
        .at("/status/state/seal")
        .as_str()
        .is_none_or(|stored| stored == seal(owner.at("/status")));
    let state = state.filter(|_| is_ours);
    let source = template::source(owner, &spec, cluster)?;
    let (current, others, collisions) = revisions::find(owner, &source, &status, cluster)?;
    let network = network::observe(owner, &spec, &source, cluster)?;

    let highest = others.iter().map(ReplicaSet::revision).max().unwrap_or_default();
    let revision = current.revision().max(highest.saturating_add(1));
    check_stable(&status, &current, &others)?;
    let stable =
        others.iter().find(|set| Some(&set.hash) == status.stable_rs.as_ref()).unwrap_or(&current);
    let recipes = Obstacle::once_loaded(analyses::recipes(
        owner,
        &spec,
        &source,
        [stable, &current],
        revision,
        cluster,
    ))?;
    if let (Err(refusal), None) = (&recipes, &current.child.live) {
        return Err(refusal.clone().into());
    }
    let restarting = spec.restart_at.is_some()
        && spec.restart_at != status.restarted_at.as_deref().and_then(Time::parse);
    let mut pods = Vec::new();
    for set in others.iter().chain([&current]).filter(|set| set.footprint() > 0) {
        let has_role = spec.common.metadata.iter().any(Option::is_some)
            || set.injected() != Default::default();
        if let Some(live) = set.child.live.as_ref().filter(|_| restarting || has_role) {
            pods.extend(cluster.related(&POD, owner.namespace(), live.uid())?);
        }
    }
    Ok(Scene {
        runs: cluster.related(&ANALYSIS_RUN, owner.namespace(), owner.uid())?,
        experiments: cluster.related(&EXPERIMENT, owner.namespace(), owner.uid())?,
        owner: owner.clone(),
        spec,
        drain_delay,
        status,
        state,
        source,
        revision,
        current,
        others,
        collisions,
        network,
        recipes,
        pods,
    })
}

/// With no stable revision the current one takes its place, which an aborted one must not.
fn check_stable(
    status: &RolloutStatus,
    current: &ReplicaSet,
    others: &[ReplicaSet],
) -> Result<(), Refusal> {
    let is_gone =
        |hash: &String| *hash != current.hash && others.iter().all(|set| set.hash != *hash);
    let aborted = status.abort == Some(true)
        && status.promote_full != Some(true)
        && status.current_pod_hash.as_ref() == Some(&current.hash);
    if aborted && status.stable_rs.as_ref().is_some_and(is_gone) {
        let problem = "names a ReplicaSet that is gone, and the current revision is aborted";
        return Err(Refusal::missing(
            "status.stableRS",
            problem,
            "apply a good template, or promote this one in full",
        ));
    }
    Ok(())
}
