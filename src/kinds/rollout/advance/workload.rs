//! `workloadRef.scaleDown`: retiring the Deployment that a Rollout replaces, and bringing it back
//! when the Rollout is deleted.

use super::Advance;
use crate::engine::{Wait, WaitReason};
use crate::kinds::rollout::has_finalizer;
use crate::kinds::rollout::observe::{Basis, Service};
use crate::kinds::rollout::progress::Routing;
use crate::object::EventType;

impl Advance<'_, '_> {
    /// Ok once the Services select the Deployment's pods, and those can do without the Rollout's.
    pub(super) fn return_to_workload(&mut self, is_serving: bool) -> Result<(), Wait> {
        let Some(workload) = &self.snapshot.source.workload else { return Ok(()) };
        let (size, needed) = (workload.count("/spec/replicas"), self.spec.replicas);
        let ready = workload.count("/status/availableReplicas").min(size);
        if size < needed || is_serving && ready < needed {
            let message = format!(
                "pods of Deployment {}, which takes over: {ready} of the {needed} needed are available",
                workload.name()
            );
            return Err(Wait::new(WaitReason::PrimaryPods, message));
        }
        // From here on the Services count as abandoned, and are widened.
        self.reroute(Routing::default());
        let services = self.snapshot.network.services(false).into_iter().flatten();
        if is_serving && services.filter_map(Service::hash).next().is_some() {
            return Err(Wait::new(
                WaitReason::Route,
                "the Services to select the Deployment's pods",
            ));
        }
        Ok(())
    }

    /// As upstream, only the first revision does this. After that the Deployment is its owner's.
    pub(super) fn workload_size(&mut self) -> Option<u32> {
        let reference =
            self.spec.workload.as_ref().filter(|reference| reference.kind == "Deployment")?;
        let size = self.snapshot.source.workload.as_ref()?.count("/spec/replicas");
        let (available, replicas) = (self.snapshot.current.available(), self.spec.replicas);
        if self.needs_workload() {
            return (size < replicas).then_some(replicas);
        }
        let is_safe = has_finalizer(&self.snapshot.owner) || !self.snapshot.replaces_workload;
        if !is_safe || !matches!(self.snapshot.basis, Basis::Live) {
            return None;
        }
        let traffic = &self.progress.state.traffic;
        let has_sides = !self.spec.is_basic() || self.spec.common.services[0].is_some();
        let switched =
            !has_sides || traffic.routing.stable.is_some() && traffic.lingering.is_none();
        let wanted = match reference.scale_down.as_deref()? {
            _ if self.snapshot.revision != 1 || size == 0 || available == 0 => return None,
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
