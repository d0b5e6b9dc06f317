//! Turns a Canary's metrics into checks that can be run.

use super::Reader;
use crate::analysis::Criterion;
use crate::analysis::resolve::{Resolver, Subject};
use crate::kinds::canary::spec::Spec;
use crate::object::Obstacle;
use crate::routers::Route;

/// What a query may name, besides `interval` and `variables`.
pub const QUERY_VALUES: [&str; 6] = ["name", "namespace", "target", "service", "ingress", "route"];

impl Reader<'_> {
    pub(super) fn resolver(&self) -> Resolver<'_> {
        Resolver { cluster: self.cluster, namespace: self.owner.namespace(), budget: self.budget }
    }

    pub(super) fn checks(&self, spec: &Spec, route: &Route) -> Vec<Result<Criterion, Obstacle>> {
        let or_target = |pointer: &str| self.owner.at(pointer).as_str().unwrap_or(&spec.target);
        let values: [&str; QUERY_VALUES.len()] = [
            self.owner.name(),
            self.owner.namespace(),
            &spec.target,
            &spec.service.name,
            or_target("/spec/ingressRef/name"),
            or_target("/spec/routeRef/name"),
        ];
        let values: Vec<_> = QUERY_VALUES.into_iter().zip(values).collect();
        let subject = Subject {
            home: &self.settings.namespace,
            server: &spec.metrics_server,
            series: Some(
                [&route.canary, &route.stable].map(|side| spec.router.series(route, side)),
            ),
            deadline: Some(spec.progress_deadline),
            values: &values,
        };
        spec.metrics.iter().map(|metric| self.resolver().check(metric, &subject)).collect()
    }
}
