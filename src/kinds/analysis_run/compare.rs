//! One measurement of a comparison. Its evidence is in the metric's metadata, and so is stored in
//! the same write.

use serde_json::json;

use super::measure::ended;
use super::observe::{Observed, Task};
use crate::analysis::Round;
use crate::analysis::compare::{DataSource, Evidence, Verdict};
use crate::analysis::runs::Provider;
use crate::api::argo::AnalysisPhase::{Error, Failed, Inconclusive, Running, Successful};
use crate::api::argo::{Measurement, MetricResult};
use crate::base::Time;
use crate::engine::Pass;

const EVIDENCE: &str = "penstock.dev/evidence";
/// Beside it, the index of the Rollout's step that a paced comparison last measured.
const STEP: &str = "penstock.dev/evidence-step";
/// In the metadata of a measurement that ends its metric, whatever limits that has.
pub const FINAL: &str = "penstock.dev/final";

/// One that is held stays unfinished, so it counts as neither good nor bad. It is taken up again at
/// its `resumeAt`.
pub fn measure(
    observed: &Observed,
    task: &Task,
    result: &mut MetricResult,
    [started, due, again]: [Time; 3],
    pass: &mut Pass<'_>,
) -> Option<Measurement> {
    let Provider::Comparison(prometheus, comparison) = &task.revealed.provider else { return None };
    let mut evidence = evidence(observed, result);
    let comparisons = observed.tasks.iter().flatten().filter(|task| task.is_comparison()).count();
    let begun = Measurement { started_at: Some(due.to_string()), ..Measurement::default() };
    let server = match task.server.as_ref()? {
        Ok(server) => server,
        Err(refusal) => {
            return Some(ended(begun, Error, &task.shown(&refusal.to_string()), pass.now));
        }
    };
    let timeout = prometheus.timeout();
    let source = DataSource { server, timeout, secrets: &task.secrets, comparisons };
    let id = format!("{} at {due}", task.metric.name);
    let found =
        comparison.judge(&mut evidence, &id, round(observed, task, started, due), &source, pass)?;
    let finding = match found {
        Ok(finding) => finding,
        Err(cause) => return Some(ended(begun, Error, &task.shown(&cause), pass.now)),
    };
    let stored = result.metadata.get_or_insert_default();
    stored.insert(EVIDENCE.to_owned(), json!(evidence).to_string());
    if task.metric.is_paced() {
        stored.insert(STEP.to_owned(), step(observed).to_string());
    }
    let is_final = matches!(finding.verdict, Verdict::Worse | Verdict::Overdue);
    let metadata = is_final.then(|| [(FINAL.to_owned(), "true".to_owned())].into());
    let read = Measurement { value: Some(finding.value), metadata, ..begun };
    let phase = match finding.verdict {
        Verdict::NotShownWorse => Successful,
        Verdict::Breach | Verdict::Worse => Failed,
        Verdict::Overdue => Inconclusive,
        Verdict::Held => {
            let resume_at = Some(again.to_string());
            return Some(Measurement {
                phase: Running,
                message: Some(finding.why),
                resume_at,
                ..read
            });
        }
    };
    Some(ended(read, phase, &finding.why, pass.now))
}

/// What holds the Rollout's step while no measurement does, as just after the step has begun.
/// Otherwise a pause that is shorter than the metric's interval would end unexamined.
pub fn awaited(
    observed: &Observed,
    task: &Task,
    result: &MetricResult,
    now: Time,
) -> Option<String> {
    if !task.metric.is_paced() || result.phase.is_finished() {
        return None;
    }
    let Round { has_peer, steady_since, .. } = round(observed, task, now, now);
    (has_peer && !evidence(observed, result).ends_step_at(steady_since)).then(|| {
        format!("metric {} has yet to rule out its regression in this step", task.metric.name)
    })
}

fn evidence(observed: &Observed, result: &MetricResult) -> Evidence {
    let stored = |key: &str| result.metadata.as_ref()?.get(key);
    let mut evidence: Evidence =
        stored(EVIDENCE).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    // With no router, nothing else tells one step from the next.
    if stored(STEP).is_some_and(|it| *it != step(observed).to_string()) {
        evidence.leave_step();
    }
    evidence
}

fn step(observed: &Observed) -> u64 {
    let index = observed.rollout.as_ref().and_then(|it| it.at("/status/currentStepIndex").as_u64());
    index.unwrap_or_default()
}

/// A background analysis outlasts its Rollout's steps, and no window may span two.
fn round(observed: &Observed, task: &Task, since: Time, due: Time) -> Round {
    let Some(rollout) = &observed.rollout else {
        return Round { due, since, alone_since: None, steady_since: Some(since), has_peer: true };
    };
    let steps = rollout.list("/spec/strategy/canary/steps").len() as u64;
    let has_switched = match observed.run.text("/metadata/labels/rollout-type") {
        "PostPromotion" => true,
        // After the last step the stable pods go, and with them all hope of evidence.
        "Background" => task.metric.is_paced() && step(observed) >= steps,
        _ => false,
    };
    Round {
        due,
        since,
        alone_since: None,
        steady_since: Time::parse(rollout.text("/status/state/traffic/placement/undisturbedSince")),
        has_peer: !has_switched && rollout.at("/status/canary/weights/stable/weight") != 0,
    }
}
