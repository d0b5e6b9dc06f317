//! Reads all that one pass needs.

use std::collections::BTreeSet;
use std::slice;

use serde_json::Value;

use super::arguments::Facts;
use super::spec::{Spec, Template};
use crate::analysis::resolve::Resolver;
use crate::analysis::runs::run_spec;
use crate::api::argo::{AnalysisPhase, ExperimentStatus, HASH_LABEL};
use crate::base::{Budget, Refusal, Time, budget, fields};
use crate::object::kind::{ANALYSIS_RUN, REPLICA_SET, SERVICE};
use crate::object::{Child, Cluster, Key, Kind, Object, Obstacle};

pub struct Observed {
    pub owner: Object,
    pub before: ExperimentStatus,
    pub owned: Owned,
    /// None once the Experiment has finished, when the spec no longer counts.
    pub setup: Option<Result<Setup, Refusal>>,
}

/// What the Experiment has made. Ending it takes nothing else.
#[derive(Default)]
pub struct Owned {
    pub replica_sets: Vec<Object>,
    pub services: Vec<Object>,
    pub runs: Vec<Object>,
}

/// What the spec asks for.
pub struct Setup {
    pub spec: Spec,
    pub groups: Vec<Group>,
    pub missing_runs: Vec<MissingRun>,
}

/// A template and its children.
pub struct Group {
    pub template: Template,
    pub replica_set: Child,
    /// None if the template asks for none, or has no ports.
    pub service: Option<Child>,
}

pub struct MissingRun {
    pub analysis: String,
    pub child: Child,
    pub spec: Value,
}

pub fn observe(owner: &Object, cluster: &dyn Cluster) -> Option<Observed> {
    let before: ExperimentStatus = owner.decode("status").unwrap_or_default();
    let reader = Reader { owner, cluster, before: &before };
    let spec = Spec::read(owner);
    let (owned, spec) = match reader.owned(spec.as_ref().ok()) {
        Ok(owned) => (owned, spec),
        Err(Obstacle::Loading) => return None,
        Err(Obstacle::Refused(refusal)) => (Owned::default(), Err(refusal)),
    };
    let setup = if before.phase.is_some_and(AnalysisPhase::is_finished) {
        None
    } else {
        match spec.map_err(Obstacle::from).and_then(|spec| reader.setup(spec, &owned)) {
            Ok(setup) => Some(Ok(setup)),
            Err(Obstacle::Refused(refusal)) => Some(Err(refusal)),
            Err(Obstacle::Loading) => return None,
        }
    };
    Some(Observed { owner: owner.clone(), before, owned, setup })
}

pub fn named<'a>(objects: &'a [Object], name: &str) -> Option<&'a Object> {
    objects.iter().find(|object| object.name() == name)
}

impl Observed {
    /// None if the Experiment has finished or is refused.
    pub fn usable_setup(&self) -> Option<&Setup> {
        self.setup.as_ref()?.as_ref().ok()
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.setup.as_ref()?.as_ref().err()
    }
}

impl Group {
    pub fn container_ports(&self) -> impl Iterator<Item = &Value> {
        let containers = fields::items(&self.template.pods["spec"]["containers"]);
        containers.iter().flat_map(|container| fields::items(&container["ports"]))
    }

    /// Whether the API server has taken every write that the template needs.
    pub fn is_written(&self) -> bool {
        *self.replica_set.at("/spec/replicas") == self.template.replicas
            && self.service.as_ref().is_none_or(|service| service.live.is_some())
    }
}

struct Reader<'a> {
    owner: &'a Object,
    cluster: &'a dyn Cluster,
    before: &'a ExperimentStatus,
}

