//! Reads what one pass needs, and refuses what cannot be acted on.

mod analyses;
mod basis;
mod guard;
mod network;
mod rename;
mod review;
mod revisions;
mod template;

use std::mem::replace;
use std::time::Duration;

use serde_json::Value;

pub use self::analyses::Recipes;
pub use self::basis::{Basis, as_accepted};
use self::guard::GuardRun;
pub use self::network::{Network, Service};
pub use self::rename::{Inheritance, OWNERS, heir};
pub use self::review::review;
use self::revisions::Naming;
pub use self::revisions::has_seen;
pub use self::template::{SCALED_DOWN_BY, Source, workload_key};
use super::Rollouts;
use super::progress::State;
use super::replica_set::ReplicaSet;
use super::spec::Spec;
use crate::analysis::resolve::Resolver;
use crate::api::argo::RolloutStatus;
use crate::base::{Budget, Refusal, Time};
use crate::object::kind::{ANALYSIS_RUN, EXPERIMENT, POD, REPLICA_SET};
use crate::object::{Cluster, Object, Obstacle, PodTemplate};
use crate::release::past::{Past, Undo, identity, wants_guard};
use crate::routers::{self, Verification};

pub struct Observed {
    pub owner: Object,
    pub past: Past,
    pub snapshot: Result<Snapshot, Refusal>,
    /// With no snapshot: the stable ReplicaSet of the Rollout that this one is to replace.
    pub claim: Option<Object>,
}

impl Observed {
    /// The Deployment that the spec as it stands refers to, if it is there only for its template.
    pub fn idle_deployment(&self) -> Option<&Object> {
        let workload = self.snapshot.as_ref().ok()?.source.workload.as_ref()?;
        let reference = self.owner.at("/spec/workloadRef");
        let is_named = reference["kind"] == "Deployment" && reference["name"] == workload.name();
        (is_named && workload.at("/spec/replicas") == 0).then_some(workload)
    }
}

pub struct Snapshot {
    /// The Rollout, with the spec that the pass goes by.
    pub owner: Object,
    pub basis: Basis,
    pub spec: Spec,
    pub drain_delay: Duration,
    pub verification: Option<Verification>,
    /// The ARNs of those that a blue-green's active Service feeds, if they are to be verified.
    pub target_groups: Vec<String>,
    /// Less its history and its state.
    pub status: RolloutStatus,
    /// None until Penstock has first acted on the Rollout.
    pub state: Option<State>,
    /// With the template of an undo, while one stands.
    pub source: Source,
    /// Meanwhile, the template that the user has applied.
    pub undone: Option<PodTemplate>,
    pub current: ReplicaSet,
    /// The number of the current revision. One that comes back gets a new number.
    pub revision: u64,
    /// The ReplicaSets of all other revisions, oldest first.
    pub others: Vec<ReplicaSet>,
    pub naming: Naming,
    pub network: Network,
    /// Whether a route lists the preview Service, for a proxy that fails if that is empty.
    pub preview_is_listed: bool,
    pub recipes: Result<Recipes, Refusal>,
    pub guard_run: Option<GuardRun>,
    pub inheritance: Option<Inheritance>,
    /// Whether the Deployment that `workloadRef` names has to get its pods back on deletion.
    pub replaces_workload: bool,
    pub runs: Vec<Object>,
    pub experiments: Vec<Object>,
    /// Read only for a restart or for role metadata, so that pods are not watched otherwise.
    pub pods: Vec<Object>,
}

impl Snapshot {
    pub fn sets(&self) -> impl Iterator<Item = &ReplicaSet> {
        self.others.iter().chain([&self.current])
    }

    pub fn set(&self, hash: Option<&str>) -> Option<&ReplicaSet> {
        self.sets().find(|set| Some(set.hash.as_str()) == hash)
    }

    /// The template that the user has applied.
    pub fn declared(&self) -> &PodTemplate {
        self.undone.as_ref().unwrap_or(&self.source.template)
    }

    pub fn template_holder(&self) -> &Object {
        self.source.workload.as_ref().unwrap_or(&self.owner)
    }

    pub fn guard_run_name(&self) -> String {
        format!("{}-{}-guard", self.current.name(), self.revision)
    }

    pub fn verifies_weights(&self) -> bool {
        self.verification.is_some() && self.network.pace() == routers::Pace::LoadBalancer
    }

    pub fn available(&self, hash: Option<&str>) -> u32 {
        self.set(hash).map_or(0, ReplicaSet::available)
    }
}

pub fn observe(owner: &Object, cluster: &dyn Cluster, settings: &Rollouts) -> Option<Observed> {
    let past = Past::read(owner, cluster)?;
    let snapshot = Reader::new(owner, cluster, settings).and_then(|reader| reader.snapshot());
    let snapshot = Obstacle::once_loaded(snapshot).ok()?;
    let claim = if snapshot.is_ok() { Ok(None) } else { rename::claim(owner, cluster) };
    let claim = Obstacle::once_loaded(claim.map_err(Obstacle::from)).ok()?.unwrap_or_default();
    Some(Observed { owner: owner.clone(), past, snapshot, claim })
}

struct Reader<'a> {
    owner: &'a Object,
    state: Option<State>,
    cluster: &'a dyn Cluster,
    settings: &'a Rollouts,
}

impl<'a> Reader<'a> {
    fn new(
        owner: &'a Object,
        cluster: &'a dyn Cluster,
        settings: &'a Rollouts,
    ) -> Result<Self, Obstacle> {
        Ok(Self { owner, state: State::of(owner)?, cluster, settings })
    }

