//! What both strategies have.

use super::*;

fn rolling() -> Value {
    json!({"canary": {}})
}

#[test]
fn a_replica_set_has_upstreams_name_labels_and_annotations() {
    let mut app = App::applied(2, rolling());
    app.patch(
        "Rollout",
        "shop",
        &json!({"metadata": {"annotations": {"team": "a"}}, "spec": {"minReadySeconds": 5}}),
    );
    app.rests_as("Healthy", &[("shop:1", 2)]);
    let (set, status) = (app.set("shop:1"), app.status());
    let labels = json!({"app": "shop", "rollouts-pod-template-hash": status["currentPodHash"]});
    assert_eq!(app.set_name("shop:1"), format!("shop-{}", text(&status["currentPodHash"])));
    assert_eq!(
        [
            &set["metadata"]["labels"],
            &set["spec"]["selector"]["matchLabels"],
            &set["spec"]["template"]["metadata"]["labels"]
        ],
        [&labels; 3]
    );
    assert_eq!(
        set["metadata"]["annotations"],
        json!({"team": "a", "rollout.argoproj.io/revision": "1", "rollout.argoproj.io/desired-replicas": "2"})
    );
    assert_eq!(
        (&set["spec"]["minReadySeconds"], &status["selector"]),
        (&json!(5), &json!("app=shop"))
    );
    assert_eq!(
        status["observedGeneration"],
        app.get("Rollout", "shop")["metadata"]["generation"].to_string()
    );
    let is_true = |kind: &str| {
        status["conditions"]
            .as_array()
            .unwrap()
            .iter()
            .any(|c| c["type"] == kind && c["status"] == "True")
    };
    assert_eq!(
        ["Available", "Progressing", "Completed", "Healthy", "Paused"].map(is_true),
        [true, true, true, true, false]
    );
}

