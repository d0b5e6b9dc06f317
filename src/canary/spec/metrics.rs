use std::time::Duration;

use super::values::duration;
use crate::analysis::{Builtin, Limits};
use crate::api::flagger;
use crate::model::Refusal;

#[derive(Clone, Debug)]
pub struct Metric {
    pub name: String,
    pub builtin: Builtin,
    pub window: Duration,
    pub limits: Limits,
}

impl Metric {
    pub(super) fn parse(wire: &flagger::Metric, field: &str) -> Result<Self, Refusal> {
        let cure = "use request-success-rate or request-duration";
        let custom =
            [("templateRef", wire.template_ref.is_some()), ("query", wire.query.is_some())];
        if let Some((name, _)) = custom.iter().find(|(_, set)| *set) {
            return Err(Refusal::unsupported(&format!("{field}.{name}"), "is not built", cure));
        }
        let builtin = Builtin::named(&wire.name).ok_or_else(|| {
            let problem = format!("is {:?}, which is no builtin metric", wire.name);
            Refusal::invalid(&format!("{field}.name"), problem, cure)
        })?;
        Ok(Self {
            name: wire.name.clone(),
            builtin,
            window: duration(&format!("{field}.interval"), wire.interval.as_deref())?
                .unwrap_or(Duration::from_secs(60)),
            limits: limits(wire, builtin == Builtin::SuccessRate, field)?,
        })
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
