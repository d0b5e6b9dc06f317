//! The policies that one release is under, and what they come to together.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::approval::Approval;
use super::{Policy, Record, if_served};
use crate::base::time::format_duration;
use crate::base::{Labels, Refusal, Time, fields, text};
use crate::engine::gates::{Barrier, Cause, Gate, Holder};
use crate::engine::{Pass, Wait, WaitReason};
use crate::object::kind::{NAMESPACE, RELEASE_POLICY};
use crate::object::tracking::FROM_POLICY;
use crate::object::{Cluster, Key, Object, Selector};
use crate::release::past::DEFAULT_GUARD;

/// How many openings are tried for one that all policies share.
const MOST_OPENINGS: usize = 50;

#[derive(Default)]
pub struct Policies(Vec<Applied>);

struct Applied {
    name: String,
    created: Option<Time>,
    /// A digest of its selector.
    selects: String,
    /// Whether it names namespaces and labels both, so that a tenant could relabel their way out.
    binds: bool,
    /// One that has a mistake holds all that it may be meant for.
    policy: Result<Policy, Refusal>,
}

fn matches(selector: &Value, labels: &Labels) -> bool {
    Selector::parse(selector, "").map_or(true, |it| it.matches(labels))
}

/// `found` is the Namespace of that name.
pub fn selects_namespace(policy: &Object, name: &str, found: Option<&Object>) -> bool {
    let mut labels = found.map(|it| it.labels_at("/metadata/labels")).unwrap_or_default();
    labels.insert("kubernetes.io/metadata.name".to_owned(), name.to_owned());
    matches(policy.at("/spec/namespaceSelector"), &labels)
}

impl Policies {
    /// None while a cache is still filling.
    pub fn read(owner: &Object, record: &Record, cluster: &dyn Cluster) -> Option<Self> {
        let objects = match if_served(cluster.related(&RELEASE_POLICY, "", ""))? {
            Ok(objects) => objects,
            Err(refusal) => return Some(Self::unreadable(refusal, record)),
        };
        let names_namespaces = |it: &Object| !it.at("/spec/namespaceSelector").is_null();
        let mut namespace = None;
        if objects.iter().any(names_namespaces) {
            match if_served(cluster.get(&Key::new(&NAMESPACE, "", owner.namespace())))? {
                Ok(found) => namespace = found,
                Err(refusal) => return Some(Self::unreadable(refusal, record)),
            }
        }
        let apply = |object: &Object| {
            let (name, selector) = (object.name().to_owned(), object.at("/spec/selector"));
            let selects = text::digest(&selector.to_string());
            let binds = names_namespaces(object) && !selector.is_null();
            let is_selected = matches(selector, &owner.labels_at("/metadata/labels"))
                || binds && record.policies.get(&name) == Some(&selects);
            (is_selected && selects_namespace(object, owner.namespace(), namespace.as_ref())).then(
                || {
                    let created = Time::parse(object.text("/metadata/creationTimestamp"));
                    Applied { name, created, selects, binds, policy: Policy::parse(object) }
                },
            )
        };
        Some(Self(objects.iter().filter_map(apply).collect()))
    }

