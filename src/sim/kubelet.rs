//! The scheduler and the kubelets, for pods that name their node.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::POD_START;
use super::containers::Relapse;
use super::nodes::image;
use super::store::Store;
use crate::base::Time;
use crate::object::Object;
use crate::object::summary::{Life, Pod};

const POD_STOP: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Kubelet {
    /// By UID.
    pods: BTreeMap<String, Running>,
    next_change: Option<Time>,
}

#[derive(Clone)]
struct Running {
    started: Time,
    stopping: Option<Time>,
    /// Only a change is reported, so what a test writes to a status stays there.
    reported: Value,
}

impl Kubelet {
    pub fn next_change(&self) -> Option<Time> {
        self.next_change
    }

    /// Takes each pod to have run since it was created.
    pub fn adopt(&mut self, store: &Store) {
        let running = |started| Running { started, stopping: None, reported: Value::Null };
        self.pods.extend(
            store.placed_pods().filter_map(|pod| Some((pod.uid.clone(), running(pod.born?)))),
        );
    }

    pub fn reconcile(&mut self, store: &mut Store, now: Time) {
        let mut before = std::mem::take(&mut self.pods);
        self.next_change = None;
        for pod in store.placed_pods().cloned().collect::<Vec<_>>() {
            let Some(node) = pod.node.as_deref().and_then(|name| store.find("Node", name)) else {
                continue;
            };
            let is_up = node.at("/status/conditions/0/status") != "False";
            if pod.life == Life::Unscheduled {
                if node.at("/status/allocatable/pods") != "0" {
                    store.merge(
                        "Pod",
                        &pod.name,
                        &json!({"spec": {"nodeName": pod.node}}),
                        "kube",
                        now,
                    );
                }
                continue;
            }
            let mut running = before.remove(&pod.uid).unwrap_or(Running {
                started: now,
                stopping: None,
                reported: Value::Null,
            });
            let change =
                if is_up { running.run(&pod, store, now) } else { running.lose(&pod, store, now) };
            self.next_change = self.next_change.into_iter().chain(change).min();
            self.pods.insert(pod.uid.clone(), running);
        }
    }
}

impl Running {
    /// Returns when it changes next.
    fn run(&mut self, pod: &Pod, store: &mut Store, now: Time) -> Option<Time> {
        if pod.is_leaving() {
            let stopped = *self.stopping.get_or_insert(now) + POD_STOP;
            if stopped > now {
                return Some(stopped);
            }
            store.delete("Pod", &pod.name, now);
            return None;
        }
        let object = store.find("Pod", &pod.name).filter(|_| pod.is_live())?;
        let (status, change) = status(object, self.started, now);
        self.report(status, pod, store, now);
        change
    }

    /// On a node that is down nothing starts or stops, and no pod counts as ready.
    fn lose(&mut self, pod: &Pod, store: &mut Store, now: Time) -> Option<Time> {
        self.report(json!({"conditions": [{"type": "Ready", "status": "False"}]}), pod, store, now);
        None
    }

    fn report(&mut self, status: Value, pod: &Pod, store: &mut Store, now: Time) {
        if status != self.reported {
            store.merge("Pod", &pod.name, &json!({"status": status}), "kube", now);
            self.reported = status;
        }
    }
}

/// The status, and when it changes.
fn status(pod: &Object, started: Time, now: Time) -> (Value, Option<Time>) {
    let age = now.since(started);
    let has = |word: &str| image(pod.json()).contains(word);
    let waiting = |reason: &str| json!({"state": {"waiting": {"reason": reason}}});
    let (container, change) = if age < POD_START || has("hang") {
        (waiting("ContainerCreating"), (age < POD_START).then_some(started + POD_START))
    } else if has("missing") {
        (waiting("ImagePullBackOff"), None)
    } else if let Some(relapse) = Relapse::of(image(pod.json()), started, now) {
        let mut container = relapse.status();
        container["name"] = pod.at("/spec/containers/0/name").clone();
        container["ready"] = json!(relapse.is_ready(now));
        (container, relapse.next_change(now))
    } else {
        (json!({"ready": !has("unready")}), None)
    };
    let ready = if container["ready"] == true { "True" } else { "False" };
    (
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready}], "containerStatuses": [container]}),
        change,
    )
}
