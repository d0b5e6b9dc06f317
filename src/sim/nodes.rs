//! The workload and EndpointSlice controllers, and the pods that they run.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::POD_START;
use super::admission::Intake;
use super::containers::{self, Relapse};
use super::store::Store;
use crate::base::{Labels, Time, fields};
use crate::object::Object;
use crate::object::pod_problem::{Findings, Inspection, PodProblem};

/// There is no room for more of one workload.
pub const MOST_PODS: usize = 200;

#[derive(Clone, Default)]
pub struct Nodes {
    workloads: BTreeMap<String, Fleet>,
    pub lacks_admission_policy: bool,
}

#[derive(Clone, Default)]
struct Fleet {
    pods: Vec<Pod>,
    started: usize,
    /// Whether a pod has been ready since it last had none.
    has_served: bool,
    ready_limit: Option<usize>,
    intake: Intake,
}

#[derive(Clone)]
struct Pod {
    name: String,
    template: Object,
    born: Time,
    ready: bool,
    /// When a test has had its container restart.
    restarts: Vec<Time>,
}

impl Pod {
    fn relapse(&self, now: Time) -> Option<Relapse> {
        Relapse::of(image(self.template.json()), self.born, now)
    }

    /// As it would be listed, if its container has ever ended.
    fn restarted(&self, workload: &str, now: Time) -> Option<Object> {
        let mut container = match (self.relapse(now), &self.restarts[..]) {
            (Some(relapse), _) => relapse.status(),
            (None, []) => return None,
            (None, [earlier @ .., last]) => {
                let started = earlier.last().copied().unwrap_or(self.born);
                containers::restarted(earlier.len() as u32 + 1, started, *last, false)
            }
        };
        container["name"] = self.template.at("/spec/containers/0/name").clone();
        let metadata = json!({
            "name": self.name,
            "uid": self.name,
            "creationTimestamp": self.born.whole_seconds(),
            "ownerReferences": [{"name": workload, "controller": true}],
        });
        let listed = json!({"metadata": metadata, "status": {"containerStatuses": [container]}});
        Some(fields::keeping(&listed, self.template.json()).into())
    }
}

pub fn image(template: &Value) -> &str {
    template["spec"]["containers"][0]["image"].as_str().unwrap_or_default()
}

/// The pods that a workload asks for. The cluster has three nodes, with no labels.
pub fn size(workload: &Object) -> u32 {
    match workload.text("/kind") {
        "DaemonSet" if workload.labels_at("/spec/template/spec/nodeSelector").is_empty() => 3,
        _ => workload.count("/spec/replicas"),
    }
}

