//! An Experiment of two templates, one of them with a Service, that lasts a minute.

use std::time::Duration;

use penstock::sim::{DRAIN_DELAY, POD_START, Sim};
use serde_json::{Value, json};

const HASH: &str = "rollouts-pod-template-hash";
const INSTANCE: &str = "argo-rollouts.argoproj.io/controller-instance-id";
const HOUR: Duration = Duration::from_secs(3600);

fn trial(spec: Value) -> Sim {
    let mut sim = Sim::default();
    sim.apply(include_str!("../data/experiment.yaml")).unwrap();
    edit(&mut sim, spec);
    sim
}

/// With an analysis whose run the operator leaves alone, so that the test can play it.
fn with_scripted_run(required: bool) -> Sim {
    trial(json!({
        "analyses": [{"name": "check", "templateName": "errors", "requiredForCompletion": required}],
        "analysisRunMetadata": {"labels": {INSTANCE: "test"}},
    }))
}

fn report(sim: &mut Sim, run: &str, phase: &str, measurements: u32) {
    assert!(!sim.get("AnalysisRun", run).is_null(), "there is no run {run}");
    let results = json!([{"name": "errors", "phase": phase, "count": measurements, "successful": measurements}]);
    let status = json!({"phase": phase, "message": "as measured", "metricResults": results});
    sim.patch("AnalysisRun", run, &json!({"status": status}));
}

fn edit(sim: &mut Sim, spec: Value) {
    sim.patch("Experiment", "trial", &json!({"spec": spec}));
}

fn status(sim: &Sim) -> Value {
    sim.get("Experiment", "trial")["status"].clone()
}

fn sizes(sim: &Sim) -> Value {
    sim.list("ReplicaSet").iter().map(|set| set["spec"]["replicas"].clone()).collect()
}

fn until(sim: &mut Sim, phase: &str) {
    let reached = sim.run_until(HOUR, |sim| status(sim)["phase"] == phase).unwrap();
    assert!(reached, "never {phase}: {:#}", status(sim));
}

fn rests_as(sim: &mut Sim, phase: &str) {
    until(sim, phase);
    sim.run_for(HOUR).unwrap();
    let writes = sim.writes().len();
    sim.restart_operator();
    sim.run_for(HOUR).unwrap();
    assert_eq!(sim.writes().len(), writes);
    assert_eq!((&status(sim)["phase"], &status(sim)["waitingFor"]), (&json!(phase), &Value::Null));
    assert!(sim.list("ReplicaSet").iter().all(|set| set["spec"]["replicas"] == 0));
    assert!(sim.list("Service").is_empty());
}

#[test]
fn it_runs_for_its_duration_and_scales_down_after_the_delay() {
    let mut sim = trial(json!({}));
    until(&mut sim, "Pending");
    assert_eq!(status(&sim)["waitingFor"]["reason"], "CanaryPods");
    until(&mut sim, "Running");
    let (set, service) = (sim.get("ReplicaSet", "trial-new"), sim.get("Service", "trial-new"));
    let hash = &set["metadata"]["labels"][HASH];
    let labels = json!({"app": "shop", HASH: hash});
    assert_eq!(set["spec"]["selector"]["matchLabels"], labels);
    assert_eq!(set["metadata"]["annotations"]["experiment.argoproj.io/template-name"], "new");
    assert_eq!(service["spec"]["selector"], labels);
    assert_eq!(service["spec"]["ports"][0]["name"], "tcp-80");
    let new = &status(&sim)["templateStatuses"][1];
    assert_eq!((&new["serviceName"], &new["podTemplateHash"]), (&json!("trial-new"), hash));
    assert_eq!((&new["availableReplicas"], &new["status"]), (&json!(2), &json!("Running")));

    until(&mut sim, "Successful");
    assert_eq!(sim.elapsed(), POD_START + Duration::from_secs(60));
    sim.run_for(Duration::from_secs(29)).unwrap();
    assert_eq!(sizes(&sim), json!([2, 1]));
    sim.run_for(Duration::from_secs(1)).unwrap();
    assert_eq!(sizes(&sim), json!([0, 0]));
    rests_as(&mut sim, "Successful");
    let reasons: Vec<_> = sim.events().iter().map(|event| event.reason).collect();
    let phases: Vec<_> = reasons.iter().filter(|it| it.starts_with("Experiment")).collect();
    assert_eq!(phases, [&"ExperimentPending", &"ExperimentRunning", &"ExperimentSuccessful"]);
    assert!(reasons.contains(&"TemplateRunning") && reasons.contains(&"ScalingReplicaSet"));
}

