//! A canary behind a router.

use super::*;

fn dynamic(weights: &[u32]) -> Value {
    routed(json!({"dynamicStableScale": true, "steps": paused_at(weights)}))
}

#[test]
fn traffic_follows_the_steps_and_both_services_end_on_the_new_revision() {
    let mut app = App::updating(10, routed(json!({"steps": paused_at(&[15, 50])})));
    app.rests_as("Paused", &[("shop:1", 10), ("shop:2", 2)]);
    assert_eq!(
        (app.traffic("shop:2"), &app.status()["canary"]["weights"]["canary"]["weight"]),
        (15, &json!(15))
    );
    app.promote();
    app.pass(MINUTE);
    app.promote();
    app.rests_as("Healthy", &[("shop:2", 10)]);
    assert_eq!((app.selects("live"), app.selects("next")), ("shop:2".into(), "shop:2".into()));
    assert_eq!(app.get("TraefikService", "shop")["spec"]["weighted"]["services"][1]["weight"], 0);
    assert_eq!(app.sizes("shop:2"), [0, 2, 5, 10]);
}

#[test]
fn no_selector_is_narrowed_before_the_first_revision_can_serve() {
    let mut app = App::applied(3, routed(json!({})));
    app.pass(0);
    app.limit("shop:1", Some(2));
    app.pass(MINUTE);
    assert_eq!(app.get("Service", "live")["spec"]["selector"], json!({"app": "shop"}));
    app.limit("shop:1", None);
    assert_eq!(app.selects("live"), "shop:1");
}

#[test]
fn an_abort_moves_the_weight_then_the_selector_then_the_pods() {
    let mut app = App::updating(
        4,
        routed(json!({"steps": paused_at(&[50]), "abortScaleDownDelaySeconds": 1})),
    );
    app.command(json!({"abort": true}));
    assert_eq!(
        (app.traffic("shop:2"), app.selects("next").as_str(), app.size("shop:2")),
        (0, "shop:2", 2)
    );
    app.pass(16);
    assert_eq!((app.selects("next").as_str(), app.size("shop:2") > 0), ("shop:1", true));
    app.rests_as("Degraded", &[("shop:1", 4)]);
}

#[test]
fn a_canary_that_loses_every_pod_leaves_the_route_and_comes_back() {
    let mut app = App::updating(4, routed(json!({"steps": paused_at(&[50])})));
    app.limit("shop:2", Some(0));
    assert_eq!((app.traffic("shop:1"), app.selects("next").as_str()), (100, "shop:1"));
    app.limit("shop:2", None);
    app.pass(MINUTE);
    assert_eq!(app.traffic("shop:2"), 50);
}

#[test]
fn a_revision_keeps_every_pod_until_its_last_share_has_drained() {
    let mut app =
        App::updating(4, routed(json!({"steps": paused_at(&[75]), "scaleDownDelaySeconds": 0})));
    app.promote();
    app.rests_as("Healthy", &[("shop:2", 4)]);
    assert_eq!(app.sizes("shop:1"), [0, 4, 0]);
}

#[test]
fn a_wiped_route_is_repaired_at_once() {
    let mut app = App::updating(4, routed(json!({"steps": paused_at(&[50])})));
    let from_git = json!([{"name": "live", "port": 80, "weight": 100}, {"name": "next", "port": 80, "weight": 0}]);
    app.patch("TraefikService", "shop", &json!({"spec": {"weighted": {"services": from_git}}}));
    app.pass(0);
    assert_eq!(app.traffic("shop:2"), 50);
}

#[test]
fn an_abandoned_revision_holds_its_size_and_then_goes() {
    let mut app = App::updating(10, routed(json!({"steps": paused_at(&[50])})));
    app.deploy("shop:1");
    app.rests_as("Healthy", &[("shop:1", 10)]);
    assert_eq!(app.sizes("shop:2"), [0, 5, 0]);
}

#[test]
fn a_revision_keeps_its_pods_while_a_route_that_cannot_be_changed_still_reaches_it() {
    let mut app = App::updating(10, routed(json!({"steps": paused_at(&[30])})));
    app.refuse_writes("TraefikService", "shop", true);
    app.deploy("shop:3");
    app.pass(5 * MINUTE);
    assert_eq!((app.traffic("shop:2"), app.size("shop:2")), (30, 3));
    app.refuse_writes("TraefikService", "shop", false);
    app.rests_as("Paused", &[("shop:1", 10), ("shop:3", 3)]);
}