pub fn selects(selector: &Labels, labels: &Labels) -> bool {
    !selector.is_empty() && selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

impl Nodes {
    pub fn limit(&mut self, workload: &str, ready: Option<usize>) {
        self.workloads.entry(workload.to_owned()).or_default().ready_limit = ready;
    }

    /// Whether a controller waits for a release's status to change.
    pub fn is_any_refused(&self) -> bool {
        self.workloads.values().any(|fleet| fleet.intake.is_refused())
    }

    pub fn started(&self, workload: &str) -> usize {
        self.workloads.get(workload).map_or(0, |fleet| fleet.started)
    }

    pub fn has_served(&self, workload: &str) -> bool {
        self.workloads.get(workload).is_some_and(|fleet| fleet.has_served)
    }

    /// The templates of a workload's ready pods.
    pub fn ready(&self, workload: &str) -> Vec<&Value> {
        let pods = self.workloads.get(workload).into_iter().flat_map(|fleet| &fleet.pods);
        pods.filter(|pod| pod.ready).map(|pod| pod.template.json()).collect()
    }

    /// What a list of the pods with these labels would show.
    pub fn problem(&self, inspection: &Inspection) -> Option<PodProblem> {
        let (selector, mut findings) = (&inspection.selector, Findings::new(inspection));
        let unready = self.pods().filter(|pod| !pod.ready);
        let chosen =
            unready.filter(|pod| selects(selector, &pod.template.labels_at("/metadata/labels")));
        for pod in chosen {
            let reason = image(pod.template.json()).contains("crash").then_some("CrashLoopBackOff");
            let status = json!({"phase": "Running", "containerStatuses": [{"state": {"waiting": {"reason": reason}}}]});
            let listed = json!({"metadata": {"name": pod.name}, "status": status});
            findings.note(&fields::keeping(&listed, pod.template.json()).into());
        }
        findings.problem()
    }

    pub fn next_change(&self, now: Time) -> Option<Time> {
        let starts = self.pods().map(|pod| pod.born + POD_START).filter(|time| *time > now);
        starts.chain(self.pods().filter_map(|pod| pod.relapse(now)?.next_change(now))).min()
    }

    /// The pods with a container that has ended.
    pub fn restarted(&self, now: Time) -> impl Iterator<Item = Object> {
        self.workloads.iter().flat_map(move |(workload, fleet)| {
            fleet.pods.iter().filter_map(move |pod| pod.restarted(workload, now))
        })
    }

    pub fn restart_containers(&mut self, workload: &str, pods: usize, now: Time) {
        let all = self.workloads.get_mut(workload).into_iter().flat_map(|fleet| &mut fleet.pods);
        all.take(pods).for_each(|pod| pod.restarts.push(now));
    }

    fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.workloads.values().flat_map(|fleet| &fleet.pods)
    }

    /// Gives each workload the pods that its status speaks of. Those that are not ready start now.
    pub fn adopt(&mut self, store: &mut Store, now: Time) {
        for workload in store.workloads().cloned().collect::<Vec<_>>() {
            let counts = match workload.text("/kind") {
                "DaemonSet" => {
                    ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable"]
                }
                _ => ["replicas", "updatedReplicas", "availableReplicas"],
            };
            let [total, updated, available] =
                counts.map(|count| workload.count(&format!("/status/{count}")) as usize);
            let pod = |index: usize| {
                let mut template = workload.at("/spec/template").clone();
                if index + updated < total {
                    fields::overlay(&mut template, json!({"spec": {"hostname": "earlier"}}));
                }
                let (name, ready) =
                    (format!("{}-{}", workload.name(), index + 1), index < available);
                Pod {
                    name,
                    template: template.into(),
                    born: if ready { Time::from_unix_millis(0) } else { now },
                    ready,
                    restarts: Vec::new(),
                }
            };
            let fleet = Fleet {
                pods: (0..total.min(MOST_PODS)).map(pod).collect(),
                started: total,
                intake: Intake::resumed(&workload),
                ..Fleet::default()
            };
            if workload.text("/kind") == "ReplicaSet" {
                fleet.publish(&workload, store, now);
            }
            self.workloads.insert(workload.name().to_owned(), fleet);
        }
        self.reconcile(store, now);
    }

    pub fn reconcile(&mut self, store: &mut Store, now: Time) {
        for (name, fleet) in &mut self.workloads {
            if store.workload(name).is_none() {
                fleet.pods.clear();
                (fleet.has_served, fleet.intake) = (false, Intake::default());
            }
        }
        for workload in store.workloads().cloned().collect::<Vec<_>>() {
            let fleet = self.workloads.entry(workload.name().to_owned()).or_default();
            let has_pod_objects = workload.text("/kind") == "ReplicaSet";
            let is_free = has_pod_objects || self.lacks_admission_policy;
            if !is_free && !fleet.intake.admits(&workload, store, now) {
                continue;
            }
            fleet.pods.retain(|pod| !has_pod_objects || store.find("Pod", &pod.name).is_some());
            let status = fleet.roll(&workload, now);
            if has_pod_objects {
                fleet.publish(&workload, store, now);
            }
            store.merge(
                workload.text("/kind"),
                workload.name(),
                &json!({"status": status}),
                "kube",
                now,
            );
        }
        for service in store.all("Service").cloned().collect::<Vec<_>>() {
            let selector = service.labels_at("/spec/selector");
            let endpoints: Vec<Value> = self
                .pods()
                .filter(|pod| selects(&selector, &pod.template.labels_at("/metadata/labels")))
                .map(|pod| json!({"targetRef": {"name": pod.name}, "conditions": {"ready": pod.ready}}))
                .collect();
            let mut labels = service.labels_at("/metadata/labels");
            labels.insert("kubernetes.io/service-name".to_owned(), service.name().to_owned());
            let metadata = json!({
                "labels": labels,
                "ownerReferences": [{"uid": service.uid(), "controller": true}],
            });
            let slice = json!({"metadata": metadata, "ports": service.at("/spec/ports"), "endpoints": endpoints});
            store.merge("EndpointSlice", service.name(), &slice, "kube", now);
        }
    }
}

