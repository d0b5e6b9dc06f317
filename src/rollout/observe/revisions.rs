//! Finds a Rollout's ReplicaSets, and which of them has its template.

use crate::api::argo::RolloutStatus;
use crate::model::kind::REPLICA_SET;
use crate::model::{Child, Cluster, Key, Object, Obstacle, PodTemplate, Refusal, argo_hash};
use crate::rollout::replica_set::{ReplicaSet, hash_of, without_additions};

const MOST_COLLISIONS: u32 = 16;

/// The current one, the others from the oldest, and the collision count.
pub fn find(
    owner: &Object,
    template: &PodTemplate,
    status: &RolloutStatus,
    cluster: &dyn Cluster,
) -> Result<(ReplicaSet, Vec<ReplicaSet>, Option<u32>), Obstacle> {
    let mut owned = cluster.related(&REPLICA_SET, owner.namespace(), owner.uid())?;
    owned.retain(|set| !set.is_being_deleted());
    let mut sets: Vec<ReplicaSet> = owned
        .iter()
        .map(|live| ReplicaSet {
            hash: hash_of(live).to_owned(),
            child: Child::existing(&REPLICA_SET, live),
        })
        .collect();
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
        .or_else(|| sets.iter().position(is_same));
    if let Some(position) = position {
        return Ok((sets.remove(position), sets, collisions));
    }
    for _ in 0..MOST_COLLISIONS {
        let hash = argo_hash::pod_template(template, collisions);
        let child = cluster.child(Key::new(
            &REPLICA_SET,
            owner.namespace(),
            &format!("{}-{hash}", owner.name()),
        ))?;
        let set = ReplicaSet { hash, child };
        // One that an orphaning delete of the Rollout left behind is taken back.
        let is_free = set.child.live.as_ref().is_none_or(|live| {
            live.controller().is_none() && !live.is_being_deleted() && is_same(&set)
        });
        if is_free {
            return Ok((set, sets, collisions));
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