#[test]
fn a_scale_step_leaves_the_weight_alone() {
    let steps = json!([{"setWeight": 50}, {"setCanaryScale": {"weight": 100}}, {"pause": {}}, {"setCanaryScale": {"matchTrafficWeight": true}}, {"pause": {}}]);
    let mut app = App::updating(4, routed(json!({"steps": steps})));
    assert_eq!(
        (app.traffic("shop:2"), app.size("shop:2"), app.said("TrafficWeightUpdated")),
        (50, 4, 1)
    );
    app.promote();
    app.rests_as("Paused", &[("shop:1", 4), ("shop:2", 2)]);
}

#[test]
fn a_floor_of_pods_is_capped_at_the_replica_count() {
    for (replicas, pods) in [(1, 1), (10, 2)] {
        let mut app = App::updating(
            replicas,
            routed(json!({"minPodsPerReplicaSet": 2, "steps": paused_at(&[5])})),
        );
        app.rests_as("Paused", &[("shop:1", replicas.into()), ("shop:2", pods)]);
    }
}

#[test]
fn a_progress_threshold_lets_a_step_pass_with_fewer_pods() {
    let threshold = json!({"type": "Percent", "value": 60});
    let mut app = App::healthy(
        10,
        routed(json!({"replicaProgressThreshold": threshold, "steps": paused_at(&[50])})),
    );
    app.deploy("shop:2");
    app.limit("shop:2", Some(3));
    app.pass(MINUTE);
    assert_eq!((app.phase().as_str(), app.traffic("shop:2")), ("Paused", 50));
}

#[test]
fn a_rollback_within_the_window_skips_steps_but_never_the_capacity_check() {
    let mut app = App::updating(4, routed(json!({"steps": paused_at(&[50])})));
    app.promote();
    app.edit(json!({"rollbackWindow": {"revisions": 2}}));
    app.rests_as("Healthy", &[("shop:2", 4)]);
    app.limit("shop:1", Some(1));
    app.deploy("shop:1");
    app.pass(MINUTE);
    assert_eq!(app.traffic("shop:1"), 0);
    app.limit("shop:1", None);
    app.rests_as("Healthy", &[("shop:1", 4)]);
    assert_eq!(app.said("RolloutPaused"), 1);
}

#[test]
fn a_dynamic_stable_shrinks_only_after_the_drain_and_keeps_a_pod_for_traefik() {
    let mut app = App::updating(10, dynamic(&[60, 100]));
    app.rests_as("Paused", &[("shop:1", 4), ("shop:2", 6)]);
    app.promote();
    app.rests_as("Paused", &[("shop:1", 1), ("shop:2", 10)]);
    app.promote();
    app.rests_as("Healthy", &[("shop:2", 10)]);
}

#[test]
fn a_dynamic_stable_takes_traffic_back_as_its_pods_arrive() {
    type Way<'a> = (fn(&mut App), &'a str, &'a [(&'a str, u64)]);
    let ways: [Way; 3] = [
        (|app| app.command(json!({"abort": true})), "Degraded", &[("shop:1", 10)]),
        (|app| app.deploy("shop:1"), "Healthy", &[("shop:1", 10)]),
        (|app| app.deploy("shop:3"), "Paused", &[("shop:1", 1), ("shop:3", 9)]),
    ];
    for (way, phase, sizes) in ways {
        for delay in [json!(null), json!(20)] {
            let mut app = App::updating(10, dynamic(&[90]));
            app.edit(json!({"strategy": {"canary": {"abortScaleDownDelaySeconds": delay}}}));
            app.limit("shop:1", Some(4));
            way(&mut app);
            app.pass(30);
            assert_eq!(
                (app.traffic("shop:1"), app.size("shop:1"), app.size("shop:2") >= 6),
                (40, 10, true)
            );
            app.limit("shop:1", None);
            app.rests_as(phase, sizes);
        }
    }
}

#[test]
fn ping_pong_never_changes_a_selector_that_has_traffic() {
    let pair = json!({"stableService": null, "canaryService": null, "pingPong": {"pingService": "live", "pongService": "next"}});
    let mut app = App::healthy(2, routed(joined(pair, json!({"steps": [{"setWeight": 50}]}))));
    for (image, stable, weights) in
        [("shop:1", "ping", [100, 0]), ("shop:2", "pong", [0, 100]), ("shop:3", "ping", [100, 0])]
    {
        app.deploy(image);
        app.rests_as("Healthy", &[(image, 2)]);
        let services = app.get("TraefikService", "shop")["spec"]["weighted"]["services"].clone();
        assert_eq!(
            (
                &app.status()["canary"]["stablePingPong"],
                [0, 1].map(|at| services[at]["weight"].clone())
            ),
            (&json!(stable), weights.map(Value::from))
        );
    }
}

