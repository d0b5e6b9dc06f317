use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use super::{count, step_field};
use crate::analysis::hook::Hook;
use crate::api::argo::{
    CanaryScale, CanaryStep, ExperimentStep, Pause, PluginStep, RolloutAnalysis,
};
use crate::base::time::format_duration;
use crate::base::values::{any_duration, duration};
use crate::base::{Refusal, fields};
use crate::object::Object;
use crate::routers::ManagedRoute;

const GATE: &str = "penstock/gate";

/// What a step sets lasts until another changes it. Most steps have just one field.
pub struct Step {
    pub weight: Option<u32>,
    pub scale: Option<Scale>,
    /// A route with no `match` removes the managed route of its name.
    pub routes: Vec<ManagedRoute>,
    pub hold: Option<Hold>,
}

#[derive(Clone, Copy)]
pub enum Scale {
    Replicas(u32),
    Weight(u32),
    MatchTraffic,
}

/// What a step waits for, once what it sets is in place.
pub enum Hold {
    /// Without a duration, it lasts until a promote.
    Pause(Option<Duration>),
    Analysis(RolloutAnalysis),
    Experiment(ExperimentStep),
    Gate {
        hook: Box<Hook>,
        interval: Duration,
    },
}

impl Step {
    pub fn sets_anything(&self) -> bool {
        self.weight.is_some() || self.scale.is_some() || !self.routes.is_empty()
    }

    pub fn experiment(&self) -> Option<&ExperimentStep> {
        if let Some(Hold::Experiment(experiment)) = &self.hold { Some(experiment) } else { None }
    }

    /// As upstream's events name it.
    pub fn describe(&self) -> String {
        let scale = self.scale.map(|scale| match scale {
            Scale::Replicas(count) => format!("setCanaryScale{{replicas: {count}}}"),
            Scale::Weight(weight) => format!("setCanaryScale{{weight: {weight}}}"),
            Scale::MatchTraffic => "setCanaryScale{matchTrafficWeight: true}".to_owned(),
        });
        let routes = self.routes.iter().map(|route| {
            let (field, body) = parts(route);
            format!("{field}: {}", body["name"].as_str().unwrap_or_default())
        });
        let hold = self.hold.as_ref().map(|hold| match hold {
            Hold::Pause(None) => "pause".to_owned(),
            Hold::Pause(Some(time)) => format!("pause: {}", format_duration(*time)),
            Hold::Analysis(_) => "analysis".to_owned(),
            Hold::Experiment(_) => "experiment".to_owned(),
            Hold::Gate { .. } => format!("plugin: {GATE}"),
        });
        let weight = self.weight.map(|weight| format!("setWeight: {weight}"));
        weight.into_iter().chain(scale).chain(routes).chain(hold).collect::<Vec<_>>().join(", ")
    }
}

/// The field of a step that a route came from, and what it held.
pub fn parts(route: &ManagedRoute) -> (&'static str, &Value) {
    match route {
        ManagedRoute::Header(body) => ("setHeaderRoute", body),
        ManagedRoute::Mirror(body) => ("setMirrorRoute", body),
    }
}

pub fn parse(steps: Vec<CanaryStep>, routed: bool) -> Result<Vec<Step>, Refusal> {
    steps.into_iter().enumerate().map(|(index, step)| one(step, index, routed)).collect()
}

