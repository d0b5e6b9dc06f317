use super::*;
use crate::rollout::{App, Manifests, paused_at};

const PREFIX: &str = "nginx.ingress.kubernetes.io/";

/// The annotations that NGINX reads, less their prefix.
fn settings(shop: &Shop) -> Value {
    let route = NGINX.route(shop);
    let annotations = route["metadata"]["annotations"].as_object().unwrap().iter();
    annotations
        .filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, value.clone())))
        .collect()
}

#[test]
fn the_copy_follows_the_users_ingress_which_is_never_written() {
    let mut shop = NGINX.initialized(json!({}));
    let rule = |paths: &[Value]| json!({"host": "shop.test", "http": {"paths": paths}});
    let paths = [ingress_path("/", "shop"), ingress_path("/blog", "blog")];
    let spec = json!({"ingressClassName": "nginx", "rules": [rule(&paths), {"host": "bare.test"}]});
    let metadata = |value: Value| {
        json!({
            "annotations": {format!("{PREFIX}ssl-redirect"): value},
            "labels": {"kustomize.toolkit.fluxcd.io/name": "apps", "tier": "front"},
        })
    };
    shop.patch("Ingress", "front", &json!({"metadata": metadata(json!("false")), "spec": spec}));
    shop.pass(0);
    let copy = NGINX.route(&shop);
    assert_eq!(
        copy["spec"],
        json!({"ingressClassName": "nginx", "rules": [rule(&[ingress_path("/", "shop-canary")])]})
    );
    assert_eq!(copy["metadata"]["labels"], json!({"tier": "front"}));
    assert_eq!(settings(&shop)["ssl-redirect"], "false");

    shop.patch("Ingress", "front", &json!({"metadata": metadata(Value::Null)}));
    NGINX.change(
        &mut shop,
        json!({"metadata": {"annotations": {format!("{PREFIX}canary-weight-total"): "1"}}}),
    );
    assert_eq!(settings(&shop), json!({"canary": "true", "canary-weight": "0"}));
    assert_eq!(shop.writes_to("Ingress", "front"), 0);
}

#[test]
fn an_ab_test_takes_a_header_and_a_cookie() {
    let matches = json!([{"headers": {"x-app": {"prefix": "2.0"}}}, {"headers": {"cookie": {"exact": "beta"}}}]);
    assert_eq!(
        settings(&NGINX.at_share(iterations(json!({"match": matches})), "shop:2", 100)),
        json!({
            "canary": "true",
            "canary-weight": "0",
            "canary-by-cookie": "beta",
            "canary-by-header": "x-app",
            "canary-by-header-pattern": r"^2\.0.*",
        })
    );
}

#[test]
fn a_value_that_nginx_would_blank_is_written_as_a_pattern() {
    let matches = json!([{"headers": {"x-user": {"exact": "a@b.c;d,e"}}}]);
    let shop = NGINX.at_share(iterations(json!({"match": matches})), "shop:2", 100);
    assert_eq!(settings(&shop)["canary-by-header-pattern"], r"^a\x40b\.c\x3bd\x2ce$");
    assert_eq!(settings(&shop)["canary-by-header-value"], Value::Null);
}

#[test]
fn clients_that_affinity_has_pinned_leave_with_a_rollback() {
    let sticky = json!({"metadata": {"annotations": {format!("{PREFIX}affinity"): "cookie"}}});
    let mut shop = NGINX.initialized(json!({}));
    shop.patch("Ingress", "front", &sticky);
    shop.deploy("shop:2");
    shop.until_share(10);
    assert_eq!(settings(&shop)["affinity-canary-behavior"], Value::Null);
    shop.abort();
    assert_eq!(shop.canary_share(), 0);

    let mut app = App::at_forty("nginx");
    app.patch("Ingress", "route-a", &sticky);
    app.say("abort");
    app.pass(0);
    assert_eq!(app.traffic("shop:2"), 0);
}

#[test]
fn a_rollouts_total_under_100_keeps_its_proportion() {
    let routing = json!({"nginx": {"stableIngress": "route-a"}, "maxTrafficWeight": 10});
    let canary =
        json!({"trafficRouting": routing, "dynamicStableScale": true, "steps": paused_at(&[9])});
    let mut app = App::of(Manifests::stepped("nginx"));
    app.edit(json!({"replicas": 10, "strategy": {"canary": canary}}));
    app.release("shop:2");
    assert_eq!((app.traffic("shop:2"), app.size("shop:1")), (90, 1));
}

#[test]
fn the_builtin_metrics_count_the_canarys_requests_on_the_users_ingress() {
    let shop = NGINX.at_share(json!({}), "shop:2", 20);
    assert!(shop.queries()[0].contains(r#"{namespace="default",ingress="front",canary!=""}"#));
}

#[test]
fn what_nginx_cannot_express_is_refused() {
    NGINX.refuses(json!({"ingressRef": null}), "spec.ingressRef.name is missing");
    NGINX.refuses(
        json!({"ingressRef": {"name": "gone"}}),
        "Ingress gone.default, which does not exist",
    );
    NGINX.refuses(json!({"service": {"name": "other"}}), "which has no backend other");
    let one = json!({"exact": "1"});
    for (matches, words) in [
        (json!([{"headers": {"a": one, "b": one}}]), "match[0] is not a test of one header"),
        (json!([{"queryParams": {"a": one}}]), "match[0] is not a test of one header"),
        (
            json!([{"headers": {"a": one}}, {"headers": {"b": one}}]),
            "match[1] tests a second header",
        ),
        (json!([{"headers": {"cookie": {"regex": "a"}}}]), "match[0] tests the text of a cookie"),
        (json!([{"headers": {"a": {"regex": "b{1,2}"}}}]), "which NGINX would ignore"),
        (json!([{"headers": {"cookie": {"exact": "a@b"}}}]), "which NGINX would ignore"),
    ] {
        NGINX.refuses(iterations(json!({"match": matches})), words);
    }
}
