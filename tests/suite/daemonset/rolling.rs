//! The rolling update: its budget, its caps and its switches.

use super::*;

fn rolling(nodes: usize, settings: Value) -> Agent {
    Agent::running(nodes, json!({"rollingUpdate": settings}))
}

/// The seconds from now at which pods are deleted on the way to `image`.
fn deletions_for(agent: &mut Agent, image: &str) -> Vec<u64> {
    let (from, now) = (agent.writes().len(), agent.elapsed().as_secs());
    agent.deploy(image);
    agent.pass(HOUR);
    agent.deletions(from).iter().map(|at| at - now).collect()
}

fn creations(agent: &Agent) -> Vec<u64> {
    agent
        .writes()
        .iter()
        .filter(|write| write.kind == "Pod")
        .map(|write| write.at.as_secs())
        .collect()
}

#[test]
fn each_window_replaces_at_most_the_budget_rounded_up() {
    let mut agent = rolling(7, json!({"maxUnavailable": "30%"}));
    assert_eq!(deletions_for(&mut agent, "agent:2"), [0, 0, 0, 10, 10, 10, 20]);
    agent.edit(json!({"strategy": {"reconcileFrequency": "500ms"}}));
    assert_eq!(deletions_for(&mut agent, "agent:3"), [0, 0, 0, 3, 3, 3, 6]);
    agent.rests_with(&[("agent:3", 7)]);
    assert_eq!(agent.list(ERS).len(), 1);
}

#[test]
fn slow_start_and_the_parallel_cap_limit_creations_in_each_window() {
    let settings = json!({"slowStartAdditiveIncrease": 1, "slowStartIntervalDuration": "20s", "maxParallelPodCreation": 3});
    let agent = rolling(16, settings);
    assert_eq!(creations(&agent), [0, 10, 20, 20, 30, 30, 40, 40, 40, 50, 50, 50, 60, 60, 60, 70]);
}

#[test]
fn a_bad_image_takes_down_no_more_than_the_budget_and_a_good_one_ends_that() {
    for image in ["agent:missing", "agent:crash", "agent:unready"] {
        let mut agent = rolling(9, json!({"maxUnavailable": 2}));
        agent.deploy(image);
        agent.rests_with(&[("agent:1", 7), (image, 2)]);
        let wait = agent.waiting_for();
        assert!(wait.starts_with("7 of 9 nodes to be updated, with 2 unavailable and 2 allowed"));
        assert_eq!(wait.contains(&format!("with image {image} is in")), image != "agent:unready");
        let status = agent.status();
        assert_eq!([&status["current"], &status["available"], &status["upToDate"]], [9, 7, 2]);
        assert_eq!(deletions_for(&mut agent, "agent:1"), [0, 0]);
    }
}

#[test]
fn pods_that_were_down_go_first_and_do_not_block_the_rest() {
    let mut agent = rolling(20, json!({"maxUnavailable": "5%"}));
    [17, 18, 19].into_iter().for_each(|index| agent.break_pod(index));
    agent.deploy("agent:2");
    agent.pass(25);
    assert_eq!([17, 18, 19].map(|index| image(&agent.pod(index))), ["agent:2"; 3]);
    agent.has(&[("agent:1", 17), ("agent:2", 3)]);
    agent.rests_with(&[("agent:2", 20)]);
}

