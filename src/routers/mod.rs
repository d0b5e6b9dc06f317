//! Routers turn a wanted split of traffic into objects.
//!
//! A router never reads a weight back. Progress and repair are the same render, and a route is
//! "in place" when that render needs no write.

mod claims;
mod contour;
mod edit;
mod gateway_api;
mod istio;
mod kubernetes;
mod lineup;
mod matching;
mod nginx;
mod options;
mod re2;
mod route;
mod rules;
mod series;
mod split;
#[cfg(test)]
mod tests;
mod traefik;

pub use self::series::{Latency, Series};
pub use edit::{Editors, Extra, ManagedRoute, Names, Shift};
pub use istio::DESTINATION_RULE;
pub use lineup::{Lineup, Listing};
pub use route::{Affinity, Backend, Route, Settings};
pub use split::{Session, Split};
pub use traefik::must_not_be_empty;

use crate::base::Refusal;
use crate::base::fields::items;
use crate::object::{Child, Cluster, Obstacle, Wanted};

pub trait Router: Sync {
    /// Its name in `spec.provider`.
    fn name(&self) -> &'static str;

    fn abilities(&self) -> &'static [Ability];

    /// The optional fields of a Canary's spec that it acts on, such as `service.timeout`.
    fn fields(&self) -> &'static [&'static str] {
        &[]
    }

    /// The objects that it needs.
    fn find(&self, route: &Route, cluster: &dyn Cluster) -> Result<Vec<Child>, Obstacle>;

    /// Refuses a route that cannot be split as those objects stand. Taking the canary out of it
    /// must still work.
    fn check(&self, _route: &Route, _objects: &[Child]) -> Result<(), Refusal> {
        Ok(())
    }

    /// The rule of the proxy behind those objects.
    fn listing(&self, objects: &[Child]) -> Listing;

    /// The wanted value of each object that it manages.
    fn render(&self, route: &Route, objects: &[Child], split: Split) -> Vec<Wanted>;

    /// What is left when Penstock stops managing the route: all traffic on its stable side.
    fn hand_back(&self, route: &Route, objects: &[Child]) -> Vec<Wanted> {
        let route = &Route { listing: Listing::WithShareOnly, ..route.clone() };
        let mut wanted = self.render(route, objects, Split::IDLE);
        wanted.retain(|wanted| wanted.child.key.name == route.name);
        wanted
    }

    /// Why the proxy refuses the objects as they are now, if it says that it does.
    fn rejection(&self, _objects: &[Child]) -> Option<String> {
        None
    }

    /// Where one side's requests are counted, for the builtin metrics.
    fn series(&self, route: &Route, side: &Backend) -> Series;

    fn can(&self, ability: Ability) -> bool {
        self.abilities().contains(&ability)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    /// Sending the canary a share of all requests.
    Weights,
    /// Sending it all the requests that match.
    Matching,
    /// Sending it a share of the requests that match.
    WeightedMatching,
    Mirroring,
    Affinity,
    /// Saying in a route's status that it is rejected.
    Reporting,
}

/// Whether a proxy has reported on an earlier version of a route, and not yet on this one.
pub fn awaits_report(route: &Child) -> bool {
    let Some(live) = &route.live else { return false };
    let parents = live.list("/status/parents").iter().chain([live.at("/status")]);
    let conditions = parents.flat_map(|it| items(&it["conditions"]));
    let reported = conditions.filter_map(|it| it["observedGeneration"].as_i64()).max();
    reported.is_some_and(|generation| generation < live.generation())
}

static ROUTERS: &[&dyn Router] = &[
    &contour::Contour,
    &gateway_api::V1,
    &gateway_api::V1BETA1,
    &istio::Istio,
    &kubernetes::Kubernetes,
    &nginx::Nginx,
    &traefik::Traefik,
];

/// The router called `name`, which came from `field`.
pub fn named(name: &str, field: &str) -> Result<&'static dyn Router, Refusal> {
    ROUTERS.iter().copied().find(|router| router.name() == name).ok_or_else(|| {
        let built: Vec<&str> = ROUTERS.iter().map(|router| router.name()).collect();
        let cure = format!("use one of {}", built.join(", "));
        Refusal::unsupported(field, format!("is {name:?}, a provider that is not built"), &cure)
    })
}

/// The names of the routers that have an ability.
pub fn able_to(ability: Ability) -> Vec<&'static str> {
    ROUTERS.iter().filter(|router| router.can(ability)).map(|router| router.name()).collect()
}
