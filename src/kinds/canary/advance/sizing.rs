//! Replica counts: telling the user's writes from ours, and when the target runs.

use std::time::Duration;

use super::Advance;
use crate::base::time::backoff;
use crate::engine::gates::Gate;
use crate::engine::{Machine, Wait, WaitReason};
use crate::kinds::canary::Canaries;
use crate::kinds::canary::messages::warning;
use crate::kinds::canary::scaler::ScalerKind;
use crate::kinds::canary::state::{Parking, Predecessor, Request, Resize, Stage};
use crate::object::{Child, Object};

const FIRST_REPARK: Duration = Duration::from_secs(30);
const LONGEST_REPARK: Duration = Duration::from_secs(30 * 60);
/// The field managers of Kubernetes' HPA controller, of KEDA, and of Penstock.
const SCALERS: [&str; 3] = ["kube-controller-manager", "keda", Canaries::MANAGER];

impl Advance<'_, '_> {
    /// Takes in what others wrote to the target's count. Returns whether someone woke the target
    /// without meaning a new size, as a GitOps tool does.
    pub(super) fn account_for_replicas(&mut self) -> bool {
        if !self.workloads.has_target {
            self.state.sizing.request = None;
            return false;
        }
        let mut written = self.written_by_others();
        let is_autoscaled = self.workloads.target_is_autoscaled;
        if std::mem::replace(&mut self.state.sizing.autoscaled, is_autoscaled) && !is_autoscaled {
            // One apply may set the count before it removes the autoscaler.
            let target = &self.workloads.target;
            let is_users = target.object.writers_of("replicas").any(|it| !SCALERS.contains(&it));
            (written, self.state.sizing.declared) = (is_users.then(|| target.size()), None);
        }
        let declared = written.filter(|count| {
            *count > 0 && Some(*count) != self.state.sizing.declared && self.count_is_intended()
        });
        if let Some(count) = declared {
            self.declare(count);
        }
        if written == Some(0) && self.state.stage.needs_canary() {
            let message = format!(
                "{} was scaled to zero by {} during a release, and is scaled up again",
                self.target(),
                self.rival()
            );
            self.pass.complaints.push(warning(&message));
        }
        self.pass_resize_on();
        let target = &self.workloads.target;
        if target.size() == 0 && target.pods.is_some_and(|pods| pods.total == 0) {
            self.state.sizing.stale_pods = false;
        }
        if written.is_some() && self.count_is_a_default() {
            self.state.sizing.parking = Parking::Due { undone: 0 };
            return false;
        }
        declared.is_none() && written.is_some_and(|count| count > 0)
    }

    fn written_by_others(&mut self) -> Option<u32> {
        let (count, generation) =
            (self.workloads.target.size(), self.workloads.target.object.generation());
        let sizing = &mut self.state.sizing;
        let changed = std::mem::replace(&mut sizing.seen, count) != count;
        match sizing.request {
            Some(request) if request.count == count => {
                sizing.request = None;
                None
            }
            // Two generations on, our write has landed and been undone before a pass could see it.
            Some(request) if changed || generation.saturating_sub(request.generation) >= 2 => {
                sizing.request = None;
                Some(count)
            }
            _ => changed.then_some(count),
        }
    }

    fn count_is_intended(&self) -> bool {
        self.spec.kind.has_replicas()
            && !self.workloads.target_is_autoscaled
            && !self.count_is_a_default()
    }

    /// Removing `replicas` from a manifest makes the API server reset it to 1.
    fn count_is_a_default(&self) -> bool {
        const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
        let target = &self.workloads.target.object;
        if target.at("/spec/replicas") != 1 || target.list("/metadata/managedFields").is_empty() {
            return false;
        }
        let applied = target.annotation(LAST_APPLIED).map(Object::parse);
        let left_out = applied.is_some_and(|manifest| manifest.at("/spec/replicas").is_null());
        let applies = |writer: &str| {
            let annotation = format!("f:{LAST_APPLIED}");
            target
                .fields_set_by(writer)
                .any(|set| !set["f:metadata"]["f:annotations"][&annotation].is_null())
        };
        // After a server-side apply the field has no writer. After a client-side one, its writer is
        // whoever applied the manifest that lacks it.
        target.writers_of("replicas").all(|writer| left_out && applies(writer))
    }

    fn declare(&mut self, count: u32) {
        let shrinks = Some(count) < self.workloads.primary_size();
        let with_template = self.workloads.revision != self.state.applied;
        let sizing = &mut self.state.sizing;
        sizing.declared = Some(count);
        sizing.parking = Parking::Due { undone: 0 };
        sizing.resize = Some(if shrinks && with_template {
            Resize::AtPromotion(count)
        } else {
            Resize::Now(count)
        });
        self.state.stall = None;
        if !self.workloads.primary_is_autoscaled {
            let when = if shrinks && with_template { " at promotion" } else { "" };
            let (primary, namespace) = (self.spec.primary(), self.owner.namespace());
            self.say(&format!(
                "Scaling {primary}.{namespace} to {count} replicas{when}, as declared on {}",
                self.target()
            ));
        }
    }

