use serde_json::Value;

use super::meter::Exporter;
use super::{Driver, Machine, Plan};
use crate::base::Time;
use crate::object::{Cluster, Key, Kind, Object};

/// A [`Machine`] with its own types hidden, so that a host can keep a list of them.
pub trait Served: Send + Sync {
    fn kind(&self) -> &'static Kind;
    fn gate(&self) -> &'static Kind;
    fn manager(&self) -> &'static str;
    fn revision<'a>(&self, status: &'a Value) -> Option<&'a str>;
    fn exporter(&self) -> Option<&dyn Exporter>;
    fn concerns(&self, object: &Object) -> bool;
    fn release_of(&self, object: &Object) -> Option<Key>;
    fn rests_with(&self, object: &Object, release: &Object) -> bool;
    fn plan(&self, driver: &Driver, owner: &Object, cluster: &dyn Cluster, now: Time) -> Plan;
}

impl<M: Machine> Served for M {
    fn kind(&self) -> &'static Kind {
        M::KIND
    }

    fn gate(&self) -> &'static Kind {
        M::GATE
    }

    fn manager(&self) -> &'static str {
        M::MANAGER
    }

    fn revision<'a>(&self, status: &'a Value) -> Option<&'a str> {
        M::REVISION.iter().find_map(|pointer| status.pointer(pointer)?.as_str())
    }

    fn exporter(&self) -> Option<&dyn Exporter> {
        Machine::exporter(self)
    }

    fn concerns(&self, object: &Object) -> bool {
        Machine::concerns(self, object)
    }

    fn release_of(&self, object: &Object) -> Option<Key> {
        Machine::release_of(self, object)
    }

    fn rests_with(&self, object: &Object, release: &Object) -> bool {
        Machine::rests_with(self, object, release)
    }

    fn plan(&self, driver: &Driver, owner: &Object, cluster: &dyn Cluster, now: Time) -> Plan {
        driver.plan(self, owner, cluster, now)
    }
}
