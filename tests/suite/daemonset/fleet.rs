//! One pod on each eligible node.

use super::*;

fn pod_spec(spec: Value) -> Value {
    json!({"template": {"spec": spec}})
}

fn affinity(terms: Value) -> Value {
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    pod_spec(json!({"affinity": {"nodeAffinity": required}}))
}

fn covered(agent: &Agent) -> Vec<usize> {
    (0..9).filter(|index| !agent.pod(*index).is_null()).collect()
}

#[test]
fn objects_have_upstreams_names_labels_and_counts() {
    let mut agent = Agent::applied(3, json!({"canary": {}}));
    let metadata =
        json!({"labels": {"team": "obs"}, "annotations": {"argocd.argoproj.io/tracking-id": "x"}});
    agent.patch(EDS, "agent", &json!({"metadata": metadata}));
    agent.rests_with(&[("agent:1", 3)]);
    let (status, set, pod) = (agent.status(), agent.list(ERS).remove(0), agent.pod(0));
    for count in ["desired", "current", "ready", "available"] {
        assert_eq!([&status[count], &set["status"][count]], [3, 3], "{count}");
    }
    assert_eq!([&status["upToDate"], &status["ignoredUnresponsiveNodes"]], [3, 0]);
    assert_eq!((agent.state().as_str(), &status["waitingFor"]), ("Running", &Value::Null));
    assert_eq!(
        (text(&status["activeReplicaSet"]), text(&set["status"]["status"])),
        (name(&set), "active".into())
    );
    assert_eq!(condition(&set, "Active")["status"], "True");

    let hash =
        json!({"extendeddaemonset.datadoghq.com/templatehash": set["spec"]["templateGeneration"]});
    assert_eq!(
        set["metadata"]["labels"],
        json!({"team": "obs", "extendeddaemonset.datadoghq.com/name": "agent"})
    );
    assert_eq!(set["metadata"]["annotations"], hash);
    let labels = json!({"extendeddaemonset.datadoghq.com/name": "agent", "extendeddaemonsetreplicaset.datadoghq.com/name": name(&set)});
    assert_eq!(pod["metadata"]["labels"], labels);
    assert_eq!(
        pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/daemonset-pod"],
        "true"
    );
    assert_eq!(pod["metadata"]["ownerReferences"][0]["uid"], set["metadata"]["uid"]);
    assert_eq!(pod["spec"]["tolerations"].as_array().unwrap().len(), 6);
}

#[test]
fn the_autoscalers_template_follows_the_active_revision() {
    let mut agent = Agent::trying(3, json!({}), "agent:2");
    let shown = |agent: &Agent| image(&agent.get("PodTemplate", "agent")["template"]);
    assert_eq!(shown(&agent), "agent:1");
    agent.rests_with(&[("agent:2", 3)]);
    assert_eq!(shown(&agent), "agent:2");
    let labels = &agent.get("PodTemplate", "agent")["metadata"]["labels"];
    assert_eq!(labels["cluster-autoscaler.kubernetes.io/daemonset-pod"], "true");
}

#[test]
fn selectors_and_affinity_choose_the_nodes() {
    let test = |key: &str, operator: &str, values: &[&str]| json!({"key": key, "operator": operator, "values": values});
    for (spec, nodes) in [
        (json!({"selector": {"matchLabels": {"zone": "a"}}}), vec![0, 3]),
        (
            json!({"selector": {"matchExpressions": [test("zone", "NotIn", &["a", "b"])]}}),
            vec![2, 5],
        ),
        (pod_spec(json!({"nodeSelector": {"zone": "b"}})), vec![1, 4]),
        (pod_spec(json!({"nodeName": "node-02"})), vec![2]),
        (affinity(json!([{"matchExpressions": [test("cores", "Gt", &["3"])]}])), vec![4, 5]),
        (
            affinity(
                json!([{"matchExpressions": [test("cores", "Lt", &["1"])]}, {"matchExpressions": [test("zone", "In", &["c"])]}]),
            ),
            vec![0, 2, 5],
        ),
        (
            affinity(
                json!([{"matchFields": [test("metadata.name", "NotIn", &["node-00"])], "matchExpressions": [test("zone", "In", &["a"])]}]),
            ),
            vec![3],
        ),
        (affinity(json!([{"matchExpressions": [test("gpu", "Exists", &[])]}, {}])), vec![]),
    ] {
        let mut agent = Agent::applied(6, json!({}));
        (0..6).for_each(|index| agent.label_node(index, json!({"cores": index.to_string()})));
        agent.edit(spec.clone());
        agent.rests_with(&[("agent:1", nodes.len())]);
        assert_eq!(covered(&agent), nodes, "{spec}");
    }
}

