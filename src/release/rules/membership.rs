//! Which ReleaseGroup a release is in, and how far that lets it go.
//!
//! The group decides, and names the release that each decision is about. So a member waits by
//! default, and a stale status of the group cannot let a newer revision through.

use serde::Deserialize;

use super::if_served;
use crate::api::penstock::{Clearance, MemberStatus};
use crate::base::{Labels, Refusal, Time};
use crate::engine::gates::{Barrier, Cause, Gate, Holder};
use crate::engine::{Pass, Wait, WaitReason, stored_reason};
use crate::object::kind::RELEASE_GROUP;
use crate::object::{Cluster, Key, Kind, Object, Outlines, Selector};
use crate::release::history::History;

pub const MOST_WAVES: usize = 20;

/// The waves of every group in a namespace, in order of group.
pub struct Waves(Vec<(Place, Selector)>);

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub group: String,
    /// Its index.
    pub wave: usize,
}

impl Waves {
    /// A wave whose selector has a mistake selects nothing, and its group says so.
    pub fn of(groups: &Outlines) -> Self {
        let mut all = Vec::new();
        for (group, waves) in groups.iter() {
            for (wave, written) in waves.list("").iter().enumerate().take(MOST_WAVES) {
                let selector = Some(&written["selector"]).filter(|it| !it.is_null());
                let selector = selector.and_then(|it| Selector::parse(it, "").ok());
                all.extend(selector.map(|it| (Place { group: group.clone(), wave }, it)));
            }
        }
        Self(all)
    }

    pub fn places(&self, labels: &Labels) -> Vec<Place> {
        self.0.iter().filter(|(_, it)| it.matches(labels)).map(|(place, _)| place.clone()).collect()
    }

    /// The first wave of one group that selects these labels.
    pub fn first_of(&self, group: &str, labels: &Labels) -> Option<usize> {
        let own = self.0.iter().skip(self.0.partition_point(|(place, _)| *place.group < *group));
        let mut own = own.take_while(|(place, _)| place.group == group);
        own.find(|(_, selector)| selector.matches(labels)).map(|(place, _)| place.wave)
    }
}

/// What is wrong with a release that has these places, to follow its name.
pub fn ambiguity(places: &[Place]) -> Option<String> {
    let [first, second, ..] = places else { return None };
    Some(match places.iter().find(|other| other.group != first.group) {
        Some(other) => format!(
            "is in two ReleaseGroups, {} and {}: take it out of one",
            first.group, other.group
        ),
        None => format!(
            "is in waves {} and {} of ReleaseGroup {}, a cycle in which it would wait for itself: select it in one",
            first.wave + 1,
            second.wave + 1,
            first.group
        ),
    })
}

pub(super) enum Membership {
    Alone,
    In(Object),
    /// With the group to name, and what is wrong.
    Unclear(String, String),
}

impl Membership {
    /// None while a cache is still filling.
    pub fn read(owner: &Object, cluster: &dyn Cluster) -> Option<Self> {
        let unreadable = |refusal: Refusal| Self::Unclear(String::new(), refusal.to_string());
        let waves = match if_served(cluster.outlines(&RELEASE_GROUP, owner.namespace()))? {
            Ok(groups) if groups.is_empty() => return Some(Self::Alone),
            Ok(groups) => Waves::of(&groups),
            Err(refusal) => return Some(unreadable(refusal)),
        };
        let places = waves.places(&owner.labels_at("/metadata/labels"));
        let Some(Place { group, .. }) = places.first() else { return Some(Self::Alone) };
        if let Some(ambiguity) = ambiguity(&places) {
            return Some(Self::Unclear(group.clone(), format!("it {ambiguity}")));
        }
        let found = if_served(cluster.get(&Key::new(&RELEASE_GROUP, owner.namespace(), group)))?;
        Some(found.map_or_else(unreadable, |group| group.map_or(Self::Alone, Self::In)))
    }

    pub fn barriers(
        &self,
        kind: &Kind,
        owner: &Object,
        history: &History,
        pass: &Pass<'_>,
    ) -> Vec<Barrier> {
        let barrier = |name: &str, cause: Cause, from: Gate, wait: Wait| Barrier {
            from,
            open_for: Vec::new(),
            holder: Holder { kind: RELEASE_GROUP.name.to_owned(), name: name.to_owned(), cause },
            wait,
            changes: None,
        };
        let wait = |message: String| Wait::new(WaitReason::Group, message);
        let mistake =
            |name: &str, message| vec![barrier(name, Cause::Mistake, Gate::Step, wait(message))];
        let group = match self {
            Self::Alone => return Vec::new(),
            Self::Unclear(name, why) => return mistake(name, format!("a correction, since {why}")),
            Self::In(group) => group,
        };
        let (name, underway) = (group.name(), history.underway().map(|latest| &latest.row));
        let is_own =
            |it: &&serde_json::Value| it["kind"] == kind.name && it["name"] == owner.name();
        let entry = group.list("/status/members").iter().find(is_own);
        let entry = entry.and_then(|it| MemberStatus::deserialize(it).ok()).filter(|it| {
            underway.is_some_and(|row| {
                it.release == Some(row.number) && it.revision.as_ref() == Some(&row.revision)
            })
        });
        let unseen = wait(format!("ReleaseGroup {name} to take this revision up"));
        let mut unseen = barrier(name, Cause::Order, Gate::Step, unseen);
        let Some(entry) = entry else {
            let said = group.text("/status/waitingFor/message");
            let is_stuck = stored_reason(group) == Some(WaitReason::Correction);
            return if is_stuck {
                mistake(name, format!("ReleaseGroup {name}, which waits for {said}"))
            } else {
                vec![unseen]
            };
        };
        unseen.open_for.extend(entry.revision);
        let from = match entry.cleared {
            None => Gate::Step,
            Some(Clearance::Start) => Gate::Promotion,
            Some(Clearance::Promotion) => return vec![unseen],
        };
        let message = match entry.waits_for {
            Some(what) => format!("ReleaseGroup {name}, which waits for {what}"),
            None => format!("ReleaseGroup {name} to let it be promoted"),
        };
        let until = entry.until.as_deref().and_then(Time::parse).map(|it| pass.own_time(it));
        vec![unseen, barrier(name, Cause::Order, from, Wait { until, ..wait(message) })]
    }
}