impl Fleet {
    /// Keeps a Pod object for each pod. Only those of ReplicaSets are ever read.
    fn publish(&self, workload: &Object, store: &mut Store, now: Time) {
        let owner = json!({"kind": "ReplicaSet", "uid": workload.uid(), "controller": true});
        let ours = store.all("Pod").filter(|pod| pod.controller() == Some(&owner));
        let ended: Vec<String> = ours
            .map(|pod| pod.name().to_owned())
            .filter(|name| self.pods.iter().all(|pod| pod.name != *name))
            .collect();
        ended.iter().for_each(|name| store.delete("Pod", name, now));
        for pod in &self.pods {
            if store.find("Pod", &pod.name).is_none() {
                store.merge("Pod", &pod.name, pod.template.json(), "kube", now);
            }
            let ready =
                json!([{"type": "Ready", "status": if pod.ready { "True" } else { "False" }}]);
            let state =
                json!({"metadata": {"ownerReferences": [owner]}, "status": {"conditions": ready}});
            store.merge("Pod", &pod.name, &state, "kube", now);
        }
    }

    /// Brings the pods a step closer to the spec, and returns the status.
    fn roll(&mut self, workload: &Object, now: Time) -> Value {
        let template = Object::from(workload.at("/spec/template").clone());
        let size = (size(workload) as usize).min(MOST_PODS);
        let mut allowed = self.ready_limit.unwrap_or(usize::MAX);
        for pod in &mut self.pods {
            pod.ready = allowed > 0
                && pod.born + POD_START <= now
                && !image(pod.template.json()).contains("unready")
                && pod.relapse(now).is_none_or(|it| it.is_ready(now));
            allowed -= usize::from(pod.ready);
        }
        let (mut new, mut old): (Vec<Pod>, Vec<Pod>) = self
            .pods
            .drain(..)
            .partition(|pod| pod.template == template || workload.text("/kind") == "ReplicaSet");
        // Pods that are not ready go first.
        new.sort_by_key(|pod| !pod.ready);
        new.truncate(size);
        // A rolling update keeps an old pod for each new one that is not ready.
        let recreates = workload.text("/spec/strategy/type") == "Recreate";
        old.retain(|pod| pod.ready && !recreates);
        old.truncate(size - new.iter().filter(|pod| pod.ready).count());
        while new.len() < size {
            self.started += 1;
            let name = format!("{}-{}", workload.name(), self.started);
            let template = template.clone();
            new.push(Pod { name, template, born: now, ready: false, restarts: Vec::new() });
        }
        self.pods = old.into_iter().chain(new).collect();
        let (total, ready) = (self.pods.len(), self.pods.iter().filter(|pod| pod.ready).count());
        self.has_served = ready > 0 || self.has_served && total > 0;
        let mut status = match workload.text("/kind") {
            "DaemonSet" => json!({
                "desiredNumberScheduled": size,
                "currentNumberScheduled": total,
                "updatedNumberScheduled": size,
                "numberAvailable": ready,
            }),
            _ => {
                json!({"replicas": total, "updatedReplicas": size, "readyReplicas": ready, "availableReplicas": ready})
            }
        };
        status["observedGeneration"] = json!(workload.generation());
        status
    }
}
