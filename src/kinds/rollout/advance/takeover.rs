//! Where a Rollout stands that has no state of ours: a new one, or one that upstream left.

use serde_json::Value;

use super::canary::managed_routes;
use crate::base::fields;
use crate::kinds::rollout::observe::{Service, Snapshot};
use crate::kinds::rollout::progress::{PauseReason, Routing, State, Traffic};
use crate::kinds::rollout::stage::Stage;
use crate::routers::Extra;

/// This is the one time that a selector is read back.
pub fn found_state(snapshot: &Snapshot, stage: Stage, swapped: bool) -> State {
    let status = &snapshot.status;
    let weights =
        status.canary.weights.as_ref().map(|weights| weights.0.clone()).unwrap_or_default();
    let [stable, canary] = snapshot.network.services(swapped);
    let slot = |service: Option<&Service>, side: &str| {
        let hash =
            service.map_or(weights[side]["podTemplateHash"].as_str(), |service| service.hash());
        snapshot.set(hash).map(|set| set.hash.clone())
    };
    let weight = weights["canary"]["weight"].as_u64().and_then(|weight| u32::try_from(weight).ok());
    let steps = snapshot.spec.steps();
    let step = stage.step(steps.len());
    let is_under_way = step < steps.len()
        && status.abort != Some(true)
        && status.current_pod_hash.as_ref() == Some(&snapshot.current.hash);
    let routing = Routing {
        stable: slot(stable, "stable"),
        canary: slot(canary, "canary"),
        weight: weight.unwrap_or(0).min(snapshot.network.total()),
        extras: fields::items(&weights["additional"]).iter().filter_map(extra).collect(),
        routes: steps.get(..step).filter(|_| is_under_way).map(managed_routes).unwrap_or_default(),
    };
    let usual_pause = if snapshot.spec.canary().is_some() {
        PauseReason::CanaryPauseStep
    } else {
        PauseReason::BlueGreenPause
    };
    State {
        traffic: Traffic { routing, ..Traffic::default() },
        stage,
        paused_for: (status.controller_pause == Some(true)).then_some(usual_pause),
        promoted: status.stable_rs.iter().cloned().collect(),
        ..State::default()
    }
}

fn extra(stored: &Value) -> Option<Extra> {
    let [service, hash] =
        ["serviceName", "podTemplateHash"].map(|field| stored[field].as_str().map(str::to_owned));
    Some(Extra {
        service: service?,
        hash: hash?,
        weight: stored["weight"].as_u64()?.try_into().ok()?,
    })
}
