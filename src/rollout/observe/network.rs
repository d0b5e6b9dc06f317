//! A Rollout's Services and routes. All are the user's.

use serde_json::Value;

use super::Source;
use crate::api::argo::HASH_LABEL;
use crate::model::kind::{ENDPOINT_SLICE, SERVICE};
use crate::model::{Child, Cluster, Key, Object, Obstacle, Refusal, ready_pods};
use crate::rollout::MANAGED_BY;
use crate::rollout::replica_set::ReplicaSet;
use crate::rollout::spec::{Scale, Spec, Step, parts, step_field};
use crate::routing::{Editors, Names};

pub struct Network {
    services: [Option<Service>; 2],
    /// Empty without a router. With ping-pong, the second is for the Services swapped.
    editors: Vec<Editors>,
}

pub struct Service {
    pub child: Child,
    slices: Vec<Object>,
}

impl Service {
    /// The revision that it selects now.
    pub fn hash(&self) -> Option<&str> {
        self.child.at("/spec/selector")[HASH_LABEL].as_str()
    }

    /// How many pods of a revision a proxy would find behind it.
    pub fn endpoints_of(&self, set: &ReplicaSet) -> u32 {
        // The API server cuts a long name short before it adds a pod's suffix.
        let prefix: String = format!("{}-", set.name()).chars().take(58).collect();
        let count =
            ready_pods(&self.slices).into_iter().filter(|pod| pod.starts_with(&prefix)).count();
        count.try_into().unwrap_or(u32::MAX)
    }
}

impl Network {
    /// The stable or active Service, and the canary or preview one.
    pub fn services(&self, swapped: bool) -> [Option<&Service>; 2] {
        let [first, second] = self.services.each_ref().map(Option::as_ref);
        if swapped { [second, first] } else { [first, second] }
    }

    pub fn editors(&self, swapped: bool) -> Option<&Editors> {
        self.editors.get(usize::from(swapped))
    }

    /// What weights are out of.
    pub fn total(&self) -> u32 {
        self.editors.first().map_or(100, Editors::total).max(1)
    }
}

pub fn observe(
    owner: &Object,
    spec: &Spec,
    source: &Source,
    cluster: &dyn Cluster,
) -> Result<Network, Obstacle> {
    let [first, second] = spec.common.services.each_ref().map(|named| {
        named.as_ref().map(|(field, name)| service(owner, source, field, name, cluster)).transpose()
    });
    let mut network = Network { services: [first?, second?], editors: Vec::new() };
    let Some(canary) = spec.canary() else { return Ok(network) };
    if let Some(routing) = &canary.routing {
        for swapped in [false, true].into_iter().take(1 + usize::from(canary.ping_pong)) {
            let [stable_service, canary_service] =
                network.services(swapped).map(|service| Some(service?.child.key.name.as_str()));
            let names = Names {
                namespace: owner.namespace(),
                rollout: owner.name(),
                stable_service,
                canary_service,
            };
            let editors = Editors::observe(routing, &names, cluster)?;
            if canary.ping_pong {
                editors.check_ping_pong("spec.strategy.canary.pingPong")?;
            }
            network.editors.push(editors);
        }
    }
    check_steps(&canary.steps, &network)?;
    Ok(network)
}

fn service(
    owner: &Object,
    source: &Source,
    field: &str,
    name: &str,
    cluster: &dyn Cluster,
) -> Result<Service, Obstacle> {
    let key = Key::new(&SERVICE, owner.namespace(), name);
    let live = cluster.get(&key)?.ok_or_else(|| Refusal::absent(field, &key))?;
    if let Some(other) = live.annotation(MANAGED_BY).filter(|other| *other != owner.name()) {
        return Err(Refusal::conflict(
            field,
            format!("names {key}, which Rollout {other} manages"),
            "use another Service",
        )
        .into());
    }
    if let Some(other) = live.release().filter(|other| other["uid"] != owner.uid()) {
        return Err(Refusal::taken(field, &key, other, "use another Service").into());
    }
    let labels = source.labels();
    let misses = |(key, value): &(&String, &Value)| {
        *key != HASH_LABEL && labels.get(*key).is_none_or(|label| *value != label)
    };
    if let Some((label, _)) =
        live.at("/spec/selector").as_object().into_iter().flatten().find(misses)
    {
        let problem = format!(
            "names {key}, which selects by a label {label} that the pod template does not match"
        );
        return Err(Refusal::invalid(field, problem, "correct one of them").into());
    }
    Ok(Service {
        child: Child::existing(&SERVICE, &live),
        slices: cluster.related(&ENDPOINT_SLICE, owner.namespace(), name)?,
    })
}

/// What a step may ask depends on the routers.
fn check_steps(steps: &[Step], network: &Network) -> Result<(), Refusal> {
    let total = network.total();
    let within = |field: String, weight: u64| match weight > total.into() {
        true => Err(Refusal::invalid(
            &field,
            format!("comes to {weight}"),
            &format!("keep the weights to at most {total}"),
        )),
        false => Ok(()),
    };
    let mut current = 0;
    for (index, step) in steps.iter().enumerate() {
        current = step.weight.map_or(current, u64::from);
        within(step_field(index, "setWeight"), current)?;
        if let Some(Scale::Weight(weight)) = step.scale {
            within(step_field(index, "setCanaryScale.weight"), weight.into())?;
        }
        let Some(editors) = network.editors(false) else { continue };
        for route in &step.routes {
            editors.check_route(route, &step_field(index, parts(route).0))?;
        }
        let templates = step.experiment().into_iter().flat_map(|experiment| &experiment.templates);
        let weights = templates.filter_map(|template| u64::try_from(template.weight?).ok());
        if let Some(extra) = weights.reduce(u64::saturating_add) {
            editors.check_extras(&step_field(index, "experiment.templates"))?;
            within(step_field(index, "experiment.templates"), current + extra)?;
        }
    }
    Ok(())
}
