//! A group's spec. One with a mistake lets nothing start, and can still be taken back.

use std::time::Duration;

use crate::api::penstock::GroupSpec;
use crate::base::values::any_duration;
use crate::base::{Refusal, text};
use crate::object::Object;
use crate::release::rules::membership::MOST_WAVES;
use crate::release::rules::selector;

const USUAL_SETTLE_TIME: Duration = Duration::from_secs(30);

pub struct Spec {
    pub waves: Vec<Wave>,
    pub rollback: Rollback,
    pub settle_time: Duration,
    pub refusal: Option<Refusal>,
}

pub struct Wave {
    pub name: String,
    pub is_lockstep: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rollback {
    Underway,
    All,
}

impl Spec {
    pub fn parse(owner: &Object) -> Self {
        let mut faults = Vec::new();
        let wire = owner.decode::<Option<GroupSpec>>("spec");
        let wire = wire.map_err(|refusal| faults.push(refusal)).ok().flatten().unwrap_or_default();
        if !(1..=MOST_WAVES).contains(&wire.waves.len()) {
            let (problem, cure) =
                (format!("has {} entries", wire.waves.len()), "list 1 to 20 waves");
            faults.push(Refusal::invalid("spec.waves", problem, cure));
        }
        let mut waves: Vec<Wave> = Vec::new();
        for (index, wave) in wire.waves.iter().enumerate().take(MOST_WAVES) {
            let field = |part: &str| format!("spec.waves[{index}].{part}");
            faults.extend(match &wave.selector {
                None => {
                    Some(Refusal::invalid(&field("selector"), "is missing", "select its releases"))
                }
                written => selector(written.as_ref(), &field("selector")).err(),
            });
            let name =
                wave.name.as_deref().map(|it| text::one_line(it, 63)).filter(|it| !it.is_empty());
            let name = name.unwrap_or_else(|| (index + 1).to_string());
            if waves.iter().any(|earlier| earlier.name == name) {
                let problem = format!("is {name:?}, as an earlier wave's is");
                faults.push(Refusal::invalid(&field("name"), problem, "rename one"));
            }
            waves.push(Wave { name, is_lockstep: wave.lockstep });
        }
        let rollback = match wire.rollback.as_deref() {
            Some("All") => Rollback::All,
            None | Some("Underway") => Rollback::Underway,
            Some(other) => {
                faults.push(Refusal::invalid(
                    "spec.rollback",
                    format!("is {other:?}"),
                    "use Underway or All",
                ));
                Rollback::Underway
            }
        };
        let settle_time = any_duration("spec.settleTime", wire.settle_time.as_deref());
        let settle_time = settle_time.map_err(|refusal| faults.push(refusal)).ok().flatten();
        Self {
            waves,
            rollback,
            settle_time: settle_time.unwrap_or(USUAL_SETTLE_TIME),
            refusal: faults.into_iter().next(),
        }
    }

    pub fn wave_name(&self, index: usize) -> &str {
        self.waves.get(index).map_or("", |wave| &wave.name)
    }
}
