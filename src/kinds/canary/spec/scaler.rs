use crate::api::flagger::AutoscalerRef;
use crate::base::Refusal;
use crate::kinds::canary::scaler::{ScalerKind, ScalerRef};
use crate::kinds::canary::workload::WorkloadKind;

const FIELD: &str = "spec.autoscalerRef";

pub fn parse(wire: AutoscalerRef, target: WorkloadKind) -> Result<ScalerRef, Refusal> {
    if !target.has_replicas() {
        let problem = format!("is set, but a {} has no replica count", target.api().name);
        return Err(Refusal::invalid(FIELD, problem, "remove it"));
    }
    let kind = [ScalerKind::Hpa, ScalerKind::Keda]
        .into_iter()
        .find(|kind| kind.api().name == wire.object.kind);
    let kind = kind.ok_or_else(|| {
        let problem = format!("is {:?}, an autoscaler that is not built", wire.object.kind);
        Refusal::unsupported(
            &format!("{FIELD}.kind"),
            problem,
            "use a HorizontalPodAutoscaler or a ScaledObject",
        )
    })?;
    let replicas = wire.primary_scaler_replicas.unwrap_or_default();
    let bound = |name: &str, count: Option<i64>| {
        crate::base::values::whole(
            &format!("{FIELD}.primaryScalerReplicas.{name}"),
            count.map(|count| count as f64),
        )
    };
    let (primary_min, primary_max) = (
        bound("minReplicas", replicas.min_replicas)?,
        bound("maxReplicas", replicas.max_replicas)?,
    );
    if kind == ScalerKind::Hpa && primary_min == Some(0) {
        let field = format!("{FIELD}.primaryScalerReplicas.minReplicas");
        let cure = "use 1 or more, or a ScaledObject";
        return Err(Refusal::invalid(&field, "is 0, which an HPA cannot scale to", cure));
    }
    if primary_max.is_some_and(|max| max < primary_min.unwrap_or(1).max(1)) {
        let field = format!("{FIELD}.primaryScalerReplicas.maxReplicas");
        return Err(Refusal::invalid(&field, "is 0, or below minReplicas", "raise it"));
    }
    Ok(ScalerRef {
        kind,
        name: wire.object.name,
        primary_min,
        primary_max,
        primary_queries: wire.primary_scaler_queries,
    })
}
