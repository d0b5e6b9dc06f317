//! What only some editors do.

use super::*;

fn http(site: &mut Site) -> &mut Value {
    &mut site.object("VirtualService")["spec"]["http"]
}

#[test]
fn istio_keeps_managed_routes_in_order_and_within_the_steered_route() {
    let mut site = Site::of("istio");
    let served = json!({"uri": {"prefix": "/shop"}, "withoutHeaders": {"x-bot": {}}});
    http(&mut site)[0]["match"] = json!([served]);
    let routes = [mirror("second", json!({"prefix": "/shop/cart"})), header("first")];
    site.apply(&Shift { routes: &routes[..1], ..at(10) });
    site.apply(&Shift { routes: &routes, ..at(25) });
    let list = http(&mut site).clone();
    assert_eq!(column(&list, "name"), json!(["first", "second", "primary"]));
    let beta = json!({"headers": {"x-beta": {"prefix": "first"}}});
    assert_eq!(list[0]["match"], json!([keeping(&beta, &served)]));
    assert_eq!(list[0]["route"], json!([{"destination": {"host": "shop-canary"}, "weight": 100}]));
    assert_eq!(list[1]["match"][0]["uri"], json!({"prefix": "/shop/cart"}));
    assert_eq!(list[1]["mirror"], json!({"host": "shop-canary"}));
    assert_eq!(list[1]["mirrorPercentage"], json!({"value": 40}));
    assert_eq!(column(&list[1]["route"], "weight"), json!([75, 25]));

    let check =
        |path| site.editors().check_route(&mirror("first", path), "step", &Budget::default());
    assert!(check(json!({"exact": "/else"})).unwrap_err().to_string().contains("no request"));
    assert!(check(json!({"regex": "/s.*"})).unwrap_err().to_string().contains("test of uri"));

    site.routing["managedRoutes"] = Value::Null;
    site.apply(&at(25));
    assert_eq!(column(http(&mut site), "name"), json!(["primary"]));
}

#[test]
fn istio_shares_what_other_subsets_and_experiments_leave() {
    let mut site = Site::of("istio-subsets");
    site.routing["istio"]["destinationRule"]["additionalSubsetNames"] = json!(["legacy"]);
    let legacy = json!({"destination": {"host": "shop", "subset": "legacy"}, "weight": 20});
    http(&mut site)[0]["route"].as_array_mut().unwrap().push(legacy);
    let extras = [Extra { service: "trial".into(), hash: "x".into(), weight: 5 }];
    site.apply(&Shift { extras: &extras, ..at(25) });
    assert_eq!(column(&http(&mut site)[0]["route"], "weight"), json!([50, 25, 20, 5]));
    site.apply(&at(100));
    assert_eq!(column(&http(&mut site)[0]["route"], "weight"), json!([0, 80, 20]));
}

#[test]
fn a_subset_is_narrowed_only_once_it_has_a_hash() {
    let mut site = Site::of("istio-subsets");
    site.apply(&Shift { canary_hash: None, ..at(0) });
    let rule = site.object("DestinationRule");
    let narrowed = json!({"app": "shop", "rollouts-pod-template-hash": "old"});
    assert_eq!(column(&rule["spec"]["subsets"], "labels"), json!([narrowed, {"app": "shop"}]));
    let manager = &rule["metadata"]["annotations"]["argo-rollouts.argoproj.io/managed-by-rollouts"];
    assert_eq!(manager, "shop");
}

#[test]
fn istio_steers_the_chosen_tls_and_tcp_routes_in_another_namespace() {
    let mut site = Site::of("istio");
    let route = json!([
        {"destination": {"host": "shop-stable.test.svc.cluster.local"}, "weight": 100},
        {"destination": {"host": "shop-canary.test"}},
    ]);
    let on = |test: Value| json!({"match": [test], "route": route});
    let service = site.object("VirtualService");
    service["metadata"]["namespace"] = json!("edge");
    service["spec"] = json!({
        "tls": [on(json!({"port": 443, "sniHosts": ["a"]})), on(json!({"port": 443, "sniHosts": ["b"]}))],
        "tcp": [on(json!({"port": 1})), on(json!({"port": 2}))],
    });
    site.routing["istio"] = json!({"virtualServices": [
        {"name": "shop.edge", "tlsRoutes": [{"port": 443, "sniHosts": ["b"]}]},
        {"name": "shop.edge", "tcpRoutes": [{"port": 1}]},
    ]});
    assert_eq!(site.editors().render(&at(25)).len(), 1);
    site.apply(&at(25));
    let spec = &site.object("VirtualService")["spec"];
    let canary = |protocol: &str| [0, 1].map(|i| spec[protocol][i]["route"][1]["weight"].as_u64());
    assert_eq!((canary("tls"), canary("tcp")), ([None, Some(25)], [Some(25), None]));
}

