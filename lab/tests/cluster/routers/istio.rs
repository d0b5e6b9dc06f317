use super::*;

const VIRTUAL_SERVICE: Kind = Kind("networking.istio.io/v1", "VirtualService");
const DESTINATION_RULE: Kind = Kind("networking.istio.io/v1", "DestinationRule");

#[tokio::test]
async fn istio_releases_with_every_feature() {
    let shop = Shop::new("istio").await;
    let policy = json!({"tls": {"mode": "ISTIO_MUTUAL"}, "outlierDetection": {"interval": "1m"}});
    let service = json!({"provider": "istio", "service": {
        "hosts": ["shop.test"],
        "gateways": ["edge", "mesh"],
        "match": [{"uri": {"prefix": "/api"}, "method": {"exact": "GET"}, "ignoreUriCase": true}],
        "rewrite": {"uri": "/", "authority": "inner.test"},
        "retries": {"attempts": 2, "perTryTimeout": "1s", "retryOn": "5xx"},
        "timeout": "1m30s",
        "corsPolicy": {"allowOrigin": ["a.test"], "allowCredentials": false, "maxAge": "24h"},
        "headers": header_changes(),
        "trafficPolicy": policy,
    }});
    let changes = [service, mirrored_sticky_audience()];
    let specs = release_and_roll_back(&shop, &changes, VIRTUAL_SERVICE, "shop").await;
    assert_eq!(with_canary(&specs), [false, true, true, true, false, true, false]);
    assert_eq!(shop.get(DESTINATION_RULE, "shop-canary").await["spec"]["trafficPolicy"], policy);
}

#[tokio::test]
async fn istio_releases_through_a_delegate() {
    let shop = Shop::new("delegate").await;
    let changes = [json!({"provider": "istio", "service": {"delegation": true}})];
    let specs = release_and_roll_back(&shop, &changes, VIRTUAL_SERVICE, "shop").await;
    assert_eq!(with_canary(&specs), [false, true, true, false, true, false]);
    assert!(specs.iter().all(|spec| spec["hosts"].is_null()));
}
