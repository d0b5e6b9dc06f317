//! Reads what one pass needs, and refuses what cannot be acted on.

mod checks;

use serde_json::Value;

use super::Canaries;
use super::render::REVISION;
use super::spec::Spec;
use super::state::{Binding, Stage, State};
use crate::analysis::Check;
use crate::model::kind::{CANARY, DEPLOYMENT, ENDPOINT_SLICE, HPA, SERVICE};
use crate::model::{
    Child, Cluster, Key, Labels, Object, Obstacle, Refusal, Revision, Workload, ready_endpoints,
};
use crate::routing::{Backend, Route};

/// These stop Flux from pointing a Service or route back at the parked target.
const GITOPS_OPT_OUT: [&str; 2] =
    ["kustomize.toolkit.fluxcd.io/reconcile", "helm.toolkit.fluxcd.io/driftDetection"];

pub struct Observed {
    pub owner: Object,
    pub prior: Option<State>,
    pub scene: Result<Scene, Refusal>,
}

/// A valid spec and its routes.
pub struct Scene {
    pub spec: Spec,
    pub network: Network,
    /// Apart from the rest, because routes must stay sound even when a workload has gone.
    pub subjects: Result<Subjects, Refusal>,
}

pub struct Network {
    pub route: Route,
    pub router_objects: Vec<Child>,
    pub apex: Child,
    pub primary: Child,
    pub canary: Child,
}

/// The workloads, and what they are judged by.
pub struct Subjects {
    pub target: Workload,
    pub revision: Revision,
    /// The selector label whose value tells the two workloads' pods apart.
    pub label: String,
    pub primary: Child,
    pub target_is_autoscaled: bool,
    pub primary_is_autoscaled: bool,
    /// A release cannot pass without them, but all else goes on.
    pub checks: Result<Vec<Check>, Refusal>,
}

impl Subjects {
    pub fn primary(&self) -> Option<Workload> {
        self.primary.live.clone().map(Workload)
    }

    /// The revision that was last copied to the primary. Templates cannot tell: admission
    /// webhooks rewrite them.
    pub fn primary_revision(&self) -> Option<Revision> {
        self.primary.live.as_ref()?.annotation(REVISION).map(Revision::stored)
    }

    /// The target's selector, turned to select the primary's pods.
    pub fn primary_selector(&self) -> Labels {
        let mut selector = self.target.selector();
        selector.entry(self.label.clone()).or_default().push_str("-primary");
        selector
    }
}

impl Spec {
    pub fn binding(&self) -> Binding {
        Binding {
            target: self.target.clone(),
            service: self.service.name.clone(),
            provider: self.router.name().to_owned(),
        }
    }
}

pub fn observe(settings: &Canaries, owner: &Object, cluster: &dyn Cluster) -> Option<Observed> {
    let loaded = State::load(owner.at("/status/state"));
    let prior = loaded.clone().unwrap_or_default();
    let reader = Reader { settings, owner, prior: prior.as_ref(), cluster };
    let scene = once_loaded(loaded.map_err(Obstacle::from).and_then(|_| reader.scene())).ok()?;
    Some(Observed { owner: owner.clone(), prior, scene })
}

/// Keeps a refusal as a finding, and passes on only a cache that is still filling.
fn once_loaded<T>(result: Result<T, Obstacle>) -> Result<Result<T, Refusal>, Obstacle> {
    match result {
        Err(Obstacle::Loading) => Err(Obstacle::Loading),
        Err(Obstacle::Refused(refusal)) => Ok(Err(refusal)),
        Ok(found) => Ok(Ok(found)),
    }
}

struct Reader<'a> {
    settings: &'a Canaries,
    owner: &'a Object,
    prior: Option<&'a State>,
    cluster: &'a dyn Cluster,
}

