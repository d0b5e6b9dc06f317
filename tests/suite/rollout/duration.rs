//! `status.duration`, which dashboards read.

use super::*;

fn duration(app: &App) -> Value {
    app.status()["duration"].clone()
}

/// The outcome, and the seconds spent waiting for a person.
#[track_caller]
fn ended(app: &App) -> (String, Option<u64>) {
    let duration = duration(app);
    let at = |field: &str| duration[field].as_str().expect(field);
    assert!(at("rolloutStartedAt") <= at("finishedAt"));
    assert!(duration["manualPauseStartedAt"].is_null());
    (text(&duration["completionStatus"]), duration["totalManualPauseDurationSeconds"].as_u64())
}

fn strategies() -> [Value; 2] {
    [blue_green(json!({})), json!({"canary": {"steps": paused_at(&[50])}})]
}

#[test]
fn a_first_deploy_is_timed_and_scaling_is_not() {
    for strategy in strategies() {
        let mut app = App::healthy(2, strategy);
        assert_eq!(ended(&app), ("Promoted".into(), None));
        let before = duration(&app);
        app.edit(json!({"replicas": 4}));
        app.rests_as("Healthy", &[("shop:1", 4)]);
        assert_eq!(duration(&app), before);
    }
}

#[test]
fn only_a_pause_with_no_end_counts_as_manual() {
    let steps = json!([{"pause": {"duration": 60}}, {"pause": {}}]);
    let mut app = App::healthy(2, json!({"canary": {"steps": steps}}));
    app.deploy("shop:2");
    app.pass(30);
    assert!(duration(&app)["manualPauseStartedAt"].is_null());
    app.edit(json!({"paused": true}));
    app.pass(10);
    app.edit(json!({"paused": false}));
    app.pass(120);
    app.promote();
    app.rests_as("Healthy", &[("shop:2", 2)]);
    assert_eq!(ended(&app), ("Promoted".into(), Some(110)));
}

#[test]
fn an_abort_ends_an_attempt_and_a_retry_begins_another() {
    for strategy in strategies() {
        let mut app = App::updating(2, strategy);
        app.command(json!({"abort": true}));
        assert_eq!(ended(&app).0, "Aborted");
        let first = duration(&app)["rolloutStartedAt"].clone();
        app.command(json!({"abort": false}));
        assert_ne!(duration(&app)["rolloutStartedAt"], first);
        assert!(duration(&app)["completionStatus"].is_null());
        app.command(json!({"promoteFull": true}));
        app.pass(MINUTE);
        assert_eq!(ended(&app).0, "FastPromoted");
    }
}

#[test]
fn going_back_ends_the_same_attempt_and_another_revision_replaces_it() {
    for strategy in strategies() {
        let mut app = App::updating(2, strategy);
        let started = |app: &App| duration(app)["rolloutStartedAt"].clone();
        let first = started(&app);
        app.deploy("shop:3");
        app.pass(MINUTE);
        let second = started(&app);
        assert_ne!(first, second);
        app.deploy("shop:1");
        app.pass(MINUTE);
        assert_eq!((ended(&app).0.as_str(), started(&app)), ("FastRolledBack", second));
    }
}

#[test]
fn going_back_beyond_the_revision_before_is_a_rollback_with_all_steps() {
    for strategy in strategies() {
        let mut app = App::updating(2, strategy);
        app.promote();
        app.pass(2 * MINUTE);
        app.deploy("shop:3");
        app.pass(MINUTE);
        app.promote();
        for image in ["shop:4", "shop:1"] {
            app.pass(2 * MINUTE);
            app.deploy(image);
        }
        app.pass(MINUTE);
        assert!(duration(&app)["finishedAt"].is_null());
        app.promote();
        app.pass(MINUTE);
        assert_eq!(ended(&app).0, "RolledBack");
    }
}
