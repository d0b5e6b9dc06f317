//! The tests play the Job controller.

use super::*;

fn job_metric(mut changes: Value) -> Value {
    let pod = json!({"spec": {"containers": [{"name": "test", "image": "test:v1"}]}});
    changes["provider"] =
        json!({"job": {"metadata": {"labels": {"team": "a"}}, "spec": {"template": pod}}});
    metric(changes)
}

fn running(changes: Value) -> Sim {
    let mut sim = started(json!({"metrics": [job_metric(changes)]}));
    assert_eq!(after(&mut sim, 1)["phase"], "Running");
    sim
}

fn jobs(sim: &Sim) -> Vec<String> {
    sim.list("Job").iter().map(|job| job["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

fn finish(sim: &mut Sim, name: &str, outcome: &str) {
    sim.patch(
        "Job",
        name,
        &json!({"status": {"conditions": [{"type": outcome, "status": "True"}]}}),
    );
}

#[test]
fn each_measurement_is_one_job_which_goes_when_it_does() {
    let mut sim = started(json!({
        "metrics": [job_metric(json!({"count": 2, "interval": "10s"}))],
        "measurementRetention": [{"metricName": "rate", "limit": 1}],
    }));
    sim.restart_operator_after(1);
    after(&mut sim, 1);
    let job = sim.get("Job", "uid-0.rate.1");
    assert_eq!(
        job["metadata"]["labels"],
        json!({"team": "a", "analysisrun.argoproj.io/uid": "uid-0"})
    );
    assert_eq!(job["metadata"]["annotations"]["analysisrun.argoproj.io/metric-name"], "rate");
    finish(&mut sim, "uid-0.rate.1", "Complete");
    after(&mut sim, 11);
    assert_eq!(jobs(&sim), ["uid-0.rate.2"]);
    finish(&mut sim, "uid-0.rate.2", "Failed");
    assert_ends(&after(&mut sim, 1), "Failed", "failed (1) > failureLimit (0)");
    assert_eq!(jobs(&sim), ["uid-0.rate.2"]);
}

#[test]
fn a_job_whose_image_cannot_be_pulled_is_never_a_pass() {
    for changes in [json!({}), json!({"inconclusiveLimit": 1})] {
        let mut sim = running(changes);
        let owner = json!({"uid": sim.get("Job", "uid-0.rate.1")["metadata"]["uid"]});
        let container = json!({"name": "test", "state": {"waiting": {"reason": "ErrImagePull"}}});
        let pod = json!({"metadata": {"ownerReferences": [owner]}, "status": {"containerStatuses": [container]}});
        sim.patch("Pod", "p", &pod);
        assert_ends(&after(&mut sim, 1), "Inconclusive", "ErrImagePull");
        assert!(jobs(&sim).is_empty());
    }
}

#[test]
fn a_job_may_run_for_long_but_not_wait_for_ever_to_start() {
    assert_ends(&after(&mut running(json!({})), 600), "Inconclusive", "started no pod");
    let mut sim = running(json!({}));
    sim.patch("Job", "uid-0.rate.1", &json!({"status": {"ready": 1}}));
    assert_eq!(after(&mut sim, 3600)["phase"], "Running");
}

#[test]
fn a_metric_that_cannot_fail_passes_with_a_warning() {
    let mut sim = running(json!({"count": 1, "failureLimit": 1}));
    finish(&mut sim, "uid-0.rate.1", "Failed");
    assert_eq!(after(&mut sim, 1)["phase"], "Successful");
    assert_eq!(reasons(&sim), ["MetricCannotFail", "MetricSuccessful", "AnalysisRunSuccessful"]);
}

#[test]
fn terminating_stops_the_job() {
    let mut sim = running(json!({}));
    sim.patch("AnalysisRun", "run", &json!({"spec": {"terminate": true}}));
    assert_ends(&after(&mut sim, 0), "Inconclusive", "Metric Terminated");
    assert!(jobs(&sim).is_empty());
}

#[test]
fn a_job_that_is_deleted_or_refused_is_an_error_and_is_tried_again() {
    let mut sim = running(json!({}));
    sim.delete("Job", "uid-0.rate.1");
    sim.refuse_writes("Job", "uid-0.rate.2", true);
    let measurements = after(&mut sim, 25)["metricResults"][0]["measurements"].clone();
    assert_ends(&measurements[0], "Error", "was deleted");
    assert_ends(&measurements[1], "Error", "denied by an admission webhook");
    assert_eq!(jobs(&sim), ["uid-0.rate.3"]);
}

#[test]
fn long_names_are_cut_and_still_get_a_job_each() {
    let metrics = ["a", "b"].map(|end| job_metric(json!({"name": "x".repeat(70) + end})));
    let mut sim = started(json!({"metrics": metrics}));
    after(&mut sim, 1);
    assert_eq!(jobs(&sim).iter().map(String::len).collect::<Vec<_>>(), [63, 63]);
}
