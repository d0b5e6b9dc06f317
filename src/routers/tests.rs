//! What depends on the caller's route and not on a release. `tests/suite/routers` has the rest.

use serde_json::{Value, json};

use super::*;
use crate::base::{Labels, Weight, fields};
use crate::object::{Change, Key, Kind, Object, Unreadable};

/// Holds what was rendered, and serves every API version but one.
#[derive(Default)]
struct Objects {
    stored: Vec<Value>,
    unserved: &'static str,
}

impl Cluster for Objects {
    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        if key.kind.api_version == self.unserved {
            return Err(Unreadable::NotServed(key.kind));
        }
        Ok(self.position(key).map(|index| self.stored[index].clone().into()))
    }

    fn related(&self, _: &'static Kind, _: &str, _: &str) -> Result<Vec<Object>, Unreadable> {
        Ok(Vec::new())
    }
}

impl Objects {
    fn position(&self, key: &Key) -> Option<usize> {
        let is_it = |it: &Value| it["kind"] == key.kind.name && it["metadata"]["name"] == key.name;
        self.stored.iter().position(is_it)
    }

    /// Renders and stores, and gives the one object named as the route.
    fn write(&mut self, provider: &str, route: &Route, split: Split) -> Value {
        let router = named(provider, "").unwrap();
        for wanted in router.render(route, &router.find(route, self).unwrap(), split) {
            match (wanted.change(), self.position(&wanted.child.key)) {
                (Some(Change::Create(object)), _) => self.stored.push(object),
                (Some(Change::Patch(patch)), Some(index)) => {
                    let patched = fields::keeping(&patch, &self.stored[index]);
                    self.stored[index] = fields::without_nulls(patched);
                }
                _ => {}
            }
        }
        let own: Vec<_> =
            self.stored.iter().filter(|it| it["metadata"]["name"] == "shop").collect();
        assert_eq!(own.len(), 1);
        own[0].clone()
    }
}

fn route(options: Value) -> Route {
    let backend =
        |service: &str| Backend { service: service.to_owned(), workload: None, ready_endpoints: 1 };
    let usual = json!({"port": 80, "gatewayRefs": [{"name": "edge"}]});
    Route {
        namespace: "test".to_owned(),
        name: "shop".to_owned(),
        port: 80,
        port_name: "http".to_owned(),
        stable: backend("shop-primary"),
        canary: backend("shop-canary"),
        spare_ports: Vec::new(),
        listing: Listing::WithShareOnly,
        labels: Labels::new(),
        annotations: Labels::new(),
        matches: Vec::new(),
        affinity: None,
        mirror_weight: Weight::NONE,
        ingress: None,
        options: serde_json::from_value(fields::keeping(&options, &usual)).unwrap(),
        settings: Settings::default(),
    }
}

fn at(percent: u32) -> Split {
    Split::Everyone(percent.try_into().unwrap())
}

const WITH_ROUTES: [&str; 4] = ["contour", "gatewayapi:v1", "istio", "traefik"];

#[test]
fn an_older_api_version_is_used_when_it_is_the_one_served() {
    for (provider, unserved, used) in [
        ("istio", "networking.istio.io/v1", "networking.istio.io/v1beta1"),
        ("traefik", "traefik.io/v1alpha1", "traefik.containo.us/v1alpha1"),
        ("gatewayapi:v1", "gateway.networking.k8s.io/v1", "gateway.networking.k8s.io/v1beta1"),
        ("gatewayapi:v1beta1", "gateway.networking.k8s.io/v1beta1", "gateway.networking.k8s.io/v1"),
    ] {
        let mut objects = Objects { unserved, ..Objects::default() };
        assert_eq!(objects.write(provider, &route(json!({})), Split::IDLE)["apiVersion"], used);
    }
}