#[test]
fn a_revision_is_found_by_meaning_whatever_its_hash() {
    let strategy = json!({"canary": {"antiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}, "stableMetadata": {"labels": {"role": "s"}}}});
    let mut app = App::updating(2, strategy);
    let term = &app.set("shop:2")["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        [0];
    assert_eq!(
        format!("shop-{}", text(&term["labelSelector"]["matchExpressions"][0]["values"][0])),
        app.set_name("shop:1")
    );
    // As `undo` writes it: with the API server's defaults.
    app.edit(
        json!({"template": {"spec": {"dnsPolicy": "ClusterFirst", "restartPolicy": "Always"}}}),
    );
    app.rests_as("Healthy", &[("shop:2", 2)]);
    assert_eq!((app.list("ReplicaSet").len(), app.said("RolloutUpdated")), (2, 2));
}

#[test]
fn a_name_that_is_taken_raises_the_collision_count() {
    let name = App::healthy(1, rolling()).set_name("shop:1");
    let mut app = App::applied(1, rolling());
    app.patch("ReplicaSet", &name, &with_image("other:1"));
    app.pass(MINUTE);
    assert_eq!((app.phase().as_str(), &app.status()["collisionCount"]), ("Healthy", &json!(1)));
}

#[test]
fn a_stale_annotation_is_mended_in_passing() {
    let mut app = App::healthy(2, rolling());
    let name = app.set_name("shop:1");
    app.patch(
        "ReplicaSet",
        &name,
        &json!({"metadata": {"annotations": {"rollout.argoproj.io/desired-replicas": "9"}}}),
    );
    app.deploy("shop:2");
    app.rests_as("Healthy", &[("shop:2", 2)]);
}

#[test]
fn pods_that_never_start_degrade_the_rollout_which_then_goes_idle() {
    let mut app = App::updating(
        2,
        blue_green(json!({"autoPromotionEnabled": true, "scaleDownDelaySeconds": 150})),
    );
    app.edit(json!({"progressDeadlineSeconds": 100}));
    app.deploy("shop:3-unready");
    app.rests_as("Degraded", &[("shop:2", 2), ("shop:3-unready", 2)]);
    assert!(app.message().starts_with("ProgressDeadlineExceeded: ReplicaSet \"shop-"));
    app.edit(json!({"progressDeadlineAbort": true}));
    app.rests_as("Degraded", &[("shop:2", 2)]);
    assert!(app.message().starts_with("RolloutAborted"));
}

#[test]
fn only_a_new_high_in_available_pods_resets_the_deadline() {
    let mut app = App::healthy(10, routed(json!({"steps": paused_at(&[50])})));
    app.edit(json!({"progressDeadlineSeconds": 60}));
    app.deploy("shop:2");
    for ready in [2, 1].repeat(5) {
        app.limit("shop:2", Some(ready));
        app.pass(10);
    }
    assert_eq!(app.phase(), "Degraded");
    app.limit("shop:2", None);
    app.rests_as("Paused", &[("shop:1", 10), ("shop:2", 5)]);
}

#[test]
fn a_restart_evicts_every_pod_within_the_budget_and_makes_no_revision() {
    let mut app = App::healthy(8, rolling());
    let at = "2027-01-15T08:05:00Z";
    app.edit(json!({"restartAt": at}));
    app.pass(3 * MINUTE);
    assert_eq!((app.phase().as_str(), app.pods_started(&app.set_name("shop:1"))), ("Healthy", 8));
    let done = |sim: &Sim| {
        let status = &sim.get("Rollout", "shop")["status"];
        assert!(status["availableReplicas"].as_u64() >= Some(6));
        status["restartedAt"] == at
    };
    assert!(app.run_until(Duration::from_secs(HOUR), done).unwrap());
    app.rests_as("Healthy", &[("shop:1", 8)]);
    assert_eq!((app.pods_started(&app.set_name("shop:1")), app.list("ReplicaSet").len()), (16, 1));
}

fn migrating(mode: &str, replicas: Option<u32>) -> App {
    let mut app = App::default();
    app.apply(crate::shop::MANIFESTS.split_once("---").unwrap().0).unwrap();
    app.patch("Deployment", "shop", &json!({"spec": {"replicas": 4}}));
    let reference =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop", "scaleDown": mode});
    app.edit(json!({"workloadRef": reference, "strategy": rolling()}));
    if let Some(replicas) = replicas {
        app.edit(json!({"replicas": replicas}));
    }
    app.pass(0);
    app
}

#[test]
fn a_referenced_deployment_gives_the_template_and_is_retired_as_asked() {
    for (mode, midway, at_last) in [("never", 4, 4), ("onsuccess", 4, 0), ("progressively", 1, 0)] {
        let mut app = migrating(mode, Some(4));
        let pods = |app: &App| app.get("Deployment", "shop")["spec"]["replicas"].clone();
        app.limit("shop:1", Some(3));
        app.pass(MINUTE);
        assert_eq!(pods(&app), midway, "{mode}");
        app.limit("shop:1", None);
        app.pass(MINUTE);
        assert_eq!(pods(&app), at_last, "{mode}");
        app.patch("Deployment", "shop", &with_image("shop:2"));
        app.rests_as("Healthy", &[("shop:2", 4)]);
        let generation = app.get("Deployment", "shop")["metadata"]["generation"].to_string();
        assert_eq!(app.status()["workloadObservedGeneration"], generation);
        assert_eq!(
            app.get("Rollout", "shop")["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"],
            generation
        );
    }
}

#[test]
fn a_service_is_given_back_when_its_rollout_goes() {
    let mut app = App::healthy(1, blue_green(json!({})));
    assert_eq!(
        app.get("Service", "live")["metadata"]["annotations"]["argo-rollouts.argoproj.io/managed-by-rollouts"],
        "shop"
    );
    app.delete("Rollout", "shop");
    app.pass(0);
    let service = app.get("Service", "live");
    assert_eq!(
        (&service["spec"]["selector"], &service["metadata"]["annotations"]),
        (&json!({"app": "shop"}), &json!({}))
    );
}

#[test]
fn a_rollout_with_no_state_of_ours_goes_on_from_upstreams_status() {
    for strategy in [routed(json!({"steps": paused_at(&[50])})), blue_green(json!({}))] {
        let mut app = App::updating(4, strategy);
        let (writes, traffic) = (app.writes().len(), app.traffic("shop:2"));
        app.command(json!({"state": null}));
        app.pass(HOUR);
        assert!(app.writes()[writes..].iter().all(|write| write.kind == "Rollout"));
        assert_eq!((app.phase().as_str(), app.traffic("shop:2")), ("Paused", traffic));
    }
}

#[test]
fn a_rollout_at_zero_replicas_still_takes_updates() {
    for strategy in [
        routed(json!({"steps": [{"setWeight": 50}]})),
        blue_green(json!({"autoPromotionEnabled": true})),
        rolling(),
    ] {
        let mut app = App::healthy(2, strategy);
        app.edit(json!({"replicas": 0}));
        app.deploy("shop:2");
        app.rests_as("Healthy", &[]);
        app.edit(json!({"replicas": 2}));
        app.rests_as("Healthy", &[("shop:2", 2)]);
    }
}

#[test]
fn a_large_deployment_is_not_retired_for_a_rollout_that_nobody_has_sized() {
    let mut app = migrating("progressively", None);
    app.pass(HOUR);
    assert_eq!(
        (&app.get("Deployment", "shop")["spec"]["replicas"], app.said("WorkloadNotScaledDown")),
        (&json!(4), 1)
    );
}

#[test]
fn pausing_a_finished_rollout_leaves_it_progressed() {
    let mut app = App::healthy(2, rolling());
    let condition = |app: &App, kind: &str| {
        let conditions = app.status()["conditions"].clone();
        conditions.as_array().unwrap().iter().find(|it| it["type"] == kind).cloned()
    };
    assert_eq!(condition(&app, "Paused"), None);
    for (paused, status) in [(true, "True"), (false, "False")] {
        app.edit(json!({"paused": paused}));
        app.pass(MINUTE);
        assert_eq!(condition(&app, "Paused").unwrap()["status"], status);
        assert_eq!(condition(&app, "Progressing").unwrap()["reason"], "NewReplicaSetAvailable");
    }
}

#[test]
fn template_metadata_beside_a_referenced_deployment_is_refused() {
    let mut app = migrating("never", Some(4));
    app.edit(json!({"template": {"metadata": {}, "spec": {"containers": []}}}));
    app.pass(MINUTE);
    assert_eq!(app.phase(), "Healthy");
    app.edit(json!({"template": {"metadata": {"labels": {"team": "a"}}}}));
    app.pass(0);
    assert!(app.message().ends_with("template must be empty for workload reference rollout"));
}
