//! What every router must do. A new one is tried here as soon as the product lists it.

use penstock::sim::Sim;

use super::*;

fn the_first_render_follows_the_proxys_rule_for_an_idle_canary(router: Router) {
    let mut shop = router.initialized(json!({}));
    let listed = if ENVOYS.iter().any(|it| it.kind == router.kind) { 2 } else { 1 };
    assert_eq!(
        (shop.share("shop", "shop-primary"), shop.rules("shop")[0].backends.len()),
        (100, listed)
    );
    let metadata = &router.route(&shop)["metadata"];
    assert_eq!(metadata["ownerReferences"][0]["kind"], "Canary");
    assert_eq!(metadata["annotations"]["kustomize.toolkit.fluxcd.io/reconcile"], "disabled");
    assert_eq!(shop.condition("Accepted")["message"], "");
    shop.rests_as("Initialized", "shop:1");
}

fn each_step_is_one_write(router: Router) {
    let mut shop = router.initialized(json!({"analysis": {"stepWeightPromotion": 20}}));
    assert_eq!(
        routes_of_release(&mut shop, "shop:2", "Succeeded"),
        ["0", "10", "20", "30", "10", "0"]
    );
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(shop.writes_to(router.kind, router.object), 6);
}

fn a_bad_revision_is_rolled_back(router: Router) {
    let mut shop = router.initialized(json!({}));
    assert_eq!(routes_of_release(&mut shop, "shop:fail", "Failed"), ["0", "10", "0"]);
    shop.rests_as("Failed", "shop:1");
}

fn blue_green_moves_all_traffic_at_once(router: Router) {
    let mut shop = router.initialized(iterations(json!({})));
    assert_eq!(routes_of_release(&mut shop, "shop:2", "Succeeded"), ["0", "100", "0"]);
    assert_eq!(shop.history("iterations"), [0, 1, 2, 3, 0]);
    shop.rests_as("Succeeded", "shop:2");
}

fn drift_is_repaired_to_the_current_step(router: Router) {
    let mut shop = router.at_share(json!({}), "shop:2", 10);
    let earlier = router.route(&shop);
    shop.until_share(20);
    let annotations = &earlier["metadata"]["annotations"];
    let stale = json!({"metadata": {"annotations": annotations}, "spec": earlier["spec"]});
    shop.patch(router.kind, router.object, &stale);
    assert_eq!(shop.canary_share(), 10);
    shop.pass(0);
    assert_eq!(shop.canary_share(), 20);
    shop.rests_as("Succeeded", "shop:2");
}

fn a_deleted_route_returns_at_the_current_step(router: Router) {
    let mut shop = router.at_share(json!({}), "shop:2", 20);
    shop.delete(router.kind, router.object);
    shop.pass(0);
    assert_eq!((shop.canary_share(), shop.warned("was missing, and is restored")), (20, 1));
    shop.rests_as("Succeeded", "shop:2");
}

fn the_route_goes_with_a_canary_that_is_not_reverted(router: Router) {
    let mut shop = router.initialized(json!({"revertOnDeletion": false}));
    shop.delete("Canary", "shop");
    shop.pass(HOUR);
    assert_eq!(router.route(&shop), Value::Null);
}

fn an_abort_works_under_a_refused_spec(router: Router) {
    let mut shop = router.at_share(json!({}), "shop:2", 20);
    shop.edit(json!({"provider": "kuma", "service": null, "ingressRef": null}));
    shop.pass(5);
    assert_eq!(shop.canary_share(), 20);
    shop.abort();
    assert_eq!((shop.canary_share(), shop.phase().as_str()), (0, "Failed"));
}

fn the_route_is_put_back_before_another_takes_its_place(router: Router) {
    let mut shop = router.at_share(json!({}), "shop:2", 20);
    let other = if router.provider == "traefik" { "contour" } else { "traefik" };
    shop.edit(json!({"provider": other}));
    shop.pass(0);
    assert_eq!(shop.canary_share(), 0);
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 0, 10, 20, 30, 0]);
    shop.delete("Canary", "shop");
    shop.pass(HOUR);
    assert!(!router.route(&shop)["spec"].to_string().contains("shop-"));
}