#[test]
fn pods_behind_a_service_outlast_the_drain_delay_whatever_the_spec_says() {
    let mut sim = trial(json!({"duration": null, "scaleDownDelaySeconds": 0}));
    sim.run_for(HOUR).unwrap();
    assert_eq!(status(&sim)["waitingFor"]["reason"], "Resume");
    edit(&mut sim, json!({"terminate": true}));
    sim.run_for(DRAIN_DELAY - Duration::from_millis(1)).unwrap();
    assert_eq!((sizes(&sim), sim.list("Service").len()), (json!([2, 1]), 1));
    sim.run_for(Duration::from_millis(1)).unwrap();
    assert_eq!(sizes(&sim), json!([0, 0]));
    rests_as(&mut sim, "Successful");
}

#[test]
fn pods_that_make_no_progress_fail_it_and_a_retry_starts_afresh() {
    let mut sim = trial(json!({"progressDeadlineSeconds": 100}));
    sim.limit_ready_pods("trial-new", Some(1));
    until(&mut sim, "Failed");
    assert_eq!(sim.elapsed(), POD_START + Duration::from_secs(100));
    assert_eq!(
        status(&sim)["message"],
        "Template 'new' exceeded its progressDeadlineSeconds (100)"
    );
    rests_as(&mut sim, "Failed");

    sim.limit_ready_pods("trial-new", None);
    sim.patch("Experiment", "trial", &json!({"status": null}));
    until(&mut sim, "Running");
    let annotations = &sim.get("ReplicaSet", "trial-new")["metadata"]["annotations"];
    assert_eq!(annotations["scale-down-deadline"], Value::Null);
    rests_as(&mut sim, "Successful");
}

#[test]
fn a_refused_write_is_no_verdict() {
    for (kind, name) in
        [("ReplicaSet", "trial-new"), ("Service", "trial-new"), ("AnalysisRun", "trial-check")]
    {
        let mut sim = with_scripted_run(false);
        sim.refuse_writes(kind, name, true);
        sim.run_for(HOUR).unwrap();
        assert_eq!(status(&sim)["waitingFor"]["reason"], "Write", "{kind}");
        sim.refuse_writes(kind, name, false);
        sim.run_for(Duration::from_secs(40)).unwrap();
        report(&mut sim, "trial-check", "Running", 1);
        rests_as(&mut sim, "Successful");
    }
}

#[test]
fn a_run_gets_the_facts_of_its_experiment() {
    let about = "{{templates.new.podTemplateHash}} {{ templates.old.replicaset.name }} \
        {{experiment.availableAt}} {{experiment.finishedAt}}";
    let args = json!([{"name": "about", "value": about}]);
    let mut sim = trial(json!({
        "analyses": [{"name": "check", "templateName": "errors", "args": args}],
        "dryRun": [{"metricName": "errors"}],
        "measurementRetention": [{"metricName": "errors", "limit": 3}],
    }));
    until(&mut sim, "Pending");
    assert!(sim.list("AnalysisRun").is_empty());
    until(&mut sim, "Running");
    let hash = status(&sim)["templateStatuses"][1]["podTemplateHash"].as_str().unwrap().to_owned();
    let spec = &sim.get("AnalysisRun", "trial-check")["spec"];
    let expected = format!("{hash} trial-old 2027-01-15T08:00:02Z 2027-01-15T08:01:02Z");
    assert_eq!(spec["args"][0]["value"], expected);
    assert_eq!(spec["dryRun"][0]["metricName"], "errors");
    assert_eq!(spec["measurementRetention"][0]["limit"], 3);
}

