//! The Rollout's finalizer, and the owners of a ReplicaSet that passes to another Rollout.

use serde_json::{Value, json};

use crate::base::fields;
use crate::kinds::rollout::observe::{OWNERS, heir};
use crate::kinds::rollout::{FINALIZER, has_finalizer};
use crate::object::kind::{REPLICA_SET, ROLLOUT};
use crate::object::{Child, Object, Order, Wanted};

/// The finalizer is removed last, so that a route which cannot be written holds the deletion back.
pub fn finalizer(owner: &Object, is_needed: bool) -> Wanted {
    let rollout = Child::existing(&ROLLOUT, owner);
    if has_finalizer(owner) == is_needed {
        return rollout.with(Order::Grow, json!({}));
    }
    let others = owner.list("/metadata/finalizers").iter().filter(|it| *it != FINALIZER);
    let all: Vec<Value> = others.cloned().chain(is_needed.then(|| json!(FINALIZER))).collect();
    let order = if is_needed { Order::Grow } else { Order::Shrink };
    rollout.with(order, json!({"metadata": {"finalizers": Some(all).filter(|it| !it.is_empty())}}))
}

/// Makes `owner` a further owner, so that the garbage collector spares the ReplicaSet.
pub fn claim(owner: &Object, set: &Object) -> Wanted {
    let mut owners = set.list(OWNERS).to_vec();
    if owners.iter().all(|it| it["uid"] != owner.uid()) {
        owners.push(fields::keeping(&json!({"controller": false}), &owner.as_controller(&ROLLOUT)));
    }
    with_owners(set, &owners)
}

/// Makes the heir its controller. With none, a Deployment that selects it would adopt it.
pub fn hand_over(owner: &Object, set: &Object) -> Option<Wanted> {
    let heir = &heir(owner, set)?["uid"];
    let reference = |it: &Value| fields::keeping(&json!({"controller": it["uid"] == *heir}), it);
    Some(with_owners(set, &set.list(OWNERS).iter().map(reference).collect::<Vec<_>>()))
}

fn with_owners(set: &Object, owners: &[Value]) -> Wanted {
    let fields = json!({"metadata": {"ownerReferences": owners}});
    Child::existing(&REPLICA_SET, set).with(Order::Route, fields)
}
