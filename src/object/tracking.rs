//! The labels and annotations by which deployment tools know their own objects.

use std::fmt;

use super::Object;
use crate::base::Labels;

/// On a copy, any of these would have it pruned or shown as out of sync.
const TRACKING: [&str; 5] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "toolkit.fluxcd.io/",
    "argocd.argoproj.io/",
    "meta.helm.sh/",
    "helm.sh/hook",
];

/// In the key of each annotation that stands for a default, and that only a pass sees.
pub const FROM_POLICY: &str = " of ReleasePolicy ";

/// What may go on a generated object: no tracking key, and none that contains one of `also`.
pub fn copyable(mut metadata: Labels, also: &[&str]) -> Labels {
    metadata.retain(|key, _| {
        !TRACKING.iter().chain(also).chain([&FROM_POLICY]).any(|part| key.contains(part))
    });
    metadata
}

/// A tool that applies an object from a source of its own, and so puts back what others change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deployer {
    Flux,
    ArgoCd,
    Helm,
}

impl fmt::Display for Deployer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Flux => "Flux",
            Self::ArgoCd => "Argo CD",
            Self::Helm => "Helm",
        })
    }
}

/// Charts set `app.kubernetes.io/instance` and `managed-by` whoever applies them, so neither
/// counts. Where Argo CD tracks by the first, its field manager tells.
pub fn deployer(object: &Object) -> Option<Deployer> {
    let label = |key: &str| object.at("/metadata/labels")[key].as_str();
    let is_written_by =
        |manager| object.fields_set_by(manager).any(|set| set.get("f:status").is_none());
    let says = |key: &str, word: &str| {
        let mut values = label(key).into_iter().chain(object.annotation(key));
        values.any(|value| value.eq_ignore_ascii_case(word))
    };
    let is_left_alone = says("kustomize.toolkit.fluxcd.io/reconcile", "disabled")
        || says("kustomize.toolkit.fluxcd.io/ssa", "Ignore")
        || says("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent");
    let is_kustomized = label("kustomize.toolkit.fluxcd.io/name").is_some()
        || is_written_by("kustomize-controller");
    // A HelmRelease's objects carry Helm's marks too, so Flux comes first.
    let is_of_helm_release =
        label("helm.toolkit.fluxcd.io/name").is_some() || is_written_by("helm-controller");
    if is_kustomized && !is_left_alone || is_of_helm_release {
        Some(Deployer::Flux)
    } else if has_own_tracking_id(object)
        || label("argocd.argoproj.io/instance").is_some()
        || is_written_by("argocd-controller")
        || is_written_by("argocd-application-controller")
    {
        Some(Deployer::ArgoCd)
    } else if object.annotation("meta.helm.sh/release-name").is_some() || is_written_by("helm") {
        Some(Deployer::Helm)
    } else {
        None
    }
}

/// The id is `APP:GROUP/KIND:NAMESPACE/NAME`. Argo CD ignores one that was copied from elsewhere.
fn has_own_tracking_id(object: &Object) -> bool {
    let own = format!("/{}:{}/{}", object.text("/kind"), object.namespace(), object.name());
    object.annotation("argocd.argoproj.io/tracking-id").is_some_and(|id| id.ends_with(&own))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Deployer::{ArgoCd, Flux, Helm};
    use super::*;

    #[test]
    fn a_deployer_is_known_by_marks_that_only_it_leaves() {
        let by =
            |manager: &str, field: &str| json!([{"manager": manager, "fieldsV1": {field: {}}}]);
        let chart =
            json!({"app.kubernetes.io/instance": "shop", "app.kubernetes.io/managed-by": "Helm"});
        let helms = json!({"meta.helm.sh/release-name": "shop"});
        let fluxs = json!({"kustomize.toolkit.fluxcd.io/name": "apps"});
        let id = |name| json!({"argocd.argoproj.io/tracking-id": format!("a:apps/Deployment:ns/{name}")});
        let none = Value::Null;
        for (labels, annotations, managers, expected) in [
            (&chart, &none, by("kubectl", "f:spec"), None),
            (&chart, &none, by("argocd-controller", "f:spec"), Some(ArgoCd)),
            (&chart, &none, by("argocd-controller", "f:status"), None),
            (&chart, &helms, none.clone(), Some(Helm)),
            (&chart, &helms, by("helm-controller", "f:spec"), Some(Flux)),
            (&json!({"helm.toolkit.fluxcd.io/name": "shop"}), &helms, none.clone(), Some(Flux)),
            (&fluxs, &none, none.clone(), Some(Flux)),
            (
                &fluxs,
                &json!({"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}),
                none.clone(),
                None,
            ),
            (&none, &id("shop"), none.clone(), Some(ArgoCd)),
            (&none, &id("cart"), none.clone(), None),
        ] {
            let metadata = json!({"name": "shop", "namespace": "ns", "labels": labels, "annotations": annotations, "managedFields": managers});
            let object = json!({"kind": "Deployment", "metadata": metadata}).into();
            assert_eq!(deployer(&object), expected, "{metadata}");
        }
    }
}
