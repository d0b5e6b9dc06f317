//! Finds a Rollout's ReplicaSets, and which of them has its template.

use serde_json::Value;

use super::Source;
use crate::api::argo::RolloutStatus;
use crate::base::{Refusal, fields};
use crate::kinds::rollout::replica_set::{ReplicaSet, STANDS_FOR, without_additions};
use crate::object::kind::REPLICA_SET;
use crate::object::{Cluster, Key, Object, Obstacle, PodTemplate, argo_hash};
use crate::release::history::archive;

const MOST_COLLISIONS: u32 = 16;

/// The template's hash, which an earlier ReplicaSet of the same meaning need not have.
pub struct Naming {
    pub hash: String,
    pub collisions: Option<u32>,
}

/// The current ReplicaSet, and the others from the oldest.
pub fn find(
    owner: &Object,
    owned: &[Object],
    source: &Source,
    status: &RolloutStatus,
    cluster: &dyn Cluster,
) -> Result<(ReplicaSet, Vec<ReplicaSet>, Naming), Obstacle> {
    let template = &source.template;
    let mut sets: Vec<ReplicaSet> =
        owned.iter().filter(|set| !set.is_being_deleted()).map(ReplicaSet::of).collect();
    sets.sort_by_key(|set| {
        (set.child.at("/metadata/creationTimestamp").as_str().map(str::to_owned), set.revision())
    });

    let mut collisions = status.collision_count.and_then(|count| u32::try_from(count).ok());
    let hash = argo_hash::pod_template(template, collisions);
    // Hashes differ between versions of upstream, and after an `undo`. Meaning does not.
    let is_same = |set: &ReplicaSet| {
        set.template().meaning() == without_additions(&template.0, &set.injected()).meaning()
    };
    let position = (sets.iter().position(|set| set.hash == hash))
        .or_else(|| {
            sets.iter()
                .position(|set| Some(&set.hash) == status.current_pod_hash.as_ref() && is_same(set))
        })
        .or_else(|| sets.iter().position(is_same))
        .or_else(|| sets.iter().position(|set| set.annotation(STANDS_FOR) == Some(&hash)))
        .or_else(|| vouched_for(owner, source, status, &sets));
    if let Some(position) = position {
        return Ok((sets.remove(position), sets, Naming { hash, collisions }));
    }
    for _ in 0..MOST_COLLISIONS {
        let hash = argo_hash::pod_template(template, collisions);
        let child = cluster.child(Key::new(
            &REPLICA_SET,
            owner.namespace(),
            &format!("{}-{hash}", owner.name()),
        ))?;
        let set = ReplicaSet { hash: hash.clone(), child };
        // One that an orphaning delete of the Rollout left behind is taken back.
        let is_free = set.child.live.as_ref().is_none_or(|live| {
            live.controller().is_none() && !live.is_being_deleted() && is_same(&set)
        });
        // The hash is short. Another template that has an earlier revision's is no way back to that.
        let earlier = archive::template_of(owner, &set.hash, cluster)?.map(PodTemplate);
        if is_free && earlier.is_none_or(|it| it.meaning() == template.meaning()) {
            return Ok((set, sets, Naming { hash, collisions }));
        }
        collisions = Some(collisions.map_or(1, |count| count.saturating_add(1)));
    }
    Err(Refusal::conflict(
        "metadata.name",
        "gives only ReplicaSet names that are taken",
        "delete those, or rename the Rollout",
    )
    .into())
}

/// Whether a field of a Rollout's status has an object's generation, as a number or as text.
pub fn has_seen(rollout: &Object, field: &str, object: &Object) -> bool {
    rollout.at("/status")[field].to_string().trim_matches('"') == object.generation().to_string()
}

/// The ReplicaSet that the status names, if that status is about this very template. Admission may
/// have rewritten a ReplicaSet that also has the hash of an older upstream.
fn vouched_for(
    owner: &Object,
    source: &Source,
    status: &RolloutStatus,
    sets: &[ReplicaSet],
) -> Option<usize> {
    // Around an undo, the template changes and no generation does.
    let is_current = owner.at("/status/history/earlier").is_null()
        && has_seen(owner, "observedGeneration", owner)
        && source
            .workload
            .as_ref()
            .is_none_or(|workload| has_seen(owner, "workloadObservedGeneration", workload))
        && status.conditions.iter().all(|condition| condition.kind != "InvalidSpec");
    let (position, newest) =
        sets.iter().enumerate().max_by_key(|(_, set)| set.revision()).filter(|_| is_current)?;
    // Upstream also counts a generation as seen when it has only scaled for it.
    let images = |template: &Value| -> Vec<Value> {
        fields::items(&template["spec"]["containers"])
            .iter()
            .map(|it| it["image"].clone())
            .collect()
    };
    let has_its_images = images(&source.template.0)
        .iter()
        .all(|image| images(newest.child.at("/spec/template")).contains(image));
    (Some(&newest.hash) == status.current_pod_hash.as_ref()
        && has_its_images
        && newest.annotation(STANDS_FOR).is_none())
    .then_some(position)
}
