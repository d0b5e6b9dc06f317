//! How a Rollout uses AnalysisRuns.

use super::*;

fn analysing() -> App {
    App::updating(
        4,
        routed(json!({"steps": [{"setWeight": 50}, {"analysis": check()}, {"pause": {}}]})),
    )
}

#[test]
fn a_step_run_has_upstreams_name_labels_and_arguments() {
    let args = json!([
        {"name": "a", "valueFrom": {"podTemplateHashValue": "Stable"}},
        {"name": "b", "valueFrom": {"fieldRef": {"fieldPath": "spec.template.metadata.labels['app']"}}},
    ]);
    let mut app = App::updating(
        2,
        json!({"canary": {"steps": [{"analysis": joined(check(), json!({"args": args}))}]}}),
    );
    let status = app.status();
    let run = app.get("AnalysisRun", &format!("{}-2-0", app.set_name("shop:2")));
    assert_eq!(
        run["metadata"]["labels"],
        json!({"app": "shop", "rollout-type": "Step", "step-index": "0", "rollouts-pod-template-hash": status["currentPodHash"]})
    );
    assert_eq!(
        run["spec"]["args"],
        json!([{"name": "a", "value": status["stableRS"]}, {"name": "b", "value": "shop"}])
    );
    assert_eq!(status["canary"]["currentStepAnalysisRunStatus"]["name"], run["metadata"]["name"]);
    app.judge("Successful");
    app.rests_as("Healthy", &[("shop:2", 2)]);
}

#[test]
fn a_failure_aborts_and_a_retry_gets_a_new_run() {
    for phase in ["Failed", "Error"] {
        let mut app = analysing();
        let first = app.judge(phase);
        assert_eq!(app.traffic("shop:2"), 0);
        app.rests_as("Degraded", &[("shop:1", 4)]);
        app.command(json!({"abort": false}));
        app.pass(MINUTE);
        assert_eq!(app.judge("Successful"), format!("{first}.1"));
        assert_eq!(app.message(), "CanaryPauseStep");
    }
}

#[test]
fn an_inconclusive_run_pauses_until_it_is_skipped_or_run_again() {
    let mut app = analysing();
    app.judge("Inconclusive");
    app.rests_as("Paused", &[("shop:1", 4), ("shop:2", 2)]);
    assert_eq!(app.message(), "InconclusiveAnalysisRun");
    app.promote();
    app.judge("Inconclusive");
    app.command(json!({"pauseConditions": null, "controllerPause": false, "currentStepIndex": 2}));
    assert_eq!(app.message(), "CanaryPauseStep");
}

#[test]
fn a_run_that_is_cancelled_opens_no_gate() {
    let mut app = analysing();
    app.command(json!({"abort": true}));
    let cancelled = app.list("AnalysisRun").remove(0);
    assert_eq!(cancelled["spec"]["terminate"], true);
    app.patch(
        "AnalysisRun",
        &text(&cancelled["metadata"]["name"]),
        &json!({"status": {"phase": "Successful"}}),
    );
    app.command(json!({"abort": false}));
    app.pass(HOUR);
    assert_eq!((&app.status()["currentStepIndex"], app.list("AnalysisRun").len()), (&json!(1), 2));
}

#[test]
fn a_background_run_starts_at_its_step_can_abort_a_pause_and_ends_with_the_update() {
    let background = || {
        App::updating(
            4,
            routed(
                json!({"analysis": joined(check(), json!({"startingStep": 2})), "steps": paused_at(&[25, 50])}),
            ),
        )
    };
    let mut app = background();
    assert!(app.list("AnalysisRun").is_empty());
    app.promote();
    app.pass(MINUTE);
    assert_eq!(app.judge("Failed"), format!("{}-2", app.set_name("shop:2")));
    app.rests_as("Degraded", &[("shop:1", 4)]);

    let mut app = background();
    app.promote();
    app.pass(MINUTE);
    app.promote();
    app.pass(5 * MINUTE);
    assert!(text(&app.status()["waitingFor"]["message"]).contains("smoke has no result yet"));
    app.say("promote");
    app.rests_as("Healthy", &[("shop:2", 4)]);
    assert_eq!(app.list("AnalysisRun")[0]["spec"]["terminate"], true);
}

#[test]
fn a_template_that_goes_missing_holds_the_update_but_not_an_abort_or_scaling() {
    let mut app = App::updating(
        4,
        routed(json!({"steps": [{"setWeight": 50}, {"pause": {}}, {"analysis": check()}]})),
    );
    app.edit(json!({"progressDeadlineSeconds": 2 * HOUR}));
    app.pass(0);
    app.delete("AnalysisTemplate", "check");
    app.promote();
    app.edit(json!({"replicas": 6}));
    app.rests_as("Degraded", &[("shop:1", 6), ("shop:2", 3)]);
    assert!(app.message().contains("spec.strategy.canary.steps[2].analysis"), "{}", app.message());
    app.command(json!({"abort": true}));
    app.rests_as("Degraded", &[("shop:1", 6)]);
}

#[test]
fn old_runs_and_revisions_are_kept_up_to_their_limits() {
    let mut app = App::healthy(1, json!({"canary": {"steps": [{"analysis": check()}]}}));
    app.edit(json!({"revisionHistoryLimit": 2, "analysis": {"successfulRunHistoryLimit": 1}}));
    for version in 2..=5 {
        app.deploy(&format!("shop:{version}"));
        app.judge("Successful");
        app.pass(MINUTE);
    }
    let mut images: Vec<String> = app.list("ReplicaSet").iter().map(image).collect();
    images.sort();
    assert_eq!(
        (images, app.list("AnalysisRun").len()),
        (vec!["shop:3".into(), "shop:4".into(), "shop:5".into()], 1)
    );
}

#[test]
fn an_argument_may_name_what_the_rollout_has_yet_to_be_given() {
    let from = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let args = [
        from("a", "metadata.annotations['rollout.argoproj.io/revision']"),
        from("b", "metadata.labels['none']"),
    ];
    let app = App::updating(
        2,
        json!({"canary": {"steps": [{"analysis": joined(check(), json!({"args": args}))}]}}),
    );
    assert_eq!(
        app.list("AnalysisRun")[0]["spec"]["args"],
        json!([{"name": "a", "value": "2"}, {"name": "b", "value": ""}])
    );
}
