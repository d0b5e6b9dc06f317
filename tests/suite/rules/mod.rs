//! ReleasePolicies and ReleaseGroups, over releases of every kind.

mod groups;
mod policies;

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use penstock::sim::Sim;
use serde_json::{Value, json};

use crate::shop::text;

pub const GROUP: &str = "ReleaseGroup";
pub const POLICY: &str = "ReleasePolicy";
const EDS: &str = "ExtendedDaemonSet";
const NODES: usize = 3;

/// Every way in which a kind releases. Each takes about a minute, and is judged on its pods' answers
/// unless it is `bare`.
pub const SORTS: [&str; 10] = [
    "canary",
    "canary-blue-green",
    "canary-bare",
    "routed",
    "basic",
    "blue-green",
    "rollout-bare",
    "blue-green-bare",
    "eds",
    "eds-bare",
];

/// Releases that each have a name, which is also their label `app`.
#[derive(Clone, Default)]
pub struct Site {
    sim: Sim,
    pub members: Vec<(&'static str, &'static str)>,
}

impl Deref for Site {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.sim
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Sim {
        &mut self.sim
    }
}

fn template(name: &str, tag: &str) -> Value {
    let container = json!({"name": "main", "image": format!("{name}:{tag}"), "lifecycle": {"preStop": {"sleep": {"seconds": 1}}}});
    json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}})
}

fn rollout_strategy(name: &str, sort: &str) -> Value {
    let check = json!({"templates": [{"templateName": "check"}]});
    let steps = json!([{"setWeight": 30}, {"pause": {"duration": 10}}, {"setWeight": 60}, {"pause": {"duration": 10}}]);
    let (live, next) = (format!("{name}-live"), format!("{name}-next"));
    let routed = |steps: Value, analysis: Value| {
        let routing = json!({"traefik": {"weightedTraefikServiceName": name}});
        json!({"canary": {"steps": steps, "analysis": analysis, "stableService": live, "canaryService": next, "trafficRouting": routing, "scaleDownDelaySeconds": 5, "abortScaleDownDelaySeconds": 5}})
    };
    let blue_green = |analysis: Value| json!({"blueGreen": {"activeService": live, "previewService": next, "prePromotionAnalysis": analysis, "scaleDownDelaySeconds": 5, "abortScaleDownDelaySeconds": 5}});
    match sort {
        "routed" => routed(steps, check),
        "rollout-bare" => routed(Value::Null, Value::Null),
        "basic" => json!({"canary": {"steps": steps, "analysis": check}}),
        "blue-green" => blue_green(json!({"templates": [{"templateName": "once"}]})),
        _ => blue_green(Value::Null),
    }
}

impl Site {
    pub fn at(time: &str) -> Self {
        let time: jiff::Timestamp = time.parse().unwrap();
        Self { sim: Sim::starting_at(time.as_millisecond()), members: Vec::new() }
    }

    /// With one release called `app`, a minute old.
    pub fn with(sort: &'static str) -> Self {
        let mut site = Self::default();
        site.add("app", sort);
        site.pass(60);
        site
    }

