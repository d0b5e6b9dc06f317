//! The target and the primary.

use serde_json::json;

use super::companions::Configs;
use super::{Copies, Edit, Leftovers, Network, Reader, Restoration};
use crate::analysis::{Check, Criterion};
use crate::base::{Labels, Refusal, fields};
use crate::kinds::canary::config::Config;
use crate::kinds::canary::scaler::Scaler;
use crate::kinds::canary::spec::Spec;
use crate::kinds::canary::state::Stage;
use crate::kinds::canary::template::REVISION;
use crate::kinds::canary::workload::Workload;
use crate::object::kind::ENDPOINT_SLICE;
use crate::object::{Child, Key, Object, Obstacle, Pods, Revision, ready_endpoints};
use crate::release::past::Destination;

/// The workloads, what goes with them, and what they are judged by.
pub struct Workloads {
    /// One that is gone or cannot be read counts as parked, on the revision that it last had.
    pub target: Workload,
    pub has_target: bool,
    /// Why nothing may be copied from the target.
    pub fault: Option<Refusal>,
    pub revision: Revision,
    /// The selector label whose value tells the two workloads' pods apart, where there are pods.
    pub label: Option<String>,
    pub label_prefixes: Vec<String>,
    pub primary: Child,
    pub primary_workload: Option<Workload>,
    pub configs: Vec<Config>,
    /// The checksum of each of `configs`, as in `status.trackedConfigs`.
    pub checksums: Labels,
    pub scaler: Option<Scaler>,
    pub copies: Copies,
    pub stuck_pods: Vec<Child>,
    pub target_is_autoscaled: bool,
    pub primary_is_autoscaled: bool,
    /// If the checks are refused, no release can pass, but all else goes on.
    pub checks: Result<Vec<Criterion>, Refusal>,
    /// The same about the primary, if a guard is asked for.
    pub guard_checks: Vec<Check>,
    /// For a queued undo, or a guard that has failed.
    pub way_back: Option<Result<Restoration, String>>,
    /// For the undo that stands.
    pub restored: Option<Result<Restoration, String>>,
    pub leftovers: Option<Leftovers>,
    /// The revision of a primary that Flagger made or someone edited, until that is written on it.
    pub unstamped: Option<Revision>,
    pub edit: Option<Edit>,
}

