//! Replica sets. Their stored hashes are opaque, and may be upstream's, so the latest is found by
//! the meaning of its template.

use std::cell::LazyCell;

use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::fit::Demands;
use super::names;
use super::spec::Spec;
use crate::model::summary::Pod;
use crate::model::{
    Child, Cluster, Key, Object, Obstacle, PodTemplate, Refusal, fields, go_json, quantity, text,
};

/// With a suffix, a replica set's name is a label's value.
const LONGEST_PREFIX: usize = 54;

/// The latest may not exist yet.
pub struct Revision {
    pub child: Child,
    pub template: Value,
    pub demands: Demands,
    pub hash: String,
}

impl Revision {
    pub fn name(&self) -> &str {
        &self.child.key.name
    }

    pub fn made(&self, pod: &Pod) -> bool {
        pod.annotation(names::TEMPLATE_HASH) == Some(&self.hash)
    }

    /// A pod needs it as its owner.
    pub fn exists(&self) -> bool {
        self.child.live.as_ref().is_some_and(|live| !live.is_being_deleted())
    }

    /// One of its stored conditions, if that is true.
    pub fn condition(&self, kind: &str) -> Option<&Value> {
        fields::items(self.child.at("/status/conditions"))
            .iter()
            .find(|c| c["type"] == kind && c["status"] == "True")
    }

    fn stored(set: &Object) -> Result<Self, Refusal> {
        let (child, template) =
            (Child::existing(&names::REPLICA_SET, set), set.at("/spec/template").clone());
        let demands = Demands::parse(set.at("/spec/selector"), &template)
            .map_err(|refusal| refusal.within(&child.key))?;
        Ok(Self { child, template, demands, hash: set.text("/spec/templateGeneration").to_owned() })
    }
}

/// The latest, and the others.
pub fn find(
    owner: &Object,
    spec: &Spec,
    cluster: &dyn Cluster,
) -> Result<(Revision, Vec<Revision>), Obstacle> {
    let demands = Demands::parse(&spec.selector, &spec.template)?;
    let mut sets = cluster.related(&names::REPLICA_SET, owner.namespace(), owner.uid())?;
    let named = [owner.text("/status/activeReplicaSet"), owner.text("/status/canary/replicaSet")];
    sets.sort_by_key(|set| !named.contains(&set.name()));
    let wanted = LazyCell::new(|| meaning(&spec.template));
    let is_same = |template: &Value| *template == spec.template || meaning(template) == *wanted;
    let found =
        sets.iter().position(|set| is_same(set.at("/spec/template"))).map(|at| sets.remove(at));
    let others = sets.iter().map(Revision::stored).collect::<Result<_, _>>()?;
    let (child, hash) = match found {
        Some(set) => (
            Child::existing(&names::REPLICA_SET, &set),
            set.text("/spec/templateGeneration").to_owned(),
        ),
        None => {
            let (digest, hash) = (text::digest(&wanted.to_string()), upstream_hash(&spec.template));
            let name = format!(
                "{}-{digest:.8}",
                format!("{:.LONGEST_PREFIX$}", owner.name()).trim_end_matches('.')
            );
            (free(cluster.child(Key::new(&names::REPLICA_SET, owner.namespace(), &name))?)?, hash)
        }
    };
    Ok((Revision { child, template: spec.template.clone(), demands, hash }, others))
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
