use super::*;

fn rules(shop: &Shop) -> Value {
    GATEWAY.route(shop)["spec"]["rules"].clone()
}

#[test]
fn options_are_written_and_go_when_the_spec_drops_them() {
    let mut shop = GATEWAY.initialized(json!({}));
    let (plain, service) = (
        GATEWAY.route(&shop)["spec"].clone(),
        shop.get("Canary", "shop")["spec"]["service"].clone(),
    );
    shop.edit(json!({"service": {
        "hosts": ["shop.test"],
        "match": [{"uri": {"exact": "/a"}, "method": {"exact": "GET"}, "headers": {"x-a": {"prefix": "1."}}}],
        "timeout": "10s",
        "backendTimeout": "2s",
        "headers": {"request": {"set": {"x-b": "1"}}},
        "rewrite": {"uri": "/b", "authority": "inner.test"},
        "mirror": [{"backendRef": {"name": "audit", "port": 80}}],
        "corsPolicy": {"allowOrigin": ["https://a.test"], "allowOrigins": [{"exact": "https://b.test"}], "maxAge": "1h"},
    }}));
    shop.pass(0);
    assert_eq!(shop.condition("Accepted")["message"], "");
    assert_eq!(GATEWAY.route(&shop)["spec"]["hostnames"], json!(["shop.test"]));
    assert_eq!(
        rules(&shop),
        json!([{
            "matches": [{
                "path": {"type": "Exact", "value": "/a"},
                "method": "GET",
                "headers": [{"name": "x-a", "type": "RegularExpression", "value": r"^1\..*"}],
            }],
            "timeouts": {"request": "10s", "backendRequest": "2s"},
            "filters": [
                {"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "x-b", "value": "1"}]}},
                {"type": "URLRewrite", "urlRewrite": {"hostname": "inner.test", "path": {"type": "ReplaceFullPath", "replaceFullPath": "/b"}}},
                {"type": "RequestMirror", "requestMirror": {"backendRef": {"group": "", "kind": "Service", "name": "audit", "port": 80}}},
                {"type": "CORS", "cors": {"allowOrigins": ["https://a.test", "https://b.test"], "maxAge": 3600}},
            ],
            "backendRefs": plain["rules"][0]["backendRefs"],
        }])
    );
    shop.edit(json!({"service": null}));
    shop.edit(json!({"service": service}));
    shop.pass(0);
    assert_eq!(GATEWAY.route(&shop)["spec"], plain);
}

#[test]
fn foreign_filters_outlast_mirroring_and_cookies_and_a_rules_name_stays_unique() {
    let mut shop = GATEWAY
        .applied(json!({"analysis": {"mirror": true, "sessionAffinity": {"cookieName": "a"}}}));
    let added = json!({"add": [{"name": "x-theirs", "value": "1"}]});
    let filters = json!([{"type": "ResponseHeaderModifier", "responseHeaderModifier": added}]);
    let own = json!({"name": "main", "filters": filters, "backendRefs": [{"name": "shop", "filters": filters}]});
    GATEWAY.change(&mut shop, json!({"spec": {"rules": [own]}}));
    shop.until_phase("Initialized");
    shop.deploy("shop:2");
    shop.rests_as("Succeeded", "shop:2");
    let rules = rules(&shop);
    assert_eq!([&rules[1]["filters"], &rules[1]["backendRefs"][0]["filters"]], [&filters; 2]);
    assert_eq!([&rules[0]["name"], &rules[1]["name"]], [&Value::Null, &json!("main")]);
    assert_eq!(rules[0]["filters"][0]["responseHeaderModifier"]["add"][1]["name"], "Set-Cookie");
}

#[test]
fn a_rule_that_replaces_its_prefix_has_one_match() {
    let alternatives = ["x-a", "x-b"].map(|name| json!({"headers": {name: {"exact": "1"}}}));
    let mut spec = iterations(json!({"match": alternatives}));
    spec["service"] = json!({"rewrite": {"uri": "/v2", "type": "ReplacePrefixMatch"}});
    assert_eq!(
        outline(&GATEWAY.at_share(spec, "shop:2", 100).rules("shop")),
        "x-a 100, x-b 100, 0"
    );
}

#[test]
fn a_complaint_that_clears_by_itself_is_not_a_rejection() {
    for (kind, reason) in [("ResolvedRefs", "BackendNotFound"), ("Accepted", "Pending")] {
        let mut shop = GATEWAY.at_share(json!({}), "shop:2", 10);
        let generation = &GATEWAY.route(&shop)["metadata"]["generation"];
        let condition = json!({"type": kind, "status": "False", "reason": reason, "observedGeneration": generation});
        GATEWAY.change(&mut shop, json!({"status": {"parents": [{"conditions": [condition]}]}}));
        shop.rests_as("Succeeded", "shop:2");
    }
}

#[test]
fn what_an_http_route_cannot_express_is_refused() {
    let by_prefix = json!({"uri": "/", "type": "ReplacePrefixMatch"});
    for (service, words) in [
        (json!({"gatewayRefs": null}), "spec.service.gatewayRefs is missing"),
        (
            json!({"gatewayRefs": [{"namespace": "a"}]}),
            "spec.service.gatewayRefs[0].name is missing",
        ),
        (json!({"match": [{"scheme": {"exact": "http"}}]}), "spec.service.match[0] has \"scheme\""),
        (
            json!({"match": [{"method": {"regex": "G.*"}}]}),
            "spec.service.match[0].method is not one",
        ),
        (json!({"match": [{"uri": {"exact": "/a"}}], "rewrite": by_prefix}), "uri is not a prefix"),
        (json!({"match": vec![json!({}); 65]}), "with 65 matches, more than it can hold"),
        (json!({"rewrite": {"type": "Other"}}), "spec.service.rewrite.type is \"Other\""),
        (
            json!({"mirror": [{"backendRef": "a"}]}),
            "spec.service.mirror[0].backendRef is not a map",
        ),
        (json!({"corsPolicy": {"allowOrigins": [{"regex": ".*"}]}}), "allowOrigins has \"regex\""),
    ] {
        GATEWAY.refuses(json!({"service": service}), words);
    }
}