#[test]
fn a_pod_that_has_recovered_is_not_deleted_as_down_by_a_lagging_cache() {
    let mut agent = rolling(3, json!({}));
    (0..2).for_each(|index| agent.break_pod(index));
    agent.lag("Pod", Duration::from_secs(30));
    agent.set_pod_status(0, json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    assert_eq!(deletions_for(&mut agent, "agent:missing"), [30]);
    assert!(is_ready(&agent.pod(0)));
}

#[test]
fn an_outage_does_not_send_a_new_version_everywhere_at_once() {
    let mut agent = rolling(9, json!({"maxUnavailable": 2}));
    (0..9).for_each(|index| agent.break_pod(index));
    agent.deploy("agent:crash");
    agent.rests_with(&[("agent:1", 7), ("agent:crash", 2)]);
}

#[test]
fn a_pod_that_will_not_go_is_deleted_once_and_holds_the_budget_until_it_is_forgiven() {
    let mut agent = rolling(4, json!({}));
    agent.edit(json!({"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}));
    agent.pass(HOUR);
    agent.set_node_up(0, false);
    assert_eq!(deletions_for(&mut agent, "agent:2"), [0]);
    assert_eq!(agent.status()["ignoredUnresponsiveNodes"], 1);
    assert!(
        agent.waiting_for().contains("such as node-00")
            && agent.waiting_for().ends_with("raise maxPodSchedulerFailure")
    );
    agent.edit(json!({"strategy": {"rollingUpdate": {"maxPodSchedulerFailure": "1%"}}}));
    agent.rests_with(&[("agent:1", 1), ("agent:2", 3)]);
}

#[test]
fn only_a_node_that_goes_down_on_the_new_revision_stops_the_update() {
    let mut agent = rolling(5, json!({}));
    agent.set_node_up(4, false);
    agent.deploy("agent:2");
    agent.pass(5);
    agent.set_node_up(0, false);
    agent.rests_with(&[("agent:1", 4), ("agent:2", 1)]);
    assert!(agent.waiting_for().contains("1 nodes, such as node-00, went down on this revision"));
    agent.edit(json!({"strategy": {"rollingUpdate": {"maxPodSchedulerFailure": 1}}}));
    agent.rests_with(&[("agent:1", 1), ("agent:2", 4)]);
    assert_eq!(agent.waiting_for(), "");
}

#[test]
fn a_pod_that_has_lost_its_label_is_named() {
    let mut agent = rolling(1, json!({}));
    let pod = name(&agent.pod(0));
    agent.patch("Pod", &pod, &json!({"metadata": {"labels": null}}));
    agent.pass(120);
    assert!(agent.waiting_for().contains(&format!("{pod}.default: one of that name exists")));
}

#[test]
fn full_nodes_are_forgiven_after_ten_minutes_up_to_the_allowance_and_all_are_reported() {
    let mut agent = rolling(5, json!({"maxPodSchedulerFailure": 1}));
    for index in [0, 1] {
        agent.patch("Node", &node(index), &json!({"status": {"allocatable": {"pods": "0"}}}));
    }
    assert_eq!(deletions_for(&mut agent, "agent:2"), [0, 601]);
    let active = agent.get(ERS, &text(&agent.status()["activeReplicaSet"]));
    assert_eq!(condition(&active, "Unschedule")["message"], "nodes:node-00;node-01");
    assert_eq!(agent.status()["ignoredUnresponsiveNodes"], 2);
}

#[test]
fn a_pause_stops_deletions_and_a_freeze_creations_too() {
    for (switch, state, stored, pods) in [
        ("rolling-update-paused", "RollingUpdate Paused", "RollingUpdatePaused", 1),
        ("rollout-frozen", "Rollout frozen", "RolloutFrozen", 0),
    ] {
        let mut agent = rolling(3, json!({}));
        agent.annotate(switch, "true");
        agent.deploy("agent:2");
        agent.add_node(3);
        agent.rests_with(&[("agent:1", 3), ("agent:2", pods)]);
        assert_eq!(agent.state(), state);
        assert!(agent.waiting_for().contains(switch));
        let active = agent.get(ERS, &text(&agent.status()["activeReplicaSet"]));
        assert_eq!(
            [stored, "Active"].map(|kind| condition(&active, kind)["status"].clone()),
            ["True", "False"]
        );
        agent.annotate(switch, "false");
        agent.rests_with(&[("agent:2", 4)]);
    }
}

#[test]
fn a_pod_that_cannot_be_written_is_named_and_costs_one_node() {
    let mut agent = rolling(3, json!({}));
    let first = name(&agent.pod(0));
    agent.deploy("agent:2");
    agent.pass(0);
    agent.refuse_writes("Pod", &first, true);
    agent.pass(600);
    agent.has(&[("agent:1", 2)]);
    assert!(
        agent.waiting_for().contains(&format!("cannot write Pod {first}")),
        "{}",
        agent.waiting_for()
    );
    agent.refuse_writes("Pod", &first, false);
    agent.rests_with(&[("agent:2", 3)]);
}
