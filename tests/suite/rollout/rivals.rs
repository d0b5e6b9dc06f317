//! Other managers of the same objects.

use super::*;

/// The seconds at which an object is written while a user patches it every second for ten minutes.
fn repairs(app: &mut App, kind: &str, name: &str, patch: Value) -> Vec<u64> {
    let (from, start) = (app.writes().len(), app.elapsed().as_secs());
    for _ in 0..600 {
        app.patch(kind, name, &patch);
        app.pass(1);
    }
    let writes = app.writes()[from..].iter().filter(|it| it.kind == kind && it.name == name);
    writes.map(|write| write.at.as_secs() - start).collect()
}

fn complaints(app: &App) -> Vec<&str> {
    app.events()
        .iter()
        .filter(|it| it.reason == "WriteUndone")
        .map(|it| it.message.as_str())
        .collect()
}

#[test]
fn a_size_that_keeps_being_undone_is_repaired_ever_more_slowly_and_the_rival_is_named() {
    let mut app = App::healthy(2, json!({"canary": {}}));
    let set = text(&app.list("ReplicaSet")[0]["metadata"]["name"]);
    let times = repairs(&mut app, "ReplicaSet", &set, json!({"spec": {"replicas": 5}}));
    assert_eq!(times, [0, 1, 3, 7, 15, 31, 63, 127, 255, 511]);
    let said =
        format!("user keeps undoing spec.replicas of ReplicaSet {set}.default: leave that out");
    assert!(complaints(&app).len() <= 10 && complaints(&app)[0].starts_with(&said));
    assert!(text(&app.status()["waitingFor"]["message"]).contains(&said));

    app.pass(5 * MINUTE);
    assert_eq!(
        (&app.get("ReplicaSet", &set)["spec"]["replicas"], &app.status()["waitingFor"]),
        (&json!(2), &Value::Null)
    );
}

#[test]
fn a_route_is_repaired_at_once_every_time() {
    let mut app = App::updating(4, routed(json!({"steps": paused_at(&[25])})));
    let services = json!([{"name": "live", "weight": 100}, {"name": "next", "weight": 0}]);
    let times = repairs(
        &mut app,
        "TraefikService",
        "shop",
        json!({"spec": {"weighted": {"services": services}}}),
    );
    assert_eq!(times, Vec::from_iter(0..600));
    assert!(complaints(&app)[0].starts_with("user keeps undoing spec.weighted of TraefikService"));
}

fn owned_by_a_canary() -> Value {
    json!({"metadata": {"ownerReferences": [{"kind": "Canary", "name": "theirs", "uid": "1", "controller": true}]}})
}

#[test]
fn a_canarys_service_is_not_taken() {
    let mut app = App::applied(2, blue_green(json!({})));
    app.patch("Service", "live", &owned_by_a_canary());
    app.pass(MINUTE);
    assert!(
        text(&app.status()["message"])
            .contains("Service live.default, which belongs to Canary theirs")
    );
    assert!(app.writes().iter().all(|write| write.kind == "Rollout"));
}

#[test]
fn nor_is_its_primary_scaled_down_through_a_workload_ref() {
    let mut app = App::applied(2, json!({"canary": {}}));
    let spec = app.get("Rollout", "shop")["spec"].clone();
    app.patch("Deployment", "primary", &json!({"spec": {"replicas": 3, "selector": spec["selector"], "template": spec["template"]}}));
    app.patch("Deployment", "primary", &owned_by_a_canary());
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "primary", "scaleDown": "onsuccess"});
    app.edit(json!({"template": null, "workloadRef": reference}));
    app.pass(HOUR);
    assert_eq!(app.get("Deployment", "primary")["spec"]["replicas"], 3);
    assert!(
        text(&app.status()["waitingFor"]["message"])
            .contains("cannot write Deployment primary.default: it belongs to Canary theirs")
    );
}

#[test]
fn and_a_canary_leaves_a_rollouts_service_alone() {
    let mut shop = crate::shop::Shop::applied(json!({}));
    let managed = json!({"argo-rollouts.argoproj.io/managed-by-rollouts": "theirs"});
    shop.patch("Service", "shop", &json!({"metadata": {"annotations": managed}}));
    shop.patch(
        "Rollout",
        "theirs",
        &json!({"spec": {"strategy": {"blueGreen": {"activeService": "shop"}}}}),
    );
    shop.run_for(Duration::from_secs(MINUTE)).unwrap();
    assert!(
        text(&shop.condition("Stalled")["message"]).contains("which belongs to Rollout theirs")
    );
    assert_eq!(shop.get("Deployment", "shop-primary"), Value::Null);
}
