//! Facts about a workload's pods, recomputed on every pass.

use std::collections::BTreeSet;

use super::Object;
use super::Shape::{self, Only, Whole};
use crate::base::Time;

/// What is read of an EndpointSlice.
pub const ENDPOINTS: Shape = Only(&[
    ("addressType", Whole),
    (
        "endpoints",
        Only(&[
            ("addresses", Whole),
            ("conditions", Only(&[("ready", Whole)])),
            ("targetRef", Only(&[("name", Whole)])),
        ]),
    ),
    ("metadata", Only(&[("labels", Whole)])),
    ("ports", Whole),
]);

#[derive(Clone, Copy, Debug, Default)]
pub struct Pods {
    pub desired: u32,
    pub total: u32,
    /// Those on the current template, ready or not.
    pub updated: u32,
    pub available: u32,
    /// When the workload's own progress deadline ran out.
    pub gave_up: Option<Time>,
}

/// How many pods a proxy would find in a Service's EndpointSlices.
pub fn ready_endpoints(slices: &[Object]) -> u32 {
    u32::try_from(ready_pods(slices).len()).unwrap_or(u32::MAX)
}

/// Their names. It is a set because a dual-stack cluster lists each pod twice.
pub fn ready_pods(slices: &[Object]) -> BTreeSet<&str> {
    slices
        .iter()
        // A slice has no ports when `targetPort` names a port that its pods lack.
        .filter(|slice| !slice.list("/ports").is_empty())
        .flat_map(|slice| slice.list("/endpoints"))
        .filter(|endpoint| endpoint["conditions"]["ready"] != false)
        .filter_map(|endpoint| {
            endpoint["targetRef"]["name"].as_str().or(endpoint["addresses"][0].as_str())
        })
        .collect()
}
