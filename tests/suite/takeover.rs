//! Taking over what the real upstream controllers left behind. `tests/data/upstream` holds their
//! objects for the lab's manifests, as `lab/tests/cluster/switch` recorded them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use penstock::sim::{Prometheus, Sim, WriteFault};
use serde_json::{Value, json};

use crate::shop::{Shop, text, with_image};

const WORKLOADS: [&str; 3] = ["Deployment", "DaemonSet", "ReplicaSet"];

/// With `edit` made to each object, and no pass yet. Also the image that should end up promoted.
fn left(name: &str, edit: impl Fn(&mut Value)) -> (Sim, String) {
    let lines = fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/data/upstream/{name}.jsonl")),
    )
    .unwrap();
    let mut objects: Vec<Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let head = objects.remove(0);
    objects.iter_mut().for_each(edit);
    let mut sim = Sim::starting_at(head["unixMillis"].as_i64().unwrap());
    sim.restore(&objects);
    sim.set_prometheus(Prometheus::Value(1.0));
    (sim, text(&head["promotes"]))
}

fn is(object: &Value, kind: &str, name: &str) -> bool {
    object["kind"] == kind && object["metadata"]["name"] == name
}

/// All that decides which pods run.
fn pods(sim: &Sim) -> Value {
    let workloads = WORKLOADS
        .iter()
        .flat_map(|kind| sim.list(kind))
        .map(|it| json!([it["metadata"]["name"], it["spec"]["replicas"], it["spec"]["template"]]));
    workloads
        .chain(
            sim.list("Pod")
                .iter()
                .map(|pod| json!([pod["metadata"]["uid"], pod["metadata"]["deletionTimestamp"]])),
        )
        .collect()
}

fn traffic(sim: &Sim) -> Value {
    let sets: Vec<u32> = sim
        .list("ReplicaSet")
        .iter()
        .map(|set| sim.rollout_share("shop", &text(&set["metadata"]["name"])))
        .collect();
    let rules = sim.get("VirtualService", "shop")["spec"]["http"]
        .as_array()
        .map(Vec::len)
        .filter(|_| !sets.is_empty());
    json!([sim.share("shop", "shop"), sim.share("shop", "shop-primary"), sets, rules])
}

fn running(sim: &Sim) -> Vec<String> {
    let is_on = |it: &Value| {
        it["spec"]["replicas"] != 0
            && it["spec"]["template"]["spec"]["nodeSelector"]
                .to_string()
                .matches("scale-to-zero")
                .count()
                == 0
    };
    let templates = WORKLOADS
        .iter()
        .flat_map(|kind| sim.list(kind))
        .filter(is_on)
        .map(|it| it["spec"]["template"].clone());
    let mut images: Vec<String> = templates
        .chain(sim.list("Pod"))
        .map(|pod| text(&pod["spec"]["containers"][0]["image"]))
        .collect();
    images.dedup();
    images
}

fn pass(sim: &mut Sim, seconds: u64) {
    sim.run_for(Duration::from_secs(seconds)).unwrap();
}

fn names() -> Vec<String> {
    let files =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/upstream")).unwrap();
    files
        .map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned())
        .collect()
}

#[test]
fn no_pod_and_no_weight_moves_even_with_a_crash_and_each_release_goes_on() {
    assert!(names().len() >= 29);
    for (name, crash) in
        names().iter().flat_map(|name| [(name, None), (name, Some(0)), (name, Some(1))])
    {
        println!("{name}, with a crash after {crash:?} writes");
        let (mut sim, promotes) = left(name, |_| ());
        let before = (pods(&sim), traffic(&sim));
        crash.inspect(|spared| sim.spoil_write(*spared, WriteFault::Crash));
        pass(&mut sim, 0);
        // The one's time has run out, and the other takes its next step at once.
        if name != "Rollout-experimenting" {
            assert_eq!(pods(&sim), before.0);
            assert_eq!(
                traffic(&sim),
                if name == "Canary-promoting" { json!([10, 90, [], null]) } else { before.1 }
            );
            let route_writes =
                sim.writes().iter().filter(|write| write.kind == "VirtualService").count();
            assert!(route_writes <= 1, "a rule was taken out and put back");
        }
        if !sim.get("Rollout", "shop").is_null() {
            sim.patch("Rollout", "shop", &json!({"status": {"pauseConditions": null}}));
        } else if let Some(status) = sim.get("ExtendedDaemonSet", "agent").get("status") {
            let annotations = json!({"extendeddaemonset.datadoghq.com/canary-valid": status["canary"]["replicaSet"], "extendeddaemonset.datadoghq.com/rolling-update-paused": null});
            sim.patch(
                "ExtendedDaemonSet",
                "agent",
                &json!({"metadata": {"annotations": annotations}}),
            );
        }
        pass(&mut sim, 3600);
        assert_eq!(running(&sim), [promotes]);
    }
}

