//! A metric as a Canary or a node canary names it.

use std::time::Duration;

use super::resolve::Reference;
use super::{Builtin, Limits, OnNoData};
use crate::api::flagger;
use crate::model::values::duration;
use crate::model::{Labels, Refusal};

#[derive(Clone, Debug)]
pub struct Metric {
    pub name: String,
    /// Its path in the spec.
    pub field: String,
    pub origin: Origin,
    pub window: Duration,
    /// The window as it was written, for templates.
    pub interval: String,
    pub variables: Labels,
    pub limits: Limits,
    pub on_no_data: OnNoData,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Builtin(Builtin),
    Inline(String),
    Template(Reference),
}

impl Metric {
    /// As upstream, a builtin's name, a query and a template each add a check.
    pub fn parse(wire: &flagger::Metric, field: &str) -> Result<Vec<Self>, Refusal> {
        let template = wire.template_ref.as_ref();
        let origins = [
            Builtin::named(&wire.name).map(Origin::Builtin),
            wire.query.clone().filter(|query| !query.is_empty()).map(Origin::Inline),
            template.map(|it| Origin::Template(Reference::new(it, format!("{field}.templateRef")))),
        ];
        if origins.iter().all(Option::is_none) {
            return Err(Refusal::invalid(
                &format!("{field}.name"),
                format!("is {:?}, which is no builtin metric", wire.name),
                "use request-success-rate or request-duration, or add a templateRef",
            ));
        }
        let interval = wire.interval.as_deref().filter(|text| !text.is_empty()).unwrap_or("1m");
        let window = duration(&format!("{field}.interval"), Some(interval))?.unwrap_or_default();
        let on_no_data = on_no_data(wire, field)?;
        let metric = |origin: Origin| {
            Ok(Self {
                name: wire.name.clone(),
                field: field.to_owned(),
                window,
                interval: interval.to_owned(),
                variables: wire.template_variables.clone(),
                limits: limits(
                    wire,
                    matches!(origin, Origin::Builtin(Builtin::SuccessRate)),
                    field,
                )?,
                on_no_data,
                origin,
            })
        };
        origins.into_iter().flatten().map(metric).collect()
    }
}

fn on_no_data(wire: &flagger::Metric, field: &str) -> Result<OnNoData, Refusal> {
    match wire.on_no_data.as_deref() {
        None | Some("" | "fail") => Ok(OnNoData::Fail),
        Some("pass") => Ok(OnNoData::Pass),
        Some(other) => Err(Refusal::invalid(
            &format!("{field}.onNoData"),
            format!("is {other:?}"),
            "use fail or pass",
        )),
    }
}

fn limits(wire: &flagger::Metric, is_floor: bool, field: &str) -> Result<Limits, Refusal> {
    let Some(range) = &wire.threshold_range else {
        // As upstream, a missing `threshold` is 0.
        let threshold = Some(wire.threshold.unwrap_or_default());
        let (min, max) = if is_floor { (threshold, None) } else { (None, threshold) };
        return Ok(Limits { min, max });
    };
    match (range.min, range.max) {
        (Some(min), Some(max)) if min > max => Err(Refusal::invalid(
            &format!("{field}.thresholdRange"),
            format!("has min {min} above max {max}, so nothing can pass"),
            "swap or correct them",
        )),
        (min, max) => Ok(Limits { min, max }),
    }
}
