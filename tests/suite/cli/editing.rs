//! `set image` and `restart`, on what they send.

use serde_json::{Value, json};

use super::server::{Server, object, refusal};

fn pod(containers: &[(&str, &str)]) -> Value {
    containers.iter().map(|(name, image)| json!({"name": name, "image": image, "new": 1})).collect()
}

#[test]
fn an_image_is_set_again_on_what_another_writer_left() {
    let mut is_raced = false;
    let server = Server::start(move |request| {
        if request.path.ends_with("/rollouts/shop") {
            return object("shop", json!({"workloadRef": {"kind": "PodTemplate", "name": "web"}}));
        } else if request.method == "PATCH" && !std::mem::replace(&mut is_raced, true) {
            return refusal(409);
        }
        let (version, proxy) = if is_raced { ("2", "proxy:v2") } else { ("1", "proxy:v1") };
        let labels = json!({"kustomize.toolkit.fluxcd.io/name": "apps"});
        json!({
            "metadata": {"name": "web", "resourceVersion": version, "labels": labels},
            "template": {"spec": {
                "initContainers": pod(&[("setup", "setup:v1")]),
                "containers": pod(&[("app", "shop:v1"), ("proxy", proxy)]),
            }},
        })
    });
    let last = || server.requests("PATCH").pop().unwrap().body;
    server.says("set image ro/shop app=shop:v2", 0, "Flux manages podtemplate/web");
    let containers = pod(&[("app", "shop:v2"), ("proxy", "proxy:v2")]);
    assert_eq!(
        last(),
        json!({"metadata": {"resourceVersion": "2"}, "template": {"spec": {"containers": containers}}})
    );
    server.says("set image ro/shop app=a *=b", 0, "setup changed from setup:v1 to b");
    assert_eq!(
        last()["template"]["spec"],
        json!({"initContainers": pod(&[("setup", "b")]), "containers": pod(&[("app", "a"), ("proxy", "b")])})
    );
    server.says("set image ro/shop app=shop:v1", 0, "is unchanged");
    server.says(
        "set image ro/shop app=a ap=b",
        1,
        r#"no container "ap": it has setup, app, proxy"#,
    );
    assert_eq!(server.requests("PATCH").len(), 3);
}

#[test]
fn what_cannot_be_done_writes_nothing() {
    let server = Server::start(|_| {
        object(
            "shop",
            json!({"targetRef": {"apiVersion": "v1", "kind": "Service", "name": "shop"}}),
        )
    });
    server.says("set image canary/shop *=a", 1, "is a Service, which has no pod template");
    server.says("restart canary/shop", 1, "is a Service, which has no pod template");
    server.says("restart eds/shop", 1, "eds/shop has no pod template");
    server.says("restart eds/shop --in 1m", 1, "only a Rollout");
    assert!(server.requests("PATCH").is_empty());
}

#[test]
fn a_rollout_restarts_at_a_time_and_a_fleet_by_its_template() {
    let template = json!({"template": {"spec": {"containers": pod(&[("app", "a")])}}});
    let server = Server::start(move |_| object("shop", template.clone()));
    let last = || server.requests("PATCH").pop().unwrap().body["spec"].take();
    let is_in = |time: &Value, seconds: i64| {
        let time: jiff::Timestamp = time.as_str().unwrap().parse().unwrap();
        (time.as_second() - jiff::Timestamp::now().as_second() - seconds).abs() < 60
    };
    server.says("restart ro/shop --in 1h", 0, "with no release");
    assert!(is_in(&last()["restartAt"], 3600) && last()["template"].is_null());
    server.says("restart eds/shop", 0, "goes out as a release of eds/shop");
    let stamps = &last()["template"]["metadata"]["annotations"];
    assert!(is_in(&stamps["kubectl.kubernetes.io/restartedAt"], 0));
}
