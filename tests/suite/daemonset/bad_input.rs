//! A mistake is named, and costs no pod.

use super::*;
use crate::shop::hooks;

#[test]
fn a_bad_spec_is_a_condition_that_names_the_field() {
    let canary = |canary: Value| json!({"strategy": {"canary": canary}});
    let rolling = |rolling: Value| json!({"strategy": {"rollingUpdate": rolling}});
    let typo = json!([{"key": "zone", "operator": "in", "values": ["a"]}]);
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": typo}]}}});
    for (spec, said) in [
        (
            canary(json!({"autoFail": {"maxRestarts": 1}})),
            "autoFail.maxRestarts is below autoPause.maxRestarts",
        ),
        (
            canary(json!({"autoFail": {"canaryTimeout": "10m"}})),
            "canaryTimeout is not above duration",
        ),
        (
            canary(json!({"validationMode": "manual", "duration": "1m"})),
            "validationMode is manual, but",
        ),
        (canary(json!({"validationMode": "never"})), "validationMode is \"never\""),
        (canary(json!({"replicas": 0})), "canary.replicas is no usable amount"),
        (canary(json!({"duration": "soon"})), "canary.duration is \"soon\""),
        (canary(json!({"nodeSelector": {"zone": "a"}})), "canary.nodeSelector.zone cannot be read"),
        (canary(hooks(&["rollback"])), "webhooks[0].type is rollback, which is not built"),
        (
            canary(json!({"analysis": {"metrics": [{"name": "request-duration"}]}})),
            "request-duration, which needs a router",
        ),
        (rolling(json!({"slowStartIntervalDuration": "0s"})), "slowStartIntervalDuration is zero"),
        (rolling(json!({"maxUnavailable": "0%"})), "maxUnavailable is no usable amount"),
        (
            rolling(json!({"maxPodSchedulerFailure": "few"})),
            "maxPodSchedulerFailure is no usable amount",
        ),
        (
            rolling(json!({"maxParallelPodCreation": -1})),
            "maxParallelPodCreation is no usable amount",
        ),
        (json!({"strategy": {"reconcileFrequency": "0"}}), "reconcileFrequency is zero"),
        (
            json!({"selector": {"matchExpressions": typo}}),
            "spec.selector.matchExpressions[0].operator",
        ),
        (
            json!({"selector": {"matchExpressions": [{"key": "zone", "operator": "In"}]}}),
            "In and NotIn need values",
        ),
        (
            json!({"selector": {"matchExpressions": [{"key": "zone", "operator": "Gt", "values": ["a"]}]}}),
            "need one whole number",
        ),
        (json!({"template": {"spec": {"affinity": affinity}}}), "matchExpressions[0].operator"),
        (
            json!({"template": {"spec": {"nodeSelector": {"gpu": true}}}}),
            "spec.template.spec.nodeSelector.gpu",
        ),
        (
            json!({"template": {"spec": {"containers": []}}}),
            "spec.template.spec.containers is missing",
        ),
    ] {
        let mut agent = Agent::running(3, json!({}));
        agent.deploy("agent:2");
        agent.edit(spec);
        agent.rests_with(&[("agent:1", 3)]);
        let error = condition(&agent.get(EDS, "agent"), "ReconcileError");
        assert!(text(&error["message"]).contains(said), "{error} lacks {said}");
        assert_eq!((agent.said("InvalidSpec").len(), agent.deletions(0).len()), (1, 0));

        let good = json!({"strategy": {"canary": null, "rollingUpdate": null, "reconcileFrequency": null}, "selector": null, "template": null});
        agent.edit(good);
        agent.deploy("agent:2");
        agent.rests_with(&[("agent:2", 3)]);
        assert_eq!(condition(&agent.get(EDS, "agent"), "ReconcileError"), Value::Null);
    }
}

#[test]
fn a_selector_for_pods_empties_no_node() {
    let mut agent = Agent::running(3, json!({}));
    agent.edit(json!({"selector": {"matchLabels": {"app": "agent"}}}));
    agent.rests_with(&[("agent:1", 3)]);
    assert!(agent.waiting_for().contains("since spec.selector now matches no node that has a pod"));
}

#[test]
fn a_deleted_active_replica_set_is_made_again_and_promotes_no_canary() {
    let mut agent = Agent::trying(3, json!({}), "agent:unready");
    let active = text(&agent.status()["activeReplicaSet"]);
    agent.delete(ERS, &active);
    agent.rests_with(&[("agent:1", 2), ("agent:unready", 1)]);
    assert_eq!(agent.status()["activeReplicaSet"], active);
}

#[test]
fn a_template_that_fits_no_node_empties_none() {
    let nowhere = json!({"matchLabels": {"zone": "nowhere"}});
    for spec in [
        json!({"selector": nowhere}),
        json!({"template": {"spec": {"nodeSelector": nowhere["matchLabels"]}}}),
    ] {
        let mut agent = Agent::running(3, json!({}));
        agent.deploy("agent:2");
        agent.edit(spec);
        agent.rests_with(&[("agent:1", 3)]);
        assert!(agent.waiting_for().contains("since spec.template fits no node"));
    }
}

#[test]
fn a_refused_spec_holds_the_release_and_keeps_the_fleet() {
    let mut agent = Agent::trying(3, json!({"duration": "1m"}), "agent:2");
    agent.edit(json!({"strategy": {"reconcileFrequency": "1d"}}));
    agent.validate();
    agent.deploy("agent:3");
    agent.add_node(3);
    let pod = name(&agent.pod(2));
    agent.delete("Pod", &pod);
    agent.rests_with(&[("agent:1", 3), ("agent:2", 1)]);
    agent.edit(json!({"strategy": {"reconcileFrequency": null}}));
    agent.rests_with(&[("agent:3", 4)]);
}

#[test]
fn too_few_canary_nodes_hold_the_release_until_there_are_enough() {
    let mut agent = Agent::trying(2, json!({"replicas": 3}), "agent:2");
    agent.rests_with(&[("agent:1", 2)]);
    assert!(
        agent
            .waiting_for()
            .contains("since spec.strategy.canary.replicas asks for 3 nodes, and 2 ready ones fit")
    );
    assert_eq!((agent.said("TooFewCanaryNodes").len(), agent.deletions(0).len()), (1, 0));
    agent.add_node(2);
    agent.rests_with(&[("agent:2", 3)]);
}

#[test]
fn a_record_from_a_newer_version_is_left_as_it_is() {
    let mut agent = Agent::running(2, json!({}));
    agent.patch(EDS, "agent", &json!({"status": {"record": {"version": 99}}}));
    agent.deploy("agent:2");
    agent.rests_with(&[("agent:1", 2)]);
    assert_eq!(agent.status()["record"]["version"], 99);
    assert!(agent.waiting_for().contains("since status.record was written by a newer Penstock"));
}
