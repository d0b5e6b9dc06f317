//! What Flagger left. Its hashes are of Go types and cannot be recomputed, so the primary is turned
//! back into the target that it was copied from, and the two are compared.

use serde_json::{Value, json};

use super::{Network, Reader, Workloads};
use crate::api::flagger::CanaryStatus;
use crate::base::{Labels, Refusal, Time, fields};
use crate::engine::Machine;
use crate::kinds::canary::spec::Spec;
use crate::kinds::canary::template::REVISION;
use crate::kinds::canary::workload::Workload;
use crate::kinds::canary::{Canaries, config, template};
use crate::object::references::each_reference;
use crate::object::{Key, Object, Obstacle, PodTemplate, Revision};

const PHASES: [&str; 12] = [
    "",
    "Initializing",
    "Initialized",
    "Waiting",
    "Progressing",
    "WaitingPromotion",
    "Promoting",
    "Finalising",
    "Succeeded",
    "Failed",
    "Terminating",
    "Terminated",
];

pub struct Leftovers {
    pub status: CanaryStatus,
    /// The revision that the primary holds.
    pub primary: Revision,
    /// Whether the target may have changed since Flagger last looked at it.
    pub is_edited: bool,
    /// Whether traffic has been sent to the primary.
    pub is_serving: bool,
}

impl Reader<'_> {
    /// What Flagger left behind. None unless there is something to take over.
    pub(super) fn leftovers(
        &self,
        spec: &Spec,
        network: &Network,
        workloads: &Workloads,
    ) -> Result<Option<Leftovers>, Obstacle> {
        if self.prior.is_some() {
            return Ok(None);
        }
        let status: CanaryStatus = self.owner.decode::<Option<_>>("status")?.unwrap_or_default();
        let (phase, key) = (status.phase.as_str(), workloads.primary.key.to_string());
        let is_flaggers =
            status.last_applied_spec.as_deref().is_some_and(|hash| !Revision::is_ours(hash));
        let has_other_configs = is_flaggers && !is_tracking(&status, workloads);
        let is_edited = has_other_configs || was_written_since(&status, spec, &workloads.target);
        let Some(primary) = &workloads.primary_workload else {
            let is_promoted = status.last_applied_spec == status.last_promoted_spec
                && phase != "Waiting"
                && !is_edited;
            if is_flaggers && !is_promoted && spec.strategy.is_some() {
                let problem = format!(
                    "is gone, and Flagger left the target {phase} on a revision that was not promoted"
                );
                let cure = "restore the target's promoted template and set spec.skipAnalysis, until the primary is back";
                return Err(Refusal::missing(&key, problem, cure).into());
            }
            return Ok(None);
        };
        if !is_flaggers && primary.object.annotation(REVISION).is_some() {
            return Ok(None);
        }
        // The copy of a Service loses its owner when Flagger promotes it.
        let has_its_mark =
            !primary.object.at("/spec/template/metadata/annotations")[template::ROLL].is_null();
        if !(is_flaggers || has_its_mark || primary.object.controller().is_some()) {
            return Err(Refusal::conflict(
                &key,
                "exists, and was made by neither Penstock nor Flagger",
                "delete it, or rename the target",
            )
            .into());
        }
        if !PHASES.contains(&phase) {
            let problem = format!("is {phase:?}, which is no phase of Flagger's");
            return Err(Refusal::invalid(
                "status.phase",
                problem,
                "let Flagger bring the Canary to rest, or set it to Failed",
            )
            .into());
        }

        let original = self.original(workloads, primary)?;
        let was_copied = ["Initialized", "Promoting", "Finalising", "Succeeded"].contains(&phase)
            || phase == "Failed" && status.canary_weight >= 100.0;
        let is_same = if was_copied {
            // Admission rewrites templates, and an older Flagger drops fields that it does not know.
            let is_untouched = !is_edited
                && !was_written_since_copy(&workloads.target, primary)
                && images(primary) == images(&workloads.target);
            !has_other_configs && (original.is_like_target || is_untouched)
        } else {
            // Another Canary may have promoted the configuration, with these pods still on the old.
            original.is_like_target
                && (!original.shares_configs || ["", "Initializing"].contains(&phase))
        };
        let held = match Revision::of(&original.content) {
            _ if is_same => workloads.revision.clone(),
            same if same == workloads.revision => Revision::of(&json!({"before": same})),
            other => other,
        };
        let selects_primary =
            network.apex.at("/spec/selector") == &json!(workloads.primary_selector());
        Ok(Some(Leftovers {
            primary: held,
            is_edited,
            is_serving: selects_primary || !primary.kind.has_pods(),
            status,
        }))
    }

    fn original(&self, workloads: &Workloads, primary: &Workload) -> Result<Original, Obstacle> {
        if !primary.kind.has_pods() {
            let content = primary.content();
            return Ok(Original {
                is_like_target: content == workloads.target.content(),
                shares_configs: false,
                content,
            });
        }
        let mut template = template::for_target(workloads, primary);
        let (mut checksums, mut has_same_data, mut unread) = (Labels::new(), true, None);
        let mut shares_configs = false;
        let own_suffix = format!("-{}-primary", workloads.target.object.name());
        each_reference(&mut template["spec"], &mut |reference| {
            let source = |suffix: &str| {
                let name = reference.name.strip_suffix(suffix)?;
                workloads
                    .configs
                    .iter()
                    .find(|it| it.copy.key.kind == reference.kind && it.source.name() == name)
            };
            let Some(config) = source("-primary").or_else(|| source(&own_suffix)) else { return };
            match self.cluster.get(&Key::new(
                reference.kind,
                self.owner.namespace(),
                reference.name,
            )) {
                Ok(copy) => {
                    shares_configs |= copy
                        .as_ref()
                        .and_then(Object::controller)
                        .is_some_and(|owner| owner["uid"] != self.owner.uid());
                    has_same_data &= copy.as_ref().is_none_or(|copy| {
                        copy.labels_at("/data") == config.source.labels_at("/data")
                    });
                    checksums.insert(
                        config.id(),
                        config::checksum(copy.as_ref().unwrap_or(&config.source)),
                    );
                }
                Err(why) => unread = Some(why),
            }
            config.source.name().clone_into(reference.name);
        });
        unread.map_or(Ok(()), Err)?;
        let template = PodTemplate(template);
        let is_like_target =
            has_same_data && copied_part(&template) == copied_part(&workloads.target.template());
        let content = json!({"template": template.canonical(), "configs": Some(checksums).filter(|it| !it.is_empty())});
        Ok(Original { content: fields::without_nulls(content), is_like_target, shares_configs })
    }
}