fn one(wire: CanaryStep, index: usize, routed: bool) -> Result<Step, Refusal> {
    let field = |name: &str| step_field(index, name);
    let holds = [
        wire.pause.map(|wire| pause(wire, &field("pause.duration"))),
        wire.analysis.map(|analysis| Ok(Hold::Analysis(analysis))),
        wire.experiment.map(|wire| experiment(wire, &field("experiment"), routed)),
        wire.plugin.map(|wire| gate(wire, &field("plugin"))),
    ];
    let mut holds = holds.into_iter().flatten().collect::<Result<Vec<Hold>, Refusal>>()?;
    let header = wire.set_header_route.map(|route| ManagedRoute::Header(route.0));
    let step = Step {
        weight: count(&field("setWeight"), wire.set_weight)?,
        scale: wire
            .set_canary_scale
            .map(|wire| scale(&wire, &field("setCanaryScale")))
            .transpose()?,
        routes: header
            .into_iter()
            .chain(wire.set_mirror_route.map(|route| ManagedRoute::Mirror(route.0)))
            .collect(),
        hold: holds.pop(),
    };
    if !holds.is_empty() || step.hold.is_none() && !step.sets_anything() {
        let cure = "give each list item one field, such as setWeight or pause";
        return Err(Refusal::invalid(field("").trim_end_matches('.'), "is not one step", cure));
    }
    let needs_router =
        step.scale.map(|_| "setCanaryScale").or(step.routes.first().map(|route| parts(route).0));
    match needs_router.filter(|_| !routed) {
        Some(name) => Err(Refusal::invalid(
            &field(name),
            "needs trafficRouting",
            "add a router, or remove the step",
        )),
        None => Ok(step),
    }
}

fn scale(wire: &CanaryScale, field: &str) -> Result<Scale, Refusal> {
    let replicas = count(&format!("{field}.replicas"), wire.replicas)?.map(Scale::Replicas);
    let weight = count(&format!("{field}.weight"), wire.weight)?.map(Scale::Weight);
    Ok(replicas.or(weight).filter(|_| !wire.match_traffic_weight).unwrap_or(Scale::MatchTraffic))
}

fn pause(wire: Pause, field: &str) -> Result<Hold, Refusal> {
    let text = wire.duration.map(|duration| match duration {
        IntOrString::Int(seconds) => format!("{seconds}s"),
        IntOrString::String(digits) if digits.parse::<i64>().is_ok() => format!("{digits}s"),
        IntOrString::String(text) => text,
    });
    any_duration(field, text.as_deref()).map(Hold::Pause)
}

fn experiment(wire: ExperimentStep, field: &str, routed: bool) -> Result<Hold, Refusal> {
    any_duration(&format!("{field}.duration"), wire.duration.as_deref())?;
    for (index, template) in wire.templates.iter().enumerate() {
        let field = |name: &str| format!("{field}.templates[{index}].{name}");
        if !["stable", "canary"].contains(&template.spec_ref.as_str()) {
            return Err(Refusal::invalid(
                &field("specRef"),
                format!("is {:?}", template.spec_ref),
                "use stable or canary",
            ));
        }
        if count(&field("weight"), template.weight)?.is_some() && !routed {
            return Err(Refusal::invalid(
                &field("weight"),
                "needs trafficRouting",
                "add a router, or remove it",
            ));
        }
    }
    Ok(Hold::Experiment(wire))
}

/// Its config is a Canary's webhook, with an `interval` between calls.
fn gate(wire: PluginStep, field: &str) -> Result<Hold, Refusal> {
    if wire.name != GATE {
        let problem = format!("is {:?}, a step plugin that is not built", wire.name);
        return Err(Refusal::unsupported(
            &format!("{field}.name"),
            problem,
            &format!("use {GATE}"),
        ));
    }
    let (field, config) =
        (format!("{field}.config"), wire.config.map_or(json!({}), |config| config.0));
    let known = ["name", "url", "interval", "timeout", "retries", "disableTLS", "metadata"];
    if let Some((name, _)) =
        config.as_object().into_iter().flatten().find(|(name, _)| !known.contains(&name.as_str()))
    {
        return Err(Refusal::invalid(
            &format!("{field}.{name}"),
            "is no setting of a gate",
            &format!("use {}", known.join(", ")),
        ));
    }
    let interval = config
        .get("interval")
        .map(|text| text.as_str().map_or_else(|| text.to_string(), str::to_owned));
    let named: Value = fields::keeping(&config, &json!({"name": "gate"}));
    Ok(Hold::Gate {
        hook: Hook::parse(&Object::from(json!({&field: named})).decode(&field)?, &field)?.into(),
        interval: duration(&format!("{field}.interval"), interval.as_deref())?
            .unwrap_or(Duration::from_secs(10)),
    })
}
