//! How backends enter and leave a route that Envoy serves.

use super::*;

/// The backends of each version of the route that `act` leads to, and the second of its write.
fn lineups(router: Router, shop: &mut Shop, act: impl Fn(&mut Shop)) -> Vec<(u64, String)> {
    let (seen, began) = (std::cell::RefCell::new(Vec::new()), shop.elapsed());
    act(shop);
    let note = |sim: &penstock::sim::Sim| {
        let spec = sim.get(router.kind, router.object)["spec"].take();
        let lists = ["/routes/0/services", "/rules/0/backendRefs", "/http/0/route"];
        let entries = lists.iter().find_map(|it| spec.pointer(it)?.as_array()).unwrap().iter();
        let entries = entries.map(|it| {
            let name = text(&it["name"]) + &text(&it["destination"]["host"]);
            format!("{name} {}", it["weight"])
        });
        let second = (sim.elapsed() - began).as_secs();
        seen.borrow_mut().push((second, entries.collect::<Vec<_>>().join(", ")));
        false
    };
    shop.run_until(std::time::Duration::from_secs(HOUR), note).unwrap();
    let mut seen = seen.into_inner();
    seen.dedup_by(|later, earlier| later.1 == earlier.1);
    seen
}

fn expected(versions: [(u64, &str); 4]) -> [(u64, String); 4] {
    versions.map(|(second, backends)| (second, backends.to_owned()))
}

#[test]
fn a_route_is_taken_over_and_handed_back_in_three_writes_a_drain_apart() {
    for router in ENVOYS {
        let own = json!([{"name": "shop", "port": 80}]);
        let spec = match router.kind {
            "HTTPProxy" => json!({"routes": [{"services": own}]}),
            "HTTPRoute" => json!({"rules": [{"backendRefs": own}]}),
            _ => {
                json!({"hosts": ["shop"], "http": [{"route": [{"destination": {"host": "shop"}}]}]})
            }
        };
        let mut shop = router.applied(json!({}));
        let service = json!({"spec": {"selector": {"app": "shop"}, "ports": [{"port": 80}]}});
        shop.patch("Service", "shop", &service);
        assert_eq!(
            lineups(router, &mut shop, |it| it.patch(router.kind, "shop", &json!({"spec": spec}))),
            expected([
                (0, "shop null"),
                (2, "shop 100, shop-canary 0, shop-primary 0"),
                (17, "shop-primary 100, shop-canary 0, shop 0"),
                (32, "shop-primary 100, shop-canary 0"),
            ])
        );
        assert_eq!(
            lineups(router, &mut shop, |it| it.delete("Canary", "shop")),
            expected([
                (0, "shop-primary 100, shop-canary 0"),
                (2, "shop-primary 100, shop-canary 0, shop 0"),
                (17, "shop 100, shop-primary 0"),
                (32, "shop 100"),
            ])
        );
    }
}

#[test]
fn a_gateway_that_is_traefik_gets_no_empty_backend() {
    let mut shop = GATEWAY.initialized(json!({}));
    let parent = json!({"controllerName": "traefik.io/gateway-controller"});
    GATEWAY.change(&mut shop, json!({"status": {"parents": [parent]}}));
    assert_eq!(shop.rules("shop")[0].backends, [("shop-primary".to_owned(), 100)]);
}

#[test]
fn mirroring_ends_at_once_when_its_route_is_left() {
    for router in [GATEWAY, ISTIO] {
        let mut shop = router.at_share(json!({"analysis": {"mirror": true}}), "shop:2", 100);
        shop.edit(json!({"service": {"name": "web"}}));
        shop.pass(0);
        assert_eq!(shop.canary_share(), 0);
        shop.rests_as("Succeeded", "shop:2");
    }
}
