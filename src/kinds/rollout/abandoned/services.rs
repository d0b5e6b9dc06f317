//! Takes the hash out of the selector of a Service.

use serde_json::{Value, json};

use super::{Observed, manager_of, plainly_uses, uses};
use crate::api::argo::{self, HASH_LABEL, MANAGED_BY};
use crate::base::Time;
use crate::engine::{Machine, Pass};
use crate::object::kind::{ROLLOUT, SERVICE};
use crate::object::{Child, Cluster, Key, Kind, Object, Order, Wanted};

const REFERENCES: [&str; 6] = [
    "/spec/strategy/blueGreen/activeService",
    "/spec/strategy/blueGreen/previewService",
    "/spec/strategy/canary/stableService",
    "/spec/strategy/canary/canaryService",
    "/spec/strategy/canary/pingPong/pingService",
    "/spec/strategy/canary/pingPong/pongService",
];

pub struct AbandonedServices;

impl Machine for AbandonedServices {
    type Observed = Observed;
    type Next = ();

    const KIND: &'static Kind = &SERVICE;
    const GATE: &'static Kind = &ROLLOUT;
    const MANAGER: &'static str = argo::MANAGER;

    fn concerns(&self, service: &Object) -> bool {
        service.annotation(MANAGED_BY).is_some()
    }

    fn release_of(&self, service: &Object) -> Option<Key> {
        manager_of(service)
    }

    fn rests_with(&self, service: &Object, rollout: &Object) -> bool {
        plainly_uses(rollout, service, &REFERENCES)
    }

    fn observe(&self, service: &Object, cluster: &dyn Cluster) -> Option<Observed> {
        let rollout = cluster.get(&manager_of(service)?).ok()?;
        let in_use = rollout.is_some_and(|rollout| uses(&rollout, service, &REFERENCES));
        Some(Observed { object: service.clone(), in_use })
    }

    fn advance(&self, _: &Observed, _: &mut Pass<'_>) {}

    fn status(&self, observed: &Observed, (): &(), _: Time) -> Value {
        observed.object.at("/status").clone()
    }

    fn render(&self, observed: &Observed, (): &()) -> Vec<Wanted> {
        let released = json!({"metadata": {"annotations": {MANAGED_BY: null}}, "spec": {"selector": {HASH_LABEL: null}}});
        let service = Child::existing(&SERVICE, &observed.object);
        Vec::from_iter((!observed.in_use).then(|| service.with(Order::Route, released)))
    }
}
