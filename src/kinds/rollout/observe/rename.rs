//! A Rollout that is created beside another, with the same selector and the same Services, is that
//! one under a new name. It becomes a second owner of the stable ReplicaSet, which then outlives
//! the first.

use serde_json::Value;

use super::as_accepted;
use crate::base::Refusal;
use crate::kinds::rollout::MANAGED_BY;
use crate::kinds::rollout::progress::State;
use crate::kinds::rollout::replica_set::hash_of;
use crate::kinds::rollout::spec::Spec;
use crate::object::kind::{REPLICA_SET, ROLLOUT, SERVICE};
use crate::object::{Cluster, Key, Object, Obstacle, Unreadable};
use crate::routers::DESTINATION_RULE;

pub const OWNERS: &str = "/metadata/ownerReferences";

/// What became of the ReplicaSet that the state names.
pub enum Inheritance {
    /// The ReplicaSet's Rollout is gone.
    Taken(Object),
    /// The ReplicaSet's Rollout stays, and this Rollout has been given Services of its own.
    Declined(Object),
}

/// The ReplicaSet that a Rollout which has never run would take over.
pub fn claim(owner: &Object, cluster: &dyn Cluster) -> Result<Option<Object>, Unreadable> {
    let is_new = owner.at("/status/stableRS").is_null() && !owner.is_being_deleted();
    let Some(spec) = Spec::parse(owner).ok().filter(|_| is_new) else { return Ok(None) };
    let namespace = owner.namespace();
    let mut holder = subset_holder(owner, cluster)?;
    if let Some((_, name)) = spec.common.services[0].as_ref().filter(|_| holder.is_none())
        && let Some(service) = cluster.get(&Key::new(&SERVICE, namespace, name))?
        && let Some(other) = service.annotation(MANAGED_BY).filter(|it| *it != owner.name())
    {
        holder = cluster.get(&Key::new(&ROLLOUT, namespace, other))?;
    }
    let is_same_app = |other: &Object| {
        other.at("/spec/selector") == owner.at("/spec/selector")
            && other.at("/spec/workloadRef/name") == owner.at("/spec/workloadRef/name")
    };
    let Some(holder) = holder.filter(is_same_app) else { return Ok(None) };
    let sets = cluster.related(&REPLICA_SET, namespace, holder.uid())?;
    let is_stable = |set: &Object| hash_of(set) == holder.text("/status/stableRS");
    Ok(sets.into_iter().find(|set| is_stable(set) && !set.is_being_deleted()))
}

/// The Rollout that runs on the Istio subsets which this one names and has never run on.
pub fn subset_holder(owner: &Object, cluster: &dyn Cluster) -> Result<Option<Object>, Unreadable> {
    const RULE: &str = "/spec/strategy/canary/trafficRouting/istio/destinationRule";
    let has_run = |rollout: &Object| !rollout.at("/status/stableRS").is_null();
    let Some(rule) = owner.at(RULE)["name"].as_str().filter(|_| !has_run(owner)) else {
        return Ok(None);
    };
    let mut users = cluster.related(&ROLLOUT, owner.namespace(), rule)?;
    // A Rollout whose spec is refused, or has moved on, may no longer name the rule.
    let rule = cluster
        .get(&Key::new(DESTINATION_RULE, owner.namespace(), rule))
        .or_else(|why| if why == Unreadable::Loading { Err(why) } else { Ok(None) })?;
    if let Some(first) = rule.as_ref().and_then(|rule| rule.annotation(MANAGED_BY)) {
        users.extend(cluster.get(&Key::new(&ROLLOUT, owner.namespace(), first))?);
    }
    let subset = |it: &Object| ["name", "stableSubsetName"].map(|part| it.at(RULE)[part].clone());
    let holds_it = |other: &Object| {
        let accepted = as_accepted(other, State::of(other).ok().flatten().as_ref());
        subset(accepted.as_ref().map_or(other, |(accepted, _)| accepted)) == subset(owner)
    };
    Ok(users.into_iter().find(|it| it.name() != owner.name() && has_run(it) && holds_it(it)))
}

/// None once the ReplicaSet is this Rollout's alone, or is none of its business.
pub fn inheritance(
    owner: &Object,
    state: Option<&State>,
    cluster: &dyn Cluster,
) -> Result<Option<Inheritance>, Obstacle> {
    let Some(name) = state.and_then(|state| state.inherits.as_deref()) else { return Ok(None) };
    let found = cluster.get(&Key::new(&REPLICA_SET, owner.namespace(), name))?;
    let Some(set) = found.filter(|set| !set.is_being_deleted()) else { return Ok(None) };
    let is_ours = |reference: &Value| reference["uid"] == owner.uid();
    let first = match set.list(OWNERS) {
        [first, later @ ..] if later.iter().any(is_ours) => first,
        _ => return Ok(None),
    };
    let key = Key::new(&ROLLOUT, owner.namespace(), first["name"].as_str().unwrap_or_default());
    match cluster.get(&key)?.filter(|former| first["uid"] == former.uid()) {
        None => Ok(Some(Inheritance::Taken(set))),
        Some(former) if former.is_being_deleted() => {
            let problem = format!("selects the pods of {key}, which is being deleted");
            Err(Refusal::conflict("spec.selector", problem, "wait, and they pass to this one")
                .into())
        }
        Some(_) => Ok(Some(Inheritance::Declined(set))),
    }
}

/// The reference of the Rollout that has claimed one of `owner`'s ReplicaSets.
pub fn heir<'a>(owner: &Object, set: &'a Object) -> Option<&'a Value> {
    set.list(OWNERS).iter().find(|it| it["kind"] == ROLLOUT.name && it["uid"] != owner.uid())
}
