//! Why pods are not ready, in the words that `kubectl describe` would lead to.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Object, images_of};
use crate::base::{Labels, Time, text};

/// A request for the problem with one workload's pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Inspection {
    pub namespace: String,
    pub selector: Labels,
    /// Those of the workload's template.
    pub images: Vec<String>,
    /// The UID of a workload that has only events to say why it cannot create a pod.
    pub reports_by_events: Option<String>,
}

/// What is wrong with each revision of a workload, which keeps old pods while new ones fail.
pub struct Findings<'a> {
    inspection: &'a Inspection,
    by_revision: BTreeMap<String, Finding>,
}

struct Finding {
    has_wanted_images: bool,
    last_created: Option<Time>,
    worst: PodProblem,
}

impl<'a> Findings<'a> {
    pub fn new(inspection: &'a Inspection) -> Self {
        Self { inspection, by_revision: BTreeMap::new() }
    }

    pub fn note(&mut self, pod: &Object) {
        let Some(problem) = PodProblem::of_pod(pod) else { return };
        let revision = ["pod-template-hash", "controller-revision-hash"]
            .map(|label| pod.text(&format!("/metadata/labels/{label}")))
            .concat();
        let finding = self.by_revision.entry(revision).or_insert_with(|| {
            // Admission may have added a sidecar.
            let images = images_of(pod.json());
            let has_wanted_images = self.inspection.images.iter().all(|it| images.contains(it));
            Finding { has_wanted_images, last_created: None, worst: problem.clone() }
        });
        let created = Time::parse(pod.text("/metadata/creationTimestamp"));
        finding.last_created = finding.last_created.max(created);
        if problem < finding.worst {
            finding.worst = problem;
        }
    }

    /// Whether further pages of pods are unlikely to say more.
    pub fn are_enough(&self) -> bool {
        let mut all = self.by_revision.values();
        all.any(|it| it.has_wanted_images && matches!(it.worst, PodProblem::Stuck { .. }))
    }

    /// The latest revision's problem. A Deployment does not say which pods are of its template, so
    /// their images tell, and where those are the same or rewritten, their age.
    pub fn problem(self) -> Option<PodProblem> {
        let all = self.by_revision.into_values();
        all.max_by_key(|it| (it.has_wanted_images, it.last_created)).map(|it| it.worst)
    }
}

/// It holds no count and no time, so that it stays the same while the problem does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodProblem {
    /// With what the kubelet or the scheduler adds.
    Stuck {
        summary: String,
        detail: String,
    },
    Unready(String),
}

impl PodProblem {
    pub fn of_pod(pod: &Object) -> Option<Self> {
        let condition = |kind: &str| {
            pod.list("/status/conditions")
                .iter()
                .find(|it| it["type"] == kind)
                .unwrap_or(&Value::Null)
        };
        if pod.is_being_deleted() || condition("Ready")["status"] == "True" {
            return None;
        }
        let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let stuck = |image: &str, what: &str, detail: &Value| Self::Stuck {
            summary: format!("Pod {} with image {image} {what}", pod.name()),
            detail: text::one_line(&word(detail), 300),
        };
        let first_image = pod.text("/spec/containers/0/image");
        if condition("PodScheduled")["status"] == "False" {
            let what = format!("is {}", word(&condition("PodScheduled")["reason"]));
            return Some(stuck(first_image, &what, &condition("PodScheduled")["message"]));
        }
        let statuses = ["/status/initContainerStatuses", "/status/containerStatuses"];
        let mut unready =
            statuses.iter().flat_map(|it| pod.list(it)).filter(|it| it["ready"] != true);
        let of_container = |container: &Value| {
            let (waiting, image) = (&container["state"]["waiting"], container["image"].as_str());
            let (image, ended) =
                (image.unwrap_or(first_image), &container["lastState"]["terminated"]);
            match word(&waiting["reason"]).as_str() {
                "ErrImagePull" | "ImagePullBackOff" => Some(stuck(
                    image,
                    "is in ErrImagePull or ImagePullBackOff",
                    &waiting["message"],
                )),
                reason
                    if reason == "CrashLoopBackOff"
                        || ended.is_object()
                            && container["state"]["terminated"]["exitCode"] != 0 =>
                {
                    let code =
                        ended["exitCode"].as_i64().map(|code| format!(" with exit code {code}"));
                    let ending = ended["reason"]
                        .as_str()
                        .map(|it| format!(", after {it}{}", code.unwrap_or_default()));
                    Some(stuck(
                        image,
                        &format!("is in CrashLoopBackOff{}", ending.unwrap_or_default()),
                        &Value::Null,
                    ))
                }
                "" | "ContainerCreating" | "PodInitializing" => None,
                reason => Some(stuck(image, &format!("is in {reason}"), &waiting["message"])),
            }
        };
        let what = match pod.text("/status/phase") {
            "Running" => "runs, and is not ready",
            "" | "Pending" => "has not started",
            // An evicted pod stays for a while beside its replacement.
            _ => return None,
        };
        let unready_pod =
            || Self::Unready(format!("Pod {} with image {first_image} {what}", pod.name()));
        Some(unready.find_map(of_container).unwrap_or_else(unready_pod))
    }

