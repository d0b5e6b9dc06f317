use super::*;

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
    ] {
        NGINX.refuses(iterations(json!({"match": matches})), words);
    }
}
