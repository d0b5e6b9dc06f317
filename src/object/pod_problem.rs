//! Why pods are not ready, in the words that `kubectl describe` would lead to.

use serde_json::Value;

use super::Object;
use crate::base::{Labels, text};

/// A request for the problem with one workload's pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Inspection {
    pub namespace: String,
    pub selector: Labels,
    /// The UID of a workload that has only events to say why it cannot create a pod.
    pub reports_by_events: Option<String>,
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
