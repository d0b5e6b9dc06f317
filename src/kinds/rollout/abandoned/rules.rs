//! Takes the hashes out of the subsets of an Istio DestinationRule.

use serde_json::{Value, json};

use super::{Observed, manager_of, plainly_uses, uses};
use crate::api::argo::{self, HASH_LABEL, MANAGED_BY};
use crate::base::Time;
use crate::engine::{Machine, Pass};
use crate::object::kind::ROLLOUT;
use crate::object::{Child, Cluster, Key, Kind, Object, Order, Wanted};
use crate::routers::DESTINATION_RULE;

pub struct AbandonedRules;

impl Machine for AbandonedRules {
    type Observed = Observed;
    type Next = ();

    const KIND: &'static Kind = DESTINATION_RULE;
    const GATE: &'static Kind = &ROLLOUT;
    const MANAGER: &'static str = argo::MANAGER;

    fn concerns(&self, rule: &Object) -> bool {
        rule.annotation(MANAGED_BY).is_some()
    }

    fn release_of(&self, rule: &Object) -> Option<Key> {
        manager_of(rule)
    }

    fn rests_with(&self, rule: &Object, rollout: &Object) -> bool {
        plainly_uses(rollout, rule, ROLLOUT.index.as_slice())
    }

    /// Rollouts can share a rule, and its annotation names only the first.
    fn observe(&self, rule: &Object, cluster: &dyn Cluster) -> Option<Observed> {
        let first = manager_of(rule)?;
        let mut users = cluster.related(&ROLLOUT, rule.namespace(), rule.name()).ok()?;
        users.extend(cluster.get(&first).ok()?);
        let in_use = users.iter().any(|rollout| uses(rollout, rule, ROLLOUT.index.as_slice()));
        Some(Observed { object: rule.clone(), in_use })
    }

    fn advance(&self, _: &Observed, _: &mut Pass<'_>) {}

    fn status(&self, observed: &Observed, (): &(), _: Time) -> Value {
        observed.object.at("/status").clone()
    }

    fn render(&self, observed: &Observed, (): &()) -> Vec<Wanted> {
        let mut subsets = observed.object.at("/spec/subsets").clone();
        for subset in subsets.as_array_mut().into_iter().flatten() {
            if let Some(hash) = subset.get_mut("labels").and_then(|it| it.get_mut(HASH_LABEL)) {
                *hash = Value::Null;
            }
        }
        let released =
            json!({"metadata": {"annotations": {MANAGED_BY: null}}, "spec": {"subsets": subsets}});
        let rule = Child::existing(DESTINATION_RULE, &observed.object);
        Vec::from_iter((!observed.in_use).then(|| rule.with(Order::Route, released)))
    }
}
