use serde_json::{Value, json};

use crate::shop::*;

fn with_ports(ports: Value) -> Value {
    let proxy = json!({"name": "istio-proxy", "ports": [{"containerPort": 15090}]});
    json!({"spec": {"template": {"spec": {"containers": [{"name": "shop", "image": "shop:1", "ports": ports}, proxy]}}}})
}

fn ports(shop: &Shop, service: &str) -> Vec<String> {
    let ports = shop.get("Service", service)["spec"]["ports"].clone();
    ports
        .as_array()
        .unwrap()
        .iter()
        .map(|port| format!("{}:{}", text(&port["name"]), port["port"]))
        .collect()
}

#[test]
fn discovered_ports_reach_the_primarys_services_only_by_promotion() {
    let mut shop = Shop::applied(json!({"service": {"portDiscovery": true}}));
    let three = json!([{"containerPort": 8080}, {"containerPort": 9090, "name": "metrics"}, {"containerPort": 7000}]);
    shop.patch("Deployment", "shop", &with_ports(three));
    shop.until_phase("Initialized");
    shop.patch("Deployment", "shop", &with_ports(json!([{"containerPort": 8080}])));
    shop.until_share(10);
    assert_eq!(ports(&shop, "shop"), ["http:80", "metrics:9090", "tcp-shop-2:7000"]);
    assert_eq!(ports(&shop, "shop-canary"), ["http:80"]);
    shop.rests_as("Succeeded", "shop:1");
    assert_eq!(ports(&shop, "shop"), ["http:80"]);
}

#[test]
fn each_service_takes_its_shape_from_the_spec() {
    let service = json!({"portName": "grpc", "appProtocol": "h2c", "headless": true, "trafficDistribution": "PreferClose", "targetPort": "web"});
    let mut shop = Shop::initialized(json!({"service": service}));
    for name in ["shop", "shop-primary", "shop-canary"] {
        let spec = &shop.get("Service", name)["spec"];
        assert_eq!(
            spec["ports"],
            json!([{"name": "grpc", "port": 80, "protocol": "TCP", "targetPort": "web", "appProtocol": "h2c"}])
        );
        assert_eq!(
            (&spec["clusterIP"], &spec["trafficDistribution"]),
            (&json!("None"), &json!("PreferClose"))
        );
    }
    shop.edit(json!({"service": {"trafficDistribution": null}}));
    shop.rests_as("Initialized", "shop:1");
    assert!(shop.get("Service", "shop")["spec"]["trafficDistribution"].is_null());
}

#[test]
fn headless_is_remarked_on_where_it_comes_too_late() {
    let mut shop = Shop::initialized(json!({}));
    shop.edit(json!({"service": {"headless": true}}));
    shop.rests_as("Initialized", "shop:1");
    assert_eq!(shop.warned("spec.service.headless has no effect on Service shop.default"), 1);
}

#[test]
fn metadata_follows_the_spec_and_leaves_everybody_elses() {
    let metadata = |value: &str| json!({"labels": {"side": value}, "annotations": {"note": value, "shared": value}});
    let unmanaged = json!({"annotations": ["shared"]});
    let service = json!({"apex": metadata("a"), "primary": metadata("p"), "canary": metadata("c"), "unmanagedMetadata": unmanaged});
    let mut shop = Shop::initialized(json!({"service": service}));
    for (kind, name, value) in [
        ("Service", "shop", "a"),
        ("TraefikService", "shop", "a"),
        ("Service", "shop-primary", "p"),
        ("Service", "shop-canary", "c"),
    ] {
        let metadata = &shop.get(kind, name)["metadata"];
        assert_eq!(
            (&metadata["labels"]["side"], &metadata["annotations"]["note"]),
            (&json!(value), &json!(value))
        );
    }
    shop.patch(
        "Service",
        "shop",
        &json!({"metadata": {"annotations": {"theirs": "x", "shared": "x"}}}),
    );
    shop.edit(json!({"service": {"apex": {"annotations": {"note": null}}}}));
    shop.rests_as("Initialized", "shop:1");
    let annotations = &shop.get("Service", "shop")["metadata"]["annotations"];
    assert_eq!(
        ["note", "theirs", "shared"].map(|key| annotations[key].clone()),
        [json!(null), json!("x"), json!("x")]
    );
    assert!(shop.get("TraefikService", "shop")["metadata"]["annotations"]["note"].is_null());
}

#[test]
fn the_primary_is_reached_on_its_own_port_until_a_revision_that_moves_it_is_promoted() {
    let listening = |image: &str, port: u16| {
        let mut patch = running(image);
        patch["spec"]["template"]["spec"]["containers"][0]["ports"] =
            json!([{"containerPort": port}]);
        patch
    };
    let targets = |shop: &Shop| {
        ["shop", "shop-primary", "shop-canary"]
            .map(|name| shop.get("Service", name)["spec"]["ports"][0]["targetPort"].take())
    };
    let mut shop = Shop::applied(json!({}));
    shop.patch("Deployment", "shop", &listening("shop:1", 8080));
    shop.until_phase("Initialized");
    shop.patch("Deployment", "shop", &listening("shop:2", 9090));
    shop.edit(json!({"service": {"targetPort": 9090}}));
    shop.until_share(100);
    assert_eq!(targets(&shop), [8080, 8080, 9090]);
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(targets(&shop), [9090; 3]);
}
