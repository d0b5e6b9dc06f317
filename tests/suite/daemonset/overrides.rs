//! Resources for single nodes.

use super::*;

const SETTING: &str = "ExtendedDaemonsetSetting";
const ANNOTATION: &str = "resources.extendeddaemonset.datadoghq.com/default.agent.shop";

fn set(agent: &mut Agent, setting: &str, zone: &str, cpu: &str) {
    let spec = json!({
        "reference": {"kind": "ExtendedDaemonset", "name": "agent"},
        "nodeSelector": {"matchLabels": {"zone": zone}},
        "containers": [{"name": "shop", "resources": {"limits": {"cpu": cpu}}}],
    });
    agent.patch(SETTING, setting, &json!({"spec": spec}));
}

fn annotate(agent: &mut Agent, index: usize, key: &str, resources: &str) {
    agent.patch("Node", &node(index), &json!({"metadata": {"annotations": {key: resources}}}));
}

fn cpus(agent: &mut Agent) -> Vec<String> {
    agent.rests_with(&[("agent:1", 4)]);
    (0..4)
        .map(|index| text(&agent.pod(index)["spec"]["containers"][0]["resources"]["limits"]["cpu"]))
        .collect()
}

#[test]
fn an_annotation_outranks_a_setting_and_each_change_rolls_only_its_own_pods() {
    let mut agent = Agent::running(4, json!({}));
    set(&mut agent, "big", "a", "2");
    assert_eq!(cpus(&mut agent), ["2", "", "", "2"]);
    assert_eq!(agent.get(SETTING, "big")["status"], json!({"status": "valid"}));
    assert_eq!(
        agent.pod(0)["metadata"]["labels"]["extendeddaemonsetsetting.datadoghq.com/name"],
        "big"
    );
    annotate(&mut agent, 3, ANNOTATION, r#"{"limits":{"cpu":"3"}}"#);
    annotate(
        &mut agent,
        1,
        &ANNOTATION.replace("agent.", "agent.eu."),
        r#"{"limits":{"cpu":"9"}}"#,
    );
    assert_eq!(cpus(&mut agent), ["2", "", "", "3"]);
    agent.delete(SETTING, "big");
    assert_eq!(cpus(&mut agent), ["2", "", "", "3"]);
    assert_eq!(agent.deletions(0).len(), 3);
}

#[test]
fn of_two_settings_for_one_node_the_newer_wins() {
    let mut agent = Agent::running(4, json!({}));
    set(&mut agent, "older", "b", "1");
    agent.pass(5);
    set(&mut agent, "newer", "b", "2");
    assert_eq!(cpus(&mut agent), ["", "2", "", ""]);
    let status = &agent.get(SETTING, "older")["status"];
    assert!(
        status["status"] == "error" && text(&status["error"]).contains("newer Setting newer"),
        "{status}"
    );
}

/// The value is that of `md5sum` for the key, `=` and the text.
#[test]
fn the_node_hash_is_upstreams() {
    let mut agent = Agent::applied(1, json!({}));
    annotate(&mut agent, 0, ANNOTATION, r#"{"limits":{"cpu": "1"}}"#);
    agent.pass(5);
    assert_eq!(
        agent.pod(0)["metadata"]["annotations"]["extendeddaemonset.datadoghq.com/nodehash"],
        "a369a64e9b1ba73c371269be803fc755"
    );
}

#[test]
fn resources_that_no_pod_could_have_are_named_and_replace_none() {
    for bad in [
        "{",
        "[]",
        r#"{"limits":{"cpus":"1"}}"#,
        r#"{"requests":{"example.com/gpu":1}}"#,
        r#"{"limit":{}}"#,
        r#"{"limits":{"cpu":"lots"}}"#,
        r#"{"limits":{"cpu":"-1"}}"#,
        r#"{"limits":{"cpu":1},"requests":{"cpu":"1001m"}}"#,
    ] {
        let mut agent = Agent::applied(4, json!({}));
        annotate(&mut agent, 1, ANNOTATION, r#"{"limits":{"cpu":"3"}}"#);
        agent.pass(60);
        annotate(&mut agent, 1, ANNOTATION, bad);
        set(&mut agent, "typo", "a", "2 cores");
        assert_eq!(cpus(&mut agent), ["", "3", "", ""], "{bad}");
        assert!(
            agent.said("BadNodeAnnotation")[0].contains(&format!("{ANNOTATION} of node node-01"))
        );
        assert!(
            text(&agent.get(SETTING, "typo")["status"]["error"])
                .starts_with("spec.containers gives \"shop\"")
        );
        assert_eq!(agent.deletions(0).len(), 0);
    }
}
