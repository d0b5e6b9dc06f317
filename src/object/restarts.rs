//! The containers of two revisions that have restarted, read from their pods.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

use super::Object;
use crate::base::{Labels, Time, text};

/// A container that has ended at least once.
#[derive(Clone, Debug, PartialEq)]
pub struct Restarted {
    pub pod: String,
    /// When its pod was created.
    pub born: Option<Time>,
    pub container: String,
    pub image: String,
    pub count: u32,
    /// How many of those restarts are no evidence about this release.
    pub excused: u32,
    pub state: State,
    pub last_run: Run,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// It runs again, or is an init container that has done its work.
    Up {
        since: Option<Time>,
    },
    Ended,
    /// The kubelet delays its next start, so it has ended more than once.
    BackingOff,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub length: Duration,
    pub ended: Option<Time>,
    pub reason: Option<String>,
    pub exit_code: Option<i64>,
}

impl Restarted {
    pub fn in_pod(pod: &Object) -> Vec<Self> {
        let lists = ["/status/initContainerStatuses", "/status/containerStatuses"];
        lists.iter().flat_map(|list| pod.list(list)).filter_map(|it| Self::of(pod, it)).collect()
    }

    fn of(pod: &Object, status: &Value) -> Option<Self> {
        let time = |value: &Value| Time::parse(value.as_str()?);
        let (now, before) = (&status["state"], &status["lastState"]["terminated"]);
        let (state, run) = match now["terminated"]["exitCode"].as_i64() {
            _ if now["waiting"]["reason"] == "CrashLoopBackOff" => (State::BackingOff, before),
            Some(code) if code != 0 => (State::Ended, &now["terminated"]),
            _ => (State::Up { since: time(&now["running"]["startedAt"]) }, before),
        };
        let count = status["restartCount"].as_u64().unwrap_or_default();
        if count == 0 && matches!(state, State::Up { .. }) {
            return None;
        }
        // A status may name the image by its digest.
        let specs = pod.list("/spec/containers").iter().chain(pod.list("/spec/initContainers"));
        let spec = specs.into_iter().find(|it| it["name"] == status["name"]).unwrap_or(status);
        let (started, ended) = (time(&run["startedAt"]), time(&run["finishedAt"]));
        // A container that could not be started has the epoch as its start.
        let started = started.filter(|it| it.unix_millis() > 0);
        Some(Self {
            pod: pod.name().to_owned(),
            born: Time::parse(pod.text("/metadata/creationTimestamp")),
            container: status["name"].as_str().unwrap_or_default().to_owned(),
            image: spec["image"].as_str().unwrap_or_default().to_owned(),
            count: count.try_into().unwrap_or(u32::MAX),
            excused: 0,
            state,
            last_run: Run {
                length: ended.zip(started).map(|(end, start)| end.since(start)).unwrap_or_default(),
                ended,
                reason: run["reason"].as_str().map(|it| text::one_line(it, 60)),
                exit_code: run["exitCode"].as_i64(),
            },
        })
    }

    /// Its restarts during this release.
    pub fn recent(&self) -> u32 {
        self.count.saturating_sub(self.excused)
    }

    /// Only the last restart has a time, so in an older pod no other is known to be after `since`.
    pub fn counted_from(self, since: Time) -> Self {
        let is_after = |time: Option<Time>| time >= Some(since.whole_seconds());
        let excused = match is_after(self.born) {
            true => 0,
            false => self.count.saturating_sub(is_after(self.last_run.ended).into()),
        };
        Self { excused, ..self }
    }
}

impl fmt::Display for Restarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { container, pod, image, last_run, .. } = self;
        write!(f, "container {container} of pod {pod} with image {image} ")?;
        match self.count {
            0 => f.write_str("ended")?,
            1 => f.write_str("restarted once")?,
            count => write!(f, "restarted {count} times, last")?,
        }
        write!(f, " after {}", last_run.reason.as_deref().unwrap_or("an unknown cause"))?;
        last_run.exit_code.iter().try_for_each(|code| write!(f, " with exit code {code}"))
    }
}

/// By the UID of their pod. A pod with none has no entry.
pub type Containers = BTreeMap<String, Vec<Restarted>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub new: Containers,
    pub old: Containers,
    /// Whether both revisions have been in trouble together, for when the old one's pods are gone.
    pub was_shared: bool,
    /// The `resourceVersion` from which a watch goes on.
    pub version: String,
}

/// The pods of one workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Family {
    pub workload: String,
    pub selector: Labels,
}

impl Family {
    pub fn of(workload: &Object) -> Self {
        let selector = workload.labels_at("/spec/selector/matchLabels");
        Self { workload: workload.name().to_owned(), selector }
    }

    /// By its controller, since a Job's pods often have the application's labels.
    fn has(&self, pod: &Object) -> bool {
        let Some(controller) = pod.controller().filter(|it| it["kind"] != "Job") else {
            return false;
        };
        let hash = pod.text("/metadata/labels/pod-template-hash");
        let name = controller["name"].as_str().unwrap_or_default();
        name == self.workload || name == format!("{}-{hash}", self.workload)
    }
}

/// A request for a tally.
#[derive(Clone, Debug, PartialEq)]
pub struct Census {
    pub namespace: String,
    pub new: Family,
    pub old: Option<Family>,
    pub basis: Basis,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// The first look at a release that began at this time of day.
    Since(Time),
    /// Another look, which excuses what this one did.
    After(Tally),
    /// The same, answered only once it differs.
    ChangeOf(Tally),
}

