//! Reads what one pass needs, and refuses what cannot be acted on.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::fit::{Demands, Fit};
use super::record::{Canary, Record};
use super::revision::{self, Revision};
use super::setting::{self, Setting};
use super::spec::Spec;
use super::{DaemonSets, names, stand_in};
use crate::analysis::metric::Metric;
use crate::analysis::resolve::{Resolver, Subject};
use crate::analysis::{Check, Criterion};
use crate::base::{Budget, Refusal};
use crate::object::kind::POD_TEMPLATE;
use crate::object::summary::{Life, Node, Pod};
use crate::object::{Child, Cluster, Key, Object, Obstacle};
use crate::release::past::{Past, identity, wants_guard};

/// What a query may name, besides `interval` and `variables`.
pub const QUERY_VALUES: [&str; 5] = ["name", "namespace", "target", "nodes", "pods"];

/// How many nodes the queries of a guard name.
const MOST_GUARDED_NODES: usize = 100;

pub struct Observed {
    pub owner: Object,
    pub past: Past,
    pub snapshot: Result<Snapshot, Refusal>,
}

pub struct Snapshot {
    pub owner: Object,
    pub spec: Spec,
    /// Why `spec` is the last one accepted, and not the object's own. Nothing goes forward then.
    pub refusal: Option<Refusal>,
    pub record: Option<Record>,
    pub latest: Revision,
    pub others: Vec<Revision>,
    /// In order of name, so that every pass picks the same victims.
    pub sites: Vec<Site>,
    /// Pods whose node is gone.
    pub strays: Vec<Arc<Pod>>,
    /// Where the DaemonSet that is being replaced still wants its pods.
    pub rival: Option<Demands>,
    pub settings: Vec<Setting>,
    pub pod_template: Child,
    /// If the checks are refused, no canary can pass, but the fleet is still kept.
    pub checks: Result<Vec<Criterion>, Refusal>,
    /// The same about the nodes that run the latest revision, if a guard is asked for.
    pub guard_checks: Vec<Check>,
    /// Whether `owner` has the template of an undo, in place of its own.
    pub is_undone: bool,
}

/// A node, with this ExtendedDaemonSet's pods on it.
pub struct Site {
    pub node: Arc<Node>,
    pub pods: Vec<Arc<Pod>>,
}

impl Site {
    pub fn runs(&self, revision: &Revision) -> bool {
        self.pods.iter().any(|pod| pod.life < Life::Unscheduled && revision.made(pod))
    }
}

impl Snapshot {
    pub fn revisions(&self) -> impl Iterator<Item = &Revision> {
        self.others.iter().chain([&self.latest])
    }

    pub fn revision(&self, name: &str) -> Option<&Revision> {
        self.revisions().find(|revision| revision.name() == name)
    }

    pub fn is_set(&self, annotation: &str) -> bool {
        self.owner.annotation(annotation) == Some("true")
    }
}

pub fn observe(machine: &DaemonSets, applied: &Object, cluster: &dyn Cluster) -> Option<Observed> {
    let past = Past::read(applied, cluster)?;
    let undo = past.undo.as_ref();
    let undone =
        undo.filter(|it| it.in_place_of == identity(applied.at("/spec/template"))).map(|it| {
            let mut object = applied.json().clone();
            object["spec"]["template"] = it.template();
            Object::from(object)
        });
    let owner = undone.as_ref().unwrap_or(applied);
    let mut snapshot = Obstacle::once_loaded(snapshot(machine, owner, cluster)).ok()?;
    if let (Err(refusal), Ok(Some(record))) = (&snapshot, Record::load(owner)) {
        let found = Obstacle::once_loaded(stand_in(machine, owner, &record, cluster)).ok()?;
        if let Ok(Some(found)) = found {
            snapshot = Ok(Snapshot { refusal: Some(refusal.clone()), ..found });
        }
    }
    let snapshot = snapshot.map(|it| Snapshot { is_undone: undone.is_some(), ..it });
    Some(Observed { owner: applied.clone(), past, snapshot })
}

