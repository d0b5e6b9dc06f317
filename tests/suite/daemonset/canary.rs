//! Choosing a canary's nodes, and what pauses, fails and promotes it.

use super::*;

fn reason(agent: &Agent) -> (String, String) {
    (agent.state(), text(&agent.status()["reason"]))
}

#[track_caller]
fn is_paused(agent: &Agent, why: &str) {
    assert_eq!(reason(agent), ("Canary Paused".to_owned(), why.to_owned()));
}

#[track_caller]
fn has_failed(agent: &mut Agent, why: &str, nodes: usize) {
    assert_eq!(agent.state(), "Canary Failed");
    assert!(
        matches!(&agent.said("CanaryFailed")[..], [said] if said.contains(why)),
        "{:?}",
        agent.events()
    );
    agent.rests_with(&[("agent:1", nodes)]);
}

#[test]
fn a_ready_canary_is_promoted_after_its_duration_and_keeps_its_pods() {
    let mut agent = Agent::trying(11, json!({"replicas": "10%"}), "agent:2");
    agent.has(&[("agent:1", 9), ("agent:2", 2)]);
    let (status, pod) = (agent.status(), agent.pod(0));
    assert_eq!([&status["desired"], &status["ready"], &status["upToDate"]], [11, 11, 2]);
    assert_eq!(
        (agent.state().as_str(), &pod["metadata"]["labels"][CANARY_LABEL]),
        ("Canary", &json!("true"))
    );
    let canary = agent.get(ERS, &text(&status["canary"]["replicaSet"]));
    assert_eq!(
        (&canary["status"]["status"], &canary["status"]["desired"]),
        (&json!("canary"), &json!(2))
    );
    agent.pass(592);
    assert_eq!(agent.state(), "Canary");
    agent.pass(1);
    assert_eq!(
        (agent.state(), text(&agent.status()["activeReplicaSet"])),
        ("Running".to_owned(), name(&canary))
    );
    agent.rests_with(&[("agent:2", 11)]);
    assert_eq!(agent.pod(0)["metadata"]["uid"], pod["metadata"]["uid"]);
    assert_eq!(agent.pod(0)["metadata"]["labels"][CANARY_LABEL], Value::Null);
}

#[test]
fn no_timer_promotes_a_canary_that_is_not_ready() {
    let mut agent = Agent::trying(3, json!({"duration": "1s"}), "agent:unready");
    agent.rests_with(&[("agent:1", 2), ("agent:unready", 1)]);
    assert_eq!(agent.waiting_for(), "canary pods: 0 of 1 are ready");

    let mut agent = Agent::trying(3, json!({}), "agent:2");
    agent.break_pod(0);
    agent.rests_with(&[("agent:1", 2), ("agent:2", 1)]);
}

#[test]
fn manual_validation_is_for_one_revision() {
    let mut agent = Agent::trying(3, json!({"validationMode": "manual"}), "agent:2");
    agent.rests_with(&[("agent:1", 2), ("agent:2", 1)]);
    assert_eq!(agent.waiting_for(), "a validation: penstock promote eds/agent");
    agent.validate();
    agent.deploy("agent:3");
    agent.rests_with(&[("agent:1", 2), ("agent:3", 1)]);
    agent.pause(true);
    agent.validate();
    agent.rests_with(&[("agent:3", 3)]);
}

#[test]
fn nodes_are_chosen_by_selector_health_and_spread() {
    let chosen = |canary: Value, prepare: fn(&mut Agent)| {
        let mut agent = Agent::running(9, json!({"canary": canary}));
        prepare(&mut agent);
        agent.deploy("agent:2");
        agent.pass(10);
        agent.canary_nodes()
    };
    assert_eq!(
        chosen(json!({"replicas": 2, "nodeSelector": {"matchLabels": {"zone": "b"}}}), |_| ()),
        [1, 4]
    );
    let unwell = |agent: &mut Agent| {
        agent.restart_container(0, 1);
        agent.break_pod(1);
        agent.set_node_up(2, false);
        agent.taint(3, "theirs", "NoSchedule");
    };
    assert_eq!(chosen(json!({"replicas": 2}), unwell), [4, 5]);
    let racks = |agent: &mut Agent| {
        (0..9).for_each(|index| agent.label_node(index, json!({"rack": (index / 3).to_string()})))
    };
    assert_eq!(
        chosen(json!({"replicas": 4, "nodeAntiAffinityKeys": ["rack"]}), racks),
        [0, 1, 3, 6]
    );
    let narrowed =
        |agent: &mut Agent| agent.edit(json!({"selector": {"matchLabels": {"zone": "c"}}}));
    assert_eq!(chosen(json!({"replicas": "50%"}), narrowed), [2, 5]);
}

