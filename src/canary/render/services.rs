//! The three Services.

use serde_json::{Value, json};

use crate::canary::observe::{Scene, Subjects};
use crate::model::{Child, Labels, Order, Wanted, fields};

/// The Services that routes point at.
pub fn backends(scene: &Scene, subjects: &Subjects) -> [Wanted; 2] {
    let backend = |child: &Child, selector: Labels| {
        child.with(Order::Grow, service(scene, subjects, child, &selector))
    };
    [
        backend(&scene.network.primary, subjects.primary_selector()),
        backend(&scene.network.canary, subjects.target.selector()),
    ]
}

/// The Service that clients use. It is often the user's own, taken over.
pub fn apex(scene: &Scene, subjects: &Subjects) -> Wanted {
    let apex = &scene.network.apex;
    apex.with(Order::Route, service(scene, subjects, apex, &subjects.primary_selector()))
}

fn service(scene: &Scene, subjects: &Subjects, child: &Child, selector: &Labels) -> Value {
    json!({
        "metadata": {
            "labels": {&subjects.label: child.key.name},
            "annotations": scene.network.route.annotations,
        },
        "spec": {
            "selector": fields::exactly(&json!(selector), child.at("/spec/selector")),
            "ports": [port(scene, child)],
        },
    })
}

fn port(scene: &Scene, child: &Child) -> Value {
    let spec = &scene.spec.service;
    let ports = fields::items(child.at("/spec/ports"));
    let live = ports.iter().find(|port| port["port"] == spec.port);
    // Proxies match endpoints by port name, so renaming a port in use drops requests.
    let name = match (&spec.port_name, live) {
        (None, Some(live)) => live["name"].clone(),
        _ => json!(scene.network.route.port_name),
    };
    let ours =
        json!({"name": name, "port": spec.port, "protocol": "TCP", "targetPort": spec.target_port});
    fields::keeping(&ours, live.unwrap_or(&Value::Null))
}
