//! The labels and annotations by which deployment tools know their own objects.

use crate::base::Labels;

/// On a copy, any of these would have it pruned or shown as out of sync.
const TRACKING: [&str; 5] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "toolkit.fluxcd.io/",
    "argocd.argoproj.io/",
    "meta.helm.sh/",
    "helm.sh/hook",
];

/// What may go on a generated object: no tracking key, and none that contains one of `also`.
pub fn copyable(mut metadata: Labels, also: &[&str]) -> Labels {
    metadata.retain(|key, _| !TRACKING.iter().chain(also).any(|part| key.contains(part)));
    metadata
}
