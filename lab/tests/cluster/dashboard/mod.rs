//! The dashboard, on real releases and with the API server's own RBAC.

mod access;
mod browser;
mod commands;
mod proxy;

use penstock_lab::kit::Namespace;
use penstock_lab::kit::kinds::*;
use serde_json::{Value, json};

use crate::install::{rollout, stands};

const SEE: [&str; 3] = ["get", "list", "watch"];

/// On every kind that a page reads, or on those that are named.
fn rules(verbs: &[&str], resources: &[&str]) -> Value {
    let groups = ["argoproj.io", "flagger.app", "datadoghq.com", "apps", ""];
    json!([{"apiGroups": groups, "resources": resources, "verbs": verbs}])
}

/// A Rollout with two pauses that only a person ends, at rest.
async fn gated(ns: &Namespace, name: &str) {
    let steps = json!([{"setWeight": 50}, {"pause": {}}, {"pause": {}}]);
    ns.apply(&rollout(name, steps)).await;
    stands(ns, ROLLOUT, name, "Ready").await;
}

/// Gives the new revision, once it is at its first pause.
async fn to_gate(ns: &Namespace, name: &str, image: &str) -> String {
    ns.set_image(ROLLOUT, name, image).await;
    let is_there = |it: &Value| {
        it["status"]["waitingFor"]["reason"] == "Pause"
            && it["status"]["history"]["latest"]["images"][0] == image
    };
    let found = ns.wait_for_object(ROLLOUT, name, "at its pause", is_there).await;
    found["status"]["currentPodHash"].as_str().unwrap().to_owned()
}

fn page(ns: &Namespace, release: &str) -> String {
    format!("/releases/{}/{release}", ns.name())
}

fn has(reply: &(u16, String), status: u16, part: &str) {
    assert!(reply.0 == status && reply.1.contains(part), "{status} {part:?}: {reply:?}");
}
