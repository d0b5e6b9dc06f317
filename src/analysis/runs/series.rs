//! What the Prometheus series of Argo Rollouts' kinds have in common.

use crate::engine::meter::{Meter, PassReport, about};
use crate::object::Object;

pub const PHASES: [&str; 6] =
    ["Pending", "Running", "Successful", "Failed", "Error", "Inconclusive"];
const BUCKETS: &[f64] = &[0.01, 0.15, 0.25, 0.5, 1.0];

/// An object that has no phase yet counts as Pending.
pub fn phase_or_pending(phase: &str) -> &str {
    if phase.is_empty() { PHASES[0] } else { phase }
}

pub fn describe_phase(object: &Object, [info, states]: [&'static str; 2], meter: &mut Meter) {
    let phase = phase_or_pending(object.text("/status/phase"));
    meter.set(info, &about(object, &[("phase", phase)]), 1);
    meter.set_state(states, &about(object, &[]), &PHASES, phase);
}

pub fn tally(pass: &PassReport<'_>, [time, errors]: [&'static str; 2], meter: &mut Meter) {
    let labels = about(pass.owner, &[]);
    meter.observe(time, &labels, BUCKETS, pass.seconds);
    if pass.failed {
        meter.count(errors, &labels);
    }
}
