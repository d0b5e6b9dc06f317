//! What goes with a workload: its configuration, its autoscaler, and pods that hold it up.

use std::collections::BTreeMap;

use super::Reader;
use crate::base::{Labels, Refusal};
use crate::kinds::canary::config::{self, Config};
use crate::kinds::canary::scaler::{Scaler, ScalerRef};
use crate::kinds::canary::workload::{Workload, WorkloadKind};
use crate::object::kind::{HPA, STATEFUL_POD};
use crate::object::references::each_reference;
use crate::object::{Child, Key, Object, Obstacle};

/// Bounds the reads: each ConfigMap or Secret is fetched, as are both names that its copy may have.
const MOST_CONFIGS: usize = 1000;

/// The tracked ConfigMaps and Secrets of a template.
#[derive(Default)]
pub struct Configs {
    pub found: Vec<Config>,
    pub checksums: Labels,
    /// The refusal for the first required ConfigMap or Secret that is missing.
    pub fault: Option<Refusal>,
}

impl Reader<'_> {
    pub(super) fn configs(&self, target: &Workload) -> Result<Configs, Obstacle> {
        let mut required: BTreeMap<Key, bool> = BTreeMap::new();
        if let Some(pod) =
            target.template().0.get_mut("spec").filter(|_| self.settings.track_configs)
        {
            each_reference(pod, &mut |reference| {
                let key = Key::new(reference.kind, self.owner.namespace(), reference.name);
                *required.entry(key).or_default() |= !reference.optional;
            });
        }
        if required.len() > MOST_CONFIGS {
            let problem = format!(
                "names {}, whose pods use {} ConfigMaps and Secrets",
                target.key(),
                required.len()
            );
            return Err(Refusal::invalid(
                "spec.targetRef",
                problem,
                &format!("keep it to {MOST_CONFIGS}"),
            )
            .into());
        }
        // All are read before any is judged, so that all are fetched at once.
        let sources: Vec<_> =
            required.iter().map(|(key, required)| (key, required, self.cluster.get(key))).collect();
        let mut configs = Configs::default();
        for (key, required, source) in sources {
            let id = config::id(key);
            match source? {
                Some(source) if config::is_tracked(&source) => {
                    configs.checksums.insert(id, config::checksum(&source));
                    configs.found.push(Config { copy: self.copy_of(key, target)?, source });
                }
                None if *required && !self.owner.is_being_deleted() => {
                    // Keep a missing config's checksum: losing a config is no new revision, nor is
                    // going back to a promoted template whose config was pruned.
                    let known = self.prior.and_then(|state| state.configs.get(&id)).cloned();
                    let copy = Obstacle::once_loaded(self.copy_of(key, target))?.ok();
                    let copied = || Some(config::checksum(copy?.live.as_ref()?));
                    configs.checksums.extend(known.or_else(copied).map(|checksum| (id, checksum)));
                    let how = format!("names {}, whose pods need", target.key());
                    let cure = "create it, or mark the reference optional";
                    configs.fault.get_or_insert(Refusal::leads_to_absent(
                        "spec.targetRef",
                        &how,
                        key,
                        cure,
                    ));
                }
                _ => {}
            }
        }
        Ok(configs)
    }

    /// Flagger's name for the copy, unless that is someone else's. Sharing a copy would let one
    /// Canary's promotion change the configuration of another's primary.
    fn copy_of(&self, source: &Key, target: &Workload) -> Result<Child, Obstacle> {
        let named = |name: String| self.cluster.child(Key { name, ..source.clone() });
        let shared = named(format!("{}-primary", source.name));
        let own = named(format!("{}-{}-primary", source.name, target.object.name()))?;
        let shared = shared?;
        let is_ours = |child: &Child| child.live.as_ref().is_some_and(|live| self.is_ours(live));
        if !is_ours(&own) && (is_ours(&shared) || shared.live.is_none()) {
            return Ok(shared);
        }
        if own.live.is_some() && !is_ours(&own) {
            let problem = format!(
                "needs a copy of {source}, but both {} and {} are taken",
                shared.key.name, own.key.name
            );
            return Err(Refusal::conflict(
                "spec.targetRef",
                problem,
                "delete or rename one of them",
            )
            .into());
        }
        Ok(own)
    }

    pub(super) fn scaler(&self, spec: &ScalerRef) -> Result<Option<Scaler>, Obstacle> {
        let key = |name: &str| Key::new(spec.kind.api(), self.owner.namespace(), name);
        let copy = self.cluster.child(key(&format!("{}-primary", spec.name)))?;
        if let Some(other) = self.other_controller(&copy) {
            return Err(Refusal::taken(
                "spec.autoscalerRef.name",
                &copy.key,
                other,
                "rename the autoscaler",
            )
            .into());
        }
        match self.cluster.get(&key(&spec.name))? {
            Some(source) => Ok(Some(Scaler { spec: spec.clone(), source, copy })),
            None if self.owner.is_being_deleted() => Ok(None),
            None => Err(Refusal::absent("spec.autoscalerRef.name", &key(&spec.name)).into()),
        }
    }

    /// A StatefulSet waits for a pod to be ready before it replaces it, even one of a template that
    /// has been taken back. So it never gets past a bad revision by itself.
    pub(super) fn stuck_pods(&self, set: &Workload) -> Result<Vec<Child>, Obstacle> {
        let is_behind = set.pods.is_some_and(|pods| pods.available.max(pods.updated) < pods.total);
        if set.kind != WorkloadKind::StatefulSet || !is_behind {
            return Ok(Vec::new());
        }
        let set = &set.object;
        // Without this field, a pod of the revision before would come back as it was.
        let keeps_current = set.at("/spec/updateStrategy/rollingUpdate").is_null();
        let is_stuck = |pod: &&Object| {
            let has = |revision: &str| {
                pod.at("/metadata/labels/controller-revision-hash") == set.at(revision)
            };
            let mut conditions = pod.list("/status/conditions").iter();
            let is_ready = conditions.any(|it| it["type"] == "Ready" && it["status"] == "True");
            !(is_ready
                || has("/status/updateRevision")
                || keeps_current && has("/status/currentRevision"))
        };
        let pods = self.cluster.related(&STATEFUL_POD, set.namespace(), set.uid())?;
        Ok(pods.iter().filter(is_stuck).map(|pod| Child::existing(&STATEFUL_POD, pod)).collect())
    }

    /// The HPAs that scale this workload, KEDA's and hand-made ones included.
    pub(super) fn hpas(&self, workload: &Key) -> Result<Vec<Object>, Obstacle> {
        let mut scalers = self.cluster.related(&HPA, &workload.namespace, &workload.name)?;
        scalers.retain(|hpa| hpa.text("/spec/scaleTargetRef/kind") == workload.kind.name);
        Ok(scalers)
    }
}