#[test]
fn measurements_decide_it() {
    for (metric, verdict) in [
        (json!({}), "Successful"),
        (json!({"successCondition": "len(result) > 0"}), "Failed"),
        (json!({"initialDelay": "5m"}), "Inconclusive"),
    ] {
        let mut sim = trial(json!({"analyses": [{"name": "check", "templateName": "errors"}]}));
        let mut spec = sim.get("AnalysisTemplate", "errors")["spec"].take();
        for (field, value) in metric.as_object().unwrap() {
            spec["metrics"][0][field] = value.clone();
        }
        sim.patch("AnalysisTemplate", "errors", &json!({"spec": spec}));
        rests_as(&mut sim, verdict);
        assert_eq!(status(&sim)["analysisRuns"][0]["phase"], verdict);
        assert!(sim.get("AnalysisRun", "trial-check")["status"]["completedAt"].is_string());
    }
}

#[test]
fn a_bad_verdict_ends_it_and_does_not_count_for_the_retry() {
    for verdict in ["Failed", "Error", "Inconclusive"] {
        let mut sim = with_scripted_run(false);
        until(&mut sim, "Running");
        report(&mut sim, "trial-check", verdict, 1);
        rests_as(&mut sim, verdict);
        assert_eq!(status(&sim)["message"], "as measured");

        sim.patch("Experiment", "trial", &json!({"status": null}));
        until(&mut sim, "Running");
        report(&mut sim, "trial-check.1", "Successful", 1);
        rests_as(&mut sim, "Successful");
    }
}

#[test]
fn a_required_analysis_decides_when_it_ends() {
    for seconds in [5, 600] {
        let mut sim = with_scripted_run(true);
        sim.run_for(Duration::from_secs(seconds)).unwrap();
        assert_eq!(status(&sim)["waitingFor"]["reason"], "Checks");
        assert_eq!(sizes(&sim), json!([2, 1]));
        report(&mut sim, "trial-check", "Successful", 1);
        until(&mut sim, "Successful");
        assert_eq!(sim.elapsed().as_secs(), seconds);
    }
}

#[test]
fn an_analysis_that_is_cut_short_passes_only_if_it_has_measured() {
    for (measurements, verdict) in [(0, "Inconclusive"), (1, "Successful")] {
        for terminate in [false, true] {
            let mut sim = with_scripted_run(false);
            until(&mut sim, "Running");
            report(&mut sim, "trial-check", "Running", measurements);
            edit(&mut sim, json!({"terminate": terminate}));
            rests_as(&mut sim, verdict);
            assert_eq!(sim.get("AnalysisRun", "trial-check")["spec"]["terminate"], true);
        }
    }
    let mut never_started = with_scripted_run(true);
    edit(&mut never_started, json!({"terminate": true}));
    rests_as(&mut never_started, "Inconclusive");

    let mut stopped_by_hand = with_scripted_run(true);
    until(&mut stopped_by_hand, "Running");
    stopped_by_hand.patch("AnalysisRun", "trial-check", &json!({"spec": {"terminate": true}}));
    report(&mut stopped_by_hand, "trial-check", "Successful", 0);
    rests_as(&mut stopped_by_hand, "Inconclusive");
}

#[test]
fn a_failed_metric_counts_even_if_its_run_has_not_ended() {
    let mut sim = with_scripted_run(false);
    until(&mut sim, "Running");
    report(&mut sim, "trial-check", "Failed", 1);
    sim.patch("AnalysisRun", "trial-check", &json!({"status": {"phase": "Running"}}));
    rests_as(&mut sim, "Failed");
}

