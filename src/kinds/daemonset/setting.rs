//! `ExtendedDaemonsetSetting`: which are valid, and the small machine that says so.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{names, overrides};
use crate::api::datadog::SettingSpec;
use crate::base::{Refusal, Time, text};
use crate::engine::{Machine, Pass};
use crate::object::summary::Node;
use crate::object::{Cluster, Kind, Object, Selector, Unreadable, Wanted};

pub struct Setting {
    pub name: String,
    pub daemon_set: String,
    selector: Selector,
    /// Resource requirements, by container name.
    pub resources: BTreeMap<String, Value>,
    pub hash: String,
}

impl Setting {
    pub fn selects(&self, node: &Node) -> bool {
        self.selector.matches(&node.labels)
    }

    fn parse(object: &Object) -> Result<Self, Refusal> {
        let wire: SettingSpec = object.decode("spec")?;
        let daemon_set = object.text("/spec/reference/name").to_owned();
        if daemon_set.is_empty() {
            return Err(Refusal::invalid(
                "spec.reference.name",
                "is missing",
                "name the ExtendedDaemonSet",
            ));
        }
        let resources: BTreeMap<String, Value> = wire
            .containers
            .into_iter()
            .map(|it| (it.name, it.resources.map_or(json!({}), |r| r.0)))
            .collect();
        if let Some((name, _)) =
            resources.iter().find(|(_, resources)| !overrides::is_resources(resources))
        {
            return Err(Refusal::invalid(
                "spec.containers",
                format!("gives {name:?} no valid resources"),
                "use limits and requests of quantities, with no request above its limit",
            ));
        }
        Ok(Self {
            name: object.name().to_owned(),
            daemon_set,
            selector: Selector::parse(object.at("/spec/nodeSelector"), "spec.nodeSelector")?,
            hash: text::digest(&json!(resources).to_string()),
            resources,
        })
    }
}

pub fn review(object: &Object) -> Option<Refusal> {
    Setting::parse(object).err()
}

/// Every Setting of a namespace, by name. Of two that give one ExtendedDaemonSet's pod on one node
/// its resources, the newer wins. Their statuses are only reports of this, and are never read.
pub fn judge(
    namespace: &str,
    cluster: &dyn Cluster,
) -> Result<BTreeMap<String, Result<Setting, Refusal>>, Unreadable> {
    let mut objects = cluster.related(&names::SETTING, namespace, namespace)?;
    objects.sort_by(|a, b| {
        b.text("/metadata/creationTimestamp").cmp(a.text("/metadata/creationTimestamp"))
    });
    let nodes = if objects.len() > 1 { cluster.nodes()? } else { Vec::new() };
    let mut judged: BTreeMap<String, Result<Setting, Refusal>> = BTreeMap::new();
    for object in &objects {
        let verdict = Setting::parse(object).and_then(|setting| {
            let mut newer =
                judged.values().flatten().filter(|other| other.daemon_set == setting.daemon_set);
            let shares_a_node = |other: &&Setting| {
                nodes.iter().any(|node| setting.selects(node) && other.selects(node))
            };
            match newer.find(shares_a_node) {
                Some(other) => Err(Refusal::conflict(
                    "spec.nodeSelector",
                    format!("selects a node that the newer Setting {} selects", other.name),
                    "narrow one of them",
                )),
                None => Ok(setting),
            }
        });
        judged.insert(object.name().to_owned(), verdict);
    }
    Ok(judged)
}

pub struct Settings;

impl Machine for Settings {
    /// What is wrong with it, if anything.
    type Observed = Option<Refusal>;
    type Next = ();

    const KIND: &'static Kind = &names::SETTING;
    const GATE: &'static Kind = &names::DAEMON_SET;
    const MANAGER: &'static str = names::MANAGER;

    fn observe(&self, setting: &Object, cluster: &dyn Cluster) -> Option<Option<Refusal>> {
        Some(judge(setting.namespace(), cluster).ok()?.remove(setting.name())?.err())
    }

    fn advance(&self, _: &Option<Refusal>, _: &mut Pass<'_>) {}

    fn status(&self, refusal: &Option<Refusal>, (): &(), _: Time) -> Value {
        json!({"status": if refusal.is_some() { "error" } else { "valid" }, "error": refusal.as_ref().map(Refusal::to_string)})
    }

    fn render(&self, _: &Option<Refusal>, (): &()) -> Vec<Wanted> {
        Vec::new()
    }
}
