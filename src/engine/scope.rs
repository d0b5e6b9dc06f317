//! Which objects are this operator's, and how far their references may reach.

use std::sync::Arc;

use serde_json::{Value, json};

use super::meter::Exporter;
use super::{Driver, Plan, Served, Write};
use crate::base::{Time, fields};
use crate::object::summary::Summary;
use crate::object::{
    Change, Child, Cluster, Key, Kind, Object, Order, Outlines, Selector, Unreadable,
};

#[derive(Clone, Default)]
pub struct Scope {
    /// The namespaces in scope. Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Selector,
    /// Children of these kinds are served in their own right, so they get their parent's values of
    /// the `inherited` labels, and stay in its shard.
    pub heirs: Vec<&'static Kind>,
    pub inherited: Vec<String>,
    /// The flag, if any, that keeps an object from referring to other namespaces.
    pub confined_by: Option<&'static str>,
}

impl Scope {
    pub fn around(&self, machine: impl Served + 'static) -> Arc<dyn Served> {
        Arc::new(Scoped { machine, scope: self.clone() })
    }
}

struct Scoped<M> {
    machine: M,
    scope: Scope,
}

impl<M: Served> Served for Scoped<M> {
    fn kind(&self) -> &'static Kind {
        self.machine.kind()
    }

    fn gate(&self) -> &'static Kind {
        self.machine.gate()
    }

    fn manager(&self) -> &'static str {
        self.machine.manager()
    }

    fn revision<'a>(&self, status: &'a serde_json::Value) -> Option<&'a str> {
        self.machine.revision(status)
    }

    fn exporter(&self) -> Option<&dyn Exporter> {
        self.machine.exporter()
    }

    fn concerns(&self, object: &Object) -> bool {
        let Scope { namespaces, selector, .. } = &self.scope;
        (namespaces.is_empty() || namespaces.iter().any(|name| name == object.namespace()))
            && self.machine.concerns(object)
            && selector.matches(&object.labels_at("/metadata/labels"))
    }

    fn plan(&self, driver: &Driver, owner: &Object, cluster: &dyn Cluster, now: Time) -> Plan {
        let confined =
            Confined { cluster, namespace: owner.namespace(), flag: self.scope.confined_by };
        let mut plan = self.machine.plan(driver, owner, &confined, now);
        if !self.scope.inherited.is_empty() && plan.decided.is_some() {
            self.hand_down_labels(owner, cluster, &mut plan);
        }
        plan
    }

    fn release_of(&self, object: &Object) -> Option<Key> {
        self.machine.release_of(object)
    }

    fn rests_with(&self, object: &Object, release: &Object) -> bool {
        self.machine.rests_with(object, release)
    }
}

impl<M: Served> Scoped<M> {
    /// To the heirs that are being made, and to those that were made in another shard.
    fn hand_down_labels(&self, owner: &Object, cluster: &dyn Cluster, plan: &mut Plan) {
        let Scope { heirs, inherited, .. } = &self.scope;
        let value = |key: &String| (key.clone(), owner.at("/metadata/labels")[key].clone());
        let labels =
            json!({"metadata": {"labels": inherited.iter().map(value).collect::<Value>()}});
        for (_, write) in plan.queue.iter_mut().filter(|(_, it)| heirs.contains(&it.key.kind)) {
            if let Change::Create(child) = &mut write.change {
                *child = fields::without_nulls(fields::keeping(&labels, child));
            }
        }
        let is_astray = |heir: &Object| {
            let [own, owners] = [heir, owner].map(|it| it.at("/metadata/labels"));
            inherited.iter().any(|key| own[key] != owners[key])
        };
        for kind in heirs {
            let all = cluster.related(kind, owner.namespace(), owner.uid()).unwrap_or_default();
            for heir in all.iter().filter(|heir| is_astray(heir)) {
                let wanted = Child::existing(kind, heir).with(Order::Record, labels.clone());
                let is_free = plan.queue.iter().all(|(_, write)| write.key != wanted.child.key);
                let Some(change) = wanted.change().filter(|_| is_free) else { continue };
                // The shard that the owner has left may not know it yet, and must not fetch it back.
                if plan.queue.iter().all(|(order, _)| order.is_some()) {
                    let key = Key::new(self.machine.kind(), owner.namespace(), owner.name());
                    plan.queue.push_front((None, Write { key, change: Change::confirming(owner) }));
                }
                plan.queue
                    .push_back((Some(Order::Record), Write { key: wanted.child.key, change }));
            }
        }
    }
}

/// Every reference is a read, so none can slip past this.
struct Confined<'a> {
    cluster: &'a dyn Cluster,
    namespace: &'a str,
    flag: Option<&'static str>,
}

impl Confined<'_> {
    fn admit(
        &self,
        kind: &Kind,
        namespace: &str,
        what: impl FnOnce() -> String,
    ) -> Result<(), Unreadable> {
        match self.flag.filter(|_| kind.namespaced && namespace != self.namespace) {
            Some(flag) => Err(Unreadable::Confined { what: what(), flag }),
            None => Ok(()),
        }
    }

    fn admit_all(&self, kind: &Kind, namespace: &str) -> Result<(), Unreadable> {
        self.admit(kind, namespace, || format!("Each {} in {namespace}", kind.name))
    }
}

impl Cluster for Confined<'_> {
    fn outlines(&self, kind: &'static Kind, namespace: &str) -> Result<Outlines, Unreadable> {
        self.admit_all(kind, namespace)?;
        self.cluster.outlines(kind, namespace)
    }

    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        self.admit(key.kind, &key.namespace, || key.to_string())?;
        self.cluster.get(key)
    }

    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        self.admit_all(kind, namespace)?;
        self.cluster.related(kind, namespace, value)
    }

    fn summaries(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        self.admit_all(kind, namespace)?;
        self.cluster.summaries(kind, namespace, value)
    }
}