    pub fn kind(&self, name: &str) -> &'static str {
        match self.members.iter().find(|it| it.0 == name).unwrap().1 {
            sort if sort.starts_with("canary") => "Canary",
            sort if sort.starts_with("eds") => EDS,
            _ => "Rollout",
        }
    }

    /// With the tag 1.
    pub fn add(&mut self, name: &'static str, sort: &'static str) {
        self.members.retain(|it| it.0 != name);
        self.members.push((name, sort));
        let (kind, selector) = (self.kind(name), json!({"matchLabels": {"app": name}}));
        let mut spec =
            json!({"replicas": 3, "selector": selector, "template": template(name, "1")});
        let limit = json!({"name": "success", "query": "success", "thresholdRange": {"min": 99}});
        if kind == "Canary" {
            self.patch("Deployment", name, &json!({"spec": spec}));
            let mut analysis = json!({"interval": "10s", "threshold": 2, "metrics": [limit]});
            match sort {
                "canary-blue-green" => analysis["iterations"] = json!(2),
                _ => analysis["stepWeights"] = json!([30, 60]),
            }
            let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
            spec = json!({"targetRef": target, "service": {"port": 80}, "analysis": analysis, "skipAnalysis": sort == "canary-bare", "progressDeadlineSeconds": 90});
        } else if kind == EDS {
            for index in 0..NODES {
                let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
                self.patch("Node", &format!("node-{index}"), &json!({"status": ready}));
            }
            let analysis = json!({"interval": "10s", "threshold": 2, "metrics": [limit]});
            let canary = json!({"replicas": 1, "duration": "20s", "noRestartsDuration": "10s", "autoFail": {"canaryTimeout": "2m"}, "analysis": analysis});
            let update = json!({"slowStartAdditiveIncrease": 1000});
            let strategy =
                json!({"rollingUpdate": update, "canary": (sort == "eds").then_some(canary)});
            spec = json!({"template": spec["template"], "strategy": strategy});
        } else {
            self.add_what_rollouts_need(name);
            (spec["progressDeadlineSeconds"], spec["strategy"]) =
                (json!(90), rollout_strategy(name, sort));
        }
        self.patch(kind, name, &json!({"metadata": {"labels": {"app": name}}, "spec": spec}));
    }

    fn add_what_rollouts_need(&mut self, name: &str) {
        let side = |side: &str, weight: u32| json!({"name": format!("{name}-{side}"), "port": 80, "weight": weight});
        for service in ["live", "next"] {
            let spec = json!({"selector": {"app": name}, "ports": [{"port": 80}]});
            self.patch("Service", &format!("{name}-{service}"), &json!({"spec": spec}));
        }
        if ["routed", "rollout-bare"].contains(&self.members.last().unwrap().1) {
            let route = json!({"weighted": {"services": [side("live", 100), side("next", 0)]}});
            self.patch("TraefikService", name, &json!({"spec": route}));
        }
        let provider = json!({"prometheus": {"address": "http://prometheus", "query": "success"}});
        let mut metric = json!({"name": "success", "initialDelay": "5s", "successCondition": "result[0] > 99", "provider": provider});
        self.patch("AnalysisTemplate", "once", &json!({"spec": {"metrics": [metric]}}));
        metric["interval"] = json!("10s");
        self.patch("AnalysisTemplate", "check", &json!({"spec": {"metrics": [metric]}}));
    }

    /// Of the object that has the pod template.
    pub fn edit_workload(&mut self, name: &str, spec: Value) {
        let kind = self.kind(name).replace("Canary", "Deployment");
        if !self.get(&kind, name).is_null() {
            self.patch(&kind, name, &json!({"spec": spec}));
        }
    }

    pub fn push(&mut self, name: &str, tag: &str) {
        self.edit_workload(name, json!({"template": template(name, tag)}));
    }

    pub fn edit(&mut self, name: &str, patch: Value) {
        if !self.get(self.kind(name), name).is_null() {
            self.sim.patch(self.kind(name), name, &patch);
        }
    }

    pub fn status(&self, name: &str) -> Value {
        self.get(self.kind(name), name)["status"].take()
    }

    pub fn waits_for(&self, name: &str) -> String {
        text(&self.status(name)["waitingFor"]["message"])
    }

    /// The tags of which it has pods or is asking for any, in order.
    pub fn tags(&self, name: &str) -> String {
        let sets = ["Deployment", "ReplicaSet"].into_iter().flat_map(|kind| self.list(kind));
        let sets = sets
            .filter(|it| it["spec"]["replicas"] != 0)
            .map(|mut it| it["spec"]["template"].take());
        let pods = self
            .list("Pod")
            .into_iter()
            .filter(|it| it["spec"]["nodeName"].is_string() || !it["spec"]["affinity"].is_null());
        let images = sets.chain(pods).map(|it| text(&it["spec"]["containers"][0]["image"]));
        let mut tags: Vec<String> = images
            .filter_map(|it| Some(it.strip_prefix(name)?.strip_prefix(':')?.to_owned()))
            .collect();
        tags.sort();
        tags.dedup();
        tags.join(" ")
    }

    /// The new revision's percentage of traffic, pods or nodes.
    pub fn reach(&self, name: &str) -> u64 {
        self.status_of(self.kind(name), name)["share"]["percent"].as_u64().unwrap_or(0)
    }

    /// Queues a command for the revision that the status shows.
    pub fn queue(&mut self, kind: &str, name: &str, verb: &str) {
        if let Some(revision) = self.status_of(kind, name)["revision"].as_str() {
            self.give(kind, name, verb, revision);
        }
    }

    /// Gives the refusal, if there is one.
    pub fn say(&mut self, name: &str, verb: &str) -> String {
        let kind = if name == "shop" { GROUP } else { self.kind(name) };
        self.queue(kind, name, verb);
        self.pass(0);
        text(&self.get(kind, name)["status"]["lastCommand"]["refusal"])
    }

    pub fn approve(&mut self, name: &str, through_freeze: bool) {
        let (release, revision) = (
            json!({"kind": self.kind(name), "name": name}),
            self.status(name)["history"]["wanted"].take(),
        );
        let spec = json!({"releaseRef": release, "revision": revision, "approver": "kim", "throughFreeze": through_freeze});
        let unique = format!("{name}-{}-{through_freeze}", self.passes());
        self.patch("ReleaseApproval", &unique, &json!({"spec": spec}));
    }

    pub fn rule(&mut self, name: &str, spec: Value) {
        self.patch(POLICY, name, &json!({"spec": spec}));
    }

    /// A group called `shop`, whose waves have these members. A wave of several is in lockstep.
    pub fn group(&mut self, waves: &[&[&str]], mut spec: Value) {
        let wave = |(index, names): (usize, &&[&str])| {
            names.iter().for_each(|name| {
                self.edit(name, json!({"metadata": {"labels": {"wave": index.to_string()}}}))
            });
            json!({"selector": {"matchLabels": {"wave": index.to_string()}}, "lockstep": names.len() > 1})
        };
        spec["waves"] = waves.iter().enumerate().map(wave).collect();
        self.patch(GROUP, "shop", &json!({"spec": spec}));
    }

    #[track_caller]
    pub fn pass(&mut self, seconds: u64) {
        self.sim
            .run_for(Duration::from_secs(seconds))
            .unwrap_or_else(|it| panic!("{:?}: {it}", self.members));
    }

    /// Checked each second.
    #[track_caller]
    pub fn until(&mut self, what: &str, done: impl Fn(&Self) -> bool) {
        for _ in 0..900 {
            if done(self) {
                return;
            }
            self.pass(1);
        }
        panic!("never saw {what}: {}", self.report());
    }

    pub fn report(&self) -> String {
        let line = |(name, sort): &(&str, &str)| {
            format!(
                "\n{name} ({sort}) has {} and waits for {}",
                self.tags(name),
                self.waits_for(name)
            )
        };
        let group = self.get(GROUP, "shop")["status"].take();
        format!(
            "{}\n{} {} {}",
            self.members.iter().map(line).collect::<String>(),
            group["phase"],
            group["waitingFor"]["message"],
            group["state"]
        )
    }

    /// Lets it settle with these tags, one for each member, and checks that it then writes nothing.
    #[track_caller]
    pub fn rests_with(&mut self, tags: &[&str]) {
        self.pass(900);
        let found: Vec<String> = self.members.iter().map(|it| self.tags(it.0)).collect();
        assert_eq!(found, tags, "{}", self.report());
        let writes = self.writes().len();
        self.restart_operator();
        self.pass(600);
        assert_eq!(self.writes().len(), writes, "{:#?}", self.writes().last());
    }

    pub fn said(&self, reason: &str) -> Vec<String> {
        self.events().iter().filter(|it| it.reason == reason).map(|it| it.message.clone()).collect()
    }
}
