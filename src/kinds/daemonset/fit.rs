//! Whether a pod belongs on a node. The scheduler still has the last word.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::values::decode;
use crate::base::{Labels, Refusal, fields};
use crate::object::Selector;
use crate::object::selector::Requirement;
use crate::object::summary::{Node, REQUIRED_AFFINITY, Taint};

/// What every pod tolerates, as those of a DaemonSet do.
const TOLERATED: [(&str, &str); 6] = [
    ("node.kubernetes.io/not-ready", "NoExecute"),
    ("node.kubernetes.io/unreachable", "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("node.kubernetes.io/unschedulable", "NoSchedule"),
    ("node.kubernetes.io/network-unavailable", "NoSchedule"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Yes,
    /// A pod that is there may stay, but a new one would not be scheduled.
    OnlyIfRunning,
    No,
}

/// What a revision asks of a node.
pub struct Demands {
    selector: Selector,
    pod: PodDemands,
    terms: Vec<Term>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PodDemands {
    node_name: String,
    node_selector: Labels,
    tolerations: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

pub fn required_terms(pod: &Value) -> &[Value] {
    pod.pointer(REQUIRED_AFFINITY)
        .map_or(&[], |required| fields::items(&required["nodeSelectorTerms"]))
}

pub fn tolerations(pod: &Value) -> Vec<Value> {
    let standard =
        TOLERATED.map(|(key, effect)| json!({"key": key, "operator": "Exists", "effect": effect}));
    fields::items(&pod["tolerations"]).iter().cloned().chain(standard).collect()
}

impl Demands {
    /// Strict, because a mistake that matched no node would remove every pod.
    pub fn parse(selector: &Value, template: &Value) -> Result<Self, Refusal> {
        let pod = fields::without_nulls(template["spec"].clone());
        let terms =
            format!("spec.template.spec{}.nodeSelectorTerms", REQUIRED_AFFINITY.replace('/', "."));
        let tolerant = fields::keeping(&json!({"tolerations": tolerations(&pod)}), &pod);
        Ok(Self {
            selector: Selector::parse(selector, "spec.selector")?,
            pod: decode(&tolerant, "spec.template.spec")?,
            terms: decode(&json!(required_terms(&pod)), &terms)?,
        })
    }

    pub fn fit(&self, node: &Node) -> Fit {
        let selected = self.selector.matches(&node.labels)
            && (self.pod.node_name.is_empty() || self.pod.node_name == node.name)
            && self
                .pod
                .node_selector
                .iter()
                .all(|(key, value)| node.labels.get(key) == Some(value))
            && (self.terms.is_empty() || self.terms.iter().any(|term| term.matches(node)));
        let repels = |effect: &str| {
            let mut taints = node.taints.iter().filter(|taint| taint.effect == effect);
            taints.any(|taint| !self.pod.tolerations.iter().any(|it| it.tolerates(taint)))
        };
        if !selected || repels("NoExecute") {
            Fit::No
        } else if repels("NoSchedule") {
            Fit::OnlyIfRunning
        } else {
            Fit::Yes
        }
    }
}

impl Term {
    /// An empty term matches no node.
    fn matches(&self, node: &Node) -> bool {
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self.match_expressions.iter().all(|test| test.holds_among(&node.labels))
            && self.match_fields.iter().all(|test| test.holds_of(Some(&node.name)))
    }
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        (self.key.is_empty() || self.key == taint.key)
            && (self.effect.is_empty() || self.effect == taint.effect)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}
