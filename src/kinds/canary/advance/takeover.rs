//! The state that goes on from where Flagger stopped. This is the one time that a weight is read.

use crate::api::flagger::CanaryStatus;
use crate::base::{Time, Weight};
use crate::kinds::canary::observe::{Leftovers, Workloads};
use crate::kinds::canary::spec::{HookType, Spec, Strategy};
use crate::kinds::canary::state::{
    Alias, ClosedGate, Ending, Hold, Inheritance, Parking, Position, Promotion, Resize, Run, Stage,
    State, Step, Trial,
};
use crate::object::Revision;
use crate::routers::{Ability, Session, Split};

/// `fresh` is the state of a Canary that has no past.
pub fn resume(
    left: &Leftovers,
    spec: &Spec,
    workloads: &Workloads,
    fresh: State,
    now: Time,
) -> State {
    let (status, held, latest) = (&left.status, &left.primary, &workloads.revision);
    // No revision equals one of Flagger's hashes, so one stands for a template that is gone.
    let [was_applied, was_promoted] = [&status.last_applied_spec, &status.last_promoted_spec]
        .map(|hash| Revision::stored(hash.as_deref().unwrap_or_default()));
    let tried = if left.is_edited { &was_applied } else { latest };
    let step = spec.strategy.as_ref().and_then(|strategy| step(status, spec, strategy));
    let split = step
        .zip(spec.strategy.as_ref())
        .map_or(Split::IDLE, |(step, strategy)| step.split(spec, strategy, Session(now)));
    let (ending, cause) = (Ending::Analysed, "it had failed under Flagger".to_owned());

    let (stage, applied, promoted, split) = match status.phase.as_str() {
        "" | "Initializing" if held == latest || !left.is_serving => {
            (Stage::Adopting, latest, latest, Split::IDLE)
        }
        "" | "Initializing" => (Stage::Switching, held, held, Split::IDLE),
        "Initialized" => (Stage::Initialized, held, held, Split::IDLE),
        "Progressing" | "WaitingPromotion" => {
            let gate = spec
                .hooks(HookType::ConfirmPromotion)
                .next()
                .filter(|_| status.phase == "WaitingPromotion");
            let hold = gate.map(|gate| {
                Hold::Promotion(ClosedGate { hook: gate.name.clone(), reply: String::new() })
            });
            let trial = |step| {
                Position::OnTrial(Trial { step, since: None, due: None, reached: true, hold })
            };
            let run = Run {
                since: now,
                failed_checks: status.failed_checks as u32,
                setback: None,
                position: step.map_or(Position::Starting, trial),
            };
            (Stage::Analysing(run), tried, held, split)
        }
        "Promoting" => {
            (Stage::Promoting { step: Promotion::Rolling, ending }, held, &was_promoted, split)
        }
        "Finalising" => (Stage::Finalising { ending }, held, held, Split::IDLE),
        // Its promotion failed, and the canary carries production.
        "Failed" if status.canary_weight >= 100.0 => {
            let split = if spec.router.can(Ability::Weights) {
                Split::Everyone(Weight::ALL)
            } else {
                Split::IDLE
            };
            (Stage::Stranded { cause, ending }, held, &was_promoted, split)
        }
        "Failed" => (Stage::Failed { cause }, tried, held, Split::IDLE),
        _ => (Stage::Succeeded, held, held, Split::IDLE),
    };

    let mut state = State { applied: applied.clone(), promoted: promoted.clone(), ..fresh };
    let (size, is_released) = (workloads.target.size(), stage.needs_canary());
    // Flagger copies the count at promotion, and leaves alone a target that someone has woken.
    if is_released && size > 0 && spec.kind.has_replicas() && !workloads.target_is_autoscaled {
        state.sizing.resize = Some(Resize::AtPromotion(size));
    } else if size > 0 && matches!(stage, Stage::Initialized | Stage::Succeeded) {
        state.sizing.parking = Parking::Tolerated;
    }
    let is_waiting = status.phase == "Waiting";
    let aliases = [
        (applied, &status.last_applied_spec, !is_waiting),
        (promoted, &status.last_promoted_spec, true),
    ];
    let aliases =
        aliases.into_iter().filter(|(.., is_known)| *is_known).filter_map(|(revision, hash, _)| {
            Some(Alias::new(revision, hash.as_ref()?, status.tracked_configs.as_ref()))
        });
    state.inherited =
        Some(Inheritance { unstamped: Some(held.clone()), aliases: aliases.collect() });
    (state.stage, state.traffic.split) = (stage, split);
    state
}

/// Flagger clears its weight and its count when it starts to wait for a promotion.
fn step(status: &CanaryStatus, spec: &Spec, strategy: &Strategy) -> Option<Step> {
    let (weight, iterations) =
        (Weight::try_from(status.canary_weight as u32).ok(), status.iterations as u32);
    let is_past_last = status.phase != "Progressing";
    match strategy {
        Strategy::Weights { weights, .. } => {
            let last = weights.last().copied().filter(|_| is_past_last);
            weight.filter(|weight| *weight > Weight::NONE).or(last).map(Step::Weight)
        }
        Strategy::BlueGreen { iterations: last, .. }
            if spec.router.can(Ability::Weights)
                && (iterations > *last || status.phase == "Promoting") =>
        {
            Some(weight.filter(|weight| *weight > Weight::NONE).map_or(Step::Cutover, Step::Weight))
        }
        _ if is_past_last => Some(Step::Iteration(strategy.iterations())),
        _ => (iterations > 0).then(|| Step::Iteration(iterations.min(strategy.iterations()))),
    }
}
