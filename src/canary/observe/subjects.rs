//! The target and the primary.

use super::alerts::Recipients;
use super::{Leftovers, Network, Reader};
use crate::analysis::Criterion;
use crate::canary::config::{self, Config};
use crate::canary::render::REVISION;
use crate::canary::scaler::Scaler;
use crate::canary::spec::Spec;
use crate::canary::state::{Stage, State};
use crate::canary::workload::Workload;
use crate::model::kind::ENDPOINT_SLICE;
use crate::model::{Child, Key, Labels, Obstacle, Pods, Refusal, Revision, ready_endpoints};

/// The workloads, what goes with them, and what they are judged by.
pub struct Subjects {
    pub target: Workload,
    pub revision: Revision,
    /// The selector label whose value tells the two workloads' pods apart, where there are pods.
    pub label: Option<String>,
    pub label_prefixes: Vec<String>,
    pub primary: Child,
    pub primary_workload: Option<Workload>,
    pub configs: Vec<Config>,
    /// The checksum of each, as in `status.trackedConfigs`.
    pub checksums: Labels,
    pub scaler: Option<Scaler>,
    pub target_is_autoscaled: bool,
    pub primary_is_autoscaled: bool,
    /// A release cannot pass without them, but all else goes on.
    pub checks: Result<Vec<Criterion>, Refusal>,
    pub recipients: Recipients,
    pub leftovers: Option<Leftovers>,
    /// The revision of a primary that Flagger made, until that is written on it.
    pub unstamped: Option<Revision>,
}

impl Subjects {
    /// What the spec refers to and cannot be used. No release starts until that is put right.
    pub fn unresolved(&self) -> Option<&Refusal> {
        self.checks.as_ref().err().or(self.recipients.refusal.as_ref())
    }

    pub fn primary_size(&self) -> Option<u32> {
        self.primary_workload.as_ref().map(Workload::size)
    }

    /// The revision that was last copied to the primary. Templates cannot tell: admission
    /// webhooks rewrite them.
    pub fn primary_revision(&self) -> Option<Revision> {
        self.unstamped.clone().or_else(|| self.stamp())
    }

    fn stamp(&self) -> Option<Revision> {
        self.primary.live.as_ref()?.annotation(REVISION).map(Revision::stored)
    }

    /// What selects the primary's pods. A selector is fixed at creation, whatever becomes of the
    /// target's.
    pub fn primary_selector(&self) -> Labels {
        self.primary_workload.as_ref().map_or_else(|| self.renamed_selector(), Workload::selector)
    }

    /// The one label of that selector that tells the primary from the target.
    pub fn primary_label(&self) -> Labels {
        let mut labels = self.primary_selector();
        labels.retain(|key, _| self.label.as_ref() == Some(key));
        labels
    }

    /// The target's selector, turned so that it no longer selects the target's pods.
    pub fn renamed_selector(&self) -> Labels {
        let mut selector = self.target.selector();
        if let Some(value) = self.label.as_ref().and_then(|label| selector.get_mut(label)) {
            value.push_str("-primary");
        }
        selector
    }
}

