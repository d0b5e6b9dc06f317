//! Finds a group's members, and what is wrong with their places.

use std::collections::BTreeSet;

use super::member::{Member, MemberKind};
use super::spec::Spec;
use super::state::State;
use crate::base::Refusal;
use crate::object::kind::RELEASE_GROUP;
use crate::object::{ByName, Cluster, Key, Object, Outlines, Unread, Unreadable};
use crate::release::history::History;
use crate::release::rules::membership::{Place, Waves, ambiguity};

const MOST_MEMBERS: usize = 200;

pub struct Observed {
    pub owner: Object,
    pub spec: Spec,
    pub state: Result<Option<State>, Refusal>,
    /// In order of wave.
    pub members: Vec<Member>,
    /// Those of the round that exist, and that no wave selects any more.
    pub departed: BTreeSet<String>,
}

/// A release that one of the group's waves selects.
pub struct Selected {
    pub key: Key,
    kind: MemberKind,
    id: String,
    wave: usize,
    /// In all groups.
    places: Vec<Place>,
}

/// The members in order of wave, and the names of all other releases. None while a cache is filling.
fn roll_call(
    owner: &Object,
    cluster: &dyn Cluster,
    kinds: &[MemberKind],
) -> Option<(Vec<Selected>, BTreeSet<String>)> {
    // The chart lets every install read all three kinds, so that all come to the same decisions.
    let outlines = |kind| match cluster.outlines(kind, owner.namespace()) {
        Err(Unreadable::Loading) => None,
        read => Some(read.unwrap_or_default()),
    };
    let releases: Vec<_> = kinds.iter().map(|it| outlines(it.kind)).collect();
    let mut groups = outlines(&RELEASE_GROUP)?;
    Outlines::make_mut(&mut groups).insert(owner.name().to_owned(), owner.outline(&RELEASE_GROUP));
    let (waves, mut members, mut others) = (Waves::of(&groups), Vec::new(), BTreeSet::new());
    for (kind, releases) in kinds.iter().zip(releases) {
        for (name, labels) in releases?.iter() {
            let (id, labels) = (format!("{}/{name}", kind.name), labels.labels_at(""));
            let Some(wave) = waves.first_of(owner.name(), &labels) else {
                others.insert(id);
                continue;
            };
            let (key, places) =
                (Key::new(kind.kind, owner.namespace(), name), waves.places(&labels));
            members.push(Selected { key, kind: *kind, id, wave, places });
        }
    }
    members.sort_by_key(|it| it.wave);
    Some((members, others))
}

pub fn selected(owner: &Object, cluster: &dyn Cluster, kinds: &[MemberKind]) -> Vec<Selected> {
    roll_call(owner, cluster, kinds).unwrap_or_default().0
}

impl Selected {
    /// To follow its name.
    fn ambiguity(&self, all: &[Self]) -> Option<String> {
        let said = ambiguity(&self.places)?;
        let is_reversed = |other: &&Self| {
            let pairs =
                self.places.iter().flat_map(|own| other.places.iter().map(move |it| (own, it)));
            let mut shared = pairs.filter(|(own, it)| own.group == it.group);
            self.wave != other.wave
                && shared.any(|(own, it)| own.wave.cmp(&it.wave) == other.wave.cmp(&self.wave))
        };
        let has_two_groups = self.places.iter().any(|it| it.group != self.places[0].group);
        let cycle = all.iter().filter(|_| has_two_groups).find(is_reversed).map(|other| {
            format!(". They have it and {} in opposite orders, which is a cycle", other.id)
        });
        Some(said + &cycle.unwrap_or_default())
    }
}

fn too_many(count: usize) -> Option<Refusal> {
    let (problem, cure) = (format!("select {count} releases"), "keep a group to 200");
    (count > MOST_MEMBERS).then(|| Refusal::invalid("spec.waves", problem, cure))
}

pub fn observe(owner: &Object, cluster: &dyn Cluster, kinds: &[MemberKind]) -> Option<Observed> {
    let (mut spec, state) = (Spec::parse(owner), State::load(owner));
    let (mut selected, mut departed) = roll_call(owner, cluster, kinds)?;
    spec.refusal = spec.refusal.or(too_many(selected.len()));
    departed.extend(selected.drain(MOST_MEMBERS.min(selected.len())..).map(|it| it.id));
    let round = state.iter().flatten().next().map(|state| &state.round);
    departed.retain(|id| round.is_some_and(|round| round.entries.contains_key(id)));
    let read = |it: &Selected| {
        let Some(object) = cluster.get(&it.key)?.filter(|it| !it.is_being_deleted()) else {
            return Ok(None);
        };
        let view = match (it.kind.overview)(&object, &ByName(cluster)) {
            Err(why) if why != Unreadable::Loading => (it.kind.overview)(&object, &Unread),
            view => view,
        };
        Ok(Some(Member {
            id: it.id.clone(),
            kind: it.key.kind,
            wave: it.wave,
            ambiguity: it.ambiguity(&selected),
            view: view?,
            history: History::of(&object).unwrap_or_default(),
            object,
        }))
    };
    // All are read before any can fail, so that they load side by side.
    let members: Vec<Result<_, Unreadable>> = selected.iter().map(read).collect();
    let members =
        members.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>().ok()?;
    Some(Observed { owner: owner.clone(), spec, state, members, departed })
}

/// All that would be refused in its manifest, and what the files lack.
pub fn review(owner: &Object, cluster: &dyn Cluster, kinds: &[MemberKind]) -> Vec<Refusal> {
    let (spec, members) = (Spec::parse(owner), selected(owner, cluster, kinds));
    if let Some(refusal) = spec.refusal.or(too_many(members.len())) {
        return vec![refusal];
    }
    let field = |wave: usize| format!("spec.waves[{wave}].selector");
    let is_empty = |wave: &usize| {
        let is_here = |it: &Place| it.group == owner.name() && it.wave == *wave;
        !members.iter().flat_map(|it| &it.places).any(is_here)
    };
    let empty = (0..spec.waves.len()).filter(is_empty).map(|wave| {
        let cure = "label a Canary, a Rollout or an ExtendedDaemonSet itself, not its pods";
        Refusal::missing(&field(wave), "selects no release in these files", cure)
    });
    let ambiguous = members.iter().filter_map(|it| {
        let problem = format!("selects {}, which {}", it.id, it.ambiguity(&members)?);
        // Two groups in the files need not be meant for one namespace.
        let is_certain = it.places.iter().all(|place| place.group == owner.name());
        Some(if is_certain {
            Refusal::invalid(&field(it.wave), problem, "")
        } else {
            Refusal::remark(&field(it.wave), problem)
        })
    });
    empty.chain(ambiguous).collect()
}