impl Reader<'_> {
    fn scene(&self) -> Result<Scene, Obstacle> {
        let spec = Spec::parse(self.owner, self.settings)?;
        self.check_binding(&spec.binding())?;
        self.check_rivals(&spec)?;
        let network = self.network(&spec)?;
        let subjects = once_loaded(self.subjects(&spec, &network.route))?;
        Ok(Scene { spec, network, subjects })
    }

    fn check_binding(&self, wanted: &Binding) -> Result<(), Refusal> {
        let Some(State { binding, stage, traffic, .. }) = self.prior else { return Ok(()) };
        if wanted.target != binding.target {
            let problem = format!("was {:?}, whose primary is serving", binding.target);
            let cure = "change it back, and give the other workload a Canary of its own";
            return Err(Refusal::invalid("spec.targetRef.name", problem, cure));
        }
        // The old route would be left pointing at a canary that is about to be parked.
        let unrouted = matches!(stage, Stage::Adopting) || stage.is_at_rest() && traffic.is_idle();
        if wanted != binding && !unrouted {
            let (field, was) = if wanted.service == binding.service {
                ("spec.provider", &binding.provider)
            } else {
                ("spec.service.name", &binding.service)
            };
            let problem = format!("was {was:?} when this release began");
            return Err(Refusal::invalid(
                field,
                problem,
                "change it back until the release has ended",
            ));
        }
        Ok(())
    }

    /// Of several Canaries for one target, the one already at work keeps it, or else the oldest.
    fn check_rivals(&self, spec: &Spec) -> Result<(), Obstacle> {
        fn rank(canary: &Object) -> (bool, &str, &str) {
            let at_work =
                canary.at("/status/state/binding/target") == canary.at("/spec/targetRef/name");
            (!at_work, canary.text("/metadata/creationTimestamp"), canary.name())
        }
        let canaries = self.cluster.related(&CANARY, self.owner.namespace(), &spec.target)?;
        let winner = canaries
            .iter()
            .filter(|other| {
                other.at("/spec/targetRef/kind") == self.owner.at("/spec/targetRef/kind")
            })
            .min_by_key(|other| rank(other));
        match winner.filter(|winner| winner.name() != self.owner.name()) {
            Some(winner) => Err(Refusal::conflict(
                "spec.targetRef.name",
                format!("is {:?}, which Canary {} already manages", spec.target, winner.name()),
                "delete this Canary, or point it at another workload",
            )
            .into()),
            None => Ok(()),
        }
    }

    fn network(&self, spec: &Spec) -> Result<Network, Obstacle> {
        let namespace = self.owner.namespace();
        let backend = |service: String, workload: String| -> Result<Backend, Obstacle> {
            let slices = self.cluster.related(&ENDPOINT_SLICE, namespace, &service)?;
            Ok(Backend {
                service,
                workload: Some(workload),
                ready_endpoints: ready_endpoints(&slices),
            })
        };
        let route = Route {
            namespace: namespace.to_owned(),
            name: spec.service.name.clone(),
            port: spec.service.port,
            port_name: spec.service.port_name.clone().unwrap_or_else(|| "http".to_owned()),
            stable: backend(spec.service.primary(), spec.primary())?,
            canary: backend(spec.service.canary(), spec.target.clone())?,
            labels: Labels::new(),
            matches: spec.audience.matches.clone(),
            affinity: spec.audience.affinity.clone(),
            mirror_weight: spec.audience.mirror_weight,
            ingress: spec.ingress.clone(),
            options: spec.service.options.clone(),
            settings: self.settings.routing.clone(),
            annotations: GITOPS_OPT_OUT.map(|key| (key.to_owned(), "disabled".to_owned())).into(),
        };
        let service = |name: &str| self.cluster.child(Key::new(&SERVICE, namespace, name));
        let network = Network {
            router_objects: spec.router.observe(&route, self.cluster)?,
            apex: service(&route.name)?,
            primary: service(&route.stable.service)?,
            canary: service(&route.canary.service)?,
            route,
        };
        for child in [&network.apex, &network.primary, &network.canary]
            .into_iter()
            .chain(&network.router_objects)
        {
            if let Some(other) =
                self.other_controller(child).filter(|other| other["kind"] == CANARY.name)
            {
                return Err(taken("spec.service.name", child, other, "choose another name").into());
            }
        }
        Ok(network)
    }

    fn subjects(&self, spec: &Spec, route: &Route) -> Result<Subjects, Obstacle> {
        let namespace = self.owner.namespace();
        let key = Key::new(&DEPLOYMENT, namespace, &spec.target);
        let target = self.cluster.get(&key)?.map(Workload).ok_or_else(|| {
            let problem = format!("names {key}, which does not exist");
            Refusal::missing("spec.targetRef.name", problem, "create it, or correct the name")
        })?;
        let is_autoscaled = |name: &str| -> Result<bool, Obstacle> {
            let scalers = self.cluster.related(&HPA, namespace, name)?;
            Ok(scalers.iter().any(|hpa| hpa.text("/spec/scaleTargetRef/kind") == DEPLOYMENT.name))
        };
        let subjects = Subjects {
            revision: Revision::of(&serde_json::json!({"template": target.template().canonical()})),
            label: self.selector_label(&key, &target.selector())?,
            target,
            primary: self.cluster.child(Key::new(&DEPLOYMENT, namespace, &spec.primary()))?,
            target_is_autoscaled: is_autoscaled(&spec.target)?,
            primary_is_autoscaled: is_autoscaled(&spec.primary())?,
            checks: once_loaded(checks::checks(self.owner, spec, route, self.cluster))?,
        };
        self.check_primary(spec, &subjects)?;
        if let (Err(refusal), None) = (&subjects.checks, self.prior) {
            return Err(refusal.clone().into());
        }
        Ok(subjects)
    }

    fn selector_label(&self, target: &Key, selector: &Labels) -> Result<String, Refusal> {
        let known = &self.settings.selector_labels;
        let Some((label, value)) = known.iter().find_map(|label| selector.get_key_value(label))
        else {
            let problem =
                format!("names {target}, whose spec.selector.matchLabels has no usable label");
            let cure =
                format!("select by one of {}, or add yours to --selector-labels", known.join(", "));
            return Err(Refusal::invalid("spec.targetRef", problem, &cure));
        };
        if value.is_empty() || value.len() > 55 {
            let problem =
                format!("names {target}, whose label {label} cannot take the suffix -primary");
            return Err(Refusal::invalid(
                "spec.targetRef",
                problem,
                "give it a value of 1 to 55 characters",
            ));
        }
        Ok(label.clone())
    }

    fn check_primary(&self, spec: &Spec, subjects: &Subjects) -> Result<(), Refusal> {
        let primary = &subjects.primary;
        let name = primary.key.to_string();
        if let Some(other) = self.other_controller(primary) {
            return Err(taken(
                "spec.targetRef.name",
                primary,
                other,
                "delete that, or rename the target",
            ));
        }
        match (&primary.live, self.prior) {
            (Some(_), None) if subjects.primary_revision().is_none() => Err(Refusal::unsupported(
                &name,
                "exists and was not made by Penstock, and taking over from Flagger is not built",
                "move its traffic to the target and delete it",
            )),
            (None, Some(prior)) if spec.strategy.is_some() && !prior.trusts(&subjects.revision) => {
                Err(Refusal::missing(
                    &name,
                    "is gone, and the target has a revision that was not promoted",
                    "restore the target's promoted template, or set spec.skipAnalysis",
                ))
            }
            _ => Ok(()),
        }
    }

    fn other_controller<'c>(&self, child: &'c Child) -> Option<&'c Value> {
        child.live.as_ref()?.controller().filter(|owner| owner["uid"] != self.owner.uid())
    }
}

impl State {
    /// Whether a primary may be made from this revision.
    fn trusts(&self, revision: &Revision) -> bool {
        match self.stage {
            Stage::Adopting => true,
            Stage::Promoting { .. } | Stage::Stranded { .. } if self.applied == *revision => true,
            _ => self.promoted == *revision,
        }
    }
}

fn taken(field: &str, child: &Child, controller: &Value, cure: &str) -> Refusal {
    let [kind, name] = ["kind", "name"].map(|part| controller[part].as_str().unwrap_or_default());
    Refusal::conflict(
        field,
        format!("leads to {}, which belongs to {kind} {name}", child.key),
        cure,
    )
}
