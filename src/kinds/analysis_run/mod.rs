//! The AnalysisRun machine. Its whole state is upstream's status, so a run can be taken over.

mod advance;
mod assess;
mod compare;
mod job;
mod measure;
mod observe;
mod review;
mod series;

use serde_json::{Value, json};

use self::advance::Next;
use self::observe::Observed;
pub use self::review::review;
use crate::api::argo;
use crate::base::Time;
use crate::engine::meter::Exporter;
use crate::engine::{Machine, Pass};
use crate::object::kind::{ANALYSIS_RUN, ROLLOUT};
use crate::object::{Child, Cluster, Kind, Object, Wanted};
use crate::providers;

#[derive(Default)]
pub struct AnalysisRuns {
    pub defaults: providers::Defaults,
}

impl Machine for AnalysisRuns {
    type Observed = Observed;
    type Next = Next;

    const KIND: &'static Kind = &ANALYSIS_RUN;
    const MANAGER: &'static str = argo::MANAGER;
    const GATE: &'static Kind = &ROLLOUT;
    const HAS_STATUS_SUBRESOURCE: bool = false;

    fn exporter(&self) -> Option<&dyn Exporter> {
        Some(self)
    }

    fn observe(&self, run: &Object, cluster: &dyn Cluster) -> Option<Observed> {
        observe::observe(self, run, cluster)
    }

    fn advance(&self, observed: &Observed, pass: &mut Pass<'_>) -> Next {
        advance::advance(observed, pass)
    }

    fn status(&self, observed: &Observed, next: &Next, _: Time) -> Value {
        match next {
            Next::Measured(status) => json!(status),
            Next::Unchanged | Next::Expired => observed.run.at("/status").clone(),
        }
    }

    fn is_urgent(&self, next: &Next) -> bool {
        matches!(next, Next::Measured(status) if status.phase.aborts())
    }

    fn render(&self, observed: &Observed, next: &Next) -> Vec<Wanted> {
        match next {
            Next::Measured(status) => job::render(observed, status),
            Next::Unchanged if observed.run.is_being_deleted() => Vec::new(),
            Next::Unchanged => job::render(observed, &observed.status),
            Next::Expired => vec![Child::existing(&ANALYSIS_RUN, &observed.run).deleted()],
        }
    }
}