#[test]
fn nginx_gets_an_owned_ingress_with_the_asked_annotations() {
    let mut site = Site::of("nginx");
    site.object("Ingress")["metadata"]["annotations"] =
        json!({"kubernetes.io/ingress.class": "edge", "private": "yes"});
    site.routing["nginx"] = json!({
        "stableIngresses": ["shop"],
        "annotationPrefix": "p.io",
        "additionalIngressAnnotations": {"canary-by-header": "X-Beta"},
        "canaryIngressAnnotations": {"team": "a"},
    });
    site.apply(&at(25));
    let mut ingress = site.object("Ingress").clone();
    assert_eq!(ingress["metadata"]["name"], "shop-shop-canary");
    assert_eq!(ingress["metadata"]["ownerReferences"], json!([at(0).controller]));
    let backend = &ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"];
    assert_eq!(backend["service"]["name"], "shop-canary");
    let annotations = ingress["metadata"]["annotations"].as_object_mut().unwrap();
    annotations.remove("penstock.dev/managed-fields");
    let expected = json!({
        "kubernetes.io/ingress.class": "edge",
        "p.io/canary": "true",
        "p.io/canary-by-header": "X-Beta",
        "p.io/canary-weight": "25",
        "team": "a",
    });
    assert_eq!(json!(annotations), expected);

    site.routing["nginx"]["canaryIngressAnnotations"] = Value::Null;
    site.apply(&at(25));
    assert_eq!(site.object("Ingress")["metadata"]["annotations"]["team"], Value::Null);
}

#[test]
fn contour_splits_what_other_services_leave() {
    let mut site = Site::of("contour");
    let others = [
        json!({"name": "old", "weight": 30}),
        json!({"name": "tap", "mirror": true, "weight": 50}),
    ];
    let list = "/spec/routes/0/services";
    site.object("HTTPProxy").pointer_mut(list).unwrap().as_array_mut().unwrap().extend(others);
    site.apply(&at(25));
    let weights = column(site.object("HTTPProxy").pointer(list).unwrap(), "weight");
    assert_eq!(weights, json!([53, 17, 30, 50]));
}

#[test]
fn every_kind_of_gateway_route_is_found_by_name_list_or_label() {
    let labelled =
        json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["shop"]}]});
    for protocol in ["http", "grpc", "tcp", "tls"] {
        for (form, wire) in
            [("", json!("shop")), ("s", json!([{"name": "shop"}])), ("Selector", labelled.clone())]
        {
            let (mut site, kind) = (Site::of("gateway-api"), protocol.to_uppercase() + "Route");
            site.object("HTTPRoute")["kind"] = json!(kind);
            site.object(&kind)["metadata"]["labels"] = json!({"app": "shop"});
            site.routing["plugins"][GATEWAY] =
                json!({format!("{protocol}Route{form}"): wire, "configMap": "old"});
            site.apply(&at(25));
            let route = site.object(&kind);
            assert_eq!(
                column(&route["spec"]["rules"][0]["backendRefs"], "weight"),
                json!([75, 25])
            );
            let label = &route["metadata"]["labels"]["rollouts.argoproj.io/gatewayapi-canary"];
            assert_eq!(label, "in-progress");
            site.apply(&at(0));
            assert_eq!(site.object(&kind)["metadata"]["labels"], json!({"app": "shop"}));
        }
    }
}

#[test]
fn header_rules_do_not_pile_up_even_where_their_names_are_pruned() {
    let mut site = Site::of("gateway-api");
    let rules = |site: &mut Site| site.object("HTTPRoute")["spec"]["rules"].clone();
    let mut second = rules(&mut site)[0].clone();
    second["matches"] = json!([{"path": {"type": "Exact", "value": "/a"}}]);
    site.object("HTTPRoute")["spec"]["rules"].as_array_mut().unwrap().push(second);
    let routes = [header("first")];
    site.apply(&Shift { routes: &routes, ..at(25) });
    let written = rules(&mut site);
    assert_eq!(column(&written, "name"), json!([null, null, "first", "first-1"]));
    assert_eq!(column(&written[3]["backendRefs"], "name"), json!(["shop-canary"]));
    let test = json!({"name": "x-beta", "type": "RegularExpression", "value": "^first.*"});
    let path = json!({"type": "Exact", "value": "/a"});
    assert_eq!(written[3]["matches"], json!([{"path": path, "headers": [test]}]));

    for rule in site.object("HTTPRoute")["spec"]["rules"].as_array_mut().unwrap() {
        rule.as_object_mut().unwrap().remove("name");
    }
    let pruned = site.objects.clone();
    site.apply(&Shift { routes: &routes, ..at(25) });
    assert_eq!(site.objects, pruned);
    site.apply(&at(25));
    assert_eq!(items(&rules(&mut site)).len(), 2);
}

#[test]
fn a_rejection_counts_only_for_the_current_generation() {
    let mut site = Site::of("contour");
    let invalid =
        json!({"type": "Valid", "status": "False", "observedGeneration": 2, "message": "no"});
    site.object("HTTPProxy")["status"] = json!({"conditions": [invalid]});
    for (generation, rejected) in [(2, true), (3, false)] {
        site.object("HTTPProxy")["metadata"]["generation"] = json!(generation);
        assert_eq!(site.editors().rejection().is_some(), rejected);
    }
}
