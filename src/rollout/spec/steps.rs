use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use super::{count, step_field};
use crate::analysis::hook::Hook;
use crate::api::argo::{
    CanaryScale, CanaryStep, ExperimentStep, Pause, PluginStep, RolloutAnalysis,
};
use crate::model::values::{any_duration, duration};
use crate::model::{Object, Refusal, fields};
use crate::routing::ManagedRoute;

const GATE: &str = "penstock/gate";

pub enum Step {
    SetWeight(u32),
    /// Without a duration, it lasts until a promote.
    Pause(Option<Duration>),
    Analysis(RolloutAnalysis),
    Experiment(ExperimentStep),
    SetScale(Scale),
    /// With no `match`, it removes the route of its name.
    SetRoute(ManagedRoute),
    Gate {
        hook: Box<Hook>,
        interval: Duration,
    },
}

#[derive(Clone, Copy)]
pub enum Scale {
    Replicas(u32),
    Weight(u32),
    MatchTraffic,
}

impl Step {
    /// As upstream's events name it.
    pub fn describe(&self) -> String {
        match self {
            Self::SetWeight(weight) => format!("setWeight: {weight}"),
            Self::Pause(None) => "pause".to_owned(),
            Self::Pause(Some(time)) => {
                format!("pause: {}", crate::model::time::format_duration(*time))
            }
            Self::Analysis(_) => "analysis".to_owned(),
            Self::Experiment(_) => "experiment".to_owned(),
            Self::SetScale(Scale::Replicas(count)) => {
                format!("setCanaryScale{{replicas: {count}}}")
            }
            Self::SetScale(Scale::Weight(weight)) => format!("setCanaryScale{{weight: {weight}}}"),
            Self::SetScale(Scale::MatchTraffic) => {
                "setCanaryScale{matchTrafficWeight: true}".to_owned()
            }
            Self::SetRoute(ManagedRoute::Header(route)) => {
                format!("setHeaderRoute: {}", route["name"].as_str().unwrap_or_default())
            }
            Self::SetRoute(ManagedRoute::Mirror(route)) => {
                format!("setMirrorRoute: {}", route["name"].as_str().unwrap_or_default())
            }
            Self::Gate { .. } => format!("plugin: {GATE}"),
        }
    }
}

pub fn parse(steps: Vec<CanaryStep>, routed: bool) -> Result<Vec<Step>, Refusal> {
    steps.into_iter().enumerate().map(|(index, step)| one(step, index, routed)).collect()
}

fn one(wire: CanaryStep, index: usize, routed: bool) -> Result<Step, Refusal> {
    let field = |name: &str| step_field(index, name);
    let needs_router = |name: &str, step: Result<Step, Refusal>| match routed {
        true => step,
        false => Err(Refusal::invalid(
            &field(name),
            "needs trafficRouting",
            "add a router, or remove the step",
        )),
    };
    let given = [
        count(&field("setWeight"), wire.set_weight)
            .transpose()
            .map(|weight| weight.map(Step::SetWeight)),
        wire.pause.map(|wire| pause(wire, &field("pause.duration"))),
        wire.analysis.map(|analysis| Ok(Step::Analysis(analysis))),
        wire.experiment.map(|wire| experiment(wire, &field("experiment"), routed)),
        wire.set_canary_scale
            .map(|wire| needs_router("setCanaryScale", scale(&wire, &field("setCanaryScale")))),
        wire.set_header_route.map(|route| {
            needs_router("setHeaderRoute", Ok(Step::SetRoute(ManagedRoute::Header(route.0))))
        }),
        wire.set_mirror_route.map(|route| {
            needs_router("setMirrorRoute", Ok(Step::SetRoute(ManagedRoute::Mirror(route.0))))
        }),
        wire.plugin.map(|wire| gate(wire, &field("plugin"))),
    ];
    let mut given = given.into_iter().flatten();
    match (given.next(), given.next()) {
        (Some(step), None) => step,
        _ => Err(Refusal::invalid(
            field("").trim_end_matches('.'),
            "is not one step",
            "give each list item exactly one field, such as setWeight or pause",
        )),
    }
}

fn pause(wire: Pause, field: &str) -> Result<Step, Refusal> {
    let text = wire.duration.map(|duration| match duration {
        IntOrString::Int(seconds) => format!("{seconds}s"),
        IntOrString::String(digits) if digits.parse::<i64>().is_ok() => format!("{digits}s"),
        IntOrString::String(text) => text,
    });
    any_duration(field, text.as_deref()).map(Step::Pause)
}

fn scale(wire: &CanaryScale, field: &str) -> Result<Step, Refusal> {
    let (replicas, weight) = (
        count(&format!("{field}.replicas"), wire.replicas)?,
        count(&format!("{field}.weight"), wire.weight)?,
    );
    let scale = wire
        .match_traffic_weight
        .then_some(Scale::MatchTraffic)
        .or(replicas.map(Scale::Replicas))
        .or(weight.map(Scale::Weight));
    scale.map(Step::SetScale).ok_or_else(|| {
        Refusal::invalid(field, "is empty", "set replicas, weight or matchTrafficWeight")
    })
}

fn experiment(wire: ExperimentStep, field: &str, routed: bool) -> Result<Step, Refusal> {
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
    Ok(Step::Experiment(wire))
}

/// Its config is a Canary's webhook, with an `interval` between calls.
fn gate(wire: PluginStep, field: &str) -> Result<Step, Refusal> {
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
    Ok(Step::Gate {
        hook: Hook::parse(&Object::from(json!({&field: named})).decode(&field)?, &field)?.into(),
        interval: duration(&format!("{field}.interval"), interval.as_deref())?
            .unwrap_or(Duration::from_secs(10)),
    })
}