    /// From the message of a `ReplicaFailure` or a `FailedCreate`, such as one about a quota.
    pub fn of_creation(message: &str) -> Self {
        // The name of the pod that was tried differs each time.
        let cause = message.split_once("is forbidden: ").map_or(message, |(_, cause)| cause);
        Self::Stuck {
            summary: "A pod cannot be created".to_owned(),
            detail: text::one_line(cause, 300),
        }
    }

    /// The problem without the detail that the kubelet rewrites as it tries again.
    pub fn steady(self) -> Self {
        match self {
            Self::Stuck { summary, .. } if !summary.ends_with("Unschedulable") => {
                Self::Stuck { summary, detail: String::new() }
            }
            other => other,
        }
    }
}

impl std::fmt::Display for PodProblem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stuck { summary, detail } if !detail.is_empty() => {
                write!(f, "{summary}: {detail}")
            }
            Self::Stuck { summary, .. } | Self::Unready(summary) => f.write_str(summary),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each pod is its name, whose first letter is its revision, its image, the minute of its
    /// creation and what its container waits for.
    fn blamed(wanted: &str, pods: &[(&str, &str, u32, &str)]) -> String {
        let inspection = Inspection {
            namespace: String::new(),
            selector: Labels::new(),
            images: vec![wanted.to_owned()],
            reports_by_events: None,
        };
        let mut findings = Findings::new(&inspection);
        for (name, image, minute, reason) in pods {
            findings.note(&Object::from(json!({
                "metadata": {
                    "name": name,
                    "labels": {"pod-template-hash": name[..1]},
                    "creationTimestamp": format!("2027-01-01T00:{minute:02}:00Z"),
                },
                "spec": {"containers": [{"image": image}, {"image": "sidecar"}]},
                "status": {"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]},
            })));
        }
        findings.problem().unwrap().to_string().split(' ').nth(1).unwrap().to_owned()
    }

    #[test]
    fn the_latest_revision_is_blamed_before_the_pods_that_it_replaces() {
        let (old, new) = (("a1", "v1", 0, "ErrImagePull"), ("b1", "v2", 1, "ContainerCreating"));
        assert_eq!(blamed("v2", &[old, new]), "b1");
        assert_eq!(blamed("v1", &[old, new]), "a1", "the template was put back");
        assert_eq!(blamed("v1", &[old, ("b1", "v1", 1, "")]), "b1", "only a setting has changed");
        assert_eq!(blamed("rewritten", &[new, old]), "b1");
        assert_eq!(blamed("v2", &[old]), "a1", "an old pod may hold up a StatefulSet");
    }

    #[test]
    fn within_a_revision_a_stuck_pod_says_more_than_a_newer_one() {
        assert_eq!(blamed("v1", &[("a1", "v1", 5, ""), ("a2", "v1", 0, "ErrImagePull")]), "a2");
    }
}
