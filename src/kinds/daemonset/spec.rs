//! An ExtendedDaemonSet's spec, checked and with its defaults filled in. It is never written.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::Value;

use crate::analysis::hook::{Hook, HookType};
use crate::analysis::metric::Metric;
use crate::api::datadog::{DaemonSetSpec, NodeAnalysis, NodeCanary};
use crate::base::values::{any_duration, duration, whole};
use crate::base::{Refusal, fields};
use crate::object::{Object, Selector};

const CANARY: &str = "spec.strategy.canary";
/// The name is a label's value.
const LONGEST_NAME: usize = 63;

pub struct Spec {
    pub selector: Value,
    pub template: Value,
    /// The caps on creations and deletions are for any stretch of this length.
    pub window: Duration,
    pub max_unavailable: Portion,
    pub max_forgiven: Portion,
    pub max_creations: usize,
    pub ramp_interval: Duration,
    pub ramp_step: Portion,
    pub canary: Option<Canary>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Portion {
    Count(usize),
    Percent(usize),
}

pub struct Canary {
    pub size: Portion,
    /// None if it is validated by hand.
    pub timer: Option<Timer>,
    pub selector: Selector,
    pub spread_by: Vec<String>,
    pub auto_pause: Option<AutoPause>,
    pub auto_fail: Option<AutoFail>,
    pub analysis: Analysis,
}

pub struct Timer {
    pub duration: Duration,
    pub without_restarts: Duration,
}

pub struct AutoPause {
    pub max_restarts: u32,
    pub grace: Option<Duration>,
}

pub struct AutoFail {
    pub max_restarts: u32,
    pub max_restarting: Option<Duration>,
    pub timeout: Option<Duration>,
}

pub struct Analysis {
    pub interval: Duration,
    pub threshold: u32,
    pub metrics: Vec<Metric>,
    pub hooks: Vec<Hook>,
}

impl Portion {
    /// Rounded up.
    pub fn of(self, nodes: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => nodes.saturating_mul(percent).div_ceil(100),
        }
    }

    fn parse(field: &str, wire: Option<IntOrString>, least: usize) -> Result<Self, Refusal> {
        let portion = match wire {
            None => Some(Self::Count(least)),
            Some(IntOrString::Int(count)) => usize::try_from(count).ok().map(Self::Count),
            Some(IntOrString::String(text)) => {
                text.strip_suffix('%').and_then(|percent| percent.parse().ok()).map(Self::Percent)
            }
        };
        let cure = format!("use a count or a percentage, of {least} or more");
        portion
            .filter(|portion| portion.of(100) >= least)
            .ok_or_else(|| Refusal::invalid(field, "is no usable amount", &cure))
    }
}

impl Spec {
    /// `by_hand` is the default of the validation mode.
    pub fn parse(owner: &Object, by_hand: bool) -> Result<Self, Refusal> {
        if owner.name().len() > LONGEST_NAME {
            return Err(Refusal::invalid(
                "metadata.name",
                "is too long for a label",
                &format!("use at most {LONGEST_NAME} characters"),
            ));
        }
        let wire: DaemonSetSpec = owner.decode("spec")?;
        let template = wire.template.map(|template| template.0).unwrap_or_default();
        if fields::items(&template["spec"]["containers"]).is_empty() {
            return Err(Refusal::invalid(
                "spec.template.spec.containers",
                "is missing",
                "give a pod template",
            ));
        }
        let (field, rolling) = (
            |name: &str| format!("spec.strategy.rollingUpdate.{name}"),
            wire.strategy.rolling_update,
        );
        let creations = rolling.max_parallel_pod_creation.or(Some(250)).map(IntOrString::Int);
        Ok(Self {
            selector: owner.at("/spec/selector").clone(),
            template,
            window: interval(
                "spec.strategy.reconcileFrequency",
                &wire.strategy.reconcile_frequency,
            )?
            .unwrap_or(Duration::from_secs(10)),
            max_unavailable: Portion::parse(&field("maxUnavailable"), rolling.max_unavailable, 1)?,
            max_forgiven: Portion::parse(
                &field("maxPodSchedulerFailure"),
                rolling.max_pod_scheduler_failure,
                0,
            )?,
            max_creations: Portion::parse(&field("maxParallelPodCreation"), creations, 1)?.of(0),
            ramp_interval: interval(
                &field("slowStartIntervalDuration"),
                &rolling.slow_start_interval_duration,
            )?
            .unwrap_or(minutes(1)),
            ramp_step: Portion::parse(
                &field("slowStartAdditiveIncrease"),
                rolling.slow_start_additive_increase,
                1,
            )?,
            canary: wire.strategy.canary.map(|wire| canary(wire, by_hand)).transpose()?,
        })
    }
}

fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

