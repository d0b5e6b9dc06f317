//! An ALB, for both kinds. Invariant 11 holds each write to what the load balancer can follow.

use std::time::Duration;

use penstock::sim::Sim;

use super::*;
use crate::rollout::{App, MINUTE};

const ACTION: &str = "alb.ingress.kubernetes.io/actions.shop";
const RECORD: &str = "rollouts.argoproj.io/managed-alb-annotations";

fn example(path: &str) -> String {
    std::fs::read_to_string(format!("{}/examples/{path}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn annotated(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

/// A Canary for an application that the ALB serves already.
fn shop(spec: Value, annotations: Value) -> Shop {
    let reference =
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "name": "shop"});
    let mut shop = Shop::applied(json!({"provider": "alb", "ingressRef": reference}));
    let service = json!({"selector": {"app": "shop"}, "ports": [{"name": "http", "port": 80}]});
    shop.patch("Service", "shop", &json!({"spec": service}));
    shop.apply(&example("alb/ingress")).unwrap();
    let action = json!({"type": "forward", "forwardConfig": {"targetGroups": [{"serviceName": "shop", "servicePort": 80}]}});
    shop.patch("Ingress", "shop", &annotated(json!({ACTION: action.to_string()})));
    shop.patch("Ingress", "shop", &annotated(annotations));
    shop.edit(spec);
    shop
}

fn initialized(spec: Value) -> Shop {
    let mut shop = shop(spec, json!({}));
    shop.until_phase("Initialized");
    shop
}

#[test]
fn a_canary_takes_the_action_over_releases_through_it_and_hands_it_back() {
    let mut shop = initialized(json!({}));
    assert_eq!(routes_of_release(&mut shop, "shop:2", "Succeeded"), ["0", "10", "20", "30", "0"]);
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(shop.get("Deployment", "shop-primary")["spec"]["minReadySeconds"], 60);
    assert_eq!(routes_of_release(&mut shop, "shop:fail", "Failed"), ["0", "10", "0"]);
    shop.rests_as("Failed", "shop:2");
    shop.deploy("shop:3");
    shop.until_share(20);
    shop.delete("Canary", "shop");
    shop.pass(HOUR);
    assert_eq!(shop.rules_of_route("shop")[0].backends, [("shop".to_owned(), 100)]);
    assert_eq!(shop.get("Ingress", "shop")["metadata"]["ownerReferences"], Value::Null);
}

#[test]
fn a_canary_goes_blue_green_and_repairs_its_action() {
    let mut shop = initialized(iterations(json!({})));
    assert_eq!(routes_of_release(&mut shop, "shop:2", "Succeeded"), ["0", "100", "0"]);
    shop.rests_as("Succeeded", "shop:2");
    let rules = shop.rules("shop");
    shop.patch("Ingress", "shop", &annotated(json!({ACTION: null})));
    shop.pass(0);
    assert_eq!(shop.rules("shop"), rules);
}

#[test]
fn a_canary_that_would_break_the_load_balancer_is_refused() {
    let setting =
        |name: &str, value: &str| json!({format!("alb.ingress.kubernetes.io/{name}"): value});
    for (spec, annotations, words) in [
        (json!({}), setting("target-type", "instance"), "target-type to ip"),
        (
            json!({}),
            setting("target-group-attributes", "stickiness.enabled=true"),
            "has stickiness",
        ),
        (json!({}), setting("actions.shop", r#"{"type":"redirect"}"#), "does not just forward"),
        (json!({"service": {"name": "web"}}), json!({}), "the port name use-annotation"),
        (json!({"revertOnDeletion": false}), json!({}), "revertOnDeletion is false"),
        (
            json!({"service": {"ports": [{"port": 81, "portName": "b"}]}}),
            json!({}),
            "splits one port",
        ),
    ] {
        let mut shop = shop(spec, annotations);
        shop.pass(HOUR);
        let message = text(&shop.condition("Accepted")["message"]);
        assert!(message.contains(words), "{message}");
        assert_eq!(shop.writes_to("Ingress", "shop"), 0);
    }
}

fn app(canary: Value) -> App {
    let mut app = App::default();
    app.apply(&example("rollouts/alb")).unwrap();
    app.edit(json!({"strategy": {"canary": canary}}));
    app.pass(2 * MINUTE);
    app
}

fn annotation(app: &App, ingress: &str, key: &str) -> String {
    app.get("Ingress", ingress)["metadata"]["annotations"][key]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

fn header_step(value: Value) -> Value {
    let route = json!({"name": "beta", "match": [{"headerName": "x-beta", "headerValue": value}]});
    let steps =
        json!([{"setCanaryScale": {"replicas": 1}}, {"setHeaderRoute": route}, {"pause": {}}]);
    json!({"trafficRouting": {"managedRoutes": [{"name": "beta"}]}, "steps": steps})
}

#[test]
fn each_ingress_of_a_rollout_has_argos_action_and_is_repaired() {
    let options = json!({"ingress": null, "ingresses": ["shop", "second"], "stickinessConfig": {"enabled": true, "durationSeconds": 60}});
    let mut app = app(json!({"trafficRouting": {"alb": options}}));
    let spec = app.get("Ingress", "shop")["spec"].take();
    app.patch("Ingress", "second", &json!({"spec": spec}));
    app.pass(2 * MINUTE);
    app.deploy("shop:2");
    app.pass(5 * MINUTE);
    app.patch("Ingress", "second", &annotated(json!({ACTION: null})));
    app.pass(0);
    let action = concat!(
        r#"{"Type":"forward","ForwardConfig":{"TargetGroups":[{"ServiceName":"shop-canary","ServicePort":"80","Weight":25},"#,
        r#"{"ServiceName":"shop-stable","ServicePort":"80","Weight":75}],"TargetGroupStickinessConfig":{"Enabled":true,"DurationSeconds":60}}}"#
    );
    for name in ["shop", "second"] {
        assert_eq!(annotation(&app, name, ACTION), action);
        assert_eq!(annotation(&app, name, RECORD), json!({"shop": [ACTION]}).to_string());
    }
}

#[test]
fn a_rollout_waits_for_the_canarys_targets_and_aborts_at_once() {
    let mut app = app(json!({}));
    app.deploy("shop:2");
    app.pass(50);
    assert_eq!(app.traffic("shop:2"), 0);
    assert!(
        app.status()["waitingFor"].to_string().contains("register the pods of Service shop-canary")
    );
    app.pass(MINUTE);
    assert_eq!(app.traffic("shop:2"), 25);
    app.say("abort");
    app.pass(0);
    assert_eq!(app.traffic("shop:2"), 0);
}

#[test]
fn a_header_route_takes_only_the_applications_paths_and_leaves_nothing_behind() {
    let mut app = app(header_step(json!({"exact": "yes"})));
    let mut spec = app.get("Ingress", "shop")["spec"].take();
    spec["rules"][0]["http"]["paths"]
        .as_array_mut()
        .unwrap()
        .insert(0, ingress_path("/blog", "blog"));
    app.patch("Ingress", "shop", &json!({"spec": spec}));
    app.deploy("shop:2");
    app.pass(5 * MINUTE);
    let paths = app.get("Ingress", "shop")["spec"]["rules"][0]["http"]["paths"].take();
    let outline = paths
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", text(&it["path"]), text(&it["backend"]["service"]["name"])));
    assert_eq!(Vec::from_iter(outline), ["/blog blog", "/ beta", "/ shop"]);
    let condition = r#"[{"field":"http-header","httpHeaderConfig":{"httpHeaderName":"x-beta","values":["yes"]}}]"#;
    assert_eq!(annotation(&app, "shop", "alb.ingress.kubernetes.io/conditions.beta"), condition);
    app.delete("Rollout", "shop");
    app.pass(HOUR);
    let ingress = app.get("Ingress", "shop");
    assert_eq!(ingress["spec"], spec);
    assert_eq!(ingress["metadata"]["annotations"].as_object().unwrap().len(), 2, "{ingress:#}");
    assert_eq!(app.rules_of_route("shop")[0].backends, [("shop-stable".to_owned(), 100)]);
}

#[test]
fn a_rollout_that_would_break_the_load_balancer_is_refused() {
    let alb = |options: Value| json!({"trafficRouting": {"alb": options}});
    let templates =
        ["a", "b", "c", "d"].map(|name| json!({"name": name, "specRef": "canary", "weight": 1}));
    for (canary, words) in [
        (alb(json!({"ingresses": ["shop"]})), "either ingress or ingresses"),
        (
            alb(json!({"servicePort": 81})),
            "servicePort is 81, which Service shop-stable.default lacks",
        ),
        (alb(json!({"rootService": "other"})), "has no rules using service other backend"),
        (alb(json!({"stickinessConfig": {"enabled": true}})), "use 1 to 604800"),
        (json!({"trafficRouting": {"maxTrafficWeight": 1000}}), "use at most 999"),
        (header_step(json!({"prefix": "y"})), "ALB supports 'exact' value only"),
        (
            json!({"steps": [{"experiment": {"templates": templates}}]}),
            "ALB cannot weight 4 backends",
        ),
    ] {
        let app = app(canary);
        assert!(app.message().contains(words), "{}", app.message());
    }
}

#[test]
fn with_ping_pong_a_router_beside_the_alb_keeps_the_fixed_services() {
    let istio = json!({"virtualService": {"name": "mesh"}});
    let mut app = app(
        json!({"pingPong": {"pingService": "ping", "pongService": "pong"}, "trafficRouting": {"istio": istio}}),
    );
    for name in ["ping", "pong"] {
        app.patch(
            "Service",
            name,
            &json!({"spec": {"selector": {"app": "shop"}, "ports": [{"port": 80}]}}),
        );
    }
    let route = [("shop-stable", 100), ("shop-canary", 0)]
        .map(|(host, weight)| json!({"destination": {"host": host}, "weight": weight}));
    app.patch("VirtualService", "mesh", &json!({"spec": {"http": [{"route": route}]}}));
    app.pass(2 * MINUTE);
    for (image, stable) in [("shop:2", "pong"), ("shop:3", "ping")] {
        app.deploy(image);
        app.pass(5 * MINUTE);
        assert_eq!(
            (outline(&app.rules_of_route("mesh")).as_str(), app.selects("shop-canary")),
            ("25", image.to_owned())
        );
        app.say("promote");
        app.rests_as("Healthy", &[(image, 4)]);
        assert_eq!(app.rules_of_route("shop")[0].backends[1], (stable.to_owned(), 100));
        assert_eq!(
            (outline(&app.rules_of_route("mesh")).as_str(), app.selects("shop-stable")),
            ("0", image.to_owned())
        );
    }
}

#[test]
fn a_rollout_that_is_deleted_on_pong_gives_ping_the_traffic_once_it_is_registered() {
    let mut app = app(json!({"pingPong": {"pingService": "ping", "pongService": "pong"}}));
    let service = json!({"spec": {"selector": {"app": "shop"}, "ports": [{"port": 80}]}});
    ["ping", "pong"].iter().for_each(|name| app.patch("Service", name, &service));
    app.pass(2 * MINUTE);
    app.deploy("shop:2");
    app.pass(5 * MINUTE);
    app.say("promote");
    app.rests_as("Healthy", &[("shop:2", 4)]);
    let weights = |app: &App| app.rules_of_route("shop")[0].backends.clone();
    assert_eq!(weights(&app), [("ping".to_owned(), 0), ("pong".to_owned(), 100)]);

    let before = app.writes().len();
    app.delete("Rollout", "shop");
    app.pass(5 * MINUTE);
    assert!(app.rollout().is_null());
    assert_eq!(weights(&app), [("ping".to_owned(), 100)]);
    let routes = app.writes()[before..].iter().filter(|write| write.kind == "Ingress");
    assert_eq!(routes.count(), 1, "ping never leaves the action");
}

#[test]
fn a_promoted_revision_keeps_its_traffic_when_it_loses_a_pod_before_the_stable_service_is_repointed()
 {
    let mut app = app(json!({"steps": []}));
    app.deploy("shop:2");
    let is_promoted = |sim: &Sim| {
        sim.get("Rollout", "shop")["status"]["canary"]["weights"]["canary"]["weight"] == 100
    };
    assert!(app.run_until(Duration::from_secs(600), is_promoted).unwrap());
    app.pass(5);
    app.limit("shop:2", Some(3));
    for _ in 0..30 {
        app.pass(10);
        assert_eq!(app.traffic("example.com/shop:v1"), 0);
    }
}

#[test]
fn pods_count_only_once_they_are_registered_and_an_experiment_needs_no_node_port() {
    let templates = json!([{"name": "new", "specRef": "canary", "weight": 10}]);
    let mut app = app(json!({"steps": [{"experiment": {"templates": templates}}]}));
    app.edit(json!({"template": {"metadata": {"labels": {"version": "2"}}}}));
    app.pass(5 * MINUTE);
    let waits = app.list("ReplicaSet").into_iter().map(|it| it["spec"]["minReadySeconds"].clone());
    assert_eq!(Vec::from_iter(waits), [60; 3]);
    let name = text(&app.list("Experiment")[0]["status"]["templateStatuses"][0]["serviceName"]);
    assert_eq!(
        app.get("Service", &name)["metadata"]["annotations"]["alb.ingress.kubernetes.io/target-type"],
        "ip"
    );
}

#[test]
fn a_rollout_that_is_deleted_at_rest_leaves_an_action_with_the_stable_service_alone() {
    let mut app = app(json!({}));
    app.delete("Rollout", "shop");
    app.pass(MINUTE);
    assert_eq!(
        (app.rollout(), &app.rules_of_route("shop")[0].backends[..]),
        (Value::Null, &[("shop-stable".to_owned(), 100)][..])
    );
}

#[test]
fn a_main_service_that_the_action_names_is_created_at_once() {
    let mut shop = shop(json!({}), json!({}));
    shop.delete("Service", "shop");
    shop.pass(10);
    assert_eq!(shop.get("Service", "shop")["spec"]["selector"], json!({"app": "shop-primary"}));
}
