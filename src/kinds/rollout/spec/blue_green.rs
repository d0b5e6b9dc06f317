use std::time::Duration;

use super::{Common, Strategy, count, hundredths, pods, service};
use crate::api::argo::{self, RolloutAnalysis};
use crate::base::Refusal;

pub const FIELD: &str = "spec.strategy.blueGreen";

pub struct BlueGreen {
    pub preview_size: Option<u32>,
    pub approval: Approval,
    pub before: Option<RolloutAnalysis>,
    pub after: Option<RolloutAnalysis>,
}

#[derive(Clone, Copy)]
pub enum Approval {
    Automatic,
    After(Duration),
    Manual,
}

pub fn parse(wire: argo::BlueGreen, replicas: u32) -> Result<(Strategy, Common), Refusal> {
    let field = |name: &str| format!("{FIELD}.{name}");
    let active = service(field("activeService"), Some(wire.active_service));
    if active.is_none() {
        return Err(Refusal::invalid(
            &field("activeService"),
            "is missing",
            "name the Service that users reach",
        ));
    }
    let delay = count(&field("autoPromotionSeconds"), wire.auto_promotion_seconds)?
        .filter(|seconds| *seconds > 0);
    let strategy = BlueGreen {
        preview_size: count(&field("previewReplicaCount"), wire.preview_replica_count)?,
        approval: match (wire.auto_promotion_enabled, delay) {
            (Some(false), _) => Approval::Manual,
            (_, Some(seconds)) => Approval::After(Duration::from_secs(seconds.into())),
            (_, None) => Approval::Automatic,
        },
        before: wire.pre_promotion_analysis,
        after: wire.post_promotion_analysis,
    };
    let common = Common {
        services: [active, service(field("previewService"), wire.preview_service)],
        metadata: [wire.active_metadata, wire.preview_metadata],
        max_unavailable: pods(
            hundredths(&field("maxUnavailable"), wire.max_unavailable.as_ref(), replicas)? / 100,
        ),
        ..Common::parse(wire.common, FIELD)?
    };
    Ok((Strategy::BlueGreen(strategy), common))
}
