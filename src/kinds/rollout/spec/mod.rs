//! A Rollout's spec, checked and with its defaults filled in.

mod blue_green;
mod canary;
mod steps;

use std::time::Duration;

pub use blue_green::{Approval, BlueGreen};
pub use canary::Canary;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::Value;
pub use steps::{Hold, Scale, Step, parts};

use crate::api::argo::{
    AntiAffinity, Metadata, RolloutAnalysis, RolloutSpec, StrategyCommon, WorkloadRef,
};
use crate::base::{Refusal, Time, fields};
use crate::object::Object;

pub struct Spec {
    pub replicas: u32,
    pub min_ready_seconds: u32,
    pub strategy: Strategy,
    pub common: Common,
    pub workload: Option<WorkloadRef>,
    pub paused: bool,
    pub progress_deadline: Duration,
    pub aborts_at_deadline: bool,
    pub restart_at: Option<Time>,
    pub rollback_window: usize,
    pub history_limit: usize,
    /// How many successful runs to keep, and how many others.
    pub run_history_limits: [usize; 2],
}

pub enum Strategy {
    BlueGreen(BlueGreen),
    Canary(Canary),
}

/// What both strategies have, under one name or another.
pub struct Common {
    /// The Service of the stable revision and that of the new one, each with its field. With
    /// ping-pong, they swap at each promotion.
    pub services: [Option<(String, String)>; 2],
    /// With ping-pong on an ALB, a pair that keeps its roles, for the routers beside that.
    pub fixed_services: [Option<(String, String)>; 2],
    /// The metadata for the stable revision's pods, and for the new revision's.
    pub metadata: [Option<Metadata>; 2],
    pub max_unavailable: u32,
    pub scale_down_delay: Duration,
    pub delayed_revisions: usize,
    /// None if it was not given.
    pub abort_delay: Option<Duration>,
    pub anti_affinity: Option<AntiAffinity>,
}

/// The place of an analysis in an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Step(usize),
    Background,
    PrePromotion,
    PostPromotion,
    Guard,
}

impl Spec {
    pub fn parse(owner: &Object) -> Result<Self, Refusal> {
        let wire: RolloutSpec = owner.decode_without("spec", &["template"])?;
        let replicas = count("spec.replicas", wire.replicas)?.unwrap_or(1);
        let (strategy, common) = match (wire.strategy.blue_green, wire.strategy.canary) {
            (Some(wire), None) => blue_green::parse(wire, replicas)?,
            (None, Some(wire)) => canary::parse(wire, replicas)?,
            _ => {
                return Err(Refusal::invalid(
                    "spec.strategy",
                    "is not one strategy",
                    "set either blueGreen or canary",
                ));
            }
        };
        if let [Some((_, stable)), Some((field, new))] = &common.services
            && stable == new
        {
            return Err(Refusal::invalid(
                field,
                format!("is {new:?}, as is the stable one"),
                "use two Services",
            ));
        }
        let min_ready_seconds = count("spec.minReadySeconds", wire.min_ready_seconds)?.unwrap_or(0);
        let deadline =
            count("spec.progressDeadlineSeconds", wire.progress_deadline_seconds)?.unwrap_or(600);
        if deadline <= min_ready_seconds {
            return Err(Refusal::invalid(
                "spec.progressDeadlineSeconds",
                "is not above minReadySeconds",
                "raise it",
            ));
        }
        let restart_at = wire.restart_at.map(|time| {
            Time::parse(&time).ok_or_else(|| {
                Refusal::invalid(
                    "spec.restartAt",
                    format!("is {time:?}"),
                    "use a time such as 2030-01-31T12:00:00Z",
                )
            })
        });
        let limit = |field: &str, number: Option<i32>, default: u32| {
            count(field, number).map(|n| n.unwrap_or(default) as usize)
        };
        let runs = wire.analysis.unwrap_or_default();
        Ok(Self {
            replicas,
            min_ready_seconds,
            strategy,
            common,
            workload: wire.workload_ref,
            paused: wire.paused,
            progress_deadline: Duration::from_secs(deadline.into()),
            aborts_at_deadline: wire.progress_deadline_abort,
            restart_at: restart_at.transpose()?,
            rollback_window: limit(
                "spec.rollbackWindow.revisions",
                wire.rollback_window.and_then(|window| window.revisions),
                0,
            )?,
            history_limit: limit("spec.revisionHistoryLimit", wire.revision_history_limit, 10)?,
            run_history_limits: [
                limit(
                    "spec.analysis.successfulRunHistoryLimit",
                    runs.successful_run_history_limit,
                    5,
                )?,
                limit(
                    "spec.analysis.unsuccessfulRunHistoryLimit",
                    runs.unsuccessful_run_history_limit,
                    5,
                )?,
            ],
        })
    }

