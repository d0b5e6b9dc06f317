//! Whether what is running is what was asked for, and if not, why.

use super::Advance;
use crate::engine::{Wait, WaitReason};
use crate::kinds::canary::observe::{Edit, Workloads};
use crate::kinds::canary::state::{Stage, State};
use crate::object::Object;
use crate::release::diagnosis;

/// Set while the primary does not hold the revision that it is said to have been given.
pub fn drift(canary: &Object, workloads: &Workloads, state: &State) -> Option<Wait> {
    let is_promoted = matches!(state.stage, Stage::Initialized | Stage::Succeeded);
    workloads.primary_revision().filter(|held| is_promoted && *held != state.applied)?;
    let Edit { object, author } =
        workloads.edit.clone().unwrap_or_else(|| workloads.template_edit());
    let (author, name, namespace) =
        (author.as_deref().unwrap_or("someone"), canary.name(), canary.namespace());
    let message = format!(
        "a new revision or a retry, since {author} has changed {object}, and traffic does not get \
         what was promoted. To release that again: penstock retry canary/{name} -n {namespace}"
    );
    Some(Wait::new(WaitReason::Drift, message))
}

impl Advance<'_, '_> {
    /// Notes the primary as it is, each time that Penstock has given it another revision.
    pub(super) fn keep_imprint(&mut self) {
        let (held, State { stage, imprint, .. }) = (self.workloads.primary_revision(), &self.state);
        let is_first = imprint.is_none() && stage.is_at_rest();
        if held.is_none() || stage.is_copying() {
            // The same revision need not come through admission the same way twice.
            self.state.imprint.take_if(|it| held.is_none() || it.revision == self.state.applied);
        } else if let Some(held) = held.filter(|it| !it.is_edited() && !stage.has_touched_primary())
            && imprint.as_ref().is_none_or(|it| it.revision != held)
        {
            self.state.imprint = self.workloads.imprint(held, self.state.restoring().is_some());
        }
        self.state.imprint.iter_mut().for_each(|it| self.workloads.correct(it, is_first));
    }

    /// Scaling the primary by hand stands, but is not what the target asks for.
    pub(super) fn primary_runs(&self) -> Result<(), Wait> {
        if self.workloads.primary_size() == Some(0) && !self.workloads.primary_is_autoscaled {
            let primary = self.spec.primary();
            let message = format!("pods of {primary}, which has been scaled to 0: scale it up");
            return Err(Wait::new(WaitReason::PrimaryPods, message));
        }
        self.primary_ready()
    }

    pub(super) fn diagnosed(&mut self, wait: Wait) -> Wait {
        let workload = match wait.reason {
            WaitReason::CanaryPods => Some(&self.workloads.target),
            WaitReason::PrimaryPods => self.workloads.primary_workload.as_ref(),
            _ => None,
        };
        match workload.filter(|it| it.kind.has_pods() && self.workloads.has_target) {
            Some(workload) => diagnosis::diagnose(wait, &workload.object, self.owner, self.pass),
            None => wait,
        }
    }

    /// `message`, and what was last found wrong with the pods.
    pub(super) fn with_pod_problem(&self, message: &str) -> String {
        let cause = diagnosis::last_cause(self.owner).filter(|cause| !message.contains(cause));
        cause.map_or_else(|| message.to_owned(), |cause| format!("{message}. {cause}"))
    }
}
