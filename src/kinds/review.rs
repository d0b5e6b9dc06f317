//! Reviewing a manifest by the rules of the machine that would serve it.

use super::Machines;
use crate::base::Refusal;
use crate::kinds::Release;
use crate::kinds::{analysis_run, canary, daemonset, experiment, group, member_kinds, rollout};
use crate::lang::template;
use crate::notifiers;
use crate::object::{Cluster, Object};
use crate::providers;
use crate::release::notify;
use crate::release::past::guard_length;
use crate::release::rules::Policy;

impl Machines {
    /// What it would be refused for, what it names that `cluster` lacks, and its traps.
    pub fn review(&self, object: &Object, cluster: &dyn Cluster) -> Vec<Refusal> {
        let some = |refusal: Option<Refusal>| refusal.into_iter().collect();
        let guard = Release::of(object).and_then(|_| guard_length(object).err());
        let of_kind = match object.text("/kind") {
            "Canary" => canary::review(&self.canaries, object, cluster),
            "Rollout" => {
                let told =
                    self.rollouts.notifications.review(&rollout::subject(object, None), cluster);
                [rollout::review(object, cluster), told].concat()
            }
            "ExtendedDaemonSet" => {
                let told =
                    self.daemon_sets.notifications.review(&daemonset::subject(object), cluster);
                [daemonset::review(&self.daemon_sets, object, cluster), told].concat()
            }
            "ConfigMap" if notify::is_settings(object) => notify::review_settings(object),
            "AnalysisTemplate" | "ClusterAnalysisTemplate" | "AnalysisRun" => {
                analysis_run::review(object)
            }
            "ReleasePolicy" => some(Policy::parse(object).err()),
            "ReleaseGroup" => group::review(object, cluster, &member_kinds()),
            "Experiment" => some(experiment::review(object)),
            "ExtendedDaemonsetSetting" => some(daemonset::review_setting(object)),
            "AlertProvider" => {
                some(notifiers::alert_type(object.text("/spec/type"), "spec.type").err())
            }
            "MetricTemplate" => some(metric_template(object).err()),
            _ => Vec::new(),
        };
        [of_kind, some(guard)].concat()
    }
}

/// The rest depends on the metric that uses it.
fn metric_template(object: &Object) -> Result<(), Refusal> {
    providers::named(object.text("/spec/provider/type"), "spec.provider.type")?;
    let mut values = [&canary::QUERY_VALUES[..], &daemonset::QUERY_VALUES, &["interval"]].concat();
    values.sort_unstable();
    values.dedup();
    template::check(object.text("/spec/query"), &values).map_err(|error| {
        Refusal::invalid("spec.query", format!("does not render {error}"), "correct it")
    })
}