#[test]
fn a_route_can_be_handed_back_to_the_main_service() {
    for provider in WITH_ROUTES {
        let (mut objects, mut route) = (Objects::default(), route(json!({})));
        objects.write(provider, &route, at(30));
        route.stable.service = route.name.clone();
        let spec = objects.write(provider, &route, Split::IDLE)["spec"].clone();
        assert_eq!(spec, Objects::default().write(provider, &route, Split::IDLE)["spec"]);
        assert!(!spec.to_string().contains("shop-"), "{spec}");
    }
}

#[test]
fn metadata_that_is_no_longer_asked_for_goes() {
    for provider in WITH_ROUTES {
        let (mut objects, mut route) = (Objects::default(), route(json!({})));
        route.labels.insert("example.com/team".to_owned(), "a".to_owned());
        route.annotations = route.labels.clone();
        assert_eq!(
            objects.write(provider, &route, at(0))["metadata"]["labels"],
            json!(route.labels)
        );
        (route.labels, route.annotations) = Default::default();
        let metadata = objects.write(provider, &route, at(0))["metadata"].to_string();
        assert!(!metadata.contains("team"), "{metadata}");
    }
}

#[test]
fn contours_class_survives_every_write_and_a_routes_own_beats_the_flag() {
    let (mut objects, mut route) = (Objects::default(), route(json!({})));
    let mut class = |route: &Route, split| {
        objects.write("contour", route, split)["spec"]["ingressClassName"].clone()
    };
    route.settings.ingress_class = Some("public".to_owned());
    assert_eq!([0, 30, 100, 0].map(|weight| class(&route, at(weight))), ["public"; 4]);
    route.annotations.insert("projectcontour.io/ingress.class".to_owned(), "inner".to_owned());
    assert_eq!([30, 0].map(|weight| class(&route, at(weight))), ["inner"; 2]);
    (route.annotations, route.settings) = Default::default();
    assert_eq!(class(&route, at(0)), Value::Null);
}

#[test]
fn istio_routes_tcp_in_place_of_http() {
    let mut objects = Objects::default();
    objects.write("istio", &route(json!({})), at(0));
    let tcp = route(json!({"appProtocol": "TCP", "match": [{"port": 80}]}));
    let entries = json!([
        {"destination": {"host": "shop-primary"}, "weight": 70},
        {"destination": {"host": "shop-canary"}, "weight": 30},
    ]);
    assert_eq!(
        objects.write("istio", &tcp, at(30))["spec"],
        json!({"hosts": ["shop"], "gateways": ["mesh"], "tcp": [{"match": [{"port": 80}], "route": entries}]})
    );
}

#[test]
fn istio_refuses_what_tcp_cannot_do() {
    let mirrored = Route { mirror_weight: Weight::ALL, ..route(json!({"appProtocol": "tcp"})) };
    let timed = route(json!({"appProtocol": "tcp", "timeout": "1s"}));
    for (route, field) in [(mirrored, "spec.analysis.mirror"), (timed, "spec.service.timeout")] {
        let refusal = named("istio", "").unwrap().find(&route, &Objects::default()).unwrap_err();
        let refusal = refusal.refusal().unwrap().to_string();
        assert!(refusal.contains(&format!("{field} needs HTTP")), "{refusal}");
    }
}

#[test]
fn istio_names_the_port_only_where_a_gateway_has_several_to_choose_from() {
    let port = |gateway: &str| {
        let route = route(json!({"portDiscovery": true, "gateways": [gateway]}));
        let service = Objects::default().write("istio", &route, at(0));
        service["spec"]["http"][0]["route"][0]["destination"]["port"].clone()
    };
    assert_eq!([port("edge"), port("mesh")], [json!({"number": 80}), Value::Null]);
}

#[test]
fn istio_measures_a_service_target_by_its_service() {
    let route = route(json!({}));
    let matchers = named("istio", "").unwrap().series(&route, &route.canary).matchers;
    assert!(matchers[0].ends_with(r#"destination_service_name="shop-canary""#), "{matchers:?}");
}