#[test]
fn an_abort_given_just_before_is_carried_out() {
    for (fixture, kind, name) in [
        ("Canary-progressing", "Canary", "shop"),
        ("Canary-waiting-promotion", "Canary", "shop"),
        ("Rollout-paused", "Rollout", "shop"),
        ("ExtendedDaemonSet-canary", "ExtendedDaemonSet", "agent"),
    ] {
        let (mut sim, would_promote) = left(fixture, |_| ());
        let revision = text(&sim.status_of(kind, name)["revision"]);
        sim.give(kind, name, "abort", &revision);
        pass(&mut sim, 3600);
        let cause = text(&sim.status_of(kind, name)["cause"]);
        assert!(cause.contains("aborted by a command"), "{fixture}: {cause}");
        assert!(!running(&sim).contains(&would_promote), "{fixture}");
    }
}

#[test]
fn a_canary_goes_on_from_its_step_under_flaggers_names() {
    let mut shop = Shop(left("Canary-istio-sticky", |_| ()).0);
    let before = shop.status();
    shop.pass(0);
    for field in ["lastAppliedSpec", "lastPromotedSpec", "sessionAffinityCookie", "canaryWeight"] {
        assert_eq!(shop.status()[field], before[field]);
    }
    assert!(
        shop.get("VirtualService", "shop")
            .to_string()
            .contains(&text(&before["sessionAffinityCookie"]))
    );
    shop.rests_as("Succeeded", "shop:v2");
    assert_eq!((shop.said("canary weight 25"), shop.said("canary weight 50")), (0, 1));
    assert_eq!(shop.status()["lastPromotedSpec"], before["lastAppliedSpec"]);
}

#[test]
fn a_target_that_was_edited_while_nobody_watched_is_analysed_from_the_start() {
    for name in [
        "Canary-initialized",
        "Canary-progressing",
        "Canary-waiting-promotion",
        "Canary-promoting",
        "Canary-failed",
    ] {
        for (kind, edited) in [("Deployment", "shop"), ("ConfigMap", "settings")] {
            let mut shop = Shop(left(name, |object| {
                if is(object, kind, edited) && kind == "ConfigMap" {
                    object["data"]["mode"] = json!("b");
                } else if is(object, kind, edited) {
                    object["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["new"]);
                    object["metadata"]["managedFields"] = json!([{"manager": "helm", "time": "2030-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:template": {}}}}]);
                }
            }).0);
            shop.pass(3600);
            assert_eq!(
                (shop.phase().as_str(), shop.said("canary weight 25")),
                ("Succeeded", 1),
                "{name} {kind}"
            );
        }
    }
}

#[test]
fn a_primary_that_admission_rewrote_starts_no_release() {
    let (mut sim, _) = left("Canary-succeeded", |object| {
        if is(object, "Deployment", "shop-primary") {
            object["spec"]["template"]["spec"]["priorityClassName"] = json!("injected");
        }
    });
    let before = pods(&sim);
    pass(&mut sim, 3600);
    assert_eq!(pods(&sim), before);
}

#[test]
fn going_back_to_what_flagger_promoted_starts_no_release() {
    let mut shop = Shop(
        left("Canary-failed", |object| {
            // Flagger leaves this out of its copy, so nothing could tell that it was there.
            object
                .pointer_mut("/spec/template/metadata/annotations")
                .and_then(|it| it.as_object_mut()?.remove("kustomize.toolkit.fluxcd.io/checksum"));
        })
        .0,
    );
    shop.pass(60);
    let mut containers =
        shop.get("Deployment", "shop")["spec"]["template"]["spec"]["containers"].take();
    containers[0]["image"] = json!("shop:v1");
    shop.patch(
        "Deployment",
        "shop",
        &json!({"spec": {"template": {"spec": {"containers": containers}}}}),
    );
    shop.pass(3600);
    assert_eq!((shop.said("back at the promoted revision"), shop.pods_started("shop")), (1, 0));
}

