use super::*;

fn spec(shop: &Shop) -> Value {
    ISTIO.route(shop)["spec"].clone()
}

fn to_primary() -> Value {
    json!([
        {"destination": {"host": "shop-primary"}, "weight": 100},
        {"destination": {"host": "shop-canary"}, "weight": 0},
    ])
}

#[test]
fn options_are_written_and_go_when_the_spec_drops_them() {
    let mut rule = json!({
        "match": [{"uri": {"prefix": "/api"}, "ignoreUriCase": true}],
        "rewrite": {"uri": "/"},
        "retries": {"attempts": 2, "perTryTimeout": "1s", "retryOn": "5xx"},
        "timeout": "5s",
        "corsPolicy": {"allowOrigins": [{"exact": "https://a.test"}]},
        "headers": {"request": {"add": {"x-a": "1"}}, "response": {"remove": ["server"]}},
    });
    let policy = json!({"tls": {"mode": "ISTIO_MUTUAL"}});
    let mut shop = ISTIO.applied(json!({"service": rule}));
    shop.edit(
        json!({"service": {"hosts": ["shop.test"], "gateways": ["edge"], "trafficPolicy": policy}}),
    );
    shop.until_phase("Initialized");
    assert_eq!(shop.condition("Accepted")["message"], "");
    rule["route"] = to_primary();
    assert_eq!(
        spec(&shop),
        json!({"hosts": ["shop.test", "shop"], "gateways": ["edge"], "http": [rule]})
    );
    for side in ["shop-primary", "shop-canary"] {
        assert_eq!(
            shop.get("DestinationRule", side)["spec"],
            json!({"host": side, "trafficPolicy": policy})
        );
    }

    shop.edit(json!({"service": null}));
    shop.edit(json!({"service": {"port": 80}}));
    shop.pass(0);
    assert_eq!(
        spec(&shop),
        json!({"hosts": ["shop"], "gateways": ["mesh"], "http": [{"route": to_primary()}]})
    );
    assert_eq!(shop.get("DestinationRule", "shop-canary")["spec"], json!({"host": "shop-canary"}));
}

#[test]
fn a_delegate_has_no_hosts_or_gateways() {
    let mut shop = ISTIO.initialized(json!({}));
    shop.edit(json!({"service": {"delegation": true}}));
    shop.pass(0);
    assert_eq!(spec(&shop), json!({"http": [{"route": to_primary()}]}));
}

#[test]
fn an_existing_service_keeps_its_hosts_and_the_order_of_its_other_rules() {
    let mut shop = ISTIO.applied(json!({}));
    let moved = json!({"match": [{"uri": {"exact": "/old"}}], "redirect": {"uri": "/"}});
    let destination = json!({"host": "shop.default.svc.cluster.local", "subset": "v1"});
    let own =
        json!({"match": [{"port": 80}], "timeout": "9s", "route": [{"destination": destination}]});
    let addressed = |http: Value| json!({"hosts": ["*"], "gateways": ["edge"], "http": http});
    ISTIO.change(&mut shop, json!({"spec": addressed(json!([moved, own]))}));
    shop.until_phase("Initialized");
    assert_eq!(spec(&shop), addressed(json!([moved, {"timeout": "9s", "route": to_primary()}])));
}

#[test]
fn the_audience_narrows_the_services_match_and_never_replaces_it() {
    let audience = json!({"queryParams": {"v": {"suffix": ".2"}}, "headers": {"X-B": {"prefix": "b"}}, "sourceLabels": {"app": "a"}});
    let mut changes = iterations(json!({"match": [audience]}));
    changes["service"] = json!({"match": [{"headers": {"x-a": {"exact": "a"}}}]});
    assert_eq!(
        spec(&ISTIO.at_share(changes, "shop:2", 100))["http"][0]["match"],
        json!([{
            "headers": {"x-a": {"exact": "a"}, "x-b": {"prefix": "b"}},
            "queryParams": {"v": {"regex": r".*\.2$"}},
            "sourceLabels": {"app": "a"},
        }])
    );
}

#[test]
fn somebody_elses_mirror_is_not_overwritten() {
    let mut shop = ISTIO.initialized(json!({}));
    let rule = json!({"route": to_primary(), "mirror": {"host": "audit"}});
    ISTIO.change(&mut shop, json!({"spec": {"http": [rule]}}));
    shop.edit(json!({"analysis": {"mirror": true}}));
    shop.pass(0);
    assert!(text(&shop.condition("Accepted")["message"]).contains("already mirrors"));
    assert_eq!(spec(&shop)["http"], json!([rule]));
}

#[test]
fn the_builtin_metrics_count_sidecars_and_waypoints() {
    let shop = ISTIO.at_share(json!({}), "shop:2", 20);
    let filter = r#"{reporter=~"destination|waypoint",destination_workload_namespace="default",destination_workload="shop"}"#;
    assert!(shop.queries().iter().all(|query| query.contains(filter)), "{:?}", shop.queries());
    // A sidecar records 0 for a request that the client's proxy has timed out.
    assert!(shop.queries()[0].contains(r#"response_code=~"5..|0""#));
}

#[test]
fn what_istio_would_reject_or_prune_is_refused() {
    for (service, words) in [
        (json!({"delegation": true, "hosts": ["a"]}), "spec.service.delegation allows no hosts"),
        (json!({"hosts": ["*"]}), "spec.service.hosts has \"*\""),
        (json!({"retries": {"retryOn": "5xx"}}), "spec.service.retries.attempts is 0"),
        (json!({"timeout": "0s"}), "spec.service.timeout is under 1ms"),
        (json!({"trafficPolicy": {"tsl": {}}}), "spec.service.trafficPolicy has \"tsl\""),
        (json!({"corsPolicy": {"origin": "a"}}), "spec.service.corsPolicy has \"origin\""),
    ] {
        ISTIO.refuses(json!({"service": service}), words);
    }
    let testing = |name: &str| json!({"match": [{"headers": {name: {"exact": "a"}}}]});
    ISTIO.refuses(
        json!({"service": testing("x-canary"), "analysis": insiders()}),
        "x-canary is also tested",
    );
    let sticky = json!({"sessionAffinity": {"cookieName": "a"}});
    ISTIO.refuses(
        json!({"service": testing("Cookie"), "analysis": sticky}),
        "that session affinity needs",
    );
}
