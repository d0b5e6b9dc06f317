//! What an ExtendedDaemonSet is run by while its own spec is refused.

use serde_json::json;

use super::record::{Blueprint, Record};
use super::revision;
use crate::base::fields;
use crate::object::{Cluster, Object, Unreadable};
use crate::release::AcceptedSpec;

/// `owner` with its last accepted spec, and in order of preference with each template that it may
/// have meanwhile: its own if that goes back, and the one that it had. A new one has to wait.
pub fn candidates(
    owner: &Object,
    record: &Record,
    cluster: &dyn Cluster,
) -> Result<Vec<Object>, Unreadable> {
    let known = revision::known(owner, Some(record), cluster)?;
    let named = |name: &str| known.iter().find(|(child, _)| child.key.name == name);
    let Some((_, active)) = named(&record.active) else { return Ok(Vec::new()) };
    let staying = record.candidate().and_then(named).map_or(active, |(_, blueprint)| blueprint);

    let template = owner.at("/spec/template");
    let digest = revision::digest(template);
    let same = known.iter().map(|(_, it)| it).find(|it| revision::digest(&it.template) == digest);
    let goes_back =
        record.earlier.contains(&digest) || revision::digest(&active.template) == digest;
    let back = Blueprint { template: template.clone(), ..same.unwrap_or(active).clone() };

    let accepted = record.accepted.clone().unwrap_or_else(|| cautious(record)).applied_to(owner);
    let made_from = |Blueprint { selector, template, .. }: &Blueprint| {
        let mut object = accepted.json().clone();
        fields::overlay(&mut object, json!({"spec": {"selector": null, "template": null}}));
        fields::overlay(&mut object, json!({"spec": {"selector": selector, "template": template}}));
        object.into()
    };
    Ok(goes_back.then_some(&back).into_iter().chain([staying]).map(made_from).collect())
}

/// For a record that holds no spec: one node at a time, and a canary that stays as it is.
fn cautious(record: &Record) -> AcceptedSpec {
    let (nodes, off) = (record.trial().map_or(0, |it| it.nodes.len()), json!({"enabled": false}));
    let canary = json!({"replicas": nodes.max(1), "autoPause": off, "autoFail": off});
    AcceptedSpec::of(&json!({"spec": {"strategy": {"canary": canary}}}).into())
}
