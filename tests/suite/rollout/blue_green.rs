use super::*;

#[test]
fn the_active_service_switches_once_all_pods_are_available_and_old_ones_stay_for_the_delay() {
    let mut app = App::updating(3, blue_green(json!({"scaleDownDelaySeconds": 100})));
    assert_eq!((app.selects("live"), app.selects("next")), ("shop:1".into(), "shop:2".into()));
    app.limit("shop:2", Some(2));
    app.promote();
    app.pass(MINUTE);
    assert_eq!((app.selects("live").as_str(), app.phase().as_str()), ("shop:1", "Progressing"));
    app.limit("shop:2", None);
    app.pass(99);
    assert_eq!(
        (app.selects("live").as_str(), app.phase().as_str(), app.size("shop:1")),
        ("shop:2", "Healthy", 3)
    );
    assert!(app.set("shop:1")["metadata"]["annotations"]["scale-down-deadline"].is_string());
    app.rests_as("Healthy", &[("shop:2", 3)]);
    assert_eq!(app.said("RolloutPaused"), 1);
    let status = app.status();
    assert_eq!(
        status["selector"],
        format!("app=shop,rollouts-pod-template-hash={}", text(&status["stableRS"]))
    );
}

#[test]
fn a_delay_of_zero_still_drains() {
    let mut app = App::updating(2, blue_green(json!({"scaleDownDelaySeconds": 0})));
    app.promote();
    app.pass(14);
    assert_eq!(app.size("shop:1"), 2);
    app.pass(1);
    assert_eq!(app.size("shop:1"), 0);
}

#[test]
fn a_timed_promotion_happens_by_itself_or_sooner_by_hand() {
    let timed = || {
        App::updating(
            2,
            blue_green(json!({"autoPromotionEnabled": true, "autoPromotionSeconds": 600})),
        )
    };
    let mut app = timed();
    app.pass(400);
    assert_eq!(app.selects("live"), "shop:1");
    app.pass(100);
    assert_eq!(app.selects("live"), "shop:2");
    let mut app = timed();
    app.promote();
    assert_eq!(app.selects("live"), "shop:2");
}

#[test]
fn going_back_to_a_revision_in_its_delay_is_immediate_and_at_full_size() {
    let mut app = App::updating(
        3,
        blue_green(json!({"previewReplicaCount": 1, "scaleDownDelaySeconds": 200})),
    );
    app.promote();
    app.pass(MINUTE);
    app.deploy("shop:1");
    assert_eq!(app.selects("live"), "shop:1");
    app.rests_as("Healthy", &[("shop:1", 3)]);
    assert_eq!(app.sizes("shop:1"), [0, 3]);
    let annotations = &app.set("shop:1")["metadata"]["annotations"];
    assert_eq!(
        (
            &annotations["rollout.argoproj.io/revision"],
            &annotations["rollout.argoproj.io/revision-history"]
        ),
        (&json!("3"), &json!("1"))
    );
}

#[test]
fn a_revision_that_was_never_promoted_gets_no_fast_track() {
    let mut app = App::updating(2, blue_green(json!({"scaleDownDelaySeconds": 600})));
    app.edit(json!({"rollbackWindow": {"revisions": 5}}));
    app.deploy("shop:1");
    app.pass(1);
    app.deploy("shop:2");
    app.rests_as("Paused", &[("shop:1", 2), ("shop:2", 2)]);
}

#[test]
fn only_so_many_old_revisions_get_the_delay() {
    let more = json!({"autoPromotionEnabled": true, "scaleDownDelaySeconds": 3000, "scaleDownDelayRevisionLimit": 1});
    let mut app = App::updating(2, blue_green(more));
    app.deploy("shop:3");
    app.pass(MINUTE);
    assert_eq!(["shop:1", "shop:2", "shop:3"].map(|image| app.size(image)), [0, 2, 2]);
}

#[test]
fn an_abort_delay_of_zero_keeps_the_pods_and_a_retry_needs_a_new_approval() {
    let mut app = App::updating(
        3,
        blue_green(json!({"previewReplicaCount": 1, "abortScaleDownDelaySeconds": 0})),
    );
    app.promote();
    app.command(json!({"abort": true}));
    app.rests_as("Degraded", &[("shop:1", 3), ("shop:2", 3)]);
    app.command(json!({"abort": false}));
    app.rests_as("Paused", &[("shop:1", 3), ("shop:2", 1)]);
}

