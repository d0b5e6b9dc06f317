//! F4: the dead pods of a failed canary used up the budget, so the rollback never began.

use super::*;

/// The canary has just been failed. Also returns the UIDs of the three healthy pods.
fn failed() -> (Agent, Vec<String>) {
    let mut agent = Agent::running(
        15,
        json!({"rollingUpdate": {"maxUnavailable": "1%", "slowStartAdditiveIncrease": 1}, "canary": {"replicas": 12}}),
    );
    agent.deploy("agent:missing");
    agent.pass(60);
    agent.has(&[("agent:1", 3), ("agent:missing", 12)]);
    assert_eq!(
        (agent.state(), text(&agent.status()["reason"])),
        ("Canary Paused".into(), "ImagePullBackOff".into())
    );
    let healthy = agent
        .list("Pod")
        .iter()
        .filter(|pod| is_ready(pod))
        .map(|pod| text(&pod["metadata"]["uid"]))
        .collect();
    agent.fail();
    (agent, healthy)
}

#[track_caller]
fn is_restored_within_seconds(agent: &mut Agent, healthy: &[String]) {
    agent.pass(5);
    agent.has(&[("agent:1", 15)]);
    let status = agent.status();
    assert_eq!([&status["desired"], &status["ready"], &status["upToDate"]], [15, 15, 15]);
    assert_eq!((agent.state().as_str(), &status["canary"]), ("Canary Failed", &Value::Null));
    assert!(healthy.len() == 3 && healthy.iter().all(|uid| agent.uids().contains(uid)));
}

#[test]
fn f4_all_twelve_are_replaced_together() {
    let (mut agent, healthy) = failed();
    let (from, now) = (agent.writes().len(), agent.elapsed().as_secs());
    is_restored_within_seconds(&mut agent, &healthy);
    assert_eq!(agent.deletions(from), [now; 12]);
}

#[test]
fn f4_ends_the_same_after_a_restart_at_any_write() {
    for writes in 1..=40 {
        let (mut agent, healthy) = failed();
        agent.restart_operator_after(writes);
        is_restored_within_seconds(&mut agent, &healthy);
    }
}

#[test]
fn f4_applying_the_failed_template_again_changes_nothing() {
    let (mut agent, _) = failed();
    let (failed, spec) =
        (text(&agent.status()["canary"]["replicaSet"]), agent.get(EDS, "agent")["spec"].clone());
    agent.rests_with(&[("agent:1", 15)]);
    assert_eq!(agent.get(EDS, "agent")["spec"], spec);
    assert_eq!(agent.get(ERS, &failed)["status"]["status"], "canary-failed");
    let uids = agent.uids();

    // Even without its replica set, and with an approval.
    agent.delete(ERS, &failed);
    agent.edit(spec);
    agent.annotate("canary-valid", &failed);
    agent.rests_with(&[("agent:1", 15)]);
    assert_eq!((agent.state().as_str(), agent.uids()), ("Canary Failed", uids));
    assert!(agent.waiting_for().contains("penstock.dev/retry"));
    assert!(
        text(&condition(&agent.get(EDS, "agent"), "Canary-Failed")["message"]).contains(&failed)
    );
}

#[test]
fn f4_the_failed_replica_set_goes_two_minutes_after_the_failure_once_the_template_has() {
    let (mut agent, _) = failed();
    agent.pass(10);
    agent.deploy("agent:1");
    agent.pass(105);
    assert_eq!((agent.state().as_str(), agent.list(ERS).len()), ("Running", 2));
    assert_eq!(condition(&agent.get(EDS, "agent"), "Canary-Failed"), Value::Null);
    agent.pass(10);
    assert_eq!(agent.list(ERS).len(), 1);
}
