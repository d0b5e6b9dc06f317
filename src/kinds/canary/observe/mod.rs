//! Reads what one pass needs, and refuses what cannot be acted on.
//!
//! A Canary that is already at work is never left unread: when its spec is refused, or names
//! another route, it is read by the spec that was last accepted.

mod checks;
mod companions;
mod copies;
mod drift;
mod network;
mod restoration;
mod review;
mod rivals;
mod takeover;
mod workloads;

use serde_json::json;

pub use self::checks::QUERY_VALUES;
pub use self::copies::Copies;
pub use self::drift::Edit;
pub use self::network::{Network, gitops_opt_out};
pub use self::restoration::Restoration;
pub use self::review::review;
pub use self::rivals::Heir;
pub use self::takeover::Leftovers;
pub use self::workloads::Workloads;
use super::spec::Spec;
use super::state::{Binding, Stage, State};
use super::{Canaries, routes};
use crate::base::{Budget, Refusal, fields};
use crate::object::{Cluster, Key, Object, Obstacle, Unreadable};
use crate::release::AcceptedSpec;
use crate::release::condition;
use crate::release::past::Past;

pub struct Observed {
    pub owner: Object,
    pub prior: Option<State>,
    pub past: Past,
    pub snapshot: Result<Snapshot, Refusal>,
    /// For a Canary that is being deleted: whether there is nothing left to revert to.
    pub target_is_gone: bool,
    /// For a Canary that is being deleted: another Canary that takes over its target.
    pub heir: Option<Heir>,
}

impl Observed {
    pub fn target(&self) -> Option<&Object> {
        Some(&self.snapshot.as_ref().ok()?.workloads.target.object)
    }

    pub fn is_suspended(&self) -> bool {
        self.owner.at("/spec/suspend") == true
    }
}

/// A valid spec, and the objects that it leads to.
pub struct Snapshot {
    pub spec: Spec,
    pub network: Network,
    pub workloads: Workloads,
    /// Why `spec` is not the one that the Canary has now.
    pub outdated: Option<Outdated>,
}

pub enum Outdated {
    Refused(Refusal),
    /// The Canary names another route, and this one has to be put back first.
    Rerouted,
}

impl Snapshot {
    pub fn refusal(&self) -> Option<&Refusal> {
        match &self.outdated {
            Some(Outdated::Refused(refusal)) => Some(refusal),
            _ => self.workloads.unresolved(),
        }
    }

    /// What is missing or unusable among the objects. A release can be stopped in spite of it.
    fn fault(&self) -> Option<&Refusal> {
        self.network.fault.as_ref().or(self.workloads.fault.as_ref())
    }
}

impl Spec {
    pub fn binding(&self) -> Binding {
        Binding {
            kind: self.kind,
            target: self.target.clone(),
            service: self.service.name.clone(),
            provider: self.router.name().to_owned(),
            ingress: self.ingress.clone().filter(|_| self.router.fields().contains(&"ingressRef")),
            ports: self
                .service
                .options
                .ports
                .iter()
                .map(|it| (it.port_name.clone(), it.port))
                .collect(),
        }
    }
}

pub fn observe(settings: &Canaries, owner: &Object, cluster: &dyn Cluster) -> Option<Observed> {
    let loaded = State::load(owner.at("/status/state"));
    let own = loaded.clone().unwrap_or_default();
    let rivals = Obstacle::once_loaded(rivals::find(owner, own.as_ref(), cluster)).ok()?;
    let prior = own.or_else(|| rivals.as_ref().ok()?.bequest());
    let heir = rivals.as_ref().ok().and_then(|rivals| rivals.heir(prior.as_ref()?));
    let (past, budget) = (Past::read(owner, cluster)?, &Budget::default());
    let reader = Reader { settings, owner, prior: prior.as_ref(), past: &past, cluster, budget };
    let snapshot = match loaded.and(rivals).and_then(|rivals| rivals.check()) {
        Ok(()) => Obstacle::once_loaded(reader.snapshot_to_act_on()).ok()?,
        Err(refusal) => Err(refusal),
    };
    let named = || Some(snapshot.as_ref().ok()?.spec.binding());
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
    Some(Observed { owner: owner.clone(), prior, past, snapshot, target_is_gone, heir })
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    settings: &'a Canaries,
    owner: &'a Object,
    prior: Option<&'a State>,
    past: &'a Past,
    cluster: &'a dyn Cluster,
    budget: &'a Budget,
}