/// Unlike an analysis interval, these may be under a second.
fn interval(field: &str, text: &Option<String>) -> Result<Option<Duration>, Refusal> {
    match any_duration(field, text.as_deref())? {
        Some(short) if short.as_millis() == 0 => {
            Err(Refusal::invalid(field, "is zero", "use a duration such as 10s, or remove it"))
        }
        duration => Ok(duration),
    }
}

fn canary(wire: NodeCanary, by_hand: bool) -> Result<Canary, Refusal> {
    let field = |name: &str| format!("{CANARY}.{name}");
    let time = |name: &str, text: &Option<String>| any_duration(&field(name), text.as_deref());
    let restarts = |name: &str, count: Option<i32>| whole(&field(name), count.map(f64::from));
    let times = (
        time("duration", &wire.duration)?,
        time("noRestartsDuration", &wire.no_restarts_duration)?,
    );
    let mode = wire.validation_mode.as_deref().filter(|mode| !mode.is_empty());
    let timer = match (mode.unwrap_or(if by_hand { "manual" } else { "auto" }), times) {
        ("auto", (duration, quiet)) => Some(Timer {
            duration: duration.unwrap_or(minutes(10)),
            without_restarts: quiet.unwrap_or(minutes(5)),
        }),
        ("manual", (None, None)) => None,
        ("manual", _) => {
            return Err(Refusal::invalid(
                &field("validationMode"),
                "is manual, but a duration is set",
                "remove duration and noRestartsDuration",
            ));
        }
        (other, _) => {
            return Err(Refusal::invalid(
                &field("validationMode"),
                format!("is {other:?}"),
                "use auto or manual",
            ));
        }
    };
    let auto_pause = Some(AutoPause {
        max_restarts: restarts("autoPause.maxRestarts", wire.auto_pause.max_restarts)?.unwrap_or(2),
        grace: time("autoPause.maxSlowStartDuration", &wire.auto_pause.max_slow_start_duration)?,
    })
    .filter(|_| wire.auto_pause.enabled != Some(false));
    let auto_fail = Some(AutoFail {
        max_restarts: restarts("autoFail.maxRestarts", wire.auto_fail.max_restarts)?.unwrap_or(5),
        max_restarting: time(
            "autoFail.maxRestartsDuration",
            &wire.auto_fail.max_restarts_duration,
        )?,
        timeout: time("autoFail.canaryTimeout", &wire.auto_fail.canary_timeout)?,
    })
    .filter(|_| wire.auto_fail.enabled != Some(false));
    if auto_fail
        .as_ref()
        .zip(auto_pause.as_ref())
        .is_some_and(|(fail, pause)| fail.max_restarts < pause.max_restarts)
    {
        return Err(Refusal::invalid(
            &field("autoFail.maxRestarts"),
            "is below autoPause.maxRestarts",
            "raise it",
        ));
    }
    if auto_fail
        .as_ref()
        .and_then(|fail| fail.timeout)
        .zip(timer.as_ref())
        .is_some_and(|(timeout, timer)| timeout <= timer.duration)
    {
        return Err(Refusal::invalid(
            &field("autoFail.canaryTimeout"),
            "is not above duration, so no canary could pass",
            "raise it",
        ));
    }
    Ok(Canary {
        size: Portion::parse(&field("replicas"), wire.replicas, 1)?,
        timer,
        selector: Selector::parse(
            &wire.node_selector.map(|it| it.0).unwrap_or_default(),
            &field("nodeSelector"),
        )?,
        spread_by: wire.node_anti_affinity_keys,
        auto_pause,
        auto_fail,
        analysis: analysis(wire.analysis.unwrap_or_default())?,
    })
}

fn analysis(wire: NodeAnalysis) -> Result<Analysis, Refusal> {
    let field = |name: &str| format!("{CANARY}.analysis.{name}");
    let mut analysis = Analysis {
        interval: duration(&field("interval"), wire.interval.as_deref())?.unwrap_or(minutes(1)),
        threshold: whole(&field("threshold"), wire.threshold.map(f64::from))?.unwrap_or(1).max(1),
        metrics: Vec::new(),
        hooks: Vec::new(),
    };
    for (index, metric) in wire.metrics.iter().enumerate() {
        analysis.metrics.extend(Metric::parse(metric, &field(&format!("metrics[{index}]")))?);
    }
    for (index, hook) in wire.webhooks.iter().enumerate() {
        let field = field(&format!("webhooks[{index}]"));
        let hook = Hook::parse(hook, &field)?;
        if !matches!(
            hook.kind,
            HookType::ConfirmRollout | HookType::Rollout | HookType::ConfirmPromotion
        ) {
            let problem = format!("is {}, which is not built for node canaries", hook.kind.name());
            return Err(Refusal::unsupported(
                &format!("{field}.type"),
                problem,
                "use confirm-rollout, rollout or confirm-promotion",
            ));
        }
        analysis.hooks.push(hook);
    }
    Ok(analysis)
}