    /// Those that the release was under still bind it afterwards.
    fn unreadable(refusal: Refusal, record: &Record) -> Self {
        let unknown = (&String::new(), &String::new());
        let stand_in = |(name, selects): (&String, &String)| Applied {
            name: name.clone(),
            created: None,
            selects: selects.clone(),
            binds: !name.is_empty(),
            policy: Err(refusal.clone()),
        };
        Self([unknown].into_iter().chain(&record.policies).map(stand_in).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A freeze alone is not noted on a release at rest, or it would cost a write for each of those.
    pub fn to_note(&self, is_underway: bool) -> BTreeMap<String, String> {
        let is_lasting = |it: &Policy| it.approval.is_some() || !it.windows.is_empty();
        let is_noted = |it: &&Applied| {
            !it.name.is_empty()
                && (is_underway || it.binds || it.policy.as_ref().is_ok_and(is_lasting))
        };
        self.0.iter().filter(is_noted).map(|it| (it.name.clone(), it.selects.clone())).collect()
    }

    fn valid(&self) -> impl Iterator<Item = (&Applied, &Policy)> {
        self.0.iter().filter_map(|it| Some((it, it.policy.as_ref().ok()?)))
    }

    /// The release as if it had their defaults in its own annotations.
    pub fn with_defaults(&self, owner: &Object) -> Object {
        let mut added = Map::new();
        let guard = self.valid().filter_map(|(_, policy)| policy.guard).max();
        added.extend(guard.map(|it| (DEFAULT_GUARD.to_owned(), format_duration(it).into())));
        for (Applied { name, .. }, policy) in self.valid() {
            let key = || format!("notifications.argoproj.io/subscriptions{FROM_POLICY}{name}");
            added.extend(policy.subscriptions.clone().map(|list| (key(), Value::from(list))));
        }
        if added.is_empty() {
            return owner.clone();
        }
        fields::keeping(&json!({"metadata": {"annotations": added}}), owner.json()).into()
    }

    /// The first moment from `from` on that no freeze and no window bars.
    fn next_open(&self, mut from: Time) -> Option<Time> {
        for _ in 0..MOST_OPENINGS {
            let before = from;
            for (_, policy) in self.valid() {
                if let Some(freeze) = policy.freeze.as_ref().filter(|it| it.is_on(from)) {
                    from = freeze.until?;
                }
                from = policy.next_window(from).map_or(from, |(opening, _)| opening);
            }
            if from == before {
                return Some(from);
            }
        }
        None
    }

    /// `approve` is the command that approves the release.
    pub fn barriers(&self, approvals: &[Approval], approve: &str, pass: &Pass<'_>) -> Vec<Barrier> {
        let now = pass.time_of_day(pass.now);
        let (until, mut all) = (self.next_open(now), Vec::new());
        for Applied { name, created, policy, .. } in &self.0 {
            let mut bar = |cause: Cause,
                           from: Gate,
                           message: String,
                           ends: Option<Time>,
                           began: Option<Time>| {
                let opens = |it: &&Approval| {
                    cause == Cause::Approval || it.through_freeze && Some(it.given) >= began
                };
                let until = until.filter(|_| ends.is_some()).map(|it| pass.own_time(it));
                all.push(Barrier {
                    from,
                    open_for: approvals
                        .iter()
                        .filter(opens)
                        .map(|it| it.revision.clone())
                        .collect(),
                    holder: Holder { kind: RELEASE_POLICY.name.into(), name: name.clone(), cause },
                    wait: Wait { until, ..Wait::new(WaitReason::Policy, message) },
                    changes: ends.map(|it| pass.own_time(it)),
                });
            };
            let policy = match policy {
                Ok(policy) => policy,
                Err(refusal) => {
                    let of = if name.is_empty() {
                        String::new()
                    } else {
                        format!("{FROM_POLICY}{name}")
                    };
                    bar(
                        Cause::Mistake,
                        Gate::Spread,
                        format!("a correction{of}, since {refusal}"),
                        None,
                        None,
                    );
                    continue;
                }
            };
            if let Some(freeze) = policy.freeze.as_ref().filter(|it| it.is_on(now)) {
                let end = freeze.until.map(|it| format!(" at {it}")).unwrap_or_default();
                let message =
                    format!("the freeze of ReleasePolicy {name} to end{end}: {}", freeze.reason);
                // Leave to go through one freeze is none for the next.
                bar(Cause::Freeze, Gate::Spread, message, freeze.until, freeze.from.max(*created));
            }
            if let Some((opening, window)) = policy.next_window(now).filter(|it| it.0 > now) {
                let clash = if until.is_none() { ". Other policies are closed then" } else { "" };
                let when = window.wall_clock(opening);
                let message = format!("the next window of ReleasePolicy {name}, {when}{clash}");
                bar(Cause::Window, Gate::Spread, message, Some(opening), None);
            }
            if let Some(gate) = policy.approval {
                let message =
                    format!("an approval, which ReleasePolicy {name} asks for: {approve}");
                bar(Cause::Approval, gate, message, None, None);
            }
        }
        // A person can approve meanwhile, but the wait to show is the one that has to end first.
        all.sort_by_key(|it| (it.from, it.holder.cause != Cause::Freeze));
        all
    }
}
