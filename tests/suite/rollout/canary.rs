//! A canary with no router, and the commands of upstream's clients.

use penstock::sim::Reply;

use super::*;

fn basic(steps: Value) -> Value {
    json!({"canary": {"steps": steps}})
}

#[test]
fn weights_are_met_by_pod_counts() {
    let mut app = App::updating(10, basic(paused_at(&[20, 50])));
    app.rests_as("Paused", &[("shop:1", 8), ("shop:2", 2)]);
    assert_eq!(
        (app.message().as_str(), &app.status()["currentStepIndex"]),
        ("CanaryPauseStep", &json!(1))
    );
    app.edit(json!({"replicas": 20}));
    app.rests_as("Paused", &[("shop:1", 16), ("shop:2", 4)]);
    app.promote();
    app.rests_as("Paused", &[("shop:1", 10), ("shop:2", 10)]);
    app.promote();
    app.rests_as("Healthy", &[("shop:2", 20)]);
    let status = app.status();
    assert_eq!(
        (&status["stableRS"], &status["currentStepIndex"], app.said("RolloutStepCompleted")),
        (&status["currentPodHash"], &json!(4), 4)
    );
}

#[test]
fn a_rolling_update_stays_within_surge_and_unavailability() {
    for (surge, unavailable, most, least) in [
        (json!("25%"), json!("25%"), 13, 8),
        (json!(0), json!(1), 10, 9),
        (json!(1), json!(0), 11, 10),
    ] {
        let mut app =
            App::healthy(10, json!({"canary": {"maxSurge": surge, "maxUnavailable": unavailable}}));
        app.deploy("shop:2");
        let within = |sim: &Sim| {
            let status = &sim.get("Rollout", "shop")["status"];
            assert!(
                status["replicas"].as_u64() <= Some(most)
                    && status["availableReplicas"].as_u64() >= Some(least),
                "{status:#}"
            );
            status["phase"] == "Healthy"
        };
        assert!(app.run_until(Duration::from_secs(HOUR), within).unwrap());
        app.rests_as("Healthy", &[("shop:2", 10)]);
    }
}

#[test]
fn a_timed_pause_takes_its_duration_in_any_form() {
    for duration in [json!(300), json!("300"), json!("5m")] {
        let mut app = App::updating(2, basic(json!([{"pause": {"duration": duration}}])));
        app.pass(179);
        assert_eq!(app.phase(), "Paused");
        app.pass(1);
        assert_eq!(app.phase(), "Progressing");
    }
}

#[test]
fn each_way_to_move_on_moves_exactly_one_step() {
    for command in [
        json!({"pauseConditions": null}),
        json!({"pauseConditions": []}),
        json!({"pauseConditions": null, "currentStepIndex": 1}),
        json!({"pauseConditions": null, "controllerPause": false, "currentStepIndex": 1}),
        json!({"currentStepIndex": 1}),
    ] {
        let mut app = App::updating(2, basic(json!([{"pause": {}}, {"pause": {}}, {"pause": {}}])));
        app.command(command.clone());
        app.pass(MINUTE);
        assert_eq!(
            (app.phase().as_str(), &app.status()["currentStepIndex"]),
            ("Paused", &json!(1)),
            "{command}"
        );
    }
}

#[test]
fn abort_retry_and_full_promotion() {
    for retry in [json!(false), json!(null)] {
        let mut app = App::updating(4, basic(paused_at(&[50])));
        app.command(json!({"abort": true}));
        app.rests_as("Degraded", &[("shop:1", 4)]);
        assert_eq!(
            (&app.status()["currentStepIndex"], app.status()["abortedAt"].is_string()),
            (&json!(0), true)
        );
        app.command(json!({"abort": retry}));
        app.rests_as("Paused", &[("shop:1", 2), ("shop:2", 2)]);
        app.command(json!({"abort": true}));
        app.command(json!({"promoteFull": true}));
        app.rests_as("Healthy", &[("shop:2", 4)]);
        assert!(app.status()["promoteFull"].is_null() && app.status()["abort"].is_null());
    }
}

#[test]
fn a_command_survives_a_refused_spec_and_a_restart() {
    let mut app = App::updating(4, basic(paused_at(&[50])));
    app.edit(json!({"replicas": -1}));
    app.promote();
    app.restart_operator();
    app.pass(MINUTE);
    app.edit(json!({"replicas": 4}));
    app.rests_as("Healthy", &[("shop:2", 4)]);
}

#[test]
fn a_paused_spec_holds_a_rolling_update_where_it_is_and_still_scales() {
    let mut app = App::healthy(4, json!({"canary": {"maxSurge": 1, "maxUnavailable": 0}}));
    app.deploy("shop:2");
    app.edit(json!({"paused": true}));
    app.rests_as("Paused", &[("shop:1", 3), ("shop:2", 1)]);
    app.edit(json!({"replicas": 6}));
    app.rests_as("Paused", &[("shop:1", 5), ("shop:2", 1)]);
    assert_eq!(app.message(), "manually paused");
    app.edit(json!({"paused": false}));
    app.rests_as("Healthy", &[("shop:2", 6)]);
}

