//! Node canaries under the metrics and webhooks of a Canary.

use penstock::sim::{Prometheus, Reply};

use super::*;
use crate::shop::hooks;

fn measured(image: &str) -> Agent {
    let metric =
        json!({"name": "up", "templateRef": {"name": "up"}, "thresholdRange": {"min": 99}});
    let mut agent = Agent::applied(
        4,
        json!({"canary": {"replicas": 2, "duration": "5m", "analysis": {"threshold": 2, "metrics": [metric]}}}),
    );
    let query = r#"up{node=~"{{ nodes }}",pod=~"{{ pods }}",job="{{ name }}"}[{{ interval }}]"#;
    let provider = json!({"type": "prometheus", "address": "http://prometheus"});
    agent.patch("MetricTemplate", "up", &json!({"spec": {"provider": provider, "query": query}}));
    agent.rests_with(&[("agent:1", 4)]);
    agent.deploy(image);
    agent.pass(10);
    agent
}

#[test]
fn queries_name_the_canarys_nodes_and_pods() {
    let mut agent = measured("agent:2");
    let pods = [0, 1].map(|index| name(&agent.pod(index))).join("|");
    agent.rests_with(&[("agent:2", 4)]);
    assert_eq!(
        agent.queries(),
        vec![format!(r#"up{{node=~"node-00|node-01",pod=~"{pods}",job="agent"}}[1m]"#); 4]
    );
}

#[test]
fn a_passed_check_counts_until_the_next_one() {
    let mut agent = measured("agent:2");
    agent.edit(json!({"strategy": {"canary": {"duration": "90s"}}}));
    agent.pass(70);
    agent.restart_operator();
    agent.pass(13);
    assert_eq!((agent.state().as_str(), agent.queries().len()), ("Running", 1));
}

#[test]
fn failed_checks_roll_it_back_at_the_threshold() {
    let mut agent = measured("agent:fail");
    agent.pass(60);
    assert!(agent.state() == "Canary" && agent.said("CheckFailed").len() == 1);
    agent.rests_with(&[("agent:1", 4)]);
    assert!(agent.waiting_for().ends_with("up 0.00 < 99"), "{}", agent.waiting_for());
}

#[test]
fn a_check_that_did_not_run_is_no_pass() {
    let breakages: [fn(&mut Agent); 3] = [
        |agent| agent.set_prometheus(Prometheus::Down),
        |agent| agent.set_prometheus(Prometheus::NoSeries),
        |agent| agent.delete("MetricTemplate", "up"),
    ];
    for breakage in breakages {
        let mut agent = measured("agent:2");
        agent.edit(json!({"strategy": {"canary": {"duration": "1s"}}}));
        breakage(&mut agent);
        agent.rests_with(&[("agent:1", 4)]);
        assert_eq!(agent.state(), "Canary Failed");
    }
}

#[test]
fn a_missing_template_keeps_the_canary_from_starting_but_not_the_fleet_from_growing() {
    let mut agent = measured("agent:1");
    agent.delete("MetricTemplate", "up");
    agent.deploy("agent:2");
    agent.add_node(4);
    agent.rests_with(&[("agent:1", 5)]);
    assert!(agent.waiting_for().contains("MetricTemplate up.default, which does not exist"));
}

#[test]
fn gates_hold_the_start_and_the_promotion() {
    let mut agent =
        Agent::running(3, json!({"canary": hooks(&["confirm-rollout", "confirm-promotion"])}));
    agent.set_reply("/confirm-rollout", Reply::No);
    agent.set_reply("/confirm-promotion", Reply::No);
    agent.deploy("agent:2");
    for (gate, tried) in [("confirm-rollout", 0), ("confirm-promotion", 1)] {
        agent.pass(HOUR);
        let writes = agent.writes().len();
        agent.pass(HOUR);
        agent.has(&[("agent:1", 3 - tried), ("agent:2", tried)]);
        assert_eq!(agent.writes().len(), writes);
        assert!(agent.waiting_for().ends_with(&format!("webhook {gate} replied HTTP 403")));
        agent.set_reply(&format!("/{gate}"), Reply::Yes);
    }
    agent.rests_with(&[("agent:2", 3)]);
    let payload = &agent.calls()[0].payload;
    assert_eq!(
        [&payload["name"], &payload["namespace"], &payload["phase"]],
        ["agent", "default", "Progressing"]
    );
}

#[test]
fn a_gate_needs_approval_only_once_it_has_said_no() {
    let mut agent = Agent::running(3, json!({"canary": hooks(&["confirm-rollout"])}));
    agent.set_reply("/confirm-rollout", Reply::Silence);
    agent.deploy("agent:2");
    for (seconds, reason) in [(1, "Checks"), (HOUR, "Approval")] {
        agent.pass(seconds);
        assert_eq!(agent.status()["waitingFor"]["reason"], reason);
    }
}

#[test]
fn a_failing_rollout_hook_is_a_failed_check() {
    let mut agent = Agent::running(3, json!({"canary": hooks(&["rollout"])}));
    agent.set_reply("/rollout", Reply::Silence);
    agent.deploy("agent:2");
    agent.rests_with(&[("agent:1", 3)]);
    assert!(agent.waiting_for().ends_with("rollout webhook rollout replied no reply"));
}
