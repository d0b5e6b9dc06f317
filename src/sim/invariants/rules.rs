//! Invariant 13: nothing goes forward in a freeze, or past a missing approval. Invariant 14: a group's
//! members go forward in order and in step, and back in reverse.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::{Snapshot, Violation, ensure, fleets};
use crate::api::argo::HASH_LABEL;
use crate::base::Time;
use crate::base::time::parse_duration;
use crate::engine::command::{self, Command, Verb};
use crate::object::Object;
use crate::sim::store::Store;

const KINDS: [&str; 3] = ["Canary", "Rollout", "ExtendedDaemonSet"];

#[derive(Clone, Default)]
pub struct Rules {
    /// By UID.
    releases: BTreeMap<String, Past>,
    /// When each policy was last written.
    written: BTreeMap<String, Time>,
    /// Each approved revision, and whether it may go through a freeze.
    approvals: BTreeSet<(String, bool)>,
    /// Whether a user has told a group not to wait.
    is_waived: bool,
    /// Until when a new leader's clock may have cut a wait short.
    pub hurried_until: Option<Time>,
}

#[derive(Clone, Default)]
struct Past {
    /// The revisions that have been live and were not gone back from, latest last.
    proven: Vec<String>,
    has_been_up: bool,
    /// The revision that is asked for, and whether it was the one before the live one at the time.
    wanted: (String, bool),
    /// When each image was first asked for. None if it was free to start when it came into its wave.
    asked: BTreeMap<String, Option<Time>>,
    /// An image that is asked for and not live, and since when every operator has known that.
    pending: Option<(String, Time)>,
    /// The images that have said they were ready for their promotion.
    ready: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Move {
    Start,
    Traffic,
    Promotion,
}

/// Where a release is, by the fields that upstream's clients read.
struct Position<'a> {
    revision: &'a str,
    live: &'a str,
    share: u32,
    reached: Option<Move>,
}

fn position(release: &Object) -> Position<'_> {
    let (text, at_least) = (|at: &str| release.text(at), |is: bool, it: Move| is.then_some(it));
    match text("/kind") {
        "Canary" => Position {
            revision: text("/status/lastAppliedSpec"),
            live: text("/status/lastPromotedSpec"),
            // All of it goes to a canary whose primary is down, whatever the step.
            share: release.count("/status/canaryWeight") % 100
                + release.count("/status/iterations"),
            reached: match text("/status/phase") {
                "Progressing" | "WaitingPromotion" | "WaitingTrafficIncrease" => Some(Move::Start),
                phase => at_least(phase == "Promoting", Move::Promotion),
            },
        },
        "Rollout" => {
            let (revision, live) = (text("/status/currentPodHash"), text("/status/stableRS"));
            let is_listed = text("/status/canary/weights/canary/podTemplateHash") == revision;
            let share =
                if is_listed { release.count("/status/canary/weights/canary/weight") } else { 0 };
            let is_live = [live, text("/status/blueGreen/activeSelector")].contains(&revision);
            Position { revision, live, share, reached: at_least(is_live, Move::Promotion) }
        }
        _ => {
            let live = text("/status/activeReplicaSet");
            let revision = release.at("/status/canary/replicaSet").as_str().unwrap_or(live);
            let share = release.list("/status/canary/nodes").len() as u32;
            let reached =
                at_least(revision == live, Move::Promotion).or(at_least(share > 0, Move::Start));
            Position { revision, live, share, reached }
        }
    }
}

/// The move forward that a write of a release's operator makes, if any.
fn move_in(Snapshot { owner, before, after, .. }: &Snapshot<'_>) -> Option<Move> {
    let (before, now) = ((*before)?, position(owner));
    if after.text("/kind") == "ReplicaSet" {
        let is_new =
            after.at("/metadata/labels")[HASH_LABEL] == now.revision && now.reached.is_none();
        let begins = before.count("/spec/replicas") == 0 && after.count("/spec/replicas") > 0;
        return (is_new && begins && !now.live.is_empty()).then_some(Move::Start);
    }
    let was = position(before);
    if after.uid() != owner.uid() || was.live.is_empty() {
        return None;
    }
    let (reached, share) =
        if was.revision == now.revision { (was.reached, was.share) } else { (None, 0) };
    // A promotion whose pods come up late is not a second one.
    let recovers = before.text("/status/phase") == "Failed" && was.revision == now.revision;
    match now.reached {
        Some(Move::Promotion) if recovers => None,
        further if further > reached => further,
        Some(Move::Promotion) => None,
        _ => {
            (now.share > share && after.text("/status/phase") != "Failed").then_some(Move::Traffic)
        }
    }
}

/// The image that the user asks for, and the one that is live.
fn images(release: &Object, store: &Store) -> Option<(String, String)> {
    let live = position(release).live;
    let (asked, running) = match release.text("/kind") {
        "Canary" => {
            let target = release.text("/spec/targetRef/name");
            (store.workload(target)?, store.workload(&format!("{target}-primary"))?)
        }
        "Rollout" => (release, store.find("ReplicaSet", &format!("{}-{live}", release.name()))?),
        _ => (release, store.find("ExtendedDaemonSetReplicaSet", live)?),
    };
    asked.images().pop().zip(running.images().pop())
}