#[test]
fn the_pin_joins_each_of_the_users_terms_and_holds_an_unscheduled_pod_to_its_node() {
    let mut agent = Agent::applied(1, json!({}));
    agent.patch("Node", &node(0), &json!({"status": {"allocatable": {"pods": "0"}}}));
    let zone = |zone: &str| json!([{"key": "zone", "operator": "In", "values": [zone]}]);
    agent.edit(affinity(json!([{"matchExpressions": zone("a")}, {"matchExpressions": zone("b")}])));
    agent.rests_with(&[("agent:1", 1)]);
    let pin = json!([{"key": "metadata.name", "operator": "In", "values": [node(0)]}]);
    let pinned = affinity(json!(
        ["a", "b"].map(|it| json!({"matchExpressions": zone(it), "matchFields": pin}))
    ));
    let spec = &agent.list("Pod")[0]["spec"];
    assert_eq!(
        (&spec["affinity"], &spec["nodeName"]),
        (&pinned["template"]["spec"]["affinity"], &Value::Null)
    );
    assert_eq!(agent.deletions(0).len(), 0);
}

#[test]
fn only_a_no_execute_taint_removes_a_running_pod() {
    let mut agent = Agent::applied(5, json!({}));
    agent.edit(pod_spec(json!({"tolerations": [{"key": "ours", "operator": "Exists"}]})));
    agent.taint(0, "theirs", "NoSchedule");
    agent.taint(1, "ours", "NoExecute");
    agent.taint(2, "node.kubernetes.io/unschedulable", "NoSchedule");
    agent.rests_with(&[("agent:1", 4)]);
    agent.taint(3, "theirs", "NoSchedule");
    agent.taint(4, "theirs", "NoExecute");
    agent.rests_with(&[("agent:1", 3)]);
    assert_eq!(covered(&agent), [1, 2, 3]);
}