impl Reader<'_> {
    fn owned(&self, spec: Option<&Spec>) -> Result<Owned, Obstacle> {
        let related = |kind| self.cluster.related(kind, self.owner.namespace(), self.owner.uid());
        let wanted = spec.iter().flat_map(|spec| &spec.templates).flat_map(|t| &t.service);
        let recorded = self.before.template_statuses.iter().flat_map(|t| &t.service_name);
        let mut services = Vec::new();
        for name in wanted.chain(recorded).collect::<BTreeSet<_>>() {
            services.extend(self.child(&SERVICE, name)?.live.filter(|live| self.owns(live)));
        }
        Ok(Owned { replica_sets: related(&REPLICA_SET)?, services, runs: related(&ANALYSIS_RUN)? })
    }

    fn setup(&self, spec: Spec, owned: &Owned) -> Result<Setup, Obstacle> {
        let groups = spec.templates.iter().enumerate().map(|(index, t)| self.group(index, t));
        let groups = groups.collect::<Result<Vec<_>, _>>()?;
        let missing_runs = self.missing_runs(&spec, &groups, owned)?;
        Ok(Setup { spec, groups, missing_runs })
    }

    fn group(&self, index: usize, template: &Template) -> Result<Group, Obstacle> {
        let claim = |kind, name: &str| -> Result<Child, Obstacle> {
            let child = self.child(kind, name)?;
            if child.live.as_ref().is_some_and(|live| !self.owns(live)) {
                let field = format!("spec.templates[{index}]");
                let problem = format!("needs {}, which is not this Experiment's", child.key);
                return Err(
                    Refusal::conflict(&field, problem, "delete it, or use another name").into()
                );
            }
            Ok(child)
        };
        let replica_set = claim(&REPLICA_SET, &template.replica_set)?;
        let mut template = template.clone();
        // A ReplicaSet keeps the pods that it was made with.
        if let Some(live) = &replica_set.live {
            template.pods = live.at("/spec/template").clone();
            template.hash =
                live.labels_at("/metadata/labels").remove(HASH_LABEL).unwrap_or_default();
        }
        let mut group = Group { template, replica_set, service: None };
        if group.container_ports().next().is_some() {
            let name = group.template.service.as_deref();
            group.service = name.map(|name| claim(&SERVICE, name)).transpose()?;
        }
        Ok(group)
    }

    /// The AnalysisRuns still to be made, built early so that a mistake shows before any pod
    /// starts.
    fn missing_runs(
        &self,
        spec: &Spec,
        groups: &[Group],
        owned: &Owned,
    ) -> Result<Vec<MissingRun>, Obstacle> {
        let available_at = self.before.available_at.as_deref().and_then(Time::parse);
        let available_at = available_at.unwrap_or(Time::from_unix_millis(0));
        let facts = Facts::new(groups.iter().map(|g| &g.template), available_at, spec.duration);
        let (mut missing, budget) = (Vec::new(), &Budget::default());
        for (index, analysis) in spec.written.analyses.iter().enumerate() {
            let entry = self.before.analysis_runs.iter().find(|entry| entry.name == analysis.name);
            if entry.is_some_and(|entry| {
                entry.phase.is_finished() || named(&owned.runs, &entry.analysis_run).is_some()
            }) {
                continue;
            }
            let field = format!("spec.analyses[{index}]");
            let metadata = budget::size(self.owner.at("/spec/analysisRunMetadata"));
            budget.text(metadata).map_err(|lack| lack.at(&field))?;
            let args = analysis.args.iter().map(|argument| facts.fill(argument, &field, budget));
            let spec = run_spec(
                &Resolver { cluster: self.cluster, namespace: self.owner.namespace(), budget },
                &field,
                slice::from_ref(&analysis.template),
                &args.collect::<Result<Vec<_>, _>>()?,
                &spec.written.dry_run,
                &spec.written.measurement_retention,
            )?;
            let child = self.free_run(&analysis.name, entry.map(|entry| &*entry.analysis_run))?;
            missing.push(MissingRun { analysis: analysis.name.clone(), child, spec });
        }
        Ok(missing)
    }

    /// A name that no earlier try has used, since its verdict must not count again.
    fn free_run(&self, analysis: &str, chosen: Option<&str>) -> Result<Child, Obstacle> {
        if let Some(name) = chosen.filter(|name| !name.is_empty()) {
            let child = self.child(&ANALYSIS_RUN, name)?;
            // The run may have reached the cache since the Experiment's runs were listed.
            if child.live.as_ref().is_none_or(|live| self.owns(live)) {
                return Ok(child);
            }
        }
        let base = format!("{}-{analysis}", self.owner.name());
        let (mut child, mut clashes) = (self.child(&ANALYSIS_RUN, &base)?, 0);
        while child.live.is_some() {
            clashes += 1;
            child = self.child(&ANALYSIS_RUN, &format!("{base}.{clashes}"))?;
        }
        Ok(child)
    }

    fn child(&self, kind: &'static Kind, name: &str) -> Result<Child, Obstacle> {
        Ok(self.cluster.child(Key::new(kind, self.owner.namespace(), name))?)
    }

    fn owns(&self, object: &Object) -> bool {
        object.controller().is_some_and(|controller| controller["uid"] == self.owner.uid())
    }
}
