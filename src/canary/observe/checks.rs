//! Turns a Canary's metrics into checks that can be run.

use crate::analysis::{Check, Source};
use crate::canary::spec::{Metric, Spec};
use crate::model::{Cluster, Object, Obstacle};
use crate::routing::Route;

pub fn checks(
    _owner: &Object,
    spec: &Spec,
    route: &Route,
    _cluster: &dyn Cluster,
) -> Result<Vec<Check>, Obstacle> {
    let check = |metric: &Metric| Check {
        name: metric.name.clone(),
        source: Source::Builtin {
            builtin: metric.builtin,
            series: spec.router.series(route),
            server: spec.metrics_server.clone(),
        },
        window: metric.window,
        limits: metric.limits,
    };
    Ok(spec.metrics.iter().map(check).collect())
}
