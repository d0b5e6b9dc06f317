//! Pods as evidence: whether a new revision's containers keep restarting while the old one's do not.
//!
//! Nothing is stored. What has been seen travels from each answer to the next probe, so an operator
//! that starts anew may count fewer restarts than there were, and never more.

use std::time::Duration;

use crate::base::Time;
use crate::engine::{Answer, Ask, Pass, Probe, Wait, WaitReason};
use crate::object::restarts::{Basis, Census, Containers, Family, Restarted, State, Tally};
use crate::object::{Event, EventType, Object};

/// On a release, `"true"` turns all of this off.
const IGNORE: &str = "penstock.dev/ignore-restarts";
/// The restarts of one container that fail a revision. Fewer may be a wait for a database.
pub const LIMIT: u32 = 3;
/// A container has settled once it has run twice as long as it last did, within these bounds. The
/// longer is the time after which a kubelet forgets its back-off.
const SHORTEST_PROOF: Duration = Duration::from_secs(30);
const LONGEST_PROOF: Duration = Duration::from_secs(600);
/// The old revision shares the trouble if its part of restarting pods is at least the new one's
/// divided by this. So one bad node in a fleet excuses nothing.
const SHARE_DIVISOR: u64 = 4;
/// A workload's controller may create a pod this long before the operator hears of its template.
const HEAD_START: Duration = Duration::from_secs(5);

const BETWEEN_WATCHES: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_secs(10);
const AFTER_A_FAILURE: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The pods say nothing against the revision, or cannot be seen.
    Clear,
    /// A fresh list has been asked for.
    Looking,
    /// It is too early to tell, so the revision is not promoted yet.
    Unsettled(Wait),
    /// With the cause.
    Failing(String),
}

impl Verdict {
    pub fn wait_for_look() -> Wait {
        Wait::new(WaitReason::Checks, "a last look at the pods")
    }
}

/// One revision's pods.
pub struct Side {
    pub family: Family,
    pub size: u32,
    pub available: u32,
}

/// One attempt to replace one revision by another.
pub struct Evidence<'a> {
    pub release: &'a Object,
    /// Tells this revision from others of the same workload.
    pub revision: String,
    pub since: Time,
    pub new: Side,
    pub old: Side,
    /// The new revision's workload, while that may still have pods of an earlier one.
    pub mixed: Option<&'a Object>,
    pub limit: u32,
}

/// What a tally shows.
enum Finding {
    Calm,
    /// Both revisions are in trouble, so these restarts are not the new one's fault.
    Shared,
    Unsettled(Wait),
    Failing(String),
}

impl From<Finding> for Verdict {
    fn from(finding: Finding) -> Self {
        match finding {
            Finding::Calm | Finding::Shared => Self::Clear,
            Finding::Unsettled(wait) => Self::Unsettled(wait),
            Finding::Failing(cause) => Self::Failing(cause),
        }
    }
}