impl Reader<'_> {
    pub(super) fn subjects(&self, spec: &Spec, network: &Network) -> Result<Subjects, Obstacle> {
        let key = |name: &str| Key::new(spec.kind.api(), self.owner.namespace(), name);
        let target = self
            .cluster
            .get(&key(&spec.target))?
            .ok_or_else(|| Refusal::absent("spec.targetRef.name", &key(&spec.target)))?;
        let mut target = Workload::new(spec.kind, target);
        target.check(self.owner)?;
        let primary = self.cluster.child(key(&spec.primary()))?;
        let mut primary_workload = primary.live.clone().map(|live| Workload::new(spec.kind, live));

        let configs = self.configs(&target)?;
        let checksums: Labels =
            configs.iter().map(|c| (c.id(), config::checksum(&c.source))).collect();
        let revision = target.revision(&checksums);
        if !spec.kind.has_pods() {
            // A revert sends traffic to the target itself, and not to a copy of it.
            target.pods = if self.owner.is_being_deleted() {
                self.selected_pods(&target.key(), None)?
            } else {
                self.selected_pods(&network.canary.key, Some(&revision.to_string()))?
            };
            if let Some(workload) = &mut primary_workload {
                workload.pods =
                    self.selected_pods(&primary.key, workload.object.annotation(REVISION))?;
            }
        }
        let scaler = spec.scaler.as_ref().map(|scaler| self.scaler(scaler)).transpose()?.flatten();
        let mut subjects = Subjects {
            label: spec.kind.has_pods().then(|| self.selector_label(&target)).transpose()?,
            label_prefixes: self.settings.label_prefixes.clone(),
            target_is_autoscaled: scaler.is_some() || self.has_hpa(&target.key())?,
            primary_is_autoscaled: scaler.is_some() || self.has_hpa(&primary.key)?,
            checks: Obstacle::once_loaded(self.checks(spec, &network.route).into_iter().collect())?,
            recipients: self.recipients(spec)?,
            target,
            revision,
            primary,
            primary_workload,
            configs,
            checksums,
            scaler,
            leftovers: None,
            unstamped: None,
        };
        self.check_primary(spec, &subjects)?;
        subjects.leftovers = self.leftovers(spec, network, &subjects)?;
        let inherited = self.prior.and_then(|state| state.inherited.as_ref()?.unstamped.clone());
        let found = subjects.leftovers.as_ref().map(|left| left.primary.clone());
        subjects.unstamped = found.or(inherited).filter(|held| {
            subjects.primary.live.is_some() && subjects.stamp().as_ref() != Some(held)
        });
        if let (Some(refusal), None) = (subjects.unresolved(), self.prior) {
            return Err(refusal.clone().into());
        }
        Ok(subjects)
    }

    /// The ready pods behind a Service that is itself released. EndpointSlices inherit its labels,
    /// which tells those of this revision from those still left of the one before.
    fn selected_pods(
        &self,
        service: &Key,
        revision: Option<&str>,
    ) -> Result<Option<Pods>, Obstacle> {
        let slices = self.cluster.related(&ENDPOINT_SLICE, &service.namespace, &service.name)?;
        let current =
            slices.iter().all(|slice| slice.at("/metadata/labels")[REVISION].as_str() == revision);
        let ready = ready_endpoints(&slices);
        Ok(current.then_some(Pods {
            desired: 1,
            total: ready,
            updated: ready,
            available: ready,
            gave_up: None,
        }))
    }

    fn selector_label(&self, target: &Workload) -> Result<String, Refusal> {
        let (known, selector, key) =
            (&self.settings.selector_labels, target.selector(), target.key());
        let Some((label, value)) = known.iter().find_map(|label| selector.get_key_value(label))
        else {
            let problem =
                format!("names {key}, whose spec.selector.matchLabels has no usable label");
            let cure =
                format!("select by one of {}, or add yours to --selector-labels", known.join(", "));
            return Err(Refusal::invalid("spec.targetRef", problem, &cure));
        };
        if value.is_empty() || value.len() > 55 {
            let problem =
                format!("names {key}, whose label {label} cannot take the suffix -primary");
            return Err(Refusal::invalid(
                "spec.targetRef",
                problem,
                "give it a value of 1 to 55 characters",
            ));
        }
        Ok(label.clone())
    }

    fn check_primary(&self, spec: &Spec, subjects: &Subjects) -> Result<(), Refusal> {
        let primary = &subjects.primary;
        let name = primary.key.to_string();
        if let Some(other) = self.other_controller(primary) {
            return Err(Refusal::taken(
                "spec.targetRef.name",
                &primary.key,
                other,
                "delete that, or rename the target",
            ));
        }
        let may_rebuild = |prior: &State| {
            spec.strategy.is_none()
                || self.owner.is_being_deleted()
                || prior.trusts(&subjects.revision)
        };
        match (&primary.live, self.prior) {
            (None, Some(prior)) if !may_rebuild(prior) => Err(Refusal::missing(
                &name,
                "is gone, and the target has a revision that was not promoted",
                "restore the target's promoted template, or set spec.skipAnalysis",
            )),
            _ => Ok(()),
        }
    }
}

impl State {
    /// Whether a primary may be made from this revision.
    fn trusts(&self, revision: &Revision) -> bool {
        match self.stage {
            Stage::Adopting => true,
            Stage::Promoting { .. } | Stage::Stranded { .. } if self.applied == *revision => true,
            _ => self.promoted == *revision,
        }
    }
}
