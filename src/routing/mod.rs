//! Routers turn a wanted split of traffic into objects.
//!
//! A router never reads a weight back. Progress and repair are the same render, and a route is
//! "in place" when that render needs no write.

mod kubernetes;
mod traefik;

use serde_json::{Value, json};

use crate::model::{
    Child, Cluster, Key, Kind, Labels, Obstacle, Refusal, Series, Unreadable, Wanted, Weight,
};

pub trait Router: Sync {
    /// Its name in `spec.provider`.
    fn name(&self) -> &'static str;

    /// Whether it can send a share of the traffic to the canary.
    fn has_weights(&self) -> bool {
        true
    }

    /// Finds the objects that it manages, and refuses those that it cannot.
    fn observe(&self, route: &Route, cluster: &dyn Cluster) -> Result<Vec<Child>, Obstacle>;

    /// The wanted value of each object that `observe` found.
    fn render(&self, route: &Route, objects: &[Child], canary: Weight) -> Vec<Wanted>;

    /// Where its requests are counted, for the builtin metrics.
    fn series(&self, route: &Route) -> Series;
}

static ROUTERS: &[&dyn Router] = &[&kubernetes::Kubernetes, &traefik::Traefik];

/// The router called `name`, which came from `field`.
pub fn named(name: &str, field: &str) -> Result<&'static dyn Router, Refusal> {
    ROUTERS.iter().copied().find(|router| router.name() == name).ok_or_else(|| {
        let built: Vec<&str> = ROUTERS.iter().map(|router| router.name()).collect();
        let cure = format!("use one of {}", built.join(", "));
        Refusal::unsupported(field, format!("is {name:?}, a provider that is not built"), &cure)
    })
}

/// One application's traffic, and the two Services between which it is split.
#[derive(Clone, Debug)]
pub struct Route {
    pub namespace: String,
    /// The name of the main Service, and of generated routes.
    pub name: String,
    pub port: u16,
    pub port_name: String,
    pub stable: Backend,
    pub canary: Backend,
    /// For generated routes.
    pub labels: Labels,
    pub annotations: Labels,
}

#[derive(Clone, Debug)]
pub struct Backend {
    pub service: String,
    pub workload: String,
    pub ready_endpoints: u32,
}

impl Route {
    fn metadata(&self) -> Value {
        json!({"labels": self.labels, "annotations": self.annotations})
    }

    /// Each backend with its share of the traffic.
    fn shares(&self, canary: Weight) -> [(&Backend, Weight); 2] {
        [(&self.stable, canary.rest()), (&self.canary, canary)]
    }

    /// The object called `name`, under the first of `kinds` that the cluster serves.
    fn find(
        &self,
        cluster: &dyn Cluster,
        kinds: &'static [Kind],
        name: &str,
    ) -> Result<Child, Unreadable> {
        let mut unserved = None;
        for kind in kinds {
            match cluster.child(Key::new(kind, &self.namespace, name)) {
                Err(missing @ Unreadable::NotServed(_)) => unserved = unserved.or(Some(missing)),
                found => return found,
            }
        }
        Err(unserved.unwrap_or(Unreadable::Loading))
    }
}