#[test]
fn analysis_gates_the_switch_and_a_failure_after_it_switches_back() {
    let both = json!({"autoPromotionEnabled": true, "prePromotionAnalysis": check(), "postPromotionAnalysis": check()});
    let mut app = App::updating(3, blue_green(both));
    assert_eq!(app.selects("live"), "shop:1");
    assert_eq!(app.judge("Successful"), format!("{}-2-pre", app.set_name("shop:2")));
    app.pass(MINUTE);
    assert_eq!(
        (app.selects("live").as_str(), app.message().as_str()),
        ("shop:2", "waiting for post-promotion verification to complete")
    );
    // Switching back depends on the stable pods alone.
    app.limit("shop:2", Some(1));
    app.judge("Failed");
    assert_eq!(
        (app.selects("live").as_str(), app.message().as_str()),
        ("shop:1", "RolloutAborted: Rollout aborted update to revision 2: as judged")
    );
    app.rests_as("Degraded", &[("shop:1", 3)]);
}

#[test]
fn scaling_and_lost_pods_undo_no_analysis() {
    let both = json!({"previewReplicaCount": 1, "prePromotionAnalysis": check(), "postPromotionAnalysis": check()});
    let mut app = App::updating(2, blue_green(both));
    app.limit("shop:2", Some(0));
    app.pass(MINUTE);
    app.limit("shop:2", None);
    app.judge("Successful");
    app.edit(json!({"replicas": 4}));
    app.pass(MINUTE);
    app.promote();
    app.pass(MINUTE);
    app.edit(json!({"replicas": 6}));
    app.pass(MINUTE);
    assert_eq!((app.size("shop:1"), app.size("shop:2")), (6, 6));
    app.judge("Successful");
    app.rests_as("Healthy", &[("shop:2", 6)]);
    assert_eq!(app.list("AnalysisRun").len(), 2);
}

#[test]
fn pods_carry_the_metadata_of_their_role_without_a_restart() {
    let roles = json!({"activeMetadata": {"labels": {"role": "active"}}, "previewMetadata": {"labels": {"role": "preview"}, "annotations": {"note": "new"}}});
    let mut app = App::updating(2, blue_green(roles));
    let roles = |app: &App, image: &str| -> Vec<Value> {
        let pods = app
            .list("Pod")
            .into_iter()
            .filter(|pod| pod["spec"]["containers"][0]["image"] == image);
        pods.map(|pod| {
            json!([pod["metadata"]["labels"]["role"], pod["metadata"]["annotations"]["note"]])
        })
        .collect()
    };
    assert_eq!(roles(&app, "shop:1"), vec![json!(["active", null]); 2]);
    assert_eq!(roles(&app, "shop:2"), vec![json!(["preview", "new"]); 2]);
    app.promote();
    assert_eq!(roles(&app, "shop:1"), vec![json!([null, null]); 2]);
    assert_eq!(roles(&app, "shop:2"), vec![json!(["active", null]); 2]);
    app.rests_as("Healthy", &[("shop:2", 2)]);
    assert_eq!(app.pods_started(&app.set_name("shop:2")), 2);
}

#[test]
fn the_first_revision_is_active_from_its_first_pod() {
    let roles = json!({"activeMetadata": {"labels": {"role": "active"}}, "previewMetadata": {"labels": {"role": "preview"}}});
    let mut app = App::applied(2, blue_green(roles));
    app.pass(0);
    assert_eq!(app.set("shop:1")["spec"]["template"]["metadata"]["labels"]["role"], "active");
}

#[test]
fn a_switch_of_upstreams_that_was_undone_by_hand_needs_an_approval_again() {
    let paused = App::updating(2, blue_green(json!({})));
    let mut objects = paused.objects();
    let status = &mut objects.iter_mut().find(|it| it["kind"] == "Rollout").unwrap()["status"];
    status["blueGreen"]["activeSelector"] = status["currentPodHash"].clone();
    for field in ["state", "pauseConditions", "controllerPause"] {
        status.as_object_mut().unwrap().remove(field);
    }
    let mut app = App::default();
    app.pass(paused.elapsed().as_secs());
    app.restore(&objects);
    app.rests_as("Paused", &[("shop:1", 2), ("shop:2", 2)]);
    assert_eq!(app.selects("live"), "shop:1");
}
