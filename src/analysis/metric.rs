//! A metric as a Canary or a node canary names it.

use std::time::Duration;

use super::compare::Rules;
use super::resolve::Reference;
use super::{Builtin, Limits, OnNoData};
use crate::api::flagger;
use crate::base::values::duration;
use crate::base::{Labels, Refusal};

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
    Compared(Box<Rules>, Counted),
}

/// What a comparison counts as bad.
#[derive(Clone, Debug)]
pub enum Counted {
    Errors,
    SlowerThan { millis: f64 },
    Own(Box<flagger::Compare>),
}

impl Metric {
    /// As upstream, a builtin's name, a query and a template each add a check.
    pub fn parse(wire: &flagger::Metric, field: &str) -> Result<Vec<Self>, Refusal> {
        let template = wire.template_ref.as_ref();
        let mut origins = [
            Builtin::named(&wire.name).map(Origin::Builtin),
            wire.query.clone().filter(|query| !query.is_empty()).map(Origin::Inline),
            template.map(|it| Origin::Template(Reference::new(it, format!("{field}.templateRef")))),
        ];
        if let Some(compare) = &wire.compare {
            origins = [Some(compared(wire, compare, field)?), None, None];
        }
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

    /// What lets a bad revision through it.
    pub fn traps(&self) -> Vec<Refusal> {
        let Limits { min, max } = self.limits;
        let is_open = match self.origin {
            Origin::Compared(..) => false,
            Origin::Builtin(Builtin::SuccessRate) => min.is_none_or(|min| min <= 0.0),
            Origin::Builtin(Builtin::Duration) => max.is_none(),
            Origin::Inline(_) | Origin::Template(_) => min.is_none() && max.is_none(),
        };
        let open = is_open.then(|| {
            let cure = "give it a thresholdRange that a bad revision would leave";
            Refusal::trap(&self.field, "cannot fail, whatever it measures", cure)
        });
        let blind = (self.on_no_data == OnNoData::Pass).then(|| {
            let problem = "is pass, so NaN passes, as from a canary that gets no traffic";
            Refusal::trap(
                &format!("{}.onNoData", self.field),
                problem,
                "remove it, or add a metric that needs data",
            )
        });
        open.into_iter().chain(blind).collect()
    }
}

fn compared(
    wire: &flagger::Metric,
    compare: &flagger::Compare,
    field: &str,
) -> Result<Origin, Refusal> {
    let at = |name: &str| format!("{field}.{name}");
    let others = [
        ("query", wire.query.is_some()),
        ("templateRef", wire.template_ref.is_some()),
        ("onNoData", wire.on_no_data.as_deref() == Some("pass")),
    ];
    if let Some((name, _)) = others.into_iter().find(|(_, is_set)| *is_set) {
        let cure = "remove it, or move it to a metric of its own";
        return Err(Refusal::invalid(&at(name), "has no meaning beside compare", cure));
    }
    let is_own = compare.canary.is_some() || compare.primary.is_some();
    let builtin = Builtin::named(&wire.name).filter(|_| !is_own);
    let Limits { min, max } = limits(wire, builtin != Some(Builtin::Duration), field)?;
    let (floor, counted) = match (builtin, max) {
        (Some(Builtin::SuccessRate), _) => (min, Counted::Errors),
        (Some(Builtin::Duration), Some(millis)) if millis > 0.0 => {
            (Some(99.0), Counted::SlowerThan { millis })
        }
        (Some(Builtin::Duration), _) => {
            let cure = "set it to the milliseconds at which a request counts as slow";
            return Err(Refusal::invalid(&at("thresholdRange.max"), "is needed by compare", cure));
        }
        (None, None) => (min, Counted::Own(compare.clone().into())),
        (None, Some(_)) => {
            let cure = "set min to the least percentage of good requests";
            return Err(Refusal::invalid(
                &at("thresholdRange.max"),
                "has no meaning beside compare",
                cure,
            ));
        }
    };
    let rules = Rules::parse(compare, floor.filter(|floor| *floor > 0.0), &at("compare"))?;
    Ok(Origin::Compared(rules.into(), counted))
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
