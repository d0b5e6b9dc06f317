//! Puts the simulator in the place of all that a release reaches outside the cluster. Steps,
//! intervals, thresholds and routes stay as they are written.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Error, Player, Script};
use crate::analysis::metric::{self, Origin};
use crate::analysis::{Builtin, Limits};
use crate::api::flagger;
use crate::base::fields;
use crate::kinds::Release;
use crate::object::Object;
use crate::routers::ROUTERS;
use crate::sim::nodes::MOST_PODS;

/// What a release may refer to, besides workloads and routes.
const SUPPORTING: [&str; 4] =
    ["AnalysisTemplate", "ClusterAnalysisTemplate", "ExtendedDaemonsetSetting", "Service"];

#[derive(Clone)]
pub struct Metric {
    pub name: String,
    /// A part of its query, by which it is known.
    pub sign: String,
    pub good: f64,
    pub bad: f64,
}

#[derive(Clone)]
pub struct Gate {
    pub name: String,
    pub path: String,
    /// As a rollback hook does.
    pub stops_by_yes: bool,
}

#[derive(Default)]
pub struct Cast {
    pub objects: Vec<Value>,
    /// The kind and the name of each object whose image changes.
    pub workloads: Vec<(String, String)>,
    pub metrics: Vec<Metric>,
    pub gates: Vec<Gate>,
    pub is_paced: bool,
}

pub fn cast(players: &[Player], script: &Script) -> Result<Cast, Error> {
    let mut cast = Cast::default();
    for Player { owner, objects, .. } in players {
        add(&mut cast, owner, objects, script)?;
    }
    // The latency's sign is part of every query.
    cast.metrics.sort_by_key(|metric| metric.sign.is_empty());
    if players.iter().any(|it| it.owner.text("/kind") == "ExtendedDaemonSet") {
        cast.objects.extend((1..=script.nodes).map(node));
    }
    Ok(cast)
}

fn add(cast: &mut Cast, owner: &Object, objects: &[Object], script: &Script) -> Result<(), Error> {
    let named = ["/spec/targetRef", "/spec/workloadRef"]
        .into_iter()
        .map(|at| owner.at(at))
        .find(|it| !it.is_null());
    let text = |part: &str| named.and_then(|it| it[part].as_str()).map(str::to_owned);
    let workload =
        text("kind").zip(text("name")).unwrap_or((owner.text("/kind").into(), owner.name().into()));
    if ["Service", "PodTemplate"].contains(&workload.0.as_str()) {
        return Err(Error::NotBuilt(
            format!("a {} as its workload", workload.0),
            "try it with a Deployment",
        ));
    }

    let spec = owner.at("/spec").to_string();
    for object in objects {
        let (kind, mut json) = (object.text("/kind"), object.json().clone());
        let is_workload = (kind, object.name()) == (&workload.0, &workload.1);
        if cast
            .objects
            .iter()
            .any(|it| it["kind"] == kind && it["metadata"]["name"] == object.name())
        {
            continue;
        }
        let is_named = || spec.contains(&json!(object.name()).to_string()) || kind != "Service";
        if !(object == owner
            || is_workload
            || (SUPPORTING.contains(&kind) || ROUTERS.iter().any(|it| it.kinds.contains(&kind)))
                && is_named())
        {
            continue;
        }
        fields::overlay(
            &mut json,
            json!({"metadata": {"uid": format!("{kind}/{}", object.name())}}),
        );
        if object.at("/spec/replicas").is_null() && is_workload {
            let scaler =
                objects.iter().find(|it| it.text("/spec/scaleTargetRef/name") == object.name());
            let least = scaler.map_or(0, |it| {
                it.count("/spec/minReplicas").max(it.count("/spec/minReplicaCount"))
            });
            if least > 0 {
                fields::overlay(&mut json, json!({"spec": {"replicas": least}}));
            }
        }
        if json["spec"]["replicas"].as_u64() > Some(MOST_PODS as u64) {
            return Err(Error::NotBuilt(
                format!("more than {MOST_PODS} replicas"),
                "try it with fewer",
            ));
        }
        if is_workload {
            set_image(&mut json, "old");
        }
        if Release::of(object).is_some() {
            cast.release(&mut json["spec"], script, kind);
        } else if kind.ends_with("AnalysisTemplate") {
            cast.template(&mut json["spec"], script);
        }
        cast.objects.push(json);
    }
    cast.workloads.push(workload);
    Ok(())
}

/// Simulated pods behave by their image's name, and need no configuration and no particular node.
pub fn set_image(workload: &mut Value, image: &str) {
    let Some(template) = workload.pointer_mut("/spec/template").filter(|it| it.is_object()) else {
        return;
    };
    let container = &template["spec"]["containers"][0];
    let mut lifecycles = crate::base::fields::items(&template["spec"]["containers"])
        .iter()
        .map(|it| &it["lifecycle"]);
    let lifecycle = lifecycles.find(|it| !it["preStop"].is_null());
    template["spec"] = json!({"containers": [{"name": container["name"], "image": image, "ports": container["ports"], "lifecycle": lifecycle}]});
    *template = fields::without_nulls(template.take());
}