/// Whether the live revision has come up. A fleet's can do so while a later one is held.
fn is_up(release: &Object, store: &Store) -> bool {
    let Position { revision, live, .. } = position(release);
    match release.text("/kind") {
        "Canary" => revision == live && release.text("/status/phase") != "Initializing",
        "Rollout" => {
            revision == live
                && release.count("/status/availableReplicas") >= release.count("/spec/replicas")
        }
        _ => store
            .placed_pods()
            .any(|pod| pod.is_ready() && pod.label(fleets::REPLICA_SET) == Some(live)),
    }
}

fn selects(selector: &Value, release: &Object) -> bool {
    let mut wanted = selector["matchLabels"].as_object().into_iter().flatten();
    wanted.all(|(key, value)| release.at("/metadata/labels")[key] == *value)
}

fn releases(store: &Store) -> impl Iterator<Item = &Object> {
    KINDS.into_iter().flat_map(|kind| store.all(kind))
}

fn wave_of(group: &Object, release: &Object) -> Option<usize> {
    group.list("/spec/waves").iter().position(|wave| selects(&wave["selector"], release))
}

/// One that cannot take a revision in stops only those that have yet to be cleared.
fn is_stuck(release: &Object) -> bool {
    ["Correction", "Resume"].contains(&release.text("/status/waitingFor/reason"))
        && (release.at("/spec/suspend") == true
            || release.text("/status/waitingFor/reason") == "Correction")
}

impl Rules {
    pub fn after_user_write(
        &mut self,
        store: &Store,
        kind: &str,
        name: &str,
        patch: &Value,
        now: Time,
    ) {
        let written = Object::from(patch.clone());
        match kind {
            "ReleasePolicy" => _ = self.written.insert(name.to_owned(), now),
            "ReleaseApproval" => {
                let revision = written.text("/spec/revision").to_owned();
                self.approvals.insert((revision, patch["spec"]["throughFreeze"] == true));
            }
            "ReleaseGroup" => {
                self.is_waived |=
                    command::given(&written).iter().any(|it| it.starts_with("promote"))
            }
            _ => {}
        }
        let regroups = kind == "ReleaseGroup" && patch["metadata"]["annotations"].is_null()
            || !patch["metadata"]["labels"].is_null();
        for release in releases(store).filter(|_| store.all("ReleaseGroup").next().is_some()) {
            let (past, asked) = (
                self.releases.entry(release.uid().to_owned()).or_default(),
                images(release, store).map(|it| it.0),
            );
            past.pending.take_if(|(image, _)| regroups || Some(&*image) != asked.as_ref());
            let Some(image) = asked else { continue };
            let has_moved = release.name() == name && !patch["metadata"]["labels"].is_null();
            let mut members = store.all("ReleaseGroup").flat_map(|it| it.list("/status/members"));
            let has_started = release.text("/status/rules/hold/gate") != "Step"
                || members.any(|it| it["name"] == name && it["cleared"].is_string());
            past.asked
                .entry(image)
                .and_modify(|at| _ = at.take_if(|_| has_moved && has_started))
                .or_insert(Some(now));
        }
    }

    /// Every operator has seen all there is, and has written all that follows.
    pub fn at_calm(&mut self, store: &Store, now: Time) {
        for release in releases(store).filter(|_| store.all("ReleaseGroup").next().is_some()) {
            let past = self.releases.entry(release.uid().to_owned()).or_default();
            let asked =
                images(release, store).filter(|(asked, live)| asked != live && !is_stuck(release));
            past.pending = asked.map(|(image, _)| past.pending.take().unwrap_or((image, now)));
        }
    }

    pub fn after_write(&mut self, snapshot: &Snapshot<'_>) -> Result<(), Violation> {
        let Snapshot { owner, store, .. } = *snapshot;
        if owner.text("/kind") == "ReleaseGroup" {
            return self.undoes_in_reverse(snapshot);
        } else if !KINDS.contains(&owner.text("/kind")) {
            return Ok(());
        }
        let (past, now) =
            (self.releases.entry(owner.uid().to_owned()).or_default(), position(owner));
        // What a first deployment began with may never have come up.
        if owner.text("/status/phase") == "Initializing" {
            past.proven.clear();
        }
        let is_proven = past.proven.iter().any(|it| it == now.revision)
            || owner.text("/status/undo/to/revision") == now.revision;
        if past.wanted.0 != now.revision {
            let before = past.proven.iter().nth_back(1);
            past.wanted = (now.revision.to_owned(), before.is_some_and(|it| it == now.revision));
        }
        let is_released_anew = past.wanted == (now.live.to_owned(), false);
        match &past.proven[..] {
            [.., last] if last == now.live => {}
            [.., before, last] if before == now.live && !is_released_anew => {
                // A fleet has not gone back while a pod of the later revision runs.
                if store.placed_pods().all(|pod| pod.label(fleets::REPLICA_SET) != Some(last)) {
                    past.proven.pop();
                }
            }
            // A first revision that never came up is nothing to go back to.
            _ if !past.has_been_up => past.proven = vec![now.live.to_owned()],
            _ => past.proven.push(now.live.to_owned()),
        }
        past.has_been_up |= is_up(owner, store);
        if store.all("ReleaseGroup").next().is_some()
            && let Some((asked, live)) = images(owner, store)
        {
            past.pending.take_if(|_| asked == live);
            past.ready
                .extend((owner.text("/status/rules/hold/gate") == "Promotion").then_some(asked));
        }
        let Some(step) = move_in(snapshot).filter(|_| !is_proven) else { return Ok(()) };
        store.all("ReleasePolicy").try_for_each(|policy| self.heeds(policy, step, snapshot))?;
        store.all("ReleaseGroup").try_for_each(|group| self.keeps_order(group, step, snapshot))
    }