impl Census {
    /// The narrowest one that has both families, so that one request serves both.
    pub fn selector(&self) -> String {
        let other = &self.old.as_ref().unwrap_or(&self.new).selector;
        let term = |(key, value): (&String, &String)| match other.get(key)? {
            same if same == value => Some(format!("{key}={value}")),
            other => Some(format!("{key} in ({value},{other})")),
        };
        self.new.selector.iter().filter_map(term).collect::<Vec<_>>().join(",")
    }

    /// The tally that a list begins with.
    pub fn blank(&self) -> Tally {
        let was_shared =
            matches!(&self.basis, Basis::After(seen) | Basis::ChangeOf(seen) if seen.was_shared);
        Tally { was_shared, ..Tally::default() }
    }

    /// Enters a pod as it now is. Says whether that changed the tally.
    pub fn note(&self, pod: &Object, tally: &mut Tally) -> bool {
        let is_new = self.new.has(pod);
        let is_ours = is_new || self.old.as_ref().is_some_and(|old| old.has(pod));
        let has_ended = ["Failed", "Succeeded"].contains(&pod.text("/status/phase"));
        let counts = is_ours && !has_ended && !pod.is_being_deleted();
        let found = if counts { Restarted::in_pod(pod) } else { Vec::new() };
        if found.is_empty() {
            return tally.forget(pod);
        }
        let found: Vec<_> = found.into_iter().map(|it| self.excuse(pod.uid(), it)).collect();
        let side = if is_new { &mut tally.new } else { &mut tally.old };
        side.insert(pod.uid().to_owned(), found.clone()) != Some(found)
    }

    fn excuse(&self, uid: &str, found: Restarted) -> Restarted {
        match &self.basis {
            Basis::Since(since) => found.counted_from(*since),
            Basis::After(seen) | Basis::ChangeOf(seen) => {
                let mut known = seen.new.get(uid).or(seen.old.get(uid)).into_iter().flatten();
                let known = known.find(|it| it.container == found.container);
                Restarted { excused: known.map_or(0, |it| it.excused), ..found }
            }
        }
    }

    /// Whether this is the answer, or a watch has to go on.
    pub fn is_answered_by(&self, tally: &Tally) -> bool {
        !matches!(&self.basis, Basis::ChangeOf(it) if it.new == tally.new && it.old == tally.old)
    }
}

impl Tally {
    /// Says whether it had the pod.
    pub fn forget(&mut self, pod: &Object) -> bool {
        self.new.remove(pod.uid()).or(self.old.remove(pod.uid())).is_some()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::fields;

    fn census() -> Census {
        let family = |name: &str| Family {
            workload: name.to_owned(),
            selector: [("app", name), ("tier", "web")].map(|(k, v)| (k.into(), v.into())).into(),
        };
        Census {
            namespace: "default".to_owned(),
            new: family("shop"),
            old: Some(family("shop-primary")),
            basis: Basis::After(Tally::default()),
        }
    }

    fn pod(kind: &str, controller: &str, changes: Value) -> Object {
        let pod = json!({
            "metadata": {
                "name": "p", "uid": "1", "labels": {"pod-template-hash": "abc"},
                "ownerReferences": [{"kind": kind, "name": controller, "controller": true}],
            },
            "status": {"containerStatuses": [{"name": "app", "restartCount": 4}]},
        });
        fields::keeping(&changes, &pod).into()
    }

    #[test]
    fn one_selector_has_both_families() {
        assert_eq!(census().selector(), "app in (shop,shop-primary),tier=web");
    }

    #[test]
    fn only_the_live_pods_of_the_two_workloads_count() {
        let leaving = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
        for (kind, controller, changes, sides) in [
            ("ReplicaSet", "shop-abc", json!({}), (1, 0)),
            ("StatefulSet", "shop", json!({}), (1, 0)),
            ("ReplicaSet", "shop-primary-abc", json!({}), (0, 1)),
            ("ReplicaSet", "shop-worker-abc", json!({}), (0, 0)),
            ("Job", "shop", json!({}), (0, 0)),
            ("ReplicaSet", "shop-abc", leaving, (0, 0)),
            ("ReplicaSet", "shop-abc", json!({"status": {"phase": "Failed"}}), (0, 0)),
        ] {
            let (pod, mut tally) = (pod(kind, controller, changes), Tally::default());
            assert_eq!(census().note(&pod, &mut tally), sides != (0, 0), "{controller}");
            assert_eq!((tally.new.len(), tally.old.len()), sides, "{controller}");
            assert!(!census().note(&pod, &mut tally));
        }
    }

    #[test]
    fn an_init_container_that_fails_counts_and_one_that_is_done_does_not() {
        let ended = |code| {
            let state = json!({"terminated": {"exitCode": code, "reason": "Error"}});
            let status = json!({"containerStatuses": [], "initContainerStatuses": [{"name": "setup", "image": "i:1", "state": state}]});
            Restarted::in_pod(&pod("ReplicaSet", "shop-abc", json!({"status": status})))
        };
        assert_eq!(ended(0), []);
        assert_eq!(
            ended(2)[0].to_string(),
            "container setup of pod p with image i:1 ended after Error with exit code 2"
        );
    }
}