#[test]
fn editing_the_steps_starts_them_over() {
    let mut app = App::updating(10, basic(paused_at(&[20, 50])));
    app.promote();
    app.edit(json!({"strategy": basic(paused_at(&[10, 50]))}));
    app.rests_as("Paused", &[("shop:1", 9), ("shop:2", 1)]);
}

#[test]
fn the_stable_service_of_a_basic_canary_is_never_left_empty() {
    let mut app =
        App::updating(4, json!({"canary": {"stableService": "live", "steps": paused_at(&[100])}}));
    app.rests_as("Paused", &[("shop:2", 4)]);
    assert_eq!(app.selects("live"), "shop:2");
    app.command(json!({"abort": true}));
    app.rests_as("Degraded", &[("shop:1", 4)]);
    assert_eq!(app.selects("live"), "shop:1");
}

#[test]
fn a_gate_holds_the_rollout_without_writes_until_its_webhook_approves() {
    let config = json!({"url": "http://hooks/gate", "interval": "1m", "metadata": {"team": "a"}});
    let mut app = App::healthy(
        2,
        basic(json!([{"setWeight": 50}, {"plugin": {"name": "penstock/gate", "config": config}}])),
    );
    app.set_reply("/gate", Reply::Silence);
    app.deploy("shop:2");
    while app.calls().is_empty() {
        app.pass(1);
    }
    assert_eq!(app.status()["waitingFor"]["reason"], "Checks");
    app.set_reply("/gate", Reply::No);
    app.pass(HOUR);
    assert_eq!(app.status()["waitingFor"]["reason"], "Approval");
    app.rests_as("Progressing", &[("shop:1", 1), ("shop:2", 1)]);
    assert_eq!(
        app.status()["waitingFor"]["message"],
        "webhook gate to approve. Its last reply: HTTP 403"
    );
    let payload = json!({"name": "shop", "namespace": "default", "phase": "Progressing", "checksum": app.status()["currentPodHash"], "images": ["shop:2"], "metadata": {"team": "a"}});
    assert_eq!(app.calls()[0].payload, payload);
    app.set_reply("/gate", Reply::Yes);
    app.rests_as("Healthy", &[("shop:2", 2)]);
}

#[test]
fn the_stable_service_of_a_basic_canary_follows_the_greater_number_of_pods() {
    let mut app =
        App::updating(8, json!({"canary": {"stableService": "live", "steps": paused_at(&[25])}}));
    app.limit("shop:2", Some(2));
    app.promote();
    app.pass(MINUTE);
    assert_eq!(app.selects("live"), "shop:1");
    app.limit("shop:2", Some(7));
    app.pass(MINUTE);
    assert_eq!((app.selects("live").as_str(), app.size("shop:1")), ("shop:2", 0));
}

#[test]
fn an_abort_after_a_full_promotion_is_not_lost() {
    let mut app = App::updating(4, basic(paused_at(&[50])));
    app.limit("shop:2", Some(2));
    app.command(json!({"promoteFull": true}));
    app.command(json!({"abort": true}));
    app.limit("shop:2", None);
    app.rests_as("Degraded", &[("shop:1", 4)]);

    let stable = app.set_name("shop:1");
    app.delete("ReplicaSet", &stable);
    app.rests_as("Degraded", &[]);
    app.deploy("shop:1");
    app.rests_as("Healthy", &[("shop:1", 4)]);
}

#[test]
fn scaling_down_a_paused_update_keeps_both_revisions() {
    let mut app = App::updating(4, basic(paused_at(&[50])));
    app.edit(json!({"paused": true}));
    app.promote();
    app.edit(json!({"replicas": 2}));
    app.rests_as("Paused", &[("shop:1", 1), ("shop:2", 1)]);
}

#[test]
fn fewer_replicas_take_unready_pods_back_to_the_surge() {
    let mut app = App::healthy(4, json!({"canary": {"maxSurge": 2, "maxUnavailable": 0}}));
    app.deploy("shop:2-unready");
    for (replicas, new) in [(4, 2), (8, 6), (4, 2)] {
        app.edit(json!({"replicas": replicas}));
        app.pass(MINUTE);
        assert_eq!((app.size("shop:1"), app.size("shop:2-unready")), (4, new));
    }
}

#[test]
fn unready_stable_pods_make_way_only_for_pods_that_are_available() {
    let mut app = App::healthy(4, json!({"canary": {"maxSurge": 1, "maxUnavailable": 0}}));
    app.limit("shop:1", Some(0));
    app.deploy("shop:2-crash");
    app.pass(MINUTE);
    assert_eq!((app.size("shop:1"), app.size("shop:2-crash")), (4, 1));
    app.deploy("shop:3");
    app.rests_as("Healthy", &[("shop:3", 4)]);
}

#[test]
fn a_restart_takes_all_pods_at_once_if_all_may_be_unavailable() {
    let strategy = json!({"canary": {"maxUnavailable": "100%", "steps": paused_at(&[25])}});
    let mut app = App::updating(4, strategy);
    app.edit(json!({"restartAt": "2027-01-15T08:04:00Z"}));
    let is_down = |sim: &Sim| sim.get("Rollout", "shop")["status"]["availableReplicas"].is_null();
    assert!(app.run_until(Duration::from_secs(HOUR), is_down).unwrap());
    app.rests_as("Paused", &[("shop:1", 3), ("shop:2", 1)]);
}
