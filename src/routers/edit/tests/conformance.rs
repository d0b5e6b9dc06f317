//! What holds for every editor.

use super::*;

/// The kind that holds the weights, and the list of backends in it. NGINX has no such list.
fn backends(example: &str) -> Option<(&'static str, &'static str)> {
    match example {
        "contour" => Some(("HTTPProxy", "/spec/routes/0/services")),
        "gateway-api" => Some(("HTTPRoute", "/spec/rules/0/backendRefs")),
        "istio" | "istio-subsets" => Some(("VirtualService", "/spec/http/0/route")),
        "traefik" => Some(("TraefikService", "/spec/weighted/services")),
        _ => None,
    }
}

const WEIGHT: &str = "nginx.ingress.kubernetes.io/canary-weight";

/// The stable side's weight, and the canary's.
fn weights(site: &mut Site, example: &str) -> Value {
    if let Some((kind, list)) = backends(example) {
        return column(site.object(kind).pointer(list).unwrap(), "weight");
    }
    let annotations = &site.object("Ingress")["metadata"]["annotations"];
    let number = |key: &str| annotations[key].as_str().map(|it| it.parse::<u32>().unwrap());
    let canary = number(WEIGHT).unwrap();
    json!([number(&format!("{WEIGHT}-total")).unwrap_or(100) - canary, canary])
}

#[test]
fn each_weight_is_written_and_then_left_alone() {
    for example in ALL {
        for total in [100, 1000] {
            let mut site = Site::of(example);
            site.routing["maxTrafficWeight"] = json!(total);
            assert_eq!(site.editors().total(), total);
            for weight in (0..=100).chain([total, 0]) {
                site.apply(&at(weight));
                assert_eq!(
                    weights(&mut site, example),
                    json!([total - weight, weight]),
                    "{example}"
                );
            }
        }
    }
}

#[test]
fn wiped_weights_are_repaired() {
    for example in ALL {
        let mut site = Site::of(example);
        site.apply(&at(25));
        let before = site.objects.clone();
        match backends(example) {
            Some((kind, list)) => {
                let list = site.object(kind).pointer_mut(list).unwrap();
                (list[0]["weight"], list[1]["weight"]) = (json!(100), Value::Null);
            }
            None => site.object("Ingress")["metadata"]["annotations"][WEIGHT] = json!("90"),
        }
        site.apply(&at(25));
        assert_eq!(site.objects, before, "{example}");
    }
}

#[test]
fn a_whole_release_keeps_foreign_fields_and_leaves_nothing_behind() {
    fn mark(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.values_mut().for_each(mark);
                fields.insert("foreign".to_owned(), json!({}));
            }
            Value::Array(items) => items.iter_mut().for_each(mark),
            _ => {}
        }
    }
    let specs = |site: &Site| column(&json!(site.objects), "spec");
    for example in ALL {
        let mut site = Site::of(example);
        site.objects.iter_mut().for_each(|object| mark(&mut object["spec"]));
        let marks = specs(&site).to_string().matches("foreign").count();
        site.apply(&at(0));
        let rest = specs(&site);
        assert!(rest.to_string().matches("foreign").count() >= marks, "{example}");

        let editors = site.editors();
        let mut routes = vec![header("first"), mirror("second", json!({"prefix": "/a"}))];
        routes.retain(|route| editors.check_route(route, "step", &Budget::default()).is_ok());
        let mut extras = vec![Extra { service: "trial".into(), hash: "x".into(), weight: 5 }];
        extras.retain(|_| editors.check_extras(1, "step", &Budget::default()).is_ok());
        site.apply(&Shift { routes: &routes, extras: &extras, ..at(25) });
        site.apply(&at(0));
        assert_eq!(specs(&site), rest, "{example}");
        assert!(!json!(site.objects).to_string().contains("added-by"), "{example}");
    }
}

#[test]
fn routers_combine() {
    let mut site = Site::of("traefik");
    let examples = ["contour", "gateway-api", "istio", "nginx"];
    for other in examples.map(Site::of) {
        site.routing = keeping(&other.routing, &site.routing);
        site.objects.extend(other.objects);
    }
    site.apply(&at(30));
    for example in examples.into_iter().chain(["traefik"]) {
        assert_eq!(weights(&mut site, example), json!([70, 30]), "{example}");
    }
    assert!(site.editors().needs_endpoints());
    assert!(!Site::of("istio").editors().needs_endpoints());
}
