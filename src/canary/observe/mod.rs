//! Reads what one pass needs, and refuses what cannot be acted on.

mod alerts;
mod checks;
mod companions;
mod review;
mod subjects;
mod takeover;

use serde_json::{Value, json};

pub use self::review::review;
pub use self::subjects::Subjects;
pub use self::takeover::Leftovers;
use super::Canaries;
use super::spec::Spec;
use super::state::{Binding, Stage, State};
use crate::api::argo::MANAGED_BY;
use crate::api::flagger::Metadata;
use crate::model::kind::{CANARY, ENDPOINT_SLICE, SERVICE};
use crate::model::{
    Child, Cluster, Key, Labels, Object, Obstacle, Refusal, Unreadable, fields, ready_endpoints,
};
use crate::routing::{Backend, Route};

/// These stop Flux from pointing a Service or route back at the parked target.
pub fn gitops_opt_out() -> Labels {
    let keys = ["kustomize.toolkit.fluxcd.io/reconcile", "helm.toolkit.fluxcd.io/driftDetection"];
    keys.map(|key| (key.to_owned(), "disabled".to_owned())).into()
}

pub struct Observed {
    pub owner: Object,
    pub prior: Option<State>,
    pub scene: Result<Scene, Refusal>,
    /// For a Canary that is being deleted: whether there is nothing left to revert to.
    pub target_is_gone: bool,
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

impl Spec {
    pub fn binding(&self) -> Binding {
        Binding {
            kind: self.kind,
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
    let scene =
        Obstacle::once_loaded(loaded.map_err(Obstacle::from).and_then(|_| reader.scene_or_route()))
            .ok()?;
    let named = || Some(scene.as_ref().ok()?.spec.binding());
    let bound = owner
        .is_being_deleted()
        .then(|| prior.as_ref().map(|state| state.binding.clone()).or_else(named))
        .flatten();
    let target_is_gone = match bound
        .map(|to| cluster.get(&Key::new(to.kind.api(), owner.namespace(), &to.target)))
    {
        Some(Err(Unreadable::Loading)) => return None,
        Some(Ok(target)) => target.is_none_or(|target| target.is_being_deleted()),
        _ => false,
    };
    Some(Observed { owner: owner.clone(), prior, scene, target_is_gone })
}

struct Reader<'a> {
    settings: &'a Canaries,
    owner: &'a Object,
    prior: Option<&'a State>,
    cluster: &'a dyn Cluster,
}

impl Reader<'_> {
    /// A refused spec that leaves a canary with traffic is read again without the parts that do not
    /// shape the route, as if suspended, so that the route can still be kept safe.
    fn scene_or_route(&self) -> Result<Scene, Obstacle> {
        let exposed =
            self.prior.filter(|state| !state.traffic.is_idle() || state.traffic.is_withdrawing());
        let (refusal, binding) = match (self.scene(), exposed) {
            (Err(Obstacle::Refused(refusal)), Some(state)) => (refusal, &state.binding),
            (scene, _) => return scene,
        };
        let api = binding.kind.api();
        let reduced = json!({"spec": {
            "suspend": true,
            "provider": binding.provider,
            "targetRef": {"apiVersion": api.api_version, "kind": api.name, "name": binding.target},
            "service": {"name": binding.service},
            "analysis": null,
            "autoscalerRef": null,
            "metricsServer": null,
            "progressDeadlineSeconds": null,
        }});
        let owner = fields::keeping(&reduced, self.owner.json()).into();
        let Ok(spec) = Spec::parse(&owner, self.settings) else { return Err(refusal.into()) };
        match Obstacle::once_loaded(self.network(&spec))? {
            Ok(network) => Ok(Scene { spec, network, subjects: Err(refusal) }),
            Err(_) => Err(refusal.into()),
        }
    }

    fn scene(&self) -> Result<Scene, Obstacle> {
        let mut spec = Spec::parse(self.owner, self.settings)?;
        if let Some(affinity) = &mut spec.audience.affinity {
            let cookies = ["/status/sessionAffinityCookie", "/status/primarySessionAffinityCookie"];
            affinity.handed_out = cookies.map(|at| self.owner.text(at).to_owned()).into();
        }
        self.check_binding(&spec.binding())?;
        self.check_rivals(&spec)?;
        let network = self.network(&spec)?;
        let services = [&network.apex, &network.primary, &network.canary];
        for service in
            services.into_iter().filter(|service| spec.kind.has_pods() && service.live.is_some())
        {
            if spec.service.options.headless && service.at("/spec/clusterIP") != "None" {
                spec.remarks.push(format!(
                    "spec.service.headless has no effect on {} until that is deleted",
                    service.key
                ));
            }
        }
        let subjects = Obstacle::once_loaded(self.subjects(&spec, &network))?;
        Ok(Scene { spec, network, subjects })
    }

    fn check_binding(&self, wanted: &Binding) -> Result<(), Refusal> {
        let Some(State { binding, stage, traffic, .. }) = self.prior else { return Ok(()) };
        if (wanted.kind, &wanted.target) != (binding.kind, &binding.target) {
            let problem =
                format!("was {:?}, a {:?} whose primary is serving", binding.target, binding.kind);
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
                workload: spec.kind.has_pods().then_some(workload),
                ready_endpoints: ready_endpoints(&slices),
            })
        };
        let Metadata { labels, mut annotations } =
            spec.service.options.apex.clone().unwrap_or_default();
        annotations.extend(gitops_opt_out());
        let route = Route {
            namespace: namespace.to_owned(),
            name: spec.service.name.clone(),
            port: spec.service.port,
            port_name: spec.service.port_name.clone().unwrap_or_else(|| "http".to_owned()),
            stable: backend(spec.service.primary(), spec.primary())?,
            canary: backend(spec.service.canary(), spec.target.clone())?,
            labels,
            matches: spec.audience.matches.clone(),
            affinity: spec.audience.affinity.clone(),
            mirror_weight: spec.audience.mirror_weight,
            ingress: spec.ingress.clone(),
            options: spec.service.options.clone(),
            settings: self.settings.routing.clone(),
            annotations,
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
            if let Some(other) = self
                .other_controller(child)
                .filter(|_| child.live.as_ref().is_some_and(|live| live.release().is_some()))
            {
                return Err(Refusal::taken(
                    "spec.service.name",
                    &child.key,
                    other,
                    "choose another name",
                )
                .into());
            }
            if let Some(rollout) = child.live.as_ref().and_then(|live| live.annotation(MANAGED_BY))
            {
                let other = json!({"kind": "Rollout", "name": rollout});
                return Err(Refusal::taken(
                    "spec.service.name",
                    &child.key,
                    &other,
                    "choose another name",
                )
                .into());
            }
        }
        Ok(network)
    }

    fn other_controller<'c>(&self, child: &'c Child) -> Option<&'c Value> {
        child.live.as_ref()?.controller().filter(|owner| owner["uid"] != self.owner.uid())
    }
}