#[test]
fn a_canary_that_carries_production_after_a_failed_promotion_is_not_parked() {
    let mut shop = Shop(
        left("Canary-promoting", |object| {
            if object["kind"] == "Canary" {
                (object["status"]["phase"], object["status"]["canaryWeight"]) =
                    (json!("Failed"), json!(100));
            } else if is(object, "Deployment", "shop-primary") {
                object["status"]["availableReplicas"] = json!(0);
            }
        })
        .0,
    );
    shop.limit_ready_pods("shop-primary", Some(0));
    shop.pass(3600);
    assert_eq!(
        (shop.phase().as_str(), shop.canary_share(), shop.replicas("shop")),
        ("Failed", 100, 2)
    );
    shop.limit_ready_pods("shop-primary", None);
    shop.rests_as("Succeeded", "shop:v2");
}

#[test]
fn a_route_that_flagger_left_at_100_and_100_is_put_back_to_its_step() {
    let mut shop = Shop(
        left("Canary-progressing", |object| {
            object
                .pointer_mut("/spec/weighted/services")
                .into_iter()
                .flat_map(|it| it.as_array_mut().unwrap())
                .for_each(|it| it["weight"] = json!(100));
        })
        .0,
    );
    shop.pass(0);
    assert_eq!(shop.canary_share(), 25);
}

