use penstock_lab::kit::Load;

use super::*;

/// A shop on the lab's Gateway, held at its last step until `/confirm-promotion` says yes.
async fn behind_traefik(test: &str, changes: Value) -> Shop {
    let shop = Shop::new(test).await;
    let service = json!({"hosts": [shop.host()], "gatewayRefs": [{"name": "traefik", "namespace": "default"}]});
    let attached = json!({"provider": "gatewayapi:v1", "service": service});
    shop.hooks.answer("/confirm-promotion", Answer::status(403));
    shop.apply(&graceful_pods()).await;
    shop.apply(&canary("shop", &[attached, shop.with_hooks(&["confirm-promotion"]), changes]))
        .await;
    shop.rests_as("Initialized").await;
    shop
}

async fn promote(shop: &Shop) {
    shop.hooks.answer("/confirm-promotion", Answer::status(200));
    shop.rests_as("Succeeded").await;
}

/// Traefik follows a route up to two seconds late.
async fn until_all_from(shop: &Shop, load: &Load, image: &str) {
    shop.wait_for(image, async || load.next(50).await.served_by(image) == 50).await;
}

#[tokio::test]
async fn gateway_api_promotes_and_rolls_back_on_real_metrics_and_drops_no_request() {
    let mut changes = measured();
    changes["analysis"]["interval"] = json!("3s");
    let shop = behind_traefik("gateway-load", changes).await;
    let load = shop.load().await;

    shop.deploy("shop:v2").await;
    shop.until_at("WaitingPromotion", 50).await;
    let share = load.next(100).await.served_by("shop:v2");
    assert!((35..=65).contains(&share), "{share}");
    promote(&shop).await;

    shop.deploy("shop:v3-fail").await;
    assert!(message(&shop.rests_as("Failed").await, "Promoted").contains("success rate 0.00%"));
    assert!(load.tally().served_by("shop:v3-fail") > 0);
    assert_eq!(load.next(100).await.served_by("shop:v2"), 100);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn gateway_api_sends_an_ab_test_only_the_requests_that_match() {
    let matches = json!([{"headers": {"x-app": {"prefix": "2.0"}}}]);
    let analysis = json!({"iterations": 2, "stepWeight": null, "match": matches});
    let shop = behind_traefik(
        "gateway-ab",
        json!({"provider": "gatewayapi:v1beta1", "analysis": analysis}),
    )
    .await;
    let insiders = Load::start(&shop.host(), &[("x-app", "2.0.1")]).await.unwrap();
    let others = Load::start(&shop.host(), &[("x-app", "210 2.0")]).await.unwrap();

    shop.deploy("shop:v2").await;
    shop.until_at("WaitingPromotion", 0).await;
    until_all_from(&shop, &insiders, "shop:v2").await;
    assert_eq!(others.tally().served_by("shop:v2"), 0);
    promote(&shop).await;
    insiders.stop().await.assert_no_drops();
    others.stop().await.assert_no_drops();
}

#[tokio::test]
async fn gateway_api_keeps_a_client_on_the_side_of_its_cookie() {
    let affinity = json!({"cookieName": "new", "primaryCookieName": "old"});
    let shop =
        behind_traefik("gateway-sticky", json!({"analysis": {"sessionAffinity": affinity}})).await;
    let newcomers = shop.load().await;

    shop.deploy("shop:v2").await;
    let status = shop.until_at("WaitingPromotion", 50).await;
    let mut loads = Vec::new();
    for (field, image) in
        [("sessionAffinityCookie", "shop:v2"), ("primarySessionAffinityCookie", "shop:v1")]
    {
        let cookies = format!("a=1; {}; b=2", status[field].as_str().unwrap());
        let load = Load::start(&shop.host(), &[("cookie", &cookies)]).await.unwrap();
        until_all_from(&shop, &load, image).await;
        loads.push(load);
    }
    promote(&shop).await;
    for load in loads.into_iter().chain([newcomers]) {
        load.stop().await.assert_no_drops();
    }
}

#[tokio::test]
async fn a_route_that_the_gateway_rejects_leaves_the_target_serving() {
    let shop = Shop::new("gateway-rejects").await;
    let attached = |listener: &str| {
        let parent = json!({"name": "traefik", "namespace": "default", "sectionName": listener});
        let service = json!({"hosts": [shop.host()], "gatewayRefs": [parent]});
        canary("shop", &[json!({"provider": "gatewayapi:v1", "service": service})])
    };
    shop.apply(&graceful_pods()).await;
    shop.apply(&attached("absent")).await;
    shop.until_said("Gateway traefik rejects HTTPRoute shop.").await;
    assert_eq!(shop.replicas("shop").await, 2);
    shop.apply(&attached("web")).await;
    shop.rests_as("Initialized").await;
}

#[tokio::test]
async fn mirroring_is_refused_before_traefik_would_fail_every_request() {
    let shop = behind_traefik("gateway-mirror", json!({})).await;
    shop.wait_for_object(HTTP_ROUTE, "shop", "Traefik's status", |it| !it["status"].is_null())
        .await;
    shop.patch(CANARY, "shop", json!({"spec": {"analysis": {"mirror": true}}})).await;
    let words = "spec.analysis.mirror needs a filter for which Traefik fails";
    shop.until(words, |status| message(status, "Accepted").contains(words)).await;
}

/// Traefik lacks some of these filters, so the route is for a Gateway that nothing serves.
#[tokio::test]
async fn gateway_api_releases_with_every_feature() {
    let shop = Shop::new("gateway-all").await;
    let service = json!({"provider": "gatewayapi:v1", "service": {
        "hosts": ["shop.test"],
        "gatewayRefs": [{"name": "edge", "sectionName": "web"}],
        "match": [{"uri": {"prefix": "/api"}, "method": {"exact": "GET"}}],
        "rewrite": {"uri": "/", "authority": "inner.test", "type": "ReplacePrefixMatch"},
        "timeout": "1m30s",
        "backendTimeout": "1.5s",
        "corsPolicy": {"allowOrigin": ["https://a.test"], "allowMethods": ["GET"], "allowCredentials": true},
        "headers": header_changes(),
        "mirror": [{"backendRef": {"name": "audit", "port": 80}, "fraction": {"numerator": 5}}],
    }});
    let changes = [service, mirrored_sticky_audience()];
    let specs = release_and_roll_back(&shop, &changes, HTTP_ROUTE, "shop").await;
    assert_eq!(with_canary(&specs), [false, true, true, true, false, true, false]);
}