fn node(number: usize) -> Value {
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    json!({"kind": "Node", "metadata": {"name": format!("node-{number}")}, "status": ready})
}

fn remove(value: &mut Value, path: &[&str], name: &str) {
    fields::each_at(value, path, &mut |inner| _ = inner.as_object_mut().map(|it| it.remove(name)));
}

impl Cast {
    fn release(&mut self, spec: &mut Value, script: &Script, kind: &str) {
        match kind {
            "Canary" => *spec = fields::keeping(spec, &json!({"provider": script.provider})),
            "ExtendedDaemonSet" => {
                remove(spec, &[], "selector");
                remove(spec, &["strategy", "canary"], "nodeSelector");
            }
            _ => {}
        }
        remove(spec, &["analysis"], "alerts");
        remove(spec, &[], "autoscalerRef");
        for analysis in [&["analysis"][..], &["strategy", "canary", "analysis"]] {
            fields::each_at(spec, &[analysis, &["metrics", "*"]].concat(), &mut |it| {
                self.metric(it)
            });
            fields::each_at(spec, &[analysis, &["webhooks", "*"]].concat(), &mut |it| {
                self.gate(it)
            });
        }
        fields::each_at(
            spec,
            &["strategy", "canary", "steps", "*", "plugin", "config"],
            &mut |it| self.gate(it),
        );
    }

    fn gate(&mut self, hook: &mut Value) {
        let path = format!("/{}", self.gates.len());
        fields::overlay(hook, json!({"url": format!("http://simulated{path}")}));
        if hook["type"] != "event" {
            let name = hook["name"].as_str().unwrap_or("gate").to_owned();
            self.gates.push(Gate { name, path, stops_by_yes: hook["type"] == "rollback" });
        }
    }

    fn next_sign(&self) -> String {
        format!("simulated_{}_", self.metrics.len())
    }

    fn metric(&mut self, wire: &mut Value) {
        let parsed = flagger::Metric::deserialize(&*wire)
            .ok()
            .and_then(|it| metric::Metric::parse(&it, "").ok());
        let Some(metric::Metric { name, origin, limits, .. }) = parsed.into_iter().flatten().next()
        else {
            return;
        };
        ["query", "templateRef"].into_iter().for_each(|source| remove(wire, &[], source));
        let (mut sign, Limits { min, max }) = (self.next_sign(), limits);
        let beyond = |limit: f64| (limit.abs() / 10.0).max(1.0);
        let mut good = min.or(max).unwrap_or_default();
        let mut bad =
            min.map(|min| min - beyond(min)).or(max.map(|max| max + beyond(max))).unwrap_or(good);
        match origin {
            Origin::Builtin(Builtin::SuccessRate) => sign = "100 * (1 -".to_owned(),
            Origin::Builtin(Builtin::Duration) => sign.clear(),
            Origin::Inline(_) | Origin::Template(_) => wire["query"] = json!(sign),
            Origin::Compared(..) => {
                (good, bad) = self.comparison(&mut wire["compare"], &sign);
                if max.is_some() {
                    wire["thresholdRange"] = json!({"min": 99});
                }
            }
        }
        self.metrics.push(Metric { name, sign, good, bad });
    }

    /// Gives it the simulator's counters. Returns a good and a bad percentage of good requests.
    fn comparison(&mut self, compare: &mut Value, sign: &str) -> (f64, f64) {
        for side in ["canary", "primary"] {
            compare[side] =
                json!({"requests": format!("{sign}{side}"), "errors": format!("{sign}errors")});
        }
        self.is_paced |= !compare["ruleOut"].is_null();
        (100.0, 90.0)
    }

    /// No value can be made to suit every condition, so the conditions are replaced too.
    fn template(&mut self, spec: &mut Value, script: &Script) {
        fields::each_at(spec, &["args", "*"], &mut |arg| {
            if !arg["valueFrom"].is_null() {
                *arg = json!({"name": arg["name"], "value": "simulated"});
            }
        });
        fields::each_at(spec, &["metrics", "*"], &mut |metric| {
            let (name, sign) =
                (metric["name"].as_str().unwrap_or_default().to_owned(), self.next_sign());
            let compare = metric.pointer_mut("/provider/plugin/penstock~1compare");
            let counts = |it: &&mut Value| script.load.is_some() || !it["ruleOut"].is_null();
            if let Some(compare) = compare.filter(|it| it.is_object()).filter(counts) {
                compare["prometheus"] = json!({"address": "http://simulated"});
                let (good, bad) = self.comparison(compare, &sign);
                return self.metrics.push(Metric { name, sign, good, bad });
            }
            ["failureCondition", "provider"].into_iter().for_each(|part| remove(metric, &[], part));
            let provider = json!({"prometheus": {"address": "http://simulated", "query": sign}});
            fields::overlay(
                metric,
                json!({"provider": provider, "successCondition": "result[0] > 0"}),
            );
            self.metrics.push(Metric { name, sign, good: 1.0, bad: 0.0 });
        });
    }
}