#[test]
fn what_makes_no_sense_is_left_untouched_and_named() {
    let says = |mut sim: Sim, kind: &str, expected: &str| {
        pass(&mut sim, 3600);
        let status = sim.list(kind)[0]["status"].take();
        assert!(status["waitingFor"]["message"].to_string().contains(expected), "{status:#}");
        assert!(sim.writes().iter().all(|write| write.kind == kind));
    };
    let strange = |object: &mut Value| {
        _ = (object["kind"] == "Canary").then(|| object["status"]["phase"] = json!("Sleeping"))
    };
    says(left("Canary-progressing", strange).0, "Canary", r#"is \"Sleeping\", which is no phase"#);
    let (mut without_primary, _) = left("Canary-failed", |_| ());
    without_primary.delete("Deployment", "shop-primary");
    says(without_primary, "Canary", "is gone, and Flagger left the target Failed");
    let (mut without_stable, _) = left("Rollout-aborted", |_| ());
    without_stable.delete(
        "ReplicaSet",
        &format!("shop-{}", text(&without_stable.get("Rollout", "shop")["status"]["stableRS"])),
    );
    says(without_stable, "Rollout", "names a ReplicaSet that is gone");
    let (mut without_active, _) = left("ExtendedDaemonSet-canary", |object| {
        _ = (object["kind"] == "ExtendedDaemonSet")
            .then(|| object["status"]["activeReplicaSet"] = json!("agent-gone"))
    });
    without_active.run_for(Duration::ZERO).unwrap();
    says(without_active, "ExtendedDaemonSet", "names agent-gone, which is gone");
}

#[test]
fn a_replica_set_with_an_older_hash_and_a_rewritten_template_is_kept() {
    let hash =
        text(&left("Rollout-healthy", |_| ()).0.get("Rollout", "shop")["status"]["stableRS"]);
    let (mut sim, _) = left("Rollout-healthy", |object| {
        *object = serde_json::from_str(&object.to_string().replace(&hash, "older")).unwrap();
        if object["kind"] == "ReplicaSet" {
            object["spec"]["template"]["spec"]["priorityClassName"] = json!("injected");
        }
    });
    pass(&mut sim, 60);
    sim.patch("Rollout", "shop", &json!({"spec": {"replicas": 5}}));
    pass(&mut sim, 60);
    assert_eq!(
        (sim.list("ReplicaSet").len(), &sim.get("ReplicaSet", "shop-older")["spec"]["replicas"]),
        (1, &json!(5))
    );
    sim.patch("Rollout", "shop", &with_image("shop:v2"));
    pass(&mut sim, 60);
    assert_eq!(sim.list("ReplicaSet").len(), 2);
}

/// With these changes to the objects of these kinds and names.
fn edited(name: &str, changes: &[(&str, &str, Value)]) -> Shop {
    fn merge(into: &mut Value, change: &Value) {
        match change.as_object().filter(|_| into.is_object()) {
            Some(fields) => fields.iter().for_each(|(name, inner)| merge(&mut into[name], inner)),
            None => *into = change.clone(),
        }
    }
    let edit = |object: &mut Value| {
        for (kind, name, change) in changes {
            if is(object, kind, name) {
                merge(object, change);
            }
        }
    };
    Shop(left(name, edit).0)
}

#[test]
fn a_canary_that_is_deleted_during_the_switch_is_still_reverted() {
    let reverts = json!({"metadata": {"finalizers": ["finalizer.flagger.app"]}, "spec": {"revertOnDeletion": true, "suspend": true}});
    for waits in [0, 60] {
        let mut shop = edited("Canary-succeeded", &[("Canary", "shop", reverts.clone())]);
        (waits > 0).then(|| shop.pass(waits));
        shop.delete("Canary", "shop");
        shop.pass(600);
        assert_eq!((shop.get("Canary", "shop"), shop.replicas("shop")), (Value::Null, 2));
    }
}

#[test]
fn a_primary_that_never_got_traffic_gets_none_until_it_holds_the_target() {
    let mut shop = edited(
        "Canary-progressing",
        &[
            (
                "Canary",
                "shop",
                json!({"status": {"phase": "Initializing", "canaryWeight": 0, "lastAppliedSpec": null, "lastPromotedSpec": null}}),
            ),
            ("Service", "shop", json!({"spec": {"selector": {"app": "shop"}}})),
        ],
    );
    shop.delete("TraefikService", "shop");
    shop.pass(1);
    assert_eq!(shop.canary_share(), 100);
    shop.rests_as("Initialized", "shop:v2");
}

#[test]
fn a_configuration_that_another_canary_has_promoted_is_still_released() {
    let theirs = json!({"metadata": {"ownerReferences": [{"kind": "Canary", "name": "other", "uid": "other", "controller": true}]}});
    let mut shop = edited(
        "Canary-initialized",
        &[
            ("Canary", "shop", json!({"status": {"phase": "Progressing", "lastAppliedSpec": "5"}})),
            ("ConfigMap", "settings-primary", theirs),
        ],
    );
    shop.rests_as("Succeeded", "shop:v1");
    assert_eq!(shop.pods_started("shop-primary"), 4);
}

#[test]
fn a_promotion_into_a_rewritten_primary_is_finished_and_not_repeated() {
    let injected = json!({"spec": {"template": {"spec": {"priorityClassName": "injected"}}}});
    let mut shop = edited("Canary-promoting", &[("Deployment", "shop-primary", injected)]);
    shop.rests_as("Succeeded", "shop:v2");
    assert_eq!((shop.said("New revision"), shop.pods_started("shop-primary")), (0, 2));
}

#[test]
fn an_edit_that_flagger_missed_during_its_promotion_is_released() {
    let missed = edited("Canary-succeeded", &[]).status()["lastTransitionTime"].take();
    let writer =
        json!([{"manager": "helm", "time": missed, "fieldsV1": {"f:spec": {"f:template": {}}}}]);
    let edit = json!({"metadata": {"managedFields": writer}, "spec": {"template": {"spec": {"hostname": "new"}}}});
    let mut shop = edited("Canary-succeeded", &[("Deployment", "shop", edit)]);
    shop.rests_as("Succeeded", "shop:v2");
    assert_eq!(
        shop.get("Deployment", "shop-primary")["spec"]["template"]["spec"]["hostname"],
        "new"
    );
}

#[test]
fn a_revision_behind_a_closed_gate_does_not_replace_a_primary_that_is_gone() {
    let mut shop = edited("Canary-waiting", &[]);
    shop.delete("Deployment", "shop-primary");
    shop.pass(600);
    assert!(
        shop.waiting_for().contains("is gone") && shop.get("Deployment", "shop-primary").is_null()
    );
}

#[test]
fn a_service_that_flagger_promoted_gets_its_owner_back() {
    let service = json!({"spec": {"selector": {"app": "shop-primary"}, "ports": [{"port": 80}]}});
    let mut shop = edited(
        "Canary-succeeded",
        &[(
            "Canary",
            "shop",
            json!({"spec": {"targetRef": {"apiVersion": "v1", "kind": "Service"}}, "status": {"trackedConfigs": null}}),
        )],
    );
    for name in ["shop", "shop-primary"] {
        shop.delete("Service", name);
        shop.patch("Service", name, &service);
    }
    shop.pass(600);
    let owner = &shop.get("Service", "shop-primary")["metadata"]["ownerReferences"][0]["kind"];
    assert_eq!(
        (shop.phase().as_str(), owner, shop.said("New revision")),
        ("Succeeded", &json!("Canary"), 0)
    );
}

#[test]
fn a_state_from_before_a_spell_under_argo_is_not_trusted() {
    let mut earlier = left("Rollout-healthy", |_| ()).0;
    pass(&mut earlier, 60);
    let state = earlier.get("Rollout", "shop")["status"]["state"].take();
    let mut sim =
        edited("Rollout-paused", &[("Rollout", "shop", json!({"status": {"state": state}}))]).0;
    pass(&mut sim, 60);
    assert!(
        sim.writes().iter().all(|write| ["Rollout", "ControllerRevision"].contains(&write.kind))
    );
    assert_eq!(sim.get("Rollout", "shop")["status"]["phase"], "Paused");
}
