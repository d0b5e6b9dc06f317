//! Routes that a proxy would reject, and those that it rejects all the same.

use super::*;
use crate::shop::MINUTE;

#[test]
fn a_regex_that_re2_lacks_is_refused_before_any_route_is_written() {
    let matches = json!([{"headers": {"user-agent": {"regex": "^(?!.*Chrome).*Safari.*"}}}]);
    let words = "match[0].headers.user-agent has a lookahead or a lookbehind";
    for router in ENVOYS {
        router.refuses(iterations(json!({"match": matches})), &format!("spec.analysis.{words}"));
        router.refuses(json!({"service": {"match": matches}}), &format!("spec.service.{words}"));
        let odd = json!({"service": {"match": [{"headers": {"x beta": {"exact": "1"}}}]}});
        router.refuses(odd, "use the name of an HTTP header");
    }
}

/// Has the proxy reject the route as it stands.
fn reject(router: Router, shop: &mut Shop) {
    let generation = router.route(shop)["metadata"]["generation"].clone();
    let status = match router.kind {
        "HTTPProxy" => json!({"conditions": [{
            "type": "Valid", "status": "False", "observedGeneration": generation,
            "errors": [{"type": "RouteError", "message": "no such thing"}],
        }]}),
        "HTTPRoute" => json!({"parents": [{"parentRef": {"name": "edge"}, "conditions": [{
            "type": "Accepted", "status": "False", "observedGeneration": generation,
            "reason": "UnsupportedValue",
        }]}]}),
        _ => json!({
            "observedGeneration": generation.to_string(),
            "validationMessages": [{"level": "ERROR", "type": {"code": "IST0106"}}],
        }),
    };
    router.change(shop, json!({"status": status}));
}

#[track_caller]
fn assert_refused(router: Router, shop: &Shop) {
    let cause = text(&shop.condition("Stalled")["message"]);
    assert!(cause.contains(&format!("rejects {} shop.default", router.kind)), "{cause}");
}

#[test]
fn a_rejected_step_is_taken_back_at_once_and_any_edit_tries_again() {
    for router in ENVOYS {
        let mut shop = router.initialized(iterations(insiders()));
        let taken = router.route(&shop)["spec"].clone();
        shop.deploy("shop:2");
        shop.until_share(100);
        reject(router, &mut shop);
        assert_eq!(router.route(&shop)["spec"], taken);
        shop.pass(5 * MINUTE);
        assert_refused(router, &shop);
        assert_eq!((shop.canary_share(), shop.queries().len()), (0, 0));
        shop.edit(json!({"analysis": {"match": [{"headers": {"x-other": {"exact": "1"}}}]}}));
        shop.rests_as("Succeeded", "shop:2");
    }
}

#[test]
fn a_release_keeps_the_step_before_a_rejected_one_until_its_deadline() {
    for router in ENVOYS {
        let mut shop = router.at_share(json!({}), "shop:2", 20);
        reject(router, &mut shop);
        assert_eq!(shop.canary_share(), 10);
        shop.pass(HOUR);
        assert_eq!((shop.phase().as_str(), shop.canary_share()), ("Failed", 0));
        assert!(text(&shop.condition("Promoted")["message"]).contains("rejects"));
    }
}

#[test]
fn a_rejected_edit_at_rest_is_taken_back_and_the_canary_is_not_ready() {
    for router in ENVOYS {
        let mut shop = router.initialized(json!({}));
        shop.pass(MINUTE);
        let taken = router.route(&shop)["spec"].clone();
        shop.edit(json!({"service": {"timeout": "5s"}}));
        shop.pass(0);
        assert_ne!(router.route(&shop)["spec"], taken);
        reject(router, &mut shop);
        assert_eq!(router.route(&shop)["spec"], taken);
        shop.pass(HOUR);
        assert_refused(router, &shop);
        assert_eq!(shop.condition("Ready")["status"], "False");
        shop.edit(json!({"service": {"timeout": null}}));
        shop.rests_as("Initialized", "shop:1");
    }
}

#[test]
fn a_rejected_take_over_gives_the_route_back_to_its_author() {
    let mut shop = CONTOUR.applied(json!({"service": {"timeout": "5s"}}));
    let own = json!({"routes": [{"services": [{"name": "shop", "port": 80}]}]});
    CONTOUR.change(&mut shop, json!({"spec": own}));
    shop.until("the timeout", |sim| {
        sim.get("HTTPProxy", "shop")["spec"].to_string().contains("5s")
    });
    reject(CONTOUR, &mut shop);
    assert_eq!(CONTOUR.route(&shop)["spec"], own);
    shop.pass(HOUR);
    assert_refused(CONTOUR, &shop);
    shop.edit(json!({"service": {"timeout": "6s"}}));
    shop.rests_as("Initialized", "shop:1");
}

#[test]
fn a_rollout_whose_step_is_rejected_is_aborted_at_once() {
    use crate::rollout::{App, Manifests};
    let mut app = App::of(Manifests::stepped("contour"));
    app.pass(MINUTE);
    app.deploy("shop:2");
    app.pass(3);
    assert_eq!(app.traffic("shop:2"), 40);
    let generation = app.get("HTTPProxy", "route-a")["metadata"]["generation"].take();
    let verdict = json!({"type": "Valid", "status": "False", "observedGeneration": generation});
    app.patch("HTTPProxy", "route-a", &json!({"status": {"conditions": [verdict]}}));
    app.pass(0);
    assert_eq!(app.traffic("shop:2"), 0);
    assert!(app.message().contains("rejects HTTPProxy route-a"), "{}", app.message());
}