    pub fn canary(&self) -> Option<&Canary> {
        match &self.strategy {
            Strategy::Canary(canary) => Some(canary),
            Strategy::BlueGreen(_) => None,
        }
    }

    pub fn steps(&self) -> &[Step] {
        self.canary().map_or(&[], |canary| &canary.steps)
    }

    /// Whether traffic follows the number of pods, for want of a router or a switch.
    pub fn is_basic(&self) -> bool {
        self.canary().is_some_and(|canary| canary.routing.is_none())
    }

    pub fn routing(&self) -> Option<&Value> {
        self.canary()?.routing.as_ref()
    }

    /// Whether traffic reaches the pods through the same Services and routes, in the same roles.
    pub fn is_routed_like(&self, other: &Self) -> bool {
        let routing = |spec: &Self| spec.routing().cloned().map(fields::without_nulls);
        self.common.services == other.common.services
            && self.common.fixed_services == other.common.fixed_services
            && self.canary().is_some() == other.canary().is_some()
            && routing(self) == routing(other)
    }

    /// Every analysis, with its field.
    pub fn analyses(&self) -> Vec<(Role, String, &RolloutAnalysis)> {
        let all = match &self.strategy {
            Strategy::BlueGreen(strategy) => vec![
                (
                    Role::PrePromotion,
                    format!("{}.prePromotionAnalysis", blue_green::FIELD),
                    strategy.before.as_ref(),
                ),
                (
                    Role::PostPromotion,
                    format!("{}.postPromotionAnalysis", blue_green::FIELD),
                    strategy.after.as_ref(),
                ),
            ],
            Strategy::Canary(strategy) => {
                let steps =
                    strategy.steps.iter().enumerate().filter_map(|(index, step)| {
                        match &step.hold {
                            Some(Hold::Analysis(analysis)) => Some((
                                Role::Step(index),
                                step_field(index, "analysis"),
                                Some(analysis),
                            )),
                            _ => None,
                        }
                    });
                steps
                    .chain([(
                        Role::Background,
                        format!("{}.analysis", canary::FIELD),
                        strategy.background.as_ref(),
                    )])
                    .collect()
            }
        };
        all.into_iter()
            .filter_map(|(role, field, analysis)| Some((role, field, analysis?)))
            .collect()
    }
}

impl Common {
    fn parse(wire: StrategyCommon, field: &str) -> Result<Self, Refusal> {
        let number = |name: &str, number: Option<i32>| count(&format!("{field}.{name}"), number);
        let seconds = |seconds: u32| Duration::from_secs(seconds.into());
        if let Some(rule) = &wire.anti_affinity {
            let valid = match (&rule.required, &rule.preferred) {
                (Some(_), None) => true,
                (None, Some(preferred)) => (1..=100).contains(&preferred.weight),
                _ => false,
            };
            if !valid {
                let cure = "set either the required form, or the preferred one with a weight from 1 to 100";
                return Err(Refusal::invalid(
                    &format!("{field}.antiAffinity"),
                    "is not one rule",
                    cure,
                ));
            }
        }
        Ok(Self {
            services: [None, None],
            fixed_services: [None, None],
            metadata: [None, None],
            max_unavailable: 0,
            scale_down_delay: seconds(
                number("scaleDownDelaySeconds", wire.scale_down_delay_seconds)?.unwrap_or(30),
            ),
            delayed_revisions: number(
                "scaleDownDelayRevisionLimit",
                wire.scale_down_delay_revision_limit,
            )?
            .map_or(usize::MAX, |n| n as usize),
            abort_delay: number("abortScaleDownDelaySeconds", wire.abort_scale_down_delay_seconds)?
                .map(seconds),
            anti_affinity: wire.anti_affinity,
        })
    }
}

pub fn step_field(index: usize, name: &str) -> String {
    format!("{}.steps[{index}].{name}", canary::FIELD)
}

fn count(field: &str, number: Option<i32>) -> Result<Option<u32>, Refusal> {
    crate::base::values::whole(field, number.map(f64::from))
}

fn service(field: String, name: Option<String>) -> Option<(String, String)> {
    name.filter(|name| !name.is_empty()).map(|name| (field, name))
}

/// A count or a percentage, in hundredths of a pod, so that the caller can round. Defaults to 25%.
fn hundredths(field: &str, portion: Option<&IntOrString>, replicas: u32) -> Result<u64, Refusal> {
    let parsed = match portion {
        None => Some(25 * u64::from(replicas)),
        Some(IntOrString::Int(count)) => u64::try_from(*count).ok().map(|count| count * 100),
        Some(IntOrString::String(text)) => text
            .strip_suffix('%')
            .and_then(|percent| percent.parse::<u16>().ok())
            .map(|percent| u64::from(percent) * u64::from(replicas)),
    };
    parsed.ok_or_else(|| {
        Refusal::invalid(
            field,
            "is neither a count nor a percentage",
            "use a form such as 1 or 25%",
        )
    })
}

fn pods(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
