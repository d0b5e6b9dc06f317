//! Telling a release why its pods are not ready.
//!
//! Watching every pod would cost memory at rest. So a release that has waited a while for its pods
//! has them listed, at growing intervals, and keeps the finding in its status.

use std::time::Duration;

use serde_json::Value;

use crate::base::fields::items;
use crate::engine::{Answer, Ask, Pass, Probe, Wait};
use crate::object::pod_problem::{Inspection, PodProblem};
use crate::object::{Object, images_of};

/// Seconds into a wait. They end, so that pods that stay broken come to cost nothing.
const LOOKS: [u64; 8] = [5, 15, 45, 135, 405, 1215, 3645, 10_935];
/// Before this, a pod that runs and is not ready is only starting.
const USUAL_START: Duration = Duration::from_secs(45);

/// The cause in a release's status.
pub fn last_cause(release: &Object) -> Option<&str> {
    release.at("/status/waitingFor/cause").as_str()
}

/// Adds to a release's wait for the pods of `workload` what is wrong with those.
pub fn diagnose(wait: Wait, workload: &Object, release: &Object, pass: &mut Pass<'_>) -> Wait {
    let is_failure = |it: &&Value| it["type"] == "ReplicaFailure" && it["status"] == "True";
    if let Some(failure) = items(workload.at("/status/conditions")).iter().find(is_failure) {
        let problem = PodProblem::of_creation(failure["message"].as_str().unwrap_or_default());
        let image = workload.text("/spec/template/spec/containers/0/image");
        return Wait { cause: Some(format!("{problem}. Its image is {image}")), ..wait };
    }
    let since = wait.began(release, pass.now);
    let looks = LOOKS.map(Duration::from_secs).into_iter();
    let Some(look) = looks.take_while(|look| pass.reached(since + *look)).last() else {
        return wait;
    };
    let inspection = Inspection {
        namespace: workload.namespace().to_owned(),
        selector: workload.labels_at("/spec/selector/matchLabels"),
        images: images_of(workload.at("/spec/template")),
        reports_by_events: ["DaemonSet", "StatefulSet"]
            .contains(&workload.text("/kind"))
            .then(|| workload.uid().to_owned()),
    };
    let id = format!(
        "pods of {} at {} after {look:?}: {}",
        workload.uid(),
        workload.generation(),
        wait.message
    );
    let cause = match pass.ask(Ask { id, probe: Probe::Pods(inspection), repeat: None }) {
        Some(Answer::Pods(Ok(Some(PodProblem::Unready(_))))) if look < USUAL_START => None,
        Some(Answer::Pods(Ok(problem))) => problem.as_ref().map(PodProblem::to_string),
        _ => last_cause(release).map(str::to_owned),
    };
    Wait { cause, ..wait }
}