#[test]
fn header_routes_and_experiment_weights_come_with_pods_and_go_before_them() {
    let routing = json!({"traefik": null, "managedRoutes": [{"name": "beta"}], "istio": {"virtualService": {"name": "shop"}}});
    let header =
        json!({"name": "beta", "match": [{"headerName": "x-beta", "headerValue": {"exact": "1"}}]});
    let experiment = json!({"duration": "10m", "templates": [{"name": "trial", "specRef": "canary", "weight": 30}]});
    let steps = json!([{"setCanaryScale": {"replicas": 1}}, {"setHeaderRoute": header}, {"experiment": experiment}, {"setHeaderRoute": {"name": "beta"}}, {"pause": {}}]);
    let mut app = App::applied(2, routed(json!({"trafficRouting": routing, "steps": steps})));
    let route = json!([{"destination": {"host": "live"}, "weight": 100}, {"destination": {"host": "next"}, "weight": 0}]);
    app.patch(
        "VirtualService",
        "shop",
        &json!({"spec": {"http": [{"name": "main", "route": route}]}}),
    );
    app.pass(MINUTE);
    let plain = app.get("VirtualService", "shop")["spec"].clone();
    let weights = |app: &App| -> Vec<Value> {
        let rules = app.get("VirtualService", "shop")["spec"]["http"].clone();
        rules.as_array().unwrap().last().unwrap()["route"]
            .as_array()
            .unwrap()
            .iter()
            .map(|to| to["weight"].clone())
            .collect()
    };
    let containers = json!([{"name": "shop", "image": "shop:2", "ports": [{"containerPort": 80}]}]);
    app.edit(json!({"template": {"spec": {"containers": containers}}}));
    app.pass(3);
    assert!(app.get("VirtualService", "shop")["spec"].to_string().contains("x-beta"));
    assert_eq!(weights(&app), [100, 0, 0]);
    app.pass(MINUTE);
    assert_eq!(weights(&app), [70, 0, 30]);
    app.pass(10 * MINUTE);
    app.rests_as("Paused", &[("shop:1", 2), ("shop:2", 1)]);
    assert_eq!(app.get("VirtualService", "shop")["spec"], plain);
}

#[test]
fn a_crash_after_any_write_changes_nothing() {
    let steps = json!([{"setWeight": 30}, {"pause": {"duration": 60}}]);
    let automatic = blue_green(json!({"autoPromotionEnabled": true, "previewReplicaCount": 1}));
    for strategy in
        [routed(json!({"steps": steps})), json!({"canary": {"steps": steps}}), automatic]
    {
        let run = |crash_after: usize| {
            let mut app = App::applied(3, strategy.clone());
            app.restart_operator_after(crash_after);
            app.pass(MINUTE);
            app.deploy("shop:2");
            app.rests_as("Healthy", &[("shop:2", 3)]);
            (app.pods_started(&app.set_name("shop:2")), app.writes().len())
        };
        for crash_after in 1..=run(usize::MAX).1 {
            assert_eq!(run(crash_after).0, 3, "after write {crash_after}");
        }
    }
}

#[test]
fn a_first_revision_that_never_came_up_does_not_block_its_fix() {
    for strategy in [
        routed(json!({"steps": [{"setWeight": 50}]})),
        json!({"canary": {"stableService": "live"}}),
    ] {
        let mut app = App::applied(4, strategy);
        app.deploy("shop:1-crash");
        app.pass(MINUTE);
        app.deploy("shop:2");
        app.rests_as("Healthy", &[("shop:2", 4)]);
        assert_eq!(app.selects("live"), "shop:2");
    }
}

#[test]
fn a_new_revision_replaces_the_canary_even_while_the_stable_one_is_unhealthy() {
    for ready in [3, 0] {
        let mut app = App::updating(4, routed(json!({"steps": paused_at(&[50])})));
        app.limit("shop:1", Some(ready));
        app.deploy("shop:3");
        app.rests_as("Paused", &[("shop:1", 4), ("shop:3", 2)]);
        assert_eq!(app.traffic("shop:3"), 50);
    }
}

