//! Each check can fail: these make the writes that a broken operator would.

use std::time::Duration;

use serde_json::{Value, json};

use crate::sim::Sim;

fn template(image: &str) -> Value {
    let container = json!({"name": "shop", "image": image, "lifecycle": {"preStop": {"sleep": {"seconds": 5}}}});
    json!({"spec": {"template": {"spec": {"containers": [container]}}}})
}

fn route(primary: i64, canary: i64) -> Value {
    let services = json!([{"name": "shop-primary", "weight": primary}, {"name": "shop-canary", "weight": canary}]);
    json!({"spec": {"weighted": {"services": services}}})
}

fn at_first_step() -> Sim {
    let mut sim = Sim::default();
    sim.apply(include_str!("../../../tests/data/shop.yaml")).unwrap();
    sim.run_for(Duration::from_secs(60)).unwrap();
    sim.patch("Deployment", "shop", &template("shop:2"));
    assert!(sim.run_until(Duration::from_secs(60), |sim| sim.share("shop", "shop") == 10).unwrap());
    sim
}

fn broken(sim: &mut Sim, owner: (&str, &str), kind: &str, name: &str, patch: &Value) -> Option<u8> {
    let before = sim.store.find(kind, name).cloned();
    let after = &sim.store.merge(kind, name, patch, "operator", sim.now);
    let (store, nodes, now) = (&sim.store, &sim.nodes, sim.now);
    let owner = store.find(owner.0, owner.1).unwrap();
    let snapshot = super::Snapshot {
        store,
        nodes,
        owner,
        before: before.as_ref(),
        after,
        now,
        clock: now,
        blind_since: None,
    };
    sim.invariants.after_write(&snapshot).err().map(|violation| violation.invariant)
}

fn broken_by(mut sim: Sim, kind: &str, name: &str, patch: Value) -> Option<u8> {
    broken(&mut sim, ("Canary", "shop"), kind, name, &patch)
}

#[test]
fn traffic_beyond_the_ready_pods_is_caught() {
    assert_eq!(broken_by(at_first_step(), "TraefikService", "shop", route(10, 90)), None);
    let mut sim = at_first_step();
    sim.limit_ready_pods("shop", Some(1));
    sim.run_for(Duration::from_secs(1)).unwrap();
    assert_eq!(broken_by(sim, "TraefikService", "shop", route(10, 90)), Some(1));
}

#[test]
fn parking_without_a_drain_is_caught() {
    let mut sim = at_first_step();
    sim.patch("Deployment", "shop", &template("shop:1"));
    sim.run_for(Duration::from_secs(5)).unwrap();
    assert_eq!(sim.share("shop", "shop"), 0);
    assert_eq!(broken_by(sim, "Deployment", "shop", json!({"spec": {"replicas": 0}})), Some(2));
}

#[test]
fn weights_that_do_not_add_up_are_caught() {
    assert_eq!(broken_by(at_first_step(), "TraefikService", "shop", route(100, 100)), Some(3));
}

#[test]
fn the_weights_of_every_router_are_checked() {
    let named =
        json!([{"name": "shop-primary", "weight": 100}, {"name": "shop-canary", "weight": 10}]);
    let hosts = json!([{"destination": {"host": "shop-primary"}, "weight": 90}]);
    for (kind, spec) in [
        ("HTTPProxy", json!({"routes": [{"services": named}]})),
        ("HTTPRoute", json!({"rules": [{"backendRefs": named}]})),
        ("VirtualService", json!({"http": [{"route": hosts}]})),
    ] {
        assert_eq!(
            broken_by(at_first_step(), kind, "shop", json!({"spec": spec})),
            Some(3),
            "{kind}"
        );
    }
}

#[test]
fn promoting_the_unanalysed_is_caught() {
    assert_eq!(
        broken_by(at_first_step(), "Deployment", "shop-primary", template("shop:2")),
        Some(4)
    );
}

#[test]
fn a_step_without_a_measurement_is_caught() {
    assert_eq!(
        broken_by(at_first_step(), "Canary", "shop", json!({"status": {"canaryWeight": 20}})),
        Some(5)
    );
}

/// Three nodes, of which one may be down.
fn fleet() -> (Sim, Vec<Value>) {
    let mut sim = Sim::default();
    ["a", "b", "c"].iter().for_each(|node| sim.patch("Node", node, &json!({})));
    let mut agent = template("agent:1");
    agent["spec"]["strategy"] = json!({});
    sim.patch("ExtendedDaemonSet", "agent", &agent);
    sim.run_for(Duration::from_secs(60)).unwrap();
    let pods = sim.list("Pod");
    (sim, pods)
}

fn fleet_broken_by(sim: &mut Sim, pod: &str, patch: &Value) -> Option<u8> {
    broken(sim, ("ExtendedDaemonSet", "agent"), "Pod", pod, patch)
}

#[test]
fn a_second_pod_on_a_node_is_caught() {
    let (mut sim, pods) = fleet();
    let twin =
        json!({"metadata": {"labels": pods[0]["metadata"]["labels"]}, "spec": pods[0]["spec"]});
    assert_eq!(fleet_broken_by(&mut sim, "twin", &twin), Some(6));
}

#[test]
fn a_deletion_beyond_the_budget_is_caught() {
    let (mut sim, pods) = fleet();
    let deletion =
        json!({"metadata": {"deletionTimestamp": sim.now, "deletionGracePeriodSeconds": 30}});
    let mut delete = |pod: &Value| {
        fleet_broken_by(&mut sim, pod["metadata"]["name"].as_str().unwrap(), &deletion)
    };
    assert_eq!([delete(&pods[0]), delete(&pods[1])], [None, Some(6)]);
}
