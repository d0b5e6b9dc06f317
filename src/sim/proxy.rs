//! Where traffic goes, read from the objects as a proxy reads them. It shares no code with the
//! routers, so that it can catch their mistakes.

use std::collections::BTreeMap;

use super::nodes::selects;
use super::store::Store;
use crate::model::Object;

pub fn target(canary: &Object) -> &str {
    canary.text("/spec/targetRef/name")
}

fn apex(canary: &Object) -> &str {
    canary.at("/spec/service/name").as_str().unwrap_or(target(canary))
}

/// The Services that a Canary's route lists, with their weights, if it has a route.
pub fn backends<'a>(store: &'a Store, canary: &Object) -> Option<Vec<(&'a str, i64)>> {
    let listed = store.find("TraefikService", apex(canary))?.list("/spec/weighted/services").iter();
    Some(
        listed
            .map(|entry| {
                (entry["name"].as_str().unwrap_or_default(), entry["weight"].as_i64().unwrap_or(1))
            })
            .collect(),
    )
}

/// The workload whose pods a Service selects.
pub fn workload<'a>(store: &'a Store, service: &str) -> Option<&'a str> {
    let selector = store.find("Service", service)?.labels_at("/spec/selector");
    let mut workloads = store.workloads();
    workloads
        .find(|w| selects(&selector, &w.labels_at("/spec/template/metadata/labels")))
        .map(Object::name)
}

/// Each workload's percentage of the traffic. Where the route and the main Service disagree, a
/// workload counts with the greater share, since clients may use either.
pub fn shares(store: &Store, canary: &Object) -> BTreeMap<String, u32> {
    let direct = vec![(apex(canary), 1)];
    let routed = backends(store, canary);
    let bypassed = routed.is_none() || workload(store, apex(canary)) == Some(target(canary));
    let mut shares = BTreeMap::new();
    for backends in routed.into_iter().chain(bypassed.then_some(direct)) {
        let total = backends.iter().map(|(_, weight)| weight).sum::<i64>().max(1);
        for (service, weight) in backends {
            if let Some(workload) = workload(store, service) {
                let share: &mut u32 = shares.entry(workload.to_owned()).or_default();
                *share = (*share).max(u32::try_from(weight * 100 / total).unwrap_or_default());
            }
        }
    }
    shares
}