#[test]
fn a_step_down_waits_for_the_stable_pods_however_long_that_takes() {
    let mut app = App::updating(4, routed(json!({"steps": paused_at(&[75, 10])})));
    app.limit("shop:1", Some(1));
    app.promote();
    app.pass(5 * MINUTE);
    assert_eq!((app.traffic("shop:2"), app.size("shop:2")), (75, 3));
}

#[test]
fn a_step_may_set_several_things() {
    let steps = json!([{"setWeight": 25, "setCanaryScale": {"replicas": 3}, "pause": {}}, {"setCanaryScale": {}}, {"pause": {}}]);
    let mut app = App::updating(4, routed(json!({"steps": steps})));
    assert_eq!(
        (app.phase().as_str(), app.traffic("shop:2"), app.size("shop:2")),
        ("Paused", 25, 3)
    );
    app.promote();
    app.rests_as("Paused", &[("shop:1", 4), ("shop:2", 1)]);
}

#[test]
fn a_restart_never_takes_every_pod_of_the_canary() {
    let mut app = App::updating(10, routed(json!({"steps": paused_at(&[20])})));
    app.edit(json!({"restartAt": "2027-01-15T08:04:00Z"}));
    app.rests_as("Paused", &[("shop:1", 10), ("shop:2", 2)]);
    app.pass(HOUR);
    assert_eq!(
        (app.pods_started(&app.set_name("shop:2")), app.said("TrafficWeightUpdated")),
        (4, 1)
    );
}

fn istio_subsets() -> App {
    let mut app = App::default();
    app.apply(include_str!("../../../examples/rollouts/istio-subsets.yaml")).unwrap();
    app
}

#[test]
fn a_destination_rule_is_given_back_when_no_rollout_refers_to_it() {
    let mut app = istio_subsets();
    let written = app.get("DestinationRule", "shop")["spec"].clone();
    app.pass(MINUTE);
    let narrowed = app.get("DestinationRule", "shop")["spec"].clone();
    assert_ne!(narrowed, written);

    // The Rollout that it names is gone, and another still uses it.
    let annotations = json!({"argo-rollouts.argoproj.io/managed-by-rollouts": "gone"});
    app.patch("DestinationRule", "shop", &json!({"metadata": {"annotations": annotations}}));
    let writes = app.writes().len();
    app.pass(MINUTE);
    assert_eq!(app.writes().len(), writes);

    app.edit(json!({"strategy": {"canary": {"trafficRouting": null}}}));
    app.pass(MINUTE);
    let rule = app.get("DestinationRule", "shop");
    assert_eq!((&rule["spec"], &rule["metadata"]["annotations"]), (&written, &json!({})));
}

#[test]
fn names_of_http_routes_are_no_error_in_a_virtual_service_that_has_only_tls() {
    let mut app = istio_subsets();
    let route = app.get("VirtualService", "shop")["spec"]["http"][0]["route"].clone();
    let tls = json!([{"match": [{"sniHosts": ["shop"]}], "route": route}]);
    app.patch("VirtualService", "shop", &json!({"spec": {"http": null, "tls": tls}}));
    app.pass(MINUTE);
    app.deploy("shop:2");
    app.pass(MINUTE);
    assert_eq!(app.get("VirtualService", "shop")["spec"]["tls"][0]["route"][1]["weight"], 25);
}

#[test]
fn it_is_healthy_only_once_its_services_select_the_revision() {
    let mut app = App::applied(2, routed(json!({})));
    app.refuse_writes("Service", "next", true);
    app.pass(MINUTE);
    assert_eq!(app.message(), "waiting for traffic to be routed");
    app.refuse_writes("Service", "next", false);
    app.rests_as("Healthy", &[("shop:1", 2)]);
}

#[test]
fn the_pods_of_an_experiment_do_not_have_the_hash_of_a_revision() {
    let templates = ["stable", "canary"].map(|side| json!({"name": side, "specRef": side}));
    let steps = json!([{"setWeight": 50}, {"experiment": {"templates": templates}}]);
    let app = App::updating(2, routed(json!({"steps": steps})));
    let hashes: std::collections::BTreeSet<String> = (app.list("ReplicaSet").iter())
        .map(|set| {
            text(&set["spec"]["template"]["metadata"]["labels"]["rollouts-pod-template-hash"])
        })
        .collect();
    assert_eq!(hashes.len(), 4);
}
