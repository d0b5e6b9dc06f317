//! One ReleasePolicy.

use std::time::Duration;

use serde_json::json;

use super::selector;
use super::windows::Window;
use crate::api::penstock::{FreezeSpec, PolicySpec};
use crate::base::values::LONGEST_COSTLY_LIST;
use crate::base::{Refusal, Time, text};
use crate::engine::gates::Gate;
use crate::object::Object;
use crate::release::past::parse_guard;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub windows: Vec<Window>,
    pub freeze: Option<Freeze>,
    /// The first gate that takes an approval.
    pub approval: Option<Gate>,
    pub guard: Option<Duration>,
    /// As the annotation for a list of subscriptions has them.
    pub subscriptions: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Freeze {
    pub reason: String,
    pub from: Option<Time>,
    pub until: Option<Time>,
}

impl Policy {
    pub fn parse(object: &Object) -> Result<Self, Refusal> {
        let wire = object.decode::<Option<PolicySpec>>("spec")?.unwrap_or_default();
        selector(wire.selector.as_ref(), "spec.selector")?;
        selector(wire.namespace_selector.as_ref(), "spec.namespaceSelector")?;
        if wire.windows.len() > LONGEST_COSTLY_LIST {
            let problem = format!("has {} entries", wire.windows.len());
            return Err(Refusal::invalid("spec.windows", problem, "keep it to 100"));
        }
        let window = |(index, it)| Window::parse(it, &format!("spec.windows[{index}]"));
        let approval = wire.approval.map(|it| match it.before.as_str() {
            "Traffic" => Ok(Gate::Step),
            "Promotion" => Ok(Gate::AllTraffic),
            other => {
                let cure = "use Traffic or Promotion";
                Err(Refusal::invalid("spec.approval.before", format!("is {other:?}"), cure))
            }
        });
        let defaults = wire.defaults.unwrap_or_default();
        let guard = defaults.guard.map(|it| parse_guard(&it, "spec.defaults.guard"));
        let subscriptions = Some(defaults.subscriptions).filter(|it| !it.is_empty());
        Ok(Self {
            windows: wire.windows.iter().enumerate().map(window).collect::<Result<_, _>>()?,
            freeze: wire.freeze.as_ref().map(Freeze::parse).transpose()?,
            approval: approval.transpose()?,
            guard: guard.transpose()?.flatten(),
            subscriptions: subscriptions.map(|it| json!(it).to_string()),
        })
    }

    /// The first moment from `from` on that is in one of its windows, and that window.
    pub(super) fn next_window(&self, from: Time) -> Option<(Time, &Window)> {
        let openings = self.windows.iter().filter_map(|it| Some((it.next_open(from)?, it)));
        openings.min_by_key(|(time, _)| *time)
    }
}

impl Freeze {
    fn parse(wire: &FreezeSpec) -> Result<Self, Refusal> {
        let time = |part: &str, written: &Option<String>| {
            let parse = |written: &str| {
                Time::parse(written.trim()).ok_or_else(|| {
                    let cure =
                        "write a date, a time and its offset, such as 2027-12-20T18:00:00+01:00";
                    Refusal::invalid(
                        &format!("spec.freeze.{part}"),
                        format!("is {written:?}"),
                        cure,
                    )
                })
            };
            written.as_deref().map(parse).transpose()
        };
        let (from, until) = (time("from", &wire.from)?, time("until", &wire.until)?);
        if from.zip(until).is_some_and(|(from, until)| until <= from) {
            let (problem, cure) = ("is not after spec.freeze.from", "correct one of them");
            return Err(Refusal::invalid("spec.freeze.until", problem, cure));
        }
        Ok(Self { reason: text::one_line(&wire.reason, 300), from, until })
    }

    pub fn is_on(&self, now: Time) -> bool {
        self.from.is_none_or(|from| from <= now) && self.until.is_none_or(|until| now < until)
    }
}
