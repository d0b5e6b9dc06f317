//! The primary's autoscaler, and the little that is written to the target's.

use serde_json::{Value, json};

use super::{copyable, with_labels_of};
use crate::canary::observe::Subjects;
use crate::canary::scaler::{RAISED_MINIMUM, Scaler, ScalerKind};
use crate::canary::state::{Stage, State};
use crate::model::{Child, Order, Wanted, fields};

/// An HPA leaves a workload at zero alone. KEDA has to be told to.
const KEDA_PAUSE: &str = "autoscaling.keda.sh/paused-replicas";

pub fn primary(subjects: &Subjects, state: &State) -> Option<Wanted> {
    // KEDA's admission webhook refuses a ScaledObject whose workload does not exist.
    let scaler = subjects.scaler.as_ref().filter(|_| subjects.primary.live.is_some())?;
    let (copy, kind) = (&scaler.copy, scaler.spec.kind);
    let mut spec = match &copy.live {
        Some(live) if !state.stage.is_copying() => live.at("/spec").clone(),
        _ => renamed(scaler, subjects),
    };
    fields::each_at(&mut spec, &["triggers", "*"], &mut |trigger| {
        if let Some(query) =
            trigger["name"].as_str().and_then(|name| scaler.spec.primary_queries.get(name))
        {
            *trigger = fields::keeping(&json!({"metadata": {"query": query}}), trigger);
        }
    });
    let bounds = scaler
        .primary_bounds(state.sizing.bounds, state.sizing.demand.map_or(0, |demand| demand.pods));
    let [min, max] = kind.bound_fields();
    let spec = fields::keeping(&json!({min: bounds.min, max: bounds.max}), &spec);
    let mut wanted = json!({"spec": fields::exactly(&spec, copy.at("/spec"))});
    if copy.live.is_none() && kind == ScalerKind::Keda {
        wanted["metadata"] =
            json!({"annotations": copyable(scaler.source.labels_at("/metadata/annotations"))});
    }
    Some(with_labels_of(&scaler.source, subjects, copy.with(Order::Grow, wanted)))
}

/// The target's spec, with the primary's names.
fn renamed(scaler: &Scaler, subjects: &Subjects) -> Value {
    let (target, primary) = (subjects.target.object.name(), subjects.primary.key.name.as_str());
    let mut spec =
        fields::keeping(&json!({"scaleTargetRef": {"name": primary}}), scaler.source.at("/spec"));
    let mut rewrite = |path: &[&str], change: &dyn Fn(&str) -> String| {
        fields::each_at(&mut spec, path, &mut |value| *value = json!(value.as_str().map(change)));
    };
    rewrite(&["advanced", "horizontalPodAutoscalerConfig", "name"], &|name| {
        format!("{name}-primary")
    });
    if scaler.spec.primary_queries.is_empty() {
        rewrite(&["triggers", "*", "metadata", "query"], &|query| {
            let canary = format!("{target}-canary");
            query
                .split(&canary)
                .map(|part| part.replace(target, primary))
                .collect::<Vec<_>>()
                .join(primary)
        });
    }
    spec
}

pub fn target(subjects: &Subjects, state: &State) -> Option<Wanted> {
    let scaler = subjects.scaler.as_ref()?;
    let size = state.sizing.request.map_or(subjects.target.size(), |request| request.count);
    let declared = scaler.bounds().min;
    let reverting = matches!(state.stage, Stage::Reverting { .. });
    let floor = state
        .sizing
        .demand
        .map(|demand| demand.canary)
        .filter(|floor| *floor > declared && size > 0 && !reverting);
    let [min, _] = scaler.spec.kind.bound_fields();
    let mut wanted = match (floor, scaler.raise()) {
        (Some(_), _) if scaler.is_contested() => json!({}),
        (Some(floor), _) => {
            json!({"metadata": {"annotations": {RAISED_MINIMUM: format!("{declared}/{floor}")}}, "spec": {min: floor}})
        }
        (None, Some(_)) => {
            json!({"metadata": {"annotations": {RAISED_MINIMUM: null}}, "spec": {min: declared}})
        }
        (None, None) => json!({}),
    };
    if scaler.spec.kind == ScalerKind::Keda
        && !matches!(state.stage, Stage::Adopting | Stage::Switching)
    {
        wanted["metadata"]["annotations"][KEDA_PAUSE] = json!((size == 0).then_some("0"));
    }
    let order = if size == 0 { Order::Shrink } else { Order::Grow };
    Some(Child::existing(scaler.spec.kind.api(), &scaler.source).with(order, wanted))
}
