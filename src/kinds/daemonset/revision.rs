//! Replica sets. Their stored hashes are opaque, and may be upstream's, so the latest is found by
//! the meaning of its template.

use std::cell::LazyCell;

use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::fit::{Demands, Fit};
use super::names;
use super::observe::Site;
use super::record::{Blueprint, Record};
use super::spec::Spec;
use crate::base::{Refusal, fields, quantity, text};
use crate::object::summary::Pod;
use crate::object::{Child, Cluster, Key, Object, Obstacle, PodTemplate, Unreadable, go_json};

/// With a suffix, a replica set's name is a label's value.
const LONGEST_PREFIX: usize = 54;

/// One revision and its replica set. The latest revision's replica set may not exist yet.
pub struct Revision {
    pub child: Child,
    pub blueprint: Blueprint,
    pub demands: Demands,
}

impl Revision {
    pub fn name(&self) -> &str {
        &self.child.key.name
    }

    pub fn made(&self, pod: &Pod) -> bool {
        pod.annotation(names::TEMPLATE_HASH) == Some(&self.blueprint.hash)
    }

    pub fn digest(&self) -> String {
        digest(&self.blueprint.template)
    }

    pub fn fits_any(&self, sites: &[Site]) -> bool {
        sites.iter().any(|site| self.demands.fit(&site.node) != Fit::No)
    }

    /// Whether the replica set exists and is not being deleted, so that it can own a pod.
    pub fn exists(&self) -> bool {
        self.child.live.as_ref().is_some_and(|live| !live.is_being_deleted())
    }

    /// One of its stored conditions, if that is true.
    pub fn condition(&self, kind: &str) -> Option<&Value> {
        fields::items(self.child.at("/status/conditions"))
            .iter()
            .find(|c| c["type"] == kind && c["status"] == "True")
    }

    fn stored((child, blueprint): (Child, Blueprint)) -> Result<Self, Refusal> {
        let demands = Demands::parse(&blueprint.selector, &blueprint.template)
            .map_err(|refusal| refusal.within(&child.key))?;
        Ok(Self { child, blueprint, demands })
    }
}

/// The replica sets, including deleted ones that the record still has. Those in play come first.
pub fn known(
    owner: &Object,
    record: Option<&Record>,
    cluster: &dyn Cluster,
) -> Result<Vec<(Child, Blueprint)>, Unreadable> {
    let read = |set: &Object| {
        let blueprint = Blueprint {
            selector: set.at("/spec/selector").clone(),
            template: set.at("/spec/template").clone(),
            hash: set.text("/spec/templateGeneration").to_owned(),
        };
        (Child::existing(&names::REPLICA_SET, set), blueprint)
    };
    let sets = cluster.related(&names::REPLICA_SET, owner.namespace(), owner.uid())?;
    let mut known: Vec<_> = sets.iter().map(read).collect();
    for (name, blueprint) in record.iter().flat_map(|record| &record.blueprints) {
        if sets.iter().all(|set| set.name() != name) {
            let child = cluster.child(Key::new(&names::REPLICA_SET, owner.namespace(), name))?;
            known.extend(free(child).ok().map(|child| (child, blueprint.clone())));
        }
    }
    let named = [owner.text("/status/activeReplicaSet"), owner.text("/status/canary/replicaSet")];
    known.sort_by_key(|(child, _)| !named.contains(&child.key.name.as_str()));
    Ok(known)
}

/// The revision of the spec's template, and all other revisions.
pub fn find(
    owner: &Object,
    spec: &Spec,
    record: Option<&Record>,
    cluster: &dyn Cluster,
) -> Result<(Revision, Vec<Revision>), Obstacle> {
    let demands = Demands::parse(&spec.selector, &spec.template)?;
    let mut known = known(owner, record, cluster)?;
    let wanted = LazyCell::new(|| meaning(&spec.template));
    let is_same = |template: &Value| *template == spec.template || meaning(template) == *wanted;
    let found = known.iter().position(|(_, it)| is_same(&it.template)).map(|at| known.remove(at));
    let others = known.into_iter().map(Revision::stored).collect::<Result<_, _>>()?;
    let (child, hash) = match found {
        Some((child, blueprint)) => (child, blueprint.hash),
        None => {
            let (digest, hash) = (digest(&spec.template), upstream_hash(&spec.template));
            let name = format!(
                "{}-{digest:.8}",
                format!("{:.LONGEST_PREFIX$}", owner.name()).trim_end_matches('.')
            );
            (free(cluster.child(Key::new(&names::REPLICA_SET, owner.namespace(), &name))?)?, hash)
        }
    };
    let (selector, template) = (spec.selector.clone(), spec.template.clone());
    Ok((Revision { child, blueprint: Blueprint { selector, template, hash }, demands }, others))
}

/// A digest that is equal for templates with the same meaning.
pub fn digest(template: &Value) -> String {
    text::digest(&meaning(template).to_string())
}

fn free(child: Child) -> Result<Child, Refusal> {
    match child.live.as_ref().and_then(Object::controller) {
        Some(_) => {
            let problem = format!("leads to {}, which has another owner or template", child.key);
            Err(Refusal::conflict("spec.template", problem, "wait for that to go, or delete it"))
        }
        None => Ok(child),
    }
}

/// So that upstream knows our replica sets for its own, should a user go back to it. Its Go
/// libraries write a timestamp that is not set.
fn upstream_hash(template: &Value) -> String {
    let dated = fields::keeping(
        &json!({"metadata": {"name": null, "creationTimestamp": "unset"}}),
        template,
    );
    let json = go_json::encode(&dated, "PodTemplateSpec", quantity::as_go_writes);
    text::hex(&Md5::digest(json.replacen(
        r#""creationTimestamp":"unset""#,
        r#""creationTimestamp":null"#,
        1,
    )))
}

/// Upstream blanks the template's name.
fn meaning(template: &Value) -> Value {
    PodTemplate(fields::without_nulls(fields::keeping(
        &json!({"metadata": {"name": null}}),
        template,
    )))
    .meaning()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_template_gets_upstreams_hash() {
        let template = json!({"spec": {"containers": [{"name": "name", "image": "image"}]}});
        assert_eq!(upstream_hash(&template), "c08e4c7b196a8a9ba3fd4723a4366c8b");
        assert_eq!(upstream_hash(&json!({})), "a2bb34618483323482d9a56ae2515eed");
    }
}