impl Evidence<'_> {
    /// Keeps both revisions' pods watched, for as long as each pass calls it.
    pub fn watch(&self, pass: &mut Pass<'_>) -> Verdict {
        if self.is_ignored() {
            return Verdict::Clear;
        }
        let seen = self.watched(pass);
        let finding = seen.map_or(Finding::Calm, |tally| self.weigh(tally, pass));
        let (basis, repeat) = match seen.cloned() {
            Some(mut tally) => {
                if matches!(finding, Finding::Shared) {
                    tally.new.values_mut().flatten().for_each(|it| it.excused = it.count);
                    tally.was_shared = true;
                }
                (Basis::ChangeOf(tally), BETWEEN_WATCHES)
            }
            None => (self.first_basis(pass), AFTER_A_FAILURE),
        };
        pass.ask(self.ask("watch", self.census(basis), repeat));
        match finding {
            // A watch may lag behind the workload, and still have a pod of the revision before.
            Finding::Failing(cause) => match self.look("proof", self.next_census(pass), pass) {
                None => Verdict::Looking,
                Some(Ok(tally)) => self.weigh(tally, pass).into(),
                Some(Err(_)) => Verdict::Failing(cause),
            },
            finding => finding.into(),
        }
    }

    /// The verdict by a list made now, since a watch can be silent and behind. Call it only once
    /// nothing else stands in the way: the list is forgotten with the first pass that does not.
    pub fn last_look(&self, occasion: &str, pass: &mut Pass<'_>) -> Verdict {
        match self.watch(pass) {
            Verdict::Clear if !self.is_ignored() => {}
            verdict => return verdict,
        }
        match self.look(occasion, self.next_census(pass), pass) {
            None => Verdict::Looking,
            Some(Ok(tally)) => self.weigh(tally, pass).into(),
            Some(Err(why)) => unseen(why, pass),
        }
    }

    /// The same for a kind whose pods are cached anyway. Only the new revision's are listed.
    pub fn last_look_after(&self, cached: Tally, pass: &mut Pass<'_>) -> Verdict {
        if self.is_ignored() {
            return Verdict::Clear;
        }
        match self.weigh(&cached, pass) {
            Finding::Calm => {}
            finding => return finding.into(),
        }
        let census = Census { old: None, ..self.census(self.first_basis(pass)) };
        match self.look("promotion", census, pass) {
            None => Verdict::Looking,
            Some(Ok(fresh)) => self.weigh(&Tally { new: fresh.new.clone(), ..cached }, pass).into(),
            Some(Err(why)) => unseen(why, pass),
        }
    }

    fn is_ignored(&self) -> bool {
        self.release.annotation(IGNORE) == Some("true")
    }

    fn id(&self, purpose: &str) -> String {
        format!("restarts of {} beside {} for {purpose}", self.revision, self.old.family.workload)
    }

    fn ask(&self, purpose: &str, census: Census, repeat: Duration) -> Ask {
        Ask { id: self.id(purpose), probe: Probe::Restarts(census.into()), repeat: Some(repeat) }
    }

    fn look<'p>(
        &self,
        purpose: &str,
        census: Census,
        pass: &mut Pass<'p>,
    ) -> Option<&'p Result<Tally, String>> {
        match pass.ask(self.ask(purpose, census, BETWEEN_LOOKS))? {
            Answer::Restarts(answer) => Some(answer),
            _ => None,
        }
    }

    fn watched<'p>(&self, pass: &Pass<'p>) -> Option<&'p Tally> {
        match pass.answer(&self.id("watch"))? {
            Answer::Restarts(answer) => answer.as_ref().ok(),
            _ => None,
        }
    }

    fn first_basis(&self, pass: &Pass<'_>) -> Basis {
        Basis::Since(pass.time_of_day(self.since))
    }

    fn next_census(&self, pass: &Pass<'_>) -> Census {
        let seen = self.watched(pass).cloned();
        self.census(seen.map_or_else(|| self.first_basis(pass), Basis::After))
    }

    fn census(&self, basis: Basis) -> Census {
        Census {
            namespace: self.release.namespace().to_owned(),
            new: self.new.family.clone(),
            old: Some(self.old.family.clone()),
            basis,
        }
    }

    fn weigh(&self, tally: &Tally, pass: &mut Pass<'_>) -> Finding {
        let now = pass.time_of_day(pass.now);
        let is_suspect = |it: &Restarted| {
            self.is_of_this_revision(it, pass) && (is_down(it) || has_not_settled_by(it, now))
        };
        let suspects: Vec<_> = tally.new.values().flatten().filter(|it| is_suspect(it)).collect();
        let Some(worst) = suspects.iter().max_by_key(|it| it.recent()) else {
            return Finding::Calm;
        };
        let latest = suspects.iter().filter_map(|it| it.last_run.ended).max().unwrap_or(now);
        let restarts_too =
            |it: &Restarted| is_down(it) || it.recent() > 0 && has_not_settled_by(it, latest);
        let keeps_restarting =
            |it: &Restarted| it.state == State::BackingOff || it.recent() > 1 && restarts_too(it);
        let troubled = pods_with(&tally.new, is_suspect);
        let is_matched = |test: &dyn Fn(&Restarted) -> bool| {
            let old = pods_with(&tally.old, test).saturating_mul(self.new.size.max(1).into());
            old > 0 && old.saturating_mul(SHARE_DIVISOR) >= troubled * u64::from(self.old.size)
        };
        // Going back to pods that are down, or that restarted until they were removed, helps nobody.
        let is_no_better = self.old.available == 0 && (self.old.size > 0 || tally.was_shared);
        if is_no_better || is_matched(&keeps_restarting) {
            return Finding::Shared;
        }
        // One restart of the old pods may be the start of an outage, so it puts the verdict off.
        if worst.recent() >= self.limit && !is_matched(&restarts_too) {
            return Finding::Failing(failure(worst));
        }
        let holds = suspects.iter().filter_map(|it| Some((pass.own_time(end_of_hold(it)?), it)));
        match holds.max_by_key(|(end, _)| *end) {
            Some((end, container)) if !pass.reached(end) => {
                let message = format!("restarts to end, since {container}");
                Finding::Unsettled(Wait::new(WaitReason::Checks, message).until(end))
            }
            _ => Finding::Calm,
        }
    }

    fn is_of_this_revision(&self, it: &Restarted, pass: &Pass<'_>) -> bool {
        self.mixed.is_none_or(|workload| {
            let lists = ["/spec/template/spec/containers", "/spec/template/spec/initContainers"];
            let mut specs = lists.iter().flat_map(|list| workload.list(list));
            it.born >= Some(pass.time_of_day(self.since).before(HEAD_START))
                && specs.any(|spec| spec["name"] == it.container && spec["image"] == it.image)
        })
    }
}

/// The cause of a failure, in the same words for every kind.
pub fn failure(container: &Restarted) -> String {
    format!("containers keep restarting: {container}")
}

fn unseen(why: &str, pass: &mut Pass<'_>) -> Verdict {
    let message =
        format!("Going on without a last look at the pods, which cannot be listed: {why}");
    pass.complaints.push(Event::new(EventType::Warning, "PodsUnseen", &message));
    Verdict::Clear
}

fn pods_with(containers: &Containers, test: impl Fn(&Restarted) -> bool) -> u64 {
    containers.values().filter(|pod| pod.iter().any(&test)).count() as u64
}

fn is_down(container: &Restarted) -> bool {
    !matches!(container.state, State::Up { .. })
}

fn has_not_settled_by(container: &Restarted, time: Time) -> bool {
    end_of_hold(container).is_none_or(|end| end > time)
}

/// When its last restart stops counting against it. None if the kubelet gave no time.
fn end_of_hold(container: &Restarted) -> Option<Time> {
    let run = &container.last_run;
    match container.state {
        State::Up { since } => {
            let proof = run.length.saturating_mul(2).clamp(SHORTEST_PROOF, LONGEST_PROOF);
            Some(since.max(run.ended)? + proof)
        }
        State::Ended | State::BackingOff => Some(run.ended? + LONGEST_PROOF),
    }
}