#[test]
fn the_list_follows_deleted_nodes_and_the_count_and_outlasts_a_new_template() {
    let mut agent = Agent::trying(6, json!({"replicas": 3, "validationMode": "manual"}), "agent:2");
    let lost = name(&agent.pod(1));
    agent.delete("Node", &node(1));
    agent.delete("Pod", &lost);
    agent.rests_with(&[("agent:1", 2), ("agent:2", 3)]);
    assert_eq!(agent.canary_nodes(), [0, 2, 3]);
    agent.add_node(1);
    agent.deploy("agent:3");
    agent.rests_with(&[("agent:1", 3), ("agent:3", 3)]);
    assert_eq!(agent.canary_nodes(), [0, 2, 3]);
    agent.edit(json!({"strategy": {"canary": {"replicas": 1}}}));
    agent.rests_with(&[("agent:1", 5), ("agent:3", 1)]);
}

#[test]
fn going_back_to_the_active_template_restores_all_canary_nodes_at_once() {
    let mut agent = Agent::trying(6, json!({"replicas": 4}), "agent:2");
    agent.annotate("rollout-frozen", "true");
    agent.deploy("agent:1");
    agent.pass(3);
    agent.has(&[("agent:1", 6)]);
}

#[test]
fn restarts_pause_and_then_fail_it() {
    let mut agent = Agent::trying(3, json!({}), "agent:crash");
    agent.pass(20);
    assert_eq!(agent.state(), "Canary");
    agent.pass(10);
    is_paused(&agent, "Error");
    let canary = agent.get(ERS, &text(&agent.status()["canary"]["replicaSet"]));
    assert_eq!(
        ["PodRestarting", "Canary-Paused"].map(|kind| condition(&canary, kind)["status"].clone()),
        ["True"; 2]
    );
    agent.pass(20);
    is_paused(&agent, "Error");
    agent.pass(10);
    has_failed(&mut agent, "restarted 6 times", 3);
}

#[test]
fn switched_off_they_do_neither() {
    let mut agent = Agent::trying(
        3,
        json!({"autoPause": {"enabled": false}, "autoFail": {"enabled": false}}),
        "agent:crash",
    );
    agent.rests_with(&[("agent:1", 2), ("agent:crash", 1)]);
    assert_eq!(agent.state(), "Canary");
}

#[test]
fn restarts_that_go_on_too_long_fail_it() {
    let mut agent = Agent::trying(3, json!({"autoFail": {"maxRestartsDuration": "1m"}}), "agent:2");
    agent.restart_container(0, 1);
    agent.pass(61);
    assert_eq!(agent.state(), "Canary");
    agent.restart_container(0, 2);
    agent.pass(0);
    has_failed(&mut agent, "RestartsTimeoutExceeded", 3);
}

#[test]
fn a_late_restart_puts_off_the_promotion() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    agent.pass(500);
    agent.restart_container(0, 1);
    agent.pass(299);
    assert_eq!(agent.state(), "Canary");
    agent.pass(1);
    assert_eq!(agent.state(), "Running");
}

#[test]
fn the_timeout_holds_in_manual_mode_and_with_no_canary_pod() {
    for replicas in [1, 4] {
        let canary = json!({"replicas": replicas, "validationMode": "manual", "autoFail": {"canaryTimeout": "1m"}});
        let mut agent = Agent::trying(3, canary, "agent:2");
        agent.pass(49);
        assert_eq!(agent.state(), "Canary");
        agent.pass(1);
        has_failed(&mut agent, "TimeoutExceeded", 3);
    }
}

#[test]
fn a_pod_that_cannot_start_pauses_it_after_the_grace() {
    let agent = Agent::trying(3, json!({}), "agent:missing");
    is_paused(&agent, "ImagePullBackOff");
    let canary = agent.get(ERS, &text(&agent.status()["canary"]["replicaSet"]));
    assert_eq!(condition(&canary, "PodCannotStart")["reason"], "ImagePullBackOff");
    for (image, why) in
        [("agent:missing", "ImagePullBackOff"), ("agent:hang", "SlowStartTimeoutExceeded")]
    {
        let mut agent =
            Agent::trying(3, json!({"autoPause": {"maxSlowStartDuration": "1m"}}), image);
        agent.pass(50);
        assert_eq!(agent.state(), "Canary");
        agent.pass(1);
        is_paused(&agent, why);
    }
}

