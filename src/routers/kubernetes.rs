//! No router at all: the main Service selects the primary, and tests go to the canary's Service.

use super::{Ability, Backend, Entry, Latency, Listing, Route, Router, Series, Split};
use crate::base::text::{quoted, regex_literal};
use crate::object::{Child, Cluster, Obstacle, Wanted};

pub static ENTRY: Entry =
    Entry { name: "kubernetes", kinds: &[], for_canaries: &[&Kubernetes], for_rollouts: None };

struct Kubernetes;

impl Router for Kubernetes {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn abilities(&self) -> &'static [Ability] {
        &[]
    }

    fn find(&self, _: &Route, _: &dyn Cluster) -> Result<Vec<Child>, Obstacle> {
        Ok(Vec::new())
    }

    fn listing(&self, _: &[Child]) -> Listing {
        Listing::WithShareOnly
    }

    fn render(&self, _: &Route, _: &[Child], _: Split) -> Vec<Wanted> {
        Vec::new()
    }

    fn series(&self, route: &Route, side: &Backend) -> Series {
        application_series(route, side)
    }
}

/// With no proxy to count requests, the application's own histogram has to.
pub(super) fn application_series(route: &Route, side: &Backend) -> Series {
    // Generated suffixes have no vowels, so this cannot match the pods of `<name>-primary`.
    let pods = format!(
        "{}(-[b-df-hj-np-tv-xz0-9]+){{1,2}}",
        regex_literal(side.workload.as_ref().unwrap_or(&route.name))
    );
    let (namespace, pods) = (quoted(&route.namespace), quoted(&pods));
    Series {
        requests: "http_request_duration_seconds_count",
        errors: r#"status=~"5..""#,
        buckets: "http_request_duration_seconds_bucket",
        latency: Latency::Tail,
        latency_scale: 1000,
        matchers: vec![
            format!("kubernetes_namespace={namespace},kubernetes_pod_name=~{pods}"),
            format!("kubernetes_namespace=\"\",namespace={namespace},pod=~{pods}"),
        ],
    }
}
