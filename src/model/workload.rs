//! Facts about a workload's pods, recomputed on every pass.

use std::collections::BTreeSet;

use super::{Labels, Object, PodTemplate, Time, fields};

/// A Deployment.
#[derive(Clone, Debug)]
pub struct Workload(pub Object);

impl Workload {
    pub fn template(&self) -> PodTemplate {
        PodTemplate(self.0.at("/spec/template").clone())
    }

    pub fn selector(&self) -> Labels {
        self.0.labels_at("/spec/selector/matchLabels")
    }

    /// The number of pods that its spec asks for.
    pub fn size(&self) -> u32 {
        self.0.count("/spec/replicas")
    }

    /// Whether an update can leave it with no pod at all.
    pub fn updates_with_a_gap(&self) -> bool {
        let unavailable = self.0.at("/spec/strategy/rollingUpdate/maxUnavailable");
        self.0.text("/spec/strategy/type") == "Recreate"
            || unavailable == "100%"
            || unavailable.as_u64().is_some_and(|count| count >= self.size().into())
    }

    /// What its controller reports, unless that is about an older spec.
    pub fn pods(&self) -> Option<Pods> {
        let observed = self.0.at("/status/observedGeneration").as_i64()?;
        (observed >= self.0.generation()).then(|| Pods {
            total: self.0.count("/status/replicas"),
            updated: self.0.count("/status/updatedReplicas"),
            available: self.0.count("/status/availableReplicas"),
            gave_up: self
                .0
                .list("/status/conditions")
                .iter()
                .find(|condition| condition["reason"] == "ProgressDeadlineExceeded")
                .and_then(|condition| Time::parse(condition["lastUpdateTime"].as_str()?)),
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Pods {
    pub total: u32,
    /// Those on the current template, ready or not.
    pub updated: u32,
    pub available: u32,
    /// When the workload's own progress deadline ran out.
    pub gave_up: Option<Time>,
}

/// How many pods a proxy would find in a Service's EndpointSlices.
pub fn ready_endpoints(slices: &[Object]) -> u32 {
    let pods: BTreeSet<Option<&str>> = slices
        .iter()
        // A slice has no ports when `targetPort` names a port that its pods lack.
        .filter(|slice| !slice.list("/ports").is_empty())
        .flat_map(|slice| slice.list("/endpoints"))
        .filter(|endpoint| endpoint["conditions"]["ready"] != false)
        // On a dual-stack cluster each pod is listed twice.
        .map(|endpoint| {
            let address = fields::items(&endpoint["addresses"]).first();
            endpoint["targetRef"]["name"].as_str().or(address.and_then(|a| a.as_str()))
        })
        .collect();
    u32::try_from(pods.len()).unwrap_or(u32::MAX)
}