#[test]
fn an_unpause_lasts_for_this_canary_only() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    agent.restart_container(0, 3);
    agent.rests_with(&[("agent:1", 2), ("agent:2", 1)]);
    is_paused(&agent, "OOMKilled");
    agent.pause(false);
    agent.restart_container(0, 4);
    agent.pass(1);
    assert_eq!(reason(&agent), ("Canary".to_owned(), String::new()));
    agent.rests_with(&[("agent:2", 3)]);
    let object = agent.get(EDS, "agent");
    assert_eq!(
        (&condition(&object, "Canary-Paused")["status"], &object["metadata"]["annotations"]),
        (&json!("False"), &json!({}))
    );

    agent.deploy("agent:missing");
    agent.pass(10);
    agent.pause(false);
    agent.pass(10);
    agent.deploy("agent:missing2");
    agent.pass(10);
    is_paused(&agent, "ImagePullBackOff");
}

#[test]
fn a_pause_that_comes_with_the_template_holds_back_the_first_pod() {
    let mut agent = Agent::running(3, json!({"canary": {}}));
    agent.pause(true);
    agent.annotate("canary-paused-reason", "change freeze");
    agent.deploy("agent:2");
    agent.rests_with(&[("agent:1", 3)]);
    is_paused(&agent, "change freeze");
    agent.pause(false);
    agent.rests_with(&[("agent:2", 3)]);
}

#[test]
fn a_failed_canary_is_tried_again_on_request_or_with_another_template() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    for token in ["1", "2"] {
        agent.fail();
        agent.rests_with(&[("agent:1", 3)]);
        agent.retry(token);
        agent.pass(10);
        agent.has(&[("agent:1", 2), ("agent:2", 1)]);
    }
    agent.fail();
    agent.rests_with(&[("agent:1", 3)]);
    agent.deploy("agent:3");
    agent.rests_with(&[("agent:3", 3)]);
}

#[test]
fn a_fail_that_the_cache_shows_late_is_not_overwritten() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    agent.lag(ERS, Duration::from_secs(20));
    agent.fail();
    agent.break_pod(0);
    agent.pass(21);
    has_failed(&mut agent, "Manually failed", 3);
}

#[test]
fn nor_is_it_overtaken_by_the_timer() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    agent.pass(590);
    agent.lag(ERS, Duration::from_secs(20));
    agent.fail();
    agent.pass(21);
    has_failed(&mut agent, "Manually failed", 3);
}

#[test]
fn a_failure_outlasts_the_canary_strategy() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    agent.fail();
    agent.pass(5);
    agent.edit(json!({"strategy": {"canary": null}}));
    has_failed(&mut agent, "Manually failed", 3);
    agent.retry("1");
    agent.rests_with(&[("agent:2", 3)]);
}

#[test]
fn a_canary_that_takes_its_node_down_gets_no_other() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    agent.set_node_up(0, false);
    agent.rests_with(&[("agent:1", 2), ("agent:2", 1)]);
    assert_eq!((agent.canary_nodes(), agent.state()), (vec![0], "Canary".to_owned()));
}

#[test]
fn on_other_nodes_the_duration_starts_over() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    agent.pass(500);
    agent.label_node(0, json!({"zone": null}));
    agent.edit(json!({"strategy": {"canary": {"nodeSelector": {"matchLabels": {"zone": "b"}}}}}));
    agent.pass(602);
    assert_eq!((agent.canary_nodes(), agent.state()), (vec![1], "Canary".to_owned()));
}

#[test]
fn a_pause_may_come_with_the_template_that_replaces_a_canary() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    agent.pause(true);
    agent.deploy("agent:3");
    agent.pass(HOUR);
    is_paused(&agent, "Unknown");
}

#[test]
fn a_canary_that_upstream_paused_stays_paused_on_its_nodes() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    let canary = text(&agent.status()["canary"]["replicaSet"]);
    let paused = json!([{"type": "Canary-Paused", "status": "True", "reason": "ErrImagePull"}]);
    agent.patch(ERS, &canary, &json!({"status": {"conditions": paused}}));
    agent.patch(EDS, "agent", &json!({"status": {"record": null}}));
    let uids = agent.uids();
    agent.pass(HOUR);
    is_paused(&agent, "ErrImagePull");
    assert_eq!(agent.uids(), uids);
}

#[test]
fn each_example_promotes_a_good_revision_and_rolls_back_a_bad_one() {
    for (example, bad) in [
        (include_str!("../../../examples/daemonsets/agent.yaml"), "agent:missing"),
        (include_str!("../../../examples/daemonsets/judged.yaml"), "agent:fail"),
    ] {
        let mut agent = Agent(Sim::default());
        (0..6).for_each(|index| agent.add_node(index));
        agent.apply(example).unwrap();
        agent.rests_with(&[("agent:v1", 6)]);
        for (image, state) in [("agent:v2", "Running"), (bad, "Canary Failed")] {
            agent.deploy(image);
            agent.rests_with(&[("agent:v2", 6)]);
            assert_eq!(agent.state(), state);
        }
    }
}
