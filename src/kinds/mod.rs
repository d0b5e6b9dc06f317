//! One state machine for each kind, and their list, which the runtime and the simulator both run.

pub mod analysis_run;
pub mod canary;
pub mod daemonset;
pub mod experiment;
pub mod group;
mod policy;
mod releases;
mod restart;
mod review;
pub mod rollout;

use std::sync::Arc;

pub use self::releases::{GROUP, RELEASES, Release, TemplatePlace, is_name, member_kinds};
pub use self::restart::{RESTARTED_AT, Restart};

use self::analysis_run::AnalysisRuns;
use self::canary::Canaries;
use self::daemonset::{DaemonSets, Settings};
use self::experiment::Experiments;
use self::group::Groups;
use self::policy::Policies;
use self::rollout::{AbandonedRules, AbandonedServices, Rollouts};
use crate::api::Api;
use crate::api::argo::INSTANCE_LABEL;
use crate::engine::{Scope, Served};
use crate::object::Selector;
use crate::object::kind::{ANALYSIS_RUN, EXPERIMENT};
use crate::release::rules::Governed;

/// The operator's own, where nothing tells.
pub const USUAL_NAMESPACE: &str = "penstock";

pub struct Machines {
    pub canaries: Canaries,
    pub rollouts: Rollouts,
    pub runs: AnalysisRuns,
    pub daemon_sets: DaemonSets,
    pub scope: Scope,
    /// Only Argo's objects with this id are served, or with none, only those that have none.
    pub instance_id: Option<String>,
}

impl Machines {
    pub fn serving(self, apis: &[Api]) -> Vec<Arc<dyn Served>> {
        let Self { canaries, rollouts, runs, daemon_sets, scope, instance_id } = self;
        let selector = scope.selector.clone().and(INSTANCE_LABEL, instance_id.as_deref());
        let inherited =
            instance_id.as_ref().map_or(&scope.selector, |_| &selector).keys().cloned().collect();
        let argo =
            Scope { selector, inherited, heirs: vec![&ANALYSIS_RUN, &EXPERIMENT], ..scope.clone() };
        // These have no shard's label. Two shards would write the same, under a precondition.
        let unsharded = Scope { selector: Selector::default(), ..scope.clone() };
        let experiments = Experiments { drain_delay: rollouts.drain_delay };
        let all = [
            (Api::Canary, scope.around(Governed(canaries))),
            (Api::Rollout, argo.around(Governed(rollouts))),
            (Api::Rollout, argo.around(runs)),
            (Api::Rollout, argo.around(experiments)),
            (Api::Rollout, unsharded.around(AbandonedServices)),
            (Api::Rollout, unsharded.around(AbandonedRules)),
            (Api::DaemonSet, scope.around(Governed(daemon_sets))),
            (Api::DaemonSet, unsharded.around(Settings)),
        ];
        let own = [unsharded.around(Groups { kinds: member_kinds() }), unsharded.around(Policies)];
        let served = all.into_iter().filter(|(api, _)| apis.contains(api));
        served.map(|(_, machine)| machine).chain(own).collect()
    }
}
