//! Where traffic goes, read from the objects as a proxy reads them. It shares no code with the
//! routers, so that it can catch their mistakes.

use std::collections::BTreeMap;

use serde_json::json;

use super::nodes::selects;
use super::routes::{self, Rule};
use super::store::Store;
use crate::base::fields;
use crate::object::Object;

pub fn target(canary: &Object) -> &str {
    canary.text("/spec/targetRef/name")
}

pub fn apex(canary: &Object) -> &str {
    canary.at("/spec/service/name").as_str().unwrap_or(target(canary))
}

/// The Canary with the target that it was first accepted for, whatever its spec says by now.
pub fn as_bound(canary: &Object) -> Object {
    let bound = canary.at("/status/state/binding/target").as_str();
    bound.filter(|name| *name != target(canary)).map_or_else(
        || canary.clone(),
        |name| {
            fields::keeping(&json!({"spec": {"targetRef": {"name": name}}}), canary.json()).into()
        },
    )
}

pub fn primary<'a>(store: &'a Store, canary: &Object) -> Option<&'a Object> {
    store.find(canary.text("/spec/targetRef/kind"), &format!("{}-primary", target(canary)))
}

/// The workloads that run a Canary's pods.
pub struct Sides<'a> {
    pub canary: Option<&'a Object>,
    pub primary: Option<&'a Object>,
}

pub fn sides<'a>(store: &'a Store, canary: &Object) -> Sides<'a> {
    let find = |name: &str| store.workload(name);
    let selected = |side: &str| workload(store, &format!("{}-{side}", apex(canary))).and_then(find);
    match canary.text("/spec/targetRef/kind") {
        "Service" => Sides { canary: selected("canary"), primary: selected("primary") },
        _ => Sides { canary: find(target(canary)), primary: primary(store, canary) },
    }
}

/// The workload that has the revision which the user asks for.
pub fn wanted<'a>(store: &'a Store, canary: &Object) -> Option<&'a Object> {
    store.workload(target(canary)).or_else(|| store.workload(workload(store, target(canary))?))
}

impl Sides<'_> {
    pub fn canary_share(&self, store: &Store, canary: &Object) -> u32 {
        let own = self.canary.filter(|_| self.canary != self.primary);
        own.and_then(|own| shares(store, canary).get(own.name()).copied()).unwrap_or(0)
    }
}

/// The one that its spec names, and any that it named before.
pub fn main_services(store: &Store, canary: &Object) -> Vec<String> {
    let selector = primary(store, canary).map(|it| it.at("/spec/selector/matchLabels"));
    let former = store.all("Service").filter(|it| Some(it.at("/spec/selector")) == selector);
    let former = former.filter_map(|service| service.name().strip_suffix("-primary"));
    let former = former.filter(|name| *name != apex(canary));
    [apex(canary)].into_iter().chain(former).map(str::to_owned).collect()
}

/// The rules that lead to a Canary's Services. It has none while it has no route.
pub fn rules(store: &Store, canary: &Object) -> Vec<Rule> {
    main_services(store, canary).iter().flat_map(|name| rules_of(store, name)).collect()
}

fn rules_of(store: &Store, main: &str) -> Vec<Rule> {
    let own = ["", "-primary", "-canary"].map(|suffix| format!("{main}{suffix}"));
    let mut rules = routes::rules(store, main);
    rules.retain(|rule| rule.backends.iter().any(|(service, _)| own.contains(service)));
    rules
}

/// Whether a rule only keeps clients on the side that another rule drew for them.
fn is_sticky(rule: &Rule, all: &[Rule]) -> bool {
    let mut handed_out =
        all.iter().flat_map(|rule| &rule.cookies).filter_map(|it| it.split(';').next());
    handed_out.any(|cookie| {
        let value = cookie.split_once('=').map_or("", |(_, value)| value);
        !value.is_empty() && rule.headers.iter().any(|(_, test)| test.contains(value))
    })
}

/// The workload whose pods a Service selects.
pub fn workload<'a>(store: &'a Store, service: &str) -> Option<&'a str> {
    let selector = store.find("Service", service)?.labels_at("/spec/selector");
    let mut workloads = store.workloads();
    workloads
        .find(|w| selects(&selector, &w.labels_at("/spec/template/metadata/labels")))
        .map(Object::name)
}

/// Each workload's percentage of the traffic, copies included. Where rules disagree, or the route
/// and the main Service do, a workload counts with the greater share: any client may take either.
pub fn shares(store: &Store, canary: &Object) -> BTreeMap<String, u32> {
    let mut rules = rules(store, canary);
    // A route that an earlier Canary left on a target that is a Service is one more direct client.
    let is_direct = |rule: &Rule| rule.backends.iter().all(|(it, _)| it == target(canary));
    if canary.text("/spec/targetRef/kind") == "Service" && !rules.iter().all(is_direct) {
        rules.retain(|rule| !is_direct(rule));
    }
    let is_unrouted = rules.is_empty();
    for main in main_services(store, canary) {
        if is_unrouted || workload(store, &main) == Some(target(canary)) {
            rules.push(Rule { backends: vec![(main, 1)], ..Rule::default() });
        }
    }
    let mut shares = BTreeMap::new();
    for rule in rules.iter().filter(|rule| !is_sticky(rule, &rules)) {
        let total = rule.backends.iter().map(|(_, weight)| weight).sum::<i64>().max(1);
        let answered =
            rule.backends.iter().map(|(service, weight)| (service, weight * 100 / total));
        let copied = rule.mirrors.iter().map(|(service, percent)| (service, *percent));
        for (service, percent) in answered.chain(copied) {
            if let Some(workload) = workload(store, service) {
                let share: &mut u32 = shares.entry(workload.to_owned()).or_default();
                *share = (*share).max(u32::try_from(percent).unwrap_or_default());
            }
        }
    }
    shares
}