/// The snapshot by the last accepted spec.
fn stand_in(
    machine: &DaemonSets,
    owner: &Object,
    record: &Record,
    cluster: &dyn Cluster,
) -> Result<Option<Snapshot>, Obstacle> {
    for candidate in stand_in::candidates(owner, record, cluster)? {
        if let Ok(found) = Obstacle::once_loaded(snapshot(machine, &candidate, cluster))? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// All that would be refused in its manifest, and its traps.
pub fn review(machine: &DaemonSets, owner: &Object, cluster: &dyn Cluster) -> Vec<Refusal> {
    match snapshot(machine, owner, cluster) {
        Ok(Snapshot { spec, .. }) => {
            let checks = checks(machine, owner, &spec, &[], cluster).into_iter();
            let metrics = spec.canary.iter().flat_map(|canary| &canary.analysis.metrics);
            checks
                .filter_map(|it| it.err()?.refusal())
                .chain(metrics.flat_map(Metric::traps))
                .collect()
        }
        Err(obstacle) => obstacle.refusal().into_iter().collect(),
    }
}

fn snapshot(
    machine: &DaemonSets,
    owner: &Object,
    cluster: &dyn Cluster,
) -> Result<Snapshot, Obstacle> {
    let spec = Spec::parse(owner, machine.validates_by_hand)?;
    let record = Record::load(owner)?;
    let (latest, others) = revision::find(owner, &spec, record.as_ref(), cluster)?;
    check_active(owner, record.as_ref(), &latest, &others)?;
    let mut pods = cluster.pods(&names::POD, owner.namespace(), owner.name())?;
    let mut rival = None;
    if let Some(name) = owner.annotation(names::OLD_DAEMON_SET).filter(|name| !name.is_empty()) {
        let old = cluster.pods(&names::OLD_POD, owner.namespace(), name)?.into_iter();
        pods.extend(old.filter(|pod| pod.of_daemon_set && pod.label(names::NAME).is_none()));
        let daemon_set = cluster.get(&Key::new(&names::OLD_OWNER, owner.namespace(), name))?;
        rival =
            daemon_set.and_then(|it| Demands::parse(&Value::Null, it.at("/spec/template")).ok());
    }
    let (sites, strays) = place(cluster.nodes()?, pods);
    check_selector(&spec, record.as_ref(), &latest, &sites)?;
    let active = others.iter().find(|it| it.name() == owner.text("/status/activeReplicaSet"));
    check_reach(&latest, active, &sites)?;
    let settings = setting::judge(owner.namespace(), cluster)?.into_values().flatten();
    let has_metrics = spec.canary.as_ref().is_some_and(|it| !it.analysis.metrics.is_empty());
    let trial = record.as_ref().and_then(Record::trial).filter(|_| has_metrics);
    let tried: Vec<&Site> = trial.map_or_else(Vec::new, |trial| {
        sites.iter().filter(|site| trial.nodes.contains(&site.node.name)).collect()
    });
    let mut guard_checks = Vec::new();
    if has_metrics && wants_guard(owner) {
        let promoted: Vec<&Site> = sites.iter().filter(|site| site.runs(&latest)).collect();
        let stride = promoted.len().div_ceil(MOST_GUARDED_NODES).max(1);
        let sample: Vec<&Site> = promoted.into_iter().step_by(stride).collect();
        for criterion in checks(machine, owner, &spec, &sample, cluster) {
            guard_checks.extend(Obstacle::once_loaded(criterion)?.ok().and_then(Criterion::alone));
        }
    }
    Ok(Snapshot {
        checks: Obstacle::once_loaded(
            checks(machine, owner, &spec, &tried, cluster).into_iter().collect(),
        )?,
        guard_checks,
        is_undone: false,
        settings: settings.filter(|setting| setting.daemon_set == owner.name()).collect(),
        pod_template: cluster.child(Key::new(&POD_TEMPLATE, owner.namespace(), owner.name()))?,
        owner: owner.clone(),
        spec,
        refusal: None,
        record,
        latest,
        others,
        sites,
        strays,
        rival,
    })
}

/// With nothing else to run, a canary would get the whole fleet.
fn check_active(
    owner: &Object,
    record: Option<&Record>,
    latest: &Revision,
    others: &[Revision],
) -> Result<(), Refusal> {
    let is_validated = owner.annotation(names::VALID) == Some(latest.name());
    let unproven = match record.and_then(|record| record.canary.as_ref()) {
        Some(Canary::Failed(failure)) => failure.replica_set == latest.name(),
        Some(Canary::Trying(trial)) => trial.replica_set == latest.name() && !is_validated,
        None => {
            record.is_none()
                && owner.text("/status/canary/replicaSet") == latest.name()
                && !is_validated
        }
    };
    let active = record.map_or(owner.text("/status/activeReplicaSet"), |record| &record.active);
    if unproven && others.iter().all(|other| other.name() != active) {
        let problem =
            format!("names {active}, which is gone, and the template has not passed as a canary");
        return Err(Refusal::missing("status.activeReplicaSet", problem, "apply a good template"));
    }
    Ok(())
}

/// A selector for pods, as a DaemonSet has, would empty every node at once.
fn check_selector(
    spec: &Spec,
    record: Option<&Record>,
    latest: &Revision,
    sites: &[Site],
) -> Result<(), Refusal> {
    let stored = || Some(&record?.blueprints.get(latest.name())?.selector);
    let before = latest.exists().then(|| latest.child.at("/spec/selector")).or_else(stored);
    let is_edited = before.is_some_and(|before| *before != spec.selector);
    let mut held = sites.iter().filter(|site| !site.pods.is_empty()).peekable();
    if is_edited
        && held.peek().is_some()
        && held.all(|site| latest.demands.fit(&site.node) == Fit::No)
    {
        let cure = "select nodes by their labels, or change the template along with it";
        return Err(Refusal::invalid("spec.selector", "now matches no node that has a pod", cure));
    }
    Ok(())
}

/// Refuses a new template that fits no node, as after a typo in a node label. Once promoted, it
/// would empty every node.
fn check_reach(
    latest: &Revision,
    active: Option<&Revision>,
    sites: &[Site],
) -> Result<(), Refusal> {
    if active.is_some_and(|active| !latest.fits_any(sites) && active.fits_any(sites)) {
        let problem = "fits no node, by spec.selector, its nodeSelector, affinity or tolerations";
        let cure = "correct those, or to remove every pod, delete the ExtendedDaemonSet";
        return Err(Refusal::invalid("spec.template", problem, cure));
    }
    Ok(())
}

/// Gives each node its pods, and returns the rest.
fn place(nodes: Vec<Arc<Node>>, pods: Vec<Arc<Pod>>) -> (Vec<Site>, Vec<Arc<Pod>>) {
    let mut sites: Vec<Site> =
        nodes.iter().map(|node| Site { node: node.clone(), pods: Vec::new() }).collect();
    let mut by_name: HashMap<&str, &mut Vec<Arc<Pod>>> = nodes
        .iter()
        .zip(&mut sites)
        .map(|(node, site)| (node.name.as_str(), &mut site.pods))
        .collect();
    let mut strays = Vec::new();
    for pod in pods {
        match pod.node.as_deref().and_then(|node| by_name.get_mut(node)) {
            Some(held) => held.push(pod),
            None => strays.push(pod),
        }
    }
    (sites, strays)
}

fn checks(
    machine: &DaemonSets,
    owner: &Object,
    spec: &Spec,
    sites: &[&Site],
    cluster: &dyn Cluster,
) -> Vec<Result<Criterion, Obstacle>> {
    let metrics = spec.canary.as_ref().map_or(&[][..], |canary| &canary.analysis.metrics);
    // Of the characters of a name, only the dot means something in a pattern.
    let any_of = |names: Vec<&str>| names.join("|").replace('.', "[.]");
    let nodes = any_of(sites.iter().map(|site| site.node.name.as_str()).collect());
    let pods =
        any_of(sites.iter().flat_map(|site| &site.pods).map(|pod| pod.name.as_str()).collect());
    let values: [&str; QUERY_VALUES.len()] =
        [owner.name(), owner.namespace(), owner.name(), &nodes, &pods];
    let values: Vec<_> = QUERY_VALUES.into_iter().zip(values).collect();
    let subject = Subject {
        home: &machine.namespace,
        server: &machine.metrics_server,
        series: None,
        deadline: None,
        values: &values,
    };
    let resolver = Resolver { cluster, namespace: owner.namespace(), budget: &Budget::default() };
    metrics.iter().map(|metric| resolver.check(metric, &subject)).collect()
}