fn a_renamed_service_leaves_the_old_one_serving(router: Router) {
    let mut shop = router.at_share(json!({}), "shop:2", 20);
    let rule = json!({"http": {"paths": [ingress_path("/", "web")]}});
    shop.patch("Ingress", "front", &json!({"spec": {"rules": [rule]}}));
    shop.edit(json!({"service": {"name": "web"}}));
    shop.rests_as("Succeeded", "shop:2");
    shop.delete("Canary", "shop");
    shop.pass(HOUR);
    let selectors = shop.list("Service").into_iter().map(|mut it| it["spec"]["selector"].take());
    assert_eq!(selectors.collect::<Vec<_>>(), [json!({"app": "shop"}), json!({"app": "shop"})]);
}

fn a_route_moves_to_another_port_only_while_the_services_have_both(router: Router) {
    let mut shop = router.at_share(json!({}), "shop:2", 10);
    let ports = |sim: &Sim, name: &str| -> Vec<Value> {
        let ports = sim.get("Service", name)["spec"]["ports"].take();
        ports.as_array().unwrap().iter().map(|it| it["port"].clone()).collect()
    };
    let spec = router.route(&shop)["spec"].to_string();
    shop.edit(json!({"service": {"port": 81}}));
    shop.pass(14);
    assert_eq!(router.route(&shop)["spec"].to_string(), spec);
    shop.pass(14);
    for name in ["shop", "shop-primary", "shop-canary"] {
        assert_eq!(ports(&shop, name), [81, 80]);
    }
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(ports(&shop, "shop-primary"), [81]);
    assert!(router.kind == "Ingress" || !router.route(&shop)["spec"].to_string().contains(":80,"));
}

fn deletion_in_the_foreground_hands_the_application_back(router: Router) {
    let mut shop = router.at_share(json!({}), "shop:2", 20);
    shop.delete_in_foreground("Canary", "shop");
    shop.pass(HOUR);
    let names =
        |kind: &str| Vec::from_iter(shop.list(kind).iter().map(|it| text(&it["metadata"]["name"])));
    assert_eq!([names("Deployment"), names("Service")], [["shop"], ["shop"]]);
    assert_eq!((shop.replicas("shop"), names("Canary").len()), (2, 0));
    assert_eq!(router.route(&shop).is_null(), router.kind == "Ingress");
}

fn foreign_fields_are_kept_and_cause_no_write(router: Router) {
    let mut shop = router.initialized(json!({}));
    let mut spec = router.route(&shop)["spec"].clone();
    let places = match router.kind {
        "HTTPProxy" => &["", "/routes/0", "/routes/0/services/0"][..],
        "HTTPRoute" => &["", "/rules/0", "/rules/0/backendRefs/0"],
        "VirtualService" => &["", "/http/0", "/http/0/route/0"],
        "TraefikService" => &["/weighted", "/weighted/services/0"],
        _ => &[""],
    };
    for place in places {
        spec.pointer_mut(place).unwrap()["theirs"] = json!({"kept": true});
    }
    let theirs = json!({"theirs": "kept"});
    router.change(
        &mut shop,
        json!({"metadata": {"labels": theirs, "annotations": theirs}, "spec": spec}),
    );
    shop.pass(HOUR);
    assert_eq!(shop.writes_to(router.kind, router.object), 1);

    shop.edit(json!({"analysis": {"stepWeight": 50, "maxWeight": 100}}));
    shop.deploy("shop:2");
    shop.rests_as("Succeeded", "shop:2");
    let route = router.route(&shop);
    assert_eq!(route["spec"], spec);
    assert_eq!(
        ["labels", "annotations"].map(|it| text(&route["metadata"][it]["theirs"])),
        ["kept"; 2]
    );
}

macro_rules! for_every_router {
    ($($test:ident)*) => {
        mod on_every_router {$(
            #[test]
            fn $test() {
                super::Router::all(super::Ability::Weights, true).for_each(super::$test);
            }
        )*}
    };
}

for_every_router! {
    the_first_render_follows_the_proxys_rule_for_an_idle_canary
    each_step_is_one_write
    a_bad_revision_is_rolled_back
    blue_green_moves_all_traffic_at_once
    drift_is_repaired_to_the_current_step
    a_deleted_route_returns_at_the_current_step
    the_route_goes_with_a_canary_that_is_not_reverted
    an_abort_works_under_a_refused_spec
    the_route_is_put_back_before_another_takes_its_place
    a_renamed_service_leaves_the_old_one_serving
    a_route_moves_to_another_port_only_while_the_services_have_both
    deletion_in_the_foreground_hands_the_application_back
    foreign_fields_are_kept_and_cause_no_write
}