impl Workloads {
    /// What the spec refers to and cannot be used. No release starts until that is put right.
    pub fn unresolved(&self) -> Option<&Refusal> {
        self.checks.as_ref().err()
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
    pub(super) fn workloads(&self, spec: &Spec, network: &Network) -> Result<Workloads, Obstacle> {
        let key = |name: &str| Key::new(spec.kind.api(), self.owner.namespace(), name);
        let primary = self.cluster.child(key(&spec.primary()))?;
        let mut primary_workload = primary.live.clone().map(|live| Workload::new(spec.kind, live));
        let found = Obstacle::once_loaded(self.target(spec, &key(&spec.target)))?;
        let has_target = found.is_ok();
        let (mut target, revision, configs) =
            match (found, self.prior.zip(primary_workload.as_ref())) {
                (Ok((target, configs)), _) => {
                    let revision = target.revision(&configs.checksums);
                    (target, revision, configs)
                }
                (Err(refusal), Some((prior, primary))) => {
                    let (checksums, fault) = (prior.configs.clone(), Some(refusal));
                    let configs = Configs { checksums, fault, found: Vec::new() };
                    (parked_like(primary, &spec.target), prior.applied.clone(), configs)
                }
                (Err(refusal), None) => return Err(refusal.into()),
            };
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
        let scaler = spec.scaler.as_ref().map(|scaler| self.scaler(scaler)).transpose();
        let scaler = Obstacle::once_loaded(scaler)?.map(Option::flatten);
        let mistake = has_target.then(|| target.check(self.owner).err()).flatten();
        let fault = Refusal::gravest(
            [configs.fault, mistake, scaler.as_ref().err().cloned()].into_iter().flatten(),
        );
        let mut workloads = Workloads {
            fault,
            label: spec.kind.has_pods().then(|| self.selector_label(&target)).transpose()?,
            label_prefixes: self.settings.label_prefixes.clone(),
            target_is_autoscaled: spec.scaler.is_some() || !self.hpas(&target.key())?.is_empty(),
            primary_is_autoscaled: spec.scaler.is_some(),
            checks: Obstacle::once_loaded(self.checks(spec, &network.route).into_iter().collect())?,
            target,
            revision,
            primary,
            primary_workload,
            has_target,
            configs: configs.found,
            checksums: configs.checksums,
            scaler: scaler.unwrap_or_default(),
            copies: Copies::default(),
            stuck_pods: Vec::new(),
            guard_checks: self.guard_checks(spec, &network.route)?,
            way_back: None,
            restored: None,
            leftovers: None,
            unstamped: None,
            edit: None,
        };
        if let Some(other) = self.other_controller(&workloads.primary) {
            let (key, cure) = (&workloads.primary.key, "delete that, or rename the target");
            return Err(Refusal::taken("spec.targetRef.name", key, other, cure).into());
        }
        if let (Some(fault), None) = (&workloads.fault, self.prior) {
            return Err(fault.clone().into());
        }
        workloads.fault = workloads.fault.clone().or(self.check_primary(spec, &workloads).err());
        workloads.copies = self.copies(&workloads)?;
        let restoration = |to: Option<&Destination>| -> Result<_, Obstacle> {
            let Some(to) = to else { return Ok(None) };
            let found = Obstacle::once_loaded(self.restoration(to, &workloads))?;
            Ok(Some(found.unwrap_or_else(|refusal| Err(refusal.to_string()))))
        };
        let asked = self.past.destination.as_ref().and_then(|it| it.as_ref().ok());
        let found = (restoration(asked)?, restoration(self.past.origin.as_ref())?);
        (workloads.way_back, workloads.restored) = found;
        for workload in workloads.primary_workload.iter().chain([&workloads.target]) {
            // With no right to read pods, the wait for them still says what is wrong.
            let stuck = Obstacle::once_loaded(self.stuck_pods(workload))?;
            workloads.stuck_pods.extend(stuck.unwrap_or_default());
        }
        // A copy that `autoscalerRef` no longer names is on its way out, with any HPA of KEDA's.
        let is_made =
            |uid: &str| workloads.copies.made.iter().any(|it| it.at("/metadata/uid") == uid);
        workloads.primary_is_autoscaled |= self.hpas(&workloads.primary.key)?.iter().any(|hpa| {
            !is_made(hpa.uid()) && !is_made(hpa.text("/metadata/ownerReferences/0/uid"))
        });
        workloads.leftovers = self.leftovers(spec, network, &workloads)?;
        let inherited = self.prior.and_then(|state| state.inherited.as_ref()?.unstamped.clone());
        let found = workloads.leftovers.as_ref().map(|left| left.primary.clone());
        workloads.unstamped = found.or(inherited).filter(|held| {
            workloads.primary.live.is_some() && workloads.stamp().as_ref() != Some(held)
        });
        let stamp = workloads.stamp().filter(|_| workloads.unstamped.is_none());
        if let Some((held, edit)) =
            stamp.zip(self.prior).and_then(|(it, prior)| workloads.as_edited(it, prior))
        {
            workloads.unstamped =
                Some(held).filter(|held| workloads.stamp().as_ref() != Some(held));
            workloads.edit = edit;
        }
        if let (Some(refusal), None) = (workloads.unresolved(), self.prior) {
            return Err(refusal.clone().into());
        }
        Ok(workloads)
    }

    fn target(&self, spec: &Spec, key: &Key) -> Result<(Workload, Configs), Obstacle> {
        let found = self.cluster.get(key)?;
        let target = found.ok_or_else(|| Refusal::absent("spec.targetRef.name", key))?;
        let target = Workload::new(spec.kind, target);
        spec.kind.has_pods().then(|| self.selector_label(&target)).transpose()?;
        let configs = self.configs(&target)?;
        Ok((target, configs))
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

    fn check_primary(&self, spec: &Spec, workloads: &Workloads) -> Result<(), Refusal> {
        let primary = &workloads.primary;
        let name = primary.key.to_string();
        // Any other revision is either the promoted one, or is analysed before a primary is made of it.
        let has_failed = self.prior.is_some_and(|prior| {
            matches!(prior.stage, Stage::Failed { .. })
                && prior.previous.is_none()
                && prior.applied == workloads.revision
                && prior.promoted != workloads.revision
        });
        let is_checked = spec.strategy.is_some() && !self.owner.is_being_deleted();
        if primary.live.is_some() || !has_failed || !is_checked {
            return Ok(());
        }
        Err(Refusal::missing(
            &name,
            "is gone, and the target has a revision that failed",
            "restore the target's promoted template, apply a fix, or set spec.skipAnalysis",
        ))
    }
}

/// The target that `primary` would be a copy of, with no pods.
fn parked_like(primary: &Workload, name: &str) -> Workload {
    let mut selector = primary.selector();
    for value in selector.values_mut().filter(|_| primary.kind.has_pods()) {
        *value = value.strip_suffix("-primary").unwrap_or(value).to_owned();
    }
    let mut object = json!({
        "metadata": {"name": name, "namespace": primary.object.namespace()},
        "spec": primary.object.at("/spec"),
    });
    if primary.kind.has_pods() {
        object["spec"]["selector"] = json!({"matchLabels": selector});
    }
    fields::overlay(&mut object, primary.sized(0));
    Workload::new(primary.kind, Object::from(object))
}