#[test]
fn nodes_that_join_and_leave_are_seen_at_once() {
    let mut agent = Agent::running(2, json!({}));
    agent.add_node(2);
    agent.pass(0);
    assert_eq!(covered(&agent), [0, 1, 2]);
    agent.delete("Node", &node(0));
    agent.pass(0);
    assert!(!agent.pod(0)["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(agent.status()["desired"], 2);
}

#[test]
fn a_changed_selector_applies_to_its_own_revision_only() {
    let mut agent = Agent::running(6, json!({"canary": {"validationMode": "manual"}}));
    agent.edit(json!({"selector": {"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["c"]}]}}));
    agent.rests_with(&[("agent:1", 4)]);
    agent.edit(json!({"selector": {"matchLabels": {"zone": "a"}, "matchExpressions": null}}));
    agent.deploy("agent:2");
    agent.rests_with(&[("agent:1", 3), ("agent:2", 1)]);
    agent.validate();
    agent.rests_with(&[("agent:2", 2)]);
}

#[test]
fn a_second_pod_goes_and_the_ready_one_stays() {
    let mut agent = Agent::running(1, json!({}));
    let (pod, uids) = (agent.pod(0), agent.uids());
    let metadata =
        json!({"labels": pod["metadata"]["labels"], "creationTimestamp": "2001-01-01T00:00:00Z"});
    agent.patch("Pod", "a-twin", &json!({"metadata": metadata, "spec": pod["spec"]}));
    agent.rests_with(&[("agent:1", 1)]);
    assert_eq!(agent.uids(), uids);
}

#[test]
fn pods_that_keep_ending_are_replaced_ever_more_slowly() {
    let mut agent = Agent::running(1, json!({}));
    let mut pauses = Vec::new();
    for _ in 0..10 {
        let (from, now) = (agent.writes().len(), agent.elapsed().as_secs());
        agent.set_pod_status(0, json!({"phase": "Failed"}));
        let replaced = |sim: &Sim| {
            sim.list("Pod").iter().any(|pod| pod["status"]["phase"] == "Running" && is_ready(pod))
        };
        assert!(agent.run_until(Duration::from_secs(HOUR), replaced).unwrap());
        pauses.push(agent.deletions(from)[0] - now);
    }
    assert_eq!(pauses, [0, 10, 20, 40, 80, 160, 320, 640, 900, 900]);
    agent.rests_with(&[("agent:1", 1)]);
}

#[test]
fn a_lagging_cache_makes_no_second_pod() {
    let mut agent = Agent::applied(9, json!({"rollingUpdate": {"maxUnavailable": 3}}));
    agent.lag("Pod", Duration::from_secs(45));
    agent.rests_with(&[("agent:1", 9)]);
    agent.deploy("agent:2");
    agent.rests_with(&[("agent:2", 9)]);
    assert_eq!(agent.deletions(0).len(), 9);
}

fn old_pod(agent: &mut Agent, index: usize, metadata: Value) {
    let spec =
        json!({"nodeName": node(index), "containers": [{"name": "shop", "image": "agent:0"}]});
    agent.patch("Pod", &format!("old-{index}"), &json!({"metadata": metadata, "spec": spec}));
}

#[test]
fn a_daemon_sets_pods_are_replaced_within_the_budget_once_it_lets_go() {
    let mut agent = Agent::applied(3, json!({}));
    agent.edit(pod_spec(json!({"tolerations": [{"key": "migrating", "operator": "Exists"}]})));
    agent.annotate("old-daemonset", "old");
    agent.patch("DaemonSet", "old", &with_image("agent:0"));
    let owner = json!({"kind": "DaemonSet", "name": "old", "controller": true});
    (0..3).for_each(|index| old_pod(&mut agent, index, json!({"ownerReferences": [owner]})));
    agent.rests_with(&[("agent:0", 3)]);
    assert!(
        agent.waiting_for().starts_with("DaemonSet old to give up 3 nodes"),
        "{}",
        agent.waiting_for()
    );

    (0..3).for_each(|index| agent.taint(index, "migrating", "NoSchedule"));
    let now = agent.elapsed().as_secs();
    agent.rests_with(&[("agent:1", 3)]);
    assert_eq!(agent.deletions(0), [now, now + 10, now + 20]);
}

#[test]
fn orphans_with_the_name_label_are_an_old_revision() {
    let mut agent = Agent::applied(3, json!({}));
    (0..3).for_each(|index| {
        old_pod(
            &mut agent,
            index,
            json!({"labels": {"extendeddaemonset.datadoghq.com/name": "agent"}}),
        )
    });
    agent.rests_with(&[("agent:1", 3)]);
    assert_eq!(agent.deletions(0), [0, 10, 20]);
}

#[test]
fn upstreams_replica_set_and_pods_are_kept_under_their_own_hash() {
    let mut agent = Agent::applied(2, json!({"canary": {}}));
    let owner = agent.get(EDS, "agent");
    let mut template = owner["spec"]["template"].clone();
    template["metadata"] = json!({"name": ""});
    template["spec"]["containers"][0]["resources"] = json!({});
    let owners = json!([{"uid": owner["metadata"]["uid"], "controller": true}]);
    agent.patch(ERS, "agent-x7k2p", &json!({"metadata": {"ownerReferences": owners}, "spec": {"template": template, "templateGeneration": "a2bb"}}));
    agent.patch(
        EDS,
        "agent",
        &json!({"status": {"activeReplicaSet": "agent-x7k2p", "state": "Running"}}),
    );
    let labels = json!({"extendeddaemonset.datadoghq.com/name": "agent", "extendeddaemonsetreplicaset.datadoghq.com/name": "agent-x7k2p"});
    old_pod(
        &mut agent,
        0,
        json!({"labels": labels, "annotations": {"extendeddaemonset.datadoghq.com/templatehash": "a2bb"}}),
    );
    agent.rests_with(&[("agent:0", 1), ("agent:1", 1)]);
    assert_eq!(
        agent.pod(1)["metadata"]["annotations"]["extendeddaemonset.datadoghq.com/templatehash"],
        "a2bb"
    );
    assert_eq!((agent.list(ERS).len(), agent.deletions(0).len()), (1, 0));
}

#[test]
fn the_longest_name_still_fits_the_labels() {
    let mut agent = Agent(Sim::default());
    agent.add_node(0);
    agent.patch(EDS, &format!("{}.{}", "a".repeat(53), "b".repeat(9)), &with_image("agent:1"));
    agent.rests_with(&[("agent:1", 1)]);
    assert_eq!(name(&agent.list(ERS)[0]).split_once('-').unwrap().0, "a".repeat(53));
}