    fn heeds(&self, policy: &Object, step: Move, snapshot: &Snapshot<'_>) -> Result<(), Violation> {
        let (owner, rules) = (snapshot.owner, policy.at("/spec"));
        let is_known = self.written.get(policy.name()).is_some_and(|at| snapshot.could_know(*at));
        let is_plain =
            rules["namespaceSelector"].is_null() && rules["selector"]["matchExpressions"].is_null();
        if !is_known || !is_plain || !selects(&rules["selector"], owner) {
            return Ok(());
        }
        let has = |through: bool| {
            self.approvals.contains(&(position(owner).revision.to_owned(), through))
        };
        let freeze = &rules["freeze"];
        let is_frozen = freeze.is_object() && freeze["from"].is_null() && freeze["until"].is_null();
        ensure(!is_frozen || has(true), 13, || {
            format!("{} made the move {step:?} in a freeze", owner.name())
        })?;
        let before = &rules["approval"]["before"];
        let needs_approval =
            before == "Traffic" || before == "Promotion" && step == Move::Promotion;
        ensure(!needs_approval || has(false) || has(true), 13, || {
            format!("{} made the move {step:?} unapproved", owner.name())
        })
    }

    fn keeps_order(
        &self,
        group: &Object,
        step: Move,
        snapshot: &Snapshot<'_>,
    ) -> Result<(), Violation> {
        let Snapshot { owner, store, now, .. } = *snapshot;
        let Some(wave) = wave_of(group, owner).filter(|_| !self.is_waived) else { return Ok(()) };
        let settle =
            parse_duration(group.text("/spec/settleTime")).unwrap_or(Duration::from_secs(30));
        let asked = images(owner, store)
            .and_then(|(image, _)| self.releases.get(owner.uid())?.asked.get(&image).copied()?);
        // The move may be about the image before, if the operator has yet to hear of this one.
        let asked = asked.filter(|at| snapshot.could_know(*at) && self.hurried_until < Some(*at));
        let (name, settled) = (owner.name(), asked.map(|at| at + settle));
        ensure(wave == 0 || settled <= Some(now), 14, || {
            format!("{name} did not wait for the rest of its sync")
        })?;
        let is_lockstep =
            group.list("/spec/waves")[wave]["lockstep"] == true && step == Move::Promotion;
        for other in releases(store).filter(|it| it.uid() != owner.uid() && !is_stuck(it)) {
            let Some(Past { pending: Some((image, since)), ready, .. }) =
                self.releases.get(other.uid())
            else {
                continue;
            };
            let place = wave_of(group, other);
            ensure(place.is_none_or(|it| it >= wave), 14, || {
                format!("{name} made the move {step:?} before {image} was promoted")
            })?;
            let is_behind = place == Some(wave) && !ready.contains(image) && Some(*since) < settled;
            ensure(!(is_lockstep && is_behind), 14, || {
                format!("{name} was promoted before {image} was ready to be")
            })?;
        }
        Ok(())
    }

    fn undoes_in_reverse(&self, snapshot: &Snapshot<'_>) -> Result<(), Violation> {
        let Snapshot { owner: group, after, store, .. } = *snapshot;
        let is_undo = command::pending(after).last().and_then(|it| it.parse::<Command>().ok());
        let is_undo = is_undo.is_some_and(|it| it.verb == Verb::Undo) && after.uid() != group.uid();
        if !is_undo || self.is_waived || snapshot.blind_since.is_some() {
            return Ok(());
        }
        for later in releases(store).filter(|it| wave_of(group, it) > wave_of(group, after)) {
            let Position { revision, live, share, .. } = position(later);
            let is_in_round =
                group.at("/status/state/round/entries").as_object().is_some_and(|all| {
                    all.values().any(|it| it["uid"] == later.uid() && it["backTo"].is_string())
                });
            ensure(
                !is_in_round
                    || revision == live
                    || share == 0
                    || later.text("/status/waitingFor/reason") == "Group",
                14,
                || {
                    format!(
                        "{} is undone while {} still has its new revision",
                        after.name(),
                        later.name()
                    )
                },
            )?;
        }
        Ok(())
    }
}