#[test]
fn deleted_children_come_back() {
    let mut sim = with_scripted_run(true);
    until(&mut sim, "Running");
    let children =
        [("ReplicaSet", "trial-new"), ("Service", "trial-new"), ("AnalysisRun", "trial-check")];
    children.iter().for_each(|(kind, name)| sim.delete(kind, name));
    sim.run_for(POD_START).unwrap();
    assert!(children.iter().all(|(kind, name)| !sim.get(kind, name).is_null()));
    assert_eq!(status(&sim)["phase"], "Running");
}

#[test]
fn a_restart_after_any_write_changes_nothing() {
    for writes in 1..16 {
        let mut sim = with_scripted_run(false);
        sim.restart_operator_after(writes);
        sim.run_for(Duration::from_secs(10)).unwrap();
        report(&mut sim, "trial-check", "Running", 1);
        rests_as(&mut sim, "Successful");
        assert_eq!((sim.pods_started("trial-new"), sim.list("AnalysisRun").len()), (2, 1));
    }
}

#[test]
fn a_mistake_is_named_starts_nothing_and_can_be_corrected() {
    let good = trial(json!({})).get("Experiment", "trial")["spec"]["templates"].clone();
    let changed = |field: &str, value: Value| {
        let mut templates = good.clone();
        templates[1][field] = value;
        json!({"templates": templates})
    };
    let args = json!([{"name": "about", "value": "{{templates.other.podTemplateHash}}"}]);
    for (spec, expected) in [
        (json!({"duration": "soon"}), "spec.duration is \"soon\""),
        (json!({"templates": []}), "spec.templates is empty"),
        (changed("name", json!("old")), "spec.templates[1].name repeats"),
        (changed("replicas", json!(-1)), "spec.templates[1].replicas is negative"),
        (changed("selector", json!({})), "spec.templates[1].selector is empty"),
        (changed("selector", json!({"matchLabels": {"a": "b"}})), "which the template lacks"),
        (changed("template", json!({"spec": 7})), "spec.templates[1].template has no containers"),
        (changed("minReadySeconds", json!(601)), "longer than progressDeadlineSeconds"),
        (changed("service", json!({"name": "theirs"})), "is not this Experiment's"),
        (json!({"analyses": [{"name": "a", "templateName": "absent"}]}), "does not exist"),
        (json!({"analyses": [{"name": "a", "templateName": "errors", "args": args}]}), "resolve"),
    ] {
        let mut sim = trial(spec);
        sim.patch("Service", "theirs", &json!({}));
        sim.run_for(HOUR).unwrap();
        let condition = &status(&sim)["conditions"][1];
        assert_eq!(condition["type"], "InvalidSpec", "{expected}");
        assert!(condition["message"].as_str().unwrap().contains(expected), "{condition}");
        assert_eq!(sizes(&sim), json!([]));

        edit(&mut sim, json!({"templates": good, "duration": "1m", "analyses": null}));
        until(&mut sim, "Successful");
        assert_eq!(status(&sim)["conditions"][1], Value::Null);
    }
}

#[test]
fn a_spec_that_breaks_leaves_the_pods_alone_and_can_still_be_terminated() {
    let mut sim = trial(json!({}));
    until(&mut sim, "Running");
    edit(&mut sim, json!({"templates": "nonsense"}));
    sim.run_for(HOUR).unwrap();
    assert_eq!(sizes(&sim), json!([2, 1]));
    edit(&mut sim, json!({"terminate": true}));
    rests_as(&mut sim, "Successful");
}

#[test]
fn another_controllers_experiment_is_left_alone() {
    let mut sim = trial(json!({}));
    sim.patch("Experiment", "trial", &json!({"metadata": {"labels": {INSTANCE: "other"}}}));
    sim.run_for(HOUR).unwrap();
    assert!(sim.writes().is_empty());
}