    fn pass_resize_on(&mut self) {
        let size = self.workloads.primary_size();
        let promoted = self.workloads.primary_revision().as_ref() == Some(&self.workloads.revision);
        let is_scaler = |copy: &Child| ScalerKind::of(copy.key.kind).is_some();
        self.state.sizing.resize = match self.state.sizing.resize {
            _ if self.workloads.primary_is_autoscaled => None,
            // Until a dropped autoscaler has gone, it may undo the count.
            pending if self.workloads.copies.made.iter().any(is_scaler) => pending,
            Some(Resize::Now(count) | Resize::AtPromotion(count)) if Some(count) == size => None,
            Some(Resize::AtPromotion(count)) if promoted => Some(Resize::Now(count)),
            pending => pending,
        };
    }

    /// Whether the target must be parked once more before it is analysed. A canary that is serving
    /// in place of a broken primary cannot be.
    pub(super) fn has_stale_pods(&self) -> bool {
        self.state.sizing.stale_pods
            && matches!(self.state.stage, Stage::Analysing(_))
            && !self.primary_is_broken()
            && (self.state.traffic.is_idle() || !self.primary_needs_fix())
    }

    /// The target's size during a release: its own if it has one, or else the primary's.
    pub(super) fn running_size(&self) -> u32 {
        let own = self.workloads.target.size();
        let primary = self.workloads.primary_size().unwrap_or_default().max(1);
        if let Stage::Reverting { .. } = self.state.stage {
            // The target's autoscaler would undo a count above its maximum, again and again.
            let most = self.workloads.scaler.as_ref().map_or(u32::MAX, |it| it.bounds().max.max(1));
            return own.max(self.state.sizing.primary().unwrap_or(primary).min(most));
        }
        if let Some(floor) = self.canary_floor() {
            return own.max(floor);
        }
        if own > 0 && !self.count_is_a_default() {
            return own;
        }
        match self.state.sizing.resize {
            Some(Resize::Now(count) | Resize::AtPromotion(count)) => count,
            None => primary,
        }
    }

    /// Decides the target's count, after the stages have decided everything else.
    pub(super) fn size_target(&mut self, woken: bool) -> Option<Wait> {
        let size = self.workloads.target.size();
        let idle = self.state.stage.is_at_rest()
            || self.may_not_start()
            || matches!(
                self.state.stage,
                Stage::Confirming { closed: Some(_), .. }
                    | Stage::Retracting { clear_until: None, .. }
            );
        let is_blocked = matches!(self.state.stage, Stage::Analysing(_))
            && self.state.traffic.is_idle()
            && self.blocker().is_some();
        let mut wait = None;
        let count = if !self.spec.kind.has_pods() || !self.workloads.has_target || is_blocked {
            size
        } else if self.has_stale_pods() {
            if self.state.traffic.is_idle() && self.drained().is_ok() { 0 } else { size }
        } else if self.state.stage.needs_canary() {
            self.state.sizing.parking = Parking::Due { undone: 0 };
            self.running_size()
        } else if idle && size > 0 {
            let due = self.parking_is_due(woken).map_err(|deferred| wait = deferred).is_ok();
            if due && self.state.traffic.is_idle() && self.drained().is_ok() { 0 } else { size }
        } else {
            size
        };
        let ongoing = self.state.sizing.request.filter(|request| request.count == count);
        if count == 0 && size > 0 && ongoing.is_none() {
            self.state.predecessor = Some(Predecessor::Gone { since: self.pass.now });
        }
        let request = Request { count, generation: self.workloads.target.object.generation() };
        self.state.sizing.request = (count != size).then(|| ongoing.unwrap_or(request));
        wait
    }

    fn may_not_start(&self) -> bool {
        matches!(self.state.stage, Stage::Confirming { .. }) && self.is_barred(Gate::Step)
    }

    /// Parking a target that a GitOps tool keeps waking would churn pods for ever.
    fn parking_is_due(&mut self, woken: bool) -> Result<(), Option<Wait>> {
        let failed = self.state.stage.failure().is_some();
        let must_not_run = failed || self.may_not_start();
        let mut parking = self.state.sizing.parking;
        if let (true, Parking::Due { undone }) = (woken, parking) {
            let until = self.pass.now + backoff(FIRST_REPARK, LONGEST_REPARK, undone);
            parking = if must_not_run {
                Parking::Deferred { undone: undone.saturating_add(1), until }
            } else {
                Parking::Tolerated
            };
            let fate = if failed {
                "it has a failed revision, so it will be parked again"
            } else if must_not_run {
                "its revision may not start yet, so it will be parked again"
            } else {
                "it is left running with no traffic"
            };
            self.warn(&format!(
                "{} was scaled up again by {}, and {fate}. Leave spec.replicas out of its manifest, or have \
                 Argo CD ignore it with ignoreDifferences and RespectIgnoreDifferences=true",
                self.target(),
                self.rival(),
            ));
        }
        self.state.sizing.parking = match parking {
            Parking::Deferred { undone, until } if self.pass.reached(until) => {
                Parking::Due { undone }
            }
            Parking::Tolerated if must_not_run => Parking::Due { undone: 0 },
            unchanged => unchanged,
        };
        match self.state.sizing.parking {
            Parking::Due { .. } => Ok(()),
            Parking::Tolerated => Err(None),
            Parking::Deferred { until, .. } => {
                let message =
                    "the time to park the failed revision again, which someone keeps waking";
                Err(Some(Wait::new(WaitReason::Backoff, message).until(until)))
            }
        }
    }

    fn rival(&self) -> &str {
        let mut writers = self.workloads.target.object.writers_of("replicas");
        writers.find(|writer| *writer != Canaries::MANAGER).unwrap_or("another client")
    }
}
