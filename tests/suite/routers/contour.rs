use super::*;

fn routes(shop: &Shop) -> Value {
    CONTOUR.route(shop)["spec"]["routes"].clone()
}

#[test]
fn options_are_written_and_go_when_the_spec_drops_them() {
    let retries = json!({"attempts": 3, "perTryTimeout": "1.5s", "retryOn": "5xx, reset"});
    let service =
        json!({"match": [{"uri": {"prefix": "/api"}}], "timeout": "15s", "retries": retries});
    let mut shop = CONTOUR.initialized(json!({"service": service}));
    let service = |name: &str, weight: u32| {
        let host = format!("{name}.default.svc.cluster.local:80");
        let linkerd = json!({"name": "l5d-dst-override", "value": host});
        json!({"name": name, "port": 80, "weight": weight, "requestHeadersPolicy": {"set": [linkerd]}})
    };
    let services = json!([service("shop-primary", 100), service("shop-canary", 0)]);
    assert_eq!(
        routes(&shop),
        json!([{
            "conditions": [{"prefix": "/api"}],
            "timeoutPolicy": {"response": "15s", "idle": "5m"},
            "retryPolicy": {"count": 3, "perTryTimeout": "1500ms", "retryOn": ["5xx", "reset"]},
            "services": services,
        }])
    );
    shop.edit(json!({"service": {"match": null, "timeout": null, "retries": null}}));
    shop.pass(0);
    assert_eq!(routes(&shop), json!([{"services": services}]));
}

/// Included under `/api`, a route with the prefix `/` would serve only `/api/`.
#[test]
fn a_route_has_the_prefix_of_all_paths_only_if_its_author_gave_it() {
    for conditions in [Value::Null, json!([{"prefix": "/"}])] {
        let mut shop = CONTOUR.applied(json!({}));
        let own = json!({"conditions": conditions, "services": [{"name": "shop", "port": 80}]});
        CONTOUR.change(&mut shop, json!({"spec": {"routes": [own]}}));
        shop.rests_as("Initialized", "shop:1");
        assert_eq!(
            (&routes(&shop)[0]["conditions"], &routes(&shop)[1]),
            (&conditions, &Value::Null)
        );
    }
}

#[test]
fn an_existing_proxy_keeps_what_the_canary_does_not_specify() {
    let mut shop = CONTOUR.applied(iterations(insiders()));
    let other =
        json!({"conditions": [{"prefix": "/blog"}], "services": [{"name": "blog", "port": 80}]});
    let mirror = json!({"name": "audit", "port": 80, "mirror": true});
    let own = json!({
        "enableWebsockets": true,
        "timeoutPolicy": {"response": "1h"},
        "services": [{"name": "shop", "port": 80, "protocol": "h2c"}, mirror],
    });
    let spec = json!({"virtualhost": {"fqdn": "shop.test"}, "ingressClassName": "inner", "routes": [other, own]});
    CONTOUR.change(&mut shop, json!({"spec": spec}));
    shop.until_phase("Initialized");
    shop.deploy("shop:2");
    shop.until_share(100);
    let live = CONTOUR.route(&shop)["spec"].clone();
    assert_eq!([&live["virtualhost"]["fqdn"], &live["ingressClassName"]], ["shop.test", "inner"]);
    assert_eq!(live["routes"][0], other);
    for route in [&live["routes"][1], &live["routes"][2]] {
        assert_eq!(
            [&route["timeoutPolicy"]["response"], &route["services"][0]["protocol"]],
            ["1h", "h2c"]
        );
        let last = route["services"].as_array().unwrap().last().unwrap();
        assert_eq!((&route["enableWebsockets"], last), (&json!(true), &mirror));
    }
}

#[test]
fn each_alternative_is_a_route_and_tests_keep_their_meaning() {
    let matches = json!([
        {"headers": {"User-Agent": {"prefix": "App/1.0"}, "x-team": {"suffix": "(qa)"}}},
        {"headers": {"x-a": {"regex": "a|b"}, "x-b": {"exact": ""}}, "queryParams": {"beta": {"exact": "1"}}},
    ]);
    let routes = routes(&CONTOUR.at_share(iterations(json!({"match": matches})), "shop:2", 100));
    let header = |name: &str, regex: &str| json!({"header": {"name": name, "regex": regex}});
    let beta = json!({"queryParameter": {"name": "beta", "exact": "1"}});
    assert_eq!(
        [0, 1, 2].map(|index| routes[index]["conditions"].clone()),
        [
            json!([header("user-agent", r"^App/1\.0.*"), header("x-team", r".*\(qa\)$")]),
            json!([header("x-a", "a|b"), header("x-b", "^$"), beta]),
            Value::Null,
        ]
    );
}

#[test]
fn an_orphan_is_not_rejected() {
    let mut shop = CONTOUR.at_share(json!({}), "shop:2", 10);
    let condition = json!({
        "type": "Valid", "status": "False", "errors": [{"type": "Orphaned"}],
        "observedGeneration": CONTOUR.route(&shop)["metadata"]["generation"],
    });
    CONTOUR.change(&mut shop, json!({"status": {"conditions": [condition]}}));
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn the_builtin_metrics_name_the_canarys_cluster() {
    let shop = CONTOUR.at_share(json!({}), "shop:2", 20);
    assert!(
        shop.queries()[0]
            .contains(r#"envoy_cluster_upstream_rq{envoy_cluster_name="default_shop-canary_80"}"#)
    );
}

#[test]
fn what_contour_cannot_express_is_refused() {
    for (service, words) in [
        (json!({"match": [{"method": {"exact": "GET"}}]}), "spec.service.match[0] has \"method\""),
        (json!({"match": [{"uri": {"suffix": ".js"}}]}), "spec.service.match[0].uri cannot be"),
        (json!({"match": [{"uri": {"prefix": 1}}]}), "spec.service.match[0].uri is not one test"),
        (json!({"match": [{"headers": []}]}), "spec.service.match[0].headers is not a map"),
        (json!({"retries": {"retryOn": "503"}}), "spec.service.retries.retryOn has \"503\""),
        (json!({"timeout": "soon"}), "spec.service.timeout is \"soon\""),
    ] {
        CONTOUR.refuses(json!({"service": service}), words);
    }
    let from_pods = iterations(json!({"match": [{"sourceLabels": {"app": "a"}}]}));
    CONTOUR.refuses(from_pods, "spec.analysis.match[0].sourceLabels needs a mesh");
}