impl Reader<'_> {
    fn snapshot_to_act_on(&self) -> Result<Snapshot, Obstacle> {
        let asked = Obstacle::once_loaded(self.snapshot())?
            .and_then(|snapshot| snapshot.fault().cloned().map_or(Ok(snapshot), Err));
        let Some(prior) = self.prior else { return Ok(asked?) };
        let rejected = prior.rejected.as_ref();
        let rejected = rejected.filter(|it| it.spec == AcceptedSpec::of(self.owner).digest());
        let asked =
            asked.and_then(|snapshot| rejected.map_or(Ok(snapshot), |it| Err(it.refusal())));
        let outdated = match &asked {
            Ok(snapshot) if !prior.is_routed_otherwise(&snapshot.spec.binding()) => {
                return Ok(asked?);
            }
            Ok(_) => Outdated::Rerouted,
            Err(refusal) => Outdated::Refused(refusal.clone()),
        };
        let owner = self.as_last_accepted(prior);
        // A spec that has used up its budget must not keep the release from being stopped.
        let reader = Reader { owner: &owner, budget: &Budget::default(), ..*self };
        let Ok(snapshot) = Obstacle::once_loaded(reader.snapshot())? else {
            return Ok(asked?);
        };
        let snapshot = Snapshot { outdated: Some(outdated), ..snapshot };
        let is_put_back = routes::is_leaving_route(&snapshot, prior)
            && !self.owner.is_being_deleted()
            && routes::routes(&snapshot, prior).iter().all(|route| route.change().is_none());
        Ok(if is_put_back { asked? } else { snapshot })
    }

    fn as_last_accepted(&self, prior: &State) -> Object {
        let Binding { kind, target, service, provider, .. } = &prior.binding;
        let target =
            json!({"apiVersion": kind.api().api_version, "kind": kind.api().name, "name": target});
        // The default of the provider is a flag, which may have changed.
        let mut spec =
            json!({"provider": provider, "targetRef": target, "service": {"name": service}});
        // A state of version 1 has no spec. The parts that shape the route are enough to stop with.
        if prior.accepted.is_none() {
            for field in ["analysis", "autoscalerRef", "metricsServer", "progressDeadlineSeconds"] {
                spec[field] = json!(null);
            }
        }
        let accepted = prior.accepted.clone().unwrap_or_else(|| AcceptedSpec::of(self.owner));
        fields::keeping(&json!({"spec": spec}), accepted.applied_to(self.owner).json()).into()
    }

    fn snapshot(&self) -> Result<Snapshot, Obstacle> {
        let mut spec = Spec::parse(self.owner, self.settings)?;
        if let Some(affinity) = &mut spec.audience.affinity {
            let cookies = ["/status/sessionAffinityCookie", "/status/primarySessionAffinityCookie"];
            affinity.handed_out = cookies.map(|at| self.owner.text(at).to_owned()).into();
        }
        self.check_target(&spec)?;
        let network = self.network(&spec)?;
        let services = [&network.apex, &network.primary, &network.canary];
        for service in
            services.into_iter().filter(|service| spec.kind.has_pods() && service.live.is_some())
        {
            if spec.service.options.headless && service.at("/spec/clusterIP") != "None" {
                let problem = format!("has no effect on {} until that is deleted", service.key);
                spec.remarks.push(Refusal::remark("spec.service.headless", problem));
            }
        }
        let workloads = match (self.workloads(&spec, &network), &network.fault) {
            (Err(Obstacle::Refused(_)), Some(first)) => return Err(first.clone().into()),
            (workloads, _) => workloads?,
        };
        Ok(Snapshot { spec, network, workloads, outdated: None })
    }

    fn check_target(&self, spec: &Spec) -> Result<(), Refusal> {
        match self.prior.map(|state| &state.binding) {
            Some(bound) if (spec.kind, &spec.target) != (bound.kind, &bound.target) => {
                let problem =
                    format!("was {:?}, a {:?} whose primary is serving", bound.target, bound.kind);
                let cure = "change it back, and give the other workload a Canary of its own";
                Err(Refusal::invalid("spec.targetRef.name", problem, cure))
            }
            _ => Ok(()),
        }
    }
}

impl State {
    /// Whether the Canary has a route, and `wanted` names another Service, provider, Ingress or ports.
    pub fn is_routed_otherwise(&self, wanted: &Binding) -> bool {
        let bound = &self.binding;
        let has_other_ingress = bound.ingress.is_some() && bound.ingress != wanted.ingress;
        !matches!(self.stage, Stage::Adopting)
            && (has_other_ingress
                || bound.ports != wanted.ports
                || (&bound.service, &bound.provider) != (&wanted.service, &wanted.provider))
    }
}

/// The condition that says whether the spec is being acted on, and if not, why.
pub const ACCEPTED: &str = "Accepted";

/// The message of the stored `Accepted` condition.
pub fn last_acceptance(owner: &Object) -> &str {
    condition::stored_message(owner, ACCEPTED)
}