/// The target as it was when the primary was copied from it.
struct Original {
    content: Value,
    is_like_target: bool,
    shares_configs: bool,
}

fn copied_part(template: &PodTemplate) -> Value {
    let mut template = template.0.clone();
    for part in ["labels", "annotations"] {
        fields::each_at(&mut template, &["metadata", part], &mut |entries| {
            let all = serde_json::from_value(entries.take()).unwrap_or_default();
            *entries = json!(template::copyable(all));
        });
    }
    PodTemplate(template).meaning()
}

fn images(workload: &Workload) -> Vec<&Value> {
    let lists = ["/spec/template/spec/initContainers", "/spec/template/spec/containers"];
    lists
        .iter()
        .flat_map(|list| workload.object.list(list))
        .map(|container| &container["image"])
        .collect()
}

/// Flagger's checksums leave `binaryData` out.
fn is_tracking(status: &CanaryStatus, workloads: &Workloads) -> bool {
    let checksum = |it: &config::Config| {
        (it.id(), config::checksum(&json!({"data": it.source.at("/data")}).into()))
    };
    status.tracked_configs.clone().unwrap_or_default()
        == workloads.configs.iter().map(checksum).collect()
}

fn was_written_since(status: &CanaryStatus, spec: &Spec, target: &Workload) -> bool {
    let Some(looked) = status.last_transition_time.as_deref().and_then(Time::parse) else {
        return true;
    };
    // A step's status is written when its checks end, and they began with a look at the target.
    let is_on_trial =
        status.phase == "Progressing" && status.canary_weight + status.iterations > 0.0;
    let margin = if is_on_trial { spec.interval / 2 } else { Default::default() };
    last_written(target, false).is_some_and(|written| written + margin > looked)
}

/// Flagger does not look at the target during a promotion.
fn was_written_since_copy(target: &Workload, primary: &Workload) -> bool {
    last_written(target, false)
        .zip(last_written(primary, true))
        .is_some_and(|(written, copied)| written > copied)
}

/// When a manager of the revision's fields last wrote anything: Flagger, or any other.
fn last_written(workload: &Workload, by_flagger: bool) -> Option<Time> {
    let parts: &[&str] =
        if workload.kind.has_pods() { &["f:template"] } else { &["f:selector", "f:ports"] };
    let has_a_part =
        |entry: &Value| parts.iter().any(|part| !entry["fieldsV1"]["f:spec"][part].is_null());
    let entries = workload.object.list("/metadata/managedFields").iter();
    let entries = entries
        .filter(|entry| (entry["manager"] == Canaries::MANAGER) == by_flagger && has_a_part(entry));
    entries.filter_map(|entry| Time::parse(entry["time"].as_str()?)).max()
}
