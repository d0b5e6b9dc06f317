//! Where traffic goes, read from the objects as a proxy reads them. It shares no code with the
//! routers, so that it can catch their mistakes.

use std::collections::BTreeMap;

use super::nodes::selects;
use super::routes::{self, Rule};
use super::store::Store;
use crate::model::Object;

pub fn target(canary: &Object) -> &str {
    canary.text("/spec/targetRef/name")
}

pub fn apex(canary: &Object) -> &str {
    canary.at("/spec/service/name").as_str().unwrap_or(target(canary))
}

/// The rules that lead to a Canary's Services. It has none while it has no route.
pub fn rules(store: &Store, canary: &Object) -> Vec<Rule> {
    let own = ["", "-primary", "-canary"].map(|suffix| format!("{}{suffix}", apex(canary)));
    let mut rules = routes::rules(store, canary, apex(canary));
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
    if rules.is_empty() || workload(store, apex(canary)) == Some(target(canary)) {
        rules.push(Rule { backends: vec![(apex(canary).to_owned(), 1)], ..Rule::default() });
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
