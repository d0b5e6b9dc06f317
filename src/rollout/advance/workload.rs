//! `workloadRef.scaleDown`: retiring the Deployment that a Rollout replaces.

use super::Advance;
use crate::model::EventType;

impl Advance<'_, '_> {
    /// As upstream, only the first revision does this. After that the Deployment is its owner's.
    pub(super) fn workload_size(&mut self) -> Option<u32> {
        let reference =
            self.spec.workload.as_ref().filter(|reference| reference.kind == "Deployment")?;
        let size = self.scene.source.workload.as_ref()?.count("/spec/replicas");
        let (available, replicas) = (self.scene.current.available(), self.spec.replicas);
        let traffic = &self.progress.state.traffic;
        let has_sides = !self.spec.is_basic() || self.spec.common.services[0].is_some();
        let switched =
            !has_sides || traffic.routing.stable.is_some() && traffic.lingering.is_none();
        let wanted = match reference.scale_down.as_deref()? {
            _ if self.scene.revision != 1 || size == 0 || available == 0 => return None,
            "onsuccess" | "progressively" if available >= replicas && switched => 0,
            "progressively" => replicas.saturating_sub(available).max(1),
            _ => return None,
        };
        // An autoscaler has yet to size the Rollout, and one pod cannot stand in for many.
        if size > 1 && replicas == 1 {
            let message = format!(
                "Deployment {} keeps its {size} pods until spec.replicas is above its default of 1",
                reference.name
            );
            self.mention(EventType::Warning, "WorkloadNotScaledDown", &message);
            return None;
        }
        (wanted < size).then_some(wanted)
    }
}