    /// By the Rollout's own spec. All that it names must be there, but for analysis templates.
    fn live(&self) -> Result<Snapshot, Obstacle> {
        let spec = Spec::parse(self.owner)?;
        let source = template::source(self.owner, self.cluster)?;
        let mut snapshot = self.read(self.owner.clone(), spec, source, Basis::Live)?;
        if let Some(fault) = snapshot.network.faults.first() {
            return Err(fault.clone().into());
        }
        if let Err(refusal) = &snapshot.recipes {
            snapshot.basis = Basis::Refused(refusal.clone());
        }
        Ok(snapshot)
    }

    /// A snapshot by the spec that `owner` has been given, with whatever is left of what that
    /// names.
    fn remaining(&self, owner: Object, spec: Spec, basis: Basis) -> Result<Snapshot, Obstacle> {
        let source = template::any_source([self.owner, &owner], self.cluster)?;
        self.read(owner, spec, source, basis)
    }

    fn read(
        &self,
        owner: Object,
        spec: Spec,
        mut source: Source,
        basis: Basis,
    ) -> Result<Snapshot, Obstacle> {
        let (declared, undo) = (&source.template, Undo::of(&owner));
        let earlier = undo.as_ref().map(|undo| PodTemplate(undo.template()));
        // A template that cannot be read gives way to the current revision's, and that is no change.
        let is_undone = undo.as_ref().zip(earlier.as_ref()).is_some_and(|(undo, earlier)| {
            undo.in_place_of == identity(&declared.0)
                || !matches!(basis, Basis::Live) && earlier.meaning() == declared.meaning()
        });
        let undone = earlier.filter(|_| is_undone).map(|it| replace(&mut source.template, it));
        let (cluster, namespace) = (self.cluster, owner.namespace());
        let mut status: RolloutStatus = match owner.at("/status") {
            Value::Null => RolloutStatus::default(),
            _ => owner.decode_without("status", &["history", "state"])?,
        };
        let budget = &Budget::default();
        let network = network::observe(&owner, &spec, &source, cluster, budget)?;
        let progress_deadline =
            spec.progress_deadline + network.pace().patience(self.settings.drain_delay);
        // A pod can stand in for another only once a load balancer has registered it.
        let registration = network.pace().registration(self.settings.drain_delay).as_secs();
        let min_ready_seconds =
            spec.min_ready_seconds.max(registration.try_into().unwrap_or(u32::MAX));
        let spec = Spec { progress_deadline, min_ready_seconds, ..spec };
        let inheritance = rename::inheritance(&owner, self.state.as_ref(), cluster)?;
        let mut owned = cluster.related(&REPLICA_SET, namespace, owner.uid())?;
        if let Some(Inheritance::Taken(set)) = &inheritance {
            owned.push(set.clone());
        }
        let inherited = self.state.as_ref().and_then(|state| state.inherits.as_deref());
        if let Some(set) = owned.iter().find(|set| Some(set.name()) == inherited) {
            status.stable_rs.get_or_insert_with(|| ReplicaSet::of(set).hash);
        }
        let (current, others, naming) = revisions::find(&owner, &owned, &source, &status, cluster)?;
        let highest = others.iter().map(ReplicaSet::revision).max().unwrap_or_default();
        let revision = current.revision().max(highest.saturating_add(1));
        if !owner.is_being_deleted() {
            check_stable(&status, &current, &others)?;
        }
        let stable = others.iter().find(|set| Some(&set.hash) == status.stable_rs.as_ref());
        let sets = [stable.unwrap_or(&current), &current];
        let resolver = Resolver { cluster, namespace, budget };
        let recipes = analyses::recipes(&owner, &spec, &source, sets, revision, &resolver);
        let recipes = Obstacle::once_loaded(recipes.into_iter().collect())?;
        let guarded = recipes.as_ref().ok().filter(|_| wants_guard(&owner));
        let restarting = spec.restart_at.is_some()
            && spec.restart_at != status.restarted_at.as_deref().and_then(Time::parse);
        let mut pods = Vec::new();
        for set in others.iter().chain([&current]).filter(|set| set.footprint() > 0) {
            let has_role = spec.common.metadata.iter().any(Option::is_some)
                || set.injected() != Default::default();
            if let Some(live) = set.child.live.as_ref().filter(|_| restarting || has_role) {
                pods.extend(cluster.related(&POD, namespace, live.uid())?);
            }
        }
        let preview = spec.common.services[1].as_ref();
        // Read only in an update, so that a Rollout at rest watches no route of others.
        let preview = preview.filter(|_| spec.canary().is_none() && stable.is_some());
        let is_listed =
            preview.map(|(_, name)| routers::must_not_be_empty(cluster, namespace, name));
        // Blue-green names no router, so only the controller's own bindings tell of a load balancer.
        let verification = self.settings.verification.as_ref();
        let active = network.services(false)[0].filter(|_| spec.canary().is_none());
        let bound = verification.zip(active.and_then(|it| it.child.live.as_ref()));
        let target_groups = bound
            .map(|(it, active)| it.groups_of(active, cluster))
            .transpose()?
            .unwrap_or_default();
        Ok(Snapshot {
            preview_is_listed: is_listed.transpose()?.unwrap_or_default(),
            runs: cluster.related(&ANALYSIS_RUN, namespace, owner.uid())?,
            experiments: cluster.related(&EXPERIMENT, namespace, owner.uid())?,
            guard_run: guarded.and_then(|recipes| guard::run(&spec, recipes)),
            recipes,
            undone,
            replaces_workload: template::replaces_workload(&owner, &spec, &source, cluster)?,
            drain_delay: network.pace().delay(self.settings.drain_delay),
            verification: verification.cloned(),
            target_groups,
            state: self.state.clone(),
            owner,
            basis,
            spec,
            status,
            source,
            revision,
            current,
            others,
            naming,
            network,
            inheritance,
            pods,
        })
    }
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
